"""Trials lost to a fault: which ones a resumed run tries again, and when they halt a run."""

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

LOST_IN_A_ROW = 3
_RESUME = "then resume with the same command"


def trials_to_keep(stored: Run, *, halted: bool) -> list[Graded]:
    """The stored trials that are not run again.

    A lost one is among them once a decision has counted it as lost: else running the same command
    again could overturn that decision. A halted run has decided nothing.
    """
    graded = grade_trials(stored.plan, stored.trials)
    comparisons = compare_arms(stored.plan, graded, hit_ceiling=stored.hit_ceiling)

    def counted_by(comparison: Comparison, trial: Trial) -> bool:
        if trial.agent != comparison.agent or trial.arm not in (PRESENT, comparison.control):
            return False
        if comparison.rule == "suspects-pending":  # The sign test has had its say.
            return trial.repetition <= stored.plan.repetitions
        return comparison.decision != "no_verdict" or comparison.rule == "too-many-at-limit"

    def stands(trial: Trial) -> bool:
        if not trial.transcript.fault:
            return True
        if halted or is_damaged(trial) or not stored.plan.agents[trial.agent]:
            return False
        return any(counted_by(comparison, trial) for comparison in comparisons)

    return [one for one in graded if stands(one.trial)]


def lost_to_crashes(block: Sequence[Graded]) -> list[Trial]:
    """The trials of a finished block with a fault added, if the agent crashed in every arm.

    A crash in some arms only may be the doing of the instructions, so it is graded. One in all of
    them, as with a bad key, would pass for a tie, and let a harmful change through.
    """
    if not all(_crashed_idle(one.trial) and one.verdict.verdict != "pass" for one in block):
        return []
    lost = []
    for trial, _ in block:
        cause = f"the agent crashed in every arm before it did any work: {trial.crash}"
        fault = Fault(layer="adapter", cause=cause)
        transcript = trial.transcript.model_copy(update={"ending": "cut_off", "fault": fault})
        lost.append(trial.model_copy(update={"transcript": transcript, "cap": None}))
    return lost


def _crashed_idle(trial: Trial) -> bool:
    """Many agents write a history or a log into the workspace as they start. That is no work."""
    changed = trial.transcript.produced or {}
    worked = any(not path.startswith(".") and not path.endswith(".log") for path in changed)
    return bool(trial.crash) and not trial.transcript.fault and not worked


def require_enough_probes(plan: Plan, unsound: Mapping[str, Fault]) -> None:
    """With too many probes lost from the start, no money can buy a verdict."""
    if len(unsound) > MOST_LOST * len(plan.probes):
        raise _unverifiable(unsound)


def require_confirmable(plan: Plan, keys: Iterable[TrialKey], unsound: Mapping[str, Fault]) -> None:
    """Losing every fresh pair of a suspect would let a broken probe pass as `inconclusive`."""
    suspects = {key.probe for key in keys if key.repetition > plan.repetitions}
    if stuck := {probe: fault for probe, fault in unsound.items() if probe in suspects}:
        raise _unverifiable(stuck)


def _unverifiable(unsound: Mapping[str, Fault]) -> CannotJudge:
    return CannotJudge(
        f"the run is halted, since {abbreviate(unsound)} cannot be verified here: "
        + unsound[min(unsound)].cause,
        f"put that right, {_RESUME}",
    )


class ConsecutiveFaults:
    """A fault that stays with one block only loses it; one that spreads halts the run."""

    def __init__(self, stored: Run) -> None:
        self._lost_before = {trial.key for trial in stored.trials if trial.transcript.fault}
        self._lost: list[TrialKey] = []

    def halt_after(self, trial: Trial) -> CannotJudge | None:
        fault, from_api = trial.transcript.fault, trial.transcript.ending == "api_error"
        if not fault:
            # Whether a crash is lost shows only when the rest of its block has ended.
            if not _crashed_idle(trial):
                self._lost.clear()
            return None
        # What halted the run once does not halt it again, or it could never get past that point.
        if from_api or trial.key not in self._lost_before:
            self._lost.append(trial.key)
        blocks = {(key.probe, key.repetition) for key in self._lost}
        spreads = len(self._lost) >= LOST_IN_A_ROW and len(blocks) > 1
        never_answered = from_api and not trial.usage.turns
        if not spreads and not never_answered:
            return None
        fix = "check the key and the quota, and any `base_url`" if from_api else "put that right"
        return CannotJudge(
            f"the run is halted, and nothing was scored for this: {fault.cause} "
            f"({trial.agent} on {trial.probe}, {trial.attempts} attempts)",
            f"{fix}, {_RESUME}",
        )
