"""`headwater-gate quarantine`."""

import click

from headwater_gate.base.console import say
from headwater_gate.base.git import Repo
from headwater_gate.guard.bump import quarantine


@click.command()
@click.argument("probe_id", metavar="ID")
@click.option("--reason", help="Why the probe is no longer run.")
@click.option("--lift", is_flag=True, help="Bring the probe back.")
def command(probe_id: str, reason: str | None, lift: bool) -> None:
    """Retire a probe with a reason, or bring it back. Either raises its version."""
    if lift == (reason is not None):
        raise click.UsageError("give either --reason or --lift")
    say(quarantine(Repo.find(), probe_id, reason))
