"""Run a plan's blocks in parallel until its comparisons are decided or its money is gone."""

import os
import threading
import time
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from contextlib import ExitStack
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from headwater_gate.base.errors import CannotJudge, Refusal
from headwater_gate.base.files import scratch_folder
from headwater_gate.base.trial import Graded, Plan, Run, Trial, TrialKey
from headwater_gate.compare.schedule import next_trials, planned_trials
from headwater_gate.grade.grader import grade_trials
from headwater_gate.plan.proposal import PAID_JOBS, Proposal
from headwater_gate.run.budget import Budget
from headwater_gate.run.driver import Driver
from headwater_gate.run.stage import Stage
from headwater_gate.sandbox.kinds import open_sandbox
from headwater_gate.sandbox.process import workers
from headwater_gate.store.recorder import Recorder, recording
from headwater_gate.store.runs import charged_for, load_run
from headwater_gate.workspace.corpus import INSTRUCTION_NAMES
from headwater_gate.workspace.trees import Change, File

ATTEMPTS = 3
LOST_IN_A_ROW = 3
_API_PAUSE_SECONDS = 1


class Progress(NamedTuple):
    finished: int
    planned: int
    spent_usd: float
    latest: Graded | None


def run_plan(
    proposal: Proposal,
    out: Path,
    shard: tuple[int, int] | None = None,
    progress: Callable[[Progress], None] = lambda _: None,
    jobs: int | None = None,
) -> None:
    """Resumes what `out` holds. Raises CannotJudge where a fault halts the run."""
    plan = proposal.plan
    if proposal.refusals:
        raise Refusal("the plan is refused:\n  " + "\n  ".join(proposal.refusals))
    jobs = jobs or (PAID_JOBS if any(plan.agents.values()) else os.cpu_count() or 1)
    with scratch_folder() as scratch, ExitStack() as stack:
        sandbox = open_sandbox(plan.sandbox, proposal.repo, out, scratch)
        if not sandbox.isolates:
            _require_no_instructions_above(scratch)
        recorder = stack.enter_context(recording(out, plan, shard))
        campaign = _Campaign(recorder, load_run([out]), shard, progress)
        with workers(jobs) as pool:
            while wanted := campaign.wanted():
                for agent in {key.agent for key in wanted} - campaign.drivers.keys():
                    paid = plan.agents[agent]
                    campaign.drivers[agent] = (
                        Driver(agent, plan, sandbox, scratch) if paid else None
                    )
                probes = sorted({key.probe for key in wanted} - campaign.stages.keys())
                stages = pool.map(lambda p: Stage(proposal, p, sandbox, scratch, stack), probes)
                campaign.stages.update(zip(probes, stages, strict=True))
                campaign.run_batch(wanted, pool, jobs)


def _require_no_instructions_above(scratch: Path) -> None:
    """Some CLIs look in every folder above the workspace, so `absent` would not be."""
    for path in (folder / name for folder in scratch.parents for name in INSTRUCTION_NAMES):
        if path.exists():
            cause = "agents would load this file in every arm"
            raise CannotJudge(cause, "set TMPDIR to a folder that is not below it", file=path)


def _blocks(keys: Sequence[TrialKey]) -> list[list[TrialKey]]:
    return [list(block) for _, block in groupby(keys, lambda key: key._replace(arm=""))]


def _share(plan: Plan, shard: tuple[int, int]) -> tuple[list[TrialKey], float]:
    """A shard's whole blocks, and the part of the ceiling that goes with them."""
    keys = [
        key for block in _blocks(planned_trials(plan))[shard[0] - 1 :: shard[1]] for key in block
    ]
    reserved = sum(plan.reserve_usd(key.agent) for key in keys)
    return keys, plan.budget_usd * reserved / plan.projected_usd if reserved else 0


class _Campaign:
    def __init__(
        self,
        recorder: Recorder,
        stored: Run,
        shard: tuple[int, int] | None,
        progress: Callable[[Progress], None],
    ) -> None:
        self.drivers: dict[str, Driver | None] = {}
        self.stages: dict[str, Stage] = {}
        self._plan = plan = stored.plan
        self._recorder, self._progress = recorder, progress
        # A trial lost to a fault is no result, so a resumed run tries it again.
        sound = grade_trials(plan, (t for t in stored.trials if not t.transcript.fault))
        self._graded = {graded.trial.key: graded for graded in sound}
        self._lost_before = {trial.key for trial in stored.trials if trial.transcript.fault}
        self._own: list[TrialKey] | None = None
        self._budget = Budget(plan.budget_usd, stored.charged_usd)
        if shard:
            self._own, ceiling = _share(plan, shard)
            begun = stored.folders.keys() & self._own
            spent = sum(
                charged_for(Path(stored.folders[k]), plan.reserve_usd(k.agent)) for k in begun
            )
            self._budget = Budget(ceiling, spent)
        self._reserves = {agent: plan.reserve_usd(agent) for agent in plan.agents}
        self._lost_in_a_row = 0
        self._halt: CannotJudge | None = None
        self._out_of_money = False
        self._lock = threading.Lock()

    def wanted(self) -> Sequence[TrialKey]:
        if self._halt:
            raise self._halt
        if self._out_of_money:
            self._recorder.save_status(hit_ceiling=True)
            return []
        self._report(None)
        if self._own is not None:
            return [key for key in self._own if key not in self._graded]
        return next_trials(self._plan, list(self._graded.values()))

    def run_batch(self, keys: Sequence[TrialKey], pool: Executor, jobs: int) -> None:
        running: set[Future[None]] = set()
        for block in _blocks(keys):
            while len(running) >= jobs:
                running = _after_one(running)
            # For all arms at once, so that the ceiling never cuts one arm shorter than another.
            while not (reserves := self._reserve(block)) and running:
                running = _after_one(running)
            if self._halt or not reserves:
                self._out_of_money = not reserves
                break
            running |= {pool.submit(self._run_trial, *entry) for entry in reserves.items()}
        while running:
            running = _after_one(running)

    def _reserve(self, block: Collection[TrialKey]) -> dict[TrialKey, float]:
        paid_for = {key for key in block if self._recorder.sound_attempt(key)}
        reserves = {key: 0 if key in paid_for else self._reserves[key.agent] for key in block}
        return reserves if self._budget.reserve(sum(reserves.values())) else {}

    def _run_trial(self, key: TrialKey, reserved: float) -> None:
        if self._halt:
            return
        folder, trial, change = self._agent_work(key, reserved)
        result = trial
        for _ in range(0 if trial.transcript.fault else ATTEMPTS):
            result = self.stages[key.probe].verify(trial, change, folder)
            if not result.transcript.fault:
                break
        [graded] = grade_trials(self._plan, [self._recorder.save_trial(result)])
        with self._lock:
            self._graded[key] = graded
            self._weigh_loss(result)
            self._report(graded)

    def _agent_work(self, key: TrialKey, reserved: float) -> tuple[Path, Trial, Change]:
        if stored := self._recorder.sound_attempt(key):
            folder, trial, files = stored
            return folder, trial, {path: file and File(*file) for path, file in files.items()}
        for attempts_left in reversed(range(ATTEMPTS)):
            folder = self._recorder.new_attempt(key)
            trial, change = self.stages[key.probe].attempt(key, self.drivers[key.agent], folder)
            self._recorder.save_attempt(folder, trial, change)
            self._budget.settle(reserved, trial.charged_usd)
            # A CLI stops only after the turn that crosses its cap, so the dearest trial sets aside.
            self._reserves[key.agent] = max(self._reserves[key.agent], trial.charged_usd)
            again = trial.transcript.fault and attempts_left and not self._halt
            if not again or not self._budget.reserve(reserved):
                break
            if trial.transcript.ending == "api_error":
                time.sleep(_API_PAUSE_SECONDS * (ATTEMPTS - attempts_left))
        return folder, trial, change

    def _weigh_loss(self, trial: Trial) -> None:
        """A fault that stays with a few trials only loses them; one that spreads halts the run."""
        fault, from_api = trial.transcript.fault, trial.transcript.ending == "api_error"
        if not fault:
            self._lost_in_a_row = 0
            return
        self._lost_in_a_row += from_api or trial.key not in self._lost_before
        if self._lost_in_a_row >= LOST_IN_A_ROW or (from_api and not trial.usage.turns):
            self._halt = self._halt or CannotJudge(
                f"the run is halted, and nothing was scored for this: {fault.cause} "
                f"({trial.agent} on {trial.probe}, {trial.attempts} attempts)",
                ("check the key and the quota" if from_api else "put that right")
                + ", then resume with the same command",
            )

    def _report(self, latest: Graded | None) -> None:
        planned = self._plan.trials if self._own is None else len(self._own)
        finished = len(self._graded.keys() & self._own) if self._own else len(self._graded)
        self._progress(Progress(finished, max(planned, finished), self._budget.spent, latest))


def _after_one(running: set[Future[None]]) -> set[Future[None]]:
    finished, running = wait(running, return_when=FIRST_COMPLETED)
    for future in finished:
        future.result()
    return running
