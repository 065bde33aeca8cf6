"""Cost, tokens, turns and time, compared in pairs: instructions often move these first."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from statistics import fmean

from headwater_gate.base.trial import Usage
from headwater_gate.compare.pairs import Pair
from headwater_gate.compare.stats import sign_test


def _tokens(usage: Usage) -> int | None:
    if usage.input_tokens is None or usage.output_tokens is None:
        return None
    return usage.input_tokens + usage.output_tokens


MEASURES: dict[str, Callable[[Usage], tuple[float | None, str]]] = {
    "usd": lambda usage: (usage.usd, usage.usd_source),
    "tokens": lambda usage: (_tokens(usage), usage.tokens_source),
    "turns": lambda usage: (usage.turns, "counted"),
    "seconds": lambda usage: (usage.seconds, "timed"),
}


@dataclass(frozen=True)
class Paired:
    """Means over the pairs in which both arms' values are known."""

    treatment: float
    control: float
    pairs: int
    p_value: float
    """Of a sign test on which arm used more. It is no part of the decision."""
    source: str


def paired_usage(pairs: Iterable[Pair]) -> dict[str, Paired | None]:
    """None where no pair has both values: unknown, never zero."""
    both = [(p.treatment.trial, p.control.trial) for p in pairs if p.treatment and p.control]
    return {
        name: _paired((*measure(one.usage), *measure(other.usage)) for one, other in both)
        for name, measure in MEASURES.items()
    }


def _paired(values: Iterable[tuple[float | None, str, float | None, str]]) -> Paired | None:
    known = []
    sources: set[str] = set()
    for ours, our_source, theirs, their_source in values:
        if ours is not None and theirs is not None:
            known.append((ours, theirs))
            sources.update((our_source, their_source))
    if not known:
        return None
    return Paired(
        treatment=fmean([ours for ours, _ in known]),
        control=fmean([theirs for _, theirs in known]),
        pairs=len(known),
        p_value=sign_test(sum(a > b for a, b in known), sum(a < b for a, b in known)),
        source=" and ".join(sorted(sources)),
    )
