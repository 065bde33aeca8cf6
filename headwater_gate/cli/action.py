import click

from headwater_gate.cli.ci.tasks import perform


@click.command()
@click.option("--prepared", is_flag=True, help="The sandbox, the cache and the shards are there.")
def command(prepared: bool) -> None:
    """The steps of action.yml. No interface of its own: it changes with that file."""
    raise SystemExit(perform(prepared=prepared))
