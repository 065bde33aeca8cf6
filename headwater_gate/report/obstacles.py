"""Why a run reached no decision, and what would let it reach one."""

from collections.abc import Mapping
from typing import NamedTuple

from headwater_gate.base.text import pluralize
from headwater_gate.compare.decide import Comparison
from headwater_gate.compare.limits import Limit
from headwater_gate.compare.outcome import RunOutcome
from headwater_gate.compare.stopping import MOST_LOST
from headwater_gate.grade.verdicts import abbreviate
from headwater_gate.models.config import NOOP, REFERENCE
from headwater_gate.models.trial import Graded, Plan, Run
from headwater_gate.report.messages import joined, percent
from headwater_gate.report.outcomes import suspicion
from headwater_gate.store.runs import is_damaged

RESUME = "give the same run command again to finish it"
RESTART = "run again into a new folder"
FIX_THE_PROBES = (
    "run headwater-gate validate on those probes, or quarantine them, before a paid run"
)
_EXCLUSIONS = {
    "refused": "with a trial that was not scored",
    "missing": "cut by the run budget",
    "model": "served by different models",
    "cli_version": "run by different CLI versions",
    "environment": "run in different environments",
    "wording": "given different prompt variants",
}
# For each trial limit: what stopped the trials, and what to do about it.
_LIMITS: dict[Limit, tuple[str, str]] = {
    "cost": ("on cost", "raise trial_usd"),
    "turns": ("on turns", "raise max_turns"),
    "time": ("on time", "raise the agent's timeout"),
    "loop": ("in a loop", "remove what makes the agent repeat one call"),
    "output": ("on the size of the log", "remove what makes the agent print so much"),
    "cli": (
        "by the CLI itself",
        "raise the limit that their logs name (often max_turns or trial_usd)",
    ),
}


class Obstacle(NamedTuple):
    cause: str
    fix: str
    can_resume: bool = False
    """The run can be finished in its own folder, without paying again for what is there."""


_UNFINISHED = Obstacle("the run is unfinished", RESUME, can_resume=True)
_CRASHED = Obstacle(
    "the agent kept crashing and never passed", f"read its logs, remove the cause and {RESTART}"
)


def obstacle_of_run(run: Run, graded: list[Graded], outcome: RunOutcome) -> Obstacle:
    """Explain a run whose decision is `no_verdict`."""
    if halt := next((part.halt for part in run.parts if part.halt), None):
        return Obstacle(halt.cause, halt.fix or f"remove that cause, and {RESUME}", can_resume=True)
    if run.missing_shards:
        cause = f"shard {', '.join(run.missing_shards)} is missing"
        return Obstacle(cause, "give its folder too, or run it if it never ran", can_resume=True)
    if damaged := sum(map(is_damaged, run.trials)):
        cause = f"the files of {pluralize(damaged, 'trial')} are damaged"
        return Obstacle(cause, "give the same run command again to restore them", can_resume=True)
    if outcome.leading:
        return obstacle_of_comparison(outcome.leading, run.plan)
    if agent := outcome.at_fault:
        if outcome.basis == "too-many-at-limit":
            return _at_limits(agent.limits, agent.scored, run.plan)
        if outcome.basis == "agent-crashed":
            return _CRASHED
        unscored = f"{agent.planned - agent.scored} of {pluralize(agent.planned, 'trial')}"
        return Obstacle(f"{unscored} were not scored", f"remove the cause and {RESTART}")
    if outcome.basis == "built-in-agents":
        return Obstacle(invalid_probes(graded), FIX_THE_PROBES)
    if outcome.basis == "nothing-graded":
        fix = f"raise budget_usd and {RESUME}" if run.hit_ceiling else RESUME
        return Obstacle("no trial was graded", fix, can_resume=True)
    return _UNFINISHED


def obstacle_of_comparison(comparison: Comparison, plan: Plan) -> Obstacle:
    if comparison.rule == "unfinished":
        return _UNFINISHED
    if comparison.rule == "suspects-pending":
        return _unsettled(comparison, plan)
    if comparison.rule == "lost-in-one-arm":
        where = [f"{probe} in {arm}" for probe, arm in comparison.lost_in_one_arm.items()]
        return Obstacle(
            f"a task's trials kept going unscored in one arm only ({abbreviate(where)}),"
            " which could hide that the task broke",
            f"read why they were not scored, remove the cause and {RESTART}",
        )
    if comparison.rule == "agent-crashed":
        return _CRASHED
    if comparison.rule == "too-many-at-limit" and comparison.effect:
        return _at_limits(comparison.limits, 2 * comparison.effect.pairs, plan)
    cause = f"{exclusions(comparison)}, which is over the limit of {percent(float(MOST_LOST))}"
    if "missing" in comparison.lost:
        return _needs_more_budget(cause, comparison, plan)
    return Obstacle(cause, f"remove the cause and {RESTART}")


def exclusions(comparison: Comparison) -> str:
    causes = ", ".join(f"{count} {_EXCLUSIONS[cause]}" for cause, count in comparison.lost.items())
    arms = ", ".join(f"{count} in {arm}" for arm, count in comparison.lost_trials.items())
    excluded = sum(comparison.lost.values())
    total = excluded + (comparison.effect.pairs if comparison.effect else 0)
    return (
        f"{excluded} of {pluralize(total, 'pair')} of trials could not be compared"
        f" ({causes}; unscored trials: {arms})"
    )


def invalid_probes(graded: list[Graded]) -> str:
    """Name the probes that `reference` does not pass or `noop` does not fail, if there are any."""
    verbs = {"pass": "passes", "fail": "fails", "refused": "is not scored on"}
    faults: dict[str, set[str]] = {}
    for trial, verdict, _ in graded:
        right = {REFERENCE: "pass", NOOP: "fail"}.get(trial.agent, verdict.verdict)
        if verdict.verdict != right:
            faults.setdefault(f"{trial.agent} {verbs[verdict.verdict]}", set()).add(trial.probe)
    if not faults:
        return ""
    named = "; ".join(f"{what} {', '.join(sorted(ids))}" for what, ids in sorted(faults.items()))
    return f"some probes are not valid: {named}"


def _at_limits(limits: Mapping[Limit, int], trials: int, plan: Plan) -> Obstacle:
    met = ", ".join(f"{count} {_LIMITS[limit][0]}" for limit, count in limits.items())
    fix = _LIMITS[max(limits, key=limits.__getitem__)][1]
    return Obstacle(
        f"{sum(limits.values())} of {pluralize(trials, 'trial')} were stopped at a trial limit"
        f" ({met}), which could hide a difference",
        f"{fix}{_where(plan)} and {RESTART}",
    )


def _unsettled(comparison: Comparison, plan: Plan) -> Obstacle:
    pending = [suspicion(one, plan) for one in comparison.suspects if one.status == "pending"]
    if pending:
        cause = f"{joined(pending)}, and the trials that would settle that have not run"
        return Obstacle(cause, f"{RESUME} (without --shard, on the merged folder)", can_resume=True)
    unpaid = [suspicion(one, plan) for one in comparison.suspects if one.cut_short == "budget"]
    if unpaid:
        cause = f"{joined(unpaid)}, and the run budget ran out before that was settled"
        return _needs_more_budget(cause, comparison, plan)
    unscored = [suspicion(one, plan) for one in comparison.suspects if one.cut_short]
    return Obstacle(
        f"{joined(unscored)}, and too many of the trials that would settle that were not scored",
        f"remove the cause and {RESTART}",
    )


def _needs_more_budget(cause: str, comparison: Comparison, plan: Plan) -> Obstacle:
    # A new commit on the base is another plan, so that run cannot be resumed.
    can_resume = not plan.base and not comparison.settled_without_missing_pairs
    fix = f"raise budget_usd{_where(plan)} and {RESUME if can_resume else RESTART}"
    return Obstacle(cause, fix, can_resume)


def _where(plan: Plan) -> str:
    return " on the base branch" if plan.base else ""
