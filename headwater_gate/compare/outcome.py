"""The decision of a whole run, which the commands and the Python API share."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from headwater_gate.base.errors import BadInput, CannotJudge, CheckFailed
from headwater_gate.compare.decide import Comparison, Decision, compare_arms
from headwater_gate.compare.limits import Limit, count_limits, keeps_crashing, too_many_at_a_limit
from headwater_gate.compare.schedule import next_trials
from headwater_gate.compare.stopping import MOST_LOST
from headwater_gate.models.config import ABSENT, BASELINE, BUILT_IN_AGENTS
from headwater_gate.models.trial import Graded, Run

_MOST_URGENT_FIRST = ("no_verdict", "hurts", "helps", "inconclusive")

Basis = Literal[
    "missing-shard",
    "nothing-graded",
    "comparison",
    "unfinished",
    "too-many-lost",
    "too-many-at-limit",
    "agent-crashed",
    "built-in-agents",
    "nothing-compared",
]


class Uncompared(NamedTuple):
    """The trials of an agent that is in no comparison."""

    agent: str
    planned: int
    scored: int
    limits: Mapping[Limit, int]
    keeps_crashing: bool


@dataclass(frozen=True)
class RunOutcome:
    decision: Decision
    basis: Basis
    """What the decision rests on."""
    comparisons: list[Comparison]
    leading: Comparison | None = None
    """The comparison that decided, if one did."""
    at_fault: Uncompared | None = None
    """The agent whose unscored or unfinished trials left the run without a verdict, if one did."""

    @property
    def exit_code(self) -> int:
        if self.decision == "no_verdict":
            return CannotJudge.exit_code
        return CheckFailed.exit_code if any(map(_fails_the_check, self.comparisons)) else 0


def decide_run(run: Run, graded: Sequence[Graded]) -> RunOutcome:
    """Take the most urgent decision among the comparisons, unless the run lacks evidence."""
    if run.plan.search:
        raise BadInput(
            "this folder holds the trials of `trim` or `culprit`, which give no decision",
            "give that command again to see its result. No finished trial is paid for again",
            code="not-a-run",
        )
    comparisons = compare_arms(run.plan, graded, hit_ceiling=run.hit_ceiling)
    if run.missing_shards:
        return RunOutcome("no_verdict", "missing-shard", comparisons)
    if not graded:
        return RunOutcome("no_verdict", "nothing-graded", comparisons)
    leading = min(comparisons, key=_urgency, default=None)
    if leading and _is_not_green(leading):
        return RunOutcome(leading.decision, "comparison", comparisons, leading)
    if not run.hit_ceiling and next_trials(run.plan, graded):
        return RunOutcome("no_verdict", "unfinished", comparisons)
    return _decide_finished(run, graded, comparisons, leading)


def _decide_finished(
    run: Run, graded: Sequence[Graded], comparisons: list[Comparison], leading: Comparison | None
) -> RunOutcome:
    """Trials that belong to no comparison are held to the same rules as those that do."""
    compared = {comparison.agent for comparison in comparisons}
    others = [_uncompared(run, graded, name) for name in sorted(run.plan.agents.keys() - compared)]
    for other in others:
        if other.planned - other.scored > MOST_LOST * other.planned:
            return RunOutcome("no_verdict", "too-many-lost", comparisons, at_fault=other)
    if leading and leading.agent not in BUILT_IN_AGENTS:
        return RunOutcome(leading.decision, "comparison", comparisons, leading)
    if all(one.trial.agent in BUILT_IN_AGENTS for one in graded):
        if any(one.verdict.verdict == "refused" for one in graded):
            return RunOutcome("no_verdict", "built-in-agents", comparisons)
        return RunOutcome("inconclusive", "built-in-agents", comparisons)
    for other in others:
        if too_many_at_a_limit(other.limits, other.scored):
            return RunOutcome("no_verdict", "too-many-at-limit", comparisons, at_fault=other)
        if other.keeps_crashing:
            return RunOutcome("no_verdict", "agent-crashed", comparisons, at_fault=other)
    return RunOutcome("inconclusive", "nothing-compared", comparisons)


def _fails_the_check(comparison: Comparison) -> bool:
    """Tell whether `present` does harm. An arm from gate.yml that does better is no regression."""
    return comparison.decision == "hurts" and comparison.control in (ABSENT, BASELINE)


def _is_not_green(comparison: Comparison) -> bool:
    return _fails_the_check(comparison) or comparison.decision == "no_verdict"


def _urgency(comparison: Comparison) -> tuple[bool, bool, int]:
    """Return a sort key that puts the most urgent comparison first."""
    only_validates_probes = comparison.agent in BUILT_IN_AGENTS and not _is_not_green(comparison)
    rank = _MOST_URGENT_FIRST.index(comparison.decision)
    return not _fails_the_check(comparison), only_validates_probes, rank


def _uncompared(run: Run, graded: Sequence[Graded], agent: str) -> Uncompared:
    plan = run.plan
    per_repetition = sum(
        len(assignment.arms) for assignment in plan.cells if assignment.agent == agent
    )
    own = [one for one in graded if one.trial.agent == agent]
    scored = [one for one in own if one.verdict.verdict != "refused"]
    return Uncompared(
        agent=agent,
        planned=plan.repetitions * per_repetition,
        scored=len(scored),
        limits=count_limits(plan, (one.trial for one in scored)),
        keeps_crashing=keeps_crashing(scored),
    )
