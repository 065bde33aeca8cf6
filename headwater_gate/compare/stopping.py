"""The sequential sign test. It checks the pairs after each repetition, until it can stop."""

from dataclasses import dataclass
from fractions import Fraction
from operator import add
from typing import Literal

from headwater_gate.compare.pairs import ComparisonSpec, Pair, TrialsByKey

# The sign test's share of a comparison's alpha. The rest is for confirming broken probes.
SIGN_TEST_SHARE = Fraction(9, 10)
SMALLEST_EFFECT = Fraction("0.05")
FUTILE_EFFECT = Fraction("0.03")
# Fewer repetitions than this cannot tell a broken probe from an unlucky one.
FEWEST_FUTILE_ROUNDS = 3
MOST_LOST = Fraction("0.2")

Stop = Literal["boundary", "futility", "last-round", "too-many-lost", "unfinished"]


class Boundary:
    """Counts every way in which fair coins could have fallen on the discordant pairs so far.

    A pair is discordant when only one arm passes. If the arms are alike, each such pair is a fair
    coin, whatever the probes' rates. So cutting off tails of at most alpha in all bounds the
    error exactly, however often we check.
    """

    def __init__(self) -> None:
        self.ways = [1]  # By the lead of wins over losses, from -widest to widest in steps of 2.
        self.crossed = 0
        self.total = 1

    @property
    def widest(self) -> int:
        """A greater lead, either way, has crossed."""
        return len(self.ways) - 1

    def advance(self, discordant: int, allowed: Fraction) -> None:
        """Add new discordant pairs, then cut tails until all checks together spend `allowed`."""
        for _ in range(discordant):
            self.ways = list(map(add, [0, *self.ways], [*self.ways, 0]))
        self.crossed <<= discordant
        self.total <<= discordant
        most = self.total * allowed.numerator // allowed.denominator
        while self.crossed + 2 * self.ways[0] <= most:
            self.crossed += 2 * self.ways[0]
            self.ways = self.ways[1:-1]


@dataclass(frozen=True)
class SequentialResult:
    stop: Stop
    rounds: int
    """The repetition at which it stopped. While `unfinished`: that of the next check."""
    pairs: list[Pair]
    """All pairs of those repetitions, including the excluded ones."""


def spent_by(spec: ComparisonSpec, repetition: int) -> Fraction:
    """Return how much alpha the checks up to this repetition may spend together.

    It is spent early, much as by Pocock's boundary, so that a clear effect costs few trials.
    """
    return spec.alpha * SIGN_TEST_SHARE * Fraction(2 * repetition, spec.rounds + repetition)


def first_check(spec: ComparisonSpec) -> int:
    """Return the first repetition at which winning every pair would be enough, or else the last."""
    for repetition in range(1, spec.rounds):
        pairs = repetition * len(spec.probes)
        chance_of_one_sided_result = Fraction(2, 2**pairs)
        if chance_of_one_sided_result <= spent_by(spec, repetition):
            return repetition
    return spec.rounds


def first_futility_check(spec: ComparisonSpec) -> int:
    """Return the first repetition at which the test may stop because the arms look alike."""
    return max((spec.rounds + 1) // 2, FEWEST_FUTILE_ROUNDS, first_check(spec))


def run_sequential_test(
    spec: ComparisonSpec, graded: TrialsByKey, hit_ceiling: bool = False
) -> SequentialResult:
    """Read one repetition after another, until the test stops or trials are missing.

    Repetitions after the deciding one are never read, so it does not matter whether they ran.
    """
    boundary, first = Boundary(), first_check(spec)
    pairs: list[Pair] = []
    lead = excluded = repetition = 0
    complete = True
    while True:
        repetition += 1
        new = [spec.pair(graded, probe, repetition) for probe in spec.probes]
        pairs += new
        lead += sum(pair.score for pair in new)
        excluded += sum(pair.excluded is not None for pair in new)
        boundary.advance(sum(pair.score != 0 for pair in new), spent_by(spec, repetition))
        complete = complete and all(pair.excluded != "missing" for pair in new)
        if repetition < first:
            continue
        if not complete and not hit_ceiling:
            return SequentialResult("unfinished", repetition, pairs)
        if not complete and repetition < spec.rounds:
            continue  # The budget ran out, so every planned pair that is missing must be counted.
        if stop := _reason_to_stop(spec, repetition, lead, excluded, boundary.widest):
            return SequentialResult(stop, repetition, pairs)


def _reason_to_stop(
    spec: ComparisonSpec, repetition: int, lead: int, excluded: int, widest: int
) -> Stop | None:
    """`lead` is wins minus losses, and `widest` is the largest lead that chance explains."""
    pairs_so_far = repetition * len(spec.probes)
    if excluded > MOST_LOST * spec.rounds * len(spec.probes):
        return "too-many-lost"
    if excluded > MOST_LOST * pairs_so_far:
        return None  # Later repetitions can still bring the share down.
    effect = Fraction(abs(lead), pairs_so_far - excluded)
    if abs(lead) > widest and effect >= SMALLEST_EFFECT:
        return "boundary"
    if repetition == spec.rounds:
        return "last-round"
    if effect <= FUTILE_EFFECT and repetition >= first_futility_check(spec):
        return "futility"
    return None
