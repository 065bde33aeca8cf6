"""The sequential sign test: a look after each round, until one crosses a boundary."""

from dataclasses import dataclass
from fractions import Fraction
from operator import add
from typing import Literal

from headwater_gate.compare.pairs import ComparisonSpec, Pair, TrialsByKey

# Of a comparison's alpha. The rest is for confirming broken probes.
SIGN_TEST_SHARE = Fraction(9, 10)
SMALLEST_EFFECT = Fraction("0.05")
FUTILE_EFFECT = Fraction("0.03")
# Fewer rounds than this cannot tell a broken probe from an unlucky one.
FEWEST_FUTILE_ROUNDS = 3
MOST_LOST = Fraction("0.2")

Stop = Literal["boundary", "futility", "last-round", "too-many-lost", "unfinished"]


class Boundary:
    """Counts every way in which fair coins could have fallen on the discordant pairs so far.

    If the arms are alike, each such pair is a fair coin, whatever the probes' rates. So cutting
    off tails of at most alpha in all bounds the error exactly, however often we look.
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
        """Take in new discordant pairs, then cut until all looks together spend `allowed`."""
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
    """The round at which it stopped. While `unfinished`: the round of the next look."""
    pairs: list[Pair]
    """Of those rounds, lost ones included."""


def spent_by(spec: ComparisonSpec, repetition: int) -> Fraction:
    """Alpha is spent early, much as by Pocock's boundary: a clear effect should cost little."""
    return spec.alpha * SIGN_TEST_SHARE * Fraction(2 * repetition, spec.rounds + repetition)


def first_check(spec: ComparisonSpec) -> int:
    """The first round in which winning every pair would be enough; else the last."""
    early = range(1, spec.rounds)
    enough = (r for r in early if spent_by(spec, r) * 2 ** (r * len(spec.probes)) >= 2)
    return next(enough, spec.rounds)


def first_futility_check(spec: ComparisonSpec) -> int:
    return max((spec.rounds + 1) // 2, FEWEST_FUTILE_ROUNDS, first_check(spec))


def run_sequential_test(
    spec: ComparisonSpec, graded: TrialsByKey, hit_ceiling: bool = False
) -> SequentialResult:
    """Rounds after the one that decides are never read, so it does not matter whether they ran."""
    boundary, first, futile = Boundary(), first_check(spec), first_futility_check(spec)
    pairs: list[Pair] = []
    lead = lost = repetition = 0
    complete = True
    while True:
        repetition += 1
        new = [spec.pair(graded, probe, repetition) for probe in spec.probes]
        pairs += new
        lead += sum(pair.score for pair in new)
        lost += sum(pair.lost is not None for pair in new)
        boundary.advance(sum(pair.score != 0 for pair in new), spent_by(spec, repetition))
        complete = complete and all(pair.lost != "missing" for pair in new)
        if repetition < first:
            continue
        if not complete and not hit_ceiling:
            return SequentialResult("unfinished", repetition, pairs)
        if not complete and repetition < spec.rounds:
            continue
        if stop := _stop(spec, repetition, lead, lost, boundary.widest, repetition >= futile):
            return SequentialResult(stop, repetition, pairs)


def _stop(
    spec: ComparisonSpec, repetition: int, lead: int, lost: int, widest: int, late: bool
) -> Stop | None:
    so_far = repetition * len(spec.probes)
    if lost > MOST_LOST * so_far:
        beyond_repair = lost > MOST_LOST * spec.rounds * len(spec.probes)
        return "too-many-lost" if beyond_repair else None
    effect = Fraction(abs(lead), so_far - lost)
    if abs(lead) > widest and effect >= SMALLEST_EFFECT:
        return "boundary"
    if repetition == spec.rounds:
        return "last-round"
    return "futility" if late and effect <= FUTILE_EFFECT else None
