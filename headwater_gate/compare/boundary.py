"""The boundaries of a sign test that is checked again and again."""

from collections.abc import Sequence
from fractions import Fraction
from operator import add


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


def share_spent(repetition: int, repetitions: int) -> Fraction:
    """Return the share of a test's alpha that its checks up to this repetition may spend together.

    It is spent early, much as by Pocock's boundary, so that a clear effect costs few trials.
    """
    return Fraction(2 * repetition, repetitions + repetition)


class SignTest:
    """Follows one stream of wins and losses. Once it has found a direction, that stands."""

    def __init__(self, alpha: Fraction, repetitions: int) -> None:
        self._alpha, self._repetitions = alpha, repetitions
        self._boundary = Boundary()
        self._repetition = 0
        self.lead = 0
        """Wins minus losses."""
        self.direction = 0
        """1 if the treatment is shown to be better, -1 if worse, and 0 until then."""

    def add_repetition(self, scores: Sequence[int]) -> None:
        self._repetition += 1
        allowed = self._alpha * share_spent(self._repetition, self._repetitions)
        self._boundary.advance(sum(score != 0 for score in scores), allowed)
        self.lead += sum(scores)

    def check(self, smallest_lead: Fraction | int = 0) -> None:
        """Take a direction if the lead is beyond chance, and at least `smallest_lead`."""
        is_beyond_chance = abs(self.lead) > self._boundary.widest
        if not self.direction and is_beyond_chance and abs(self.lead) >= smallest_lead:
            self.direction = 1 if self.lead > 0 else -1
