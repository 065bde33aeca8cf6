"""Find the corpus: what agents are told here, and not what the project ships or tests with."""

import os
import posixpath
import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from headwater_gate.agents.documents import documents_named_in, is_project_document, shipped_in
from headwater_gate.agents.instructions import Instructions, find_instructions
from headwater_gate.audit.checkout import Checkout, parents
from headwater_gate.base.git import REGULAR, SYMLINK, in_probes_dir, nul_fields
from headwater_gate.base.markdown import is_markdown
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
    return sorted(_instructions(checkout, patterns).own)


def _instructions(checkout: Checkout, patterns: Iterable[str]) -> Instructions:
    def read(path: str) -> tuple[bytes, str]:
        if checkout.is_link(path) and (real := checkout.real(path)):
            target = posixpath.relpath(f"/{real}", posixpath.dirname(f"/{path}"))
            return os.fsencode(target), SYMLINK
        return checkout.text(path).encode(), REGULAR

    return find_instructions(
        checkout.files, lambda paths: {path: read(path) for path in paths}, tuple(patterns)
    )


def discover(checkout: Checkout, gone: Iterable[str] = ()) -> Discovery:
    """`gone`: the paths that only older commits hold."""
    known = matcher((*USUAL, *RARER, *(name.rstrip("/") for name in USUAL + RARER)))
    # Every known name starts with a dot or is one of a few files; matching is the slow part.
    likely = (p for p in checkout.files if "/." in f"/{p}" or p.endswith((".md", ".json", "nc")))
    named = sorted(path for path in likely if known(path) and not in_probes_dir(path))
    shipped = {path: folder for path in named if (folder := shipped_in(path, checkout.files))}
    own = [path for path in named if path not in shipped]
    seen = [*own, *gone]
    patterns = [*USUAL, *(name for name in RARER if any(map(matcher((name,)), seen)))]
    patterns += [f"!{literal(folder)}/**" for folder in _outermost(shipped.values())]
    found = _instructions(checkout, patterns)
    files = sorted(found.own)
    left_out = dict.fromkeys(found.paths - found.own, _NEEDED) | dict.fromkeys(shipped, SHIPPED)
    return Discovery(patterns, files, _linked_documents(checkout, files), left_out)


def uncovered(checkout: Checkout, found: Discovery, patterns: tuple[str, ...]) -> list[str]:
    """What `init` would count as instruction files, and these patterns leave in every arm."""
    return sorted(set(found.files).difference(members(checkout, patterns)))


def once_held(checkout: Checkout) -> list[str]:
    """Files under the rarer names that some commit deleted."""
    if not checkout.repo.commit("HEAD"):
        return []
    names = (name.strip("/") for name in RARER if "*" not in name)
    log = ("log", "-z", "--first-parent", "-m", "--format=", "--name-only", "--diff-filter=D")
    return nul_fields(checkout.repo.run(*log, "HEAD", "--", *names))


def _outermost(folders: Iterable[str]) -> list[str]:
    every = set(folders)
    return sorted(folder for folder in every if every.isdisjoint(parents(folder)))


def _linked_documents(checkout: Checkout, files: list[str]) -> list[str]:
    linked: set[str] = set()
    for path in filter(is_markdown, files):
        linked |= documents_named_in(path, checkout.text(path), checkout.files)
    return sorted(
        p for p in linked.difference(files) if not (is_project_document(p) or in_probes_dir(p))
    )
