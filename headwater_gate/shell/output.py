"""Weigh what a command may have printed against what the log shows that it did."""

import re
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Literal, NamedTuple

from headwater_gate.shell.paths import ANYTHING, PathResolver, is_pattern, names_file

LONGEST_OUTPUT = 1 << 20
MOST_HITS = 500

_CANNOT_OPEN = re.compile(
    r"No such file|Is a directory|Not a directory|Permission denied|can(?:not|'t) (?:open|read)"
    r"|does not exist|exists on disk, but|no such path"
)
_SHELL_ERROR = re.compile(
    r"sh: .{0,200}(?:syntax error|ambiguous redirect|unbound variable|bad substitution)"
)
_DIFF_HEADER = re.compile(r"^diff --git a/.{1,300} b/(.{1,300})$", re.MULTILINE)
_HEADING = re.compile(r"^==> .{1,300} <==$", re.MULTILINE)
_SEARCH_HIT = re.compile(
    r"^(?!\d+[:-]\s)([^\s:][^:\n]{0,300}?)(:\d+:|:|(?<=[a-z])-\d+-(?![^\s:]*:\d))", re.MULTILINE
)
_PLAIN_NAME = re.compile(r"[\w@+=$,.()\[\]/-]+(?: [\w@+,.()/-]+){0,3}")

Certainty = Literal["surely", "if_any", "by_name", "maybe_by_name", "maybe"]
"""How a file's lines reach the output. `if_any`: there may be none. `by_name`: each comes with its
file's name, as from a search. `maybe_by_name`: the names may be left out."""


class CallResult(NamedTuple):
    """How a call ended."""

    ok: bool | None = None
    """None where the log does not say."""
    text: str | None = None
    """None where the log does not hold the output."""
    partial: bool = False
    """The command was stopped, or the model saw only part of the output."""
    ran: bool = True


class PrintedFile(NamedTuple):
    """A file, folder or glob whose content may be in a command's output."""

    path: str
    certainty: Certainty
    folder: str = "."
    """What file names in the output are relative to."""
    headed: bool = False
    """A line with its name comes first, and a filter may let only that through."""


@dataclass
class FileAccess:
    read: set[str] = field(default_factory=set)
    failed: set[str] = field(default_factory=set)
    opaque: set[str] = field(default_factory=set)
    edited: set[str] = field(default_factory=set)


class CommandOutput:
    def __init__(self, result: CallResult, workspace: PathResolver) -> None:
        self._result = result
        self._workspace = workspace
        self._text = (result.text or "")[:LONGEST_OUTPUT]
        self._partial = result.partial or len(result.text or "") > LONGEST_OUTPUT
        self.echoed: set[str] = set()
        """Lines that the command wrote out itself."""
        self._hits: dict[str, set[str]] = {}

    @cached_property
    def _errors(self) -> list[str]:
        lines = self._text.split("\n")
        return [line for line in lines if ": " in line and _CANNOT_OPEN.search(line)]

    @cached_property
    def _blank(self) -> bool:
        """Whether the output holds nothing that a file could have given."""
        explained = {"", *self.echoed, *map(str.strip, self._errors)}
        return explained.issuperset(map(str.strip, _HEADING.sub("", self._text).split("\n")))

    @property
    def has_shell_error(self) -> bool:
        return "sh: " in self._text and bool(_SHELL_ERROR.search(self._text))

    def could_not_open(self, operand: str) -> bool:
        named = re.compile(rf"(?<![\w./-]){re.escape(operand)}(?![\w./-])")
        return any(named.search(line) for line in self._errors)

    def reported_error(self, program: str) -> bool:
        """About anything but a file that it could not open, such as an option."""
        program = "fatal" if program.startswith("git-") else program
        if f"{program}: " not in self._text:
            return False
        own = rf"^(?:\S*/|\S*sh: (?:.*: )?)?{re.escape(program)}: .*"
        lines = re.findall(own, self._text, re.MULTILINE)
        return any(not _CANNOT_OPEN.search(line) for line in lines)

    def record_reads(
        self, sources: list[PrintedFile], access: FileAccess, *, one_printer: bool
    ) -> None:
        alone = one_printer and len(sources) == 1
        for source in dict.fromkeys(sources):
            if not self._result.ran:
                access.failed |= {source.path} if source.certainty == "surely" else set()
            elif self._result.text is None or (self._partial and not alone):
                access.opaque.add(source.path)
            elif self._comes_by_name(source):
                self._record_search_hits(source, access, one_printer)
            elif self._blank:
                access.opaque |= {source.path} if source.certainty == "surely" else set()
            elif source.certainty == "surely" or (source.certainty == "if_any" and alone):
                (access.opaque if is_pattern(source.path) else access.read).add(source.path)
            else:
                access.opaque.add(source.path)

    def _comes_by_name(self, source: PrintedFile) -> bool:
        if source.certainty == "if_any" and not is_pattern(source.path):
            return bool(self._named(source) - {source.path})  # It was a folder after all.
        return source.certainty == "by_name" or (
            source.certainty == "maybe_by_name" and bool(self._named(source))
        )

    def _record_search_hits(
        self, source: PrintedFile, access: FileAccess, one_printer: bool
    ) -> None:
        """A file that a search was pointed at is read; one that it came across is in doubt."""
        hits = self._named(source)
        unexplained = one_printer and not self._blank and not self._names(source.folder)
        if self._partial or len(hits) > MOST_HITS or unexplained:
            access.opaque.add(source.path)
        else:
            pointed_at = set() if is_pattern(source.path) else hits & {source.path}
            access.read |= pointed_at
            # Alone, it answers for every name, even if we mistook one of its arguments.
            known = one_printer and not is_pattern(source.folder)
            access.opaque |= (self._names(source.folder) if known else hits) - pointed_at

    def _named(self, source: PrintedFile) -> set[str]:
        scope = source.path
        if is_pattern(source.folder):
            return {ANYTHING + name.split("/")[-1].lstrip("*") for name in self._names(".")}
        return {
            name
            for name in self._names(source.folder)
            if scope in (".", name)
            or name.startswith(f"{scope}/")
            or (is_pattern(scope) and fnmatchcase(name, f"{scope}*"))
        }

    def _names(self, folder: str) -> set[str]:
        """The files that lines of a search or a diff begin with."""
        if folder not in self._hits:
            name = self._workspace.name
            searched = set(_SEARCH_HIT.findall(self._text))
            self._hits[folder] = {name(path) for path in _DIFF_HEADER.findall(self._text)} | {
                name(path, folder) for path, mark in searched if _is_file_name(path, mark)
            }
        return self._hits[folder]


def _is_file_name(name: str, mark: str) -> bool:
    if not _PLAIN_NAME.fullmatch(name):
        return False
    return names_file(name) or (" " not in name and ("/" in name or mark[1:].endswith(":")))
