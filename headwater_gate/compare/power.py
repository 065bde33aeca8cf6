"""What a number of trials can show. These are estimates: no decision depends on them."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import sqrt
from statistics import NormalDist, fmean

from headwater_gate.compare.confirm import MOST_FRESH_PAIRS, MOST_SUSPECTS
from headwater_gate.compare.pairs import ComparisonSpec, comparison_specs
from headwater_gate.compare.stopping import (
    FUTILE_EFFECT,
    SMALLEST_EFFECT,
    Boundary,
    first_futility_check,
    spent_by,
)
from headwater_gate.models.config import PRESENT
from headwater_gate.models.trial import Plan

POWER = 0.8
# The noisiest rate, for a probe that has never run.
UNKNOWN_RATE = 0.5
# Clearing a sound suspect takes about this many pairs.
PAIRS_TO_CLEAR = 4.6


@dataclass(frozen=True)
class PowerEstimate:
    detectable_effect: float | None
    """As a share (0.2 is 20 points), for the weakest comparison. None: no effect could be seen."""
    expected_trials: float
    """If the arms do not differ, confirmation included. A clear effect takes fewer."""
    confirmation_trials: int
    """At worst, beyond the planned rounds."""


def estimate_power(plan: Plan, rates: Mapping[str, float]) -> PowerEstimate:
    """`rates` holds the recorded pass rate of each probe that has one."""
    effects: list[float | None] = []
    rounds: dict[tuple[str, str], float] = {}
    expected, worst = 0.0, 0
    for spec in comparison_specs(plan):
        own = [rates.get(probe, UNKNOWN_RATE) for probe in spec.probes]
        noise = fmean(rate * (1 - rate) for rate in own)
        effects.append(detectable_effect(spec, spec.rounds, fmean(own), noise))
        mean = rounds[spec.agent, spec.control] = _expected_rounds(spec, noise)
        rounds[spec.agent, PRESENT] = max(mean, rounds.get((spec.agent, PRESENT), 0))
        expected += 2 * PAIRS_TO_CLEAR * _expected_suspects(own, mean)
        worst += 2 * MOST_FRESH_PAIRS * min(MOST_SUSPECTS, len(own))
    expected += sum(rounds.get((c.agent, a), plan.repetitions) for c in plan.cells for a in c.arms)
    seen = [effect for effect in effects if effect is not None]
    return PowerEstimate(max(seen) if seen and seen == effects else None, expected, worst)


def detectable_effect(
    spec: ComparisonSpec, rounds: float, rate: float, noise: float
) -> float | None:
    """The smallest effect, in whole points, that this many rounds find with POWER.

    `noise` is the chance that a pair is a loss when the arms are alike. Each probe is taken to move
    the same share of the way to always passing, or to always failing if there is more room there.
    """
    pairs, room = rounds * len(spec.probes), max(rate, 1 - rate)
    # Looking often costs about as much as one look at two thirds of the level.
    level = float(spent_by(spec, spec.rounds)) * (1 if spec.rounds == 1 else 2 / 3)
    z_level, z_power = NormalDist().inv_cdf(1 - level / 2), NormalDist().inv_cdf(POWER)
    for points in range(1, int(100 * room) + 1):
        effect = points / 100
        discordant = effect + 2 * noise * (1 - effect / room)
        needed = max(z_level * sqrt(discordant * pairs) + 1 / 2, float(SMALLEST_EFFECT) * pairs)
        if effect * pairs - needed >= z_power * sqrt((discordant - effect * effect) * pairs):
            return effect
    return None


def _expected_rounds(spec: ComparisonSpec, noise: float) -> float:
    """Walks the real boundaries, with the usual number of discordant pairs in each round."""
    boundary, futile, mean = Boundary(), first_futility_check(spec), 1.0
    probes = len(spec.probes)
    for repetition in range(1, spec.rounds):
        discordant = round(2 * noise * probes * repetition) - round(
            2 * noise * probes * (repetition - 1)
        )
        boundary.advance(discordant, spent_by(spec, repetition))
        if repetition >= futile:
            stops, widest = int(FUTILE_EFFECT * probes * repetition), boundary.widest
            leads = zip(range(-widest, widest + 1, 2), boundary.ways, strict=True)
            boundary.ways = [0 if abs(lead) <= stops else ways for lead, ways in leads]
        if not any(boundary.ways):
            break
        mean += sum(boundary.ways) / boundary.total
    return mean


def _expected_suspects(rates: list[float], rounds: float) -> float:
    spreads = [sqrt(2 * rate * (1 - rate) * rounds) for rate in rates if 0 < rate < 1]
    return min(MOST_SUSPECTS, sum(NormalDist(0, s).cdf(-rounds / 2) for s in spreads))
