"""Find probes that look broken, and retest each on new pairs. An average would hide them.

A pair is a loss when only the control passes. Unless the treatment is worse, that happens at most
one time in four, whatever the probe's pass rate. Each new pair multiplies the odds that the probe
is broken by how much likelier its result is for a broken probe. By Ville's inequality, a healthy
probe's odds ever reach 1/alpha at most alpha of the time.
"""

from dataclasses import dataclass
from fractions import Fraction
from typing import Literal

from headwater_gate.compare.pairs import ComparisonSpec, TrialsByKey, scores_by_probe
from headwater_gate.compare.stopping import MOST_LOST, SequentialResult

MOST_SUSPECTS = 3
MOST_FRESH_PAIRS = 12
HEALTHY_LOSES, BROKEN_LOSES = Fraction(1, 4), Fraction(4, 5)
LOSS_ODDS = BROKEN_LOSES / HEALTHY_LOSES
OTHER_ODDS = (1 - BROKEN_LOSES) / (1 - HEALTHY_LOSES)
CLEARED_ODDS = Fraction(1, 20)

SuspectStatus = Literal["broken", "cleared", "unconfirmed", "pending"]


@dataclass(frozen=True)
class SuspectedRegression:
    probe: str | None = None
    status: SuspectStatus = "pending"
    pairs: int = 0
    """How many of the new pairs counted."""
    losses: int = 0
    due: tuple[int, ...] = ()
    """While `pending`: the repetitions to run before it can be settled."""
    cut_short: Literal["budget", "lost"] | None = None
    """While `unconfirmed`: what kept it from being retested in full, if something did."""
    kind: Literal["probe", "rule", "cost", "passes"] = "probe"
    """Only a screen suspects more than probes. `passes` is a fall on several probes together."""
    rule: str | None = None

    @property
    def name(self) -> str:
        return self.probe or self.rule or self.kind


def suspects(
    spec: ComparisonSpec, result: SequentialResult, graded: TrialsByKey, hit_ceiling: bool = False
) -> list[SuspectedRegression]:
    """Retest the worst probes whose losses exceed their wins by at least half their pairs."""
    if not result.is_complete:
        return []
    candidates = []
    for probe, scores in scores_by_probe(result.pairs).items():
        net_losses = -sum(scores)
        if 2 * net_losses >= len(scores):
            candidates.append((-net_losses, probe))
    chosen = [probe for _, probe in sorted(candidates)[:MOST_SUSPECTS]]
    needed_odds = len(chosen) / spec.alpha_of_probes
    return [_confirm(spec, probe, graded, needed_odds, hit_ceiling) for probe in chosen]


def _confirm(
    spec: ComparisonSpec, probe: str, graded: TrialsByKey, needed_odds: Fraction, hit_ceiling: bool
) -> SuspectedRegression:
    odds, pairs, losses = Fraction(1), 0, 0
    budget_ran_out = False
    fresh = range(spec.rounds + 1, spec.rounds + MOST_FRESH_PAIRS + 1)
    for done, repetition in enumerate(fresh):
        pair = spec.pair(graded, probe, repetition)
        if pair.excluded == "missing" and not hit_ceiling:
            due = fresh[done:][: _fewest_to_settle(odds, needed_odds)]
            return SuspectedRegression(probe, "pending", pairs, losses, tuple(due))
        if pair.excluded:
            budget_ran_out = budget_ran_out or pair.excluded == "missing"
            continue
        pairs += 1
        losses += pair.score < 0
        odds *= LOSS_ODDS if pair.score < 0 else OTHER_ODDS
        if odds >= needed_odds:
            return SuspectedRegression(probe, "broken", pairs, losses)
        if odds <= CLEARED_ODDS:
            return SuspectedRegression(probe, "cleared", pairs, losses)
    if budget_ran_out:
        return SuspectedRegression(probe, "unconfirmed", pairs, losses, cut_short="budget")
    if len(fresh) - pairs > MOST_LOST * len(fresh):
        return SuspectedRegression(probe, "unconfirmed", pairs, losses, cut_short="lost")
    return SuspectedRegression(probe, "unconfirmed", pairs, losses)


def _fewest_to_settle(odds: Fraction, needed_odds: Fraction) -> int:
    """Count the pairs that must run before the probe could be found broken or cleared."""
    pairs = 1
    while odds * LOSS_ODDS**pairs < needed_odds and odds * OTHER_ODDS**pairs > CLEARED_ODDS:
        pairs += 1
    return pairs
