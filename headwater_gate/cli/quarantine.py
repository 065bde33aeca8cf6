"""`headwater-gate quarantine`."""

import click

from headwater_gate.base.console import say
from headwater_gate.base.git import Repo
from headwater_gate.guard.bump import quarantine


@click.command()
@click.argument("id")
@click.option("--reason", help="Why the probe or rule is no longer used.")
@click.option("--lift", is_flag=True, help="Bring it back.")
def command(id: str, reason: str | None, lift: bool) -> None:
    """Stop using a probe or a rule without deleting it, or bring it back.

    Both raise its version. ID names the probe if there is one, and rule:ID always names the rule.
    """
    if lift == (reason is not None):
        raise click.UsageError(
            "give --reason to stop running the probe, or --lift to bring it back"
        )
    say(quarantine(Repo.find(), id, reason))
