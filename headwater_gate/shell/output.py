"""Compare what a command may have printed with the output that the log holds."""

import re
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Literal, NamedTuple

from headwater_gate.shell.paths import ANYTHING, PathResolver, is_pattern, names_file

LONGEST_OUTPUT = 1 << 20
MOST_HITS = 500
# No CLI shortens an output of fewer characters.
_SURELY_WHOLE = 8000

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
"""How a file's lines reach the output.

- `surely`: some of them are printed.
- `if_any`: only its lines are printed, but there may be none.
- `by_name`: each line comes with its file's name, as from a search.
- `maybe_by_name`: the same, but the names may be left out.
- `maybe`: the output cannot tell us.
"""


class CallResult(NamedTuple):
    """How a call ended."""

    ok: bool | None = None
    """None where the log does not say."""
    text: str | None = None
    """None where the log does not hold the output."""
    partial: bool = False
    """The command was stopped, or the model saw only part of the output."""
    ran: bool = True
    """False if the CLI rejected the call before it started."""
    stopped: bool = False
    """The command was killed, so the rest of its line may not have run."""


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
    """What one tool call did with files."""

    read: set[str] = field(default_factory=set)
    """The model surely saw content of these."""
    failed: set[str] = field(default_factory=set)
    """The call tried to read these, and could not."""
    opaque: set[str] = field(default_factory=set)
    """Files, folders and globs that it may have read. The log cannot tell."""
    edited: set[str] = field(default_factory=set)
    written: dict[str, str] = field(default_factory=dict)
    """The text of each file that it wrote out in full. A later call may run one as a script."""


class CommandOutput:
    """The logged output of one shell call, and what it shows about the files that were read."""

    def __init__(self, result: CallResult, workspace: PathResolver) -> None:
        self._result = result
        self._workspace = workspace
        self._text = (result.text or "")[:LONGEST_OUTPUT]
        self._partial = result.partial or len(result.text or "") > LONGEST_OUTPUT
        self.echoed: set[str] = set()
        """Lines that the command wrote out itself."""
        self._hits: dict[str, set[str]] = {}
        self.missing: set[str] | None = set()
        """What was sought in the output in vain. None once its content has made a difference."""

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

    def mentions(self, *texts: str) -> bool:
        found = any(text in self._text for text in texts)
        self.missing = None if found or self.missing is None else self.missing.union(texts)
        return found

    def may_hold(self, expression: str) -> bool:
        """Say whether the output has a match, or may have had one that the log leaves out."""
        self.missing = None
        if self._partial or not 0 < len(self._text) < _SURELY_WHOLE or "truncated" in self._text:
            return True
        # A terminal may have wrapped a long line.
        return len(expression) > 80 or bool(re.search(expression, self._text))

    def could_not_open(self, operand: str, *, in_any_folder: bool = False) -> bool:
        self.missing = None
        if in_any_folder:
            return any(is_pattern(operand) or operand in line for line in self._errors)
        named = re.compile(rf"(?<![\w./-]){re.escape(operand)}(?![\w./-])")
        return any(named.search(line) for line in self._errors)

    def reported_error(self, program: str) -> bool:
        """Say whether the program printed an error other than a file that it could not open."""
        program = "fatal" if program.startswith("git-") else program
        if f"{program}: " not in self._text:
            return False
        own = rf"^(?:\S*/|\S*sh: (?:.*: )?)?{re.escape(program)}: .*"
        lines = re.findall(own, self._text, re.MULTILINE)
        return any(not _CANNOT_OPEN.search(line) for line in lines)

    def record_reads(
        self, sources: list[PrintedFile], access: FileAccess, *, one_printer: bool
    ) -> None:
        """Add each source to `access`: as read, as possibly read, or not at all.

        `one_printer` says that all output came from one pipeline.
        """
        alone = one_printer and len(sources) == 1
        for source in dict.fromkeys(sources):
            is_sure = source.certainty == "surely"
            explains_output = is_sure or (source.certainty == "if_any" and alone)
            if not self._result.ran:
                if is_sure:
                    access.failed.add(source.path)
            elif self._result.text is None or (self._partial and not alone):
                access.opaque.add(source.path)
            elif self._comes_by_name(source):
                self._record_search_hits(source, access, one_printer)
            elif self._blank:
                if is_sure:
                    access.opaque.add(source.path)
            elif explains_output and not is_pattern(source.path):
                access.read.add(source.path)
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
        """Record a hit as read if the search named that file, and otherwise as possibly read."""
        hits = self._named(source)
        unexplained = one_printer and not self._blank and not self._names(source.folder)
        if self._partial or len(hits) > MOST_HITS or unexplained:
            access.opaque.add(source.path)
        else:
            pointed_at = set() if is_pattern(source.path) else hits & {source.path}
            access.read |= pointed_at
            # If nothing else printed, every name is a hit, even if we mistook an argument.
            known = one_printer and not is_pattern(source.folder)
            access.opaque |= (self._names(source.folder) if known else hits) - pointed_at

    def _named(self, source: PrintedFile) -> set[str]:
        """Return the files within this source that the output names."""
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
        """Return the files that the lines of a search or a diff begin with."""
        if folder not in self._hits:
            names = {self._workspace.name(path) for path in _DIFF_HEADER.findall(self._text)}
            for path, mark in set(_SEARCH_HIT.findall(self._text)):
                if _is_file_name(path, mark):
                    names.add(self._workspace.name(path, folder))
            self._hits[folder] = names
        return self._hits[folder]


def _is_file_name(name: str, mark: str) -> bool:
    if not _PLAIN_NAME.fullmatch(name):
        return False
    return names_file(name) or (" " not in name and ("/" in name or mark[1:].endswith(":")))
