import os

import pytest

from headwater_gate.base.git import GitError, Repo
from headwater_gate.base.git_commands import Login, open_git


def test_a_hook_s_variables_do_not_send_scratch_commits_to_the_user(project, tmp_path, monkeypatch):
    head = project.commit({"a.txt": "a"})
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    with monkeypatch.context() as hook:
        hook.setenv("GIT_DIR", str(project.root / ".git"))
        git = open_git(Repo.scratch(scratch))
        git.init()
        git.commit(message="Ours", allow_empty=True)
        assert git.log(format="%an %s") == "headwater-gate Ours"
        assert "GIT_DIR" in os.environ
    assert project.git("rev-parse", "HEAD") == head


def test_our_settings_and_the_login_apply_and_are_not_written_to_disk(project):
    login = Login("https://git.invalid", "dummy-token", "bot", "bot@invalid")
    git = open_git(Repo.find(project.root), login)
    assert git.config("gc.auto") == "0"
    for address in ("git@git.invalid:a/b", "ssh://git@git.invalid/a/b"):
        assert git.ls_remote(address, get_url=True) == "https://git.invalid/a/b"
    assert "git.invalid" not in (project.root / ".git/config").read_text()
    assert "dummy-token" not in repr(login)


def test_a_failure_is_our_own_error_with_git_s_words(project):
    with pytest.raises(GitError, match=r"git checkout: .*no-such-branch"):
        open_git(Repo.find(project.root)).checkout("no-such-branch")
