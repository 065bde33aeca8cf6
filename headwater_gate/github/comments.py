"""The one comment that we keep on a pull request."""

from typing import NamedTuple

from headwater_gate.github.client import GitHub, GitHubError

_COMMENTS = """pullRequest(number: $number) { comments(first: 100, after: $after) {
  pageInfo { hasNextPage endCursor }
  nodes { fullDatabaseId body viewerDidAuthor author { login } editor { login } } } }"""


class Comment(NamedTuple):
    id: str
    body: str
    tampered: bool
    """Whether someone else edited it last, so that its content cannot be trusted."""


def own_comment(github: GitHub, number: int, opening: str) -> Comment | None:
    """Return the first comment by this token's account that starts with `opening`."""
    after = None
    while True:
        found = github.query("$number: Int!, $after: String", _COMMENTS, number=number, after=after)
        if not found["pullRequest"]:
            fix = "give the token `pull-requests: write`"
            raise GitHubError(f"cannot read the comments on pull request {number}", fix)
        page = found["pullRequest"]["comments"]
        for node in filter(None, page["nodes"]):
            if node["viewerDidAuthor"] and node["body"].startswith(opening):
                tampered = node["editor"] not in (None, node["author"])
                return Comment(node["fullDatabaseId"], node["body"], tampered)
        if not page["pageInfo"]["hasNextPage"]:
            return None
        after = page["pageInfo"]["endCursor"]


def put_comment(github: GitHub, number: int, existing: Comment | None, body: str) -> Comment:
    if existing:
        written = github.rest("PATCH", f"issues/comments/{existing.id}", {"body": body})
    else:
        written = github.rest("POST", f"issues/{number}/comments", {"body": body})
    return Comment(str(written["id"]), body, tampered=False)
