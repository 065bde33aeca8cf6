"""Cost, tokens, turns and time, compared as ratios: instructions often move these first."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from fractions import Fraction
from math import exp, log
from statistics import fmean
from typing import Literal, NamedTuple

from headwater_gate.compare.pairs import Pair
from headwater_gate.compare.stats import Interval, t_test
from headwater_gate.models.trial import Trial, Usage

Measure = Callable[[Usage], tuple[float | None, str]]
CostFinding = Literal["costs_more", "costs_less", "unclear"]
# Rounding in the last digits must not pass for a difference that every probe shows.
_DIGITS = 12
_COST_MEASURES = ("usd", "tokens")


def _tokens(usage: Usage) -> int | None:
    if usage.input_tokens is None or usage.output_tokens is None:
        return None
    return usage.input_tokens + usage.output_tokens


MEASURES: dict[str, Measure] = {
    "usd": lambda usage: (usage.usd, usage.usd_source),
    "tokens": lambda usage: (_tokens(usage), usage.tokens_source),
    "turns": lambda usage: (usage.turns, "counted"),
    "seconds": lambda usage: (usage.seconds, "timed"),
}


@dataclass(frozen=True)
class Typical:
    """Geometric means, with each probe counting once. One runaway trial hardly moves them."""

    treatment: float
    control: float
    ratio: float
    interval: Interval | None
    """Of the ratio. None for a single probe, which cannot show how probes vary."""
    pairs: int
    """Those in which both values are above zero."""


@dataclass(frozen=True)
class Paired:
    """Means over the pairs in which both arms' values are known."""

    treatment: float
    control: float
    pairs: int
    p_value: float
    """Of the typical ratio: below 0.05 exactly when its interval excludes 1."""
    source: str
    typical: Typical | None
    """None if every pair has a zero, which has no ratio."""


@dataclass(frozen=True)
class Cost:
    """The treatment's typical cost over the control's."""

    ratio: float
    interval: Interval | None
    finding: CostFinding
    measure: str
    """`usd`, or `tokens` where no cost in dollars is known."""
    p_value: float
    """Two-sided, from the same test as the interval."""

    def is_above(self, increase: float | None) -> bool:
        """Tell whether the estimate is above a limit. Without a limit, nothing is."""
        return increase is not None and self.ratio > 1 + increase

    def is_shown_above(self, increase: float | None, level: Fraction) -> bool:
        """Tell whether the estimate is above a limit, and a rise is shown at this level."""
        return self.is_above(increase) and self.p_value / 2 <= level


@dataclass(frozen=True)
class CostSources:
    """What a difference in cost can come from."""

    turns: Typical | None
    output: Typical | None
    """In tokens."""
    instruction_tokens: int | None
    """How many more tokens of instructions the treatment loads at the start. It is an estimate."""
    instruction_share: float | None
    """Those tokens, read again in every turn, as a share of the treatment's input."""


class _Values(NamedTuple):
    probe: str
    treatment: float
    control: float


def paired_usage(pairs: Iterable[Pair]) -> dict[str, Paired | None]:
    """Compare the arms on each measure. One that no pair reports is None, never zero."""
    pairs = list(pairs)
    return {name: _paired(pairs, measure) for name, measure in MEASURES.items()}


def cost_of(usage: Mapping[str, Paired | None]) -> Cost | None:
    for measure in _COST_MEASURES:
        paired = usage[measure]
        if paired and (typical := paired.typical):
            finding = _finding(typical.interval)
            return Cost(typical.ratio, typical.interval, finding, measure, paired.p_value)
    return None


def compare_cost(pairs: Iterable[Pair]) -> Cost | None:
    pairs = list(pairs)
    return cost_of({name: _paired(pairs, MEASURES[name]) for name in _COST_MEASURES})


def cost_sources(pairs: list[Pair], instruction_tokens: int | None) -> CostSources:
    turns = _paired(pairs, MEASURES["turns"])
    output = _paired(pairs, lambda usage: (usage.output_tokens, usage.tokens_source))
    all_turns = all_input = 0
    for pair in pairs:
        usage = pair.treatment.trial.usage if pair.treatment else Usage()
        if usage.turns and usage.input_tokens:
            all_turns += usage.turns
            all_input += usage.input_tokens
    share = None
    if instruction_tokens is not None and all_input:
        share = instruction_tokens * all_turns / all_input
    return CostSources(
        turns.typical if turns else None,
        output.typical if output else None,
        instruction_tokens,
        share,
    )


def _finding(interval: Interval | None) -> CostFinding:
    if interval and interval[0] > 1:
        return "costs_more"
    if interval and interval[1] < 1:
        return "costs_less"
    return "unclear"


def _paired(pairs: list[Pair], measure: Measure) -> Paired | None:
    known = []
    sources: set[str] = set()
    for pair in pairs:
        if pair.treatment is None or pair.control is None:
            continue
        ours, our_source = measure(pair.treatment.trial.usage)
        theirs, their_source = measure(pair.control.trial.usage)
        # A trial that a limit cut short would have gone on, and may have reported nothing. So that
        # its arm does not look cheap, it counts as at least as much as the other trial of its pair.
        most = max((value for value in (ours, theirs) if value is not None), default=None)
        if _was_cut_short(pair.treatment.trial):
            ours = most
        if _was_cut_short(pair.control.trial):
            theirs = most
        if ours is not None and theirs is not None:
            known.append(_Values(pair.probe, ours, theirs))
            sources.update((our_source, their_source))
    if not known:
        return None
    typical, p_value = _typical(known)
    return Paired(
        treatment=fmean([values.treatment for values in known]),
        control=fmean([values.control for values in known]),
        pairs=len(known),
        p_value=p_value,
        source=" and ".join(sorted(sources - {"unknown"})) or "unknown",
        typical=typical,
    )


def _was_cut_short(trial: Trial) -> bool:
    return trial.cap is not None or trial.transcript.ending == "capped"


def _typical(known: list[_Values]) -> tuple[Typical | None, float]:
    """Return the figures and their p-value, both from one t-test on the probes' log ratios."""
    by_probe: dict[str, list[_Values]] = {}
    for values in known:
        if values.treatment > 0 and values.control > 0:
            by_probe.setdefault(values.probe, []).append(values)
    if not by_probe:
        return None, 1.0
    ours, theirs = [], []
    for own in by_probe.values():
        ours.append(fmean([log(values.treatment) for values in own]))
        theirs.append(fmean([log(values.control) for values in own]))
    log_ratios = [round(one - other, _DIGITS) for one, other in zip(ours, theirs, strict=True)]
    interval, p_value = None, 1.0
    if len(log_ratios) > 1:
        (low, high), p_value = t_test(log_ratios)
        interval = exp(low), exp(high)
    pairs = sum(map(len, by_probe.values()))
    ratio = exp(fmean(log_ratios))
    return Typical(exp(fmean(ours)), exp(fmean(theirs)), ratio, interval, pairs), p_value
