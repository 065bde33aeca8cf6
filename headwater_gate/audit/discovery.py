"""Find the instruction files, leaving out any that the project ships or uses as test data."""

import os
import posixpath
import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from headwater_gate.agents.documents import documents_named_in, is_project_document, shipped_in
from headwater_gate.agents.instructions import Instructions, find_instructions
from headwater_gate.agents.registry import RARE_PATTERNS, USUAL_PATTERNS
from headwater_gate.audit.checkout import Checkout, parents
from headwater_gate.base.git import REGULAR, SYMLINK, in_probes_dir, nul_fields
from headwater_gate.base.markdown import is_markdown
from headwater_gate.base.patterns import matcher

# These are always listed: an old commit may hold one, and a later pull request may add one.
# The tools named here are those that we cannot run. The others' files come from their adapters.
USUAL = (*USUAL_PATTERNS, ".cursor/", ".cursorrules")
# These are listed only where the repository has such files, or once had.
RARER = (
    *RARE_PATTERNS,
    "/AGENT.md",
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
    """Documents that the instruction files link to."""
    left_out: dict[str, str] = field(default_factory=dict)
    """Files that look like instruction files, each with the reason why it is not one."""


def literal(path: str) -> str:
    """Return the gitignore pattern for exactly this path."""
    return "/" + re.sub(r"([\\*?\[\]]| $)", r"\\\1", path)


def members(checkout: Checkout, patterns: Iterable[str]) -> list[str]:
    """Return the instruction files, given the patterns under `corpus` in gate.yml."""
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
    """Choose the patterns for `corpus`. `gone` holds the paths that only older commits have."""
    known = matcher((*USUAL, *RARER, *(name.rstrip("/") for name in USUAL + RARER)))
    candidates = filter(_may_be_for_agents, checkout.files)
    named = sorted(path for path in candidates if known(path) and not in_probes_dir(path))
    shipped = {path: folder for path in named if (folder := shipped_in(path, checkout.files))}
    own = [path for path in named if path not in shipped]
    seen = [*own, *gone]
    patterns = list(USUAL)
    for pattern in RARER:
        if any(map(matcher((pattern,)), seen)):
            patterns.append(pattern)
    patterns += [f"!{literal(folder)}/**" for folder in _outermost(shipped.values())]
    found = _instructions(checkout, patterns)
    files = sorted(found.own)
    left_out = dict.fromkeys(found.paths - found.own, _NEEDED) | dict.fromkeys(shipped, SHIPPED)
    return Discovery(patterns, files, _linked_documents(checkout, files), left_out)


def uncovered(checkout: Checkout, found: Discovery, patterns: tuple[str, ...]) -> list[str]:
    """Return the instruction files that these patterns miss, and so leave in every arm."""
    return sorted(set(found.files).difference(members(checkout, patterns)))


def once_held(checkout: Checkout) -> list[str]:
    """Return the files that match RARER and that some commit deleted."""
    if not checkout.repo.commit("HEAD"):
        return []
    names = (name.strip("/") for name in RARER if "*" not in name)
    log = ("log", "-z", "--first-parent", "-m", "--format=", "--name-only", "--diff-filter=D")
    return nul_fields(checkout.repo.run(*log, "HEAD", "--", *names))


def _may_be_for_agents(path: str) -> bool:
    """Rule out most files quickly, since matching patterns is slow in a large repository."""
    return "/." in f"/{path}" or path.endswith((".md", ".json", ".jsonc"))


def _outermost(folders: Iterable[str]) -> list[str]:
    every = set(folders)
    return sorted(folder for folder in every if every.isdisjoint(parents(folder)))


def _linked_documents(checkout: Checkout, files: list[str]) -> list[str]:
    linked: set[str] = set()
    for path in filter(is_markdown, files):
        linked |= documents_named_in(path, checkout.text(path), checkout.files)
    linked.difference_update(files)
    return sorted(path for path in linked if not (is_project_document(path) or in_probes_dir(path)))
