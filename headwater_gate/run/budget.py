"""The ceiling: money is set aside before a launch, and settled after it."""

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
    """Goes on from what is stored. A shard gets its trials' share of the ceiling."""

    def __init__(self, stored: Run, shard: Collection[TrialKey] | None) -> None:
        plan = stored.plan
        self._lock = threading.Lock()
        self._reserved: dict[TrialKey, float] = {}
        # A CLI stops only after the turn that crosses its cap, so a trial can cost more than that.
        self._dearest = {agent: plan.reserve_usd(agent) for agent in plan.agents}
        self._ceiling, self.spent = plan.budget_usd, 0.0
        for key in stored.folders.keys() & (stored.folders if shard is None else shard):
            for usd in charges(Path(stored.folders[key]), plan.reserve_usd(key.agent)):
                self.settle(key, usd)
        if shard is None:
            # A finished trial knows its cost, even if someone has deleted its attempts.
            self.spent = stored.charged_usd
        elif plan.projected_usd:
            self._ceiling *= sum(plan.reserve_usd(key.agent) for key in shard) / plan.projected_usd

    def reserve(self, keys: Iterable[TrialKey]) -> bool:
        """For all of them, or for none."""
        with self._lock:
            asked = {key: self._dearest[key.agent] for key in keys}
            total = self.spent + sum(self._reserved.values()) + sum(asked.values())
            if any(asked.values()) and round(total, 6) > round(self._ceiling, 6):
                return False
            self._reserved |= asked
            return True

    def settle(self, key: TrialKey, usd: float) -> None:
        with self._lock:
            self._reserved.pop(key, None)
            self.spent += usd
            self._dearest[key.agent] = max(self._dearest[key.agent], usd)


def accept_higher_budget(plan: Plan, recorder: Recorder) -> None:
    """More money may finish a run, but must not buy a second look at a decided comparison."""
    if plan.budget_usd == recorder.stored_ceiling:
        return
    stored = load_run([recorder.folder])
    graded = grade_trials(stored.plan, stored.trials)
    for comparison in compare_arms(stored.plan, graded, hit_ceiling=stored.hit_ceiling):
        if comparison.settled_without_missing_pairs:
            raise CheckFailed(
                f"the ceiling ended this run with `{comparison.decision}` for {comparison.agent}, "
                "and going on would be a second try at that",
                "restore `budget_usd`, or give `--out` a new folder",
                file=recorder.folder,
            )
    recorder.save_status(halted=recorder.was_halted)
