"""`headwater-gate validate`."""

import click

from headwater_gate.base.console import json_option, note, say, say_json
from headwater_gate.base.errors import CannotJudge, CheckFailed
from headwater_gate.base.git import Repo
from headwater_gate.base.text import pluralize
from headwater_gate.mine.validation import validate


@click.command()
@click.argument("ids", metavar="[ID]...", nargs=-1)
@json_option
def command(ids: tuple[str, ...], as_json: bool) -> None:
    """Prove probes red and green again, and record their fixtures and flags anew.

    Without an ID: all that are not in quarantine.
    """
    found = validate(Repo.find(), ids, note)
    statuses = [each.status for each in found]
    if as_json:
        say_json({"probes": [each._asdict() for each in found]})
    else:
        for each in found:
            say(f"{each.probe}: {each.status}{f': {each.reason}' if each.reason else ''}")
        say(f"{statuses.count('valid')} of {pluralize(len(found), 'probe')} proved again.")
    if "gone-bad" in statuses:
        raise SystemExit(CheckFailed.exit_code)
    if "drift" in statuses or "broken-environment" in statuses:
        raise SystemExit(CannotJudge.exit_code)
