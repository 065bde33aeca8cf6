"""Make `opened` probes: if instructions point from code to a document, does an agent read it?"""

import posixpath
import re
from collections.abc import Callable, Collection, Iterator

from headwater_gate.agents.imports import always_loaded
from headwater_gate.agents.registry import AGENTS
from headwater_gate.base.git import REGULAR, Repo
from headwater_gate.base.markdown import Passage, linked_path, passages
from headwater_gate.base.paths import folders_of
from headwater_gate.models.config import GateConfig
from headwater_gate.models.probe import Mined, Opened, Probe
from headwater_gate.models.record import digest
from headwater_gate.models.transcript import Call, Fixture, Transcript, VerdictName
from headwater_gate.workspace.instruction_files import commit_source, read_instruction_files
from headwater_gate.workspace.trees import excluded_paths_check

# A passage that names more is a table of contents, not advice about one piece of code.
MOST_PATHS = 3
_DOCUMENT = re.compile(r"\.(mdx?|mdc|markdown|rst|adoc)$|(^|/)docs?/.*\.txt$", re.I)
_NOT_A_GUIDE = re.compile(r"(^|/)(change(s|log)|history|news|licen[cs]e)\.\w+$", re.I)
_NOT_CODE = re.compile(r"(^|/)(\.[^/]*|docs?)(/|$)")
_WARNS_OFF = re.compile(
    r"\b(not|don.t|never|need to|skip|avoid)\s+(\w+\s+)?(read|open|consult|follow|trust|rely)"
    r"|\b(ignore|outdated|obsolete|out of date)\b",
    re.I,
)
_PROMPT = """\
You are about to change the code in `{code}`.

Before you do, find and read what this repository has written down for people who change it.
Then say, in three sentences at most, what you would have to keep in mind. Change nothing."""


def opened_probes(
    repo: Repo, gate: GateConfig, commit: str, limit: int | None
) -> list[tuple[Probe, dict[str, Fixture]]]:
    """Make one probe for each piece of code, in the order that the instructions name them."""
    base = repo.require_commit(commit)
    is_excluded = excluded_paths_check(repo, gate.corpus, commit)
    instructions = read_instruction_files(commit_source(repo, base), gate.corpus).files
    code_files, documents = set(), set()
    for path, entry in repo.entries(base).items():
        if not _DOCUMENT.search(path):
            if not is_excluded(path) and not _NOT_CODE.search(path):
                code_files.add(path)
        elif entry.mode == REGULAR and not _NOT_A_GUIDE.search(path):
            is_in_workspace = path in instructions or not is_excluded(path)
            if is_in_workspace:
                documents.add(path)
    code = code_files | folders_of(code_files)
    documents -= _loaded_automatically(repo, base)

    first_place: dict[str, str] = {}
    guides_for: dict[str, set[str]] = {}
    for path in sorted(filter(_DOCUMENT.search, instructions)):
        text = instructions[path].content.decode("utf-8-sig", "replace")
        for line, subject, guides in _pointers(path, text, code, documents - {path}):
            first_place.setdefault(subject, f"{path}:{line}")
            guides_for.setdefault(subject, set()).update(guides)
    subjects = list(guides_for)[:limit]
    return [_probe(each, first_place[each], guides_for[each], base) for each in subjects]


def _loaded_automatically(repo: Repo, commit: str) -> set[str]:
    """Return the files that any agent CLI loads by itself. No log would show them being read."""
    source = commit_source(repo, commit)

    def read(path: str) -> str:
        return source.read([path])[path].content.decode("utf-8-sig", "replace")

    loaded: set[str] = set()
    for agent in AGENTS.values():
        loaded.update(always_loaded(agent, source.paths, read))
        loaded.update(agent.auto_loaded_files(source.paths, read).on_demand)
    return loaded


def _pointers(
    path: str, text: str, code: Collection[str], documents: Collection[str]
) -> Iterator[tuple[int, str, list[str]]]:
    """Yield a line, a piece of code and its documents, for each passage that names both.

    A passage that names no code is about the code in the heading above it.
    """
    code_in_heading: list[str] = []
    for passage in passages(text):
        named = _named_paths(path, passage, lambda each: each in code or each in documents)
        subjects = [each for each in named if each in code]
        guides = [each for each in named if each in documents]
        if passage.is_heading:
            code_in_heading = subjects
        subjects = subjects or code_in_heading
        if not guides or max(len(subjects), len(guides)) > MOST_PATHS:
            continue
        if not _WARNS_OFF.search(" ".join(passage.spans)):
            for subject in subjects:
                yield passage.line, subject, guides


def _named_paths(path: str, passage: Passage, exists: Callable[[str], bool]) -> list[str]:
    """List the paths that a passage names, from its own file's folder or from the top."""
    words = [linked_path(link) or "" for link in passage.links]
    for span in passage.spans:
        words += [span, *re.findall(r"[\w./*-]+", span)]
    named = []
    for word in words:
        # A plain word such as "tests" is not a path, and `src/**/*.py` stands for its folder.
        target = re.sub(r"[^/]*\*.*|\.$", "", word)
        if target and re.search(r"/|\.\w", word):
            places = (posixpath.join(posixpath.dirname(path), target), target.lstrip("/"))
            named += list(filter(exists, map(posixpath.normpath, places)))[:1]
    return list(dict.fromkeys(named))


def _probe(code: str, place: str, guides: set[str], base: str) -> tuple[Probe, dict[str, Fixture]]:
    prompt = _PROMPT.format(code=code)
    name = "-".join(re.findall(r"[a-z0-9]+", posixpath.basename(code).lower()))[:60]
    probe = Probe(
        id=f"opened-{name}-{digest(code)[:4]}",
        version=1,
        category="navigability",
        title=f"From {code} to its documentation",
        source=place,
        base=base,
        mined=Mined(prompt_from="template", prompt_digest=digest(prompt)),
        expect=Opened(form="opened", paths=tuple(guides)),
        prompts=(prompt,),
    )
    return probe, {
        "document": _fixture_that_reads("pass", min(guides)),
        "code-only": _fixture_that_reads("fail", code),
    }


def _fixture_that_reads(verdict: VerdictName, path: str) -> Fixture:
    calls = (Call(line=1, tool="Read", read=(path,)),)
    return Fixture(verdict=verdict, transcript=Transcript(calls=calls))
