import random
from statistics import fmean

import pytest

from benchmarks.decisions import EIGHT
from headwater_gate.compare.power import PowerEstimate, estimate_power
from headwater_gate.models.trial import ProbeAssignment
from tests.support.simulation import CAMPAIGN_RULES, Scenario, plan_with_rules, simulate_run
from tests.support.trials import make_plan, simulate


def at(rate, plan):
    return estimate_power(plan, dict.fromkeys(plan.probes, rate))


@pytest.mark.parametrize(("rates", "rounds"), [(EIGHT, 12), ([0.5] * 40, 1), ([0.2] * 6, 4)])
def test_the_power_estimate_agrees_with_simulated_runs(rates, rounds):
    plan, chance = make_plan(len(rates), rounds), random.Random(1)
    seen = estimate_power(plan, dict(zip(plan.probes, rates, strict=True)))
    share = seen.detectable_effect / (1 - fmean(rates))
    better = {"present": [rate + share * (1 - rate) for rate in rates], "absent": rates}
    found = fmean(simulate(plan, better, chance)[0][0].decision == "helps" for _ in range(150))
    assert 0.7 <= found <= 0.9
    alike = {"present": rates, "absent": rates}
    trials = fmean(len(simulate(plan, alike, chance)[1]) for _ in range(150))
    assert seen.expected_trials == pytest.approx(trials, rel=0.12)


@pytest.mark.parametrize(
    ("probes", "rounds", "rate", "expected"),
    [
        (8, 12, 0.5, (0.22, 152.4, 72)),
        (8, 12, 1, (0.11, 96.0, 72)),
        (8, 12, 0, (0.11, 96.0, 72)),
        (20, 6, 0.8, (0.19, 181.0, 72)),
        (20, 6, 0.2, (0.19, 181.0, 72)),
        (40, 1, 0.5, (0.33, 107.6, 72)),
        (2, 2, 0.5, (None, 10.9, 48)),
        (1, 30, 0.5, (0.39, 47.3, 24)),
        (300, 10, 0.98, (0.06, 2968.2, 72)),
    ],
)
def test_known_plans_keep_their_power_estimate(probes, rounds, rate, expected):
    seen = at(rate, make_plan(probes, rounds))
    assert (seen.detectable_effect, round(seen.expected_trials, 1)) == expected[:2]
    assert seen.confirmation_trials == expected[2]


def test_a_probe_without_a_record_is_taken_to_be_the_noisiest():
    assert estimate_power(make_plan(8, 12), {}) == at(0.5, make_plan(8, 12))


def test_a_plan_that_compares_nothing_can_see_nothing():
    assert estimate_power(make_plan(3, 2, arms=("present",)), {}) == PowerEstimate(None, 6, 0)


def test_the_weakest_comparison_sets_the_detectable_effect():
    def with_lean_on(probes):
        arms = [("present", "absent", "lean")] * probes + [("present", "absent")] * (20 - probes)
        cells = [
            ProbeAssignment(probe=f"p{n:02}", agent="sonnet", arms=own)
            for n, own in enumerate(arms)
        ]
        return estimate_power(make_plan(20, 4, cells=cells), {}).detectable_effect

    assert (
        with_lean_on(10) > with_lean_on(20) > estimate_power(make_plan(20, 4), {}).detectable_effect
    )
    assert with_lean_on(1) is None


def test_present_is_counted_once_however_many_arms_it_meets():
    assert at(1, make_plan(10, 12, arms=("present", "absent", "lean"))).expected_trials == 180


@pytest.mark.parametrize("probes", [6, 10, 20])
def test_the_likely_trials_of_a_campaign_with_rules_agree_with_simulated_runs(probes):
    plan, chance = plan_with_rules(probes, 6, 12), random.Random(1)
    trials = fmean(len(simulate_run(plan, Scenario(CAMPAIGN_RULES), chance)[1]) for _ in range(25))
    assert estimate_power(plan, {}).expected_trials == pytest.approx(trials, rel=0.2)
