"""`headwater-gate rules`."""

import click

from headwater_gate.base.console import json_option, say, say_json
from headwater_gate.base.git import Repo
from headwater_gate.draft.listing import draft_lines
from headwater_gate.draft.rules import draft_rules
from headwater_gate.probe_files.load import load_rules
from headwater_gate.probe_files.write import add_rules


@click.group()
def command() -> None:
    """Work with rules, which check whether the agent obeys the instruction files."""


@command.command()
@click.option("--write", is_flag=True, help="Add the new rules to probes/rules.yml.")
@json_option
def draft(write: bool, as_json: bool) -> None:
    """Propose rules from the sentences of the instruction files.

    It is free, asks no model, and works without probes/gate.yml. It leaves out the rules that
    probes/rules.yml already has, and lists the sentences that it could not turn into a rule.
    """
    repo = Repo.find()
    existing = load_rules(repo.root)
    drafted = draft_rules(repo, existing)
    written_to = add_rules(repo.root, drafted.rules) if write and drafted.rules else None
    if as_json:
        say_json(drafted.as_json())
    else:
        say("\n".join(draft_lines(drafted, written_to, has_rules=bool(existing))))
