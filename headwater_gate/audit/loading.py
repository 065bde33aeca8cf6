"""What each agent CLI loads on every turn, what it cuts short, and what it never sees."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass

from headwater_gate.agents.imports import always_loaded, imports_in
from headwater_gate.agents.kinds import AGENTS
from headwater_gate.audit.checkout import Checkout, join, parents
from headwater_gate.audit.markdown import is_markdown
from headwater_gate.base.finding import Finding
from headwater_gate.base.settings import CliKind, Gate
from headwater_gate.grade.verdicts import some

_BYTES_PER_TOKEN = 4
_NAMES = ("AGENTS.md", "CLAUDE.md", "GEMINI.md")
_SKILL = re.compile(r"(?P<home>\.\w+/skills)/(?P<name>[^/]+)/SKILL\.md")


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
    # Not every file: matching a large tree five times over takes seconds.
    pending = [*corpus, *(path for path in checkout.files if "/" not in path or path[0] == ".")]
    paths = set(pending)
    for path in filter(is_markdown, pending):
        imported = {target for _, target in imports_in(path, checkout.text(path))} - paths
        pending += imported & checkout.files
        paths |= imported & checkout.files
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
        seen = {*load.files, *AGENTS[load.kind].loading(corpus, checkout.text).on_demand}
        yield from _unseen_skills(checkout, corpus, load.kind, seen)
        yield from _unseen_instructions(checkout, corpus, load.kind, seen)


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


def _unseen_skills(
    checkout: Checkout, corpus: list[str], kind: CliKind, seen: set[str]
) -> Iterator[Finding]:
    """One finding for each folder of skills. Those in .agents are meant for every CLI."""
    skills = [skill for path in corpus if (skill := _SKILL.fullmatch(path))]
    known = {skill["name"] for skill in skills if skill[0] in seen}
    reached = set(map(checkout.real, seen))
    told = "\n".join(map(checkout.text, seen))
    lost: dict[str, list[re.Match[str]]] = {}
    for skill in skills:
        is_known = skill["name"] in known or checkout.real(skill[0]) in reached
        is_wanted = not known or skill["home"] == ".agents/skills"
        if is_wanted and not is_known and posixpath.dirname(skill[0]) not in told:
            lost.setdefault(skill["home"], []).append(skill)
    own = ".claude/skills" if kind == "claude" else ".agents/skills"
    for home, group in lost.items():
        message = f"{kind} does not look in {home}, and so lacks {some([s['name'] for s in group])}"
        fix = f"put a symbolic link to each skill's folder in {own}"
        yield Finding("never-loaded", checkout.real(group[0][0]) or home, 1, message, fix)


def _unseen_instructions(
    checkout: Checkout, corpus: list[str], kind: CliKind, seen: set[str]
) -> Iterator[Finding]:
    """Another CLI's file is no loss where this one has its own. AGENTS.md is meant for all."""
    texts = {"", *(checkout.text(path).strip() for path in seen)}
    served = {_scope(path) for path in seen if "/skills/" not in path}
    for path in corpus:
        folder, name = posixpath.split(path)
        if name not in _NAMES or "/skills/" in path or checkout.text(path).strip() in texts:
            continue
        is_spare = _scope(path) in served or join(folder, "AGENTS.md") in corpus
        if (name != "AGENTS.md" and is_spare) or _is_mentioned(checkout, path, seen):
            continue
        message = f"{kind}, started at the root, does not load this, and is not told of it"
        yield Finding("never-loaded", checkout.real(path) or path, 1, message, _fix(kind, path))


def _scope(path: str) -> str:
    return re.sub(r"(^|/)\..*", "", posixpath.dirname(path))


def _is_mentioned(checkout: Checkout, path: str, seen: set[str]) -> bool:
    """By its path, in the instructions beside or above it, or by a rule about nested files."""
    name = posixpath.basename(path)
    in_general = rf"(?i:nested|nearest|closest|own|each|its|\*/).{{0,40}}{name}"
    for folder in parents(path):
        guides = {other for other in seen if _scope(other) == folder and "/skills/" not in other}
        told = "\n".join(map(checkout.text, (guides | {join(folder, name)}) - {path}))
        relative = path.removeprefix(f"{folder}/")
        if relative in told or (relative != name and re.search(in_general, told)):
            return True
    return False


def _fix(kind: CliKind, path: str) -> str:
    folder, name = posixpath.split(path)
    if own := {"claude": "CLAUDE.md", "gemini": "GEMINI.md"}.get(kind):
        return f"add the line `@{name}` to {join(folder, own)}"
    return f"name {path} in AGENTS.md" if folder else "make AGENTS.md a symbolic link to it"
