"""Today's rules meet old commits, which may lack the target, script or path that a rule names."""

import posixpath
import re
import shlex
from collections.abc import Callable, Collection, Iterator
from functools import partial
from typing import NamedTuple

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


class _Need(NamedTuple):
    """A target, a script or a path that a rule names."""

    name: str
    is_in: Callable[[Tree], bool]


def missing_requirement(rule: Rule, today: Tree, start: Tree) -> str | None:
    """Name what a `must` needs, today's tree has and the starting commit lacks.

    A rule's list means "any of", so the rule still applies if one of its entries needs nothing.
    """
    missing = []
    for needs in _needs_of_each_entry(rule):
        newer = (need.name for need in needs if need.is_in(today) and not need.is_in(start))
        missing.append(next(newer, None))
    return f"`{missing[0]}`" if missing and all(missing) else None


def possible_requirement(rule: Rule) -> str | None:
    """Name what a `must` needs that a starting commit might lack, for when there is none to ask."""
    entries = _needs_of_each_entry(rule)
    return f"`{entries[0][0].name}`" if entries and all(entries) else None


def _needs_of_each_entry(rule: Rule) -> list[list[_Need]]:
    if not rule.must:
        return []
    must = rule.must
    entries = [list(_needs_of_line(line)) for line in must.command + must.passes]
    # The agent is to create a changed file, so only the folder for it has to be there.
    for pattern in (*must.opened, *map(_fixed_part, must.changed + must.files)):
        entries.append([_path_need(pattern, pattern)] if pattern.strip("/.") else [])
    return entries


def _needs_of_line(text: str) -> Iterator[_Need]:
    for words in commands_in(["sh", "-c", text]):
        for line in command_lines(tuple(words)):
            for target in targets_named(line):
                has_it = partial(_has_target, line.program, target, folder_chosen(line, "."))
                yield _Need(shlex.join(line.words), has_it)
        for word in words:
            is_path = ("/" in word or looks_like_file(word)) and not is_pattern(word)
            path = posixpath.normpath(word)
            if is_path and path != "." and not path.startswith(("/", "..")):
                yield _path_need(path, f"/{path}")


def _has_target(program: str, target: str, folder: str, tree: Tree) -> bool:
    return tree.project.script(program, target, folder) is not None


def _path_need(name: str, pattern: str) -> _Need:
    return _Need(name, lambda tree: tree.has(pattern))


def _fixed_part(pattern: str) -> str:
    """Return the pattern up to the folder that holds its first wildcard."""
    start, *rest = re.split(r"[*?\[]", pattern)
    return start[: start.rfind("/") + 1] if rest else pattern
