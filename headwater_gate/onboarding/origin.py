"""Where this installation came from, so that a workflow or a teammate can fetch the same."""

import json
import re
from importlib.metadata import distribution
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit
from urllib.request import url2pathname

from headwater_gate.base.git import Repo

_ON_A_SERVER = re.compile(r"(https?|ssh|git)://|[\w.-]+@[\w.-]+:")
_LOGIN = re.compile(r"(?<=://)[^/]*@")


class Origin(NamedTuple):
    url: str
    commit: str


def own_origin() -> Origin | None:
    """None unless the installer recorded a git URL, or a clone at a commit that was pushed."""
    recorded = json.loads(distribution("headwater-gate").read_text("direct_url.json") or "{}")
    url, commit = recorded.get("url", ""), recorded.get("vcs_info", {}).get("commit_id")
    clone = Path(url2pathname(urlsplit(url).path))
    if url.startswith("file:") and (clone / ".git").exists():
        source = Repo.scratch(clone)
        url = source.text("config", "--get", "remote.origin.url", ok=(0, 1, 128))
        commit = source.commit(commit or "HEAD")
        if not (commit and source.text("branch", "--remotes", "--contains", commit, "origin/*")):
            return None
    if not (commit and _ON_A_SERVER.match(url)):
        return None
    # The URL ends up in a committed file, and an HTTP one may hold a token.
    return Origin(_LOGIN.sub("", url) if url.startswith("http") else url, commit)
