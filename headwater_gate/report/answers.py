"""The answer of one comparison that reached a decision, what to do, and what it could not see."""

from collections.abc import Sequence

from headwater_gate.base.text import pluralize
from headwater_gate.compare.confirm import SuspectedRegression
from headwater_gate.compare.decide import Comparison
from headwater_gate.grade.verdicts import abbreviate
from headwater_gate.models.config import ABSENT, BASELINE
from headwater_gate.models.trial import Plan
from headwater_gate.report.instructions import name_files
from headwater_gate.report.messages import as_sentence, change_range, joined, percent, quotation
from headwater_gate.report.outcomes import rule_name, shown_cost, solved_nothing, suspicion
from headwater_gate.report.rules import UntestedSentence, was_exercised

_MOST_NAMED = 3


def answer(comparison: Comparison, plan: Plan) -> str:
    if comparison.decision != "inconclusive":
        effects = _harms(comparison, plan) if comparison.harms else _benefits(comparison)
        said = f"{_setting(comparison, plan)}, {comparison.agent} {joined(effects)}."
        if "cost-rose" not in comparison.harms and (cost := shown_cost(comparison)):
            said += f" It {cost}."
    elif comparison.control == BASELINE or plan.screen:
        said = _no_harm(comparison, plan)
    else:
        said = (
            f"{_setting(comparison, plan)}, {comparison.agent} did not clearly do better or worse"
        )
        said += f", but it {cost}." if (cost := shown_cost(comparison)) else "."
    if doubts := _doubts(comparison, plan):
        said += f" {'Retests' if comparison.suspects else 'The trials'} left a doubt: {doubts}."
    return said


def advice(comparison: Comparison, plan: Plan, untested: Sequence[UntestedSentence]) -> str:
    control = comparison.control
    if comparison.decision == "hurts":
        if control not in (ABSENT, BASELINE):
            return f"Look at what {control} does differently."
        when = "before you merge, " if control == BASELINE else ""
        return as_sentence(when + joined(_repairs(comparison)))
    if control == BASELINE:
        said = [_advice_on_a_change(comparison, plan, untested)]
    else:
        said = [_advice_on_the_files(comparison, plan)]
    if control == ABSENT:
        said += _advice_on_rules(comparison)
    if solved_nothing(comparison):
        said.append("To learn about solving, use easier probes or a stronger agent.")
    return " ".join(said)


def unseen(comparison: Comparison, plan: Plan, untested: Sequence[UntestedSentence]) -> str:
    assert comparison.effect
    if comparison.passes_rose or comparison.harms:
        tasks = pluralize(comparison.effect.probes, "task")
        said = [f"It tried {tasks} with {comparison.agent}. Other tasks and agents may differ."]
    elif solved_nothing(comparison):
        said = ["Any difference in solved tasks would have been missed."]
    elif plan.screen:
        said = ["A small drop in solved tasks could have been missed."]
    elif comparison.detectable_effect is None:
        said = ["The run was too small to show a difference in solved tasks."]
    else:
        size = round(100 * comparison.detectable_effect)
        gap = f"A gap in solved tasks of under {size} percentage points"
        said = [f"{gap} could have been missed."]
    if plan.max_cost_increase is not None and not (comparison.cost and comparison.cost.interval):
        said.append("Too little is known of the cost to hold it to its limit.")
    if untested:
        named = [f"{quotation(one.text)} ({one.file}:{one.line})" for one in untested[:_MOST_NAMED]]
        if len(untested) > _MOST_NAMED:
            named.append(f"{len(untested) - _MOST_NAMED:,} more")
        count = pluralize(len(untested), "changed or deleted sentence")
        said.append(f"No trial tested {count}: {joined(named)}.")
    return " ".join(said)


def open_doubts(comparison: Comparison, plan: Plan) -> list[SuspectedRegression]:
    """List what looks worse, and was neither confirmed nor cleared."""
    doubts = [one for one in comparison.suspects if one.status == "unconfirmed"]
    if not plan.screen:
        # Only a screen retests rules. Any other run may end while one still looks worse.
        for one in comparison.obedience:
            if one.looks_worse and one.rule not in plan.new_rules:
                doubts.append(SuspectedRegression(status="unconfirmed", kind="rule", rule=one.rule))
    return doubts


def _setting(comparison: Comparison, plan: Plan) -> str:
    files = name_files(plan, comparison.control)
    usual = {ABSENT: f"With {files}", BASELINE: f"After this change to {files}"}
    return usual.get(comparison.control, f"With today's {files} in place of {comparison.control}")


def _benefits(comparison: Comparison) -> list[str]:
    benefits = ["solves more tasks"] if comparison.passes_rose else []
    if working := len(comparison.rules_that_are("works")):
        rules = pluralize(len(comparison.obedience), "rule")
        benefits.append(f"obeys {working} of {rules} more often")
    return benefits or ["obeys the rules more often, taken together"]


def _harms(comparison: Comparison, plan: Plan) -> list[str]:
    harms = []
    if "passes-fell" in comparison.harms:
        harms.append("solves fewer tasks")
    if broken := comparison.probes_that_are("broken"):
        harms.append(f"fails the {'task' if len(broken) == 1 else 'tasks'} {abbreviate(broken)}")
    if "rule-regressed" in comparison.harms:
        lost = [
            name for name in comparison.rules_that_are("regressed") if name not in plan.new_rules
        ]
        named = [rule_name(name, plan) for name in lost[:_MOST_NAMED]]
        if len(lost) > _MOST_NAMED:
            named.append(pluralize(len(lost) - _MOST_NAMED, "other rule"))
        harms.append(f"obeys {joined(named)} less often")
    if "cost-rose" in comparison.harms and plan.max_cost_increase is not None:
        cost = shown_cost(comparison) or "costs more"
        harms.append(f"{cost} (the limit is {percent(plan.max_cost_increase)})")
    return harms


def _no_harm(comparison: Comparison, plan: Plan) -> str:
    """Say what was ruled out. Only what the trials exercised, and retests settled, counts."""
    open_kinds = {one.kind for one in open_doubts(comparison, plan)}
    judging = [one for one in comparison.obedience if one.rule not in plan.new_rules]
    exercised = sum(map(was_exercised, judging))
    ruled_out = []
    if exercised and "rule" not in open_kinds:
        rules = f"none of {exercised} tested rules got"
        ruled_out.append(f"{rules if exercised > 1 else 'the one tested rule did not get'} worse")
    if not solved_nothing(comparison) and not open_kinds & {"probe", "passes"}:
        ruled_out.append("no task broke")
    if (cost := comparison.cost) and cost.interval:
        measure = "cost" if cost.measure == "usd" else "cost in tokens"
        ruled_out.append(f"{measure} is within {change_range(cost.interval)}")
    files = name_files(plan, comparison.control)
    subject = f"this change to {files}" if comparison.control == BASELINE else files
    lead = f"No harm {'confirmed' if open_kinds else 'found'} in {subject} for {comparison.agent}"
    if not ruled_out and not open_kinds:
        return f"{lead}, but these trials could hardly have shown any."
    return f"{lead}: {joined(ruled_out)}." if ruled_out else f"{lead}."


def _doubts(comparison: Comparison, plan: Plan) -> str:
    if comparison.harms:
        return ""
    return joined([suspicion(one, plan) for one in open_doubts(comparison, plan)])


def _repairs(comparison: Comparison) -> list[str]:
    repairs = []
    if "rule-regressed" in comparison.harms:
        verb = "restore or reword" if comparison.control == BASELINE else "reword"
        is_one = len(comparison.rules_that_are("regressed")) == 1
        repairs.append(f"{verb} {'that rule' if is_one else 'those rules'}")
    if {"passes-fell", "broken-probe"} & set(comparison.harms):
        repairs.append("read the failed trials and fix the instruction that misled the agent")
    if "cost-rose" in comparison.harms:
        repairs.append("cut what makes the agent do more work, unless it is worth the cost")
    return repairs


def _costs_more(comparison: Comparison) -> bool:
    return comparison.cost is not None and comparison.cost.finding == "costs_more"


def _advice_on_a_change(
    comparison: Comparison, plan: Plan, untested: Sequence[UntestedSentence]
) -> str:
    conditions = []
    if _doubts(comparison, plan):
        conditions.append("the trials of what was not settled look right to you")
    if untested:
        conditions.append("you are sure of the sentences that no trial tested")
    if _costs_more(comparison):
        conditions.append("it is worth the higher cost")
    return f"You can merge it, if {joined(conditions)}." if conditions else "You can merge it."


def _advice_on_the_files(comparison: Comparison, plan: Plan) -> str:
    files = name_files(plan, comparison.control)
    if _doubts(comparison, plan):
        return "Read the trials of what was not settled."
    if comparison.decision == "helps":
        return f"Keep {files}{'' if comparison.control == ABSENT else ' unchanged'}."
    if _costs_more(comparison) and _is_too_small_to_show_a_benefit(comparison):
        return "Run more trials before you remove anything: this run could have missed a benefit."
    if _costs_more(comparison):
        return f"Try trimming {files}, since the cost is shown and a benefit is not."
    if comparison.control != ABSENT:
        return "Choose whichever is cheaper or easier to maintain."
    if comparison.obedience:
        return f"This run is no reason to remove {files}."
    return "Add rules and run again: instructions mostly change how an agent works."


def _is_too_small_to_show_a_benefit(comparison: Comparison) -> bool:
    """A cost shows in far fewer trials than a benefit, so a pilot must not argue for trimming."""
    unclear = len(comparison.rules_that_are("unclear"))
    return comparison.detectable_effect is None or 2 * unclear > len(comparison.obedience)


def _advice_on_rules(comparison: Comparison) -> list[str]:
    said = []
    if ignored := len(comparison.rules_that_are("ignored")):
        said.append(f"Reword or enforce the {pluralize(ignored, 'rule')} that the agent ignores.")
    if anyway := len(comparison.rules_that_are("not_needed")):
        said.append(f"Consider deleting the {pluralize(anyway, 'rule')} that it obeys anyway.")
    return said
