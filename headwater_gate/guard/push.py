"""The pre-push hook. Rebase, cherry-pick and revert make commits that no commit hook sees."""

import os
import sys
from typing import NamedTuple

from headwater_gate.base.finding import Finding
from headwater_gate.base.git import PROBES_DIR, Repo
from headwater_gate.guard.changes import MIXED, likely_default_branches, make_change_set
from headwater_gate.guard.check import check_changes


class Push(NamedTuple):
    local: str
    remote: str
    """What the remote holds now. This clone may lack it, and a new branch has none."""


def requested_pushes() -> list[Push]:
    """Return the branches that git or pre-commit names to the hook, or else the current branch."""
    env = os.environ
    if env.get("PRE_COMMIT"):
        local = env.get("PRE_COMMIT_TO_REF") or env.get("PRE_COMMIT_LOCAL_BRANCH", "HEAD")
        return [Push(local, env.get("PRE_COMMIT_FROM_REF", "@{upstream}"))]
    listed = "" if sys.stdin.isatty() else os.fsdecode(sys.stdin.buffer.read())
    pushes = []
    for line in listed.splitlines():
        # Git writes: local ref, local commit, remote ref, remote commit.
        if len(words := line.split()) >= 4:
            pushes.append(Push(local=words[-3], remote=words[-1]))
    # Git lists no branch when all are up to date. It sets this variable for every hook.
    if pushes or "GIT_EXEC_PATH" in env:
        return pushes
    return [Push("HEAD", "@{upstream}")]


def check_pushes(repo: Repo, pushes: list[Push]) -> list[Finding]:
    findings = []
    for push in pushes:
        findings += _check_push(repo, push)
    return list(dict.fromkeys(findings))


def _check_push(repo: Repo, push: Push) -> list[Finding]:
    """Check versions on the push as a whole, so that one more commit can correct them."""
    commit = repo.commit(push.local)
    if not commit:  # The push deletes a branch.
        return []
    published = _published_commits(repo, commit, repo.commit(push.remote))
    whole_push = make_change_set(repo, commit, published, "the push")._replace(is_push=True)
    findings = [finding for finding in check_changes(repo, whole_push) if finding.code != MIXED]
    return findings + _mixed_commits(repo, commit, published)


def _published_commits(repo: Repo, commit: str, replaced: str | None) -> list[str]:
    """Return what to compare a push with: the commit that it replaces, and its fork points."""
    published = [replaced] if replaced else []
    published += _fork_points(repo, commit, replaced)
    if published:
        return published
    listed = repo.text("rev-list", "--boundary", commit, "--not", "--remotes", "--").split()
    return [line.removeprefix("-") for line in listed if line.startswith("-")]


def _fork_points(repo: Repo, commit: str, replaced: str | None) -> list[str]:
    """Return where the commit left the default branches. Their changes are not the push's own."""
    points = []
    for branch in likely_default_branches(repo):
        if replaced and repo.commit(branch) == replaced:
            points.append(replaced)
        else:
            points += repo.text("merge-base", branch, commit, ok=(0, 1, 128)).split()
    if len(points) < 2:
        return points
    # Keep only the latest. Otherwise a remote that is behind would excuse a return to its state.
    return repo.text("merge-base", "--independent", *points).split()


def _mixed_commits(repo: Repo, tip: str, published: list[str]) -> list[Finding]:
    """Find the commits that change both instructions and probes. A whole push may change both."""
    if not published:  # A first push may hold years of commits from before the guard.
        return []
    unpublished = (tip, "--not", "--remotes", *published)
    commits = repo.text("rev-list", "--full-history", *unpublished, "--", f"{PROBES_DIR}/")
    findings = []
    for commit in commits.split():
        parents = repo.text("rev-parse", f"{commit}^@").split()
        for finding in check_changes(repo, make_change_set(repo, commit, parents, commit)):
            if finding.code == MIXED:
                fix = f"split commit {commit[:12]} in two, with `git rebase -i {commit[:12]}~`"
                findings.append(finding._replace(fix=fix))
    return findings
