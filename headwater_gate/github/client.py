"""GitHub's two APIs: find the repository and a token, wait out rate limits, read partial errors."""

from __future__ import annotations

import os
import re
import subprocess
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from headwater_gate.base.debug_log import debug
from headwater_gate.base.errors import CannotJudge
from headwater_gate.base.git import Repo

if TYPE_CHECKING:
    import httpx

ATTEMPTS = 4
LONGEST_WAIT_SECONDS = 3700
_PUBLIC_HOST = "github.com"
_ADDRESS = re.compile(
    r"(?:[\w+]+://)?(?:[^@/]+@)?(?:www\.|ssh\.)?(?P<host>[\w.-]+)(?::\d+)?[:/]"
    r"(?P<name>[\w.-]+/[\w.-]+?)(?:\.git)?/?"
)
_FIXES = {
    401: "renew the token: GH_TOKEN, GITHUB_TOKEN or `gh auth login`",
    403: "give the token the permissions that docs/reference/action.md lists",
    404: "check the repository's name, and that the token may read it",
}


class GitHubError(CannotJudge):
    pass


class QueryTooHeavy(GitHubError):
    """The server gave up on a query. A smaller one may work."""


def _ignore(_: str) -> None:
    pass


@dataclass(frozen=True)
class GitHub:
    repository: str
    """OWNER/NAME"""
    token: str = field(repr=False)
    api_url: str
    graphql_url: str
    notify: Callable[[str], None] = _ignore
    """Called with a message for each wait, and for each part of an answer that GitHub withheld."""

    def rest(self, method: str, path: str, body: Mapping[str, Any] | None = None) -> Any:
        """Call the REST API at a path below /repos/OWNER/NAME, and return its JSON."""
        url = f"{self.api_url}/repos/{self.repository}/{path}"
        return _content(self._send(method, url, body, repeatable=method != "POST"))

    def query(self, variables: str, fields: str, **values: object) -> dict[str, Any]:
        """Ask GraphQL for fields of the repository. A field that was withheld is None."""
        owner, name = self.repository.split("/")
        query = (
            f"query($owner: String!, $name: String! {variables})"
            f"{{ repository(owner: $owner, name: $name) {{ {fields} }} }}"
        )
        body = {"query": query, "variables": {"owner": owner, "name": name, **values}}
        response = self._send("POST", self.graphql_url, body, repeatable=True)
        if response.status_code in (502, 504):
            raise QueryTooHeavy(f"GitHub answered {response.status_code}", "try again later")
        answer = _content(response)
        errors = answer.get("errors") or []
        messages = list(dict.fromkeys(str(error.get("message")) for error in errors))
        if any(_gave_up(error) for error in errors):
            raise QueryTooHeavy(f"GitHub: {messages[0]}", "try again later")
        found: dict[str, Any] | None = (answer.get("data") or {}).get("repository")
        if found is None:
            raise GitHubError(f"GitHub: {'; '.join(messages) or 'no data'}", _FIXES[404])
        for message in messages:
            self.notify(f"GitHub withheld part of its answer: {message}")
        return found

    def _send(self, method: str, url: str, body: object, *, repeatable: bool) -> httpx.Response:
        import httpx  # Slow to load, and mining without a token never comes here.

        headers = {"Authorization": f"Bearer {self.token}", "X-GitHub-Api-Version": "2022-11-28"}
        # From GraphQL, 502 and 504 mean that the query is too heavy.
        temporary_errors = (500, 503) if url == self.graphql_url else (500, 502, 503, 504)
        attempt = 0
        while True:
            attempt += 1
            # A request that creates something may have worked even though it reported failure.
            may_retry = repeatable and attempt < ATTEMPTS
            try:
                response = httpx.request(method, url, json=body, headers=headers, timeout=60)
            except httpx.RequestError as error:
                if not may_retry:
                    raise GitHubError(f"cannot reach {url}: {error}", "try again later") from None
                time.sleep(attempt)
                continue
            debug(f"GitHub {method} {url}: {response.status_code}")
            if (wait := _rate_limit_wait(response, attempt)) is not None:
                if attempt == ATTEMPTS or wait > LONGEST_WAIT_SECONDS:
                    raise GitHubError("GitHub's rate limit is still exceeded", "try again later")
                self.notify(f"GitHub's rate limit is reached: waiting {wait:.0f} s")
                time.sleep(wait)
            elif may_retry and response.status_code in temporary_errors:
                time.sleep(attempt)
            else:
                return response


def _gave_up(error: Mapping[str, Any]) -> bool:
    too_large = error.get("type") in ("RESOURCE_LIMITS_EXCEEDED", "MAX_NODE_LIMIT_EXCEEDED")
    return too_large or str(error.get("message")).startswith("Something went wrong")


def _json(response: httpx.Response) -> Any:
    with suppress(ValueError):
        return response.json()
    return None


def _content(response: httpx.Response) -> Any:
    content = _json(response)
    if response.is_success and content is not None:
        return content
    raise GitHubError(
        f"GitHub answered {response.status_code}: {' '.join(response.text[:300].split())}",
        _FIXES.get(response.status_code, "try again later"),
    )


def _rate_limit_wait(response: httpx.Response, attempt: int) -> float | None:
    """Return the seconds to wait if a rate limit was hit. GraphQL reports that with a 200."""
    headers, content = response.headers, _json(response)
    if response.status_code == 200:
        errors = content.get("errors") if isinstance(content, dict) else None
        limited = any(str(error.get("type")).startswith("RATE_LIMIT") for error in errors or [])
    else:
        named = "retry-after" in headers or "rate limit" in response.text.lower()
        limited = response.status_code == 429 or (response.status_code == 403 and named)
    if not limited:
        return None
    if headers.get("retry-after", "").isdigit():
        return int(headers["retry-after"])
    if headers.get("x-ratelimit-remaining") == "0" and "x-ratelimit-reset" in headers:
        return max(0.0, int(headers["x-ratelimit-reset"]) - time.time()) + 1
    return 60.0 * attempt


def repository_at(address: str, host: str = _PUBLIC_HOST) -> str | None:
    """OWNER/NAME, if a git address is on that host."""
    found = _ADDRESS.fullmatch(address)
    return found["name"] if found and found["host"].lower() == host else None


def _repository_of_remotes(repo: Repo, host: str) -> str | None:
    # `upstream` comes first, since in a clone of a fork that is where the pull requests are.
    for remote in ("upstream", "origin", *repo.text("remote").split()):
        address = repo.text("config", "--get", f"remote.{remote}.url", ok=(0, 1))
        if repository := repository_at(address, host):
            return repository
    return None


def _logged_in_token(host: str) -> str:
    with suppress(OSError, subprocess.SubprocessError):
        command = ["gh", "auth", "token", "--hostname", host]
        return subprocess.run(command, capture_output=True, check=True, timeout=30).stdout.decode()
    return ""


def connect(repo: Repo, notify: Callable[[str], None] = _ignore, token: str = "") -> GitHub | None:
    """Return a client for this repository, or None if there is no token or no GitHub remote.

    The host comes from the environment, so that a remote's URL cannot decide where the token goes.
    """
    env = os.environ
    server = urlsplit(env.get("GITHUB_SERVER_URL", "")).hostname
    host = (server or env.get("GH_HOST") or _PUBLIC_HOST).lower()
    repository = _repository_of_remotes(repo, host) or env.get("GITHUB_REPOSITORY", "")
    if repository.count("/") != 1:
        return None
    token = token or env.get("GH_TOKEN") or env.get("GITHUB_TOKEN") or _logged_in_token(host)
    if not (token := token.strip()):
        return None
    usual = f"https://api.{host}" if host == _PUBLIC_HOST else f"https://{host}/api/v3"
    api_url = (env.get("GITHUB_API_URL") or usual).rstrip("/")
    graphql_url = env.get("GITHUB_GRAPHQL_URL") or f"{api_url.removesuffix('/v3')}/graphql"
    return GitHub(repository, token, api_url, graphql_url, notify)
