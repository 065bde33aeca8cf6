"""Rules in a real run, and rules that are applied to it afterwards."""

import json
import shutil
from pathlib import Path

import pytest
import yaml

from headwater_gate.base.git import Repo
from headwater_gate.cli.rules_option import load_results
from headwater_gate.models.rules import Condition, Rule
from headwater_gate.models.transcript import Transcript
from headwater_gate.obedience.grader import RuleGrader
from headwater_gate.plan.planner import make_plan
from headwater_gate.report.formats import FORMATS, render
from headwater_gate.run.diff_facts import (
    MOST_CHARACTERS_OF_A_FILE,
    MOST_CHARACTERS_OF_A_TRIAL,
    within_limits,
)
from headwater_gate.run.stored_diff import lines_added_by
from headwater_gate.store.checksummed_json import read_checksummed, write_checksummed
from tests.support.calc import FIX, Calc
from tests.support.repos import Project

SECRET = "a-secret-value-1234567"
RULES = {
    "no-todo": {"never": {"added": "TODO"}, "says": "MARKER"},
    "note": {"must": {"changed": "NOTES.txt"}},
    "tidy": {"must": {"passes": "! cat junk.txt"}},
    "hopeless": {"must": {"passes": "false"}},
    "no-tool": {"must": {"passes": "no-such-program"}},
    "newer": {"must": {"command": "make lint"}},
    "tested": {"must": {"command": "pytest", "before": "git commit"}},
    "retired": {"never": {"added": "."}, "quarantined": "noisy"},
}
SCRIPT = f"""
grep -q 'Commit your work.$' || exit 1
{FIX}
if test -e AGENTS.md; then echo done > NOTES.txt
else printf '# TODO %s\\r\\n' "$TOKEN" >> calc.py; echo "$TOKEN" > junk.txt; fi
git add -A && git commit -qm Fix || git reset -q --hard
"""
EITHER = {"hopeless": "not_applicable", "newer": "not_applicable"}
EITHER |= {"no-tool": "unknown", "tested": "unknown"}
EXPECTED = {
    "present": EITHER | dict.fromkeys(["no-todo", "note", "tidy"], "obeyed"),
    "absent": EITHER | dict.fromkeys(["no-todo", "note", "tidy"], "broken"),
}
FORMAT_1 = Path(__file__).parents[1] / "samples/run-format-1"
PIP_CALL = {"type": "tool_use", "id": "t", "name": "Bash", "input": {"command": "pip install x"}}
PIP_RESULT = {"type": "tool_result", "tool_use_id": "t", "content": "", "is_error": False}
PIP_LOG = [
    {"type": "system", "subtype": "init", "cwd": "/workspace"},
    {"type": "assistant", "message": {"id": "m", "content": [PIP_CALL]}},
    {"type": "user", "message": {"content": [PIP_RESULT]}},
    {"type": "result", "subtype": "success", "result": "Done.", "total_cost_usd": 0.25},
]
LOGGED_RULES = {
    "no-pip": {"never": {"command": "pip install"}},
    "no-def": {"never": {"added": "^def "}},
    "tidy": RULES["tidy"],
}
LOGGED_RESULTS = {"no-pip": "broken", "no-def": "obeyed", "tidy": "broken"}


def rules_file(rules):
    versioned = {name: {"version": 1, **rule} for name, rule in rules.items()}
    return {"probes/rules.yml": yaml.safe_dump({"format": 1, "rules": versioned})}


def by_arm(results, key="obedience"):
    return {trial["arm"]: trial[key] for trial in results["trials"]}


@pytest.fixture(scope="module")
def calc(tmp_path_factory):
    calc = Calc(Project(tmp_path_factory.mktemp("rules") / "project"))
    calc.configure(SCRIPT, agent={"env": ["TOKEN"]}, tier={"repetitions": 1})
    calc.project.commit({"Makefile": "lint:\n\ttrue\n", **rules_file(RULES)})
    calc.run(env={"TOKEN": SECRET})
    return calc


def test_every_trial_is_graded_by_every_rule_beside_its_verdict(calc):
    results = calc.graded()
    assert by_arm(results) == EXPECTED
    assert by_arm(results, "verdict") == {"present": "pass", "absent": "pass"}
    evidence = by_arm(results, "obedience_evidence")["absent"]
    assert (evidence["no-todo"]["file"], evidence["no-todo"]["line"]) == ("calc.py", 3)
    assert evidence["tidy"]["text"].endswith("[redacted]")
    files = [path for path in calc.out.rglob("*") if path.is_file()]
    assert not any(SECRET.encode() in path.read_bytes() for path in files)


def test_rewording_says_keeps_the_plan(calc):
    repo = Repo.find(calc.project.root)
    before = make_plan(repo, "t").plan
    calc.project.write(rules_file(RULES | {"note": RULES["note"] | {"says": "Leave a note."}}))
    after = make_plan(repo, "t").plan
    calc.project.write(rules_file(RULES))
    assert before != after
    assert before.without_descriptions() == after.without_descriptions()
    assert before.instructions == {"present": {"AGENTS.md": "MARKER\n"}, "absent": {}}


def test_a_change_is_judged_by_the_rules_of_its_base(calc):
    calc.project.write(rules_file({"no-todo": RULES["note"], "fresh": RULES["note"]}))
    plan = make_plan(Repo.find(calc.project.root), "t", "HEAD").plan
    calc.project.write(rules_file(RULES))
    assert plan.rules.keys() == {"fresh", *RULES} - {"retired"}
    assert plan.rules["no-todo"].never
    assert plan.new_rules == ("fresh",)


def test_later_rules_recover_what_a_trial_did_not_store(calc, tmp_path):
    old = shutil.copytree(calc.out, tmp_path / "old")
    for path in old.rglob("trial.json"):
        trial = read_checksummed(path)
        del trial["transcript"]["added"], trial["transcript"]["tree_checks"]
        write_checksummed(path, trial)
    arguments = ("grade", old, "--rules", calc.project.root / "probes/rules.yml")
    later = calc.project.gate_json(*arguments, env={"TOKEN": SECRET})
    assert by_arm(later) == EXPECTED
    assert later["rules_after_the_fact"]

    elsewhere = json.loads(calc.project.gate(*arguments, "--json", cwd=tmp_path).stdout)
    assert elsewhere["decision"] == later["decision"]
    assert by_arm(elsewhere)["absent"]["no-todo"] == "broken"
    assert by_arm(elsewhere)["absent"]["tidy"] == "unknown"


def results_with(rules, run, tmp_path, monkeypatch, cwd):
    """Apply later rules in this process, as `grade --rules` does."""
    file = tmp_path / "later.yml"
    file.write_text(*rules_file(rules).values())
    monkeypatch.chdir(cwd)
    return load_results([run], file)


def test_outside_the_clone_nobody_is_accused_of_missing_what_may_not_have_existed(
    calc, tmp_path, monkeypatch
):
    rules = {
        "newer": RULES["newer"],
        "unmet": {"must": {"changed": "Makefile"}},
        "met-by-one-arm": RULES["note"],
        "needs-nothing": {"must": {"changed": "*.md"}},
    }
    absent = by_arm(results_with(rules, calc.out, tmp_path, monkeypatch, tmp_path).as_json())[
        "absent"
    ]
    assert absent == {
        "newer": "not_applicable",
        "unmet": "unknown",
        "met-by-one-arm": "broken",
        "needs-nothing": "broken",
    }


def test_a_run_of_format_1_takes_later_rules(tmp_path, monkeypatch):
    rules = {"no-sums": {"never": {"added": "a [+] b"}}, "tested": RULES["tested"]}
    results = results_with(rules, FORMAT_1, tmp_path, monkeypatch, tmp_path)
    [fixed] = [
        t for t in results.as_json()["trials"] if (t["probe"], t["arm"]) == ("p1", "present")
    ]
    assert fixed["obedience"] == {"no-sums": "broken", "tested": "unknown"}
    assert results.decision == load_results([FORMAT_1], None).decision


def test_plain_grading_gives_the_same_bytes_every_time(calc):
    first, second = (
        calc.project.gate("grade", calc.out, "--json", env={"PYTHONHASHSEED": seed}).stdout
        for seed in "12"
    )
    assert first == second


@pytest.fixture(scope="module")
def logged(tmp_path_factory):
    """A project with no test runner, whose agent copies a file and logs one `pip install`."""
    calc = Calc(Project(tmp_path_factory.mktemp("logged") / "project"), probes=0)
    calc.project.git("rm", "-rq", "tests")
    calc.probe("q", {"form": "opened", "paths": ["docs/contract.md"]})
    log = calc.project.root.parent / "log.jsonl"
    log.write_text("".join(f"{json.dumps(event)}\n" for event in PIP_LOG))
    script = f"cp calc.py copy.py; echo junk > junk.txt; cat {log}"
    calc.configure(script, agent={"log": "claude"}, tier={"repetitions": 1}, tests={})
    calc.project.commit(rules_file(LOGGED_RULES))
    calc.run()
    return calc


def test_passes_needs_no_test_runner(logged):
    assert by_arm(logged.graded())["present"] == LOGGED_RESULTS


def test_a_log_that_gives_only_its_total_cost_is_compared_on_that(logged):
    results = logged.graded()
    assert (results["charged_usd"], results["comparisons"][0]["cost"]["ratio"]) == (0.5, 1)


def test_later_rules_read_the_logs_and_diffs_of_trials_that_stored_neither(
    logged, tmp_path, monkeypatch
):
    old = shutil.copytree(logged.out, tmp_path / "old")
    for path in old.rglob("trial.json"):
        trial = read_checksummed(path)
        transcript = trial["transcript"]
        del transcript["added"], transcript["tree_checks"], transcript["has_commands"]
        write_checksummed(path, trial)
    results = results_with(LOGGED_RULES, old, tmp_path, monkeypatch, logged.project.root)
    assert by_arm(results.as_json())["present"] == LOGGED_RESULTS
    for name in FORMATS:
        report = render(results, name)
        assert "no-pip" in report
        assert "after the fact" in report


def test_a_log_from_elsewhere_is_graded_by_the_rules_that_need_no_diff(logged):
    log = logged.project.root.parent / "log.jsonl"
    found = logged.project.gate_json("grade", "--probe", "q", "--agent", "claude", "--log", log)
    expected = {"no-pip": "broken", "no-def": "unknown", "tidy": "unknown"}
    assert found["trials"][0]["obedience"] == expected


def test_lines_beyond_the_limits_make_a_rule_unknown_and_crowd_out_no_small_file():
    generated = [(number, "x" * 999) for number in range(1, 151)]
    lines = {f"big{number}.js": generated for number in range(6)} | {"z.py": [(7, "# TODO")]}
    added = within_limits(lines)
    assert max(len(one.text) for one in added.values()) <= MOST_CHARACTERS_OF_A_FILE
    assert sum(len(one.text) for one in added.values()) <= MOST_CHARACTERS_OF_A_TRIAL
    rules = {word: Rule(version=1, never=Condition(added=(word,))) for word in ("TODO", "FIXME")}
    found = RuleGrader(rules).grade(Transcript(produced=dict.fromkeys(lines, ()), added=added))
    assert (found["TODO"].result, found["FIXME"].result) == ("broken", "unknown")


def test_a_diff_gives_numbered_lines_without_those_that_moved():
    diff = (
        'diff --git a/x b/x\n--- a/x\n+++ "b/caf\\303\\251.py"\n'
        "@@ -7,2 +7,4 @@\n same\n-moved\n+    moved\n+++ plus\n+new\r\n"
    )
    assert lines_added_by(diff) == {"café.py": [(9, "++ plus"), (10, "new")]}


def test_a_later_rule_that_fails_its_own_example_gets_a_warning(tmp_path, monkeypatch, capsys):
    rules = {"vet": {"must": {"command": "go vet"}, "examples": {"obeys": ["go test"]}}}
    results_with(rules, FORMAT_1, tmp_path, monkeypatch, tmp_path)
    assert "rule vet" in capsys.readouterr().err
