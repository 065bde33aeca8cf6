import click

from headwater_gate.base.console import json_option, say, say_json
from headwater_gate.base.errors import CheckFailed
from headwater_gate.base.git import Repo
from headwater_gate.plan.forecast import forecast
from headwater_gate.plan.planner import make_plan

tier_option = click.option("--tier", required=True, help="A name under `tiers` in gate.yml.")
base_option = click.option(
    "--base", metavar="REF", help="The commit that gives `baseline` its corpus, and the shelf."
)


@click.command()
@tier_option
@base_option
@json_option
def command(tier: str, base: str | None, as_json: bool) -> None:
    """Say what a tier would run, cost and be able to see. Spends nothing."""
    view = forecast(make_plan(Repo.find(), tier, base))
    if as_json:
        say_json(view.as_json())
    else:
        say("\n".join(view.lines()))
    if view.prepared.errors:
        raise SystemExit(CheckFailed.exit_code)
