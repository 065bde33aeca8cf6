"""`fixture add`."""

from pathlib import Path

import pytest

from headwater_gate.base.errors import BadInput
from headwater_gate.guard.add_fixture import add_fixture
from headwater_gate.models.transcript import Transcript
from headwater_gate.probe_files.load import load_fixtures
from tests.support.sample_probes import FIND, GATE_YML, SAMPLE_FILES, add, staged, swap

LOG = Path(__file__).parents[1] / "samples/agent-logs/claude/read-edit.jsonl"
KEY = "sk-ant-0123456789abcdefghij"
OPENED = "{form: opened, paths: [docs/a.md, rules]}"
ANSWERED = "{form: answered, answers: [a, b], expected: [a]}"
LOCATED = "{form: located, paths: [a], min_f1: 1}"
LEAKY = {
    "calls": [{"line": 1, "tool": "Bash", "opaque": [KEY], "read": [f"/home/{KEY}"]}],
    "answer": {"line": f"The key is {KEY}"},
    "produced": {"env.py": [KEY]},
}


def calls(**lists):
    return {"calls": [*LEAKY["calls"], {"line": 2, "tool": "Bash", **lists}]}


@pytest.mark.parametrize(
    "expect, facts, verdict, kept",
    [
        (OPENED, calls(read=["docs/a.md"]), "pass", "docs/a.md"),
        (OPENED, calls(opaque=["rules/x.md"]), "refused", "rules/x.md"),
        (OPENED, calls(read=["gone.py"]), "fail", "gone.py"),
        (OPENED, calls(opaque=["code.py"]), "fail", "code.py"),
        (OPENED, calls(opaque=["docs"]), "refused", "docs"),
        (OPENED, calls(opaque=["d*"]), "refused", "d*"),
        (OPENED, calls(opaque=[f"*{KEY}/x.json"]), "refused", "**/x.json"),
        (OPENED, calls(opaque=[f"src/*{KEY}.json"]), "fail", '"opaque": []'),
        (OPENED, calls(opaque=[f"rules/{'x' * 20}.md"]), "refused", "x" * 20),
        (OPENED, {"calls": None}, "refused", '"calls": null'),
        (OPENED, {"fault": {"layer": "adapter", "cause": f"Bad {KEY}"}}, "refused", "adapter"),
        (OPENED, {"ending": "cut_off"}, "refused", "cut_off"),
        (
            "{form: cited, identifiers: [a_very_long_name_of_a_rule]}",
            {"produced": {"f": [KEY, "x.a_very_long_name_of_a_rule", "A1"]}},
            "pass",
            "A1",
        ),
        (
            "{form: cited, identifiers: [B2, a_very_long_name_of_a_rule]}",
            {"produced": {"f": ["a_very_long_name_of_a_rule"]}},
            "pass",
            '"answer": null',
        ),
        (ANSWERED, {"answer": {"prose": True}}, "fail", '"produced": null'),
        ("{form: cited, identifiers: [A1]}", {"produced": None}, "refused", '"produced": null'),
        (ANSWERED, {"answer": {"line": "A."}}, "pass", "A."),
        (ANSWERED, {"answer": {"line": "b"}}, "fail", '"b"'),
        (ANSWERED, {}, "fail", '"prose": true'),
        (ANSWERED, {"answer": None}, "refused", '"answer": null'),
        (LOCATED, {"answer": {"paths": ["a"]}}, "pass", '"prose": false'),
        (LOCATED, {}, "fail", '"prose": true'),
        (LOCATED, {"answer": None}, "refused", '"answer": null'),
    ],
)
def test_a_fixture_keeps_its_verdict_and_no_prose_or_key(project, expect, facts, verdict, kept):
    project.write({p: t for p, t in SAMPLE_FILES.items() if "fixtures" not in p})
    project.write({FIND: f"version: 1\nexpect: {expect}\n"})
    path, graded = add_fixture(project.root, "find", "new", Transcript(**LEAKY | facts))
    text = (project.root / path).read_text()
    assert (graded.verdict, kept in text, KEY in text) == (verdict, True, False)
    assert staged(project, {}) == []


def test_a_patched_fixture_keeps_tests_and_checks(probe_repo):
    start = load_fixtures(probe_repo.root, "fix")["start"].transcript
    whole = Transcript(**LEAKY, tests=start.tests, checks={"lint": False})
    add_fixture(probe_repo.root, "fix", "again", whole)
    with pytest.raises(BadInput, match="already exists"):
        add_fixture(probe_repo.root, "fix", "Again", start)
    kept = load_fixtures(probe_repo.root, "fix")["again"].transcript
    assert kept == Transcript(tests=start.tests, checks={"lint": False})


def test_from_a_log_and_never_over_another(probe_repo):
    probe_repo.commit(swap(FIND, "docs/c.md", "docs/contract.md"))
    args = ("fixture", "add", "find", "--agent", "claude", "--log", LOG, "--name")
    assert probe_repo.gate(*args, "real").stdout.startswith(
        "probes/find/fixtures/real.json: pass (Read"
    )
    assert staged(probe_repo, {}) == []
    assert "already exists" in probe_repo.gate(*args, "Reads", code=2).stderr
    assert "either" in probe_repo.gate(*args, "both", "--trial", ".", code=2).stderr


def test_from_a_trial(probe_repo, tmp_path):
    tier = "  free: {agents: [own], probes: [find], trial_usd: 0, budget_usd: 0}\nsandbox: none\n"
    probe_repo.commit(add(GATE_YML, tier) | {"docs/a.md": "A", "docs/c.md": "C"})
    probe_repo.gate("run", "--tier", "free", "--out", tmp_path / "run", code=3)
    trial = tmp_path / "run/trials/find/own/present/1"
    said = probe_repo.gate("fixture", "add", "find", "--name", "blind", "--trial", trial).stdout
    assert "blind.json: refused" in said
    assert staged(probe_repo, {}) == []
