"""Decisions as sentences that a maintainer can act on."""

from headwater_gate.base.settings import ABSENT, BASELINE, NOOP, REFERENCE
from headwater_gate.base.text import counted
from headwater_gate.base.trial import Graded, Plan
from headwater_gate.compare.decide import Comparison, Effect
from headwater_gate.compare.pairs import ALPHA
from headwater_gate.compare.stopping import MOST_LOST, SMALLEST_EFFECT
from headwater_gate.grade.verdicts import some

RESUME = "give the same run command again to finish it"
RESTART = "run again into a new folder"
_LOSSES = {
    "refused": "with a refused trial",
    "missing": "cut by the budget's ceiling",
    "model": "served by different models",
    "cli_version": "run by different CLI versions",
    "environment": "run in different environments",
    "wording": "given different wordings",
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
        doubt = f"; it may break {some(unsure)}, which could not be confirmed"
    if broken := comparison.probes_that_are("broken"):
        return f"{subject} hurts {agent}: it breaks {some(broken)}, and {rates}, so {mend}{doubt}."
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
    causes = ", ".join(f"{count} {_LOSSES[cause]}" for cause, count in comparison.lost.items())
    arms = ", ".join(f"{count} in {arm}" for arm, count in comparison.lost_trials.items())
    lost = sum(comparison.lost.values())
    total = lost + (comparison.effect.pairs if comparison.effect else 0)
    return f"{lost} of {counted(total, 'pair')} lost ({causes}; unscored trials: {arms})"


def shelf_faults(graded: list[Graded]) -> str:
    """Empty if the shelf is sound: `reference` passes every trial and `noop` fails every one."""
    faults: dict[str, set[str]] = {}
    for trial, verdict in graded:
        right = {REFERENCE: "pass", NOOP: "fail"}.get(trial.agent, verdict.verdict)
        if verdict.verdict != right:
            verb = {"pass": "passes", "fail": "fails", "refused": "is refused on"}[verdict.verdict]
            faults.setdefault(f"{trial.agent} {verb}", set()).add(trial.probe)
    if not faults:
        return ""
    named = "; ".join(f"{what} {', '.join(sorted(ids))}" for what, ids in sorted(faults.items()))
    return f"The shelf is not sound: {named}; validate or quarantine before you pay for a run."


def sound_shelf(plan: Plan) -> str:
    probes = counted(len({cell.probe for cell in plan.cells}), "probe")
    shown = {REFERENCE: "reference passes every trial", NOOP: "noop passes none"}
    proof = " and ".join(text for agent, text in shown.items() if agent in plan.agents)
    if untried := shown.keys() - plan.agents.keys():
        return f"On {probes}, {proof}; add {some(untried)} to the tier to prove the shelf sound."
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


def _cost(comparison: Comparison) -> str:
    """Only a difference that chance hardly explains."""
    usd = comparison.usage["usd"]
    if not usd or not usd.control or usd.p_value > ALPHA:
        return ""
    change = usd.treatment / usd.control - 1
    if abs(change) < SMALLEST_EFFECT:
        return ""
    return f", at {percent(abs(change))} {'more' if change > 0 else 'less'} cost"


def _obstacle(comparison: Comparison, plan: Plan) -> str:
    if comparison.rule == "unfinished":
        return f"the run is unfinished, so {RESUME}"
    if comparison.rule == "suspects-pending":
        pending = some(comparison.probes_that_are("pending"))
        return f"{pending} may be broken, so {RESUME} (without --shard, on the merged folder)"
    cut_short = "missing" in comparison.lost
    # A new commit on the base is another plan, so that run cannot be resumed.
    more = f"on the base branch and {RESTART}" if plan.base else f"and {RESUME}"
    fix = f"raise budget_usd {more}" if cut_short else f"remove the cause and {RESTART}"
    return f"{losses(comparison)}, over {percent(float(MOST_LOST))}, so {fix}"
