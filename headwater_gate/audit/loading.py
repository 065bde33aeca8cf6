"""What each agent CLI loads on every turn, what it cuts short, and what it never sees."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass

from headwater_gate.agents.imports import always_loaded
from headwater_gate.agents.kinds import AGENTS
from headwater_gate.audit.checkout import Checkout
from headwater_gate.base.finding import Finding
from headwater_gate.base.settings import CliKind, Gate

_BYTES_PER_TOKEN = 4
_NAMES = ("AGENTS.md", "CLAUDE.md", "GEMINI.md")
_SKILL = re.compile(r"\.\w+/skills/([^/]+)/SKILL\.md")


@dataclass(frozen=True)
class Load:
    """What one CLI puts in every request."""

    kind: CliKind
    files: dict[str, int]
    """The size of each, in bytes."""
    limit: int | None

    @property
    def size(self) -> int:
        total = sum(self.files.values())
        return min(total, self.limit or total)

    def as_json(self) -> dict[str, object]:
        return {"agent": self.kind, "bytes": self.size, "files": self.files}

    def __str__(self) -> str:
        if not self.files:
            return f"{self.kind} loads no instructions."
        amount = f"{self.size:,} bytes (about {self.size // _BYTES_PER_TOKEN:,} tokens)"
        return f"{self.kind} loads {amount} on every turn: {', '.join(self.files)}"


def loads(checkout: Checkout, corpus: list[str], gate: Gate | None) -> list[Load]:
    """For the CLIs that the gate configures; without a gate, for all."""
    wanted = {agent.kind for agent in gate.agents.values()} if gate else AGENTS
    paths = checkout.files.union(corpus)
    return [_load(checkout, paths, kind) for kind in AGENTS if kind in wanted]


def _load(checkout: Checkout, paths: set[str], kind: CliKind) -> Load:
    agent = AGENTS[kind]
    files = always_loaded(agent, paths, checkout.text)
    limit = agent.loading(paths, checkout.text).max_bytes
    return Load(kind, {path: checkout.size(path) for path in files}, limit)


def loading_findings(
    checkout: Checkout, corpus: list[str], agents: list[Load]
) -> Iterator[Finding]:
    yield from _misnamed(checkout, corpus)
    for load in agents:
        yield from _cut_short(checkout, load)
        yield from _never_loaded(checkout, corpus, load)


def _misnamed(checkout: Checkout, corpus: list[str]) -> Iterator[Finding]:
    """Names that work on a Mac, at best."""
    rights = {path: name for name in _NAMES for path in checkout.named(name) if "/" not in path}
    for path in corpus:
        if found := re.fullmatch(r"(\.\w+/skills/[^/]+/)(?i:skills?\.md)", path):
            rights[path] = f"{found[1]}SKILL.md"
    for path, right in rights.items():
        if right not in checkout.files and right not in corpus:
            message = f"agents look for {posixpath.basename(right)}, spelled exactly so"
            yield Finding("never-loaded", path, 1, message, f"git mv {path} {right}")


def _cut_short(checkout: Checkout, load: Load) -> Iterator[Finding]:
    room = load.limit
    for path, size in load.files.items():
        if room is None or room < 0:
            return
        if size > room:
            line = (checkout.repo.root / path).read_bytes().count(b"\n", 0, room) + 1
            message = f"{load.kind} stops reading here, at {load.limit:,} bytes"
            fix = f"move {size - room:,} bytes to skills or to documents that this file links to"
            yield Finding("cut-short", checkout.real(path) or path, line, message, fix)
        room -= size


def _never_loaded(checkout: Checkout, corpus: list[str], load: Load) -> Iterator[Finding]:
    """Instructions and skills of which the CLI gets neither a version nor a mention."""
    loading = AGENTS[load.kind].loading(corpus, checkout.text)
    seen = {*load.files, *loading.on_demand}
    told = "\n".join(map(checkout.text, sorted(seen)))
    texts = set(map(checkout.text, seen))
    served = {_scope(path) for path in seen if posixpath.basename(path) != "SKILL.md"}
    skills = {found[1] for path in seen if (found := _SKILL.fullmatch(path))}
    for path in corpus:
        if checkout.text(path) in texts or not checkout.text(path).strip():
            continue
        folder, name = posixpath.split(path)
        if (skill := _SKILL.fullmatch(path)) and skill[1] not in skills and folder not in told:
            yield _unseen(checkout, path, load.kind, _skill_fix(load.kind, skill[1]))
        # Another CLI's file is no loss where this one has its own; AGENTS.md is meant for all.
        is_wanted = name == "AGENTS.md" or (name in _NAMES and _scope(path) not in served)
        if is_wanted and not _is_mentioned(checkout, path, seen, told):
            yield _unseen(checkout, path, load.kind, _instructions_fix(load.kind, path))


def _scope(path: str) -> str:
    return re.sub(r"(^|/)\..*", "", posixpath.dirname(path))


def _is_mentioned(checkout: Checkout, path: str, seen: set[str], told: str) -> bool:
    folder, name = posixpath.split(path)
    beside = (checkout.text(other) for other in seen if _scope(other) == folder)
    in_general = re.search(rf"(?i:nested|nearest|closest|own|each|\*/).{{0,40}}{name}", told)
    return bool(folder and (path in told or in_general)) or any(name in text for text in beside)


def _unseen(checkout: Checkout, path: str, kind: CliKind, fix: str) -> Finding:
    message = f"{kind} does not load this, and nothing that it loads points here"
    return Finding("never-loaded", checkout.real(path) or path, 1, message, fix)


def _skill_fix(kind: CliKind, skill: str) -> str:
    homes = [f"{home}/skills/{skill}/SKILL.md" for home in (".agents", ".claude")]
    home = min(AGENTS[kind].loading(homes).on_demand, default=homes[0])
    return f"make {posixpath.dirname(home)} a symbolic link to this skill's folder"


def _instructions_fix(kind: CliKind, path: str) -> str:
    own = {"claude": "CLAUDE.md", "gemini": "GEMINI.md"}.get(kind)
    folder, name = posixpath.split(path)
    if own:
        return f"add the line `@{name}` to {posixpath.join(folder, own)}"
    return f"name {path} in AGENTS.md" if folder else "make AGENTS.md a symbolic link to it"
