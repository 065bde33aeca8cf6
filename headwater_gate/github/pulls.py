"""The merged pull request behind each commit, and its issues as they read at an earlier time."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple, TypeVar

from headwater_gate.github.client import GitHub, QueryTooHeavy

COMMITS_PER_QUERY = 100
PULL_REQUESTS_PER_QUERY = 25

_INSIDERS = ("OWNER", "MEMBER", "COLLABORATOR")
_OF_COMMIT = """... on Commit { repository { id } associatedPullRequests(first: 10) {
  nodes { number mergedAt mergeCommit { oid } repository { id } } } }"""
_PULL_REQUEST = """number title body createdAt authorAssociation mergeCommit { oid }
  repository { nameWithOwner } commits(first: 1) { totalCount nodes { commit { authoredDate } } }
  closingIssuesReferences(first: 10) { nodes {
    number title body createdAt lastEditedAt authorAssociation repository { nameWithOwner }
    userContentEdits(first: 100) { nodes { editedAt deletedAt diff } }
    timelineItems(last: 100, itemTypes: [RENAMED_TITLE_EVENT]) {
      nodes { ... on RenamedTitleEvent { createdAt previousTitle } } } } }"""

GraphNode = dict[str, Any]
Key = TypeVar("Key", str, int)
_time = datetime.fromisoformat


class Text(NamedTuple):
    title: str
    body: str


@dataclass(frozen=True)
class Issue:
    repository: str
    number: int
    by_outside_contributor: bool
    """Its author is no owner, member or collaborator here, or it lies in another repository."""
    titles: tuple[tuple[datetime, str], ...]
    """Each with the time from which it held, oldest first."""
    bodies: tuple[tuple[datetime, str | None], ...]
    """Likewise; None where GitHub no longer shows that version."""

    def as_of(self, when: datetime) -> Text | None:
        """Return its text at that time, or None if it did not exist yet or that text is lost."""
        titles = [title for since, title in self.titles if since <= when]
        bodies = [body for since, body in self.bodies if since <= when]
        if not titles or not bodies or bodies[-1] is None:
            return None
        return Text(titles[-1], bodies[-1])


@dataclass(frozen=True)
class PullRequest:
    number: int
    title: str
    body: str
    merge_commit: str
    """After a rebase merge, the last of the rewritten commits. All of them map to this PR."""
    commits: int
    """As it was proposed: a squash merge leaves one, and a rebase drops empty ones."""
    by_outside_contributor: bool
    started: datetime
    """When it was opened or its first commit written, whichever came first."""
    issues: tuple[Issue, ...]
    """Those that it closes."""


def pull_requests(github: GitHub, commits: Sequence[str]) -> dict[str, PullRequest]:
    """Map full commit hashes to the pull requests that merged them. Other commits are left out."""
    objects = _in_batches(
        github, commits, COMMITS_PER_QUERY, lambda oid: f'object(oid: "{oid}") {{ {_OF_COMMIT} }}'
    )
    asked = set(commits)
    numbers = {}
    for oid, commit in objects.items():
        if number := _merged_by(oid, commit, asked):
            numbers[oid] = number
    nodes = _in_batches(
        github,
        numbers.values(),
        PULL_REQUESTS_PER_QUERY,
        lambda number: f"pullRequest(number: {number}) {{ {_PULL_REQUEST} }}",
    )
    pulls = {number: _pull_request(node) for number, node in nodes.items() if node["mergeCommit"]}
    return {oid: pulls[number] for oid, number in numbers.items() if number in pulls}


def _in_batches(
    github: GitHub, keys: Iterable[Key], size: int, field: Callable[[Key], str]
) -> dict[Key, GraphNode]:
    """Ask for one field for each key, halving the batch whenever GitHub finds it too heavy."""
    left: list[Key] = list(dict.fromkeys(keys))
    found: dict[Key, GraphNode] = {}
    while batch := left[:size]:
        aliases = {f"n{index}": key for index, key in enumerate(batch)}
        fields = " ".join(f"{alias}: {field(key)}" for alias, key in aliases.items())
        try:
            answer = github.query("", fields)
        except QueryTooHeavy:
            if len(batch) == 1:
                raise
            size = len(batch) // 2
            continue
        for alias, key in aliases.items():
            if node := answer.get(alias):
                found[key] = node
        del left[: len(batch)]
    return found


def _nodes(connection: GraphNode | None) -> list[GraphNode]:
    return [node for node in (connection or {}).get("nodes") or [] if node]


def _merged_by(oid: str, commit: GraphNode, asked: set[str]) -> int | None:
    """Return the number of the pull request that merged a commit.

    GitHub also lists open ones, and later ones that carried the commit along. We prefer the one
    whose merge commit this is, then one merged into the history in question, then the earliest.
    """
    ranked = []
    for pull in _nodes(commit.get("associatedPullRequests")):
        # In a fork, the parent's pull requests are listed too, under numbers that are not ours.
        is_ours = pull["repository"] == commit["repository"]
        if is_ours and pull["mergedAt"] and pull["mergeCommit"]:
            merge = pull["mergeCommit"]["oid"]
            ranked.append((merge != oid, merge not in asked, pull["mergedAt"], pull["number"]))
    return min(ranked)[-1] if ranked else None


def _pull_request(node: GraphNode) -> PullRequest:
    written = [_time(first["commit"]["authoredDate"]) for first in _nodes(node["commits"])]
    return PullRequest(
        node["number"],
        node["title"],
        node["body"],
        node["mergeCommit"]["oid"],
        node["commits"]["totalCount"],
        node["authorAssociation"] not in _INSIDERS,
        min([_time(node["createdAt"]), *written]),
        tuple(_issue(issue, node) for issue in _nodes(node["closingIssuesReferences"])),
    )


def _issue(node: GraphNode, pull: GraphNode) -> Issue:
    created = _time(node["createdAt"])
    renames = sorted(_nodes(node["timelineItems"]), key=lambda rename: rename["createdAt"])
    since = [created, *(_time(rename["createdAt"]) for rename in renames)]
    titles = [*(rename["previousTitle"] for rename in renames), node["title"]]
    # An edit's `diff` is the whole body after it, and the oldest edit is the original.
    bodies = [
        (_time(edit["editedAt"]), None if edit["deletedAt"] else edit["diff"])
        for edit in _nodes(node["userContentEdits"])
    ]
    bodies.append((_time(node["lastEditedAt"] or node["createdAt"]), node["body"]))
    return Issue(
        node["repository"]["nameWithOwner"],
        node["number"],
        node["authorAssociation"] not in _INSIDERS or node["repository"] != pull["repository"],
        tuple(zip(since, titles, strict=True)),
        tuple(sorted(bodies, key=lambda version: version[0])),
    )
