"""Work out what the guard compares: the index or a commit, against which earlier commits.

Every commit runs this module, so it imports little and starts git as seldom as it can.
"""

import os
import re
import subprocess
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from headwater_gate.base.errors import CannotJudge
from headwater_gate.base.git import PROBES_DIR, Repo
from headwater_gate.base.git_diff import changed_entries, empty_tree

UNREADABLE, MIXED = "unreadable", "mixed-with-corpus"
_FETCH_HISTORY = "fetch more history: `git fetch --unshallow`, or `fetch-depth: 0` in Actions"


class ChangeSet(NamedTuple):
    commit: str | None
    """The commit to check, or None for the index."""
    parents: tuple[str, ...]
    """The commits to compare with. For a branch: where it left its target, and the target's tip."""
    changed_paths: tuple[frozenset[str], ...]
    """For each parent, the paths that differ from it."""
    description: str
    regrade: bool = False
    """Whether every fixture is graded, not only those of changed probes."""
    on_disk: bool = False
    """Whether the fixtures in the working tree are graded too."""
    is_push: bool = False

    @property
    def own_paths(self) -> frozenset[str]:
        """The paths that differ from every parent, so not those that a merge only brings in."""
        return frozenset.intersection(*self.changed_paths)


def find_changes(repo: Repo, base: str | None, everything: bool) -> ChangeSet:
    """Choose what to compare, from `--base` and from how the guard was started."""
    if base is not None:
        return _branch_changes(repo, base, "HEAD")._replace(regrade=everything)
    if start := os.environ.get("PRE_COMMIT_FROM_REF"):
        end = os.environ.get("PRE_COMMIT_TO_REF", "HEAD")
        return _branch_changes(repo, start, end)._replace(regrade=everything)
    parents = next_parents(repo)
    staged = make_change_set(repo, None, parents, "the staged changes")
    staged = staged._replace(regrade=everything)
    if in_commit():
        return staged
    is_run_by_hand = not (os.environ.get("PRE_COMMIT") or os.environ.get("GITHUB_BASE_REF"))
    if is_run_by_hand:
        return staged._replace(on_disk=everything)
    if any(staged.changed_paths) or not parents:
        return staged
    # Under `pre-commit run --all-files` and in CI nothing is staged, and that must not pass.
    return _committed_changes(repo)._replace(regrade=True)


def make_change_set(
    repo: Repo, commit: str | None, parents: list[str], description: str
) -> ChangeSet:
    """Compare a commit, or the index, with each parent. Without one, every file is new."""
    distinct = tuple(dict.fromkeys(parents)) or (empty_tree(repo),)
    changed = tuple(frozenset(changed_entries(repo, parent, commit)) for parent in distinct)
    return ChangeSet(commit, distinct, changed, description)


def in_commit() -> bool:
    """Return whether this is a hook of a commit or merge. Git gives those the index's path."""
    return "GIT_INDEX_FILE" in os.environ


def next_parents(repo: Repo) -> list[str]:
    """Return the parents that the commit being made will have."""
    log = repo.text("log", "-1", "--format=@%at %H %P", "--ignore-missing", "HEAD", "--")
    if not log:
        return []
    author_date, head, *parents_of_head = log.split()
    # An amend that only rewords the message is compared with HEAD, and so passes.
    if _is_amending(author_date) and changed_entries(repo, head, None):
        if not parents_of_head and repo.is_shallow():
            return [head]  # HEAD may have a parent that this clone lacks.
        return parents_of_head
    return [head, *_commits_being_merged(repo)]


def git_path(repo: Repo, name: str) -> Path:
    """Return where git keeps one of its own files, such as `hooks` or `MERGE_HEAD`."""
    return repo.root / os.fsdecode(repo.run("rev-parse", "--git-path", name).rstrip(b"\r\n"))


def likely_default_branches(repo: Repo) -> list[str]:
    """Return one ref for each remote: its HEAD, else `main`, else `master`.

    The usual names are needed because only `git clone` records a remote's HEAD.
    """
    patterns = [f"refs/remotes/*/{name}" for name in ("HEAD", "main", "master")]
    by_remote: dict[str, str] = {}
    for ref in repo.text("for-each-ref", "--format=%(refname)", *patterns).split():
        by_remote.setdefault(ref.rpartition("/")[0], ref)
    return list(by_remote.values())


def possible_default_branches(repo: Repo) -> list[str]:
    """Return each remote's HEAD or, if this clone does not know it, all that remote's branches."""
    refs = repo.text("for-each-ref", "--format=%(refname)", "refs/remotes/").split()
    heads = [ref for ref in refs if ref.endswith("/HEAD")]
    remotes_with_head = tuple(head.removesuffix("HEAD") for head in heads)
    return heads + [ref for ref in refs if not ref.startswith(remotes_with_head)]


def _commits_being_merged(repo: Repo) -> list[str]:
    with suppress(FileNotFoundError):
        return git_path(repo, "MERGE_HEAD").read_text("ascii").split()
    # `git merge` writes MERGE_HEAD only after its hook. Until then, variables name the commits.
    names = [name for name in os.environ if name.startswith("GITHEAD_")]
    return [name.removeprefix("GITHEAD_").lower() for name in names]


def _branch_changes(repo: Repo, base: str, head: str) -> ChangeSet:
    base_tip, commit = repo.require_commit(base), repo.require_commit(head)
    fork_point = repo.text("merge-base", base_tip, commit, ok=(0, 1))
    if not fork_point:
        raise CannotJudge(f"this clone has no commit that {base} and {head} share", _FETCH_HISTORY)
    return make_change_set(repo, commit, [fork_point, base_tip], f"{head} against {base}")


def _committed_changes(repo: Repo) -> ChangeSet:
    """Return the branch's changes or, on the default branch, the last change to probes/."""
    last_change = repo.text("log", "-1", "--format=%H %P", "HEAD", "--", f"{PROBES_DIR}/").split()
    if not last_change:
        return make_change_set(repo, "HEAD", ["HEAD"], "a history without probes")
    if target := os.environ.get("GITHUB_BASE_REF"):
        return _branch_changes(repo, f"origin/{target}", "HEAD")
    defaults = likely_default_branches(repo)
    if defaults and repo.text("rev-list", "-1", "HEAD", "--not", *defaults, "--"):
        # The last in the alphabet, so that `upstream` wins over a fork's `origin`.
        return _branch_changes(repo, defaults[-1].removeprefix("refs/remotes/"), "HEAD")
    commit, *parents = last_change
    if not parents and repo.is_shallow():
        raise CannotJudge("nothing is staged, and there is no history to compare", _FETCH_HISTORY)
    return make_change_set(repo, commit, parents, f"the probes' last change, {commit[:12]}")


def _is_amending(author_date_of_head: str) -> bool:
    """Return whether this hook runs under `git commit --amend`, which git does not tell it.

    An amend keeps HEAD's author date. Only if the date matches is git's command line looked up.
    """
    if not os.environ.get("GIT_AUTHOR_DATE", "").startswith(f"{author_date_of_head} "):
        return False
    try:
        table = subprocess.run(["ps", "-Aww", "-o", "pid,ppid,args"], capture_output=True).stdout
    except OSError:
        return False
    rows = re.findall(rb"^ *(\d+) +(\d+) (.*)", table, re.MULTILINE)
    processes = {int(pid): (int(parent), line.split()) for pid, parent, line in rows}
    pid = os.getppid()
    while pid in processes:
        pid, words = processes.pop(pid)
        if b"commit" in words and words[0].endswith(b"git"):
            return b"--amend" in words
    return False
