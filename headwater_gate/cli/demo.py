from pathlib import Path

import click

from headwater_gate.onboarding.demo import run_demo


@click.command()
@click.option("--out", type=Path, metavar="DIR", help="Keep the repository and its runs here.")
def command(out: Path | None) -> None:
    """Test the AGENTS.md of a small made-up repository, then block a pull request that harms it.

    The agent is a script, not a model, so this needs no key and no network.
    """
    run_demo(out)
