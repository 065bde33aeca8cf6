"""Rules in a real run, and rules that are applied to it afterwards."""

import json
import shutil

import pytest
import yaml

from headwater_gate.base.git import Repo
from headwater_gate.plan.planner import make_plan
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


def test_a_diff_gives_numbered_lines_without_those_that_moved():
    diff = (
        'diff --git a/x b/x\n--- a/x\n+++ "b/caf\\303\\251.py"\n'
        "@@ -7,2 +7,4 @@\n same\n-moved\n+    moved\n+++ plus\n+new\r\n"
    )
    assert lines_added_by(diff) == {"café.py": [(9, "++ plus"), (10, "new")]}
