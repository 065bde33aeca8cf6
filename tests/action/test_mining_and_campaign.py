from base64 import b64encode

import pytest

from headwater_gate.action.mining import BRANCH
from tests.support.actions import GATE, KEY, NODE_FIX, NODE_PROJECT
from tests.support.github import READ_ONLY_TOKEN, REPOSITORY, TOKEN
from tests.support.tools import need

PROMPT = "probes/pr-12/prompt.md"


@pytest.fixture
def merged(hosted):
    need("node")
    hosted.on_main(NODE_PROJECT)
    hosted.merge_pr(12, "Make the sum add its arguments", NODE_FIX)
    hosted.on_main()
    return hosted


def fresh_runner(hosted):
    hosted.on_main()
    hosted.git("clean", "-qfd")


def test_one_pull_request_is_updated_and_keeps_what_people_pushed(merged, github):
    merged.action(github, "mine")
    fresh_runner(merged)
    merged.git("checkout", "-q", f"origin/{BRANCH}")
    edited = merged.commit({PROMPT: "A person's wording.\n"})
    merged.git("push", "-q", "origin", f"HEAD:{BRANCH}")
    fresh_runner(merged)
    merged.action(github, "mine")
    assert merged.in_origin("rev-parse", BRANCH) == edited

    fresh_runner(merged)
    test = NODE_FIX["test/sum.test.js"].replace("sum(1, 2)", "sum(3)")
    fix = {"sum.js": "exports.sum = (a, b = 0) => a + b;\n", "test/one.test.js": test}
    merged.merge_pr(14, "Let the sum take one argument", fix)
    merged.on_main()
    merged.action(github, "mine")
    (pull,) = github.pulls
    assert "A person's wording." in pull["body"]
    assert "### `pr-14`" in pull["body"]
    assert merged.in_origin("show", f"{BRANCH}:{PROMPT}") == "A person's wording."
    offered = merged.in_origin("diff", "--name-only", f"main...{BRANCH}").split()
    assert {path.split("/")[0] for path in offered} == {"probes"}

    fresh_runner(merged)
    merged.git("fetch", "-q")
    merged.git("merge", "-q", "--squash", f"origin/{BRANCH}")
    merged.commit(message="Add probes")
    pull["state"] = "merged"
    merged.on_main()
    assert "no new probe" in merged.action(github, "mine").summary
    assert len(github.pulls) == 1


def test_a_token_that_may_not_open_pull_requests_names_the_setting(merged, github):
    called = merged.action(github, "mine", token=READ_ONLY_TOKEN, code=3)
    assert "Allow GitHub Actions to create" in called.summary


def test_a_broken_environment_is_not_taken_for_nothing_to_mine(merged, github):
    merged.on_main({"probes/gate.yml": f"{GATE}tests: {{setup: exit 1}}\n"})
    assert "pr-12: broken-environment" in merged.action(github, "mine", code=3).summary


def test_mining_a_shallow_checkout_names_the_remedy(merged, github):
    merged.make_shallow()
    assert "fetch-depth: 0" in merged.action(github, "mine", code=3).summary
    assert not github.pulls


def test_a_campaign_without_its_secret_spends_and_records_nothing(hosted, github):
    hosted.on_main(event="schedule")
    assert "Nothing was measured" in hosted.action(github, "campaign", env={}, code=3).summary
    assert hosted.in_origin("branch", "--list", "*ledger") == ""


def test_a_ledger_that_cannot_be_pushed_fails_and_keeps_the_report(hosted, github):
    hosted.on_main(event="workflow_dispatch")
    server = github.env["GITHUB_API_URL"].removesuffix("/api/v3")
    hosted.git("remote", "set-url", "origin", f"{server}/{REPOSITORY}")
    hosted.git("config", f"http.{server}/.extraheader", "Authorization: left by the checkout")
    called = hosted.action(github, "campaign", env={**KEY, "GITHUB_SERVER_URL": server}, code=3)
    assert github.tokens == [f"Basic {b64encode(f'x-access-token:{TOKEN}'.encode()).decode()}"]
    assert called.outputs["decision"] == "helps"
    assert "history --add" in called.summary
    assert "To repeat this run" in called.summary
