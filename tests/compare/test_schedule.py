import random

import pytest

from headwater_gate.compare.decide import compare_arms
from headwater_gate.compare.schedule import next_trials, planned_trials
from headwater_gate.models.trial import ProbeAssignment, TrialKey
from tests.support.trials import graded_from, make_plan, marked


def brief(keys):
    return " ".join(f"{key.probe[-1]}{key.arm[0]}{key.repetition}" for key in keys)


def test_a_probes_arms_are_adjacent_and_take_turns_to_go_first():
    assert brief(planned_trials(make_plan(2, 2))) == "0p1 0a1 1a1 1p1 0a2 0p2 1p2 1a2"
    three = make_plan(1, 3, arms=("present", "absent", "lean"))
    assert brief(planned_trials(three)) == "0p1 0a1 0l1 0a2 0l2 0p2 0l3 0p3 0a3"


def test_repetitions_before_the_first_check_come_as_one_batch_and_then_one_at_a_time():
    plan = make_plan(8, 12)
    assert next_trials(plan, []) == planned_trials(plan)[:32]
    assert next_trials(plan, graded_from(*["BB"] * 8)) == planned_trials(plan)[32:48]


def test_a_resumed_run_asks_only_for_what_is_missing():
    graded = graded_from("BB", ".B")
    assert brief(next_trials(make_plan(2, 2), graded[1:])) == "0p1 1a1 1p1"


def test_nothing_is_left_once_all_is_decided():
    assert next_trials(make_plan(4, 12), graded_from(*["WW"] * 4)) == []
    assert next_trials(make_plan(1, 1), graded_from("L BBB")) == []


def test_suspects_get_fresh_repetitions_above_the_plans_even_after_an_early_stop():
    assert brief(next_trials(make_plan(2, 1), graded_from("B", "L LLL"))) == "1a5 1p5 1p6 1a6"
    batch = next_trials(make_plan(4, 12), graded_from(*["LL"] * 4))
    assert {key.repetition for key in batch} == {13, 14, 15}


def test_an_arm_stops_when_its_own_comparison_is_decided():
    plan = make_plan(10, 12, arms=("present", "absent", "lean"))
    graded = graded_from(*"W" * 10) + graded_from(*"B" * 10, control="lean")
    assert {(k.arm, k.repetition) for k in next_trials(plan, graded)} == {
        ("present", 2),
        ("lean", 2),
    }


def test_a_plan_that_compares_nothing_runs_every_repetition():
    for arms in (("present",), ("absent", "lean")):
        plan = make_plan(2, 3, arms=arms)
        assert next_trials(plan, []) == planned_trials(plan)


def test_a_probe_left_out_of_the_comparison_runs_only_as_long_as_the_rest():
    cells = [
        *make_plan(4, 12).cells,
        ProbeAssignment(probe="p04", agent="sonnet", arms=("present",)),
    ]
    plan = make_plan(5, 12, cells=cells)
    assert brief(next_trials(plan, graded_from(*["WW"] * 4))) == "4p1 4p2"


@pytest.mark.parametrize("seed", range(25))
def test_stepwise_resumed_and_sharded_runs_agree_exactly(seed):
    chance = random.Random(seed)
    plan = make_plan(chance.randint(1, 9), chance.randint(1, 9), arms=("present", "absent", "lean"))
    rates = {arm: chance.choice((0.1, 0.5, 0.9)) for arm in plan.arms}

    def outcome(key: TrialKey):
        luck = random.Random(f"{seed}{key}").random()
        return marked(key, "?" if luck > 0.96 else "01"[luck < rates[key.arm]])

    def finish(graded, share):
        while batch := next_trials(plan, graded):
            graded += map(outcome, chance.sample(batch, 1 + int(share * (len(batch) - 1))))
        assert len({one.trial.key for one in graded}) == len(graded)
        return compare_arms(plan, graded)

    sharded = [outcome(key) for key in reversed(planned_trials(plan))]
    assert finish([], share=1) == finish([], share=0.5) == finish(sharded, share=1)
