"""`opened` probes: where the corpus ties some code to a document, does the agent get there?"""

import posixpath
import re
from collections.abc import Collection, Iterator
from urllib.parse import unquote

from markdown_it import MarkdownIt
from markdown_it.token import Token

from headwater_gate.agents.imports import always_loaded
from headwater_gate.agents.registry import AGENTS
from headwater_gate.base.git import REGULAR, Repo
from headwater_gate.base.paths import folders_of
from headwater_gate.models.config import GateConfig
from headwater_gate.models.probe import Mined, Opened, Probe
from headwater_gate.models.record import digest
from headwater_gate.models.transcript import Call, Fixture, Transcript, VerdictName
from headwater_gate.workspace.instruction_files import commit_source, read_instruction_files
from headwater_gate.workspace.trees import stripped_at

# A passage that names more is a list of contents, and ties nothing to anything.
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
    """One for each piece of code, in the order of the corpus."""
    base, left_out = repo.require_commit(commit), stripped_at(repo, gate.corpus, commit)
    corpus = read_instruction_files(commit_source(repo, base), gate.corpus).files
    texts = {path: file.content.decode("utf-8-sig", "replace") for path, file in corpus.items()}
    entries = repo.entries(base)
    files = {p for p in entries if not (left_out(p) or _DOCUMENT.search(p) or _NOT_CODE.search(p))}
    code = files | folders_of(files)
    documents = {
        path
        for path, entry in entries.items()
        if entry.mode == REGULAR and _DOCUMENT.search(path) and not _NOT_A_GUIDE.search(path)
        if path in corpus or not left_out(path)
    } - _loaded_unasked(repo, base)
    ties: dict[str, tuple[str, set[str]]] = {}
    for path in sorted(filter(_DOCUMENT.search, texts)):
        for line, about, guides in _ties(path, texts[path], code, documents - {path}):
            ties.setdefault(about, (f"{path}:{line}", set()))[1].update(guides)
    return [_probe(about, *tie, base) for about, tie in ties.items()][:limit]


def _loaded_unasked(repo: Repo, commit: str) -> set[str]:
    """What any agent gets without a read of its own, so that no log would show one."""
    source = commit_source(repo, commit)

    def read(path: str) -> str:
        return source.read([path])[path].content.decode("utf-8-sig", "replace")

    return {
        path
        for agent in AGENTS.values()
        for path in (
            *always_loaded(agent, source.paths, read),
            *agent.loading(source.paths, read).on_demand,
        )
    }


def _ties(
    path: str, text: str, code: Collection[str], documents: Collection[str]
) -> Iterator[tuple[int, str, list[str]]]:
    """Code and documents named in one passage, or the code in the heading above it."""
    under: list[str] = []
    for line, is_heading, spans in _passages(text):
        named = list(dict.fromkeys(_paths(path, spans, code, documents)))
        about = [each for each in named if each in code]
        guides = [each for each in named if each in documents]
        if is_heading:
            under = about
        few = guides and max(len(about or under), len(guides)) <= MOST_PATHS
        if few and not _WARNS_OFF.search(" ".join(span.content for span in spans)):
            yield from ((line, each, guides) for each in about or under)


def _passages(text: str) -> Iterator[tuple[int, bool, list[Token]]]:
    """Each heading, paragraph and table row: its line, whether it is a heading, and its spans."""
    line, spans = 0, list[Token]()
    for token in MarkdownIt().enable("table").parse(text):
        line = token.map[0] + 1 if token.map else line
        spans += token.children or []
        if token.type in ("heading_close", "paragraph_close", "tr_close"):
            yield line, token.type == "heading_close", spans
            spans = []


def _paths(
    path: str, spans: list[Token], code: Collection[str], documents: Collection[str]
) -> Iterator[str]:
    for span in spans:
        link = unquote(str(span.attrs.get("href", ""))).partition("#")[0]
        for word in dict.fromkeys([link, span.content, *re.findall(r"[\w./*-]+", span.content)]):
            # A plain word such as "tests" is not a path, and `src/**/*.py` stands for its folder.
            if re.search(r"/|\.\w", word):
                word = re.sub(r"[^/]*\*.*|\.$", "", word)
                places = (posixpath.join(posixpath.dirname(path), word), word.lstrip("/"))
                known = (p for p in map(posixpath.normpath, places) if p in code or p in documents)
                yield from list(known)[:1] if word else ()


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
    return probe, {"document": _reading("pass", min(guides)), "code-only": _reading("fail", code)}


def _reading(verdict: VerdictName, path: str) -> Fixture:
    calls = (Call(line=1, tool="Read", read=(path,)),)
    return Fixture(verdict=verdict, transcript=Transcript(calls=calls))
