"""What to do about infrastructure errors: which trials to run again, and when to halt a run."""

from collections.abc import Iterable, Mapping, Sequence

from headwater_gate.base.errors import CannotJudge
from headwater_gate.compare.decide import Comparison, compare_arms
from headwater_gate.compare.stopping import MOST_LOST
from headwater_gate.grade.grader import grade_trials
from headwater_gate.grade.verdicts import abbreviate
from headwater_gate.models.config import PRESENT
from headwater_gate.models.transcript import Fault
from headwater_gate.models.trial import Graded, Plan, Run, Trial, TrialKey
from headwater_gate.store.runs import is_damaged

MOST_FAULTS_IN_A_ROW = 3
# These rules give `no_verdict` after the sign test has ended as `inconclusive`.
_IN_PLACE_OF_INCONCLUSIVE = ("too-many-at-limit", "agent-crashed")
_THEN_RESUME = "then run the same command again to resume the run"


def trials_to_keep(stored: Run, *, halted: bool) -> list[Graded]:
    """Return the stored trials that a resumed run does not run again.

    A trial that was not scored is kept once a comparison has been made without it. Otherwise,
    repeating the command would be a second chance at a decision. A halted run has made none.
    """
    graded = grade_trials(stored.plan, stored.trials)
    comparisons = compare_arms(stored.plan, graded, hit_ceiling=stored.hit_ceiling)

    def is_kept(trial: Trial) -> bool:
        if not trial.transcript.fault:
            return True
        is_free = not stored.plan.agents[trial.agent]
        if halted or is_free or is_damaged(trial):
            return False
        return any(_was_made_without(each, trial, stored.plan) for each in comparisons)

    return [each for each in graded if is_kept(each.trial)]


def _was_made_without(comparison: Comparison, trial: Trial, plan: Plan) -> bool:
    """Tell whether the comparison's sign test has ended with this trial's pair excluded."""
    if trial.agent != comparison.agent or trial.arm not in (PRESENT, comparison.control):
        return False
    if comparison.rule == "suspects-pending":
        # The sign test has ended. Only the trials that confirm a regression are still open.
        return trial.repetition <= plan.repetitions
    return comparison.decision != "no_verdict" or comparison.rule in _IN_PLACE_OF_INCONCLUSIVE


# A crash in some arms only may be caused by the instruction files, so it is graded. A crash in all
# of them, as with a bad key, would look like a tie and let a harmful change through.


def crashed_idle_in_every_arm(group: Sequence[Graded]) -> bool:
    """Tell whether the agent crashed before doing any work, in each trial of a finished group."""
    return all(_crashed_idle(trial) and verdict.verdict != "pass" for trial, verdict, _ in group)


def trials_if_all_crashed(agent: str, graded: Iterable[Graded]) -> list[Trial]:
    """Return the agent's scored trials if each of them crashed without passing, else nothing.

    This catches an agent that writes some files first, or that runs out of quota halfway.
    """
    crashed = []
    for trial, verdict, _ in graded:
        if trial.agent != agent or trial.transcript.fault:
            continue
        if not trial.crash or verdict.verdict == "pass":
            return []
        crashed.append(trial)
    return crashed


def crash_fault(trial: Trial) -> Fault:
    cause = f"the agent crashed in every arm: {trial.crash}"
    return Fault(layer="adapter", code="agent-crashed", cause=cause)


def only_crashes_error(example: Trial) -> CannotJudge:
    return CannotJudge(
        f"the run is halted, since the agent `{example.agent}` crashed in every trial and passed "
        f"none. On {example.probe} it said: {example.crash}",
        f"make its command exit with status 0 when it has done its best, {_THEN_RESUME}",
        code="agent-crashed",
    )


def _crashed_idle(trial: Trial) -> bool:
    if not trial.crash or trial.transcript.fault:
        return False
    # Many agents write a history or a log into the workspace as they start. That is not work.
    changed_paths = trial.transcript.produced or {}
    return all(path.startswith(".") or path.endswith(".log") for path in changed_paths)


def require_enough_probes(plan: Plan, invalid: Mapping[str, Fault]) -> None:
    """Halt before spending if so many probes are invalid that no decision could be reached."""
    if len(invalid) > MOST_LOST * len(plan.probes):
        raise _invalid_probes_error(invalid)


def require_confirmable(plan: Plan, keys: Iterable[TrialKey], invalid: Mapping[str, Fault]) -> None:
    """Halt if a suspected regression cannot be retested, or it would pass as `inconclusive`."""
    suspected = {key.probe for key in keys if key.repetition > plan.repetitions}
    stuck = {probe: fault for probe, fault in invalid.items() if probe in suspected}
    if stuck:
        raise _invalid_probes_error(stuck)


def _invalid_probes_error(invalid: Mapping[str, Fault]) -> CannotJudge:
    first_cause = invalid[min(invalid)].cause
    return CannotJudge(
        f"the run halted, because the tests of {abbreviate(invalid)} do not work on this "
        f"machine: {first_cause}",
        f"fix that, {_THEN_RESUME}",
        code="invalid-probes",
    )


class ConsecutiveFaults:
    """Halts a run when infrastructure errors spread. Those of one group only exclude it."""

    def __init__(self, stored: Run) -> None:
        self._failed_before = {trial.key for trial in stored.trials if trial.transcript.fault}
        self._in_a_row: list[TrialKey] = []

    def halt_after(self, trial: Trial) -> CannotJudge | None:
        """Count a finished trial, and return the error to halt with if it is one too many."""
        fault = trial.transcript.fault
        if not fault:
            # Whether a crash is scored shows only when the rest of its group has ended.
            if not _crashed_idle(trial):
                self._in_a_row.clear()
            return None
        is_api_error = trial.transcript.ending == "api_error"
        # What halted the run once does not halt it again, or it could never get past that point.
        if is_api_error or trial.key not in self._failed_before:
            self._in_a_row.append(trial.key)
        groups = {(key.probe, key.repetition) for key in self._in_a_row}
        is_spreading = len(self._in_a_row) >= MOST_FAULTS_IN_A_ROW and len(groups) > 1
        was_never_answered = is_api_error and not trial.usage.turns
        if not is_spreading and not was_never_answered:
            return None
        fix = "remove that cause"
        if is_api_error:
            fix = "check the key and the quota, and any `base_url`"
        return CannotJudge(
            f"the run is halted by an infrastructure error, which counts against no arm: "
            f"{fault.cause} ({trial.agent} on {trial.probe}, attempts: {trial.attempts})",
            f"{fix}, {_THEN_RESUME}",
            code="run-halted",
        )
