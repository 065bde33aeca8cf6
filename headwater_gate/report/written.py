"""The report as text and as Markdown. Other people's text stays text in both."""

import html
import re
import shlex
import textwrap
from collections.abc import Iterator
from typing import Any

from headwater_gate.base.settings import BUILT_IN_AGENTS
from headwater_gate.base.text import printable
from headwater_gate.base.trial import Plan
from headwater_gate.report import tables
from headwater_gate.report.results import Results
from headwater_gate.report.tables import Table
from headwater_gate.report.wording import sentence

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
    """Safe in a paragraph, a list or a table cell: no markup, HTML, link or @mention."""
    escaped = _MARKUP.sub(r"\\\g<0>", _LIVE.sub("\u200b", one_line(text)))
    return html.escape(_NUMBERED.sub(r"\1\\\2", escaped), quote=False)


def reproduce(plan: Plan) -> str:
    base = ["--base", plan.base] if plan.base else []
    return shlex.join(["headwater-gate", "run", "--tier", plan.tier, *base, "--out", "../gate-run"])


def other_decisions(results: Results) -> list[str]:
    own = [c for c in results.comparisons if c.agent not in BUILT_IN_AGENTS]
    sentences = [sentence(results.run.plan, comparison) for comparison in own]
    return [text for text in sentences if text != results.headline and len(own) > 1]


def verdict_lines(result: dict[str, Any]) -> str:
    """What `grade` prints without --json: each trial's verdict, then the decision."""
    keys = ("probe", "agent", "arm", "repetition", "verdict", "reason")
    lines = ["  ".join(str(row[key]) for key in keys if row[key]) for row in result["trials"]]
    if "headline" in result:
        lines += ["", result["headline"], *(f"! {note['text']}" for note in result["notes"])]
    return "\n".join(map(one_line, lines))


def text(results: Results) -> str:
    parts = [
        one_line(results.headline),
        *map(_text_table, _tables(results)),
        _wrapped(other_decisions(results), "- "),
        _wrapped([note.text for note in results.notes], "! "),
        _wrapped(list(tables.facts(results)), "- "),
    ]
    return "\n\n".join(filter(None, parts)) + "\n"


def markdown(results: Results) -> str:
    """Most important first, since a comment that is too long is cut at its end."""
    parts = [
        f"## headwater-gate: {results.decision}",
        f"**{markdown_text(results.headline)}**",
        _listed([*other_decisions(results), *(note.text for note in results.notes)]),
        *map(_markdown_table, _tables(results)),
        "### About this run",
        _listed(list(tables.facts(results))),
        f"To reproduce it:\n\n```sh\n{one_line(reproduce(results.run.plan))}\n```",
    ]
    return "\n\n".join(filter(None, parts)) + "\n"


def _tables(results: Results) -> Iterator[Table]:
    plan = results.run.plan
    yield from (tables.probe_table(results, agent) for agent in plan.agents)
    for comparison in results.comparisons:
        if comparison.agent not in BUILT_IN_AGENTS and comparison.effect:
            yield tables.effect_table(plan, comparison)
            yield tables.usage_table(plan, comparison)
    yield from tables.diagnosis_tables(results)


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
    return "\n".join(f"- {markdown_text(item)}" for item in items[:MOST_MARKDOWN_ROWS]) + (
        f"\n- and {len(items) - MOST_MARKDOWN_ROWS:,} more" if items[MOST_MARKDOWN_ROWS:] else ""
    )
