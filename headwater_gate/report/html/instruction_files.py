"""The instruction files themselves, with each section marked by its tokens and its findings."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from headwater_gate.base.markdown import BYTE_ORDER_MARK, LINE_END
from headwater_gate.base.sections import estimate_tokens, split_sections
from headwater_gate.base.sentences import find_quotation
from headwater_gate.models.config import BASELINE, PRESENT
from headwater_gate.report.instructions import texts_of
from headwater_gate.report.results import Results
from headwater_gate.report.rules import RuleRow

# A longer file starts with only those of its sections unfolded that have a rule to act on.
MOST_UNFOLDED_LINES = 60
_NEED_ACTION = ("regressed", "not_needed", "ignored")


class Mark(NamedTuple):
    """A rule's finding in one of the rule tables."""

    row: RuleRow
    where: str
    """Which comparison it comes from. Empty if there is only one."""


class Line(NamedTuple):
    """One line of a file. It has marks if a rule's sentence starts on it."""

    number: int
    text: str
    marks: list[Mark]


class MarkedSection(NamedTuple):
    heading: str
    tokens: int
    lines: list[Line]
    marks: list[Mark]
    is_unfolded: bool


class MarkedFile(NamedTuple):
    path: str
    is_before_change: bool
    tokens: int
    sections: list[MarkedSection]
    has_rules: bool


def marked_files(results: Results) -> list[MarkedFile]:
    """Return today's files, and the earlier version of each that a change took a rule out of."""
    plan = results.run.plan
    marks = _marks(results)
    removed = [mark for mark in marks if mark.row.is_removed]
    before = []
    for path, text in texts_of(plan, BASELINE).items():
        if any(mark.row.file == path for mark in removed):
            before.append(_marked_file(path, text, removed, is_before_change=True))
    today = []
    for path, text in texts_of(plan, PRESENT).items():
        today.append(_marked_file(path, text, marks, is_before_change=False))
    today.sort(key=lambda file: (not file.has_rules, file.path.count("/"), file.path))
    return before + today


def _marks(results: Results) -> list[Mark]:
    marks = []
    for table in results.rule_tables:
        where = table.agent if len(results.rule_tables) > 1 else ""
        if where and table.comparison:
            where += f" against {table.comparison.control}"
        marks += [Mark(row, where) for row in table.rows]
    return marks


def _marked_file(path: str, text: str, marks: Sequence[Mark], is_before_change: bool) -> MarkedFile:
    marks_at = defaultdict(list)
    for mark in marks:
        # A rule that quotes no sentence goes by its id, which is no quotation.
        if mark.row.file:
            for line in {place.line for place in find_quotation(mark.row.says, {path: text})}:
                marks_at[line].append(mark)
    rows = LINE_END.split(text.removeprefix(BYTE_ORDER_MARK))
    lines = [Line(number, row, marks_at.get(number, [])) for number, row in enumerate(rows, 1)]

    starts = [(section.line, section.heading, section.tokens) for section in split_sections(text)]
    first_line = starts[0][0] if starts else len(rows) + 1
    if front_matter := "\n".join(rows[: first_line - 1]).strip():
        starts.insert(0, (1, "Front matter", estimate_tokens(front_matter)))
    ends = [line for line, _, _ in starts[1:]] + [len(rows) + 1]
    sections = []
    for (start, heading, tokens), end in zip(starts, ends, strict=False):
        is_short = len(rows) <= MOST_UNFOLDED_LINES
        sections.append(_section(heading, tokens, lines[start - 1 : end - 1], is_short))
    return MarkedFile(path, is_before_change, estimate_tokens(text), sections, bool(marks_at))


def _section(heading: str, tokens: int, lines: list[Line], is_short_file: bool) -> MarkedSection:
    while lines and not lines[-1].text.strip():
        lines.pop()
    marks = []
    for line in lines:
        marks += line.marks
    needs_action = any(mark.row.finding in _NEED_ACTION for mark in marks)
    return MarkedSection(heading, tokens, lines, marks, is_short_file or needs_action)
