"""Mining with a token, against a GitHub on loopback."""

import pytest

from headwater_gate.base.git import Repo
from headwater_gate.base.progress import ProgressDisplay
from headwater_gate.guard.check import check
from headwater_gate.mine.mining import mine
from headwater_gate.mine.prompts import description_in
from tests.support.github import LoopbackGitHub, issue
from tests.support.mining import TITLE, mined, probe_of, squash, start_shop

FILED = "A cart with two pens shows the price of only one of them."
LATER = "2015-01-01T00:00:00Z"


@pytest.fixture
def shop(project):
    return start_shop(project)


@pytest.fixture
def github(monkeypatch):
    with LoopbackGitHub() as server:
        for name, value in server.env.items():
            monkeypatch.setenv(name, value)
        yield server


def test_the_prompt_is_every_issue_as_it_read_before_the_fix(shop, github):
    issues = [
        issue(7, "Wrong total", FILED, edits=[(LATER, "Solved by total = 1")], stranger=True),
        issue(8, "Wrong receipt", "The same as #7"),
        issue(9, "Filed after the fix", "Set it to one.", created=LATER),
    ]
    github.merged(1, [squash(shop, 1)], title="Set it", body="I set total.", issues=issues)
    mined(shop)
    probe = probe_of(shop, 1)
    assert description_in(probe.prompts[0]).split("\n\n")[1:] == [
        "Wrong total",
        FILED,
        "Wrong receipt",
        "The same as [link]",
    ]
    assert (probe.mined.prompt_from, probe.mined.stranger, probe.mined.flags) == ("issue", True, {})


def test_without_an_issue_the_pull_requests_text_is_used_and_flagged(shop, github):
    github.merged(1, [squash(shop, 1)], title="Add up", body=f"{FILED}\n\n    total = 1\n")
    mined(shop)
    known = probe_of(shop, 1).mined
    assert (known.prompt_from, known.stranger) == ("pull_request", False)
    assert "written-after-fix" in known.flags


def test_a_rebase_merge_gets_its_true_base(shop, github):
    before = squash(shop, 1)
    github.merged(1, [before], proposed=3)
    commits = [
        shop.commit({"src/shop.py": "total = 2\n"}, "Most of the fix"),
        shop.commit({"src/tax.py": ""}, "The rest (#50)"),
        shop.commit({"tests/test_2.py": "import shop\ndef test_it(): assert shop.total > 1\n"}),
    ]
    github.merged(2, commits, proposed=4)
    shop.commit({"README.md": "Hello"}, "Pushed directly")
    found = mined(shop)
    assert {pr: outcome.status for pr, outcome in found.items()} == {2: "valid", 1: "valid"}
    assert (probe_of(shop, 2).base, probe_of(shop, 2).reference) == (before, commits[-1])
    assert found[2].source_files == ("src/shop.py", "src/tax.py")
    assert found[1].change.base == shop.git("rev-parse", f"{before}^")


class Notes(ProgressDisplay):
    def __init__(self, said):
        self.note = said.append


def test_unedited_prompts_are_upgraded_once_with_a_bump(shop, github, monkeypatch):
    for number in (1, 2, 3):
        github.merged(number, [squash(shop, number)], issues=[issue(9, "Wrong total", FILED)])
    with monkeypatch.context() as tokenless:
        tokenless.delenv("GITHUB_TOKEN")
        said = []
        mine(Repo.find(shop.root), progress=Notes(said))
    assert "No GitHub token" in said[0]
    shop.commit({"probes/pr-2/prompt.md": "My own words.\n"})
    assert {pr for pr, outcome in mined(shop, limit=1).items() if outcome.upgraded} == {1, 3}
    assert not any(outcome.upgraded for outcome in mined(shop).values())
    probes = [probe_of(shop, number) for number in (1, 2)]
    assert [(p.version, FILED in p.prompts[0]) for p in probes] == [(2, True), (1, False)]
    shop.git("add", "-A")
    assert check(Repo.find(shop.root)) == []


def test_mining_goes_on_when_github_refuses(shop, github, monkeypatch):
    github.merged(1, [squash(shop, 1)], issues=[issue(9, "Wrong total", FILED)])
    monkeypatch.setenv("GITHUB_TOKEN", "expired")
    said = []
    mine(Repo.find(shop.root), progress=Notes(said))
    assert "Going on without GitHub" in said[0]
    assert TITLE in probe_of(shop, 1).prompts[0]
