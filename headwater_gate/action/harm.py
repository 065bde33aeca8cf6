"""What the check says of a change that hurts: where a rule was lost, and how to go on."""

from difflib import SequenceMatcher

from headwater_gate.action.context import ActionContext
from headwater_gate.action.result import ActionResult
from headwater_gate.action.waiver import find_waiver
from headwater_gate.base.finding import Finding
from headwater_gate.base.markdown import with_plain_line_ends
from headwater_gate.compare.decide import Comparison
from headwater_gate.compare.limits import too_many_at_a_limit
from headwater_gate.compare.pairs import by_key, passed
from headwater_gate.compare.usage import MEASURES
from headwater_gate.models.config import BASELINE, PRESENT
from headwater_gate.models.trial import Plan, Trial
from headwater_gate.probe_files.load import RulesSource
from headwater_gate.report.instructions import texts_of
from headwater_gate.report.messages import shortened
from headwater_gate.report.outcomes import rule_name
from headwater_gate.report.results import Results
from headwater_gate.report.rules import RuleRow, evidence, obeyed_of_applied
from headwater_gate.store.runs import trial_name

# GitHub shows no more errors than this for one step.
_MOST_ANNOTATIONS = 10
_LONGEST_EVIDENCE = 300


def lost_rules(results: Results) -> list[RuleRow]:
    """Return the rules whose loss blocks the change, each once however many agents lost it."""
    lost: dict[str, RuleRow] = {}
    for table in results.rule_tables:
        comparison = table.comparison
        if comparison and comparison.control == BASELINE and "rule-regressed" in comparison.harms:
            for row in table.rows:
                if row.finding == "regressed" and row.rule not in results.run.plan.new_rules:
                    lost.setdefault(row.rule, row)
    return list(lost.values())[:_MOST_ANNOTATIONS]


def annotation(row: RuleRow, plan: Plan, rules_source: RulesSource) -> Finding:
    """Point at a lost rule's sentence, or at what stands in its place now."""
    message = (
        f"After this change, the agent obeys {rule_name(row.rule, plan)} less often: in"
        f" {obeyed_of_applied(row.treatment)} trials, against {obeyed_of_applied(row.control)}"
        " before."
    )
    if row.is_removed:
        message += f" The sentence was at {row.file}:{row.line}, and is reworded or deleted."
    if row.broken_in:
        shown = shortened(evidence(row.broken_in, row.rule), _LONGEST_EVIDENCE)
        message += f"\nIn the trial {trial_name(row.broken_in.trial.key)}: {shown}"
    fix = (
        "restore the sentence, or reword it so that the agent obeys it. If you meant to drop the "
        f"rule, first merge a pull request that only runs: {_retire_command(row.rule)}"
    )
    place = _place_after_the_change(row, plan)
    file, line = place or (rules_source.path, rules_source.line(row.rule))
    return Finding("rule-regressed", file, line, message, fix)


def how_to_retire(rows: list[RuleRow]) -> str:
    commands = "\n".join(_retire_command(row.rule) for row in rows)
    which = "the rule, retire it" if len(rows) == 1 else "these rules, retire them"
    return (
        f"If you meant to drop {which} in a pull request that changes nothing else. Once that is "
        f"merged, update this one.\n\n```sh\n{commands}\n```"
    )


def offending_trial(results: Results) -> Trial | None:
    """Pick a trial that shows the harm: it broke a lost rule, failed alone, or cost the most."""
    comparison = results.leading
    if not comparison or comparison.decision != "hurts":
        return None
    for table in results.rule_tables:
        for row in table.rows if table.comparison is comparison else ():
            if (
                row.finding == "regressed"
                and row.broken_in
                and "rule-regressed" in comparison.harms
            ):
                return row.broken_in.trial
    trials = by_key(results.graded)
    ours = [
        one for key, one in trials.items() if (key.agent, key.arm) == (comparison.agent, PRESENT)
    ]
    if comparison.harms == ("cost-rose",):
        assert comparison.cost
        measure = MEASURES[comparison.cost.measure]
        return max((one.trial for one in ours), key=lambda trial: measure(trial.usage)[0] or 0)
    broken = comparison.probes_that_are("broken")
    for one in ours:
        other = trials.get(one.trial.key._replace(arm=comparison.control))
        failed_alone = one.verdict.verdict == "fail" and other and passed(other)
        if failed_alone and (not broken or one.trial.probe in broken):
            return one.trial
    return None


def cost_is_the_only_harm(results: Results) -> bool:
    """Tell whether the check would pass but for the cost.

    A rise in cost outranks missing evidence in the decision, so that is looked for here.
    """
    if results.decision != "hurts" or results.summary.is_partial:
        return False
    return all(map(_is_clear_apart_from_cost, results.comparisons))


def judge_cost(context: ActionContext, result: ActionResult) -> None:
    """Let a change that only costs more pass if it is waived, or else say how to waive it."""
    waiver, label = find_waiver(context), context.inputs.waiver_label
    if waiver.sentence:
        result.sections.append(waiver.sentence)
    if waiver.granted:
        result.title, result.exit_code = "Costs more, which was accepted", 0
    elif label:
        result.sections.append(
            "The cost is the only harm that was found. To accept it, someone with write access "
            f"adds the label `{label}`. No trial is paid for again."
        )


def _is_clear_apart_from_cost(comparison: Comparison) -> bool:
    if comparison.decision == "no_verdict" or set(comparison.harms) - {"cost-rose"}:
        return False
    if any(one.status == "pending" or one.cut_short for one in comparison.suspects):
        return False
    trials = 2 * comparison.effect.pairs if comparison.effect else 0
    return not (comparison.lost_in_one_arm or too_many_at_a_limit(comparison.limits, trials))


def _retire_command(rule: str) -> str:
    return f'headwater-gate quarantine rule:{rule} --reason "No longer wanted"'


def _place_after_the_change(row: RuleRow, plan: Plan) -> tuple[str, int] | None:
    """GitHub can annotate only a line that exists after the change, and never a deleted one."""
    if row.line is None:
        return None
    if not row.is_removed:
        return row.file, row.line
    after = _lines(texts_of(plan, PRESENT).get(row.file, ""))
    if not after:
        return None
    before = _lines(texts_of(plan, BASELINE)[row.file])
    for _, start, end, new_start, new_end in SequenceMatcher(None, before, after).get_opcodes():
        if start < row.line <= end:
            # Of a deletion, this is the line that follows it.
            line = min(new_start + row.line - start, max(new_end, new_start + 1))
            return row.file, min(line, len(after))
    return None


def _lines(text: str) -> list[str]:
    return with_plain_line_ends(text).removesuffix("\n").split("\n") if text else []
