"""Run a plan with its progress shown, for `run`, `demo` and the Action alike."""

import math
import re
from collections.abc import Callable
from pathlib import Path

from headwater_gate.base.errors import BadInput
from headwater_gate.base.progress import show_progress
from headwater_gate.models.trial import Plan, Run
from headwater_gate.plan.prepared_run import PreparedRun
from headwater_gate.run.judging import ask_judge
from headwater_gate.run.scheduler import run_plan
from headwater_gate.store.runs import load_run
from headwater_gate.store.summaries import remember, summarise


def parse_shard(text: str) -> tuple[int, int]:
    numbers = re.fullmatch(r"(\d{1,6})/(\d{1,6})", text)
    if not numbers or not 1 <= int(numbers[1]) <= int(numbers[2]):
        raise BadInput(
            f"`{text}` does not name a shard",
            "write I/N with I from 1 to N, such as 2/3 for the second of three",
            code="bad-shard",
        )
    return int(numbers[1]), int(numbers[2])


def execute_plan(
    prepared: PreparedRun,
    out: Path,
    shard: tuple[int, int] | None = None,
    jobs: int | None = None,
    deadline: float = math.inf,
    install_judge: Callable[[Plan], None] | None = None,
) -> Run:
    """Run the trials, then load them from disk, so that `run` and `report` always agree.

    The judge comes last, so that it takes no money or time from a trial. So does `install_judge`,
    which is given a plan whose only agent is the judge.
    """
    with show_progress("building environments") as progress:
        run_plan(prepared, out, shard, progress, jobs, deadline)
    run = load_run([out])
    if any(prepared.plan.agents.values()) and not shard:
        remember(prepared.repo, summarise(run))
    ask_judge(prepared, run, out, jobs, deadline, install_judge)
    return run
