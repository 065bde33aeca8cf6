"""`headwater-gate fixture`."""

from pathlib import Path
from typing import get_args

import click

from headwater_gate.agents.log import read_log
from headwater_gate.base.console import say
from headwater_gate.base.git import Repo
from headwater_gate.guard.add_fixture import add_fixture
from headwater_gate.models.config import CliKind
from headwater_gate.store.runs import load_trial


@click.group()
def command() -> None:
    """Save a trial as a fixture: an example whose verdict must not change."""


@command.command()
@click.argument("probe_id", metavar="ID")
@click.option("--name", required=True, help="The fixture's name.")
@click.option(
    "--trial",
    type=click.Path(True, file_okay=False, path_type=Path),
    help="The folder of a trial in a run.",
)
@click.option(
    "--agent", type=click.Choice(get_args(CliKind)), help="The agent CLI that wrote --log."
)
@click.option(
    "--log",
    type=click.Path(True, dir_okay=False, path_type=Path),
    help="A conversation that the CLI saved, or its standard output.",
)
@click.option(
    "--workspace",
    metavar="PATH",
    help="The folder in which the agent worked, if --log does not say.",
)
def add(
    probe_id: str,
    name: str,
    trial: Path | None,
    agent: CliKind | None,
    log: Path | None,
    workspace: str | None,
) -> None:
    """Add a fixture to a probe, with the verdict that it gets now."""
    if trial and not (agent or log or workspace):
        transcript = load_trial(trial).transcript
    elif agent and log and not trial:
        transcript = read_log(agent, log, workspace)
    else:
        raise click.UsageError("give either --trial, or --agent and --log")
    path, verdict = add_fixture(Repo.find().root, probe_id, name, transcript)
    say(f"{path}: {verdict.verdict} ({verdict.reason})")
