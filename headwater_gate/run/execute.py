"""Run a plan with its progress shown, for `run`, `demo` and the Action alike."""

import math
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

from headwater_gate.base.console import note
from headwater_gate.base.errors import BadInput
from headwater_gate.models.trial import Run
from headwater_gate.plan.prepared_run import PreparedRun
from headwater_gate.run.scheduler import Progress, run_plan
from headwater_gate.store.runs import load_run
from headwater_gate.store.summaries import remember, summarise


def parse_shard(text: str) -> tuple[int, int]:
    numbers = re.fullmatch(r"(\d{1,6})/(\d{1,6})", text)
    if not numbers or not 1 <= int(numbers[1]) <= int(numbers[2]):
        raise BadInput(f"the shard `{text}` is not I/N", "give I from 1 to N, such as 2/3")
    return int(numbers[1]), int(numbers[2])


def execute_plan(
    proposal: PreparedRun,
    out: Path,
    shard: tuple[int, int] | None = None,
    jobs: int | None = None,
    deadline: float = math.inf,
) -> Run:
    """Run the trials, then load them from disk, so that `run` and `report` always agree."""
    with _progress_bar() if sys.stderr.isatty() else nullcontext(_progress_line) as show:
        run_plan(proposal, out, shard, show, jobs, deadline)
    run = load_run([out])
    if any(proposal.plan.agents.values()) and not shard:
        remember(proposal.repo, summarise(run))
    return run


def _progress_line(now: Progress) -> None:
    if now.latest:
        trial, verdict = now.latest
        name = "/".join(map(str, trial.key))
        note(f"[{now.finished}/{now.planned}] {name}: {verdict.verdict}, {_charged(now)}")


@contextmanager
def _progress_bar() -> Iterator[Callable[[Progress], None]]:
    from rich import console, progress  # Slow to load, and only a terminal needs it.

    columns = (progress.BarColumn(), progress.MofNCompleteColumn(), progress.TimeElapsedColumn())
    stderr = console.Console(stderr=True)
    with progress.Progress(*columns, "{task.description}", console=stderr, transient=True) as bar:
        task = bar.add_task("building environments")
        yield lambda now: bar.update(
            task, completed=now.finished, total=now.planned, description=_charged(now)
        )


def _charged(now: Progress) -> str:
    return f"${now.spent_usd:.2f} charged"
