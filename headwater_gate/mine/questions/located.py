"""`located` probes: which files use this symbol?"""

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
from headwater_gate.mine.symbols import SUFFIXES, definitions
from headwater_gate.models.config import GateConfig
from headwater_gate.models.probe import Located, Mined, Probe
from headwater_gate.models.record import digest
from headwater_gate.models.transcript import Answer, Fixture, Transcript, VerdictName
from headwater_gate.workspace.trees import read_entries, stripped_at

# With fewer files one slip fails the trial; with more, the probe tests copying.
EXPECTED_FILE_COUNTS = range(3, 41)
# No plain word: in Go, a local variable of that name would fool all three finders.
_NAME = re.compile(r"(?![a-z]+$)[A-Za-z][A-Za-z0-9_]{3,79}")
_ASIDE = re.compile(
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
    key: set[str]
    agreed: bool


def located_probes(
    repo: Repo, gate: GateConfig, commit: str, limit: int | None
) -> list[tuple[Probe, dict[str, Fixture]]]:
    """The same commit always gives the same probes, those without consensus in quarantine."""
    base, left_out = repo.require_commit(commit), stripped_at(repo, gate.corpus, commit)
    endings = (*MANIFESTS, *(suffix for suffixes in SUFFIXES.values() for suffix in suffixes))
    entries = {
        path: entry
        for path, entry in repo.entries(base).items()
        if path.endswith(endings) and entry.mode != SYMLINK and not left_out(path)
    }
    tree = {path: file.content for path, file in read_entries(repo, entries).items()}
    return [_probe(symbol, base) for symbol in _worthwhile(tree)[:limit]]


def _worthwhile(tree: Tree) -> list[Symbol]:
    """Undisputed keys first, and each file's first symbol before any file's second."""
    turns: Counter[str] = Counter()
    ranked = []
    for symbol in sorted(_symbols(tree), key=lambda symbol: digest(symbol.name)):
        if len(symbol.key) in EXPECTED_FILE_COUNTS:
            turns[symbol.path] += 1
            disputed = symbol.found[SYNTAX_TREE] != symbol.found[IMPORT_GRAPH]
            ranked.append(((not symbol.agreed, disputed, turns[symbol.path]), symbol))
    # One for each spelling: on some disks, letter case does not tell two folders apart.
    chosen: dict[str, Symbol] = {}
    for _, symbol in sorted(ranked, key=lambda each: each[0]):
        chosen.setdefault(symbol.name.lower(), symbol)
    return list(chosen.values())


def _symbols(tree: Tree) -> Iterator[Symbol]:
    """Public names of the project's own code that are defined once: no members, no modules."""
    for language, suffixes in SUFFIXES.items():
        sources = {path: code for path, code in tree.items() if path.endswith(suffixes)}
        places = {
            (each.name, path, each.member or f"mod {each.name}" in each.signature)
            for path, code in sources.items()
            for each in definitions(path, code)
        }
        times = Counter(name for name, _, _ in places)
        finders = Finders(sources, tree)
        for name, path, unfit in places:
            if times[name] == 1 and _NAME.fullmatch(name) and not (unfit or _ASIDE.search(path)):
                found = finders.users(name, path)
                yield Symbol(name, path, language, found, *_expected_files(found))


def _expected_files(found: Mapping[str, set[str]]) -> tuple[set[str], bool]:
    """Text and syntax alike take a namesake for the symbol, so the import graph must agree."""
    resolved = found[IMPORT_GRAPH]
    for other in (found[SYNTAX_TREE], found[TEXT_SEARCH]):
        if have_consensus([resolved, other]):
            return resolved & other, True
    return found[SYNTAX_TREE], False


def _probe(symbol: Symbol, base: str) -> tuple[Probe, dict[str, Fixture]]:
    suffixes = ", ".join(SUFFIXES[symbol.language])
    prompt = _PROMPT.format(**symbol._asdict(), suffixes=suffixes)
    key = tuple(sorted(symbol.key))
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
            paths=key,
            min_f1=float(CONSENSUS_F1),
            finders={finder: tuple(paths) for finder, paths in symbol.found.items()},
        ),
        prompts=(prompt,),
    )
    if not have_consensus(symbol.found.values()):
        return probe, {"key": _fixture("refused", key)}
    # Every file of the key among three times as many wrong ones: full recall must not pass.
    padding = (f"unrelated/{number}" for number in range(3 * len(key)))
    return probe, {"key": _fixture("pass", key), "too-many": _fixture("fail", (*key, *padding))}


def _fixture(verdict: VerdictName, paths: tuple[str, ...]) -> Fixture:
    return Fixture(verdict=verdict, transcript=Transcript(answer=Answer(paths=paths)))


def _divergence(found: Mapping[str, set[str]]) -> str:
    scores = (f"{a} and {b} {float(f1(found[a], found[b])):.2f}" for a, b in combinations(found, 2))
    disputed = set.union(*found.values()) - set.intersection(*found.values())
    return f"no-consensus: F1 of {', '.join(scores)}; they differ on {abbreviate(disputed)}"
