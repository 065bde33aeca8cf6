"""The report as text and as Markdown. Other people's text stays text in both."""

import html
import re
import textwrap
from typing import Any

from headwater_gate.base.text import one_line, printable
from headwater_gate.report import diagnosis, tables
from headwater_gate.report.commands import Command, culprit_commands, next_command
from headwater_gate.report.results import Results
from headwater_gate.report.summary import Summary
from headwater_gate.report.tables import Table

WIDTH = 100
MOST_MARKDOWN_ROWS = 40

_MARKUP = re.compile(r"[\\`*_\[\]|~#]|\$(?!\d)|^[-+=](?!\d)")
_NUMBERED = re.compile(r"^(\d+)([.)])(?=\s|$)")
# GitHub finds mentions, references, links and emoji after it has undone escapes, so these are
# parted by a zero-width space.
_LIVE = re.compile(
    r"(?<=[@#])(?=\w)|(?<=:)(?=[^\s\d])|(?<=www)(?=\.)|(?<=GH-)(?=\d)", re.IGNORECASE
)


def markdown_text(text: str) -> str:
    """Escape text so that it makes no markup, HTML, link or @mention, even in a table cell."""
    escaped = _MARKUP.sub(r"\\\g<0>", _LIVE.sub("\u200b", one_line(text)))
    return html.escape(_NUMBERED.sub(r"\1\\\2", escaped), quote=False)


def verdict_lines(trials: list[dict[str, Any]]) -> str:
    """Write each trial's verdict on a line, as `grade` does without --json."""
    keys = ("probe", "agent", "arm", "repetition", "verdict", "reason")
    return "\n".join(one_line("  ".join(str(row[k]) for k in keys if row[k])) for row in trials)


def first_lines(summary: Summary) -> str:
    """Write the summary for a terminal. The answer stays on one line, for scripts that take it."""
    width = max(len(label) for label, _ in summary.lines) + len(": ")
    lines = [one_line(summary.answer), ""]
    for label, said in summary.lines:
        lines.append(_wrapped([said], f"{label}:".ljust(width), " " * width))
    return "\n".join(lines)


def findings(results: Results) -> str:
    """Write the first lines, the rules and the notes: all that a reader needs in order to act."""
    parts = [
        first_lines(results.summary),
        *map(text_table, _rule_tables(results)),
        _wrapped([note.text for note in results.notes], "! "),
    ]
    commands = [next_command(results)] if results.summary.can_resume else []
    for command in commands + culprit_commands(results):
        parts.append("\n  ".join(map(printable, [command.purpose, *command.lines])))
    return "\n\n".join(filter(None, parts))


def text(results: Results) -> str:
    parts = [
        findings(results),
        *map(text_table, _probe_tables(results) + _further_tables(results)),
        _wrapped(results.facts, ""),
    ]
    return "\n\n".join(filter(None, parts)) + "\n"


def markdown(results: Results) -> str:
    title = f"## headwater-gate: {results.summary.status}"
    details = markdown_details(results, [*culprit_commands(results), next_command(results)])
    return "\n\n".join([title, *markdown_first_lines(results.summary), details])


def markdown_first_lines(summary: Summary) -> list[str]:
    """Write the summary as two paragraphs: the answer, and a list of the rest."""
    lines = [f"- **{label}:** {markdown_text(said)}" for label, said in summary.lines]
    return [f"**{markdown_text(summary.answer)}**", "\n".join(lines)]


def markdown_details(results: Results, commands: list[Command]) -> str:
    """Put the most important parts first, since a comment that is too long loses its end."""
    parts = [
        *map(_markdown_table, _rule_tables(results)),
        _listed([note.text for note in results.notes]),
        *map(_markdown_table, _probe_tables(results) + _further_tables(results)),
        _listed(results.facts),
        *map(_markdown_command, commands),
    ]
    return "\n\n".join(filter(None, parts)) + "\n"


def _markdown_command(command: Command) -> str:
    lines = "\n".join(map(printable, command.lines))
    return f"{command.purpose}\n\n```sh\n{lines}\n```"


def _rule_tables(results: Results) -> list[Table]:
    found = []
    for rules in results.rule_tables:
        found += [tables.rule_table(rules), tables.evidence_table(rules)]
    found += [tables.untested_table(results), tables.opinion_table(results)]
    return [table for table in found if table.rows]


def _probe_tables(results: Results) -> list[Table]:
    found = (tables.probe_table(results, agent) for agent in results.run.plan.agents)
    return [table for table in found if table.rows]


def _further_tables(results: Results) -> list[Table]:
    found = [tables.comparison_table(results.run.plan, c) for c in results.measured]
    found += [diagnosis.checks(results), diagnosis.consistency(results)]
    return [table for table in found if table.rows]


def text_table(table: Table) -> str:
    rows = [[one_line(cell) for cell in row] for row in (table.columns, *table.rows)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = [f"  {'  '.join(map(str.ljust, row, widths))}".rstrip() for row in rows]
    return "\n".join(filter(None, [table.title, *lines, _wrapped([table.caption], "  ")]))


def _wrapped(items: list[str], mark: str, indent: str = "  ") -> str:
    wrapper = textwrap.TextWrapper(
        WIDTH, mark, indent, break_long_words=False, break_on_hyphens=False
    )
    return "\n".join(wrapper.fill(one_line(item)) for item in items)


def _markdown_table(table: Table) -> str:
    head, *rows = (
        f"| {' | '.join(map(markdown_text, row))} |"
        for row in (table.columns, *table.rows[:MOST_MARKDOWN_ROWS])
    )
    more = len(table.rows) - len(rows)
    parts = [
        f"### {markdown_text(table.title)}",
        "\n".join([head, "|-" * len(table.columns) + "|", *rows]),
        f"The text and HTML reports have {more:,} more rows." if more else "",
        markdown_text(table.caption),
    ]
    return "\n\n".join(filter(None, parts))


def _listed(items: list[str]) -> str:
    lines = [f"- {markdown_text(item)}" for item in items[:MOST_MARKDOWN_ROWS]]
    if len(items) > MOST_MARKDOWN_ROWS:
        lines.append(f"- and {len(items) - MOST_MARKDOWN_ROWS:,} more")
    return "\n".join(lines)
