"""Read the changes that were merged into a history, from git alone."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from typing import NamedTuple

from headwater_gate.base.errors import CannotJudge
from headwater_gate.base.git import Repo
from headwater_gate.mine.merge_messages import is_branch_merge, is_main_branch, read_message


class Commit(NamedTuple):
    id: str
    parents: list[str]
    by_github: bool
    """GitHub committed it, so a number in its subject is its pull request's and not an issue's."""
    message: str


class MergedChange(NamedTuple):
    """One change as it arrived on a branch: `base` is the tree just before, `merge` just after."""

    pr: int | None
    base: str
    merge: str
    text: str
    """The title, and what the merge or the squash says beneath it."""
    inner: tuple[Commit, ...] = ()
    """The commits that it brought, oldest first."""
    joins_branches: bool = False

    @property
    def title(self) -> str:
        return self.text.partition("\n")[0]

    @property
    def name(self) -> str:
        return f"pr-{self.pr}" if self.pr else f"commit-{self.merge[:10]}"

    @property
    def messages(self) -> list[str]:
        return [self.text, *(commit.message for commit in self.inner if len(commit.parents) == 1)]


def read_merged_changes(repo: Repo) -> list[MergedChange]:
    """List changes newest first, including those that reached HEAD through another branch."""
    if repo.is_shallow():
        raise CannotJudge(
            "this clone is shallow, so the history to mine is missing",
            "run `git fetch --unshallow`, or set `fetch-depth: 0` on actions/checkout",
        )
    if not repo.commit("HEAD"):
        return []
    log = repo.run("log", "-z", "--date-order", "--format=%H%n%P%n%ce%n%B", "HEAD", "--")
    commits = {}
    for record in log.decode(errors="replace").split("\0")[:-1]:
        oid, parents, committer, message = record.split("\n", 3)
        message = message.replace("\r\n", "\n").strip()
        commits[oid] = Commit(oid, parents.split(), committer == "noreply@github.com", message)
    found = {change.merge: change for change in _walk(commits)}
    return join_series([found[oid] for oid in commits if oid in found])


def _walk(commits: Mapping[str, Commit]) -> Iterator[MergedChange]:
    """Follow first parents, and go into each merged branch that holds merged changes of its own."""
    age = {oid: index for index, oid in enumerate(commits)}
    lines = [(next(iter(commits)), set(commits))]
    while lines:
        tip, unseen = lines.pop()
        line = []
        while tip in unseen:
            unseen.remove(tip)
            line.append(commits[tip])
            tip = next(iter(commits[tip].parents), "")
        for commit in reversed(line):
            if not commit.parents:
                continue
            sides = [(parent, _take(commits, parent, unseen)) for parent in commit.parents[1:]]
            brought = chain.from_iterable(side for _, side in sides)
            oldest_first = sorted(brought, key=age.__getitem__, reverse=True)
            change = _merged_change(commit, tuple(commits[oid] for oid in oldest_first))
            if change.joins_branches:
                lines += sides
            yield change


def _take(commits: Mapping[str, Commit], tip: str, unseen: set[str]) -> set[str]:
    """Move a commit and its ancestors out of `unseen`."""
    taken, waiting = set(), [tip]
    while waiting:
        if (oid := waiting.pop()) in unseen:
            unseen.remove(oid)
            taken.add(oid)
            waiting += commits[oid].parents
    return taken


def _merged_change(commit: Commit, inner: tuple[Commit, ...]) -> MergedChange:
    pr, text, branch = read_message(commit.message)
    numbered = [other for other in inner if read_message(other.message).pr]
    # A number on a contributor's own commit usually names an issue, and not a pull request.
    holds_merges = any(len(other.parents) > 1 or other.by_github for other in numbered)
    holds_squashes = bool(numbered) and (pr is None or is_main_branch(branch))
    joins = holds_merges or holds_squashes or is_branch_merge(text.partition("\n")[0])
    if inner and not joins and (not text or (pr is None and text.startswith("Merge "))):
        text = inner[0].message.partition("\n")[0]
    return MergedChange(pr, commit.parents[0], commit.id, text, () if joins else inner, joins)


def join_series(changes: Iterable[MergedChange]) -> list[MergedChange]:
    """Join commits in a row that have one number: they are a pull request merged by rebase."""
    joined: list[MergedChange] = []
    index_by_base: dict[tuple[int | None, str], int] = {}
    for change in changes:
        index = index_by_base.get((change.pr, change.merge)) if change.pr else None
        if index is None:
            index = len(joined)
            joined.append(change)
        else:
            newer = joined[index]
            newer_commit = Commit(newer.merge, [newer.base], False, newer.text)
            inner = (*change.inner, newer_commit, *newer.inner)
            joined[index] = newer._replace(base=change.base, text=change.text, inner=inner)
        index_by_base[change.pr, change.base] = index
    return joined
