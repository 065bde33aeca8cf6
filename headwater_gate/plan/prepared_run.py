"""A plan, with what is needed to carry it out and what speaks against it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from headwater_gate.base.git import Repo
from headwater_gate.models.config import GateConfig
from headwater_gate.models.trial import Plan
from headwater_gate.workspace.arms import ArmFiles
from headwater_gate.workspace.trees import Change

PAID_JOBS = 4
# A hosted job is ended after six hours; this many trials of five minutes take five.
TRIALS_ON_ONE_RUNNER = PAID_JOBS * 60
MOST_SHARDS = 256


@dataclass(frozen=True)
class PreparedRun:
    repo: Repo
    gate: GateConfig
    plan: Plan
    arm_files: Mapping[str, ArmFiles]
    arm_changes: Mapping[str, Mapping[str, Change]]
    """By probe and arm, what is laid over the starting tree."""
    errors: list[str]
    warnings: list[str]
    given_away: frozenset[str] = frozenset()
    """The arms whose comparison lost a probe because instructions give its fix away."""

    @property
    def paid_trials(self) -> int:
        plan = self.plan
        return plan.repetitions * sum(len(c.arms) for c in plan.cells if plan.agents[c.agent])

    @property
    def shards(self) -> int:
        """One where the plan fits on one runner, since only then can it stop early."""
        return min(max(math.ceil(self.paid_trials / TRIALS_ON_ONE_RUNNER), 1), MOST_SHARDS)
