"""A run that is out of time stops between trials, and a re-run goes on from there."""

import json

import pytest

from tests.support.actions import AGENT, BAD, GATE

BOTH = '["1/2", "2/2"]'
NO_TIME = "0.000001"


@pytest.fixture
def launches(hosted, tmp_path):
    """Opens a harmful pull request, and counts how often its agent has been started."""
    log = tmp_path / "launches"
    log.touch()
    counting = json.dumps(f"echo >>{log}; {AGENT}")
    hosted.on_main({"probes/gate.yml": GATE.replace(json.dumps(AGENT), counting)})
    hosted.pull_request({"AGENTS.md": BAD})
    return lambda: len(log.read_text())


def test_a_run_that_is_out_of_time_is_red_and_goes_on_in_a_re_run(hosted, github, launches):
    stopped = hosted.action(github, max_minutes=NO_TIME, code=3)
    assert (stopped.outputs["decision"], launches()) == ("no_verdict", 0)
    assert "Re-run all jobs" in github.comments[0]["body"]
    assert hosted.action(github, attempt=2, code=1).outputs["decision"] == "hurts"


def test_deleting_the_comment_still_measures_afresh(hosted, github, launches):
    hosted.action(github, code=1)
    first = launches()
    github.comments.clear()
    hosted.action(github, attempt=2, code=1)
    assert launches() == first
    github.comments.clear()
    hosted.action(github, code=1)
    assert launches() > first


def test_finished_trials_are_reused_after_the_base_branch_has_moved(hosted, github, launches):
    hosted.action(github, code=1)
    paid = launches()
    # This leaves the run as a cancelled one is left: its trials are saved, and its result is not.
    github.comments.clear()
    hosted.on_main({"app.txt": "the base has moved on\n"})
    hosted.pull_request({"AGENTS.md": BAD})
    assert hosted.action(github, attempt=2, code=1).outputs["decision"] == "hurts"
    assert launches() == paid


def test_no_trial_of_a_shard_or_of_the_final_job_is_paid_for_twice(hosted, github, launches):
    def shard(name, **given):
        return hosted.action(github, "shard", shard=name, **given).outputs["upload"]

    arrived = [shard("1/2"), shard("2/2", max_minutes=NO_TIME, code=3)]
    final = hosted.action(github, shards=BOTH, arrived=arrived, code=3)
    assert "shard 2/2 did not finish" in final.summary
    assert launches() == 12

    arrived = [shard("1/2", attempt=2), shard("2/2", attempt=2)]
    assert launches() == 24
    hosted.action(github, shards=BOTH, arrived=arrived, attempt=2, code=1)
    paid = launches()
    github.comments.clear()
    final = hosted.action(github, shards=BOTH, arrived=arrived, attempt=3, code=1)
    assert (launches(), float(final.outputs["spend"])) == (paid, 0.25 * paid)
