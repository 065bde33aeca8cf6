"""Run a search with the scheduler, the run budget and the run folder of any other run."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Generic, NamedTuple

from headwater_gate.base.errors import BadInput, CannotJudge
from headwater_gate.base.progress import show_progress
from headwater_gate.base.text import pluralize
from headwater_gate.grade.grader import grade_trials
from headwater_gate.models.config import ABSENT, PRESENT
from headwater_gate.models.record import digest
from headwater_gate.models.trial import Graded, Plan, Run, TrialKey
from headwater_gate.plan.forecast import USUAL_TRIAL_USD, forecast
from headwater_gate.plan.prepared_run import PreparedRun
from headwater_gate.report.messages import dollars
from headwater_gate.run.scheduler import run_plan
from headwater_gate.store.runs import is_damaged, load_run
from headwater_gate.trim.trials import Result, TrialLog, edits_of, replay
from headwater_gate.workspace.arms import ArmFiles
from headwater_gate.workspace.instruction_files import commit_source
from headwater_gate.workspace.trees import excluded_paths_check


class Spent(NamedTuple):
    trials: int
    usd: float

    def __str__(self) -> str:
        return f"It took {pluralize(self.trials, 'trial')}, and {dollars(self.usd)} was charged."


def search_plan(plan: Plan, searched: object, agents: Collection[str] | None = None) -> Plan:
    """Turn a plan into one for a search, which can be resumed while `searched` stays the same."""
    paid = {
        name: settings
        for name, settings in plan.agents.items()
        if settings and (agents is None or name in agents)
    }
    if not paid:
        raise BadInput(
            f"the tier `{plan.tier}` has only `reference` or `noop`, which read no instructions",
            "choose a tier with one of your own agents",
        )
    cells = [one.model_copy(update={"arms": (PRESENT,)}) for one in plan.cells if one.agent in paid]
    arms = {PRESENT: plan.arms[PRESENT]}
    return plan.model_copy(
        update={"agents": paid, "cells": tuple(cells), "arms": arms, "search": digest(searched)}
    )


@dataclass(frozen=True)
class SearchRun(Generic[Result]):
    """Gives the scheduler the trials that a search asks for, and makes their arms as it goes."""

    prepared: PreparedRun
    search: Callable[[TrialLog], Result]
    files_of_variant: Callable[[frozenset[int]], ArmFiles]
    likely_trials: int

    def plan_lines(self) -> Iterator[str]:
        """Say what the search is likely to cost, what it can cost at worst, and its problems."""
        prepared, plan = self.prepared, self.prepared.plan
        if self.likely_trials and not prepared.errors:
            each, source = self._usd_per_trial()
            likely = each * self.likely_trials
            yield (
                f"Expect about {self.likely_trials} trials and {dollars(likely)}, at"
                f" {dollars(each)} a trial ({source}). At worst it uses up the run budget of"
                f" {dollars(plan.budget_usd)}, and stops there."
            )
            if likely > plan.budget_usd:
                yield "warning: The run budget may not be enough. You can raise it and resume."
        yield from (f"note: {reason}" for reason in plan.left_out)
        yield from (f"warning: {warning}" for warning in prepared.warnings)
        yield from (f"rejected: {error}" for error in prepared.errors)

    def plan_json(self) -> dict[str, object]:
        prepared = self.prepared
        return {
            "expected_trials": self.likely_trials,
            "expected_usd": round(self._usd_per_trial()[0] * self.likely_trials, 2),
            "worst_usd": prepared.plan.budget_usd if self.likely_trials else 0,
            "refusals": [str(error) for error in prepared.errors],
            "warnings": [str(warning) for warning in prepared.warnings],
        }

    def _usd_per_trial(self) -> tuple[float, str]:
        """Return the likely cost of a trial, and where that figure comes from."""
        if (known := forecast(self.prepared).usd_per_trial) is not None:
            return known, "as in earlier runs"
        return min(
            USUAL_TRIAL_USD, self.prepared.plan.trial_usd
        ), "a guess, for lack of earlier runs"

    def execute(self, out: Path, jobs: int | None) -> tuple[Result, Spent]:
        """Run or resume the search in `out`, and read its result from the stored trials."""
        scheduled = _Scheduled(self)
        with show_progress("building environments") as progress:
            run_plan(scheduled.prepared, out, progress=progress, jobs=jobs, search=scheduled)
        run = load_run([out])
        result = replay(self.search, grade_trials(run.plan, run.trials)).result
        if result is None:
            raise CannotJudge(
                f"the run budget of {dollars(run.plan.budget_usd)} was used up after"
                f" {pluralize(len(run.trials), 'trial')}, before the search had a result",
                f"raise `budget_usd` in the tier `{run.plan.tier}`, and give the same command"
                " again. No finished trial is paid for again",
                code="search-unfinished",
            )
        return result, Spent(len(run.trials), run.charged_usd)


class _Scheduled(Generic[Result]):
    """A search in the form that the scheduler takes."""

    def __init__(self, run: SearchRun[Result]) -> None:
        self._run = run
        self.likely_trials = run.likely_trials
        self._arm_files = {PRESENT: run.prepared.arm_files[PRESENT], ABSENT: ArmFiles()}
        self._arm_changes = {
            probe: {PRESENT: changes[PRESENT]}
            for probe, changes in run.prepared.arm_changes.items()
        }
        self.prepared = replace(
            run.prepared, arm_files=self._arm_files, arm_changes=self._arm_changes
        )

    def trials_due(self, graded: Sequence[Graded]) -> list[TrialKey]:
        due = replay(self._run.search, graded).due
        for key in due:
            if key.arm not in self._arm_changes[key.probe]:
                self._add_arm(key.probe, key.arm)
        return due

    def trials_to_keep(self, stored: Run, *, halted: bool) -> list[Graded]:
        """An unscored trial runs again only after a halt, and if no later trial depends on it."""
        graded = grade_trials(stored.plan, stored.trials)
        graded = [one for one in graded if not is_damaged(one.trial)]
        again = replay(self._run.search, graded).latest if halted else []
        return [
            one for one in graded if not (one.trial.transcript.fault and one.trial.key in again)
        ]

    def _add_arm(self, probe: str, arm: str) -> None:
        if arm not in self._arm_files:
            self._arm_files[arm] = self._run.files_of_variant(edits_of(arm))
        repo, plan = self.prepared.repo, self.prepared.plan
        commit = str(plan.probes[probe].base)
        start, is_excluded = (
            commit_source(repo, commit),
            excluded_paths_check(repo, plan.corpus, commit),
        )
        kept = {path for path in start.paths if not is_excluded(path)}
        self._arm_changes[probe][arm] = self._arm_files[arm].over(start, kept)
