"""`@path` imports, by which one instruction file pulls in another."""

import posixpath
import re
from collections.abc import Collection

from headwater_gate.agents.interface import Agent, ReadFile

DEEPEST_IMPORT = 5

_CODE_SPAN_OR_COMMENT = re.compile(r"(?P<ticks>`+)[^\n]*?(?P=ticks)|<!--(?s:.*?)(?:-->|\Z)")
_IMPORT = re.compile(r"(?<!\S)[*_]{0,2}@((?:\\ |[^\s\\#*])+)")


def imports_in(path: str, text: str) -> list[tuple[int, str]]:
    """List the line and the target of each import that stays in the repository.

    A mention such as `@octocat` looks the same, so a target need not exist.
    """
    text = re.sub(r"\r\n?", "\n", text.removeprefix("\ufeff"))
    if not _IMPORT.search(text):
        return []
    found = []
    for number, line in enumerate(_without_code(text).split("\n"), 1):
        for written in _IMPORT.findall(line):
            written = written.replace("\\ ", " ").rstrip(".,;:!?)")
            target = posixpath.normpath(posixpath.join(posixpath.dirname(path), written))
            if re.match(r"[\w.]", written) and target.split("/")[0] != "..":
                found.append((number, target))
    return found


def _without_code(text: str) -> str:
    """Blank out code and comments, where `@` imports nothing. Each line keeps its number."""
    lines = text.split("\n")
    if "```" in text or "~~~" in text:
        # Imported here because the guard loads this module, and seldom needs the parser.
        from headwater_gate.base.markdown import blocks

        for block in blocks(text):
            first, count = block.line - 1, len(block.text.removesuffix("\n").split("\n"))
            lines[first : first + count] = [""] * count
    return _CODE_SPAN_OR_COMMENT.sub(lambda code: "\n" * code[0].count("\n"), "\n".join(lines))


def always_loaded(agent: Agent, paths: Collection[str], read: ReadFile) -> list[str]:
    """List the files that are in every request of this agent, with those that they import."""
    auto_loaded = agent.auto_loaded_files(paths, read)
    loaded = list(auto_loaded.always)
    if not auto_loaded.follows_imports:
        return loaded
    newest = loaded.copy()
    for _ in range(DEEPEST_IMPORT):
        targets: list[str] = []
        for path in newest:
            targets += [target for _, target in imports_in(path, read(path))]
        newest = [path for path in dict.fromkeys(targets) if path in paths and path not in loaded]
        loaded += newest
    return loaded
