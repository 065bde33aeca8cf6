"""`headwater-gate culprit`."""

from pathlib import Path

import click

from headwater_gate.base.console import json_option, say, say_json
from headwater_gate.base.errors import CannotJudge
from headwater_gate.base.git import Repo
from headwater_gate.cli.run import jobs_option
from headwater_gate.cli.trim import plan_option, show_plan
from headwater_gate.trim.culprit import plan_culprit


@click.command()
@click.argument("folder", type=Path, metavar="RUN")
@click.option(
    "--out", type=Path, metavar="DIR", help="The folder for the new trials. [default: RUN/culprit]"
)
@plan_option
@jobs_option
@json_option
def command(
    folder: Path, out: Path | None, only_plan: bool, jobs: int | None, as_json: bool
) -> None:
    """Find which changed sections made a pull request's check fail.

    RUN is that check's run folder. Give the command in a checkout of the pull request. It runs new
    trials, but only on what got worse. Exits with 3 if no section explains the harm.
    """
    search = plan_culprit(Repo.find(), folder)
    show_plan(search, only_plan=only_plan, as_json=as_json)
    culprits = search.execute((out or folder / "culprit").resolve(), jobs)
    if as_json:
        say_json(culprits.as_json())
    else:
        say(culprits.text())
    raise SystemExit(0 if culprits.is_explained else CannotJudge.exit_code)
