"""P-values and 95% intervals."""

from collections.abc import Sequence
from math import fsum, sqrt

Z_95 = 1.959963984540054

Interval = tuple[float, float]


def sign_test(wins: int, losses: int) -> float:
    """The exact two-sided p-value of one look at these discordant pairs."""
    tosses = wins + losses
    ways = tail = 1
    for fewer in range(min(wins, losses)):
        ways = ways * (tosses - fewer) // (fewer + 1)
        tail += ways
    return min(1.0, 2 * tail / (1 << tosses))


def wilson(passes: int, trials: int) -> Interval:
    z2 = Z_95 * Z_95
    spread = Z_95 * sqrt(passes * (trials - passes) / trials + z2 / 4)
    low, high = ((passes + z2 / 2 + side) / (trials + z2) for side in (-spread, spread))
    return (low if passes else 0.0, high if passes < trials else 1.0)


def across_probes(differences: Sequence[float]) -> Interval:
    """For the mean of the probes' differences in pass rate, each probe counting once.

    This is Bonett and Price's interval for paired proportions. It adds two imaginary probes, one
    won and one lost, so a few probes that agree do not make it narrow.
    """
    count = len(differences) + 2
    mean = fsum(differences) / count
    variance = (fsum(d * d for d in differences) + 2) / count - mean * mean
    spread = Z_95 * sqrt(variance / count)
    return max(-1.0, mean - spread), min(1.0, mean + spread)
