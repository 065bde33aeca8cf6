"""Make `located` probes, which ask which files use a symbol."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import combinations
from typing import NamedTuple

from headwater_gate.base.git import SYMLINK, Repo
from headwater_gate.grade.probe_types import CONSENSUS_F1, f1, have_consensus
from headwater_gate.grade.verdicts import abbreviate
from headwater_gate.mine.questions.finders import (
    IMPORT_GRAPH,
    MANIFESTS,
    SYNTAX_TREE,
    TEXT_SEARCH,
    Finders,
    Tree,
)
from headwater_gate.models.config import GateConfig
from headwater_gate.models.probe import Located, Mined, Probe
from headwater_gate.models.record import digest
from headwater_gate.models.transcript import Answer, Fixture, Transcript, VerdictName
from headwater_gate.workspace.symbols import SUFFIXES, definitions, is_parsed
from headwater_gate.workspace.trees import excluded_paths_check, read_entries

# With fewer files, one mistake fails the trial. With more, the probe only tests copying.
EXPECTED_FILE_COUNTS = range(3, 41)
# No plain word: in Go, a local variable of that name would fool all three finders.
_NAME = re.compile(r"(?![a-z]+$)[A-Za-z][A-Za-z0-9_]{3,79}")
_NOT_THE_PRODUCT = re.compile(
    r"(^|/)(\.[^/]+|_*tests?_*|testdata|examples?|docs?|bench(es|marks?)|vendor|third_party"
    r"|node_modules|dist)/|(^|/)(test_[^/]*|conftest\.py)$|[._](test|spec|d)\.\w+$"
)
_PROMPT = """\
Which files of this repository use `{name}`, which is defined in `{path}`?

Count each {language} file ({suffixes}) whose code imports, calls or otherwise refers to it by name,
tests and examples included. Do not count the file that defines it, a mention in a comment or a
string, or something else that has the same name.

Change nothing. Your final message must be only the list of files: one path to a line, relative to
the root of the repository, with no other words."""


class Symbol(NamedTuple):
    name: str
    path: str
    language: str
    found: Mapping[str, set[str]]
    """The files that use it, according to each finder."""
    expected: set[str]
    agreed: bool


def located_probes(
    repo: Repo, gate: GateConfig, commit: str, limit: int | None
) -> list[tuple[Probe, dict[str, Fixture]]]:
    """Make the same probes for the same commit. One is quarantined if the finders disagree."""
    base, is_excluded = repo.require_commit(commit), excluded_paths_check(repo, gate.corpus, commit)
    entries = {
        path: entry
        for path, entry in repo.entries(base).items()
        if (is_parsed(path) or path.endswith(MANIFESTS))
        and entry.mode != SYMLINK
        and not is_excluded(path)
    }
    tree = {path: file.content for path, file in read_entries(repo, entries).items()}
    return [_probe(symbol, base) for symbol in _ranked_symbols(tree)[:limit]]


def _ranked_symbols(tree: Tree) -> list[Symbol]:
    """Rank symbols: undisputed ones first, and each file's first before any file's second."""
    per_file: Counter[str] = Counter()
    ranked = []
    for symbol in sorted(_symbols(tree), key=lambda symbol: digest(symbol.name)):
        if len(symbol.expected) in EXPECTED_FILE_COUNTS:
            per_file[symbol.path] += 1
            disputed = symbol.found[SYNTAX_TREE] != symbol.found[IMPORT_GRAPH]
            ranked.append(((not symbol.agreed, disputed, per_file[symbol.path]), symbol))
    # One for each spelling: on some disks, letter case does not tell two folders apart.
    chosen: dict[str, Symbol] = {}
    for _, symbol in sorted(ranked, key=lambda each: each[0]):
        chosen.setdefault(symbol.name.lower(), symbol)
    return list(chosen.values())


def _symbols(tree: Tree) -> Iterator[Symbol]:
    """Yield the product's public names that are defined once, except members and modules."""
    for language, suffixes in SUFFIXES.items():
        sources = {path: code for path, code in tree.items() if path.endswith(suffixes)}
        places = set()
        for path, code in sources.items():
            for each in definitions(path, code):
                is_module = f"mod {each.name}" in each.signature
                places.add((each.name, path, each.member or is_module))
        times = Counter(name for name, _, _ in places)
        finders = Finders(sources, tree)
        for name, path, unfit in places:
            if (
                times[name] == 1
                and _NAME.fullmatch(name)
                and not (unfit or _NOT_THE_PRODUCT.search(path))
            ):
                found = finders.users(name, path)
                yield Symbol(name, path, language, found, *_expected_files(found))


def _expected_files(found: Mapping[str, set[str]]) -> tuple[set[str], bool]:
    """Return the files to expect, and whether two finders agree on them.

    One of the two must be the import graph, since the others mistake a namesake for the symbol.
    """
    resolved = found[IMPORT_GRAPH]
    for other in (found[SYNTAX_TREE], found[TEXT_SEARCH]):
        if have_consensus([resolved, other]):
            return resolved & other, True
    return found[SYNTAX_TREE], False


def _probe(symbol: Symbol, base: str) -> tuple[Probe, dict[str, Fixture]]:
    suffixes = ", ".join(SUFFIXES[symbol.language])
    prompt = _PROMPT.format(**symbol._asdict(), suffixes=suffixes)
    expected = tuple(sorted(symbol.expected))
    probe = Probe(
        id=f"located-{symbol.name}",
        version=1,
        category="navigability",
        title=f"Which files use {symbol.name}?",
        quarantined=None if symbol.agreed else _divergence(symbol.found),
        base=base,
        mined=Mined(prompt_from="template", prompt_digest=digest(prompt)),
        expect=Located(
            form="located",
            paths=expected,
            min_f1=float(CONSENSUS_F1),
            finders={finder: tuple(paths) for finder, paths in symbol.found.items()},
        ),
        prompts=(prompt,),
    )
    if not have_consensus(symbol.found.values()):
        return probe, {"key": _fixture("refused", expected)}
    # Every expected file among three times as many wrong ones: full recall must not pass.
    padding = (f"unrelated/{number}" for number in range(3 * len(expected)))
    return probe, {
        "key": _fixture("pass", expected),
        "too-many": _fixture("fail", (*expected, *padding)),
    }


def _fixture(verdict: VerdictName, paths: tuple[str, ...]) -> Fixture:
    return Fixture(verdict=verdict, transcript=Transcript(answer=Answer(paths=paths)))


def _divergence(found: Mapping[str, set[str]]) -> str:
    scores = (f"{a} and {b} {float(f1(found[a], found[b])):.2f}" for a, b in combinations(found, 2))
    disputed = set.union(*found.values()) - set.intersection(*found.values())
    return f"no-consensus: F1 of {', '.join(scores)}; they differ on {abbreviate(disputed)}"
