"""Who can let an unmeasured change pass, and what a waiver does not cover."""

import pytest

from tests.support.actions import BAD, WAIVER
from tests.support.github import BOT, READ_ONLY_TOKEN

HARMFUL = {"AGENTS.md": BAD}


@pytest.mark.parametrize(
    ("labellers", "code"),
    [
        (["triager", "maintainer"], 0),
        (["maintainer", "triager"], 3),
        ([BOT], 3),
        ([None], 3),
    ],
)
def test_the_last_to_add_the_label_must_have_write_access(hosted, github, labellers, code):
    hosted.pull_request(HARMFUL, labels=[WAIVER.upper()])
    github.labellings = [(WAIVER.upper(), login) for login in labellers] + [("bug", "maintainer")]
    called = hosted.action(github, label="measure", code=code)
    said = "not added by a person with write access" if code else "`maintainer` waived this"
    assert said in called.summary
    assert said in github.comments[0]["body"]
    assert not called.ran_trials


def test_a_waiver_does_not_cover_what_a_fork_pushes_later(hosted, github):
    github.labellings = [(WAIVER, "maintainer")]
    hosted.pull_request(HARMFUL, fork=True)
    hosted.add_label(WAIVER)
    hosted.action(github, token=READ_ONLY_TOKEN)
    assert "did not say who added it" in hosted.action(github, token="expired", code=3).summary

    hosted.pull_request({"AGENTS.md": "Something else.\n"}, fork=True, labels=[WAIVER])
    assert "add it again" in hosted.action(github, token=READ_ONLY_TOKEN, code=3).summary


def test_a_waiver_does_not_cover_a_change_that_hurts(hosted, github):
    github.labellings = [(WAIVER, "maintainer")]
    hosted.pull_request(HARMFUL, labels=[WAIVER])
    assert hosted.action(github, code=1).ran_trials
    assert hosted.action(github, label="measure", code=1).outputs["decision"] == "hurts"
