"""`headwater-gate trim`."""

from pathlib import Path

import click

from headwater_gate.base.console import json_option, note, say, say_json
from headwater_gate.base.errors import CheckFailed
from headwater_gate.base.git import Repo
from headwater_gate.cli.plan import tier_option
from headwater_gate.cli.run import jobs_option
from headwater_gate.trim.culprit import CulpritRun
from headwater_gate.trim.trimming import Trim, plan_trim

plan_option = click.option(
    "--plan", "only_plan", is_flag=True, help="Only show the plan and its price. Spends nothing."
)


def show_plan(search: Trim | CulpritRun, *, only_plan: bool, as_json: bool) -> None:
    """Show the plan, and exit if it is rejected or is all that was asked for."""
    note("\n".join(search.plan_lines()))
    is_rejected = bool(search.run.prepared.errors)
    if only_plan or is_rejected:
        if as_json:
            say_json(search.run.plan_json())
        raise SystemExit(CheckFailed.exit_code if is_rejected else 0)


@click.command()
@tier_option
@click.option(
    "--out",
    required=True,
    type=Path,
    metavar="DIR",
    help="The folder for the trials and the patch.",
)
@click.option(
    "--campaign",
    multiple=True,
    type=Path,
    metavar="DIR",
    help="A stored campaign of the same instruction files, whose findings save trials. Repeat it "
    "for each shard.",
)
@plan_option
@jobs_option
@json_option
def command(
    tier: str,
    out: Path,
    campaign: tuple[Path, ...],
    only_plan: bool,
    jobs: int | None,
    as_json: bool,
) -> None:
    """Find the sections that the instruction files can do without, and write DIR/trim.patch.

    Your files are not changed. If it is stopped, the same command resumes it and pays for no
    finished trial again.
    """
    trim = plan_trim(Repo.find(), tier, campaign)
    show_plan(trim, only_plan=only_plan, as_json=as_json)
    proposal = trim.execute(out.resolve(), jobs)
    if as_json:
        say_json(proposal.as_json())
    else:
        say(proposal.text())
