"""A plan, with its errors and warnings and the files that are needed to run it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

from headwater_gate.base.git import Repo
from headwater_gate.models.config import GateConfig
from headwater_gate.models.judge_plan import JudgePlan
from headwater_gate.models.trial import Plan
from headwater_gate.plan.problems import PlanProblem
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
    """By probe and arm, what the arm changes in the starting commit."""
    errors: list[PlanProblem]
    """A plan that has any is rejected."""
    warnings: list[PlanProblem]
    given_away: frozenset[str] = frozenset()
    """The arms whose comparison lost a probe because instructions give its fix away."""
    judge: JudgePlan = field(default_factory=JudgePlan)

    @property
    def paid_trials(self) -> int:
        plan = self.plan
        paid = [assignment for assignment in plan.cells if plan.agents[assignment.agent]]
        return plan.repetitions * sum(len(assignment.arms) for assignment in paid)

    @property
    def shards(self) -> int:
        """How many runners the plan needs. One is best, since shards cannot stop early."""
        return min(max(math.ceil(self.paid_trials / TRIALS_ON_ONE_RUNNER), 1), MOST_SHARDS)
