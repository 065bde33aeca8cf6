"""Summaries of this clone's own runs. With the ledger, they tell a plan what to expect."""

from contextlib import suppress
from pathlib import Path

from headwater_gate.base.errors import BadInput
from headwater_gate.base.git import Repo
from headwater_gate.models.record import LEDGER_FORMAT
from headwater_gate.store.checksummed_json import as_record, read_checksummed, write_checksummed
from headwater_gate.store.ledger import RunSummary, read_ledger


def _folder(repo: Repo) -> Path:
    return repo.shared_folder() / "headwater-gate" / "runs"


def remember(repo: Repo, campaign: RunSummary) -> None:
    """A checkout that we may not write to must not cost anyone their report."""
    with suppress(OSError):
        write_checksummed(_folder(repo) / f"{campaign.id}.json", campaign.as_json(), LEDGER_FORMAT)


def recall(repo: Repo) -> list[RunSummary]:
    """What cannot be read is passed over: only a forecast rests on it."""
    campaigns = []
    with suppress(BadInput):
        campaigns += read_ledger(repo)
    for file in _folder(repo).glob("*.json"):
        with suppress(BadInput):
            campaigns.append(as_record(RunSummary, read_checksummed(file, LEDGER_FORMAT), file))
    return list({campaign.id: campaign for campaign in campaigns}.values())
