import json
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from headwater_gate.base.errors import BadInput, CannotJudge
from headwater_gate.base.git import Repo
from headwater_gate.store import ledger, ledger_branch
from tests.support.repos import Project

FORMAT_1 = Path(__file__).with_name("ledger-format-1")


def campaign(name):
    stored = json.loads((FORMAT_1 / "a1.json").read_bytes())
    return ledger.RunSummary.model_validate(stored | {"id": name})


def ids(repo):
    return [each.id for each in ledger.read_ledger(repo)]


@pytest.fixture
def origin(tmp_path):
    subprocess.run(["git", "init", "-q", "--bare", tmp_path / "origin"], check=True)
    return tmp_path / "origin"


def clone(origin, name):
    project = Project(origin.parent / name)
    project.git("remote", "add", "origin", str(origin))
    return Repo.find(project.root)


def refuse_pushes_to(origin, branch):
    hook = origin / "hooks/update"
    hook.write_text(
        f'#!/bin/sh\n[ "$1" != refs/heads/{branch} ] || {{ echo protected; exit 1; }}\n'
    )
    hook.chmod(0o755)


def test_concurrent_pushes_lose_nothing_and_leave_a_protected_branch_alone(origin):
    refuse_pushes_to(origin, "main")
    repos = [clone(origin, f"runner{n}") for n in range(5)]
    for number, repo in enumerate(repos):
        ledger_branch.record(repo, campaign(f"c{number}"))
    with ThreadPoolExecutor(len(repos)) as pool:
        list(pool.map(ledger_branch.sync, repos))
    reader = clone(origin, "reader")
    ledger_branch.sync(reader)
    assert ids(reader) == ["c0", "c1", "c2", "c3", "c4"]


def test_a_run_is_recorded_once_and_the_checkout_is_untouched(project):
    head = project.commit({"a.txt": "a"})
    repo = Repo.find(project.root)
    for name in ("a1", "b2", "a1"):
        ledger_branch.record(repo, campaign(name))
    assert ids(repo) == ["a1", "b2"]
    assert project.git("rev-list", "--count", ledger.BRANCH) == "2"
    assert (project.git("rev-parse", "HEAD"), project.git("status", "--short")) == (head, "")


def test_a_rejected_push_names_its_fix_and_keeps_the_result(origin, monkeypatch):
    monkeypatch.setattr(ledger_branch, "_MOST_FAILED_PUSHES", 2)
    refuse_pushes_to(origin, ledger.BRANCH)
    repo = clone(origin, "runner")
    ledger_branch.record(repo, campaign("a1"))
    with pytest.raises(CannotJudge, match=r"(?s)protected.*contents: write"):
        ledger_branch.sync(repo)
    assert ids(repo) == ["a1"]


def test_an_empty_ledger_syncs_to_nothing(origin):
    repo = clone(origin, "runner")
    ledger_branch.sync(repo)
    assert ids(repo) == []


@pytest.mark.parametrize(
    ("content", "message"),
    [('{"format": 3, "new": 1}', "upgrade"), ("{", "restore or remove"), ("[]", "restore")],
)
def test_a_newer_or_damaged_entry_is_named(project, content, message):
    project.commit({"ff.json": content, "README.md": "Not an entry."})
    project.git("branch", ledger.BRANCH)
    with pytest.raises(BadInput, match=rf"(?s)ledger:ff\.json.*{message}"):
        ledger.read_ledger(Repo.find(project.root))
