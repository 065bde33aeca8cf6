"""`headwater-gate history`."""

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
    help="Record the run in this folder first. For a run in shards, repeat it for each folder.",
)
@click.option("--sync", is_flag=True, help="Fetch the results on origin, and push the new ones.")
@json_option
def command(folders: tuple[Path, ...], sync: bool, as_json: bool) -> None:
    """Show the results of past campaigns, and how they have moved.

    A campaign is a run that compares the agent with and without your instruction files. Results
    are kept in the ledger, which is the branch headwater-gate-ledger. This command runs no trial
    and changes no file in your working tree.

    When the model has changed, it names the probes that broke, the rules that are obeyed less, and
    the rules that are no longer needed.
    """
    repo = Repo.find()
    probe_set = load_shelf(repo.root)
    if folders:
        ledger_branch.record(repo, summary_for_ledger(load_run(folders)))
    if sync:
        ledger_branch.sync(repo)
    rows = trend(repo, probe_set, ledger.read_ledger(repo))
    if as_json:
        say_json({"campaigns": [asdict(row) for row in rows]})
    elif rows:
        say("\n".join(line for row in rows for line in describe(row)))
    else:
        note(
            "This clone has no campaign results yet. Fetch them with `--sync`, or record a run "
            "with `--add DIR`."
        )
