"""What each agent CLI loads on every turn, what it cuts short, and what it never sees."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass

from headwater_gate.agents.imports import always_loaded, imports_in
from headwater_gate.agents.registry import AGENTS, MAIN_FILES
from headwater_gate.audit.checkout import Checkout
from headwater_gate.base.finding import Finding
from headwater_gate.base.markdown import is_markdown
from headwater_gate.base.patterns import matcher
from headwater_gate.base.sections import BYTES_PER_TOKEN
from headwater_gate.grade.verdicts import abbreviate
from headwater_gate.models.config import CliKind, GateConfig

_STUB_BYTES = 1000
# AGENTS.md comes first: where several are missed, it is the one that is reported.
_MAIN_FILES = sorted(MAIN_FILES, key=lambda path: path != "AGENTS.md")


@dataclass(frozen=True)
class LoadedInstructions:
    """Which instruction files one CLI loads."""

    kind: CliKind
    files: dict[str, int]
    """The files that are in every request, each with its size in bytes."""
    limit: int | None
    on_demand: tuple[str, ...]
    unseen: list[str]
    """The files that only other CLIs load. That is usually intended."""
    in_gate: bool
    is_configured: bool
    """Whether gate.yml or the CLI's own files show that it is used. If not, it gets no finding."""

    @property
    def size(self) -> int:
        total = sum(self.files.values())
        return total if self.limit is None else min(total, self.limit)

    def as_json(self) -> dict[str, object]:
        return {"agent": self.kind, "bytes": self.size, "files": self.files, "unseen": self.unseen}

    def __str__(self) -> str:
        amount = f"{self.size:,} bytes (about {self.size // BYTES_PER_TOKEN:,} tokens)"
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
    """Return what each configured CLI loads. Without a gate.yml, return that for every CLI."""
    paths = _paths_that_may_load(checkout, instruction_files)
    loadings = {
        kind: agent.auto_loaded_files(paths, checkout.text) for kind, agent in AGENTS.items()
    }
    loaded_by_any: set[str] = set()
    for loading in loadings.values():
        loaded_by_any.update(loading.always, loading.on_demand)
    in_gate = {agent.kind for agent in gate.agents.values()} if gate else set()
    found = []
    for kind, agent in AGENTS.items():
        is_configured = kind in in_gate or any(map(matcher(agent.FILE_RULES.signs), paths))
        if gate and not is_configured:
            continue
        always, on_demand = always_loaded(agent, paths, checkout.text), loadings[kind].on_demand
        unseen = []
        if is_configured:
            meant_for_a_cli = [path for path in instruction_files if path in loaded_by_any]
            unseen = _unseen(checkout, meant_for_a_cli, loaded=[*always, *on_demand])
        found.append(
            LoadedInstructions(
                kind=kind,
                files={path: checkout.size(path) for path in always},
                limit=loadings[kind].max_bytes,
                on_demand=on_demand,
                unseen=unseen,
                in_gate=kind in in_gate,
                is_configured=is_configured,
            )
        )
    return found


def _unseen(checkout: Checkout, paths: list[str], loaded: list[str]) -> list[str]:
    """Return the files whose text never arrives. A link or a copy under another name counts."""
    texts = {checkout.text(path).strip() for path in _with_imports(checkout, loaded)} | {""}
    return [path for path in paths if checkout.text(path).strip() not in texts]


def _paths_that_may_load(checkout: Checkout, instruction_files: list[str]) -> set[str]:
    """Narrow down the files, since matching a large tree once for each CLI takes seconds."""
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
    """Yield the files whose name is misspelt, or has the wrong letter case."""
    correct_paths: dict[str, str] = {}
    for name in MAIN_FILES:
        correct_paths |= {path: name for path in checkout.named(name) if "/" not in path}
    for path in instruction_files:
        if found := re.fullmatch(r"(\.\w+/skills/[^/]+/)(?i:skills?\.md)", path):
            correct_paths[path] = f"{found[1]}SKILL.md"
    for path, correct in correct_paths.items():
        if correct not in checkout.files and correct not in instruction_files:
            message = f"agents look for {posixpath.basename(correct)}, with exactly that spelling"
            yield Finding("never-loaded", path, 1, message, f"git mv {path} {correct}")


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
    """Report a CLI that gets no instructions, or only a stub while no CLI gets AGENTS.md."""
    # For a CLI that gate.yml measures, it is no help that an unmeasured one gets the file.
    peers = [agent for agent in agents if agent.in_gate or not load.in_gate]
    if not load.files:
        lost = [path for path in _MAIN_FILES if path in load.unseen][:1]
    elif load.size < _STUB_BYTES and all("AGENTS.md" in agent.unseen for agent in peers):
        is_pointed_at = any("AGENTS.md" in checkout.text(path) for path in load.files)
        is_pointer = any(path in checkout.text("AGENTS.md") for path in load.files)
        lost = [] if is_pointed_at or is_pointer else ["AGENTS.md"]
    else:
        return
    for path in lost:
        own = AGENTS[load.kind].FILE_RULES.importing_file
        fix = f"add the line `@{path}` to {own}" if own else "make AGENTS.md a link to it"
        message = f"{load.kind} does not load this file, and nothing that it loads points here"
        yield Finding("never-loaded", checkout.real(path) or path, 1, message, fix)
