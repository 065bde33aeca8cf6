"""The report as text and as Markdown. Other people's text stays text in both."""

import html
import re
import shlex
import textwrap
from typing import Any

from headwater_gate.base.text import printable
from headwater_gate.models.trial import Plan
from headwater_gate.report import diagnosis, tables
from headwater_gate.report.results import Results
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


def one_line(text: str) -> str:
    return printable(" ".join(text.split()))


def markdown_text(text: str) -> str:
    """Escape text so that it makes no markup, HTML, link or @mention, even in a table cell."""
    escaped = _MARKUP.sub(r"\\\g<0>", _LIVE.sub("\u200b", one_line(text)))
    return html.escape(_NUMBERED.sub(r"\1\\\2", escaped), quote=False)


def reproduce(plan: Plan) -> str:
    base = ["--base", plan.base] if plan.base else []
    return shlex.join(["headwater-gate", "run", "--tier", plan.tier, *base, "--out", "../gate-run"])


def verdict_lines(result: dict[str, Any]) -> str:
    """What `grade` prints without --json: each trial's verdict, then the decision."""
    keys = ("probe", "agent", "arm", "repetition", "verdict", "reason")
    lines = ["  ".join(str(row[key]) for key in keys if row[key]) for row in result["trials"]]
    if "headline" in result:
        lines += ["", result["headline"], *(f"! {note['text']}" for note in result["notes"])]
    return "\n".join(map(one_line, lines))


def text(results: Results) -> str:
    parts = [
        "\n".join(map(one_line, [results.headline, *results.other_decisions])),
        *map(_text_table, _probe_tables(results)),
        _wrapped([note.text for note in results.notes], "! "),
        *map(_text_table, _further_tables(results)),
        _wrapped(results.facts, ""),
    ]
    return "\n\n".join(filter(None, parts)) + "\n"


def markdown(results: Results) -> str:
    title = f"## headwater-gate: {results.decision}"
    return "\n\n".join([title, markdown_headline(results), markdown_details(results)])


def markdown_headline(results: Results) -> str:
    return f"**{markdown_text(results.headline)}**"


def markdown_details(results: Results) -> str:
    """Put the most important parts first, since a comment that is too long loses its end."""
    parts = [
        _listed([*results.other_decisions, *(note.text for note in results.notes)]),
        *map(_markdown_table, _probe_tables(results) + _further_tables(results)),
        _listed(results.facts),
        f"To reproduce it:\n\n```sh\n{one_line(reproduce(results.run.plan))}\n```",
    ]
    return "\n\n".join(filter(None, parts)) + "\n"


def _probe_tables(results: Results) -> list[Table]:
    found = (tables.probe_table(results, agent) for agent in results.run.plan.agents)
    return [table for table in found if table.rows]


def _further_tables(results: Results) -> list[Table]:
    found = [tables.comparison_table(results.run.plan, c) for c in results.measured]
    found += [diagnosis.checks(results), diagnosis.consistency(results)]
    return [table for table in found if table.rows]


def _text_table(table: Table) -> str:
    rows = [[one_line(cell) for cell in row] for row in (table.columns, *table.rows)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = [f"  {'  '.join(map(str.ljust, row, widths))}".rstrip() for row in rows]
    return "\n".join(filter(None, [table.title, *lines, _wrapped([table.caption], "  ")]))


def _wrapped(items: list[str], mark: str) -> str:
    wrapper = textwrap.TextWrapper(
        WIDTH, mark, "  ", break_long_words=False, break_on_hyphens=False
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
