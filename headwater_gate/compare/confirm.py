"""One broken probe hides in an average: screen for suspects, then try each on fresh pairs.

A pair is a loss when only the control passes. Unless the treatment is worse, that happens at most
one time in four, whatever the probe's rate. We weigh each fresh pair by how much likelier it is for
a broken probe; by Ville's inequality, a sound probe's odds ever reach 1/alpha at most alpha of the
time.
"""

from dataclasses import dataclass
from fractions import Fraction
from typing import Literal

from headwater_gate.compare.pairs import ComparisonSpec, TrialsByKey, scores_by_probe
from headwater_gate.compare.stopping import MOST_LOST, SIGN_TEST_SHARE, SequentialResult

MOST_SUSPECTS = 3
MOST_FRESH_PAIRS = 12
HEALTHY_LOSES, BROKEN_LOSES = Fraction(1, 4), Fraction(4, 5)
LOSS_ODDS = BROKEN_LOSES / HEALTHY_LOSES
OTHER_ODDS = (1 - BROKEN_LOSES) / (1 - HEALTHY_LOSES)
CLEARED_ODDS = Fraction(1, 20)

SuspectStatus = Literal["broken", "cleared", "unconfirmed", "pending"]


@dataclass(frozen=True)
class SuspectedRegression:
    probe: str
    status: SuspectStatus
    pairs: int
    """Fresh pairs that counted."""
    losses: int
    due: tuple[int, ...] = ()
    """While `pending`: the repetitions to run before it can be settled."""
    cut_short: Literal["budget", "lost"] | None = None
    """While `unconfirmed`: what kept it from its fresh pairs, if something did."""


def suspects(
    spec: ComparisonSpec, result: SequentialResult, graded: TrialsByKey, hit_ceiling: bool = False
) -> list[SuspectedRegression]:
    """The worst probes among those whose losses exceed their wins by half their pairs or more."""
    if result.stop in ("unfinished", "too-many-lost"):
        return []
    scores = scores_by_probe(result.pairs)
    worst = sorted((sum(own), probe) for probe, own in scores.items() if -2 * sum(own) >= len(own))
    chosen = [probe for _, probe in worst[:MOST_SUSPECTS]]
    needed = len(chosen) / (spec.alpha * (1 - SIGN_TEST_SHARE))
    return [_confirm(spec, probe, graded, needed, hit_ceiling) for probe in chosen]


def _confirm(
    spec: ComparisonSpec, probe: str, graded: TrialsByKey, needed: Fraction, hit_ceiling: bool
) -> SuspectedRegression:
    odds, pairs, losses = Fraction(1), 0, 0
    unpaid = False
    fresh = range(spec.rounds + 1, spec.rounds + MOST_FRESH_PAIRS + 1)
    for done, repetition in enumerate(fresh):
        pair = spec.pair(graded, probe, repetition)
        if pair.lost == "missing" and not hit_ceiling:
            due = fresh[done:][: _fewest_to_settle(odds, needed)]
            return SuspectedRegression(probe, "pending", pairs, losses, tuple(due))
        if pair.lost:
            unpaid = unpaid or pair.lost == "missing"
            continue
        pairs += 1
        losses += pair.score < 0
        odds *= LOSS_ODDS if pair.score < 0 else OTHER_ODDS
        if odds >= needed:
            return SuspectedRegression(probe, "broken", pairs, losses)
        if odds <= CLEARED_ODDS:
            return SuspectedRegression(probe, "cleared", pairs, losses)
    if unpaid:
        return SuspectedRegression(probe, "unconfirmed", pairs, losses, cut_short="budget")
    if len(fresh) - pairs > MOST_LOST * len(fresh):
        return SuspectedRegression(probe, "unconfirmed", pairs, losses, cut_short="lost")
    return SuspectedRegression(probe, "unconfirmed", pairs, losses)


def _fewest_to_settle(odds: Fraction, needed: Fraction) -> int:
    pairs = 1
    while odds * LOSS_ODDS**pairs < needed and odds * OTHER_ODDS**pairs > CLEARED_ODDS:
        pairs += 1
    return pairs
