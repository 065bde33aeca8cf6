"""Find the corpus: what agents are told here, and not what the project ships or tests with."""

import posixpath
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from headwater_gate.agents.imports import imports_in
from headwater_gate.agents.kinds import AGENTS
from headwater_gate.audit.checkout import Checkout, parents
from headwater_gate.audit.markdown import is_markdown, linked_path, pieces
from headwater_gate.base.git import nul_fields, on_shelf
from headwater_gate.base.paths import join
from headwater_gate.base.patterns import matcher

# Always listed: an old start tree may hold one, and a later pull request may add one.
USUAL = (
    "AGENTS.md",
    "CLAUDE.md",
    "GEMINI.md",
    ".agents/",
    ".claude/",
    ".codex/",
    ".gemini/",
    ".cursor/",
    ".cursorrules",
    ".mcp.json",
    ".github/copilot-instructions.md",
    ".github/instructions/",
)
# Listed where the repository has them, or once had.
RARER = (
    "AGENTS.override.md",
    "CLAUDE.local.md",
    "/AGENT.md",
    ".opencode/",
    "/opencode.json",
    "/opencode.jsonc",
    ".github/agents/",
    ".github/chatmodes/",
    ".github/hooks/*.json",
    ".github/mcp.json",
    ".github/prompts/",
    ".github/skills/",
    ".vscode/mcp.json",
    ".windsurf/",
    ".windsurfrules",
    ".clinerules",
    ".cline/",
    ".roo/",
    ".roorules",
    ".kiro/steering/",
    ".junie/",
    ".continue/rules/",
    ".amazonq/rules/",
)
INSTRUCTIONS = re.compile(r"(^|/)(AGENTS?|CLAUDE|GEMINI)(\.\w+)?\.md$")
SHIPPED, _NEEDED = "shipped or test data", "a build may need it"

_DATA = re.compile(
    r"(.*[-_])?(fixtures?|snapshots?|test[-_]?data)_*|templates?([-_].*)?|scaffolds?"
    r"|vendor(ed)?|third[-_]?party|node_modules|assets|_?static|\{\{.*",
    re.IGNORECASE,
)
_EXAMPLES = re.compile(r"_?(examples?|samples?|demos?|starters?)", re.IGNORECASE)
_TESTS = re.compile(r"_*(tests?|specs?|e2e|evals?)_*", re.IGNORECASE)
_BUNDLED = {"data", "resources", "skills"}
# Builds read these, so no arm may lose them.
_PROJECT_DOCUMENT = re.compile(r"readme|change|history|licen[cs]e|requirements|cmake", re.I)


@dataclass
class Discovery:
    patterns: list[str]
    files: list[str]
    candidates: list[str] = field(default_factory=list)
    """Documents that the corpus links to."""
    left_out: dict[str, str] = field(default_factory=dict)
    """Files that look like corpus, each with the reason why it is not."""


def literal(path: str) -> str:
    """The pattern for exactly this path."""
    return "/" + re.sub(r"([\\*?\[\]]| $)", r"\\\1", path)


def members(checkout: Checkout, patterns: Iterable[str]) -> list[str]:
    in_corpus = matcher(tuple(patterns))
    return sorted(path for path in checkout.files if in_corpus(path) and not on_shelf(path))


def discover(checkout: Checkout, gone: Iterable[str] = ()) -> Discovery:
    """`gone`: the paths that only older commits hold."""
    known = matcher((*USUAL, *RARER, *(name.rstrip("/") for name in USUAL + RARER)))
    # Every known name starts with a dot or is one of a few files; matching is the slow part.
    likely = (p for p in checkout.files if "/." in f"/{p}" or p.endswith((".md", ".json", "nc")))
    named = sorted(path for path in likely if known(path) and not on_shelf(path))
    shipped = {path: folder for path in named if (folder := _shipped_in(checkout, path))}
    own = [path for path in named if path not in shipped]
    seen = [*own, *gone]
    patterns = [*USUAL, *(name for name in RARER if any(map(matcher((name,)), seen)))]
    patterns += [f"!{literal(folder)}/**" for folder in _outermost(shipped.values())]
    found = Discovery(patterns, [], left_out=dict.fromkeys(shipped, SHIPPED))
    # Settings can name further files.
    near = {*own, *filter(_is_document, checkout.files)}
    loaded = {p for agent in AGENTS.values() for p in agent.loading(near, checkout.text).always}
    _follow(checkout, found, [*own, *sorted(p for p in loaded if not _must_stay(checkout, p))])
    found.files.sort()
    found.candidates = _linked_documents(checkout, found.files)
    return found


def uncovered(found: Discovery, patterns: tuple[str, ...]) -> list[str]:
    return [path for path in found.files if not matcher(patterns)(path)]


def once_held(checkout: Checkout) -> list[str]:
    """Files under the rarer names that some commit deleted."""
    if not checkout.repo.commit("HEAD"):
        return []
    names = (name.strip("/") for name in RARER if "*" not in name)
    log = ("log", "-z", "--first-parent", "-m", "--format=", "--name-only", "--diff-filter=D")
    return nul_fields(checkout.repo.run(*log, "HEAD", "--", *names))


def _shipped_in(checkout: Checkout, path: str) -> str | None:
    """The folder of product code, an example or test data that a path belongs to."""
    parts = path.split("/")
    hidden = next((at for at, part in enumerate(parts) if part.startswith(".")), None)
    folders = parts[:-1] if hidden is None else parts[:hidden]
    in_code = False
    for at, name in enumerate(folders):
        # examples/AGENTS.md is about the examples; examples/shop/AGENTS.md is part of one.
        holds_projects = _EXAMPLES.fullmatch(name) or (hidden and _TESTS.fullmatch(name))
        folder = "/".join(folders[: at + 1])
        if _DATA.fullmatch(name) or (in_code and name in _BUNDLED):
            return folder
        if any(f"{folder}/.{cli}-plugin" in checkout.folders for cli in AGENTS):
            return folder
        if holds_projects and at + 1 < len(folders):
            return "/".join(folders[: at + 2] if hidden is None else parts[: hidden + 1])
        in_package = f"{folder}/__init__.py" in checkout.files
        in_code = in_code or in_package or name == "src" or bool(_TESTS.fullmatch(name))
    if hidden and in_code and "skills" in parts:
        return "/".join(parts[: hidden + 1])
    return None


def _outermost(folders: Iterable[str]) -> list[str]:
    every = set(folders)
    return sorted(folder for folder in every if every.isdisjoint(parents(folder)))


def _follow(checkout: Checkout, found: Discovery, pending: list[str]) -> None:
    """Take in these files, and whatever they link to or import."""
    for path in pending:
        if path in found.files:
            continue
        found.files.append(path)
        if not matcher(tuple(found.patterns))(path):
            found.patterns.append(literal(path))
        for target in _reached_from(checkout, path):
            if reason := _must_stay(checkout, target):
                found.left_out[target] = reason
            elif target in checkout.files:
                pending.append(target)
            else:
                inside = sorted(p for p in checkout.files if p.startswith(f"{target}/"))
                if not all(map(matcher(tuple(found.patterns)), inside)):
                    found.patterns.append(f"{literal(target)}/")
                pending += inside


def _reached_from(checkout: Checkout, path: str) -> Iterator[str]:
    if checkout.is_link(path) and (real := checkout.real(path)) and checkout.exists(path):
        yield real
    if is_markdown(path) and "/skills/" not in f"/{path}":
        imported = (target for _, target in imports_in(path, checkout.text(path)))
        yield from (target for target in imported if target in checkout.files)


def _must_stay(checkout: Checkout, target: str) -> str | None:
    """Why a linked or imported path has to be in every arm."""
    is_folder = target in checkout.folders
    if on_shelf(f"{target}/") or _shipped_in(checkout, f"{target}/" if is_folder else target):
        return SHIPPED
    if matcher(USUAL + RARER)(target):
        return None
    if is_folder:
        inside = [path for path in checkout.files if path.startswith(f"{target}/")]
        for_agents = all(map(is_markdown, inside)) or any(p.endswith("/SKILL.md") for p in inside)
        return None if for_agents else _NEEDED
    # A document among source files may be compiled in.
    folder = posixpath.dirname(target)
    code = (path for path in checkout.files if path.endswith((".go", ".rs", ".py", ".ts", ".js")))
    among_code = folder and any(path.rpartition("/")[0] == folder for path in code)
    return None if _is_document(target) and not among_code else _NEEDED


def _is_document(path: str) -> bool:
    is_text = is_markdown(path) or path.endswith((".rst", ".txt", ".adoc"))
    return is_text and not _PROJECT_DOCUMENT.match(posixpath.basename(path))


def _linked_documents(checkout: Checkout, files: list[str]) -> list[str]:
    linked = set()
    for path in filter(is_markdown, files):
        for piece in pieces(checkout.text(path)):
            if piece.kind != "prose" and (target := linked_path(piece.text)):
                places = (join(posixpath.dirname(path), target), join("", target.lstrip("/")))
                linked.update([place for place in places if place in checkout.files][:1])
    return sorted(p for p in linked.difference(files) if _is_document(p) and not on_shelf(p))
