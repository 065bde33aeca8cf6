"""The ledger: the results of past campaigns. `ledger_branch` writes it, and this module reads it.

It has a branch of its own, so that the default branch can stay protected. Each result is one file,
named after its run, so two copies of the ledger merge without conflicts.
"""

import json
from collections.abc import Sequence
from typing import Literal, NamedTuple

from pydantic import AwareDatetime, Field, field_serializer

from headwater_gate.base.errors import BadInput
from headwater_gate.base.git import Repo
from headwater_gate.models.config import AgentSettings
from headwater_gate.models.record import LEDGER_FORMAT, Record, digest, require_known_format

BRANCH = "headwater-gate-ledger"
REMOTE = "origin"
LOCAL_REF, FETCHED_REF = f"refs/heads/{BRANCH}", f"refs/remotes/{REMOTE}/{BRANCH}"


class Tally(NamedTuple):
    passed: int
    graded: int


class RuleSummary(Record):
    version: int
    finding: str
    present: Tally
    absent: Tally
    """The trials that obeyed it, and those in which it applied."""


class CostSummary(Record):
    """The typical cost of a trial in `present`, over that in `absent`."""

    ratio: float
    interval: tuple[float, float] | None
    measure: str


class AgentResult(Record):
    settings: str
    """A digest of its entry in gate.yml."""
    models: tuple[str, ...]
    """The models that served its trials. If those are unknown, the one that was asked for."""
    cli_versions: tuple[str, ...]
    decision: str
    """Of `present` against `absent`."""
    usd_per_trial: float | None
    """The mean of the costs that are known."""
    present: dict[str, Tally]
    absent: dict[str, Tally]
    """By probe, without the trials that were not scored."""
    other: dict[str, Tally] = Field(default_factory=dict)
    """The remaining trials: retests, excluded pairs, and those of other arms."""
    rules: dict[str, RuleSummary] = Field(default_factory=dict)
    cost: CostSummary | None = None
    usd_by_probe: dict[str, float] = Field(default_factory=dict)
    """The mean cost of a trial. Format 1 has none of the keys from `other` on."""


class RunSummary(Record):
    format: Literal[1, 2] = 2
    id: str = Field(pattern=r"^[0-9a-f]+$")
    """A digest of the plan and the trials, so that a run is never counted twice."""
    finished: AwareDatetime
    tier: str
    corpus: str
    """A digest of the instruction files."""
    shelf_version: int
    probe_versions: dict[str, int]
    charged_usd: float
    agents: dict[str, AgentResult]

    @field_serializer("finished")
    def _as_text(self, finished: AwareDatetime) -> str:
        return finished.isoformat(timespec="seconds")


def settings_digest(settings: AgentSettings | None) -> str:
    """Digest an agent's settings. Defaults are left out, so that a new key outdates no result."""
    return digest(settings and settings.model_dump(exclude_defaults=True))


def read_ledger(repo: Repo) -> list[RunSummary]:
    """Return the results that this clone has recorded or fetched, oldest first."""
    files = ledger_files(repo, ledger_tips(repo))
    oids = {name: oid for name, oid in files.items() if name.endswith(".json")}
    blobs = repo.blobs(oids.values())
    campaigns = (_parse(blobs[oid], f"{BRANCH}:{name}") for name, oid in oids.items())
    return sorted(campaigns, key=lambda campaign: (campaign.finished, campaign.id))


def ledger_tips(repo: Repo) -> list[str]:
    """Return the tips of the local and fetched branch, or just one if it includes the other."""
    tips = repo.text("for-each-ref", "--format=%(objectname)", LOCAL_REF, FETCHED_REF).split()
    return repo.text("merge-base", "--independent", *tips).split() if tips else []


def ledger_files(repo: Repo, tips: Sequence[str]) -> dict[str, str]:
    """Map each file of these commits to its object id."""
    files = {}
    for tip in tips:
        for name, entry in repo.entries(tip).items():
            files[name] = entry.oid
    return files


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
