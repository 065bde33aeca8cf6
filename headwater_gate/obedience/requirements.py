"""Today's rules meet old commits, which may lack the target, script or path that a rule names."""

import posixpath
import re
import shlex
from collections.abc import Collection, Iterator

from headwater_gate.base.patterns import matcher
from headwater_gate.models.rules import Rule
from headwater_gate.obedience.command_line import command_lines
from headwater_gate.obedience.project import Project, ReadFile, folder_chosen, targets_named
from headwater_gate.shell.paths import is_pattern, looks_like_file
from headwater_gate.shell.started import commands_in


class Tree:
    """The files of one commit."""

    def __init__(self, paths: Collection[str], read: ReadFile) -> None:
        self._paths = paths
        self.project = Project(lambda path: read(path) if path in paths else None)

    def has(self, pattern: str) -> bool:
        """Say whether a gitignore pattern matches any file."""
        return any(map(matcher((pattern,)), self._paths))


def missing_requirement(rule: Rule, today: Tree, start: Tree) -> str | None:
    """Name what a `must` needs, today's tree has and the starting commit lacks.

    A rule's list means "any of", so the rule still applies if one of its entries needs nothing.
    """
    if not rule.must:
        return None
    must = rule.must
    missing = [_missing_for_line(line, today, start) for line in must.command + must.passes]
    missing += [_missing_path(pattern, today, start) for pattern in must.opened]
    # The agent is to create such a file, so only the folder for it has to be there.
    missing += [_missing_path(_fixed_part(pattern), today, start) for pattern in must.changed]
    missing += [_missing_path(_fixed_part(pattern), today, start) for pattern in must.files]
    return missing[0] if missing and all(missing) else None


def _missing_for_line(text: str, today: Tree, start: Tree) -> str | None:
    for words in commands_in(["sh", "-c", text]):
        for missing in _missing_for_command(tuple(words), today, start):
            return missing
    return None


def _missing_for_command(words: tuple[str, ...], today: Tree, start: Tree) -> Iterator[str]:
    for line in command_lines(words):
        folder = folder_chosen(line, ".")
        for target in targets_named(line):
            is_new = start.project.script(line.program, target, folder) is None
            if is_new and today.project.script(line.program, target, folder) is not None:
                yield f"`{shlex.join(line.words)}`"
    for word in words:
        is_path = ("/" in word or looks_like_file(word)) and not is_pattern(word)
        path = posixpath.normpath(word)
        if is_path and not path.startswith(("/", "..")) and _missing_path(f"/{path}", today, start):
            yield f"`{path}`"


def _missing_path(pattern: str, today: Tree, start: Tree) -> str | None:
    if pattern.strip("/.") and today.has(pattern) and not start.has(pattern):
        return f"`{pattern}`"
    return None


def _fixed_part(pattern: str) -> str:
    """Return the pattern up to the folder that holds its first wildcard."""
    start, *rest = re.split(r"[*?\[]", pattern)
    return start[: start.rfind("/") + 1] if rest else pattern
