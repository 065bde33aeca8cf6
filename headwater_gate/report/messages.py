"""Numbers and names, written the same way in every report."""

import textwrap
from collections.abc import Sequence

from headwater_gate.compare.stats import Interval
from headwater_gate.models.config import ABSENT, BASELINE, PRESENT

_LONGEST_QUOTATION = 90


def percent(share: float) -> str:
    return f"{share:.0%}"


def points(share: float) -> str:
    return f"{round(100 * share):+}" if round(100 * share) else "0"


def dollars(usd: float) -> str:
    return f"${usd:,.3f}" if 0 < usd < 1 else f"${usd:,.2f}"


def change_range(interval: Interval) -> str:
    """Write the interval of a ratio as two changes in percent."""
    return f"{points(interval[0] - 1)}% to {points(interval[1] - 1)}%"


def ratio(value: float, interval: Interval | None) -> str:
    """Write a ratio as a change in percent, with its interval."""
    if interval is None:
        return f"{points(value - 1)}% (one probe, so no range)"
    return f"{points(value - 1)}% ({change_range(interval)})"


def more_or_less(value: float) -> str:
    return f"{percent(abs(value - 1))} {'more' if value > 1 else 'less'}"


def arm_labels(control: str) -> tuple[str, str]:
    """Name `present` and the arm that it is compared with, as the heads of two columns."""
    usual = {ABSENT: ("with", "without"), BASELINE: ("after", "before")}
    return usual.get(control, (PRESENT, control))


def arm_phrases(control: str) -> tuple[str, str]:
    """Name the same two arms within a sentence."""
    usual = {
        ABSENT: ("with the instructions", "without them"),
        BASELINE: ("after the change", "before it"),
    }
    return usual.get(control, ("with today's instructions", f"with those of {control}"))


def joined(items: Sequence[str]) -> str:
    """Join items as a sentence does: "a", "a and b", or "a, b, and c"."""
    if len(items) <= 2:
        return " and ".join(items)
    return f"{', '.join(items[:-1])}, and {items[-1]}"


def quotation(sentence: str) -> str:
    return f'"{shortened(sentence).rstrip(".")}"'


def shortened(sentence: str, width: int = _LONGEST_QUOTATION) -> str:
    return textwrap.shorten(sentence, width, placeholder="...")


def as_sentence(clause: str) -> str:
    return f"{clause[:1].upper()}{clause[1:].rstrip('.')}." if clause else ""
