import random
from fractions import Fraction
from statistics import fmean

import pytest

from benchmarks.decisions import EIGHT, EIGHT_BETTER, NINETEEN
from headwater_gate.compare.decide import Effect, Rate, compare_arms
from headwater_gate.compare.pairs import comparison_specs
from headwater_gate.compare.stats import across_probes, sign_test, wilson
from headwater_gate.models.trial import ProbeAssignment, Usage
from tests.support.trials import changed, graded_from, make_plan, make_probe, simulate


def compared(rounds, *rows, **options):
    (comparison,) = compare_arms(make_plan(len(rows), rounds), graded_from(*rows), **options)
    return comparison


@pytest.mark.parametrize(
    ("rounds", "rows", "decision", "rule"),
    [
        (1, "WWWWWW", "helps", "boundary"),
        (1, "LLLLLL", "hurts", "boundary"),
        (1, "WWWWWB", "inconclusive", "last-round"),
        (6, ["BBB"] * 4, "inconclusive", "futility"),
        (2, "WWWWW", "no_verdict", "unfinished"),
        (1, "WWWWWWrr", "no_verdict", "too-many-lost"),
        (1, ["L", "B"], "no_verdict", "suspects-pending"),
        (1, ["L BBB", "B"], "inconclusive", "last-round"),
        (1, ["L LLLLL", "B"], "hurts", "broken-probe"),
        (1, ["L LLLLLL", "L"], "hurts", "broken-probe"),
        (1, ["L", *"W" * 12], "no_verdict", "suspects-pending"),
        (1, ["L BBB", *"W" * 12], "helps", "boundary"),
        (1, ["L LLLLL", *"W" * 12], "hurts", "broken-probe"),
        (1, ["L " + "r" * 12, "B"], "no_verdict", "suspects-pending"),
        (1, ["L " + "LB" * 6, "B"], "inconclusive", "last-round"),
        (4, ["rrrr", *["BBBB"] * 7], "no_verdict", "lost-in-one-arm"),
        (2, ["cc", *["BB"] * 7], "no_verdict", "lost-in-one-arm"),
        (2, ["rr", *["WW"] * 5], "no_verdict", "lost-in-one-arm"),
        (2, ["rr", *["LL"] * 5], "hurts", "boundary"),
        (2, ["rc", *["BB"] * 7], "inconclusive", "last-round"),
        (3, ["rrB", *["BBB"] * 7], "inconclusive", "last-round"),
        (1, "rWWWWWW", "helps", "boundary"),
    ],
)
def test_each_rule_gives_its_decision(rounds, rows, decision, rule):
    comparison = compared(rounds, *rows)
    assert (comparison.decision, comparison.rule) == (decision, rule)


def test_a_suspect_that_the_budget_cut_short_leaves_no_verdict():
    comparison = compared(1, "L L", "B", hit_ceiling=True)
    assert comparison.decision == "no_verdict"
    assert comparison.probes_that_are("unconfirmed") == ["p00"]
    assert comparison.probes_that_are("broken") == []


def test_the_figures_come_from_the_counted_pairs_without_confirmation():
    comparison = compared(4, "WWWB", "LLLN BBB", "WBrN")
    assert comparison.effect == Effect(
        probes=3,
        pairs=11,
        wins=4,
        losses=3,
        treatment=Rate(6, 6 / 11, wilson(6, 11)),
        control=Rate(5, 5 / 11, wilson(5, 11)),
        difference=1 / 11,
        interval=across_probes([0.75, -0.75, 1 / 3]),
        p_value=sign_test(4, 3),
    )
    assert (comparison.treatment, comparison.control) == ("present", "absent")


def test_six_against_five_or_all_passing_is_inconclusive_and_says_what_could_be_seen():
    for rows, size in (("WBBBBBNNNN", None), ("B" * 10, 0.73)):
        comparison = compared(1, *rows)
        assert (comparison.decision, comparison.detectable_effect) == ("inconclusive", size)
        assert comparison.effect.interval[0] < -0.1 < 0.1 < comparison.effect.interval[1]


def test_what_could_be_seen_follows_the_noise_and_the_repetitions_that_ran():
    assert compared(12, *["BBBBBB"] * 8).detectable_effect == 0.22
    assert compared(12, *["WLWLWL", "LWLWLW"] * 4).detectable_effect == 0.31
    assert compared(12, *["WLBBBB", "LWBBBB"] * 4).detectable_effect == 0.32


def test_repeating_the_same_probes_does_not_narrow_the_claim_about_other_tasks():
    once, often = compared(2, *["WB", "LB"] * 5), compared(8, *["WBWB", "LBLB"] * 5)
    assert often.effect.pairs == 2 * once.effect.pairs
    assert often.effect.interval == once.effect.interval


def test_each_category_has_its_own_effect():
    probes = [make_probe("p00", category="navigability"), make_probe("p01"), make_probe("p02")]
    (comparison,) = compare_arms(make_plan(probes, 1), graded_from(*"WBW"))
    differences = {name: effect.difference for name, effect in comparison.categories.items()}
    assert differences == {"navigability": 1, "sufficiency": 0.5}


def test_losses_are_counted_by_cause_and_by_arm():
    comparison = compared(1, *"rrc.BBBB", hit_ceiling=True)
    assert (comparison.decision, comparison.effect.pairs) == ("no_verdict", 4)
    assert comparison.lost == {"missing": 1, "refused": 3}
    assert comparison.lost_trials == {"present": 3, "absent": 2}


def test_trials_still_to_come_are_not_lost():
    comparison = compared(1, *"..")
    assert (comparison.lost, comparison.effect, comparison.detectable_effect) == ({}, None, None)


@pytest.mark.parametrize(
    ("setting", "one", "other"),
    [("model", "a", "b"), ("cli_version", "1", "2"), ("environment", "a", "b"), ("wording", 0, 1)],
)
def test_a_pair_whose_arms_ran_differently_is_lost(setting, one, other):
    alike = changed(graded_from(*"WWWWWW"), **{setting: one})
    assert compare_arms(make_plan(6, 1), alike)[0].decision == "helps"
    (comparison,) = compare_arms(make_plan(6, 1), changed(alike, "absent", **{setting: other}))
    assert (comparison.decision, comparison.lost) == ("no_verdict", {setting: 6})


def test_a_trial_that_never_named_its_model_still_counts():
    graded = changed(graded_from(*"WWWWWW"), "present", model="a")
    assert compare_arms(make_plan(6, 1), graded)[0].decision == "helps"


def test_several_comparisons_share_alpha_but_the_built_in_agents_take_none():
    def decision(**plan):
        comparisons = compare_arms(make_plan(6, 1, **plan), graded_from(*"WWWWWW"))
        return next(c.decision for c in comparisons if (c.agent, c.control) == ("sonnet", "absent"))

    assert decision(agents=("noop", "reference", "sonnet")) == "helps"
    assert decision(agents=("other", "sonnet")) == "inconclusive"
    assert decision(arms=("present", "absent", "no-skills")) == "inconclusive"
    many = make_plan(1, 1, arms=("present", "absent", "lean"), agents=("a", "b", "noop"))
    assert {spec.alpha for spec in comparison_specs(many)} == {Fraction("0.05") / 4}
    assert comparison_specs(make_plan(1, 1, agents=("noop",)))[0].alpha == Fraction("0.05")


def test_a_probe_is_compared_only_in_the_arms_that_it_runs_in():
    arms = {"p00": ("present", "absent", "lean"), "p01": ("present", "lean"), "p02": ("absent",)}
    cells = [ProbeAssignment(probe=probe, agent="sonnet", arms=own) for probe, own in arms.items()]
    found = {spec.control: spec.probes for spec in comparison_specs(make_plan(3, 1, cells=cells))}
    assert found == {"absent": ("p00",), "lean": ("p00", "p01")}


def test_usage_is_compared_in_pairs_and_unknown_is_never_zero():
    first, second, third = (graded_from(*row) for row in ("B", ".B", "..B"))
    dear = Usage(usd=0.3, usd_source="reported", input_tokens=90, output_tokens=10, seconds=2)
    cheap = Usage(usd=0.1, usd_source="computed", input_tokens=40, output_tokens=10, seconds=2)
    graded = changed(changed(first + second + third, usage=dear), "absent", usage=cheap)
    graded[-1:] = changed(graded[-1:], usage=Usage(input_tokens=5))
    (comparison,) = compare_arms(make_plan(3, 1), graded)
    usd, tokens, turns, seconds = comparison.usage.values()
    assert (usd.treatment, usd.control, usd.pairs) == (0.3, 0.1, 2)
    assert (tokens.treatment, tokens.control, tokens.pairs) == (100, 50, 2)
    assert (usd.source, turns, seconds.p_value) == ("computed and reported", None, 1)


@pytest.mark.parametrize("arm", ["present", "absent"])
def test_usage_that_one_arm_half_knows_is_left_out(arm):
    graded = changed(graded_from("B"), usage=Usage(usd=1, input_tokens=5, output_tokens=5))
    graded = changed(graded, arm, usage=Usage(output_tokens=5))
    (comparison,) = compare_arms(make_plan(1, 1), graded)
    assert set(comparison.usage.values()) == {None}


def simulated(rounds, control, present, runs):
    plan, chance = make_plan(len(control), rounds), random.Random(1)
    return [simulate(plan, {"present": present, "absent": control}, chance) for _ in range(runs)]


def test_simulated_runs_find_a_clear_benefit_cheaply():
    runs = simulated(12, EIGHT, EIGHT_BETTER, 300)
    assert fmean(comparison.decision == "helps" for (comparison,), _ in runs) >= 0.9
    assert fmean(len(graded) for _, graded in runs) <= 100


def test_simulated_runs_name_one_broken_probe_among_twenty():
    runs = simulated(6, [*NINETEEN, 0.95], [*NINETEEN, 0.05], 100)
    assert fmean("p19" in c.probes_that_are("broken") for (c,), _ in runs) >= 0.9


def test_simulated_identical_arms_rarely_raise_an_alarm():
    runs = simulated(12, EIGHT, EIGHT, 300)
    assert fmean(comparison.decision != "inconclusive" for (comparison,), _ in runs) <= 0.05
