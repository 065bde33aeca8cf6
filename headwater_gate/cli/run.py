from pathlib import Path

import click

from headwater_gate.base.console import json_option, note, say, say_json
from headwater_gate.base.errors import CheckFailed
from headwater_gate.base.git import Repo
from headwater_gate.cli.plan import base_option, tier_option
from headwater_gate.plan.forecast import forecast
from headwater_gate.plan.planner import make_plan
from headwater_gate.plan.prepared_run import PAID_JOBS
from headwater_gate.report.formats import render
from headwater_gate.report.results import build_results
from headwater_gate.run.execute import execute_plan, parse_shard
from headwater_gate.store.runs import PLAN, load_plan

jobs_option = click.option(
    "--jobs",
    type=click.IntRange(1, 256),
    help=f"How many trials run at the same time. [default: {PAID_JOBS}, or one for each core if no "
    "agent is paid]",
)


@click.command()
@tier_option
@click.option(
    "--out", required=True, type=Path, metavar="DIR", help="The folder to store the run in."
)
@base_option
@click.option(
    "--shard", metavar="I/N", help="Run only part I of N, to split the run over N machines."
)
@jobs_option
@json_option
def command(
    tier: str,
    out: Path,
    base: str | None,
    shard: str | None,
    jobs: int | None,
    as_json: bool,
) -> None:
    """Run the trials of a tier, and decide whether the instruction files help.

    If the run is stopped, the same command resumes it and pays for no finished trial again.
    """
    part = None if shard is None else parse_shard(shard)
    if part == (1, 1):
        # Unlike a shard, a whole run can stop early and retest suspected regressions.
        part = None
    started = load_plan(out) if (out / PLAN).exists() else None
    prepared = make_plan(Repo.find(), tier, base, use_results=not part, resumes=started)
    plan_forecast = forecast(prepared)
    note("\n".join(plan_forecast.lines()))
    if prepared.errors:
        if as_json:
            say_json(plan_forecast.as_json())
        raise SystemExit(CheckFailed.exit_code)
    results = build_results(execute_plan(prepared, out.resolve(), part, jobs))
    if as_json:
        say_json(results.as_json())
    elif part:
        say(
            f"Shard {shard} is done. For the decision, run `headwater-gate report` "
            "with the folders of all shards."
        )
    else:
        say(render(results, "text").rstrip())
    raise SystemExit(0 if part else results.exit_code)
