"""Campaign results, kept on a branch of their own so that a protected default branch is no bar.

Each result is one file, named after the run. Two ledgers therefore merge as a union of files.
"""

import json
import time
from collections.abc import Sequence
from typing import Literal, NamedTuple

from pydantic import AwareDatetime, Field, field_serializer

from headwater_gate.base.errors import BadInput, CannotJudge
from headwater_gate.base.git import REGULAR, GitError, Repo
from headwater_gate.models.config import AgentSettings
from headwater_gate.models.record import LEDGER_FORMAT, Record, digest, require_known_format

BRANCH = "headwater-gate-ledger"
REMOTE = "origin"
_LOCAL, _FETCHED = f"refs/heads/{BRANCH}", f"refs/remotes/{REMOTE}/{BRANCH}"
_PUSHES_WITHOUT_A_RIVAL = 3


class Tally(NamedTuple):
    passed: int
    graded: int


class AgentResult(Record):
    settings: str
    """A digest of its entry in gate.yml."""
    models: tuple[str, ...]
    """Those that served its trials; else the one that was asked for."""
    cli_versions: tuple[str, ...]
    decision: str
    """Of `present` against `absent`."""
    usd_per_trial: float | None
    """The mean of the costs that are known."""
    present: dict[str, Tally]
    absent: dict[str, Tally]
    """By probe, without the trials that were refused."""


class RunSummary(Record):
    format: Literal[1] = 1
    id: str = Field(pattern=r"^[0-9a-f]+$")
    """A digest of the plan and the trials, so that a run is never counted twice."""
    finished: AwareDatetime
    tier: str
    corpus: str
    """A digest of its files."""
    shelf_version: int
    probe_versions: dict[str, int]
    charged_usd: float
    agents: dict[str, AgentResult]

    @field_serializer("finished")
    def _as_text(self, finished: AwareDatetime) -> str:
        return finished.isoformat(timespec="seconds")


def settings_digest(settings: AgentSettings | None) -> str:
    """Without defaults, so that a release which adds a key makes no result stale."""
    return digest(settings and settings.model_dump(exclude_defaults=True))


def read_ledger(repo: Repo) -> list[RunSummary]:
    """What this clone has recorded or fetched, oldest first."""
    files = _files(repo, _tips(repo))
    oids = {name: oid for name, oid in files.items() if name.endswith(".json")}
    blobs = repo.blobs(oids.values())
    campaigns = (_parse(blobs[oid], f"{BRANCH}:{name}") for name, oid in oids.items())
    return sorted(campaigns, key=lambda campaign: (campaign.finished, campaign.id))


def record(repo: Repo, campaign: RunSummary) -> None:
    """Commit to the local branch. The working tree and the index are left alone."""
    content = json.dumps(campaign.as_json()).encode() + b"\n"
    oid = repo.text("hash-object", "-w", "--stdin", stdin=content)
    _commit(repo, {f"{campaign.id}.json": oid}, f"Record the campaign {campaign.id}")


def sync(repo: Repo) -> None:
    """Fetch, and push what is new. Whoever loses a race merges the winner's files and retries."""
    failures, seen = 0, _fetch(repo)
    while _commit(repo, {}, "Merge ledgers") != seen:
        try:
            repo.run("push", "--quiet", "--no-verify", REMOTE, f"{_LOCAL}:{_LOCAL}")
            return
        except GitError as error:
            time.sleep(failures)
            before, seen = seen, _fetch(repo)
            failures += seen == before
            if failures == _PUSHES_WITHOUT_A_RIVAL:
                fix = f"allow pushes to the branch {BRANCH} (`contents: write` in Actions)"
                raise CannotJudge(f"the ledger was not pushed: {error.cause}", fix) from None


def _fetch(repo: Repo) -> str | None:
    if not repo.text("ls-remote", REMOTE, _LOCAL):
        return None
    repo.run("fetch", "--quiet", "--no-tags", REMOTE, f"+{_LOCAL}:{_FETCHED}")
    return repo.commit(_FETCHED)


def _tips(repo: Repo) -> list[str]:
    tips = repo.text("for-each-ref", "--format=%(objectname)", _LOCAL, _FETCHED).split()
    return repo.text("merge-base", "--independent", *tips).split() if tips else []


def _files(repo: Repo, tips: Sequence[str]) -> dict[str, str]:
    return {name: entry.oid for tip in tips for name, entry in repo.entries(tip).items()}


def _commit(repo: Repo, added: dict[str, str], message: str) -> str | None:
    previous, tips = repo.commit(_LOCAL), _tips(repo)
    if not (tips or added):
        return None
    files = _files(repo, tips)
    if len(tips) == 1 and added.keys() <= files.keys():
        commit = tips[0]
    else:
        listing = "".join(
            f"{REGULAR} blob {oid}\t{name}\0" for name, oid in (added | files).items()
        )
        tree = repo.text("mktree", "-z", stdin=listing.encode())
        commit = repo.text("commit-tree", tree, "-m", message, *(f"-p{tip}" for tip in tips))
    repo.run("update-ref", _LOCAL, commit, previous or "")
    return commit


def _parse(content: bytes, file: str) -> RunSummary:
    try:
        stored = json.loads(content)
        require_known_format(stored, LEDGER_FORMAT, file)
        return RunSummary.model_validate(stored)
    except ValueError as error:
        cause = f"this is not a campaign's result: {str(error).splitlines()[0]}"
        raise BadInput(
            cause, "restore or remove it in a commit to that branch", file=file
        ) from None
