import os
from dataclasses import replace

import pytest

from headwater_gate.base.git import Repo
from headwater_gate.github.client import ATTEMPTS, GitHubError, connect, repository_at
from tests.support.github import READ_ONLY_TOKEN, REPOSITORY, TOKEN

COMMENTS = "pullRequest(number: 1) { comments(first: 1) { nodes { body } } }"
EXHAUSTED = {"x-ratelimit-remaining": 0, "x-ratelimit-reset": 1300}


@pytest.mark.parametrize(
    ("address", "name"),
    [
        ("https://github.com/a/b.js.git", "a/b.js"),
        ("https://user:secret@GitHub.com/a/b/", "a/b"),
        ("git@github.com:12/b.git", "12/b"),
        ("ssh://git@ssh.github.com:443/a/b", "a/b"),
        ("https://github.com.example.invalid/a/b", None),
        ("https://example.invalid/github.com/a/b", None),
        ("/srv/a/b", None),
    ],
)
def test_an_address_names_a_repository_only_on_github(address, name):
    assert repository_at(address) == name


def fake_gh(tmp_path, monkeypatch, script):
    program = tmp_path / "bin/gh"
    program.parent.mkdir()
    program.write_text(f"#!/bin/sh\n{script}\n")
    program.chmod(0o755)
    monkeypatch.setenv("PATH", f"{program.parent}{os.pathsep}{os.environ['PATH']}")


def test_a_gh_login_serves_and_upstream_comes_first(server, project, tmp_path, monkeypatch):
    monkeypatch.delenv("GITHUB_TOKEN")
    monkeypatch.delenv("GITHUB_GRAPHQL_URL")
    fake_gh(tmp_path, monkeypatch, f"echo {TOKEN}")
    project.git("remote", "add", "origin", "git@github.com:someone/fork.git")
    project.git("remote", "add", "upstream", f"https://github.com/{REPOSITORY}")
    github = connect(Repo.find(project.root))
    assert github.query("", COMMENTS) == {"pullRequest": {"comments": {"nodes": []}}}
    assert TOKEN not in repr(github)


def test_no_token_means_no_client(server, project, tmp_path, monkeypatch):
    monkeypatch.delenv("GITHUB_TOKEN")
    fake_gh(tmp_path, monkeypatch, "echo not logged in; exit 1")
    assert connect(Repo.find(project.root)) is None


def test_a_remote_elsewhere_means_no_client(server, project, monkeypatch):
    monkeypatch.delenv("GITHUB_REPOSITORY")
    project.git("remote", "add", "origin", "https://example.invalid/a/b.git")
    assert connect(Repo.find(project.root)) is None


@pytest.mark.parametrize(
    ("answer", "wait"),
    [
        ((403, {"retry-after": 7}, {}), 7),
        ((429, EXHAUSTED, {}), 301),
        ((200, EXHAUSTED, {"errors": [{"type": "RATE_LIMITED", "message": "Slow down"}]}), 301),
        ((403, {}, {"message": "You have exceeded a secondary rate limit"}), 60),
    ],
)
def test_a_rate_limit_is_waited_out(server, client, waits, notes, answer, wait):
    server.interruptions.append(answer)
    assert client.query("", COMMENTS)["pullRequest"]
    assert waits == [wait]
    assert notes == [f"GitHub's rate limit is reached: waiting {wait} s"]


def test_the_last_allowed_request_is_not_a_limit(server, client, waits):
    server.interruptions.append((200, EXHAUSTED, {"data": {"repository": {"a": "rate limit"}}}))
    assert client.query("", COMMENTS) == {"a": "rate limit"}
    assert not waits


def test_a_limit_that_never_lifts_is_an_error(server, client, waits):
    server.interruptions += [(429, {}, {})] * ATTEMPTS
    with pytest.raises(GitHubError, match="still exceeded"):
        client.query("", COMMENTS)
    assert waits == [60, 120, 180]


def test_a_read_is_repeated_after_a_fault_but_a_creation_is_not(server, client, waits):
    server.interruptions += [(503, {}, "<html>"), (502, {}, "<html>")]
    assert client.rest("GET", "pulls?head=example:x") == []
    server.interruptions.append((503, {}, "<html>"))
    with pytest.raises(GitHubError, match="503"):
        client.rest("POST", "issues/1/comments", {"body": "Hello"})
    assert not server.comments


def test_refusals_name_their_fix(server, client, waits):
    with pytest.raises(GitHubError, match=r"(?s)401.*renew the token"):
        replace(client, token="expired").query("", COMMENTS)
    with pytest.raises(GitHubError, match=r"(?s)403.*permissions"):
        replace(client, token=READ_ONLY_TOKEN).rest("POST", "pulls", {})
    with pytest.raises(GitHubError, match="Could not resolve"):
        replace(client, repository="example/other").query("", COMMENTS)
    server.interruptions.append((200, {}, "<html>Sign in to the network</html>"))
    with pytest.raises(GitHubError, match="Sign in"):
        client.query("", COMMENTS)
    assert not waits


def test_a_server_that_is_gone_is_an_error(server, client, waits):
    server.__exit__()
    with pytest.raises(GitHubError, match="cannot reach"):
        client.query("", COMMENTS)


def test_the_loopback_server_rejects_what_the_schema_lacks(server, client):
    with pytest.raises(GitHubError, match="Cannot query field"):
        client.query("", "pullRequest(number: 1) { mergeMethod }")
    assert server.invalid.pop()
