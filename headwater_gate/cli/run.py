import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import click
from rich import progress as bars
from rich.console import Console

from headwater_gate.base.errors import Refusal
from headwater_gate.base.git import Repo
from headwater_gate.cli.output import json_option, note, say, say_json
from headwater_gate.cli.plan import base_option, tier_option
from headwater_gate.plan.forecast import forecast
from headwater_gate.plan.planner import make_plan
from headwater_gate.plan.proposal import PAID_JOBS, Proposal
from headwater_gate.report.formats import render
from headwater_gate.report.history import summarise
from headwater_gate.report.results import Results, judge
from headwater_gate.run.campaign import Progress, run_plan
from headwater_gate.store.memory import remember
from headwater_gate.store.runs import load_run


def _parse_shard(_: click.Context, __: click.Parameter, text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    numbers = re.fullmatch(r"(\d{1,6})/(\d{1,6})", text)
    if not numbers or not 1 <= int(numbers[1]) <= int(numbers[2]):
        raise click.BadParameter("give I/N with I from 1 to N, such as 2/3")
    return int(numbers[1]), int(numbers[2])


@contextmanager
def _progress_display() -> Iterator[Callable[[Progress], None]]:
    """A bar on a terminal; elsewhere a line for each trial."""
    console = Console(stderr=True)
    columns = (bars.BarColumn(), bars.MofNCompleteColumn(), bars.TimeElapsedColumn())
    options = {"transient": True, "disable": not console.is_terminal}
    with bars.Progress(*columns, "{task.description}", console=console, **options) as bar:  # type: ignore[arg-type]
        task = bar.add_task("building environments")

        def show(now: Progress) -> None:
            spent = f"${now.spent_usd:.2f} charged"
            bar.update(task, completed=now.finished, total=now.planned, description=spent)
            if now.latest and not console.is_terminal:
                trial, verdict = now.latest
                name = "/".join(map(str, trial.key))
                note(f"[{now.finished}/{now.planned}] {name}: {verdict.verdict}, {spent}")

        yield show


def carry_out(
    proposal: Proposal, out: Path, shard: tuple[int, int] | None = None, jobs: int | None = None
) -> Results:
    with _progress_display() as show:
        run_plan(proposal, out, shard, show, jobs)
    results = judge(load_run([out]))
    if any(proposal.plan.agents.values()) and not shard:
        remember(proposal.repo, summarise(results))
    return results


@click.command()
@tier_option
@click.option("--out", required=True, type=Path, metavar="DIR", help="Where the run is stored.")
@base_option
@click.option("--shard", metavar="I/N", callback=_parse_shard, help="Run one part of the plan.")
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
    shard: tuple[int, int] | None,
    jobs: int | None,
    as_json: bool,
) -> None:
    """Run a tier and decide. The same command resumes a run that was stopped."""
    proposal = make_plan(Repo.find(), tier, base)
    view = forecast(proposal)
    note("\n".join(view.lines()))
    if proposal.refusals:
        if as_json:
            say_json(view.as_json())
        raise SystemExit(Refusal.exit_code)
    results = carry_out(proposal, out.resolve(), shard, jobs)
    if as_json:
        say_json(results.as_json())
    elif shard:
        say(f"Shard {shard[0]}/{shard[1]} is done. `headwater-gate report` on all of them decides.")
    else:
        say(render(results, "text").rstrip())
    raise SystemExit(0 if shard else results.exit_code)
