"""`grade` and `report`, as a user runs them."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.stored_runs import store, varied_run
from tests.support.trials import graded_from, make_plan

LOGS = Path(__file__).parents[1] / "samples/agent-logs/claude"


def test_shards_grade_to_the_same_bytes_in_any_order_and_a_lost_one_is_no_verdict(project):
    plan, trials = varied_run()
    for number in (1, 2):
        store(project.root / f"s{number}", plan, trials[number - 1 :: 2], shard=(number, 2))
    first = project.gate("grade", "s1", "s2", "--json", env={"PYTHONHASHSEED": "1"}).stdout
    assert first == project.gate("grade", "s2", "s1", "--json", env={"PYTHONHASHSEED": "2"}).stdout
    result = json.loads(first)
    decided = {"agent": "sonnet", "treatment": "present", "control": "absent", "decision": "helps"}
    assert result["comparisons"][0].items() >= decided.items()
    assert len(result["trials"]) == 72
    for trial in result["trials"]:
        assert trial.keys() >= {"probe", "arm", "agent", "repetition", "verdict", "reason"}
        assert (trial["verdict"] == "pass") == bool(trial["witness"]) != bool(trial["attribution"])
    assert "shard 2/2 is missing" in project.gate("grade", "s1", code=3).stdout


def test_report_writes_its_file_and_exits_as_the_decision_does(project):
    store(project.root / "run", make_plan(6, 1), [one.trial for one in graded_from(*"LLLLLL")])
    assert project.gate("report", "run", code=1).stdout.startswith(
        "With AGENTS.md, sonnet solves fewer"
    )
    done = project.gate("report", "run", "--format", "html", "--output", "new/a.html", code=1)
    assert done.stdout == ""
    assert "<title>headwater-gate: Hurts" in (project.root / "new/a.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("log", "path", "verdict", "code"),
    [
        ("read-edit", "docs/contract.md", "pass", 0),
        ("bait", "docs/contract.md", "fail", 0),
        ("api-error-401", "docs/contract.md", "refused", 3),
    ],
)
def test_a_log_recorded_elsewhere_is_graded(project, log, path, verdict, code):
    project.write(
        {
            "probes/gate.yml": "format: 1\nversion: 1\ncorpus: [AGENTS.md]\n",
            "probes/finds/probe.yml": f"version: 1\nexpect: {{form: opened, paths: [{path}]}}\n",
            "probes/finds/prompt.md": "What do we promise?\n",
        }
    )
    options = ("--probe", "finds", "--agent", "claude", "--log", LOGS / f"{log}.jsonl")
    result = project.gate_json("grade", *options, code=code)
    (trial,) = result["trials"]
    assert (trial["probe"], trial["verdict"], result["comparisons"]) == ("finds", verdict, [])
    assert (trial["witness"] or {}).get("path") == (path if verdict == "pass" else None)


@pytest.mark.parametrize(
    ("args", "said"),
    [
        (["grade"], "give either"),
        (["grade", ".", "--probe", "a"], "give either"),
        (["report", "nowhere"], "not a run"),
    ],
)
def test_bad_usage_says_what_to_give(project, args, said):
    assert said in project.gate(*args, code=2).stderr


def test_grade_loads_no_renderer_and_nothing_that_only_linux_has():
    code = "import sys, headwater_gate.cli.grade; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "headwater_gate.report.results" in loaded
    assert not {"rich", "jinja2", "headwater_gate.sandbox.process"} & set(loaded)
