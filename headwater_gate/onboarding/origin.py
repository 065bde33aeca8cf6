"""Where this installation came from, so that a workflow or a teammate can fetch the same one."""

import json
import re
from importlib.metadata import distribution
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit
from urllib.request import url2pathname

from headwater_gate.base.git import GitError, Repo
from headwater_gate.base.git_commands import open_git

_ON_A_SERVER = re.compile(r"(https?|ssh|git)://|[\w.-]+@[\w.-]+:")
_LOGIN = re.compile(r"(?<=://)[^/]*@")


class Origin(NamedTuple):
    url: str
    commit: str


def own_origin() -> Origin | None:
    """Return the git URL and commit that we were installed from, if others can fetch them."""
    recorded = json.loads(distribution("headwater-gate").read_text("direct_url.json") or "{}")
    url = recorded.get("url", "")
    commit = recorded.get("vcs_info", {}).get("commit_id")
    if url.startswith("file:"):
        return _origin_of_clone(Path(url2pathname(urlsplit(url).path)), commit or "HEAD")
    return _shareable(url, commit) if commit else None


def _origin_of_clone(clone: Path, revision: str) -> Origin | None:
    if not (clone / ".git").exists():
        return None
    git = open_git(Repo.scratch(clone))
    try:
        url = git.config("remote.origin.url", get=True)
        commit = git.rev_parse(revision, verify=True)
        was_pushed = git.branch("origin/*", remotes=True, contains=commit)
    except GitError:
        return None
    return _shareable(url, commit) if was_pushed else None


def _shareable(url: str, commit: str) -> Origin | None:
    if not _ON_A_SERVER.match(url):
        return None
    # The URL ends up in a committed file, and an HTTP one may hold a token.
    if url.startswith("http"):
        url = _LOGIN.sub("", url)
    return Origin(url, commit)
