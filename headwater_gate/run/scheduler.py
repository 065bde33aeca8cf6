"""Run a plan's trials in parallel, until its comparisons are decided or its budget is used up.

Trials are started in groups. A group is one repetition of one probe by one agent, in all arms.
"""

import math
import os
import threading
import time
from collections.abc import Sequence
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from contextlib import ExitStack
from itertools import groupby
from pathlib import Path
from typing import Protocol

from headwater_gate.base.debug_log import debug
from headwater_gate.base.errors import CannotJudge, CheckFailed, GateError
from headwater_gate.base.progress import SILENT, ProgressDisplay
from headwater_gate.compare.schedule import next_trials, planned_trials
from headwater_gate.grade.grader import grade_trials
from headwater_gate.models.trial import Graded, Halt, Plan, Run, Trial, TrialKey
from headwater_gate.plan.prepared_run import PAID_JOBS, PreparedRun
from headwater_gate.run import faults
from headwater_gate.run.budget import Budget, accept_higher_budget
from headwater_gate.run.resources import RunResources
from headwater_gate.run.trial import build_skipped_trial
from headwater_gate.sandbox.process import workers
from headwater_gate.store.recorder import Recorder, recording
from headwater_gate.store.runs import load_run, trial_name


class OutOfTime(CannotJudge):
    """The deadline came while trials were still to be started."""

    code = "out-of-time"


class Search(Protocol):
    """Chooses a run's trials in place of the plan's comparisons, in arms of its own making."""

    @property
    def likely_trials(self) -> int: ...

    def trials_due(self, graded: Sequence[Graded]) -> list[TrialKey]: ...

    def trials_to_keep(self, stored: Run, *, halted: bool) -> list[Graded]:
        """Return the stored trials that a resumed run does not run again."""


def run_plan(
    prepared: PreparedRun,
    out: Path,
    shard: tuple[int, int] | None = None,
    progress: ProgressDisplay = SILENT,
    jobs: int | None = None,
    deadline: float = math.inf,
    search: Search | None = None,
) -> None:
    """Run the plan into the folder `out`, or resume the run that is stored there.

    Raises CannotJudge if infrastructure errors halt the run. No trial starts after `deadline`,
    which is a value of `time.monotonic`, but those under way are finished.
    """
    plan = prepared.plan
    if prepared.errors:
        errors = "\n  ".join(map(str, prepared.errors))
        raise CheckFailed(f"the plan is rejected:\n  {errors}", code="plan-rejected")
    jobs = jobs or _default_jobs(plan)
    with ExitStack() as stack:
        resources = RunResources(prepared, out, stack)
        recorder = stack.enter_context(recording(out, plan, shard))
        accept_higher_budget(plan, recorder)
        shard_trials = _trials_of_shard(plan, shard) if shard else None
        scheduler = Scheduler(resources, recorder, shard_trials, progress, deadline, search)
        scheduler.run(stack.enter_context(workers(jobs)), jobs)


def _default_jobs(plan: Plan) -> int:
    if any(plan.agents.values()):
        return PAID_JOBS
    return os.cpu_count() or 1


def _in_groups(keys: Sequence[TrialKey]) -> list[list[TrialKey]]:
    return [list(group) for _, group in groupby(keys, lambda key: key._replace(arm=""))]


def _trials_of_shard(plan: Plan, shard: tuple[int, int]) -> list[TrialKey]:
    """Deal out whole groups, so that all arms of a group run on the same machine."""
    number, count = shard
    keys = []
    for group in _in_groups(planned_trials(plan))[number - 1 :: count]:
        keys += group
    return keys


class Scheduler:
    """Starts the trials that are due, stores and grades each, and halts when errors spread."""

    def __init__(
        self,
        resources: RunResources,
        recorder: Recorder,
        shard_trials: list[TrialKey] | None,
        progress: ProgressDisplay,
        deadline: float,
        search: Search | None = None,
    ) -> None:
        self._resources = resources
        self._recorder = recorder
        self._shard_trials = shard_trials
        self._progress = progress
        self._deadline = deadline
        self._search = search
        stored = load_run([recorder.folder])
        trials_to_keep = search.trials_to_keep if search else faults.trials_to_keep
        kept = trials_to_keep(stored, halted=recorder.was_halted)
        debug(f"{recorder.folder} holds {len(stored.trials)} trials, of which {len(kept)} are kept")
        self._plan = stored.plan
        self._graded = {graded.trial.key: graded for graded in kept}
        self._budget = Budget(stored, shard_trials)
        self._consecutive_faults = faults.ConsecutiveFaults(stored)
        self._halt: Exception | None = None
        self._due: set[TrialKey] = set()
        self._lock = threading.Lock()
        self._crash_lock = threading.Lock()

    def run(self, pool: Executor, jobs: int) -> None:
        """Run what is due, then ask again, since the results so far may decide a comparison."""
        if self._recorder.was_halted:
            # Its cause may be gone by now, so a report must not give it any more.
            self._recorder.save_status(halted=True)
        while due := self._trials_due():
            debug(f"{len(due)} trials are due, and ${self._budget.spent:.2f} has been charged")
            self._due = set(due)
            finished_before = len(self._graded)
            self._show_progress()
            self._resources.prepare(due, pool)
            self._skip_invalid_probes(due)
            self._run_groups([key for key in due if key not in self._graded], pool, jobs)
            if not self._halt:
                self._halt_if_an_agent_only_crashed()
            if self._halt:
                self._recorder.save_status(halted=True, halt=_halt_of(self._halt))
                raise self._halt
            if len(self._graded) == finished_before:
                debug("the run budget does not cover any of the trials that are due")
                break
        self._recorder.save_status(hit_ceiling=bool(due))

    def _trials_due(self) -> list[TrialKey]:
        if self._search:
            return self._search.trials_due(list(self._graded.values()))
        if self._shard_trials is None:
            return next_trials(self._plan, list(self._graded.values()))
        return [key for key in self._shard_trials if key not in self._graded]

    def _skip_invalid_probes(self, keys: Sequence[TrialKey]) -> None:
        """Store the trials of probes that are not valid on this machine as not scored."""
        invalid = self._resources.invalid_probes
        if not self._search:
            faults.require_confirmable(self._plan, keys, invalid)
        for key in keys:
            if key.probe in invalid:
                charges = self._recorder.charges(key)
                self._store_and_grade(build_skipped_trial(key, invalid[key.probe], charges))
        faults.require_enough_probes(self._plan, invalid)

    def _run_groups(self, keys: Sequence[TrialKey], pool: Executor, jobs: int) -> None:
        running: set[Future[None]] = set()
        for group in _in_groups(keys):
            while len(running) >= jobs:
                running = _wait_for_one(running)
            # Money is reserved for all arms at once, so the budget never cuts only one arm short.
            unpaid = [key for key in group if not self._recorder.reusable_attempt(key)]
            affordable = self._budget.reserve(unpaid)
            while running and not affordable:
                running = _wait_for_one(running)
                affordable = self._budget.reserve(unpaid)
            if self._halt:
                break
            if affordable:
                running |= {pool.submit(self._run_trial, key) for key in group}
        while running:
            running = _wait_for_one(running)

    def _run_trial(self, key: TrialKey) -> None:
        if not self._halt and time.monotonic() > self._deadline:
            fix = "run the same command again to resume it"
            self._halt = OutOfTime("the run was stopped because its time is up", fix)
        if self._halt:
            return
        runner = self._resources.trial_runners[key.probe]
        agent = self._resources.agent_runners.get(key.agent)
        try:
            trial = runner.run(key, agent, self._recorder, self._budget, lambda: bool(self._halt))
            self._store_and_grade(trial)
            excluded = self._exclude_group_if_crashed(key) if trial.crash else []
        except Exception as error:
            # Raising it here would also end the other agents, which are paid for already.
            self._halt = self._halt or error
            return
        if agent:
            with self._lock:
                for ended in excluded or [trial]:
                    self._halt = self._halt or self._consecutive_faults.halt_after(ended)

    def _exclude_group_if_crashed(self, key: TrialKey) -> list[Trial]:
        """If the agent crashed at once in all arms of a group, return its trials as not scored."""
        with self._crash_lock:
            keys = self._group_of(key)
            if not all(member in self._graded for member in keys):
                return []
            group = [self._graded[member] for member in keys]
            if not faults.crashed_idle_in_every_arm(group):
                return []
            return [self._exclude_crash(graded.trial) for graded in group]

    def _halt_if_an_agent_only_crashed(self) -> None:
        for agent in self._plan.agents:
            crashed = faults.trials_if_all_crashed(agent, self._graded.values())
            for trial in crashed:
                self._exclude_crash(trial)
            if crashed:
                self._halt = faults.only_crashes_error(crashed[0])

    def _exclude_crash(self, trial: Trial) -> Trial:
        """Store a trial again as not scored, so that a resumed run starts its agent afresh."""
        fault = faults.crash_fault(trial)
        if attempt := self._recorder.reusable_attempt(trial.key):
            self._recorder.save_attempt(attempt._replace(result=attempt.result.with_fault(fault)))
        transcript = trial.transcript.model_copy(update={"ending": "cut_off", "fault": fault})
        excluded = trial.model_copy(update={"transcript": transcript, "cap": None})
        self._store_and_grade(excluded)
        return excluded

    def _group_of(self, key: TrialKey) -> list[TrialKey]:
        if self._search:
            return [member for member in self._due if member._replace(arm=key.arm) == key]
        keys = []
        for assignment in self._plan.cells:
            if (assignment.probe, assignment.agent) == (key.probe, key.agent):
                keys += [key._replace(arm=arm) for arm in assignment.arms]
        if key.repetition <= self._plan.repetitions:
            return keys
        # A repetition that confirms a suspected regression runs only in the compared arms.
        return [member for member in keys if member in self._due or member in self._graded]

    def _store_and_grade(self, trial: Trial) -> None:
        self._recorder.save_trial(trial)
        [graded] = grade_trials(self._plan, [trial])
        debug(f"{trial_name(trial.key)}: {graded.verdict.verdict} ({graded.verdict.code})")
        with self._lock:
            self._graded[trial.key] = graded
            self._show_progress(graded)

    def _show_progress(self, latest: Graded | None = None) -> None:
        if self._shard_trials is None:
            finished = len(self._graded)
            # Trials that confirm a suspected regression come on top of the planned ones.
            planned = self._search.likely_trials if self._search else self._plan.trials
            total = max(planned, len(self._graded.keys() | self._due))
        else:
            finished = len(self._graded.keys() & self._shard_trials)
            total = len(self._shard_trials)
        description = ""
        if latest:
            verdict = latest.verdict.verdict.replace("refused", "not scored")
            description = f"{trial_name(latest.trial.key)}: {verdict}"
        status = f"${self._budget.spent:.2f} charged"
        self._progress.update(finished, total, latest=description, status=status)


def _halt_of(error: Exception) -> Halt:
    if isinstance(error, GateError):
        return Halt(cause=error.cause, fix=error.fix)
    return Halt(cause=f"the run is halted by an error: {error}")


def _wait_for_one(running: set[Future[None]]) -> set[Future[None]]:
    """Wait until at least one trial has ended, and return those that are still running."""
    finished, running = wait(running, return_when=FIRST_COMPLETED)
    for future in finished:
        future.result()
    return running
