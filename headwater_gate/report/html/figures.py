"""The figures and the small plots that answer the three questions."""

import re
from collections import Counter
from collections.abc import Sequence
from math import log
from typing import NamedTuple

from headwater_gate.base.text import pluralize
from headwater_gate.compare.decide import Comparison
from headwater_gate.compare.obedience import RuleFindingName
from headwater_gate.report.messages import arm_labels, percent, points, ratio
from headwater_gate.report.rules import RuleRow, RuleTable, was_exercised
from headwater_gate.report.tables import LABELS

_FINDING_TONES: dict[RuleFindingName | None, str] = {
    "regressed": "bad",
    "works": "good",
    "not_needed": "notable",
    "ignored": "warning",
}
# The axis of a cost ratio is logarithmic, and runs from a quarter to four times.
_WIDEST_RATIO = 4


class Bar(NamedTuple):
    label: str
    share: float
    text: str


class Estimate(NamedTuple):
    """A difference with its 95% range. Places are in percent of the axis, and 50 is no change."""

    text: str
    tone: str
    low: float
    middle: float
    high: float


class Question(NamedTuple):
    title: str
    figure: str
    tone: str
    sentences: str
    bars: Sequence[Bar] = ()
    tags: Sequence[tuple[str, str]] = ()
    """Each is a text and its tone."""


def finding_tone(row: RuleRow) -> str:
    return _FINDING_TONES.get(row.finding, "neutral")


def short_label(row: RuleRow) -> str:
    """Return a finding's label without the remark that may follow it."""
    return re.split(r",| \(", row.label)[0]


def obeys(comparison: Comparison, tables: Sequence[RuleTable], sentences: str) -> Question:
    title = "Does the agent obey the rules?"
    rows = next((table.rows for table in tables if table.comparison == comparison), [])
    if not rows:
        return Question(title, "No rules checked", "neutral", sentences)
    counts = Counter((short_label(row), finding_tone(row)) for row in rows)
    tags = [(f"{label}: {count}", tone) for (label, tone), count in counts.items()]
    tested = sum(map(was_exercised, comparison.obedience))
    figure, tone = f"{tested} of {pluralize(len(rows), 'rule')} tested", "neutral"
    if comparison.decision == "no_verdict":
        figure += " so far"
    elif less := comparison.rules_that_are("regressed"):
        figure, tone = f"{pluralize(len(less), 'rule')} obeyed less", "bad"
    elif more := comparison.rules_that_are("works"):
        figure, tone = f"{pluralize(len(more), 'rule')} obeyed more", "good"
    return Question(title, figure, tone, sentences, tags=tags)


def solves(comparison: Comparison, sentences: str) -> Question:
    effect = comparison.effect
    assert effect
    bars = []
    arms = (effect.treatment, effect.control)
    for label, arm in zip(arm_labels(comparison.control), arms, strict=True):
        bars.append(Bar(label, arm.rate, percent(arm.rate)))
    tone = _tone_of_passes(comparison)
    figure = {"good": "More tasks solved", "bad": "Fewer tasks solved"}.get(tone)
    broken = comparison.probes_that_are("broken")
    if broken and tone != "bad":
        figure, tone = f"{pluralize(len(broken), 'task')} broken", "bad"
    title = "Does it solve more tasks?"
    return Question(title, figure or _nothing_shown(comparison), tone, sentences, bars)


def costs(comparison: Comparison, sentences: str) -> Question:
    title, cost = "What does it cost?", comparison.cost
    paired = comparison.usage[cost.measure] if cost else None
    if not (cost and paired and paired.typical):
        return Question(title, "Unknown", "neutral", sentences)
    amounts = (paired.typical.treatment, paired.typical.control)
    show = LABELS[cost.measure][1]
    bars = []
    for label, amount in zip(arm_labels(comparison.control), amounts, strict=True):
        bars.append(Bar(label, amount / max(amounts), show(amount)))
    tone = _tone_of_cost(comparison)
    figure = f"{points(cost.ratio - 1)}% {'per trial' if cost.measure == 'usd' else 'in tokens'}"
    if tone == "neutral":
        figure = _nothing_shown(comparison)
    return Question(title, figure, tone, sentences, bars)


def estimate_of_passes(comparison: Comparison) -> Estimate:
    effect = comparison.effect
    assert effect
    low, high = effect.interval
    text = f"{points(effect.difference)} points ({points(low)} to {points(high)})"
    places = map(_place, (low, effect.difference, high))
    return Estimate(text, _tone_of_passes(comparison), *places)


def estimate_of_cost(comparison: Comparison) -> Estimate | None:
    cost = comparison.cost
    if cost is None:
        return None
    low, high = cost.interval or (cost.ratio, cost.ratio)
    places = (_place(log(value, _WIDEST_RATIO)) for value in (low, cost.ratio, high))
    text = ratio(cost.ratio, cost.interval) + ("" if cost.measure == "usd" else " in tokens")
    return Estimate(text, _tone_of_cost(comparison), *places)


def _place(value: float) -> float:
    """Turn a value from -1 to 1 into a place on the axis."""
    return round(50 + 50 * max(-1, min(1, value)), 1)


def _nothing_shown(comparison: Comparison) -> str:
    return "Not decided" if comparison.decision == "no_verdict" else "No clear difference"


def _tone_of_passes(comparison: Comparison) -> str:
    if comparison.decision == "no_verdict":
        return "neutral"
    if "passes-fell" in comparison.harms:
        return "bad"
    return "good" if comparison.passes_rose else "neutral"


def _tone_of_cost(comparison: Comparison) -> str:
    if comparison.decision == "no_verdict" or not comparison.cost:
        return "neutral"
    if "cost-rose" in comparison.harms:
        return "bad"
    return {"costs_more": "warning", "costs_less": "good"}.get(comparison.cost.finding, "neutral")
