"""The report, the ledger and the Python API give the same figures and the same decision."""

import json

import pytest

import headwater_gate as gate
from headwater_gate.models.trial import Usage
from headwater_gate.report.formats import render
from headwater_gate.report.results import build_results
from headwater_gate.report.tables import comparison_table
from headwater_gate.store.recorder import recording
from headwater_gate.store.summaries import summarise
from tests.support.stored_runs import store
from tests.support.trials import changed, graded_from, make_plan, make_run


def test_one_runaway_trial_does_not_turn_the_cost_around():
    graded = changed(graded_from(*"B" * 20), usage=Usage(usd=0.1))
    graded = changed(graded, "present", usage=Usage(usd=0.08))
    graded[:1] = changed(graded[:1], usage=Usage(usd=1))
    results = build_results(make_run(make_plan(20, 1), graded))
    [comparison] = results.comparisons
    row = comparison_table(results.run.plan, comparison).rows[-1]
    assert row[1:] == ["$0.091", "$0.100", "-9% (-30% to +18%)"]
    assert "cost" not in results.headline
    assert comparison.usage["usd"].p_value > 0.05
    assert json.loads(render(results, "json"))["comparisons"][0]["cost"]["finding"] == "unclear"


@pytest.mark.parametrize(
    ("rounds", "rows"),
    [
        pytest.param(2, ["LL LLLLL", "BB", "BB"], id="confirmation"),
        pytest.param(2, ["WL", *["WL"] * 7], id="a round after the deciding one"),
        pytest.param(2, ["rB", "BN", "WB"], id="half a pair"),
    ],
)
def test_the_ledger_counts_the_trials_that_the_report_counts(rounds, rows):
    results = build_results(make_run(make_plan(len(rows), rounds), graded_from(*rows)))
    effect, stored = results.comparisons[0].effect, summarise(results.run).agents["sonnet"]
    assert 2 * effect.pairs < len(results.graded)
    for tallies, rate in ((stored.present, effect.treatment), (stored.absent, effect.control)):
        assert sum(tally.passed for tally in tallies.values()) == rate.passes
        assert sum(tally.graded for tally in tallies.values()) == effect.pairs


def test_the_api_and_the_command_agree_when_a_shard_is_missing(project, tmp_path):
    plan, folder = make_plan(10, 1), tmp_path / "run"
    trials = [one.trial for one in graded_from(*"W" * 9)]
    store(folder, plan, trials, (1, 2))
    with recording(folder, plan, (1, 2)) as recorder:
        recorder.save_status(hit_ceiling=True)
    run = gate.load_run([folder])
    graded = gate.grade_trials(run.plan, run.trials)
    outcome = gate.decide_run(run, graded)
    said = json.loads(project.gate("grade", str(folder), "--json", code=outcome.exit_code).stdout)
    assert outcome.decision == said["decision"] == "no_verdict"
    [comparison] = gate.compare_arms(run.plan, graded, hit_ceiling=run.hit_ceiling)
    assert comparison.decision == "no_verdict"
