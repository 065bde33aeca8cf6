"""The task `check`, by the command that action.yml calls."""

import json
import os
import re
import shutil

import pytest

from headwater_gate.agents.registry import AGENTS
from tests.support.actions import BAD, GATE, GOOD, HOSTILE, KEY, NUMBER, PROBE, WAIVER, Hosted
from tests.support.github import READ_ONLY_TOKEN

HARMFUL = {"AGENTS.md": BAD}
SHARDED = GATE.replace("repetitions: 3, trial_usd: 0.25", "repetitions: 70, trial_usd: 0.01")


def test_the_same_instructions_are_paid_for_once_and_stays_red(hosted, github):
    hosted.pull_request(HARMFUL, labels=["Measure"])
    first = hosted.action(github, label="measure", code=1)
    assert first.ran_trials
    assert first.commands == []
    report = github.comments[0]["body"].partition("report -->")[2]
    assert "To repeat this run" in report

    hosted.on_main({"app.txt": "the base has moved on\n"})
    hosted.pull_request({**HARMFUL, "other.txt": "more work\n"}, draft=True)
    again = hosted.action(github, label="measure", env={}, code=1)
    assert not again.ran_trials
    assert (again.outputs["decision"], again.outputs["spend"]) == ("hurts", "0.00")
    assert github.comments[0]["body"].endswith(report)

    hosted.pull_request({"other.txt": "the edit is taken back\n"})
    hosted.action(github)
    assert "the free check passed" in github.comments[0]["body"]

    hosted.pull_request(HARMFUL)
    assert not hosted.action(github, code=1).ran_trials
    assert len(github.comments) == 1


def test_a_result_is_not_reused_once_the_probe_set_the_agent_or_the_baseline_changed(
    hosted, github
):
    def reused():
        hosted.pull_request(HARMFUL, draft=True)
        return "an earlier run" in hosted.action(github, code=3).summary

    hosted.pull_request(HARMFUL)
    hosted.action(github, code=1)
    for path, before, after in (
        ("probes/one/probe.yml", PROBE, PROBE.replace("version: 1", "version: 2")),
        ("probes/gate.yml", GATE, GATE.replace("kind: command", "kind: command, timeout: 99")),
        ("AGENTS.md", GOOD, "Always tabs.\n"),
    ):
        hosted.on_main({path: after})
        assert not reused()
        hosted.on_main({path: before})


def test_a_result_that_someone_else_wrote_or_edited_is_not_believed(hosted, github):
    hosted.pull_request(HARMFUL)
    hosted.action(github, code=1)
    forged = github.comments.pop()["body"].replace('"hurts",1', '"helps",0')
    assert '"helps",0' in forged
    for _ in range(100):
        github.comment(NUMBER, forged, author="stranger")
    github.comment(NUMBER, f"Another workflow quotes:\n{forged}")
    github.comment(NUMBER, forged)["editor"] = "colleague"
    assert hosted.action(github, code=1).ran_trials
    assert [comment["body"] == forged for comment in github.comments] == [True] * 100 + [False] * 2


def test_comments_that_cannot_be_read_are_no_reason_to_pay_or_pass(hosted, github):
    hosted.pull_request(HARMFUL, draft=True)
    assert "renew the token" in hosted.action(github, token="expired", code=3).summary
    hosted.pull_request({"app.txt": "2\n"})
    hosted.action(github, token="expired")


@pytest.mark.parametrize(
    ("pull", "given", "why"),
    [
        ({"draft": True}, {}, "is a draft"),
        ({"labels": ["bug"]}, {"label": "measure"}, "waits for the label `measure`"),
        ({}, {"env": {"MODEL_KEY": ""}, "token": READ_ONLY_TOKEN}, "secret `MODEL_KEY`"),
        ({"fork": True}, {}, "a fork's changes"),
    ],
)
def test_where_no_run_can_start_the_check_says_so(hosted, github, pull, given, why):
    hosted.pull_request(HARMFUL, **pull)
    called = hosted.action(github, **given, code=3)
    assert called.summary.startswith("## headwater-gate: nothing was measured")
    assert called.outputs["decision"] == "not_measured"
    for said in (why, "To measure it, ", f"label `{WAIVER}`", "`require-measurement: false`"):
        assert said in called.summary
        assert said in called.commands[0]
    assert not called.ran_trials
    assert why in hosted.action(github, **given, require_measurement="false").commands[0]


@pytest.mark.parametrize("fork", [False, True])
def test_the_adopting_pull_request_passes_and_says_why(tmp_path, github, fork):
    hosted = Hosted(tmp_path, {})
    hosted.pull_request({**HARMFUL, "probes/gate.yml": GATE}, fork=fork)
    called = hosted.action(github)
    assert "the gate is being adopted" in called.summary
    assert called.outputs["decision"] == "not_measured"


def test_a_gate_without_the_tier_pr_does_not_pass_as_adopted_for_ever(hosted, github):
    hosted.on_main({"probes/gate.yml": GATE.replace("  pr:", "  pull-request:")})
    hosted.pull_request(HARMFUL)
    assert "add that tier" in hosted.action(github, code=3).summary
    hosted.action(github, require_measurement="false")


def test_a_plan_that_cannot_read_the_comment_fails_only_if_shards_are_needed(hosted, github):
    hosted.pull_request(HARMFUL)
    hosted.action(github, "plan", token="expired")
    hosted.on_main({"probes/gate.yml": SHARDED})
    hosted.pull_request(HARMFUL)
    assert "renew the token" in hosted.action(github, "plan", token="expired", code=3).summary


def test_a_fork_is_never_run_even_if_the_workflow_asks_for_it(hosted, github):
    hosted.pull_request(HARMFUL, fork=True)
    assert not hosted.action(github, "shard", shard="1/2", code=1).ran_trials
    hosted.action(github, "campaign", code=2)
    hosted.event = "pull_request_target"
    assert "does not run on pull_request_target" in hosted.action(github, code=2).summary
    assert not github.requests


def test_no_verdict_stays_red_and_is_paid_for_again_only_on_request(hosted, github):
    broken = {"AGENTS.md": "This is broken.\n"}
    hosted.pull_request(broken)
    called = hosted.action(github, code=3)
    assert called.outputs["decision"] == "no_verdict"
    assert float(called.outputs["spend"]) > 0

    hosted.pull_request(broken, labels=["bug"])
    called = hosted.action(github, code=3)
    assert not called.ran_trials
    assert "Re-run all jobs" in called.summary
    assert not hosted.action(github, label="measure", attempt=2, code=3).ran_trials
    assert hosted.action(github, attempt=2, code=3).ran_trials
    assert len(github.comments) == 1


def test_nothing_is_spent_where_the_result_could_not_be_remembered(hosted, github):
    hosted.pull_request(HARMFUL)
    called = hosted.action(github, token=READ_ONLY_TOKEN, code=3)
    assert "permissions" in called.summary
    assert not called.ran_trials


def test_a_label_on_a_closed_pull_request_costs_nothing(hosted, github):
    hosted.on_main({"probes/gate.yml": SHARDED})
    hosted.pull_request(HARMFUL, labels=["released"])
    hosted.payload["pull_request"]["state"] = "closed"
    assert "shards" not in hosted.action(github, "plan").outputs
    assert not hosted.action(github).ran_trials
    assert not github.requests


def test_line_ends_that_the_checkout_changed_are_no_change_to_the_instructions(hosted, github):
    hosted.on_main({".gitattributes": "*.md text eol=crlf\n"})
    hosted.pull_request({"app.txt": "2\n"})
    hosted.write({"AGENTS.md": GOOD.replace("\n", "\r\n")})
    assert "the free check passed" in hosted.action(github).summary


@pytest.mark.parametrize(
    ("arms", "code", "said"),
    [
        ("", 2, "set `arms: [baseline, present]`"),
        ("arms: [baseline, present, absent], ", 1, "identical-arms"),
    ],
)
def test_other_arms_do_not_let_a_deleted_instructions_through(hosted, github, arms, code, said):
    hosted.on_main({"probes/gate.yml": GATE.replace("arms: [baseline, present], ", arms)})
    hosted.pull_request({"AGENTS.md": None})
    called = hosted.action(github, code=code)
    assert said in called.summary
    assert not called.ran_trials


@pytest.mark.parametrize("fork", [False, True])
def test_a_change_that_no_probe_can_reach_passes_and_says_why(tmp_path, github, fork):
    hosted = Hosted(tmp_path, {"probes/gate.yml": GATE})
    hosted.pull_request(HARMFUL, fork=fork)
    assert "no probe can compare" in hosted.action(github).summary


def test_giving_every_fix_away_is_no_way_to_pass_unmeasured(tmp_path, github):
    fix = "def total(lines):\n    return sum(line.net_amount * line.tax_factor for line in lines)\n"
    hosted = Hosted(tmp_path, {"bill.py": "def total(lines):\n    return 0\n"})
    base = hosted.git("rev-parse", "HEAD")
    reference = hosted.commit({"bill.py": fix, "test_bill.py": "def test_total(): pass\n"})
    probe = {
        "version": 1,
        "base": base,
        "reference": reference,
        "hidden": ["test_bill.py"],
        "tests": {"runner": "pytest"},
        "expect": {"form": "patched", "fail_to_pass": ["test_bill.py::test_total"]},
    }
    files = {"probes/a/probe.yml": json.dumps(probe), "probes/a/prompt.md": "Totals are wrong.\n"}
    hosted.on_main({"probes/gate.yml": GATE, **files})
    hosted.pull_request({"AGENTS.md": f"```python\n{fix}```\n"})
    assert "give away the real fix" in hosted.action(github, code=3).summary


def test_a_report_too_long_for_the_comment_is_cut(hosted, github):
    hosted.pull_request({"probes/gate.yml": f"{GATE}network: [{'x' * 70_000}]\n"})
    assert "x" * 70_000 in hosted.action(github).summary
    assert "This is cut short" in github.comments[0]["body"]


def test_what_an_agent_prints_stays_text(hosted, github):
    hosted.on_main({"AGENTS.md": "This is broken.\n"})
    hosted.pull_request({"AGENTS.md": "This is still broken.\n"})
    called = hosted.action(github, code=3)
    assert HOSTILE in called.log
    (command,) = called.commands
    assert command.startswith("::error title=headwater-gate::")
    assert HOSTILE in called.summary.split("```")[1]
    assert "@octocat" not in "".join(called.summary.split("```")[::2])


def test_a_base_that_is_over_its_run_budget_is_rejected(hosted, github):
    hosted.on_main({"probes/gate.yml": GATE.replace("budget_usd: 20", "budget_usd: 1")})
    hosted.pull_request(HARMFUL)
    assert "over-ceiling" in hosted.action(github, code=1).summary


def test_the_audit_is_part_of_the_free_check_and_comes_before_spending(hosted, github):
    hosted.pull_request({"AGENTS.md": f"{GOOD}\nSee [the guide](docs/gone.md).\n"})
    called = hosted.action(github, code=1)
    assert called.commands[0].startswith("::error file=AGENTS.md,line=3,title=")
    assert not called.ran_trials


def test_only_audit_findings_that_the_change_brings_fail_it(tmp_path, github):
    old = f"{GOOD}\nSee [the guide](docs/gone.md) and [the app](app.txt).\n"
    hosted = Hosted(tmp_path, {"AGENTS.md": old})
    hosted.pull_request({"probes/gate.yml": GATE, "AGENTS.md": f"# Rules\n\n{old}"})
    assert "1 finding that the base has too" in hosted.action(github).summary

    hosted.on_main({"probes/gate.yml": GATE})
    hosted.pull_request({"app.txt": None})
    (command,) = hosted.action(github, code=1).commands
    assert "app.txt does not exist" in command
    assert len(hosted.git("worktree", "list").splitlines()) == 1


def test_unreadable_probes_can_be_repaired_but_not_together_with_the_instructions(hosted, github):
    hosted.on_main({"probes/gate.yml": f"{GATE}sandbx: none\n"})
    hosted.pull_request({"probes/gate.yml": GATE})
    hosted.action(github)
    hosted.pull_request({"probes/gate.yml": GATE, **HARMFUL})
    hosted.action(github, code=2)


def test_a_broken_or_deleted_gate_file_fails(hosted, github):
    hosted.pull_request({"probes/gate.yml": f"{GATE}sandbx: none\n"})
    assert "file=probes/gate.yml,line=10," in hosted.action(github, code=2).commands[0]
    hosted.pull_request({"probes/gate.yml": None})
    assert "probes/gate.yml" in hosted.action(github, code=1).summary


def test_a_merge_group_gets_the_free_check(hosted, github):
    for files, code in ((HARMFUL, 0), ({"probes/one/prompt.md": "Say tabs or spaces.\n"}, 1)):
        hosted.pull_request(files)
        hosted.event = "merge_group"
        hosted.payload = {"merge_group": {"base_sha": hosted.git("rev-parse", "main")}}
        assert not hosted.action(github, require_measurement="true", code=code).ran_trials


def test_the_base_is_the_one_that_was_merged_into(hosted, github):
    stale = hosted.git("rev-parse", "main")
    hosted.on_main({"AGENTS.md": "Tabs, always.\n"})
    hosted.pull_request({"app.txt": "2\n"})
    hosted.payload["pull_request"]["base"]["sha"] = stale
    assert "the free check passed" in hosted.action(github).summary

    hosted.payload["pull_request"]["base"]["sha"] = hosted.git("rev-parse", "main")
    hosted.git("checkout", "-q", stale)
    assert "does not include the base" in hosted.action(github, code=3).summary


def test_a_test_merge_into_the_former_base_branch_is_not_judged(hosted, github):
    hosted.git("checkout", "-q", "-b", "stacked-on")
    hosted.commit(HARMFUL)
    hosted.pull_request({"app.txt": "2\n"}, into="stacked-on")
    hosted.payload["pull_request"]["base"] |= {
        "ref": "main",
        "sha": hosted.git("rev-parse", "main"),
    }
    assert "a merge into another branch" in hosted.action(github, code=3).summary


def test_a_plan_that_fits_gets_no_shards(hosted, github):
    hosted.pull_request(HARMFUL)
    assert "shards" not in hosted.action(github, "plan").outputs
    hosted.on_main({"probes/gate.yml": SHARDED})
    hosted.pull_request(HARMFUL)
    assert json.loads(hosted.action(github, "plan").outputs["shards"]) == ["1/3", "2/3", "3/3"]
    assert "shards" not in hosted.action(github, "plan", label="measure").outputs


def test_shards_that_are_doubled_or_all_lost_are_noticed_and_a_rerun_is_not(hosted, github):
    def shard(name, attempt=1):
        return hosted.action(github, "shard", shard=name, attempt=attempt).outputs["upload"]

    def final(arrived, code):
        return hosted.action(github, shards='["1/2", "2/2"]', arrived=arrived, code=code)

    hosted.pull_request(HARMFUL)
    assert "no shard arrived" in final([], 3).summary
    both = [shard("1/2"), shard("2/2")]
    assert "given twice" in final([*both, shard("2/2")], 3).summary
    assert final([*both, shard("2/2", attempt=2)], 1).outputs["decision"] == "hurts"


@pytest.mark.parametrize(
    ("inputs", "named"),
    [({"task": "chek"}, "`task`"), ({"require_measurement": "maybe"}, "`require-measurement`")],
)
def test_a_wrong_input_is_named(hosted, github, inputs, named):
    assert named in hosted.action(github, code=2, **inputs).summary


def test_the_agent_is_installed_at_its_pin_without_the_keys(hosted, github, tmp_path):
    tools = tmp_path / "bin"
    tools.mkdir()
    for name in ("git", "sh", "env"):
        (tools / name).symlink_to(shutil.which(name))
    (tools / "npm").write_text('#!/bin/sh\nenv; read -r json <package.json; echo "$json"; exit 1\n')
    (tools / "npm").chmod(0o755)
    agent = "own: {kind: claude, base_url: 'http://127.0.0.1:9'}"
    hosted.on_main({"probes/gate.yml": re.sub("own: .*", agent, GATE)})
    hosted.pull_request(HARMFUL)
    env = {"PATH": os.fspath(tools), "ANTHROPIC_API_KEY": KEY["MODEL_KEY"]}
    called = hosted.action(github, env=env, code=3)
    assert f"cannot install {AGENTS['claude'].PACKAGE}" in called.summary
    assert '{"allowScripts": {"@anthropic-ai/claude-code": true}}' in called.summary
    assert f"PATH={tools}" in called.summary
    assert "dummy" not in called.log
