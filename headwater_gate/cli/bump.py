"""`headwater-gate bump`."""

import click

from headwater_gate.base.console import say
from headwater_gate.base.git import Repo
from headwater_gate.guard.bump import bump


@click.command()
@click.argument("id", required=False)
def command(id: str | None) -> None:
    """Raise a version after a change that affects grading.

    With an ID, raises that probe's version and records the verdicts that its fixtures get now.
    The same goes for a rule and its examples; if a probe has the same ID, write rule:ID.
    Without an ID, raises the version in gate.yml and switches to this release's grader.
    """
    say(bump(Repo.find(), id))
