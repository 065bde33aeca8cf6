"""Add campaign results to the ledger's branch, and keep that branch in step with the remote."""

import json
import time

from headwater_gate.base.errors import CannotJudge
from headwater_gate.base.git import REGULAR, GitError, Repo
from headwater_gate.base.git_commands import Git, Login, open_git
from headwater_gate.store.ledger import (
    BRANCH,
    FETCHED_REF,
    LOCAL_REF,
    REMOTE,
    RunSummary,
    ledger_files,
    ledger_tips,
)

# Losing a race against another job's push does not count as a failure.
_MOST_FAILED_PUSHES = 3


def record(repo: Repo, campaign: RunSummary, login: Login | None = None) -> None:
    """Commit a result to the local branch. The working tree and the index are left alone."""
    content = json.dumps(campaign.as_json()).encode() + b"\n"
    oid = repo.text("hash-object", "-w", "--stdin", stdin=content)
    added = {f"{campaign.id}.json": oid}
    _update_branch(repo, open_git(repo, login), added, f"Record the campaign {campaign.id}")


def sync(repo: Repo, login: Login | None = None) -> None:
    """Fetch the branch and push what is new. If someone else pushes first, merge and try again."""
    git = open_git(repo, login)
    failures = 0
    remote_tip = _fetch(repo, git)
    while _update_branch(repo, git, {}, "Merge ledgers") != remote_tip:
        try:
            git.push(REMOTE, f"{LOCAL_REF}:{LOCAL_REF}", quiet=True, no_verify=True)
            return
        except GitError as error:
            time.sleep(failures)
            previous_tip, remote_tip = remote_tip, _fetch(repo, git)
            if remote_tip == previous_tip:
                failures += 1
            if failures == _MOST_FAILED_PUSHES:
                fix = f"allow pushes to the branch {BRANCH} (`contents: write` in Actions)"
                raise CannotJudge(f"the ledger was not pushed: {error.cause}", fix) from None


def _fetch(repo: Repo, git: Git) -> str | None:
    """Return the remote branch's commit, or None if the remote has no ledger yet."""
    if not git.ls_remote(REMOTE, LOCAL_REF):
        return None
    git.fetch(REMOTE, f"+{LOCAL_REF}:{FETCHED_REF}", quiet=True, no_tags=True)
    return repo.commit(FETCHED_REF)


def _update_branch(repo: Repo, git: Git, added: dict[str, str], message: str) -> str | None:
    """Make the local branch hold its own files, the fetched ones and `added`. Return its commit."""
    previous, tips = repo.commit(LOCAL_REF), ledger_tips(repo)
    if not (tips or added):
        return None
    files = ledger_files(repo, tips)
    if len(tips) == 1 and added.keys() <= files.keys():
        commit = tips[0]
    else:
        entries = [f"{REGULAR} blob {oid}\t{name}\0" for name, oid in (added | files).items()]
        tree = repo.text("mktree", "-z", stdin="".join(entries).encode())
        commit = git.commit_tree(tree, m=message, p=tips)
    git.update_ref(LOCAL_REF, commit, previous or "")
    return commit
