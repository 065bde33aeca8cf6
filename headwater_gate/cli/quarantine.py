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
    """Stop running a probe without deleting it, or bring it back.

    Both raise the probe's version.
    """
    if lift == (reason is not None):
        raise click.UsageError(
            "give --reason to stop running the probe, or --lift to bring it back"
        )
    say(quarantine(Repo.find(), probe_id, reason))
