"""What a number of trials can show. These are estimates: no decision depends on them."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import exp, sqrt
from statistics import NormalDist, fmean

from headwater_gate.compare.boundary import Boundary
from headwater_gate.compare.confirm import MOST_FRESH_PAIRS, MOST_SUSPECTS
from headwater_gate.compare.pairs import ComparisonSpec, comparison_specs
from headwater_gate.compare.screen import MOST_RETEST_PAIRS
from headwater_gate.compare.stopping import (
    FUTILE_EFFECT,
    SMALLEST_EFFECT,
    first_futility_check,
    spent_by,
)
from headwater_gate.models.config import ABSENT, PRESENT
from headwater_gate.models.trial import Plan

POWER = 0.8
# The noisiest rate, for a probe that has never run.
UNKNOWN_RATE = 0.5
# Clearing a healthy suspect takes about this many pairs.
PAIRS_TO_CLEAR = 4.6
# How often a screen suspects a rule that has not changed, in simulation.
RULE_SUSPECT_CHANCE = 0.03
# A simulated campaign has its findings after about this many pairs, if some of its rules work.
PAIRS_TO_SETTLE_RULES = 25
# Most real tasks are always solved or never, so a pair of equal arms is seldom a loss.
USUAL_LOSS_CHANCE = 0.05
# In published runs, the standard deviations of log cost and of an arm's effect on it.
COST_SD_IN_A_PROBE, COST_SD_BETWEEN_PROBES = 0.29, 0.2


@dataclass(frozen=True)
class PowerEstimate:
    detectable_effect: float | None
    """As a share (0.2 is 20 points), for the weakest comparison. None: no effect could be seen."""
    expected_trials: float
    """Retests included. With rules against `absent` it is for a run in which some rules work, and
    otherwise for one whose arms do not differ."""
    confirmation_trials: int
    """The most that retests can add to the planned repetitions."""


def estimate_power(plan: Plan, rates: Mapping[str, float]) -> PowerEstimate:
    """Estimate what a plan can detect, and how many trials it will take.

    `rates` holds the recorded pass rate of each probe that has one.
    """
    effects: list[float | None] = []
    repetitions: dict[tuple[str, str], float] = {}  # Expected, by agent and arm.
    expected_trials, most_retests = 0.0, 0
    for spec in comparison_specs(plan):
        own_rates = [rates.get(probe, UNKNOWN_RATE) for probe in spec.probes]
        noise = fmean(rate * (1 - rate) for rate in own_rates)
        if spec.screen:
            # A screen looks for broken probes, and has no test of the overall pass rate.
            effects.append(None)
            mean = float(spec.rounds)
            known = [rates[probe] for probe in spec.probes if probe in rates]
            expected_trials += 2 * expected_screen_retests(
                known, len(spec.probes), len(spec.judging_rules)
            )
            most_retests += 2 * MOST_RETEST_PAIRS
        else:
            effects.append(detectable_effect(spec, spec.rounds, fmean(own_rates), noise))
            if ends_with_its_rules(spec):
                mean = repetitions_to_settle_rules(len(spec.probes), spec.rounds)
            else:
                mean = _expected_repetitions(spec, noise)
                expected_trials += 2 * PAIRS_TO_CLEAR * _expected_suspects(own_rates, mean)
            most_retests += 2 * MOST_FRESH_PAIRS * min(MOST_SUSPECTS, len(own_rates))
        repetitions[spec.agent, spec.control] = mean
        repetitions[spec.agent, PRESENT] = max(mean, repetitions.get((spec.agent, PRESENT), 0))
    for assignment in plan.cells:
        for arm in assignment.arms:
            expected_trials += repetitions.get((assignment.agent, arm), plan.repetitions)
    weakest = None
    if effects and None not in effects:
        weakest = max(effect for effect in effects if effect is not None)
    return PowerEstimate(weakest, expected_trials, most_retests)


def ends_with_its_rules(spec: ComparisonSpec) -> bool:
    """Against no instructions, rules show a difference long before passes could."""
    return spec.control == ABSENT and bool(spec.judging_rules) and not spec.screen


def repetitions_to_settle_rules(probes: int, most: int) -> float:
    """Only whole repetitions run, so the last one overshoots by half of one on average."""
    return min(most, max(1, PAIRS_TO_SETTLE_RULES / probes + 1 / 2))


def detectable_effect(
    spec: ComparisonSpec, rounds: float, rate: float, noise: float
) -> float | None:
    """Return the smallest effect, in whole points, that this many repetitions find with POWER.

    `noise` is the chance that a pair is a loss when the arms are alike. Each probe is taken to move
    the same share of the way to always passing, or to always failing if there is more room there.
    """
    pairs, room = rounds * len(spec.probes), max(rate, 1 - rate)
    # Checking often costs about as much as one check at two thirds of the level.
    level = float(spent_by(spec, spec.rounds)) * (1 if spec.rounds == 1 else 2 / 3)
    z_level, z_power = NormalDist().inv_cdf(1 - level / 2), NormalDist().inv_cdf(POWER)
    for points in range(1, int(100 * room) + 1):
        effect = points / 100
        discordant = effect + 2 * noise * (1 - effect / room)
        needed = max(z_level * sqrt(discordant * pairs) + 1 / 2, float(SMALLEST_EFFECT) * pairs)
        if effect * pairs - needed >= z_power * sqrt((discordant - effect * effect) * pairs):
            return effect
    return None


def _expected_repetitions(spec: ComparisonSpec, noise: float) -> float:
    """Walk the real boundaries, with the usual number of discordant pairs in each repetition."""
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


def detectable_cost_ratio(spec: ComparisonSpec) -> float | None:
    """Return about the smallest ratio of costs that all the repetitions find with POWER."""
    probes = len(spec.probes)
    if probes < 2:
        return None
    error = sqrt((COST_SD_BETWEEN_PROBES**2 + 2 * COST_SD_IN_A_PROBE**2 / spec.rounds) / probes)
    # The last term makes up for the wider interval that few probes give.
    z = NormalDist().inv_cdf(0.975) + NormalDist().inv_cdf(POWER) + 3 / (probes - 1)
    return exp(z * error)


def detectable_rule_effect(spec: ComparisonSpec) -> float | None:
    """Return about the smallest change in obedience that is found, if a rule always applies."""
    z = NormalDist().inv_cdf(1 - float(spec.alpha_of_a_rule) / 2) + NormalDist().inv_cdf(POWER)
    effect = z / sqrt(2 * len(spec.probes) * spec.rounds)
    return effect if effect < 1 else None


def expected_screen_retests(known_rates: list[float], probes: int, rules: int) -> float:
    """Estimate the fresh pairs that a harmless change needs."""
    lost_probes = sum(rate * (1 - rate) for rate in known_rates)
    lost_probes += USUAL_LOSS_CHANCE * (probes - len(known_rates))
    suspects = lost_probes + RULE_SUSPECT_CHANCE * rules
    return min(MOST_RETEST_PAIRS, PAIRS_TO_CLEAR * suspects)


def _expected_suspects(rates: list[float], rounds: float) -> float:
    spreads = [sqrt(2 * rate * (1 - rate) * rounds) for rate in rates if 0 < rate < 1]
    return min(MOST_SUSPECTS, sum(NormalDist(0, s).cdf(-rounds / 2) for s in spreads))
