"""Probes that no arm has ever passed are chosen last."""

from headwater_gate.base.git import Repo
from headwater_gate.plan.planner import make_plan
from headwater_gate.probe_files.load import load_shelf
from headwater_gate.probe_files.write import update_probe
from headwater_gate.store.never_passed import never_passed
from headwater_gate.store.runs import load_plan
from headwater_gate.store.summaries import remember, summarise
from tests.support.calc import Calc
from tests.support.trials import graded_from, make_run
from tests.support.trials import make_plan as simulated_plan


def test_only_a_new_whole_run_avoids_a_probe_that_always_failed(project):
    calc, repo = Calc(project, probes=2), Repo.find(project.root)
    calc.configure("true", tier={"max_probes": 1, "repetitions": 1})
    calc.run(code=None)
    [failed] = load_plan(calc.out).probes

    assert failed not in make_plan(repo, "t", use_results=True).plan.probes
    assert "no arm has passed it in 2 trials, so it is chosen last" in project.gate("list").stdout
    attempts = calc.attempts()
    assert "another plan" not in calc.run(code=None).stderr
    assert calc.attempts() == attempts
    calc.out = calc.out.with_name("shard")
    calc.run("--shard", "1/2")
    assert list(load_plan(calc.out).probes) == [failed]

    update_probe(project.root, failed, version=2)
    assert never_passed(repo, load_shelf(project.root).probes) == {}


def test_a_probe_that_only_the_baseline_passed_is_kept_since_it_shows_harm(project):
    project.commit({"a": ""})
    repo, plan = Repo.find(project.root), simulated_plan(2, 1, arms=("present", "baseline"))
    remember(repo, summarise(make_run(plan, graded_from("L", "N", control="baseline"))))
    assert never_passed(repo, plan.probes) == {"p01": 2}
