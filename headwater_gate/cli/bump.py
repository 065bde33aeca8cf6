"""`headwater-gate bump`."""

import click

from headwater_gate.base.console import say
from headwater_gate.base.git import Repo
from headwater_gate.guard.bump import bump_gate, bump_probe


@click.command()
@click.argument("probe_id", metavar="[ID]", required=False)
def command(probe_id: str | None) -> None:
    """Raise a version after a change that affects grading.

    With an ID, raises that probe's version and records the verdicts that its fixtures get now.
    Without one, raises the version in gate.yml and switches to this release's grader.
    """
    repo = Repo.find()
    say(bump_gate(repo) if probe_id is None else bump_probe(repo, probe_id))
