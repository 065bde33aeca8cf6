"""Each rule in its own words: how often it was obeyed in each arm, and what to do about it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from headwater_gate.base.text import pluralize
from headwater_gate.compare.confirm import SuspectedRegression
from headwater_gate.compare.decide import Comparison, counted_trials
from headwater_gate.compare.obedience import Counts, RuleFinding, RuleFindingName, count_results
from headwater_gate.compare.pairs import rule_result
from headwater_gate.models.config import ABSENT, BASELINE, BUILT_IN_AGENTS, PRESENT
from headwater_gate.models.trial import Graded, Plan
from headwater_gate.report.instructions import locate, overlap, removed_sentences, texts_of
from headwater_gate.report.messages import arm_labels

AFTER_THE_FACT = (
    "These rules were applied after the fact, to trials that had already run."
    " They do not change the run's decision."
)
_COUNTS_MEAN = "The figures are the trials that obeyed a rule, out of those in which it applied."
_MOST_URGENT_FIRST = ("regressed", "works", "not_needed", "ignored", "unclear", "untested", None)


@dataclass(frozen=True)
class RuleRow:
    rule: str
    says: str
    """The rule's sentence, or its id if it quotes none."""
    file: str
    line: int | None
    is_removed: bool
    """The sentence is gone from `present`, so `file` and `line` are those of the other arm."""
    treatment: Counts
    control: Counts | None
    finding: RuleFindingName | None
    """None, like `control`, if the agent ran in only one arm."""
    label: str
    advice: str
    broken_in: Graded | None
    """A trial that broke the rule: in `present`, unless only the other arm has one."""

    @property
    def place(self) -> str:
        if not self.file:
            return ""
        return f"{'was ' if self.is_removed else ''}{self.file}:{self.line}"


@dataclass(frozen=True)
class RuleTable:
    title: str
    agent: str
    comparison: Comparison | None
    treatment_label: str
    control_label: str
    rows: list[RuleRow]
    caption: str


class UntestedSentence(NamedTuple):
    """A sentence that a change rewords or deletes, and whose effect no trial could show."""

    text: str
    file: str
    line: int
    """In the file as it was before the change."""
    reason: str


def was_exercised(finding: RuleFinding) -> bool:
    """Tell whether the trials could have shown a difference between the arms."""
    has_results = finding.treatment.applied and finding.control.applied
    return bool(has_results) and finding.finding != "untested"


def obeyed_of_applied(counts: Counts | None) -> str:
    if counts is None:
        return ""
    share = f"{counts.obeyed}/{counts.applied}" if counts.applied else "-"
    return f"{share} ({counts.unknown} unknown)" if counts.unknown else share


def evidence(graded: Graded, rule: str) -> str:
    """Say what shows a rule's result in one trial, and where a person can check it."""
    result = graded.obedience[rule]
    if result.file:
        place = f"{result.file}:{result.line}" if result.line else result.file
        return result.evidence if place in result.evidence else f"{result.evidence} ({place})"
    return f"{result.evidence} (log line {result.log_line})" if result.log_line else result.evidence


def rule_tables(
    plan: Plan, graded: Sequence[Graded], comparisons: Sequence[Comparison], after_the_fact: bool
) -> list[RuleTable]:
    """Make a table for each comparison, and one for each real agent that is in no comparison."""
    if not plan.rules:
        return []
    caption = f"{_COUNTS_MEAN} {AFTER_THE_FACT}" if after_the_fact else _COUNTS_MEAN
    tables = []
    for agent in plan.agents:
        if agent in BUILT_IN_AGENTS:
            continue
        own = [one for one in graded if one.trial.agent == agent]
        compared = [comparison for comparison in comparisons if comparison.agent == agent]
        title = f"Rules that {agent} was asked to obey"
        for comparison in compared:
            if comparison.effect and comparison.rule != "too-many-lost":
                rows = _compared_rows(plan, comparison, own, after_the_fact)
                named = f"{title}, against {comparison.control}" if len(compared) > 1 else title
                labels = arm_labels(comparison.control)
                tables.append(RuleTable(named, agent, comparison, *labels, rows, caption))
        if not compared and (present := [one for one in own if one.trial.arm == PRESENT]):
            rows = [_lone_row(plan, rule, present) for rule in plan.rules]
            tables.append(RuleTable(title, agent, None, "obeyed", "", rows, caption))
    return tables


def untested_sentences(plan: Plan, comparison: Comparison) -> list[UntestedSentence]:
    """List the changed or deleted sentences that were not exercised, those with a rule first."""
    if comparison.control != BASELINE:
        return []
    with_rule, without_rule = [], []
    for sentence in removed_sentences(plan, BASELINE):
        own = [f for f in comparison.obedience if overlap(plan.rules[f.rule].says, sentence.text)]
        if not own:
            without_rule.append(UntestedSentence(*sentence, "no rule checks it"))
        elif not all(map(was_exercised, own)):
            reason = _why_not_exercised(next(f for f in own if not was_exercised(f)))
            with_rule.append(UntestedSentence(*sentence, reason))
    return with_rule + without_rule


def _lone_row(plan: Plan, rule: str, trials: Sequence[Graded]) -> RuleRow:
    says = plan.rules[rule].says
    found = locate(says, plan, PRESENT)
    return RuleRow(
        rule=rule,
        says=says or rule,
        file=found.file if found else "",
        line=found.line if found else None,
        is_removed=False,
        treatment=count_results(rule, trials),
        control=None,
        finding=None,
        label="",
        advice="",
        broken_in=_first_to_break(rule, trials),
    )


def _compared_rows(
    plan: Plan, comparison: Comparison, graded: Sequence[Graded], after_the_fact: bool
) -> list[RuleRow]:
    trials = counted_trials(plan, comparison, graded)
    rows = []
    for finding in comparison.obedience:
        says = plan.rules[finding.rule].says
        ours = locate(says, plan, PRESENT)
        found = ours or locate(says, plan, comparison.control)
        label, advice = _label_and_advice(plan, comparison, finding)
        if comparison.decision == "no_verdict":
            label, advice = f"{label} so far", ""
        elif finding.rule in plan.new_rules and not after_the_fact:
            label += " (a new rule, which does not judge this change)"
        row = RuleRow(
            rule=finding.rule,
            says=says or finding.rule,
            file=found.file if found else "",
            line=found.line if found else None,
            is_removed=bool(found and not ours),
            treatment=finding.treatment,
            control=finding.control,
            finding=finding.finding,
            label=label,
            advice=advice,
            broken_in=_first_to_break(finding.rule, trials),
        )
        rows.append(row)
    return sorted(rows, key=lambda row: _MOST_URGENT_FIRST.index(row.finding))


def _first_to_break(rule: str, trials: Sequence[Graded]) -> Graded | None:
    """Prefer a trial of `present` whose pair obeyed, since the two show the difference best."""
    obeyed = set()
    for one in trials:
        if rule_result(one, rule) == "obeyed":
            obeyed.add((one.trial.probe, one.trial.repetition))

    def order(one: Graded) -> tuple[bool, bool]:
        return one.trial.arm != PRESENT, (one.trial.probe, one.trial.repetition) not in obeyed

    broken = [one for one in trials if rule_result(one, rule) == "broken"]
    return min(broken, key=order, default=None)


def _label_and_advice(plan: Plan, comparison: Comparison, finding: RuleFinding) -> tuple[str, str]:
    control = comparison.control
    suspect = next((one for one in comparison.suspects if one.rule == finding.rule), None)
    if finding.finding == "regressed":
        label = "obeyed less"
        if suspect:
            label += f", also in {suspect.losses} of {pluralize(suspect.pairs, 'retest')}"
        return label, "reword it" if control == ABSENT else "restore or reword it"
    if finding.finding == "works":
        return "works" if control == ABSENT else "obeyed more", "keep it"
    if not was_exercised(finding):
        return "untested", _why_not_exercised(finding)
    if finding.finding == "ignored":
        return "ignored", "reword it, or enforce it with a hook or a linter"
    if finding.finding == "not_needed":
        if control == ABSENT:
            return "not needed", _advice_if_not_needed(plan, comparison, finding.rule)
        return "obeyed either way", ""
    return _label_and_advice_if_unclear(plan, finding, suspect)


def _label_and_advice_if_unclear(
    plan: Plan, finding: RuleFinding, suspect: SuspectedRegression | None
) -> tuple[str, str]:
    if suspect and suspect.status != "cleared":
        return "may be obeyed less", "retests did not settle it, so read a trial that broke it"
    if suspect:
        return (
            "not shown to be worse",
            "it looked worse at first, but retests did not bear that out",
        )
    if plan.screen:
        return "not shown to be worse", ""
    if finding.trials_to_settle:
        return "unclear", f"about {finding.trials_to_settle} trials in all would settle it"
    if any(arm.unknown > arm.applied for arm in (finding.treatment, finding.control)):
        return "unclear", "most logs could not show whether it was obeyed"
    return "unclear", "no affordable number of trials would settle it"


def _advice_if_not_needed(plan: Plan, comparison: Comparison, rule: str) -> str:
    says = plan.rules[rule].says
    if needed_for := _other_rule_that_needs(plan, comparison, says):
        return f"the agent does it anyway, but keep the sentence for the rule {needed_for}"
    if not says or (texts_of(plan, PRESENT) and not locate(says, plan, PRESENT)):
        return "the agent does it anyway"
    return "the agent does it anyway, so the sentence can go"


def _other_rule_that_needs(plan: Plan, comparison: Comparison, says: str) -> str | None:
    for other in comparison.obedience:
        if other.finding != "not_needed" and overlap(says, plan.rules[other.rule].says):
            return other.rule
    return None


def _why_not_exercised(finding: RuleFinding) -> str:
    arms = (finding.treatment, finding.control)
    if any(arm.unknown and not arm.applied for arm in arms):
        return "the logs could not show whether it was obeyed"
    if finding.finding == "untested":
        applied = any(arm.applied for arm in arms)
        return "no task tempted the agent" if applied else "it applied to no task"
    return "it applied in only one arm"
