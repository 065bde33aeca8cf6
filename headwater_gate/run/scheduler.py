"""Run a plan's blocks in parallel until its comparisons are decided or its money is gone."""

import math
import os
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from contextlib import ExitStack
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from headwater_gate.base.errors import CannotJudge, CheckFailed
from headwater_gate.compare.schedule import next_trials, planned_trials
from headwater_gate.grade.grader import grade_trials
from headwater_gate.models.transcript import Transcript
from headwater_gate.models.trial import Graded, Plan, Trial, TrialKey
from headwater_gate.plan.prepared_run import PAID_JOBS, PreparedRun
from headwater_gate.run.budget import Budget, accept_higher_budget
from headwater_gate.run.faults import (
    ConsecutiveFaults,
    lost_to_crashes,
    require_confirmable,
    require_enough_probes,
    trials_to_keep,
)
from headwater_gate.run.resources import RunResources
from headwater_gate.run.trial import ATTEMPTS
from headwater_gate.sandbox.process import workers
from headwater_gate.store.recorder import Attempt, Recorder, recording
from headwater_gate.store.runs import load_run

_API_PAUSE_SECONDS = 1


class OutOfTime(CannotJudge):
    """The deadline came while trials were still to be started."""


class Progress(NamedTuple):
    finished: int
    planned: int
    spent_usd: float
    latest: Graded | None


def run_plan(
    proposal: PreparedRun,
    out: Path,
    shard: tuple[int, int] | None = None,
    progress: Callable[[Progress], None] = lambda _: None,
    jobs: int | None = None,
    deadline: float = math.inf,
) -> None:
    """Resumes what `out` holds. Raises CannotJudge where a fault halts the run.

    No trial starts after `deadline`, a value of `time.monotonic`. Those under way are finished.
    """
    plan = proposal.plan
    if proposal.errors:
        raise CheckFailed("the plan is refused:\n  " + "\n  ".join(map(str, proposal.errors)))
    jobs = jobs or (PAID_JOBS if any(plan.agents.values()) else os.cpu_count() or 1)
    with ExitStack() as stack:
        workshop = RunResources(proposal, out, stack)
        recorder = stack.enter_context(recording(out, plan, shard))
        accept_higher_budget(plan, recorder)
        own_trials = shard and _trials_of(plan, shard)
        campaign = Scheduler(workshop, recorder, own_trials, progress, deadline)
        campaign.run(stack.enter_context(workers(jobs)), jobs)


def _blocks(keys: Sequence[TrialKey]) -> list[list[TrialKey]]:
    return [list(block) for _, block in groupby(keys, lambda key: key._replace(arm=""))]


def _trials_of(plan: Plan, shard: tuple[int, int]) -> list[TrialKey]:
    number, count = shard
    return [key for block in _blocks(planned_trials(plan))[number - 1 :: count] for key in block]


class Scheduler:
    def __init__(
        self,
        workshop: RunResources,
        recorder: Recorder,
        shard: list[TrialKey] | None,
        progress: Callable[[Progress], None],
        deadline: float,
    ) -> None:
        self._workshop, self._recorder, self._shard = workshop, recorder, shard
        self._progress, self._deadline = progress, deadline
        stored = load_run([recorder.folder])
        self._plan = stored.plan
        self._graded = {
            one.trial.key: one for one in trials_to_keep(stored, halted=recorder.was_halted)
        }
        self._budget = Budget(stored, shard)
        self._streak = ConsecutiveFaults(stored)
        self._halt: Exception | None = None
        self._asked_for: set[TrialKey] = set()
        self._lock = threading.Lock()
        self._crash_lock = threading.Lock()

    def run(self, pool: Executor, jobs: int) -> None:
        while wanted := self._wanted():
            self._report(None)
            self._asked_for = set(wanted)
            finished = len(self._graded)
            self._workshop.prepare(wanted, pool)
            self._lose_unverifiable(wanted)
            self._run_blocks([key for key in wanted if key not in self._graded], pool, jobs)
            if self._halt:
                self._recorder.save_status(halted=True)
                raise self._halt
            if len(self._graded) == finished:
                break
        self._recorder.save_status(hit_ceiling=bool(wanted))

    def _wanted(self) -> list[TrialKey]:
        if self._shard is None:
            return next_trials(self._plan, list(self._graded.values()))
        return [key for key in self._shard if key not in self._graded]

    def _lose_unverifiable(self, keys: Sequence[TrialKey]) -> None:
        unsound = self._workshop.unsound
        require_confirmable(self._plan, keys, unsound)
        for key in keys:
            if key.probe in unsound:
                transcript = Transcript(fault=unsound[key.probe])
                self._finish(Trial(**key._asdict(), transcript=transcript))
        require_enough_probes(self._plan, unsound)

    def _run_blocks(self, keys: Sequence[TrialKey], pool: Executor, jobs: int) -> None:
        running: set[Future[None]] = set()
        for block in _blocks(keys):
            while len(running) >= jobs:
                running = _after_one(running)
            # For all arms at once, so that the ceiling never cuts one arm shorter than another.
            unpaid = [key for key in block if not self._recorder.sound_attempt(key)]
            while not (affordable := self._budget.reserve(unpaid)) and running:
                running = _after_one(running)
            if self._halt:
                break
            if affordable:
                running |= {pool.submit(self._run_trial, key) for key in block}
        while running:
            running = _after_one(running)

    def _run_trial(self, key: TrialKey) -> None:
        if time.monotonic() > self._deadline:
            self._halt = self._halt or OutOfTime("the time for this run is up", "resume it")
        if self._halt:
            return
        try:
            attempt = self._recorder.sound_attempt(key) or self._attempt(key)
            driver = self._workshop.drivers.get(key.agent)
            trial = self._finish(self._workshop.stages[key.probe].verify(attempt, driver))
            lost = self._lose_block_if_crashed(key) if trial.crash else []
        except Exception as error:
            # Raising it here would also end the other agents, who are paid for already.
            self._halt = self._halt or error
            return
        if self._plan.agents[key.agent]:
            with self._lock:
                for each in lost or [trial]:
                    self._halt = self._halt or self._streak.halt_after(each)

    def _lose_block_if_crashed(self, key: TrialKey) -> list[Trial]:
        with self._crash_lock:
            keys = self._block_of(key)
            if not all(each in self._graded for each in keys):
                return []
            lost = lost_to_crashes([self._graded[each] for each in keys])
            for trial in lost:
                # Or a resumed run would take the crash for finished work, and not try again.
                if attempt := self._recorder.sound_attempt(trial.key):
                    self._recorder.save_attempt(attempt.folder, trial, attempt.change)
            return [self._finish(trial) for trial in lost]

    def _block_of(self, key: TrialKey) -> list[TrialKey]:
        cell = next(c for c in self._plan.cells if (c.probe, c.agent) == (key.probe, key.agent))
        keys = [key._replace(arm=arm) for arm in cell.arms]
        if key.repetition <= self._plan.repetitions:
            return keys
        # A round that confirms a suspect runs only in the arms that were compared.
        return [each for each in keys if each in self._asked_for or each in self._graded]

    def _attempt(self, key: TrialKey) -> Attempt:
        stage, driver = self._workshop.stages[key.probe], self._workshop.drivers.get(key.agent)
        for number in range(1, ATTEMPTS + 1):
            attempt = stage.attempt(key, driver, self._recorder.new_attempt(key))
            self._recorder.save_attempt(*attempt)
            self._budget.settle(key, attempt.trial.charged_usd)
            again = attempt.trial.transcript.fault and number < ATTEMPTS and not self._halt
            if not again or not self._budget.reserve([key]):
                break
            if attempt.trial.transcript.ending == "api_error":
                time.sleep(_API_PAUSE_SECONDS * number)
        return attempt

    def _finish(self, trial: Trial) -> Trial:
        [graded] = grade_trials(self._plan, [self._recorder.save_trial(trial)])
        with self._lock:
            self._graded[trial.key] = graded
            self._report(graded)
        return graded.trial

    def _report(self, latest: Graded | None) -> None:
        planned, finished = self._plan.trials, len(self._graded)
        if self._shard is not None:
            planned, finished = len(self._shard), len(self._graded.keys() & self._shard)
        self._progress(Progress(finished, max(planned, finished), self._budget.spent, latest))


def _after_one(running: set[Future[None]]) -> set[Future[None]]:
    finished, running = wait(running, return_when=FIRST_COMPLETED)
    for future in finished:
        future.result()
    return running
