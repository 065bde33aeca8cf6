"""No version is given out twice, whatever git did without a commit hook."""

import os
import subprocess
import sys

import pytest

from headwater_gate.base.git import Repo
from headwater_gate.guard.bump import bump_gate, bump_probe
from headwater_gate.guard.check import check
from headwater_gate.guard.install import install_hooks
from headwater_gate.guard.push import Push, check_pushes
from tests.support.sample_probes import (
    FIND,
    GATE_YML,
    INSTRUCTIONS_EDIT,
    NEW_PROBE,
    REWORDED,
    SAMPLE_FILES,
    SHARED_TESTS,
    WIDER,
    bumped,
    codes,
    deleted,
    staged,
    swap,
)

WIDER_3, REWORDED_3 = bumped(WIDER, FIND), bumped(REWORDED, FIND)
OTHER_CHECK = swap(GATE_YML, "ruff check", "flake8")


@pytest.fixture
def local(probe_repo, tmp_path):
    probe_repo.git("clone", "-q", "--bare", ".", str(tmp_path / "origin"))
    probe_repo.git("remote", "add", "origin", str(tmp_path / "origin"))
    probe_repo.git("fetch", "-q", "origin")
    probe_repo.git("remote", "set-head", "origin", "main")
    return probe_repo


def publish(project, files, branch="main"):
    commit = project.commit(files)
    project.git("push", "-q", "--no-verify", "origin", f"HEAD:refs/heads/{branch}")
    return commit


def pushing(project, branch="main"):
    return codes(check_pushes(Repo.find(project.root), [Push("HEAD", f"origin/{branch}")]))


@pytest.mark.parametrize("first, second", [(WIDER, REWORDED), (SHARED_TESTS, OTHER_CHECK)])
def test_a_reverted_version_is_not_given_out_again(probe_repo, first, second):
    path = GATE_YML if GATE_YML in first else FIND
    probe_repo.commit(bumped(first, path))
    probe_repo.git("revert", "--no-edit", "HEAD")
    assert codes(staged(probe_repo, bumped(first, path))) == []
    assert codes(staged(probe_repo, bumped(second, path))) == ["version-taken"]
    probe_repo.commit()
    repo = Repo.find(probe_repo.root)
    assert codes(check(repo, "HEAD~1")) == ["version-taken"]
    probe_repo.git("reset", "-q", "--hard", "HEAD~1")
    assert (bump_gate(repo) if path == GATE_YML else bump_probe(repo, "find")).new == 4


def test_a_version_on_the_remote_is_taken_before_it_is_merged(local):
    publish(local, WIDER_3)
    local.git("reset", "-q", "--hard", "HEAD~1")
    assert codes(staged(local, REWORDED_3)) == ["version-taken"]
    assert codes(staged(local, WIDER_3)) == []


def test_bump_goes_above_every_fetched_branch(local):
    publish(local, bumped(WIDER, FIND, by=5), "theirs")
    local.git("reset", "-q", "--hard", "HEAD~1")
    assert bump_probe(Repo.find(local.root), "find").new == 8


@pytest.mark.parametrize("was_published", [True, False])
def test_only_an_unpublished_id_may_start_again(local, was_published):
    (publish if was_published else type(local).commit)(local, NEW_PROBE)
    local.commit(dict.fromkeys(NEW_PROBE))
    found = staged(local, NEW_PROBE | {"probes/new/prompt.md": "Another task.\n"})
    assert codes(found) == ["version-taken"] * was_published


def test_a_broken_file_in_the_history_takes_no_version(probe_repo):
    for text in ("version: [\n", "version: 3\nunknown: key\n", SAMPLE_FILES[FIND]):
        probe_repo.commit({FIND: text})
    assert staged(probe_repo, WIDER_3) == []


@pytest.mark.parametrize("command", [("rebase", "main"), ("cherry-pick", "main")])
def test_two_bumps_that_git_joins_without_a_conflict(local, command):
    local.git("branch", "topic")
    publish(local, WIDER_3)
    local.git("checkout", "-q", "topic")
    local.commit(REWORDED_3)
    local.git(*command)
    assert pushing(local, "topic") in (["needs-bump"], ["version-taken"])
    bump_probe(Repo.find(local.root), "find")
    local.commit()
    assert pushing(local, "topic") == []


@pytest.mark.parametrize("branch, finding", [("main", "needs-bump"), ("topic", "version-taken")])
def test_a_published_commit_that_is_amended(local, branch, finding):
    publish(local, WIDER_3, branch)
    local.git("commit", "-q", "--amend", "-m", "Another message")
    assert pushing(local, branch) == []
    local.write(REWORDED)
    local.git("commit", "-qa", "--amend", "--no-edit")
    assert pushing(local, branch) == [finding]


@pytest.mark.parametrize("branch, found", [("main", ["version-lowered"]), ("topic", [])])
def test_only_a_topic_branch_may_drop_its_bump(local, branch, found):
    publish(local, WIDER_3, branch)
    local.git("reset", "-q", "--hard", "HEAD~1")
    assert pushing(local, branch) == found


def test_a_push_does_not_answer_for_what_it_took_from_the_default_branch(local):
    publish(local, {"code.py": "1\n"}, "topic")
    local.git("reset", "-q", "--hard", "HEAD~1")
    publish(local, WIDER | INSTRUCTIONS_EDIT | deleted("probes/fix/"))
    local.git("merge", "-q", "--no-edit", "origin/topic")
    assert pushing(local, "topic") == []


def test_a_push_may_hold_both_kinds_of_change_but_not_in_one_commit(local):
    local.commit(WIDER_3)
    local.commit(INSTRUCTIONS_EDIT)
    assert pushing(local) == []
    local.git("reset", "-q", "--soft", "HEAD~2")
    local.commit()
    assert pushing(local) == ["mixed-with-corpus"]


def test_the_hook_checks_every_branch_and_leaves_the_list_to_the_rest_of_the_hook(local):
    local.write({".git/hooks/pre-push": "#!/bin/sh\ncat > .git/seen\n"})
    (local.root / ".git/hooks/pre-push").chmod(0o755)
    install_hooks(Repo.find(local.root))
    local.git("tag", "-am", "One", "v1")
    local.git("push", "-q", "origin", "main:other", "v1")
    assert len((local.root / ".git/seen").read_text().splitlines()) == 2
    local.git("push", "-q", "origin", ":other")
    local.commit(WIDER)
    push = ["git", "push", "origin", "main~1:refs/heads/a", "main:b"]
    done = subprocess.run(push, cwd=local.root, capture_output=True, text=True)
    assert (done.returncode, "needs-bump" in done.stdout + done.stderr) == (1, True)


def test_a_remote_that_is_behind_excuses_nothing(local):
    local.git("update-ref", "refs/remotes/backup/main", "HEAD")
    publish(local, WIDER_3 | NEW_PROBE)
    local.git("revert", "--no-edit", "HEAD")
    assert pushing(local) == ["version-lowered", "probe-deleted"]
    assert pushing(local, "topic") == ["version-lowered", "probe-deleted"]


@pytest.mark.parametrize("env, code", [({}, 1), ({"GIT_EXEC_PATH": "/usr/lib/git-core"}, 0)])
def test_an_empty_list_of_branches_passes_only_if_it_comes_from_git(local, env, code):
    local.commit(WIDER)
    command = [sys.executable, "-m", "headwater_gate", "guard", "--push"]
    done = subprocess.run(command, cwd=local.root, input=b"", env=os.environ | env)
    assert done.returncode == code
