import click

from headwater_gate.action.tasks import execute, prepare


@click.command()
@click.argument("stage", type=click.Choice(["prepare", "execute"]), default="prepare")
def command(stage: str) -> None:
    """The steps of action.yml. No interface of its own: it changes with that file."""
    raise SystemExit(prepare() if stage == "prepare" else execute())
