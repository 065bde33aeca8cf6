"""What one comparison shows about each of the three outcomes: solving, obeying and cost."""

from collections import Counter

from headwater_gate.base.text import pluralize
from headwater_gate.compare.confirm import SuspectedRegression
from headwater_gate.compare.decide import Comparison
from headwater_gate.compare.usage import CostSources
from headwater_gate.grade.verdicts import abbreviate
from headwater_gate.models.config import BASELINE
from headwater_gate.models.trial import Plan
from headwater_gate.report.messages import (
    arm_phrases,
    as_sentence,
    change_range,
    dollars,
    joined,
    more_or_less,
    percent,
    points,
    quotation,
    ratio,
)
from headwater_gate.report.rules import was_exercised

NO_RULES = "No rule was checked. To get rules, run headwater-gate rules draft."


def rule_name(rule: str, plan: Plan) -> str:
    """Name a rule within a sentence: in its own words, if it has any."""
    says = plan.rules[rule].says
    return quotation(says) if says else f"the rule {rule}"


def suspicion(suspect: SuspectedRegression, plan: Plan) -> str:
    if suspect.rule:
        return f"{rule_name(suspect.rule, plan)} may be obeyed less"
    if suspect.probe:
        return f"the task {suspect.probe} may be broken"
    return "cost may be above its limit" if suspect.kind == "cost" else "fewer tasks may be solved"


def solved_nothing(comparison: Comparison) -> bool:
    effect = comparison.effect
    return not (effect and (effect.treatment.passes or effect.control.passes))


def solves(comparison: Comparison) -> str:
    effect = comparison.effect
    assert effect
    ours, theirs = arm_phrases(comparison.control)
    if solved_nothing(comparison):
        return f"Every trial failed, {ours} and {theirs}, so the probes told nothing about solving."
    said = [
        f"{percent(effect.treatment.rate)} of trials solved their task {ours}"
        f" ({effect.treatment.passes} of {effect.pairs}),"
        f" and {percent(effect.control.rate)} {theirs} ({effect.control.passes} of {effect.pairs})."
    ]
    if comparison.passes_rose or "passes-fell" in comparison.harms:
        said.append("That is more than chance explains.")
    elif broken := comparison.probes_that_are("broken"):
        said.append(f"Fresh trials confirmed the failure on {abbreviate(broken)}.")
    elif effect.difference and comparison.decision != "no_verdict":
        includes_zero = effect.interval[0] <= 0 <= effect.interval[1]
        hint = "That hints at a difference, but the run has not ruled out chance."
        said.append("Chance could explain that." if includes_zero else hint)
    low, high = map(points, effect.interval)
    said.append(f"On tasks like these, the change is likely {low} to {high} percentage points.")
    return " ".join(said)


def obeys(comparison: Comparison) -> str:
    if not comparison.obedience:
        return NO_RULES
    ours, _ = arm_phrases(comparison.control)
    found = Counter(one.finding for one in comparison.obedience if was_exercised(one))
    alike = found.total() - found["works"] - found["regressed"]
    counts = {
        f"obeyed less {ours}": found["regressed"],
        f"obeyed more {ours}": found["works"],
    }
    if comparison.control == BASELINE:
        counts["not shown to be obeyed less"] = alike
    else:
        counts["obeyed either way"] = found["not_needed"]
        counts["mostly broken either way"] = found["ignored"]
        counts["still unclear"] = found["unclear"]
    counts["not tested by any task"] = len(comparison.obedience) - found.total()
    counts = {what: count for what, count in counts.items() if count}
    total = len(comparison.obedience)
    if len(counts) == 1:
        subject = "The one rule is" if total == 1 else f"All {total} rules are"
        said = f"{subject} {next(iter(counts))}."
    else:
        parts = [f"{n} {'is' if n == 1 else 'are'} {what}" for what, n in counts.items()]
        said = f"Of {total} rules, {joined(parts)}."
    if found["works"] or found["regressed"]:
        said += " A difference counts only if it is more than chance explains."
    return said


def costs(comparison: Comparison) -> str:
    cost = comparison.cost
    if cost is None:
        return "Unknown: the agent reported neither its cost nor its tokens."
    paired = comparison.usage[cost.measure]
    assert paired and paired.typical
    ours, theirs = arm_phrases(comparison.control)
    typical = paired.typical
    if cost.measure == "usd":
        amounts = f"costs {dollars(typical.treatment)} {ours} and {dollars(typical.control)}"
    else:
        amounts = f"uses {typical.treatment:,.0f} tokens {ours} and {typical.control:,.0f}"
    if cost.interval is None:
        certainty = "but one task cannot show how sure that is"
    else:
        certainty = f"likely {change_range(cost.interval)}"
        if cost.finding == "unclear":
            certainty += ", so no difference is shown"
    said = [f"A typical trial {amounts} {theirs}: {points(cost.ratio - 1)}%, {certainty}."]
    if cost.measure != "usd":
        said.append("Only tokens are known, not dollars.")
    if cost.finding != "unclear":
        said += _sources(comparison.cost_sources, cost.ratio > 1)
    return " ".join(said)


def shown_cost(comparison: Comparison) -> str:
    """Say how much more or less the agent costs, but only if chance can hardly explain it."""
    cost = comparison.cost
    if not cost or cost.finding == "unclear" or points(cost.ratio - 1) == "0":
        return ""
    return f"costs {more_or_less(cost.ratio)}{'' if cost.measure == 'usd' else ' in tokens'}"


def _sources(sources: CostSources, has_risen: bool) -> list[str]:
    """Name what is shown to have moved in the same direction as the cost."""
    moved = []
    for typical, more, less in (
        (sources.turns, "more turns", "fewer turns"),
        (sources.output, "more output", "less output"),
    ):
        if typical and typical.interval:
            low, high = typical.interval
            if low > 1 if has_risen else high < 1:
                change = ratio(typical.ratio, typical.interval)
                moved.append(f"{more if has_risen else less}, {change}")
    said = []
    if moved:
        said.append(f"It comes with {', and '.join(moved)}.")
    elif sources.turns and sources.output:
        said.append("Neither turns nor output are shown to explain it.")
    if tokens := sources.instruction_tokens:
        own = f"the instructions themselves {'add' if tokens > 0 else 'save'}"
        own += f" about {pluralize(abs(tokens), 'token')} in each turn"
        if sources.instruction_share is not None:
            own += f", which is {abs(sources.instruction_share):.1%} of a trial's input"
        said.append(as_sentence(own))
    return said
