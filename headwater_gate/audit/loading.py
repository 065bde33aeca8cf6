"""What each agent CLI loads on every turn, what it cuts short, and what it never sees."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass

from headwater_gate.agents.imports import always_loaded, imports_in
from headwater_gate.agents.registry import AGENTS
from headwater_gate.audit.checkout import Checkout
from headwater_gate.base.finding import Finding
from headwater_gate.base.markdown import is_markdown
from headwater_gate.base.patterns import matcher
from headwater_gate.grade.verdicts import abbreviate
from headwater_gate.models.config import CliKind, GateConfig

_BYTES_PER_TOKEN = 4
_STUB_BYTES = 1000
_NAMES = ("AGENTS.md", "CLAUDE.md", "GEMINI.md")
_AT_THE_ROOT = (*_NAMES, ".github/copilot-instructions.md")


@dataclass(frozen=True)
class LoadedInstructions:
    """What one CLI makes of the corpus."""

    kind: CliKind
    files: dict[str, int]
    """Those in every request, each with its size in bytes."""
    limit: int | None
    on_demand: tuple[str, ...]
    unseen: list[str]
    """What only other CLIs load. Mostly that is a choice, and no fault."""
    in_gate: bool
    is_configured: bool
    """By gate.yml or by files of its own. Only what such a CLI misses is a finding."""

    @property
    def size(self) -> int:
        total = sum(self.files.values())
        return total if self.limit is None else min(total, self.limit)

    def as_json(self) -> dict[str, object]:
        return {"agent": self.kind, "bytes": self.size, "files": self.files, "unseen": self.unseen}

    def __str__(self) -> str:
        amount = f"{self.size:,} bytes (about {self.size // _BYTES_PER_TOKEN:,} tokens)"
        loaded = f"{amount} on every turn: {', '.join(self.files)}"
        lines = [f"{self.kind} loads {loaded if self.files else 'no instructions.'}"]
        if lost := sum(self.files.values()) - self.size:
            lines.append(f"  It stops reading there, and loses the last {lost:,} bytes.")
        if self.unseen:
            lines.append(f"  Only other CLIs load {abbreviate(self.unseen)}")
        return "\n".join(lines)


def loaded_by_each_cli(
    checkout: Checkout, instruction_files: list[str], gate: GateConfig | None
) -> list[LoadedInstructions]:
    """For the CLIs that the gate or their own files configure; without a gate, for all."""
    paths = _paths_that_may_load(checkout, instruction_files)
    loadings = {kind: agent.loading(paths, checkout.text) for kind, agent in AGENTS.items()}
    meant = {path for loading in loadings.values() for path in loading.always + loading.on_demand}
    in_gate = {agent.kind for agent in gate.agents.values()} if gate else set()
    found = []
    for kind, agent in AGENTS.items():
        is_configured = kind in in_gate or any(map(matcher(agent.FILE_RULES.signs), paths))
        if gate and not is_configured:
            continue
        always, later = always_loaded(AGENTS[kind], paths, checkout.text), loadings[kind].on_demand
        # By text, so that a link or a copy under the CLI's own name counts.
        seen = {checkout.text(p).strip() for p in _with_imports(checkout, [*always, *later])}
        seen.add("")
        unseen = [
            p for p in instruction_files if p in meant and checkout.text(p).strip() not in seen
        ]
        sizes = {path: checkout.size(path) for path in always}
        limit, missed = loadings[kind].max_bytes, unseen if is_configured else []
        found.append(
            LoadedInstructions(kind, sizes, limit, later, missed, kind in in_gate, is_configured)
        )
    return found


def _paths_that_may_load(checkout: Checkout, instruction_files: list[str]) -> set[str]:
    """Not every file: matching a large tree five times over takes seconds."""
    near = (path for path in checkout.files if "/" not in path or path[0] == ".")
    return _with_imports(checkout, [*instruction_files, *near])


def _with_imports(checkout: Checkout, paths: list[str]) -> set[str]:
    pending, found = list(paths), set(paths)
    for path in filter(is_markdown, pending):
        imported = {target for _, target in imports_in(path, checkout.text(path))} - found
        pending += imported & checkout.files
        found |= imported & checkout.files
    return found


def loading_findings(
    checkout: Checkout, instruction_files: list[str], agents: list[LoadedInstructions]
) -> Iterator[Finding]:
    yield from _misnamed(checkout, instruction_files)
    for load in agents:
        yield from _cut_short(checkout, load)
        yield from _unseen_at_the_root(checkout, load, agents)


def _misnamed(checkout: Checkout, instruction_files: list[str]) -> Iterator[Finding]:
    """Names that work on a Mac, at best."""
    rights = {path: name for name in _NAMES for path in checkout.named(name) if "/" not in path}
    for path in instruction_files:
        if found := re.fullmatch(r"(\.\w+/skills/[^/]+/)(?i:skills?\.md)", path):
            rights[path] = f"{found[1]}SKILL.md"
    for path, right in rights.items():
        if right not in checkout.files and right not in instruction_files:
            message = f"agents look for {posixpath.basename(right)}, spelled exactly so"
            yield Finding("never-loaded", path, 1, message, f"git mv {path} {right}")


def _cut_short(checkout: Checkout, load: LoadedInstructions) -> Iterator[Finding]:
    room = load.limit
    for path, size in load.files.items():
        if room is None or room < 0:
            return
        if size > room:
            line = checkout.content(path).count(b"\n", 0, room) + 1
            message = f"{load.kind} stops reading here, at {load.limit:,} bytes"
            fix = f"move {size - room:,} bytes to skills or to documents that this file links to"
            yield Finding("cut-short", checkout.real(path) or path, line, message, fix)
        room -= size


def _unseen_at_the_root(
    checkout: Checkout, load: LoadedInstructions, agents: list[LoadedInstructions]
) -> Iterator[Finding]:
    """For a CLI that gets no instructions, or only a stub beside an AGENTS.md that nobody gets."""
    # An agent that the gate measures is not excused because an unmeasured one gets the file.
    peers = [agent for agent in agents if agent.in_gate or not load.in_gate]
    if not load.files:
        lost = [path for path in _AT_THE_ROOT if path in load.unseen][:1]
    elif load.size < _STUB_BYTES and all("AGENTS.md" in agent.unseen for agent in peers):
        is_pointed_at = any("AGENTS.md" in checkout.text(path) for path in load.files)
        is_pointer = any(path in checkout.text("AGENTS.md") for path in load.files)
        lost = [] if is_pointed_at or is_pointer else ["AGENTS.md"]
    else:
        return
    for path in lost:
        own = AGENTS[load.kind].FILE_RULES.importing_file
        fix = f"add the line `@{path}` to {own}" if own else "make AGENTS.md a link to it"
        message = f"{load.kind} does not load this, and is not told of it"
        yield Finding("never-loaded", checkout.real(path) or path, 1, message, fix)
