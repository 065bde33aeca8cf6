from pathlib import Path

import click

from headwater_gate.onboarding.demo import REPORT, run_demo


@click.command()
@click.option("--out", type=Path, metavar="DIR", help="Keep the repository and its run here.")
def command(out: Path | None) -> None:
    """Make a small repository, mine it, and decide whether its AGENTS.md helps.

    The agent is a scripted stand-in, not a model, so this needs no key and no network.
    """
    run_demo(out, (out or Path()) / REPORT)
