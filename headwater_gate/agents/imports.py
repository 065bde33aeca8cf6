"""`@path` imports, by which one instruction file pulls in another."""

import posixpath
import re
from collections.abc import Collection

from headwater_gate.agents.interface import Agent, ReadFile

DEEPEST_IMPORT = 5

_NOT_PROSE = re.compile(
    r"^[ \t]*(?P<fence>`{3,}|~{3,})[^`\n]*\n(?s:.*?)(?:^[ \t]*(?P=fence)|\Z)"
    r"|(?P<ticks>`+)[^\n]*?(?P=ticks)"
    r"|<!--(?s:.*?)(?:-->|\Z)",
    re.MULTILINE,
)
_IMPORT = re.compile(r"(?<!\S)[*_]{0,2}@((?:\\ |[^\s\\#*])+)")


def imports_in(path: str, text: str) -> list[tuple[int, str]]:
    """The line and target of each import that stays in the repository.

    A mention such as `@octocat` reads the same, so a target need not exist.
    """
    prose = _NOT_PROSE.sub(lambda code: "\n" * code[0].count("\n"), text.removeprefix("\ufeff"))
    found = []
    for number, line in enumerate(prose.split("\n"), 1):
        for written in _IMPORT.findall(line):
            written = written.replace("\\ ", " ").rstrip(".,;:!?)")
            target = posixpath.normpath(posixpath.join(posixpath.dirname(path), written))
            if re.match(r"[\w.]", written) and target.split("/")[0] != "..":
                found.append((number, target))
    return found


def always_loaded(agent: Agent, paths: Collection[str], read: ReadFile) -> list[str]:
    """The files that are in every request of this agent."""
    auto_loaded = agent.loading(paths, read)
    loaded = newest = list(auto_loaded.always)
    for _ in range(DEEPEST_IMPORT if auto_loaded.follows_imports else 0):
        targets = (target for path in newest for _, target in imports_in(path, read(path)))
        newest = [t for t in dict.fromkeys(targets) if t in paths and t not in loaded]
        loaded = loaded + newest
    return loaded
