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


@click.command()
@tier_option
@click.option("--out", required=True, type=Path, metavar="DIR", help="Where the run is stored.")
@base_option
@click.option("--shard", metavar="I/N", help="Run one part of the plan.")
@click.option(
    "--jobs",
    type=click.IntRange(1, 256),
    help=f"Trials at once. [default: {PAID_JOBS}; for free agents, one for each core]",
)
@json_option
def command(
    tier: str,
    out: Path,
    base: str | None,
    shard: str | None,
    jobs: int | None,
    as_json: bool,
) -> None:
    """Run a tier and decide. The same command resumes a run that was stopped."""
    part = None if shard is None else parse_shard(shard)
    if part == (1, 1):  # The whole plan, which can stop early and confirm its suspects.
        part = None
    proposal = make_plan(Repo.find(), tier, base)
    view = forecast(proposal)
    note("\n".join(view.lines()))
    if proposal.errors:
        if as_json:
            say_json(view.as_json())
        raise SystemExit(CheckFailed.exit_code)
    results = build_results(execute_plan(proposal, out.resolve(), part, jobs))
    if as_json:
        say_json(results.as_json())
    elif part:
        say(f"Shard {shard} is done. `headwater-gate report` on all of them decides.")
    else:
        say(render(results, "text").rstrip())
    raise SystemExit(0 if part else results.exit_code)
