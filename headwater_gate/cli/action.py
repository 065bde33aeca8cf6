import click

from headwater_gate.action.tasks import execute, prepare


@click.command()
@click.argument("stage", type=click.Choice(["prepare", "execute"]), default="prepare")
def command(stage: str) -> None:
    """Run one step of action.yml. This is internal, and changes together with that file."""
    raise SystemExit(prepare() if stage == "prepare" else execute())
