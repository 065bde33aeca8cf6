"""`headwater-gate grade`."""

import gc
from pathlib import Path
from typing import Any, get_args

import click

from headwater_gate.agents.log import read_log
from headwater_gate.base.console import json_option, say, say_json
from headwater_gate.base.git import Repo
from headwater_gate.models.config import CliKind
from headwater_gate.probe_files.load import load_probe
from headwater_gate.report.results import build_results, results_of_log
from headwater_gate.report.text import findings, verdict_lines
from headwater_gate.store.runs import load_run


@click.command()
@click.argument("folders", metavar="[DIR]...", nargs=-1, type=Path)
@click.option("--probe", metavar="ID", help="The probe to grade the log against.")
@click.option("--agent", type=click.Choice(get_args(CliKind)), help="The CLI that wrote the log.")
@click.option(
    "--log",
    metavar="FILE",
    type=Path,
    help="A conversation that the CLI saved, or its standard output.",
)
@click.option(
    "--workspace", metavar="PATH", help="The folder that the agent ran in, if the log omits it."
)
@json_option
def command(
    folders: tuple[Path, ...],
    probe: str | None,
    agent: CliKind | None,
    log: Path | None,
    workspace: str | None,
    as_json: bool,
) -> None:
    """Print the verdict of each trial in a stored run, and the run's decision.

    DIR is the folder that `run --out` wrote. For a run in shards, give every shard's folder.
    To grade one log that was recorded elsewhere, give --probe, --agent and --log instead.
    """
    if folders and not (probe or agent or log or workspace):
        gc.disable()  # All trials stay alive, and scanning them over and over doubles the time.
        results = build_results(load_run(folders))
        _finish(results.as_json(), results.exit_code, as_json, findings(results))
    elif probe and agent and log and not folders:
        found = load_probe(Repo.find().root, probe)
        _finish(*results_of_log(found, agent, read_log(agent, log, workspace)), as_json)
    else:
        raise click.UsageError("give either run folders, or all of --probe, --agent and --log")


def _finish(result: dict[str, Any], exit_code: int, as_json: bool, closing: str = "") -> None:
    if as_json:
        say_json(result)
    else:
        say("\n\n".join(filter(None, [verdict_lines(result["trials"]), closing])))
    raise SystemExit(exit_code)
