"""The generated workflow, with the real action.yml."""

import json
import re
import subprocess
import sys

import pytest
import yaml
from playwright.sync_api import expect

from headwater_gate.onboarding.workflow import WORKFLOW, render_workflow
from headwater_gate.probe_files.load import load_gate
from tests.support.act import OURS, ROOT, act
from tests.support.actions import (
    AGENT,
    BAD,
    GATE,
    HOSTILE,
    KEY,
    NODE_FIX,
    NODE_PROJECT,
    PROBE,
    RULE,
    RULE_FILES,
    WAIVER,
)
from tests.support.browser import offline_tab
from tests.support.github import READ_ONLY_TOKEN, TOKEN
from tests.support.tools import need, need_bubblewrap

SECRETS = {"GITHUB_TOKEN": TOKEN, **KEY}
GREEN = [("plan", "success"), ("check", "success"), ("verdict", "success")]
RED = [("plan", "success"), ("check", "failure"), ("verdict", "failure")]


def red_after_shards(count):
    return [RED[0], *[("shard", "success")] * count, *RED[1:]]


@pytest.fixture
def hosted(hosted):
    hosted.on_main({WORKFLOW: render_workflow(load_gate(hosted.root), OURS, "main", "")})
    return hosted


def assert_hurts_and_each_trial_is_paid_once(ran):
    logs = list(ran.artifacts.glob("headwater-gate-run-*/run/trials/*/*/*/*/attempt-1/log.jsonl"))
    assert len(logs) >= 24
    assert (ran.outputs["decision"], float(ran.outputs["spend"])) == ("hurts", 0.25 * len(logs))


def test_a_harmless_pull_request_passes_quietly(hosted):
    hosted.pull_request({"app.txt": "2\n"})
    ran = act(hosted, secrets=SECRETS)
    assert ran.results == GREEN, ran.log
    assert ran.summary.startswith("## headwater-gate: the free check passed")
    assert (ran.outputs["decision"], ran.outputs["spend"]) == ("not_measured", "0.00")
    assert not ran.comments
    assert not any(ran.artifacts.iterdir())
    assert ran.name_of("verdict") == "headwater-gate"


def test_a_check_that_never_ran_is_red_and_a_draft_leaves_no_green_behind(hosted):
    workflow = yaml.safe_load((hosted.root / WORKFLOW).read_text())
    workflow["on"] = workflow.pop(True)
    # act cannot cancel a run. Cancelling leaves the job skipped, as it is here.
    workflow["jobs"]["check"]["if"] = "github.run_id == 'none'"
    hosted.on_main({WORKFLOW: yaml.safe_dump(workflow)})
    hosted.pull_request({"AGENTS.md": BAD}, draft=True)
    ran = act(hosted, secrets=SECRETS)
    assert ran.results == [("plan", "success"), ("verdict", "failure")], ran.log
    assert ran.name_of("verdict") == "not ready to merge"


def test_deleting_a_rule_is_red_and_leads_to_the_trial_and_rewording_it_is_green(hosted):
    need_bubblewrap()
    gate = RULE_FILES["probes/gate.yml"].replace("sandbox: none", "sandbox: bubblewrap")
    hosted.on_main({**RULE_FILES, "probes/gate.yml": gate})
    before = RULE_FILES["AGENTS.md"]
    hosted.pull_request({"AGENTS.md": before.replace(f"{RULE}\n\n", "")})
    ran = act(hosted, secrets=SECRETS)
    assert ran.results == RED, ran.log
    (annotation,) = [line for line in ran.commands("error") if line["kvPairs"].get("file")][:1]
    assert annotation["kvPairs"] == {"file": "AGENTS.md", "line": "3", "title": "rule-regressed"}
    assert "CHANGES" in annotation["arg"] and "quarantine rule:changelog" in annotation["arg"]
    assert "pwned" not in ran.summary

    # Follow the comment as a reader would.
    (comment,) = ran.comments
    body = comment["body"].partition("-->")[2]
    assert body.startswith("\n## headwater-gate: Hurts")
    assert f"--base {hosted.git('rev-parse', 'main')[:12]}" in body
    artifact, report, address = re.search(
        r"download `(.+?)`.*open `(.+?)`.*add `(.+?)`", body
    ).groups()
    answer = f'After this change to AGENTS.md, own obeys "{RULE[:-1]}" less often.'
    assert f"**{answer}**" in body
    trial, evidence = re.search(r"In the trial (\S+): (.*)", annotation["arg"]).groups()
    assert address == f"#trial={trial}&rule=changelog"
    with offline_tab() as page:
        page.goto((ran.artifacts / artifact / report).as_uri() + address)
        expect(page.locator("h1")).to_have_text(answer)
        expect(page.get_by_role("dialog")).to_contain_text(evidence.replace("`", ""))

    hosted.pull_request({"AGENTS.md": before.replace(RULE, "Always update the changelog.")})
    ran = act(hosted, secrets=SECRETS, comments=ran.comments)
    assert ran.results == GREEN, ran.log
    assert "the one tested rule did not get worse" in ran.comments[0]["body"]
    assert not ran.commands("error")


def test_a_sneaked_probe_edit_is_annotated(hosted):
    hosted.pull_request({"probes/two/probe.yml": PROBE.replace("[tabs]", "[spaces]")})
    ran = act(hosted, secrets=SECRETS)
    assert ran.results == RED, ran.log
    place = ran.commands("error")[0]["kvPairs"]
    assert place["file"] == "probes/two/probe.yml"
    assert "expect" in PROBE.split("\n")[int(place["line"]) - 1]


def test_a_lower_budget_and_fewer_probes_do_not_change_what_judges(hosted):
    hosted.pull_request(
        {
            "AGENTS.md": BAD,
            "probes/gate.yml": GATE.replace("budget_usd: 20", "budget_usd: 1"),
            "probes/one/probe.yml": None,
            "probes/one/prompt.md": None,
        }
    )
    ran = act(hosted, secrets=SECRETS)
    assert ran.results == RED, ran.log
    assert_hurts_and_each_trial_is_paid_once(ran)
    assert "tiers.pr.budget_usd: 20.0 -> 1.0\nprobe one: removed" in ran.comments[0]["body"]


def test_a_fork_is_red_until_it_is_waived_and_none_of_its_code_runs(hosted, tmp_path):
    """Here alone the install step is real, since it is the one that starts in the checkout."""
    wanted = ["-r", ROOT / "action/requirements.txt", "--no-deps"]
    pip = [need("pip"), "--python", sys.executable]
    subprocess.run([*pip, "download", "-q", "-d", tmp_path / "wheels", *wanted], check=True)
    trap = f"open({str(tmp_path / 'pwned')!r}, 'w')\n"
    files = dict.fromkeys(["venv.py", "pip/__init__.py", "headwater_gate/__init__.py"], trap)
    hosted.pull_request({"AGENTS.md": BAD, **files}, fork=True)
    env = {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": tmp_path / "wheels", "PIP_COMPILE": "false"}
    secrets = {"GITHUB_TOKEN": READ_ONLY_TOKEN}
    ran = act(hosted, secrets=secrets, env={**env, "REAL_INSTALL_IN": "check"})
    assert ran.results == RED, ran.log
    assert "Nothing was measured: a fork's changes" in ran.summary
    assert "Nothing was measured" in ran.commands("error")[0]["arg"]
    assert not ran.comments
    assert not (tmp_path / "pwned").exists()

    hosted.add_label(WAIVER)
    ran = act(hosted, secrets=secrets, labellings=[(WAIVER, "maintainer")])
    assert ran.results == GREEN, ran.log
    assert ran.outputs["decision"] == "not_measured"
    assert "`maintainer` waived this" in ran.summary


def test_a_cancelled_run_that_is_run_again_pays_for_no_finished_trial_twice(hosted, tmp_path):
    """The second attempt also loses its artifact, which must not fail a check that passed."""
    launches = tmp_path / "launches"
    # A runner cancels a job with SIGINT to the step's process, which is the agent's parent.
    cancel = f"[ $(wc -l <{launches}) -ge 12 ] && mkdir {tmp_path}/cancelled && kill -INT $PPID"
    agent = json.dumps(f"echo >>{launches}; {cancel}; echo tabs")
    hosted.on_main({"probes/gate.yml": GATE.replace(json.dumps(AGENT), agent)})
    hosted.pull_request({"AGENTS.md": "Indent with tabs, please.\n"})
    first = act(hosted, secrets=SECRETS)
    assert first.results == RED and "exit status 130" in first.log, first.log
    (run,) = first.artifacts.glob("*/run")
    finished = {path.parent.relative_to(run) for path in run.glob("trials/*/*/*/*/trial.json")}
    assert 4 <= len(finished) < 16
    launches.write_text("")

    env = {"GITHUB_RUN_ATTEMPT": "2", "UPLOAD_FAILS": "1"}
    second = act(hosted, secrets=SECRETS, env=env, comments=first.comments)
    assert second.results == GREEN, second.log
    assert second.outputs["decision"] == "inconclusive"
    assert not any(second.artifacts.iterdir())
    (run,) = tmp_path.glob("act-cache/*-run-2-*/run")
    trials = list(run.glob("trials/*/*/*/*/trial.json"))
    assert 0 < len(launches.read_text()) <= len(trials) - len(finished)
    assert all(len(list((run / trial).glob("attempt-*"))) == 1 for trial in finished)


def test_a_shallow_checkout_cannot_be_judged(hosted):
    hosted.pull_request({"AGENTS.md": BAD})
    hosted.make_shallow()
    ran = act(hosted, secrets=SECRETS)
    assert ran.results == RED, ran.log
    assert "exit status 3" in ran.log
    assert ran.summary.startswith("## headwater-gate: could not decide")
    assert "fetch-depth: 0" in ran.summary


def test_three_shards_decide_as_one_machine_does(hosted, tmp_path):
    hosted.pull_request({"AGENTS.md": BAD})
    ran = act(hosted, secrets=SECRETS, small_runners=True)
    assert ran.results == red_after_shards(3), ran.log
    assert_hurts_and_each_trial_is_paid_once(ran)
    (merged,) = ran.artifacts.glob("headwater-gate-run-*/run")
    run = ("run", "--tier", "pr", "--base", "main", "--out", tmp_path / "alone")
    alone = hosted.gate_json(*run, env=KEY, code=1)
    sharded = hosted.gate_json("grade", merged, code=None)

    def verdicts(results):
        return {(t["probe"], t["arm"], t["repetition"], t["verdict"]) for t in results["trials"]}

    # One machine stops early, and shards cannot.
    assert verdicts(alone) < verdicts(sharded)
    assert alone["headline"] == sharded["headline"]
    for key in ("decision", "rounds", "effect", "suspects"):
        assert alone["comparisons"][0][key] == sharded["comparisons"][0][key]


def test_a_lost_shard_is_no_verdict(hosted):
    hosted.on_main({"probes/gate.yml": GATE.replace("repetitions: 3", "repetitions: 2")})
    hosted.pull_request({"AGENTS.md": "Indent with tabs, please.\n"})
    ran = act(hosted, secrets=SECRETS, small_runners=True, env={"LOSE": "shard-2of2"})
    assert ran.results == red_after_shards(2), ran.log
    assert ran.outputs["decision"] == "no_verdict"
    assert "shard 2/2 is missing" in ran.comments[0]["body"]


def test_a_merge_opens_a_mining_pull_request(hosted):
    need("node")
    hosted.on_main(NODE_PROJECT)
    merge = hosted.merge_pr(12, "Fix the sum", NODE_FIX)
    hosted.merge_pr(13, "Reword", {"notes.md": "Words.\n"})
    hosted.on_main()
    body = f"It subtracts.\n```\n{HOSTILE}\nFixes #1"
    filed = {"number": 3, "title": "The sum is wrong", "body": body, "stranger": True}
    ran = act(hosted, secrets=SECRETS, merged=[(12, merge, filed)])
    assert ran.results == [("mine", "success")], ran.log
    (pull,) = ran.pulls
    assert (pull["head"], pull["base"]) == ("headwater-gate-probes", "main")
    before, prompt, after = pull["body"].split("````")
    assert before.endswith("**An outside contributor wrote it.**\n\n")
    assert HOSTILE in prompt
    assert "@octocat" not in before + after
    assert "pr-13: no-" in pull["body"]
    assert "It subtracts." in hosted.in_origin("show", f"{pull['head']}:probes/pr-12/prompt.md")
    assert not ran.commands("error")


def test_a_schedule_runs_a_campaign_into_the_ledger(hosted):
    off = (hosted.root / WORKFLOW).read_text()
    on = off.replace("# schedule:", "schedule:").replace("#   - cron", "  - cron")
    hosted.on_main({WORKFLOW: on}, event="schedule")
    ran = act(hosted, secrets=SECRETS)
    assert ran.results == [("plan", "success"), ("campaign", "success")], ran.log
    (row,) = hosted.gate_json("history", "--sync")["campaigns"]
    graded = row["present"][1]
    assert (row["decision"], row["present"][0], row["absent"]) == ("helps", graded, [0, graded])
    assert row["stale"] == []
