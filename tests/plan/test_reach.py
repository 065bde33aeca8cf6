"""The check of a change spends its trials where the change can reach."""

import pytest
import yaml

from headwater_gate.action.trials import NO_PROBE, find_blocker
from headwater_gate.base.git import Repo
from headwater_gate.compare.schedule import planned_trials
from headwater_gate.models.trial import Usage
from headwater_gate.plan.forecast import forecast
from headwater_gate.plan.planner import make_plan
from headwater_gate.store.summaries import remember, summarise
from tests.support.calc import TEST, Calc
from tests.support.repos import Project
from tests.support.trials import changed, make_probe, make_run, marked
from tests.support.trials import make_plan as simulated_plan

GUIDE = "# Code\nBe brief.\n\n# Web\nNever use any.\n"
NO_ANY = {"says": "Never use any.", "never": {"added": "any", "in": "*.ts"}, "version": 1}
GO_VET = {"when": {"changed": "*.go"}, "must": {"command": "go vet"}, "version": 1}


@pytest.fixture(scope="module")
def calc(tmp_path_factory):
    """p1 and p2 fix two files at the top, and `web` fixes ten under web/."""
    calc = Calc(Project(tmp_path_factory.mktemp("reach") / "project"), probes=2)
    base = calc.project.commit({"web/index.ts": ""})
    fixed = calc.project.commit({f"web/{n}.ts": "1\n" for n in range(9)} | {TEST: "pass\n"})
    expect = {"form": "patched", "fail_to_pass": [f"{TEST}::add"]}
    calc.probe("web", expect, base=base, reference=fixed, hidden=[TEST])
    calc.configure(tier={"arms": ["baseline", "present"], "screen": True, "max_probes": 1})
    rules = yaml.safe_dump({"format": 1, "rules": {"no-any": NO_ANY, "vet": GO_VET}})
    calc.project.commit({"AGENTS.md": GUIDE, "probes/rules.yml": rules})
    return calc


def planned(calc, files, **options):
    calc.project.write(files)
    try:
        return make_plan(Repo.find(calc.project.root), "t", "HEAD", **options)
    finally:
        calc.project.git("reset", "-q", "--hard")
        calc.project.git("clean", "-qfd")


def test_a_nested_file_runs_only_the_probes_under_its_folder(calc):
    assert list(planned(calc, {"web/AGENTS.md": "Use tabs.\n"}).plan.probes) == ["web"]
    prepared = planned(calc, {"docs/AGENTS.md": "Use tabs.\n"})
    assert not prepared.plan.probes
    assert "out-of-reach" in [error.code for error in prepared.errors]


def test_a_nested_file_that_the_root_imports_reaches_every_probe(calc):
    calc.project.commit({"CLAUDE.md": "@docs/AGENTS.md\n", "docs/AGENTS.md": "Use spaces.\n"})
    prepared = planned(calc, {"docs/AGENTS.md": "Use tabs.\n"})
    calc.project.git("reset", "-q", "--hard", "HEAD~")
    assert prepared.plan.probes


def test_probes_that_exercise_a_changed_rule_come_before_cheap_ones(calc):
    changed_rule = planned(calc, {"AGENTS.md": GUIDE.replace("Never use any.", "Be kind.")})
    assert list(changed_rule.plan.probes) == ["web"]
    assert forecast(changed_rule).unexercised_rules == ["vet"]
    other_section = planned(calc, {"AGENTS.md": GUIDE.replace("brief", "short")})
    assert list(other_section.plan.probes) in (["p1"], ["p2"])
    assert forecast(other_section).unexercised_rules == ["no-any", "vet"]


def test_a_recorded_cost_counts_for_more_than_the_size_of_the_fix(calc):
    repo = Repo.find(calc.project.root)
    by_size = planned(calc, {"AGENTS.md": GUIDE.replace("brief", "short")}).plan
    earlier = simulated_plan([make_probe(name) for name in ("p1", "p2", "web")], 1, agents=["own"])
    earlier = earlier.model_copy(update={"agents": by_size.agents})
    trials = []
    for key in planned_trials(earlier):
        trials += changed([marked(key, "1")], usage=Usage(usd=0.5 if key.probe == "web" else 3))
    remember(repo, summarise(make_run(earlier, trials)))
    change = {"AGENTS.md": GUIDE.replace("brief", "short")}
    by_cost = planned(calc, change, use_results=True).plan
    assert list(by_cost.probes) == ["web"]
    assert planned(calc, change, resumes=by_cost).plan == by_cost
    assert planned(calc, change).plan == by_size


def test_the_action_does_not_measure_a_change_that_no_probe_reaches(calc):
    prepared = planned(calc, {"docs/AGENTS.md": "Use tabs.\n"})
    assert find_blocker(prepared, "baseline") == NO_PROBE
