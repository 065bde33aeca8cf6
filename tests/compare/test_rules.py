"""Rules and cost in a campaign's findings and decision."""

import random
from statistics import fmean

import pytest

from headwater_gate.compare.decide import compare_arms, findings_after_the_fact
from headwater_gate.compare.pairs import ALPHA, comparison_specs
from headwater_gate.compare.schedule import next_trials
from headwater_gate.models.rules import Condition, Rule
from headwater_gate.models.trial import Usage
from headwater_gate.report.results import results_of_graded
from tests.support.simulation import (
    CAMPAIGN_RULES,
    MUST,
    RIGHT_FINDINGS,
    Scenario,
    costing,
    obeying,
    plan_with_rules,
    simulate_run,
)
from tests.support.trials import graded_from, make_plan, make_run

NEVER = Rule(version=1, never=Condition(command=("git push --force",)))
ALL_PASS = graded_from(*["B"] * 24)


def finding(rule, present, absent, **keys):
    plan = make_plan(24, 1, rules={"rule": rule}, **keys)
    (comparison,) = compare_arms(plan, obeying(ALL_PASS, "rule", present, absent))
    return comparison.obedience[0], comparison.decision


@pytest.mark.parametrize(
    ("rule", "present", "absent", "expected", "decision"),
    [
        (MUST, "1" * 23 + "0", "11" + "0" * 22, "works", "helps"),
        (MUST, "11" + "0" * 22, "1" * 24, "regressed", "hurts"),
        (MUST, "1" * 24, "1" * 23 + "0", "not_needed", "inconclusive"),
        (MUST, "111" + "0" * 16, "0" * 20, "ignored", "inconclusive"),
        (MUST, "", "", "untested", "inconclusive"),
        (MUST, "?" * 24, "?" * 24, "unclear", "inconclusive"),
        (MUST, "1" * 8, "1" * 8, "unclear", "inconclusive"),
        (MUST, "1" * 24, "?" * 24, "unclear", "inconclusive"),
        (NEVER, "1" * 24, "1" * 24, "untested", "inconclusive"),
        (NEVER, "1" * 24, "1" * 23 + "0", "unclear", "inconclusive"),
        (NEVER, "0" * 24, "0" * 24, "ignored", "inconclusive"),
    ],
)
def test_each_finding(rule, present, absent, expected, decision):
    found, decided = finding(rule, present, absent)
    assert (found.finding, decided) == (expected, decision)
    assert (found.treatment.obeyed, found.control.broken) == (present.count("1"), absent.count("0"))


def test_an_unclear_rule_says_how_many_trials_would_settle_it():
    assert finding(MUST, "1" * 8, "1" * 8)[0].trials_to_settle == 60
    assert finding(MUST, "110" * 8, "101" * 8)[0].trials_to_settle is None


def test_a_rule_that_arrives_with_the_change_does_not_judge_it():
    found, decision = finding(MUST, "0" * 24, "1" * 24, new_rules=("rule",))
    assert (found.finding, decision) == ("regressed", "inconclusive")


def test_a_lost_rule_overrules_more_passes():
    graded = obeying(graded_from(*["W"] * 24), "rule", "0" * 24, "1" * 24)
    (comparison,) = compare_arms(make_plan(24, 1, rules={"rule": MUST}), graded)
    assert (comparison.decision, comparison.harms) == ("hurts", ("rule-regressed",))


@pytest.mark.parametrize(
    ("ratio", "limit", "decision"), [(2, 0.5, "hurts"), (1.4, 0.5, "helps"), (2, None, "helps")]
)
def test_cost_decides_only_above_the_tiers_limit(ratio, limit, decision):
    graded = costing(graded_from(*["W"] * 24), ratio)
    (comparison,) = compare_arms(make_plan(24, 1, max_cost_increase=limit), graded)
    assert (comparison.decision, comparison.cost.finding) == (decision, "costs_more")


def test_trials_that_a_limit_cut_short_do_not_make_their_arm_cheap():
    (comparison,) = compare_arms(make_plan(24, 1), costing(ALL_PASS, 0.3, cap="time"))
    assert (comparison.cost.ratio, comparison.cost.finding) == (1, "unclear")


def test_the_tests_of_a_comparison_share_exactly_its_alpha():
    (spec,) = comparison_specs(plan_with_rules(8, 6, 12, max_cost_increase=0.5))
    of_rules = spec.alpha_of_all_rules + 12 * spec.alpha_of_a_rule
    shares = (spec.alpha_of_passes, spec.alpha_of_probes, spec.alpha_of_cost, of_rules)
    assert min(shares) > 0
    assert sum(shares) == ALPHA


def test_a_decided_campaign_goes_on_until_its_findings_are_settled():
    plan = make_plan(12, 6, rules={"a": MUST, "b": MUST})
    graded = obeying(graded_from(*["B"] * 12), "a", "1" * 12, "0" * 12)
    assert not next_trials(plan, obeying(graded, "b", "1" * 12, "1" * 12))
    assert len(next_trials(plan, obeying(graded, "b", "1" * 6, "1" * 6))) == 24


def test_a_budget_that_ends_while_findings_are_settled_keeps_the_decision():
    plan = make_plan(12, 6, rules={"a": MUST, "b": MUST})
    graded = obeying(graded_from(*["B"] * 12), "a", "1" * 12, "0" * 12)
    (comparison,) = compare_arms(plan, obeying(graded, "b", "1" * 6, "1" * 6), hit_ceiling=True)
    assert (comparison.decision, comparison.rounds) == ("helps", 1)


def test_later_rules_get_findings_on_the_pairs_that_counted():
    (comparison,) = compare_arms(make_plan(24, 1), ALL_PASS)
    graded = obeying(ALL_PASS, "rule", "0" * 24, "1" * 24)
    (found,) = findings_after_the_fact(make_plan(24, 1, rules={"rule": MUST}), comparison, graded)
    assert found.finding == "regressed"


def test_a_campaign_finds_what_each_rule_does_in_few_trials():
    plan, chance = plan_with_rules(8, 6, 12), random.Random(1)
    runs = [simulate_run(plan, Scenario(CAMPAIGN_RULES), chance) for _ in range(40)]
    right = []
    for comparison, _ in runs:
        findings = [one.finding for one in comparison.obedience]
        right += [found == wanted for found, wanted in zip(findings, RIGHT_FINDINGS, strict=True)]
    assert all(comparison.decision == "helps" for comparison, _ in runs)
    assert fmean(right) >= 0.85
    assert fmean(len(graded) for _, graded in runs) <= 64


def test_a_rule_is_not_called_needless_while_most_of_its_results_are_unknown():
    found, _ = finding(MUST, "1" * 24, "1" * 10 + "?" * 14)
    assert (found.finding, found.trials_to_settle) == ("unclear", None)


def test_a_run_does_not_stop_early_while_one_rule_looks_worse():
    rules = {"lost": MUST} | {f"kept{number}": NEVER for number in range(11)}
    plan = make_plan(8, 6, ("present", "baseline"), rules=rules)
    graded = graded_from(*["BBB"] * 8, control="baseline")
    for name in rules:
        graded = obeying(graded, name, "1" * 24, "1" * 24)
    assert not next_trials(plan, graded)
    assert next_trials(plan, obeying(graded, "lost", "0" * 8, "1" * 8))


def test_a_run_that_ends_while_a_rule_looks_worse_does_not_say_that_none_got_worse():
    plan = make_plan(4, 1, ("present", "baseline"), rules={"lost": MUST})
    graded = obeying(graded_from(*"BBBB", control="baseline"), "lost", "0000", "1111")
    summary = results_of_graded(make_run(plan, graded), graded).summary
    assert summary.status == "No harm confirmed"
    assert "the rule lost may be obeyed less" in summary.answer
    assert "did not get worse" not in summary.answer


def test_a_trial_that_was_cut_short_counts_even_if_it_reported_no_cost():
    stopped = costing(ALL_PASS[:36], 1, cap="time", usage=Usage())
    (comparison,) = compare_arms(make_plan(24, 1), stopped + costing(ALL_PASS[36:], 0.5))
    assert comparison.usage["usd"].pairs == 24
    assert comparison.cost.ratio > 0.8
