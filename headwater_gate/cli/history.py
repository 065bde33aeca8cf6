from dataclasses import asdict
from pathlib import Path

import click

from headwater_gate.base.console import json_option, note, say, say_json
from headwater_gate.base.git import Repo
from headwater_gate.probe_files.load import load_shelf
from headwater_gate.report.history import describe, trend
from headwater_gate.store import ledger, ledger_branch
from headwater_gate.store.runs import load_run
from headwater_gate.store.summaries import summary_for_ledger


@click.command()
@click.option(
    "--add",
    "folders",
    metavar="DIR",
    multiple=True,
    type=click.Path(path_type=Path),
    help="Record this run first. Repeat it for the shards of one run.",
)
@click.option("--sync", is_flag=True, help="Fetch origin's ledger, and push what it lacks.")
@json_option
def command(folders: tuple[Path, ...], sync: bool, as_json: bool) -> None:
    """Show the ledger of campaigns and their trend.

    The ledger is the branch headwater-gate-ledger. No trial is run, and no file is changed.
    """
    repo = Repo.find()
    shelf = load_shelf(repo.root)
    if folders:
        ledger_branch.record(repo, summary_for_ledger(load_run(folders)))
    if sync:
        ledger_branch.sync(repo)
    rows = trend(repo, shelf, ledger.read_ledger(repo))
    if as_json:
        say_json({"campaigns": [asdict(row) for row in rows]})
    elif rows:
        say("\n".join(line for row in rows for line in describe(row)))
    else:
        note("This clone knows no campaign. `--sync` fetches them, and `--add DIR` records a run.")
