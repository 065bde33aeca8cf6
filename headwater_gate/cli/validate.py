"""`headwater-gate validate`."""

from collections.abc import Sequence

import click

from headwater_gate.base.console import json_option, say, say_json
from headwater_gate.base.errors import CannotJudge, CheckFailed
from headwater_gate.base.git import Repo
from headwater_gate.base.progress import show_progress
from headwater_gate.base.text import pluralize
from headwater_gate.mine.validation import RuleValidation, Validation, validate, validate_rules


@click.command()
@click.argument("ids", metavar="[ID]...", nargs=-1)
@json_option
def command(ids: tuple[str, ...], as_json: bool) -> None:
    """Check that each probe's tests still fail without the fix and pass with it.

    This also updates the probes' fixtures and flags. Without an ID, it checks every probe that is
    not quarantined, and the examples of every rule. To check only one rule, give rule:ID.
    """
    repo = Repo.find()
    rules = validate_rules(repo, ids)
    with show_progress("running tests") as progress:
        probes = validate(repo, ids, progress)
    if as_json:
        probe_rows, rule_rows = [one._asdict() for one in probes], [one._asdict() for one in rules]
        say_json({"probes": probe_rows, "rules": rule_rows})
    else:
        if probes or not rules:
            _show(probes, "probe")
        if rules:
            _show(rules, "rule")
    statuses = {one.status for one in probes} | {one.status for one in rules}
    if "gone-bad" in statuses:
        raise SystemExit(CheckFailed.exit_code)
    if "drift" in statuses or "broken-environment" in statuses:
        raise SystemExit(CannotJudge.exit_code)


def _show(validations: Sequence[Validation | RuleValidation], kind: str) -> None:
    for id, status, reason in validations:
        say(f"{id}: {status}: {reason}" if reason else f"{id}: {status}")
    valid = sum(validation.status == "valid" for validation in validations)
    say(f"Valid: {valid} of {pluralize(len(validations), kind)}.")
