"""What is being judged: the index or a commit, against the commits that it must answer to.

Every commit runs this module, so it imports little and starts git seldom.
"""

import os
import re
import subprocess
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from headwater_gate.base.errors import CannotJudge
from headwater_gate.base.git import PROBES_DIR, Entry, Repo, nul_fields

UNREADABLE, MIXED = "unreadable", "mixed-with-corpus"
_NEEDS_HISTORY = "fetch more history: `git fetch --unshallow`, or `fetch-depth: 0` in Actions"


class ChangeSet(NamedTuple):
    commit: str | None
    """A commit, or None for the index."""
    parents: tuple[str, ...]
    """The parents; for a branch, the target's tip and the commit where it left the target."""
    changed_paths: tuple[frozenset[str], ...]
    """The paths that differ from each of the olds."""
    description: str
    regrade: bool = False
    """Whether every fixture is graded, not only those of changed probes."""
    on_disk: bool = False
    """Whether the fixtures in the working tree are graded too."""
    is_push: bool = False


def find_changes(repo: Repo, base: str | None, everything: bool) -> ChangeSet:
    if base is not None:
        return _branch(repo, base, "HEAD")._replace(regrade=everything)
    if start := os.environ.get("PRE_COMMIT_FROM_REF"):
        change_set = _branch(repo, start, os.environ.get("PRE_COMMIT_TO_REF", "HEAD"))
        return change_set._replace(regrade=everything)
    parents = next_parents(repo)
    staged = make_change_set(repo, None, parents, "the index against HEAD")._replace(
        regrade=everything
    )
    if in_commit():
        return staged
    if not (os.environ.get("PRE_COMMIT") or os.environ.get("GITHUB_BASE_REF")):
        return staged._replace(on_disk=everything)
    if any(staged.changed_paths) or not parents:
        return staged
    # `pre-commit run --all-files`, or a pull request's job: the empty diff proves nothing.
    return _committed(repo)._replace(regrade=True)


def in_commit() -> bool:
    """Git names the index to the hooks of a commit or merge."""
    return "GIT_INDEX_FILE" in os.environ


def next_parents(repo: Repo) -> list[str]:
    """The parents that the commit being made will have."""
    head = repo.text("log", "-1", "--format=@%at %H %P", "--ignore-missing", "HEAD", "--")
    if not head:
        return []
    authored, commit, *parents = head.split()
    # A reword changes no file, and a shallow clone may lack the parent: both answer to HEAD.
    if _is_amending(authored) and difference(repo, commit, None):
        return parents or ([commit] if repo.is_shallow() else [])
    # `git merge` writes MERGE_HEAD only after its hook; until then, GITHEAD_* name the others.
    merged = [name[8:].lower() for name in os.environ if name.startswith("GITHEAD_")]
    with suppress(FileNotFoundError):
        merged = git_path(repo, "MERGE_HEAD").read_text("ascii").split()
    return [commit, *merged]


def git_path(repo: Repo, name: str) -> Path:
    return repo.root / os.fsdecode(repo.run("rev-parse", "--git-path", name).rstrip(b"\r\n"))


def likely_targets(repo: Repo) -> list[str]:
    """Only `git clone` records a remote's HEAD, hence the usual names too."""
    patterns = [f"refs/remotes/*/{name}" for name in ("HEAD", "main", "master")]
    by_remote: dict[str, str] = {}
    for ref in repo.text("for-each-ref", "--format=%(refname)", *patterns).split():
        by_remote.setdefault(ref.rpartition("/")[0], ref)
    return list(by_remote.values())


def possible_defaults(repo: Repo) -> list[str]:
    """Each remote's default branch or, where this clone was not told which that is, all."""
    refs = repo.text("for-each-ref", "--format=%(refname)", "refs/remotes/").split()
    known = tuple(ref.removesuffix("HEAD") for ref in refs if ref.endswith("/HEAD"))
    return [ref for ref in refs if ref.endswith("/HEAD") or not ref.startswith(known)]


def difference(repo: Repo, old: str, new: str | None, *pathspecs: str) -> dict[str, Entry]:
    """Each path that differs, with its new entry."""
    command = ["diff-tree", "-r"] if new else ["diff-index", "--cached", "--ita-invisible-in-index"]
    # Some editors commit with literal pathspecs, and a hook inherits that.
    magic = {"GIT_LITERAL_PATHSPECS": "0"}
    output = repo.run(*command, "-z", old, *([new] if new else []), "--", *pathspecs, env=magic)
    fields = nul_fields(output)
    found = {}
    for record, path in zip(fields[::2], fields[1::2], strict=True):
        _, mode, _, oid, status = record.split()
        if status == "U":
            raise CannotJudge("this file has a conflict", "resolve it and `git add` it", file=path)
        found[path] = Entry(mode, oid)
    return found


@cache
def empty_tree(repo: Repo) -> str:
    return repo.text("hash-object", "-t", "tree", "--stdin")


def make_change_set(repo: Repo, new: str | None, olds: list[str], name: str) -> ChangeSet:
    distinct = tuple(dict.fromkeys(olds)) or (empty_tree(repo),)
    return ChangeSet(
        new, distinct, tuple(frozenset(difference(repo, o, new)) for o in distinct), name
    )


def _branch(repo: Repo, base: str, head: str) -> ChangeSet:
    tip, new = repo.require_commit(base), repo.require_commit(head)
    if not (fork := repo.text("merge-base", tip, new, ok=(0, 1))):
        raise CannotJudge(f"this clone has no commit that {base} and {head} share", _NEEDS_HISTORY)
    return make_change_set(repo, new, [fork, tip], f"{head} against {base}")


def _committed(repo: Repo) -> ChangeSet:
    """The branch against its target; on the target itself, the shelf's last change."""
    last = repo.text("log", "-1", "--format=%H %P", "HEAD", "--", f"{PROBES_DIR}/").split()
    if not last:
        return make_change_set(repo, "HEAD", ["HEAD"], "a history without a shelf")
    if target := os.environ.get("GITHUB_BASE_REF"):
        return _branch(repo, f"origin/{target}", "HEAD")
    targets = likely_targets(repo)
    if targets and repo.text("rev-list", "-1", "HEAD", "--not", *targets, "--"):
        return _branch(repo, targets[-1].removeprefix("refs/remotes/"), "HEAD")
    commit, *parents = last
    if not parents and repo.is_shallow():
        raise CannotJudge("nothing is staged, and there is no history to compare", _NEEDS_HISTORY)
    return make_change_set(repo, commit, parents, f"the shelf's last change, {commit[:12]}")


def _is_amending(authored: str) -> bool:
    """Git does not tell a hook. An amend keeps HEAD's date, and git's command line settles it."""
    if not os.environ.get("GIT_AUTHOR_DATE", "").startswith(f"{authored} "):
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
