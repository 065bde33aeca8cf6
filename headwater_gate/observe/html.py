"""The findings as one HTML page that needs no network, with each rule's trend."""

import re
from collections import defaultdict
from datetime import date, timedelta
from typing import NamedTuple

from markupsafe import Markup, escape

from headwater_gate.base.templates import html_templates
from headwater_gate.base.text import printable
from headwater_gate.observe import wording
from headwater_gate.observe.findings import Findings, Observed, Rate, RuleFindings, rate_of

_BREACHES_SHOWN = 5
_MOST_BARS = 45


class Bar(NamedTuple):
    """One day, or several, in the trend of a rule."""

    start: date
    with_sentence: Rate
    without_sentence: Rate

    @property
    def judged(self) -> int:
        return self.with_sentence.judged + self.without_sentence.judged


class Trend(NamedTuple):
    bars: list[Bar]
    days_in_a_bar: int
    last_day: date
    sentence_at: int | None
    """The bar in which the rule's sentence was added."""


def page(findings: Findings, repository: str) -> str:
    templates = html_templates("headwater_gate.observe")
    templates.filters["with_code"] = _with_code
    trends = {rule.name: trend(rule, findings.period) for rule in findings.rules if findings.period}
    return templates.get_template("observe.html").render(
        findings=findings,
        repository=repository,
        trends=trends,
        wording=wording,
        breaches_shown=_BREACHES_SHOWN,
    )


def _with_code(text: str) -> Markup:
    """Show what stands between backticks as code. All of it stays text."""
    escaped = str(escape(printable(text)))
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", escaped))


def trend(rule: RuleFindings, period: tuple[date, date]) -> Trend:
    first = period[0]
    last = max([period[1], *(one.day for one in rule.observed)])
    days = (last - first).days + 1
    width = 1 if days <= _MOST_BARS else 7 * -(-days // (7 * _MOST_BARS))
    groups: dict[int, list[Observed]] = defaultdict(list)
    for one in rule.observed:
        groups[max((one.day - first).days, 0) // width].append(one)
    bars = []
    for index in range((days - 1) // width + 1):
        told = rate_of(one for one in groups[index] if one.was_told)
        not_told = rate_of(one for one in groups[index] if not one.was_told)
        bars.append(Bar(first + timedelta(index * width), told, not_told))
    added = rule.added_on
    sentence_at = (added - first).days // width if added and first <= added <= last else None
    return Trend(bars, width, last, sentence_at)
