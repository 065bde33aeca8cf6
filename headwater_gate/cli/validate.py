"""`headwater-gate validate`."""

import click

from headwater_gate.base.console import json_option, say, say_json
from headwater_gate.base.errors import CannotJudge, CheckFailed
from headwater_gate.base.git import Repo
from headwater_gate.base.progress import show_progress
from headwater_gate.base.text import pluralize
from headwater_gate.mine.validation import validate


@click.command()
@click.argument("ids", metavar="[ID]...", nargs=-1)
@json_option
def command(ids: tuple[str, ...], as_json: bool) -> None:
    """Check that each probe's tests still fail without the fix and pass with it.

    This also updates the probes' fixtures and flags. Without an ID, it checks every probe that is
    not quarantined.
    """
    with show_progress("running tests") as progress:
        validations = validate(Repo.find(), ids, progress)
    statuses = [validation.status for validation in validations]
    if as_json:
        say_json({"probes": [validation._asdict() for validation in validations]})
    else:
        for probe, status, reason in validations:
            say(f"{probe}: {status}: {reason}" if reason else f"{probe}: {status}")
        say(f"Valid: {statuses.count('valid')} of {pluralize(len(validations), 'probe')}.")
    if "gone-bad" in statuses:
        raise SystemExit(CheckFailed.exit_code)
    if "drift" in statuses or "broken-environment" in statuses:
        raise SystemExit(CannotJudge.exit_code)
