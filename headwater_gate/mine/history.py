"""What landed in a history, read from git alone: merges, squashes and plain commits."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from headwater_gate.base.errors import CannotJudge
from headwater_gate.base.git import SUBMODULE, Repo, nul_fields

_MOST_CHILDREN, _FEWEST_FOR_A_CHILD = 4, 500
_NUMBER = r"(?P<pr>[1-9]\d{0,8})"
_NUMBERED_TITLE = re.compile(rf"(?P<title>.*) \(#{_NUMBER}\)$")
# The whole message of a merge button: GitHub's, Gitea's, Bitbucket's, Azure's, GitLab's, bors'.
_BUTTONS = [
    re.compile(pattern, re.DOTALL)
    for pattern in (
        rf"Merge pull request #{_NUMBER}\b(?: from [^/\s]+/(?P<branch>\S+))?[^\n]*(?P<text>.*)",
        rf"Merge pull request '(?P<text>[^\n]*)' \(#{_NUMBER}\) from ",
        rf"Merged in (?P<branch>\S+) \(pull request #{_NUMBER}\)(?P<text>.*)",
        rf"Merged PR {_NUMBER}: (?P<text>.*)",
        rf"Merge branch '(?P<branch>[^\n']+)'[^\n]*(?P<text>.*)\nSee merge request \S*!{_NUMBER}",
        rf"(?:Auto merge|Rollup merge) of #{_NUMBER}\b[^\n]*(?P<text>.*)",
    )
]
_LINE = r"(?:\w+/)?(?:main|master|stable|trunk|next|dev|develop|releases?\S*|v?\d+\.[\dx.]+)"
_BRANCH_MERGE = re.compile(
    rf"(?:\w+: )?(?:(?:back-?|forward-?)?merge|sync) (?:from |remote-tracking )?(?:branch |tag )?"
    rf"[`'\"]?{_LINE}[`'\"]?(?:\.?$| (?:branch )?(?:back )?(?:into|in|to|of|with) )",
    re.IGNORECASE,
)


class Commit(NamedTuple):
    id: str
    parents: list[str]
    by_button: bool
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


Blobs = dict[str, tuple[str | None, str | None]]
"""Each changed path, with its object before and after."""


def read_merged_changes(repo: Repo) -> list[MergedChange]:
    """Newest first, with those that reached HEAD through another branch."""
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
    """Follow first parents, and go into each merged branch that holds landings of its own."""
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
            brought = sorted((oid for _, side in sides for oid in side), key=age.__getitem__)
            change = _merged_change(commit, tuple(commits[oid] for oid in reversed(brought)))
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
    pr, text, branch = _read_message(commit.message)
    numbered = [other for other in inner if _read_message(other.message)[0]]
    # A number on a contributor's own commit usually names an issue.
    holds_others = any(len(other.parents) > 1 or other.by_button for other in numbered) or (
        bool(numbered) and (pr is None or bool(re.fullmatch(_LINE, branch)))
    )
    joins = holds_others or bool(_BRANCH_MERGE.match(text.partition("\n")[0]))
    if inner and not joins and (not text or (pr is None and text.startswith("Merge "))):
        text = inner[0].message.partition("\n")[0]
    return MergedChange(pr, commit.parents[0], commit.id, text, () if joins else inner, joins)


def _read_message(message: str) -> tuple[int | None, str, str]:
    """The pull request's number, its text and its branch."""
    for button in _BUTTONS if message.startswith(("Merge", "Auto", "Rollup")) else ():
        if found := button.match(message):
            return int(found["pr"]), found["text"].strip(), found.groupdict().get("branch") or ""
    subject, _, body = message.partition("\n")
    if subject.endswith(")") and (found := _NUMBERED_TITLE.match(subject)):
        return int(found["pr"]), f"{found['title']}\n{body}".strip(), ""
    return None, message, ""


def join_series(changes: Iterable[MergedChange]) -> list[MergedChange]:
    """Commits in a row that carry one number are one pull request, merged by rebase."""
    joined: list[MergedChange] = []
    starts: dict[tuple[int | None, str], int] = {}
    for change in changes:
        at = starts.get((change.pr, change.merge), len(joined)) if change.pr else len(joined)
        starts[change.pr, change.base] = at
        if at < len(joined):
            newer = joined[at]
            inner = (
                *change.inner,
                Commit(newer.merge, [newer.base], False, newer.text),
                *newer.inner,
            )
            joined[at] = newer._replace(base=change.base, text=change.text, inner=inner)
        else:
            joined.append(change)
    return joined


def changed_blobs(repo: Repo, pairs: Sequence[tuple[str, str]]) -> list[Blobs]:
    """What differs between each base and merge. Submodules are left out."""
    changes: list[Blobs] = []
    fields = iter(_diff_trees(repo, pairs, "--raw", "--no-abbrev"))
    for field in fields:
        if not field.startswith(":"):
            changes.append({})
            continue
        old_mode, new_mode, old, new, _ = field[1:].split()
        path = next(fields)
        if SUBMODULE not in (old_mode, new_mode):
            changes[-1][path] = (old if int(old_mode) else None, new if int(new_mode) else None)
    return changes


def adding_rust_tests(repo: Repo, changes: Collection[MergedChange]) -> set[str]:
    """The merges that add or remove a test inside a Rust file."""
    pairs = [(change.base, change.merge) for change in changes]
    search = ("--raw", "--pickaxe-regex", r"-S#\[([a-z_]+::)?test", "--", "*.rs")
    found, merge = set(), ""
    fields = iter(_diff_trees(repo, pairs, *search))
    for field in fields:
        if field.startswith(":"):
            found.add(merge)
            next(fields)
        else:
            merge = field
    return found


def _diff_trees(repo: Repo, pairs: Sequence[tuple[str, str]], *options: str) -> list[str]:
    """The slowest step of listing a long history, so a few children share it."""
    lines = [f"{merge} {base}\n".encode() for base, merge in pairs]
    size = max(_FEWEST_FOR_A_CHILD, len(lines) // _MOST_CHILDREN + 1)
    shares = [b"".join(lines[at : at + size]) for at in range(0, len(lines), size)]
    arguments = ("diff-tree", "--stdin", "--always", "-r", "-z", "--no-renames", *options)
    with ThreadPoolExecutor(_MOST_CHILDREN) as pool:
        return nul_fields(b"".join(pool.map(lambda part: repo.run(*arguments, stdin=part), shares)))
