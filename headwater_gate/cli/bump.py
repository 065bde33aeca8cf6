"""`headwater-gate bump`."""

import click

from headwater_gate.base.console import say
from headwater_gate.base.git import Repo
from headwater_gate.guard.bump import bump_gate, bump_probe


@click.command()
@click.argument("probe_id", metavar="[ID]", required=False)
def command(probe_id: str | None) -> None:
    """Raise a probe's version, and accept the fixtures that flip.

    Without an ID: the version in gate.yml, which also accepts this release's grader.
    """
    repo = Repo.find()
    say(bump_gate(repo) if probe_id is None else bump_probe(repo, probe_id))
