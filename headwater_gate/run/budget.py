"""The run budget. Money is reserved before an agent starts, and settled when it has ended."""

import threading
from collections.abc import Collection, Iterable
from pathlib import Path

from headwater_gate.base.errors import CheckFailed
from headwater_gate.compare.decide import compare_arms
from headwater_gate.grade.grader import grade_trials
from headwater_gate.models.trial import Plan, Run, TrialKey
from headwater_gate.store.recorder import Recorder
from headwater_gate.store.runs import charges, load_run


class Budget:
    """Starts from what the stored run has spent. A shard gets its trials' share of the budget."""

    def __init__(self, stored: Run, shard_trials: Collection[TrialKey] | None) -> None:
        plan = stored.plan
        self.spent = 0.0
        self._total = plan.budget_usd
        self._lock = threading.Lock()
        self._reserved: dict[TrialKey, float] = {}
        # A CLI stops only after the turn that crosses its limit, so a trial can cost more than
        # the limit. Each launch therefore reserves the highest cost that its agent has had.
        self._highest_cost = {agent: plan.reserve_usd(agent) for agent in plan.agents}
        own_trials = set(stored.folders if shard_trials is None else shard_trials)
        for key in own_trials & stored.folders.keys():
            for usd in charges(Path(stored.folders[key]), plan.reserve_usd(key.agent)):
                self.settle(key, usd)
        if shard_trials is None:
            # A finished trial knows its cost, even if someone has deleted its attempts.
            self.spent = stored.charged_usd
        elif plan.projected_usd:
            shard_usd = sum(plan.reserve_usd(key.agent) for key in shard_trials)
            self._total *= shard_usd / plan.projected_usd

    def reserve(self, keys: Iterable[TrialKey]) -> bool:
        """Reserve money for all of these trials, or return False and reserve none."""
        with self._lock:
            asked = {key: self._highest_cost[key.agent] for key in keys}
            needed = self.spent + sum(self._reserved.values()) + sum(asked.values())
            if any(asked.values()) and round(needed, 6) > round(self._total, 6):
                return False
            self._reserved |= asked
            return True

    def settle(self, key: TrialKey, usd: float) -> None:
        """Replace a trial's reserved amount with what its launch really cost."""
        with self._lock:
            self._reserved.pop(key, None)
            self.spent += usd
            self._highest_cost[key.agent] = max(self._highest_cost[key.agent], usd)


def accept_higher_budget(plan: Plan, recorder: Recorder) -> None:
    """Let a raised `budget_usd` finish a run, unless that would reopen a finished comparison."""
    if plan.budget_usd == recorder.stored_budget_usd:
        return
    stored = load_run([recorder.folder])
    graded = grade_trials(stored.plan, stored.trials)
    for comparison in compare_arms(stored.plan, graded, hit_ceiling=stored.hit_ceiling):
        if comparison.settled_without_missing_pairs:
            raise CheckFailed(
                f"this run already ended with `{comparison.decision}` for {comparison.agent} when "
                "its budget ran out, and adding trials now would bias that result",
                "put `budget_usd` back, or give `--out` a new folder to start a new run",
                code="already-decided",
                file=recorder.folder,
            )
    recorder.save_status(halted=recorder.was_halted)
