"""Decisions as sentences that a maintainer can act on."""

from collections.abc import Mapping

from headwater_gate.base.text import pluralize
from headwater_gate.compare.decide import Comparison, Effect
from headwater_gate.compare.limits import Limit
from headwater_gate.compare.stats import Interval
from headwater_gate.compare.stopping import MOST_LOST, SMALLEST_EFFECT
from headwater_gate.grade.verdicts import abbreviate
from headwater_gate.models.config import ABSENT, BASELINE, NOOP, REFERENCE
from headwater_gate.models.trial import Graded, Plan

RESUME = "give the same run command again to finish it"
RESTART = "run again into a new folder"
CRASHED = f"it kept crashing and never passed, so read its logs, remove the cause and {RESTART}"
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


def percent(share: float) -> str:
    return f"{share:.0%}"


def points(share: float) -> str:
    return f"{round(100 * share):+}" if round(100 * share) else "0"


def dollars(usd: float) -> str:
    return f"${usd:,.3f}" if 0 < usd < 1 else f"${usd:,.2f}"


def sentence(comparison: Comparison, plan: Plan) -> str:
    agent, effect = comparison.agent, comparison.effect
    if comparison.decision == "no_verdict" or effect is None:
        obstacle = _obstacle(comparison, plan)
        return f"No verdict for {agent} against {comparison.control}: {obstacle}."
    subject, keep, mend = {
        ABSENT: ("The corpus", "keep it", "fix or trim it"),
        BASELINE: ("This change to the corpus", "keep it", "fix it before you merge"),
    }.get(comparison.control) or (
        f"Against {comparison.control}, present",
        "keep present",
        f"look at what {comparison.control} does differently",
    )
    rates = _rates(comparison, effect)
    doubt = ""
    if unsure := comparison.probes_that_are("unconfirmed"):
        doubt = f"; it may break {abbreviate(unsure)}, which could not be confirmed"
    if broken := comparison.probes_that_are("broken"):
        names = abbreviate(broken)
        return f"{subject} hurts {agent}: it breaks {names}, and {rates}, so {mend}{doubt}."
    if comparison.decision == "inconclusive":
        lead = f"The result is inconclusive for {agent}"
        return f"{lead}: {rates}, and {_could_have_seen(comparison)}{doubt}."
    advice = keep if comparison.decision == "helps" else mend
    return f"{subject} {comparison.decision} {agent}: {rates}, so {advice}{doubt}."


def _could_have_seen(comparison: Comparison) -> str:
    if comparison.detectable_effect is None:
        return "the run was too small to tell, so add probes or repetitions"
    size = round(100 * comparison.detectable_effect)
    return f"the run could have seen a gap of about {size} points; a smaller one takes more trials"


def losses(comparison: Comparison) -> str:
    causes = ", ".join(f"{count} {_EXCLUSIONS[cause]}" for cause, count in comparison.lost.items())
    arms = ", ".join(f"{count} in {arm}" for arm, count in comparison.lost_trials.items())
    lost = sum(comparison.lost.values())
    total = lost + (comparison.effect.pairs if comparison.effect else 0)
    return f"{lost} of {pluralize(total, 'pair')} lost ({causes}; unscored trials: {arms})"


def invalid_probes(graded: list[Graded]) -> str:
    """Name the probes that `reference` does not pass or `noop` does not fail, if there are any."""
    faults: dict[str, set[str]] = {}
    for trial, verdict, _ in graded:
        right = {REFERENCE: "pass", NOOP: "fail"}.get(trial.agent, verdict.verdict)
        if verdict.verdict != right:
            verb = {"pass": "passes", "fail": "fails", "refused": "is not scored on"}[
                verdict.verdict
            ]
            faults.setdefault(f"{trial.agent} {verb}", set()).add(trial.probe)
    if not faults:
        return ""
    named = "; ".join(f"{what} {', '.join(sorted(ids))}" for what, ids in sorted(faults.items()))
    return f"The shelf is not sound: {named}; validate or quarantine before you pay for a run."


def valid_probes(plan: Plan) -> str:
    probes = pluralize(len({assignment.probe for assignment in plan.cells}), "probe")
    shown = {REFERENCE: "reference passes every trial", NOOP: "noop passes none"}
    proof = " and ".join(text for agent, text in shown.items() if agent in plan.agents)
    if untried := shown.keys() - plan.agents.keys():
        return (
            f"On {probes}, {proof}; add {abbreviate(untried)} to the tier to prove the shelf sound."
        )
    return f"The shelf is sound: on {probes}, {proof}, so it is ready for a real agent."


def _rates(comparison: Comparison, effect: Effect) -> str:
    ours, theirs = {ABSENT: ("with it", "without"), BASELINE: ("after", "before")}.get(
        comparison.control, ("in present", f"in {comparison.control}")
    )
    if comparison.decision == "inconclusive":
        ours = {ABSENT: "with the corpus", BASELINE: "after this change"}.get(
            comparison.control, ours
        )
    probes = "this probe" if effect.probes == 1 else f"these {effect.probes:,} probes"
    return (
        f"on {probes} {percent(effect.treatment.rate)} of trials pass {ours}"
        f" and {percent(effect.control.rate)} {theirs}{_cost(comparison)}"
    )


def ratio(value: float, interval: Interval | None) -> str:
    """Write a ratio as a change in percent, with its interval."""
    if interval is None:
        return f"{points(value - 1)}% (one probe, so no range)"
    return f"{points(value - 1)}% ({points(interval[0] - 1)}% to {points(interval[1] - 1)}%)"


def _cost(comparison: Comparison) -> str:
    """Mention the cost, but only if chance can hardly explain the difference."""
    cost = comparison.cost
    if not cost or cost.finding == "unclear" or abs(cost.ratio - 1) < SMALLEST_EFFECT:
        return ""
    change = f"{percent(abs(cost.ratio - 1))} {'more' if cost.ratio > 1 else 'less'}"
    return f", at {change} cost" if cost.measure == "usd" else f", at {change} cost in tokens"


def at_limits(limits: Mapping[Limit, int], trials: int, plan: Plan) -> str:
    met = ", ".join(f"{count} {_LIMITS[limit][0]}" for limit, count in limits.items())
    fix = _LIMITS[max(limits, key=limits.__getitem__)][1]
    return (
        f"{sum(limits.values())} of {pluralize(trials, 'trial')} were stopped at a trial limit"
        f" ({met}), which could hide a difference, so {fix}{_where(plan)} and {RESTART}"
    )


def _where(plan: Plan) -> str:
    return " on the base branch" if plan.base else ""


def _obstacle(comparison: Comparison, plan: Plan) -> str:
    if comparison.rule == "unfinished":
        return f"the run is unfinished, so {RESUME}"
    if comparison.rule == "suspects-pending":
        return _unsettled(comparison, plan)
    if comparison.rule == "lost-in-one-arm":
        lost = abbreviate(
            [f"{probe} in {arm}" for probe, arm in comparison.lost_in_one_arm.items()]
        )
        return (
            f"one arm kept losing a probe's trials ({lost}), which could hide a broken probe,"
            f" so read why they were not scored, remove the cause and {RESTART}"
        )
    if comparison.rule == "agent-crashed":
        return CRASHED
    if comparison.rule == "too-many-at-limit" and comparison.effect:
        return at_limits(comparison.limits, 2 * comparison.effect.pairs, plan)
    fix = f"remove the cause and {RESTART}"
    if "missing" in comparison.lost:
        fix = _raise_budget(comparison, plan)
    return f"{losses(comparison)}, over {percent(float(MOST_LOST))}, so {fix}"


def _unsettled(comparison: Comparison, plan: Plan) -> str:
    if pending := abbreviate([s.name for s in comparison.suspects if s.status == "pending"]):
        return f"{pending} may be broken, so {RESUME} (without --shard, on the merged folder)"
    if unpaid := abbreviate([s.name for s in comparison.suspects if s.cut_short == "budget"]):
        fix = _raise_budget(comparison, plan)
        return (
            f"{unpaid} may be broken, and the run budget ran out before that was settled, so {fix}"
        )
    lost = abbreviate([s.name for s in comparison.suspects if s.cut_short])
    return (
        f"{lost} may be broken, and too many of the trials that would settle it were lost,"
        f" so remove the cause and {RESTART}"
    )


def _raise_budget(comparison: Comparison, plan: Plan) -> str:
    # A new commit on the base is another plan, so that run cannot be resumed.
    resumable = not plan.base and not comparison.settled_without_missing_pairs
    return f"raise budget_usd{_where(plan)} and {RESUME if resumable else RESTART}"
