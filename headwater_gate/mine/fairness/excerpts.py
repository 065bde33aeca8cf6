"""Cut a change's test files down to the lines that a reader needs to understand some tests."""

import posixpath
import re
from collections.abc import Collection, Iterable, Sequence
from difflib import SequenceMatcher
from functools import cache

from headwater_gate.base.text import printable
from headwater_gate.mine.fairness.required_names import Edit
from headwater_gate.verify.declarations import Statement, TestFile
from headwater_gate.verify.pinning import is_generated_code
from headwater_gate.workspace.classify_paths import is_code

_LONGEST_SHOWN_WHOLE = 30
_CONTEXT_LINES = 4
_RECORDING = re.compile(r"(?:^|/)(?:cassettes?|__recordings__|recordings)/")

Line = tuple[TestFile, int]


class ChangedTests:
    """The test files that a change adds or edits, with their helpers and data."""

    def __init__(self, edits: Sequence[Edit]) -> None:
        # A recorded response is an input that the tests bring along. It specifies nothing.
        edits = [edit for edit in edits if edit.after and not _RECORDING.search(edit.path)]
        self._generated = [edit.path for edit in edits if is_generated_code(edit.path, edit.after)]
        edits = [edit for edit in edits if edit.path not in self._generated]
        self.files = [TestFile(edit.path, edit.after) for edit in edits]
        self._before = {edit.path: TestFile(edit.path, edit.before) for edit in edits}
        self._old_texts = {
            path: {_squeezed(each) for each in (file.whole, *file.all_statements)}
            for path, file in self._before.items()
        }
        self._without_tests = [file for file in self.files if not file.tests]
        self.used = cache(self._used)
        self.lines_for = cache(self._lines_for)

    @property
    def data(self) -> list[Statement]:
        """Each changed file that declares no test, as one statement."""
        return [file.whole for file in self._without_tests if self.is_new(file.whole)]

    def is_new(self, statement: Statement) -> bool:
        return _squeezed(statement) not in self._old_texts[statement.file.path]

    def reads_generated_code(self, test: Statement) -> bool:
        return any(_reads(test, self.used(test), path) for path in self._generated)

    def is_added(self, test: Statement) -> bool:
        return _name(test) not in map(_name, self._before[test.file.path].tests)

    def demands_more(self, test: Statement) -> bool:
        """Whether the test, or a table or helper of its, differs from the starting commit's."""
        return any(self.is_new(each) for each in self.used(test) if not each.is_import)

    def explaining(self, failing: Sequence[Statement]) -> list[Statement]:
        """The tests and the files of data that say why these tests fail without the fix.

        An old test in a changed file may fail only because that file now imports something new.
        """
        found = list(filter(self.demands_more, failing))
        others = [test for test in failing if test not in found]
        if not found or not all(self.is_new(test.file.whole) for test in others):
            explained = {each.file for test in found for each in self.used(test)}
            found += (data for data in self.data if data.file not in explained)
        return found or others

    def new_rows(self, test: Statement) -> list[frozenset[Line]]:
        """The cases that the change adds to the test's tables."""
        rows = []
        for statement in self.used(test):
            changed = self._changed_lines(statement) if statement.rows else set()
            for row in statement.rows:
                lines = [line for line in row if line in statement.file.code]
                if changed.intersection(lines):
                    rows.append(frozenset((statement.file, line) for line in lines))
        return rows

    def _used(self, test: Statement) -> list[Statement]:
        if test is test.file.whole:
            return [test]
        helpers: list[Statement] = []
        for file in self._without_tests:
            if _can_use(test.file, file.path):
                helpers += (each for each in file.statements if not each.is_import)
        used = test.used(helpers)
        return used + [data for data in self.data if _reads(test, used, data.file.path)]

    def _lines_for(self, test: Statement) -> frozenset[Line]:
        """The lines to show. Helpers that the starting commit already has are left out."""
        lines: set[Line] = set()
        for statement in self.used(test):
            is_local = statement is test or statement.parent or statement.children
            if is_local or self.is_new(statement):
                lines.update((statement.file, line) for line in self._shortened(statement))
        return frozenset(lines)

    def _shortened(self, statement: Statement) -> list[int]:
        """All lines of a short statement. Of a long one, its ends and what is near a change."""
        lines = statement.lines
        if len(lines) <= _LONGEST_SHOWN_WHOLE:
            return lines
        near = {*lines[:_CONTEXT_LINES], *lines[-_CONTEXT_LINES:]}
        if statement is statement.file.whole:
            near = set()
        for line in self._changed_lines(statement):
            near.update(range(line - _CONTEXT_LINES, line + _CONTEXT_LINES + 1))
        for row in statement.rows:
            if len(row) <= _LONGEST_SHOWN_WHOLE and not near.isdisjoint(row):
                near.update(row)
        return [line for line in lines if line in near]

    def _changed_lines(self, statement: Statement) -> set[int]:
        """The lines that are new, or that follow a deleted one."""
        if not self.is_new(statement):
            return set()
        before = self._before[statement.file.path]
        earlier = [before.whole]
        if statement is not statement.file.whole:
            earlier = [old for old in before.all_statements if _name(old) == _name(statement)]
        old_lines = earlier[0].text.split("\n") if earlier else []
        matcher = SequenceMatcher(None, old_lines, statement.text.split("\n"))
        changed: set[int] = set()
        for kind, _, _, start, end in matcher.get_opcodes():
            if kind != "equal":
                changed.update(statement.lines[start : max(end, start + 1)])
        return changed


def text_of(lines: Iterable[Line]) -> str:
    return "\n".join(file.code[line] for file, line in sorted(lines, key=_in_order))


def as_markdown(lines: Collection[Line]) -> str:
    """One code block for each file, with `...` where lines are left out."""
    blocks = []
    for file in sorted({file for file, _ in lines}, key=lambda file: file.path):
        code = printable(_excerpt(file, {line for owner, line in lines if owner is file}))
        fence = "`" * max([3, *(len(run) + 1 for run in re.findall(r"`+", code))])
        blocks.append(f"From {printable(file.path)}:\n\n{fence}\n{code}\n{fence}")
    return "\n\n".join(blocks)


def _excerpt(file: TestFile, shown: set[int]) -> str:
    excerpt: list[str] = []
    left_out: list[str] = []
    for line, code in file.code.items():
        if line not in shown:
            left_out.append(code)
            continue
        if excerpt and left_out:
            indentation = code[: len(code) - len(code.lstrip())]
            excerpt.append(f"{indentation}..." if any(left_out) else "")
        excerpt.append(code)
        left_out = []
    return "\n".join(excerpt).strip("\n")


def _can_use(file: TestFile, path: str) -> bool:
    """Whether a test file sees the definitions in a file of helpers."""
    folder, name = posixpath.split(path)
    if name == "conftest.py" or name.endswith(".go"):
        return file.path.startswith(folder)
    module = name.partition(".")[0]
    if module in ("__init__", "index", "mod"):
        module = posixpath.basename(folder)
    return is_code(path) and module in file.whole.text


def _reads(test: Statement, used: Sequence[Statement], path: str) -> bool:
    """Whether the test names this file of data or its folder, or the file is its snapshot."""
    folder, name = posixpath.split(path)
    stem = name.partition(".")[0]
    if name.endswith((".snap", ".ambr")):
        own_stem = posixpath.basename(test.file.path).partition(".")[0]
        return "snapshot" in test.text.lower() and (stem == own_stem or test.title in name)
    named: set[str] = set()
    for statement in used:
        for string in statement.strings:
            if " " not in string:
                named.add(posixpath.basename(string.rstrip("/*")))
                # A computed name, such as `cases/{name}.sql`, could be any file in its folder.
                named.update(re.findall(r"([\w-]+)/[^/]*[*{%]", string))
    return not named.isdisjoint({name, posixpath.basename(folder), stem} - {""})


def _name(statement: Statement) -> tuple[str, frozenset[str]]:
    return statement.full_title, statement.defines


def _in_order(line: Line) -> tuple[str, int]:
    return line[0].path, line[1]


def _squeezed(statement: Statement) -> str:
    return "".join(statement.text.split())
