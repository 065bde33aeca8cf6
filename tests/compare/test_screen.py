"""The check of a change, which screens for suspects and retests only those."""

import random
from fractions import Fraction
from statistics import fmean

import pytest

from headwater_gate.compare.decide import compare_arms
from headwater_gate.compare.retests import ODDS_BY_SCORE
from headwater_gate.compare.schedule import next_trials
from tests.support.simulation import (
    PULL_REQUESTS,
    costing,
    obeying,
    pull_request_plan,
    simulate_run,
)
from tests.support.trials import graded_from

PLAN = pull_request_plan(rules=1)


def trials(*rows):
    return graded_from(*rows, *["B"] * (8 - len(rows)), control="baseline")


def decide(graded, **keys):
    (comparison,) = compare_arms(PLAN, graded, **keys)
    return comparison


def test_with_no_suspect_one_repetition_is_all():
    graded = obeying(trials("W", "N"), "r00", "11111110", "11111111")
    assert next_trials(PLAN, graded) == []
    assert (decide(graded).decision, decide(graded).rule) == ("inconclusive", "screened")


def test_only_fresh_pairs_can_block():
    graded = obeying(trials(*"LLLLLLLL"), "r00", "0" * 8, "1" * 8)
    assert (decide(graded).decision, decide(graded).harms) == ("no_verdict", ())


def test_a_suspect_rule_is_retested_where_it_was_lost():
    graded = obeying(trials(), "r00", "00", "11")
    assert {key.probe for key in next_trials(PLAN, graded)} == {"p00", "p01"}


@pytest.mark.parametrize(("row", "decision"), [("L LLLL", "hurts"), ("L BBB", "inconclusive")])
def test_a_suspect_probe_is_confirmed_or_cleared(row, decision):
    assert next_trials(PLAN, trials(row)) == []
    assert decide(trials(row)).decision == decision


def test_a_suspect_that_was_never_retested_is_not_green():
    for comparison in (decide(trials("L"), hit_ceiling=True), decide(trials("L rrr"))):
        assert (comparison.decision, comparison.rule) == ("no_verdict", "suspects-pending")


@pytest.mark.parametrize(("row", "decision"), [("r rrr", "no_verdict"), ("r BBB", "inconclusive")])
def test_a_probe_that_the_screen_could_not_score_is_retested(row, decision):
    assert next_trials(PLAN, trials(row)) == []
    assert decide(trials(row)).decision == decision


def test_a_general_fall_is_shown_without_retesting_each_probe():
    graded = trials(*["LL"] * 5, *["L"] * 3)
    while batch := next_trials(PLAN, graded):
        everything = trials(*["LLLL"] * 8)
        graded += [one for one in everything if one.trial.key in batch]
    assert decide(graded).harms == ("passes-fell",)
    assert len(graded) <= 32


def test_a_confirmed_cost_does_not_end_the_retest_of_a_probe():
    graded = costing(trials("LLLL", *["BB"] * 7), 2)
    assert decide(graded).decision == "hurts"
    assert {key.probe for key in next_trials(PLAN, graded)} == {"p00"}


def test_the_odds_are_not_expected_to_grow_unless_the_treatment_is_worse():
    rates = [Fraction(step, 20) for step in range(21)]
    for control in rates:
        for treatment in (rate for rate in rates if rate >= control):
            loss, win = control * (1 - treatment), treatment * (1 - control)
            chances = {-1: loss, 0: 1 - loss - win, 1: win}
            assert sum(chances[score] * odds for score, odds in ODDS_BY_SCORE.items()) <= 1


@pytest.mark.parametrize("change", PULL_REQUESTS)
def test_harm_is_blocked_and_a_harmless_change_is_not(change):
    plan, chance = pull_request_plan(), random.Random(1)
    runs = [simulate_run(plan, PULL_REQUESTS[change], chance) for _ in range(60)]
    blocked = fmean(comparison.decision == "hurts" for comparison, _ in runs)
    assert blocked >= 0.85 if change.startswith(("takes", "doubles")) else blocked <= 0.07
    assert fmean(len(graded) for _, graded in runs) <= 42


def test_a_resumed_check_asks_for_the_same_trials():
    plan, chance = pull_request_plan(), random.Random(2)
    comparison, graded = simulate_run(plan, PULL_REQUESTS["takes one rule from 0.9 to 0.1"], chance)
    by_key = {one.trial.key: one for one in graded}
    done = []
    while batch := next_trials(plan, done):
        done.append(by_key[chance.choice(batch)])
    assert len(done) == len(graded)
    assert compare_arms(plan, done) == [comparison]


def test_the_few_pairs_that_a_budget_still_paid_for_do_not_clear_the_cost():
    fresh = [one for one in trials("BB", "BB") if one.trial.repetition == 2]
    comparison = decide(costing(trials(), 2) + costing(fresh, 1), hit_ceiling=True)
    assert (comparison.decision, comparison.rule) == ("no_verdict", "suspects-pending")


def test_a_rule_that_fresh_pairs_cannot_show_is_not_retested_to_the_limit():
    graded = obeying(trials(), "r00", "00", "11")
    everything = obeying(trials(*["B" * 40] * 2), "r00", "0" * 80, "?" * 80)
    while batch := next_trials(PLAN, graded):
        graded += [one for one in everything if one.trial.key in batch]
    assert len(graded) <= 32
    assert [one.status for one in decide(graded).suspects] == ["unconfirmed"]
