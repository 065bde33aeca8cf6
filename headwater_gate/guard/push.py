"""What a push would publish. Rebase, cherry-pick and revert make commits that no hook sees."""

import os
import sys
from typing import NamedTuple

from headwater_gate.base.finding import Finding
from headwater_gate.base.git import PROBES_DIR, Repo
from headwater_gate.guard.changes import MIXED, likely_targets, make_change_set
from headwater_gate.guard.check import check_changes


class Push(NamedTuple):
    local: str
    remote: str
    """What the remote holds now. This clone may lack it, and a new branch has none."""


def requested_pushes() -> list[Push]:
    """The branches that git or pre-commit names to the hook. By hand: the current branch."""
    env = os.environ
    if env.get("PRE_COMMIT") or sys.stdin.isatty():
        local = env.get("PRE_COMMIT_TO_REF") or env.get("PRE_COMMIT_LOCAL_BRANCH", "HEAD")
        return [Push(local, env.get("PRE_COMMIT_FROM_REF", "@{upstream}"))]
    # Git writes: local ref, local commit, remote ref, remote commit.
    lines = [line.split() for line in os.fsdecode(sys.stdin.buffer.read()).splitlines()]
    return [Push(words[-3], words[-1]) for words in lines if len(words) >= 4]


def check_pushes(repo: Repo, pushes: list[Push]) -> list[Finding]:
    findings = [finding for push in pushes for finding in _check_push(repo, push)]
    return list(dict.fromkeys(findings))


def _check_push(repo: Repo, push: Push) -> list[Finding]:
    """Versions are judged on the whole push, so that one more commit can mend them."""
    new = repo.commit(push.local)
    if not new:  # The push deletes a branch.
        return []
    olds = _published_starts(repo, new, repo.commit(push.remote))
    whole = make_change_set(repo, new, olds, "the push")._replace(is_push=True)
    findings = [finding for finding in check_changes(repo, whole) if finding.code != MIXED]
    return findings + _mixed_commits(repo, new, olds)


def _published_starts(repo: Repo, new: str, remote: str | None) -> list[str]:
    """What the push replaces, and where it left the default branch, whose changes are not its."""
    starts = [remote] if remote else []
    for target in likely_targets(repo):
        if repo.commit(target) != remote:
            starts += repo.text("merge-base", target, new, ok=(0, 1, 128)).split()
    if starts:
        return starts
    unpublished = repo.text("rev-list", "--boundary", new, "--not", "--remotes", "--").split()
    return [commit.removeprefix("-") for commit in unpublished if commit.startswith("-")]


def _mixed_commits(repo: Repo, new: str, olds: list[str]) -> list[Finding]:
    """A push may change both instructions and probes, but none of its commits may."""
    if not olds:  # A first push may hold years of commits from before the guard.
        return []
    unpublished = (new, "--not", "--remotes", *olds)
    findings = []
    for commit in repo.text(
        "rev-list", "--full-history", *unpublished, "--", f"{PROBES_DIR}/"
    ).split():
        parents = repo.text("rev-parse", f"{commit}^@").split()
        for finding in check_changes(repo, make_change_set(repo, commit, parents, commit)):
            if finding.code == MIXED:
                fix = f"split commit {commit[:12]} in two, with `git rebase -i {commit[:12]}~`"
                findings.append(finding._replace(fix=fix))
    return findings
