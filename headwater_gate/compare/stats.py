"""P-values and 95% intervals."""

from collections.abc import Sequence
from functools import cache
from math import atan, cos, fsum, pi, sin, sqrt
from statistics import fmean, stdev

Z_95 = 1.959963984540054
Z_95_ONE_SIDED = 1.6448536269514722

Interval = tuple[float, float]


def sign_test(wins: int, losses: int) -> float:
    """Return the exact two-sided p-value for these wins and losses, checked once."""
    discordant = wins + losses
    ways = tail = 1
    for fewer in range(min(wins, losses)):
        ways = ways * (discordant - fewer) // (fewer + 1)
        tail += ways
    return min(1.0, 2 * tail / (1 << discordant))


def wilson(passes: int, trials: int, z: float = Z_95) -> Interval:
    """Return Wilson's interval for a pass rate. It stays sensible near 0 and 1."""
    z2 = z * z
    spread = z * sqrt(passes * (trials - passes) / trials + z2 / 4)
    low, high = ((passes + z2 / 2 + side) / (trials + z2) for side in (-spread, spread))
    return (low if passes else 0.0, high if passes < trials else 1.0)


def one_sided_bounds(successes: int, trials: int) -> Interval:
    """Return a lower and an upper bound for a rate. Each, by itself, holds 95% of the time."""
    return wilson(successes, trials, Z_95_ONE_SIDED)


def across_probes(differences: Sequence[float]) -> Interval:
    """Return an interval for the mean of the probes' differences in pass rate.

    This is Bonett and Price's interval for paired proportions. It adds two imaginary probes, one
    won and one lost, so a few probes that agree do not make it narrow.
    """
    count = len(differences) + 2
    mean = fsum(differences) / count
    variance = (fsum(d * d for d in differences) + 2) / count - mean * mean
    spread = Z_95 * sqrt(variance / count)
    return max(-1.0, mean - spread), min(1.0, mean + spread)


def t_test(values: Sequence[float]) -> tuple[Interval, float]:
    """Student's interval for the mean of two or more values, and the p-value against zero."""
    mean, degrees = fmean(values), len(values) - 1
    error = stdev(values) / sqrt(len(values))
    if not error:
        return (mean, mean), float(mean == 0)
    spread = _t_95(degrees) * error
    return (mean - spread, mean + spread), _t_tails(abs(mean) / error, degrees)


def _t_tails(t: float, degrees: int) -> float:
    """The chance of a value beyond -t or t (Abramowitz and Stegun, 26.7.3 and 26.7.4)."""
    angle, odd = atan(t / sqrt(degrees)), degrees % 2
    series, term = 0.0, cos(angle) if odd else 1.0
    for power in range(odd, degrees - 1, 2):
        series += term
        term *= cos(angle) ** 2 * (power + 1) / (power + 2)
    within = (angle + sin(angle) * series) * 2 / pi if odd else sin(angle) * series
    return max(0.0, 1 - within)


@cache
def _t_95(degrees: int) -> float:
    """Find Student's critical value by bisection. It is at most 12.7."""
    low, high = Z_95, 13.0
    while high - low > 1e-12:
        middle = (low + high) / 2
        if _t_tails(middle, degrees) > 0.05:
            low = middle
        else:
            high = middle
    return high
