"""A GitHub on loopback. Queries are validated against, and run on, the published schema.

with LoopbackGitHub() as github:
    github.merged(7, [sha], title="Fix it", issues=[issue(3, "Crash", "It crashes.")])
    project.gate("mine", env=github.env)
"""

import json
import re
import threading
from functools import cache, partial
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

from graphql import GraphQLError, build_client_schema, execute_sync, parse, validate

from tests.support.tools import missing, need

REPOSITORY = "example/project"
TOKEN = "dummy-write-token"
READ_ONLY_TOKEN = "dummy-read-token"
BOT = "github-actions"
LONG_AGO = "2001-01-01T00:00:00Z"
LONGEST_BODY = 65_536


def schema_file():
    places = Path(need("prettier")).resolve().parents
    files = (folder / "@octokit/graphql-schema/schema.json" for folder in places)
    return next((file for file in files if file.exists()), None) or missing("GitHub's schema")


@cache
def _schema(file):
    return build_client_schema(json.loads(file.read_bytes()), assume_valid=True)


def issue(number, title, body, *, created=LONG_AGO, edits=(), renames=(), stranger=False, **node):
    """As it was filed. `edits` and `renames` are (time, new text); a text of None was deleted."""
    bodies = [(created, body), *edits]
    titles = [title, *(text for _, text in renames)]
    versions = [
        {"editedAt": time, "diff": text or "deleted", "deletedAt": time if text is None else None}
        for time, text in reversed(bodies if edits else [])
    ]
    events = [
        {"__typename": "RenamedTitleEvent", "createdAt": time, "previousTitle": before}
        for (time, _), before in zip(renames, titles, strict=False)
    ]
    return {
        "number": number,
        "title": titles[-1],
        "body": bodies[-1][1],
        "createdAt": created,
        "lastEditedAt": edits[-1][0] if edits else None,
        "authorAssociation": "NONE" if stranger else "MEMBER",
        "repository": {"nameWithOwner": REPOSITORY},
        "userContentEdits": {"nodes": versions},
        "timelineItems": {"nodes": events},
        **node,
    }


def withheld(*_, **__):
    """In place of a field's value, gives a partial error."""
    raise GraphQLError("Resource not accessible by integration")


def _page(nodes, _info, first, after=None):
    assert 1 <= first <= 100
    end = int(after or 0) + first
    more = {"hasNextPage": end < len(nodes), "endCursor": str(end)}
    return {"nodes": nodes[end - first : end], "pageInfo": more}


class LoopbackGitHub:
    def __init__(self):
        self.schema_file = schema_file()
        self.merges = {}
        """By number: the pull request's GraphQL node, and its commits on the default branch."""
        self.comments = []
        """Each has id, issue, body, author and editor."""
        self.pulls = []
        """Those opened through the API."""
        self.labellings = []
        """(label, login), oldest first."""
        self.permissions = {"maintainer": "write"}
        self.requests = []
        self.tokens = []
        self.interruptions = []
        """(status, headers, body) to answer the next requests with."""
        self.most_lookups = 100
        """A query that looks up more than this times out."""
        self.invalid = []

    def merged(
        self,
        number,
        commits,
        *,
        title="",
        body="",
        issues=(),
        stranger=False,
        proposed=None,
        started="2010-01-01T00:00:00Z",
        **node,
    ):
        """`commits` as they landed, the merge commit last; `proposed` is how many the PR had."""
        first = {"commit": {"authoredDate": started}}
        self.merges[number] = {
            "landed": list(commits),
            "number": number,
            "title": title,
            "body": body,
            "createdAt": started,
            "mergedAt": "2020-01-01T00:00:00Z",
            "authorAssociation": "CONTRIBUTOR" if stranger else "MEMBER",
            "mergeCommit": {"oid": commits[-1]},
            "repository": {"id": "R", "nameWithOwner": REPOSITORY},
            "commits": {"totalCount": proposed or len(commits), "nodes": [first]},
            "closingIssuesReferences": {"nodes": list(issues)},
            **node,
        }

    def comment(self, number, body, author=BOT):
        made = {"id": 2**32 + len(self.comments), "issue": number, "body": body, "author": author}
        self.comments.append(made | {"editor": None})
        return self.comments[-1]

    def __enter__(self):
        self.server = HTTPServer(("127.0.0.1", 0), partial(_Handler, self))
        threading.Thread(target=self.server.serve_forever, args=(0.02,), daemon=True).start()
        url = f"http://127.0.0.1:{self.server.server_port}"
        self.env = {
            "GITHUB_API_URL": f"{url}/api/v3",
            "GITHUB_GRAPHQL_URL": f"{url}/api/graphql",
            "GITHUB_REPOSITORY": REPOSITORY,
            "GITHUB_TOKEN": TOKEN,
            "no_proxy": "127.0.0.1",
        }
        return self

    def __exit__(self, *_):
        self.server.shutdown()
        self.server.server_close()
        assert not self.invalid, self.invalid

    def answer(self, method, path, token, body):
        self.requests.append((method, path, body))
        self.tokens.append(token)
        if self.interruptions:
            return self.interruptions.pop(0)
        if token not in (TOKEN, READ_ONLY_TOKEN):
            return 401, {}, {"message": "Bad credentials"}
        if path == "/api/graphql":
            return self._graphql(body["query"], body["variables"])
        if method != "GET" and token == READ_ONLY_TOKEN:
            return 403, {}, {"message": "Resource not accessible by integration"}
        if len((body or {}).get("body", "")) > LONGEST_BODY:
            return 422, {}, {"message": "Body is too long"}
        return self._rest(method, path.removeprefix(f"/api/v3/repos/{REPOSITORY}/"), body)

    def _rest(self, method, path, body):
        address = urlsplit(path)
        number = int(found[0]) if (found := re.search(r"\d+", address.path)) else None
        match method, re.sub(r"\d+", "N", address.path):
            case "POST", "issues/N/comments":
                return 201, {}, self.comment(number, body["body"])
            case "PATCH", "issues/comments/N":
                (comment,) = (each for each in self.comments if each["id"] == number)
                comment.update(body=body["body"], editor=BOT)
                return 200, {}, comment
            case "GET", route if found := re.fullmatch("collaborators/(.+)/permission", route):
                return 200, {}, {"permission": self.permissions.get(found[1], "read")}
            case "GET", "pulls":
                head = parse_qs(address.query)["head"][0].removeprefix("example:")
                return 200, {}, [p for p in self.pulls if (p["head"], p["state"]) == (head, "open")]
            case "POST", "pulls":
                self.pulls.append({**body, "number": 100 + len(self.pulls), "state": "open"})
                return 201, {}, self.pulls[-1]
            case "PATCH", "pulls/N":
                self.pulls[number - 100].update(body)
                return 200, {}, self.pulls[number - 100]
        return 404, {}, {"message": "Not Found"}

    def _graphql(self, query, variables):
        schema, document = _schema(self.schema_file), parse(query)
        if errors := validate(schema, document):
            self.invalid += [error.message for error in errors]
            return 200, {}, {"errors": [error.formatted for error in errors]}
        if len(re.findall(r"\b(object|pullRequest)\(", query)) > self.most_lookups:
            return 502, {}, {"message": "We couldn't respond to your request in time."}
        root = {"repository": self._repository}
        return 200, {}, execute_sync(schema, document, root, variable_values=variables).formatted

    def _repository(self, _info, owner, name, **_):
        if f"{owner}/{name}" != REPOSITORY:
            raise GraphQLError(f"Could not resolve to a Repository with the name '{owner}/{name}'.")
        return {"object": self._commit, "pullRequest": self._pull_request}

    def _commit(self, _info, oid):
        pulls = [pull for pull in self.merges.values() if oid in pull["landed"]]
        return {
            "__typename": "Commit",
            "repository": {"id": "R"},
            "associatedPullRequests": {"nodes": pulls},
        }

    def _pull_request(self, _info, number):
        def actor(login):
            return login and {"__typename": "Bot" if login == BOT else "User", "login": login}

        comments = [
            {
                "fullDatabaseId": str(comment["id"]),
                "body": comment["body"],
                "viewerDidAuthor": comment["author"] == BOT,
                "author": actor(comment["author"]),
                "editor": actor(comment["editor"]),
            }
            for comment in self.comments
            if comment["issue"] == number
        ]
        labellings = [
            {"__typename": "LabeledEvent", "label": {"name": label}, "actor": actor(login)}
            for label, login in self.labellings
        ]
        return {
            **self.merges.get(number, {}),
            "comments": partial(_page, comments),
            "timelineItems": {"nodes": labellings},
        }


class _Handler(BaseHTTPRequestHandler):
    def __init__(self, github, *args):
        self.github = github
        super().__init__(*args)

    def do_GET(self):
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        token = self.headers.get("Authorization", "").removeprefix("Bearer ")
        status, headers, body = self.github.answer(
            self.command, self.path, token, json.loads(sent) if sent else None
        )
        content = body.encode() if isinstance(body, str) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(content)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(content)

    do_POST = do_PATCH = do_GET

    def log_message(self, *_):
        pass
