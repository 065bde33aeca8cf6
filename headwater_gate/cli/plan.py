"""`headwater-gate plan`."""

import click

from headwater_gate.base.console import json_option, say, say_json
from headwater_gate.base.errors import CheckFailed
from headwater_gate.base.git import Repo
from headwater_gate.plan.forecast import forecast
from headwater_gate.plan.planner import make_plan

tier_option = click.option(
    "--tier", required=True, help="The tier to use: one of the names under `tiers` in gate.yml."
)
base_option = click.option(
    "--base",
    metavar="REF",
    help="The commit to compare with. The probes, and the instruction files of the `baseline` "
    "arm, are taken from it.",
)


@click.command()
@tier_option
@base_option
@json_option
def command(tier: str, base: str | None, as_json: bool) -> None:
    """Show which trials a tier would run, what they would cost and what they could detect.

    No agent is started and nothing is spent. Exits with 1 if the plan is rejected.
    """
    estimate = forecast(make_plan(Repo.find(), tier, base, use_results=True))
    if as_json:
        say_json(estimate.as_json())
    else:
        say("\n".join(estimate.lines()))
    if estimate.prepared.errors:
        raise SystemExit(CheckFailed.exit_code)
