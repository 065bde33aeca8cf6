"""The two tables that carry a report, as plain text that each format escapes for itself."""

import textwrap
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from headwater_gate.base.text import pluralize
from headwater_gate.compare.decide import Comparison, Effect, Rate
from headwater_gate.compare.pairs import passed
from headwater_gate.models.config import PRESENT
from headwater_gate.models.trial import Graded, Plan
from headwater_gate.report import opinions
from headwater_gate.report.messages import dollars, percent, points, ratio, shortened
from headwater_gate.report.results import Results
from headwater_gate.report.rules import RuleTable, evidence, obeyed_of_applied
from headwater_gate.store.runs import trial_name

_RULES = {
    "boundary": "Decided at {}",
    "rule-regressed": "A rule was obeyed less by {}",
    "cost-rose": "The cost was too high by {}",
    "rules-obeyed-more": "Rules were obeyed more by {}",
    "screened": "Looked for harm up to {}",
    "passes-fell": "Passes looked lower at {}",
    "futility": "Stopped at {}, with too little difference to go on",
    "last-round": "No difference was shown by {}",
    "broken-probe": "Broken probes were suspected at {}",
    "suspects-pending": "Harm was suspected at {}",
    "lost-in-one-arm": "A probe had gone unscored in one arm by {}",
    "too-many-at-limit": "Too many trials had met a limit by {}",
    "agent-crashed": "The agent had kept crashing up to {}",
    "too-many-lost": "Too many pairs were excluded by {}",
    "unfinished": "Trials are missing up to {}",
}
LABELS: dict[str, tuple[str, Callable[[float], str]]] = {
    "usd": ("cost", dollars),
    "tokens": ("tokens", "{:,.0f}".format),
    "turns": ("turns", "{:.1f}".format),
    "seconds": (
        "time",
        lambda seconds: f"{seconds:,.1f} s" if seconds >= 10 else f"{seconds:.3g} s",
    ),
}
_LONGEST_REMARK = 80
_LONGEST_RULE = 70
_LONGEST_EVIDENCE = 200


class Table(NamedTuple):
    title: str
    columns: list[str]
    rows: list[list[str]]
    caption: str = ""


def table(title: str, columns: list[str], rows: list[list[str]], caption: str = "") -> Table:
    """Make a table, leaving out the columns that are empty in every row."""
    kept = [at for at in range(len(columns)) if any(row[at] for row in rows)]
    columns, *rows = ([row[at] for at in kept] for row in (columns, *rows))
    return Table(title, columns, rows, caption)


def opinion_table(results: Results) -> Table:
    if not results.opinions:
        return Table(opinions.TITLE, [], [])
    columns, rows = opinions.columns_and_rows(results.opinions)
    return table(opinions.TITLE, columns, rows, opinions.caption(results.opinions))


def arms_of(plan: Plan, agent: str | None = None) -> list[str]:
    arms = set[str]()
    for assignment in plan.cells:
        if agent in (None, assignment.agent):
            arms.update(assignment.arms)
    return sorted(arms, key=lambda arm: (arm != PRESENT, arm))


def planned(results: Results) -> defaultdict[tuple[str, str, str], list[Graded]]:
    """Group the trials by probe, agent and arm, without retests: they favour the worst probes."""
    groups = defaultdict(list)
    for one in results.graded:
        if one.trial.repetition <= results.run.plan.repetitions:
            groups[one.trial.probe, one.trial.agent, one.trial.arm].append(one)
    return groups


def score(graded: Iterable[Graded]) -> str:
    verdicts = Counter(one.verdict.verdict for one in graded)
    if not verdicts:
        return "-"
    unscored = f" ({verdicts['refused']} not scored)" if verdicts["refused"] else ""
    return f"{verdicts['pass']}/{verdicts['pass'] + verdicts['fail']}{unscored}"


def pass_rate(graded: list[Graded]) -> float | None:
    scored = sum(one.verdict.verdict != "refused" for one in graded)
    return sum(map(passed, graded)) / scored if scored else None


def probe_table(results: Results, agent: str) -> Table:
    """Make the table with one row for each probe, and one column of passes for each arm.

    Probes that look broken come first, then those that `present` does worst on, then the rest.
    """
    plan, groups, arms = results.run.plan, planned(results), arms_of(results.run.plan, agent)
    suspects, faults = _suspects(results, agent), _faults(results, agent)
    probes = [each.probe for each in plan.cells if each.agent == agent]
    is_mixed = len({plan.probes[probe].category for probe in probes}) > 1

    def order(probe: str) -> tuple[bool, bool, float, bool, str]:
        ours, *others = (pass_rate(groups[probe, agent, arm]) for arm in arms)
        gaps = [ours - other for other in others if ours is not None and other is not None]
        worst, widest = min(gaps, default=0), max(map(abs, gaps), default=0)
        return probe not in suspects, worst >= 0, -widest, probe not in faults, probe

    rows = [
        [
            probe,
            plan.probes[probe].category if is_mixed else "",
            *(score(groups[probe, agent, arm]) for arm in arms),
            "; ".join(suspects.get(probe, ())) or faults.get(probe, ""),
        ]
        for probe in sorted(probes, key=order)
    ]
    caption = ""
    shown = sum(len(group) for (_, name, _), group in groups.items() if name == agent)
    compared = [c for c in results.measured if c.agent == agent]
    if len(compared) == 1 and compared[0].effect and shown > 2 * compared[0].effect.pairs:
        caption = (
            "The rates count only complete pairs up to the decision, so they use fewer trials."
        )
    return table(f"Tasks that {agent} solved", ["probe", "category", *arms, ""], rows, caption)


def _suspects(results: Results, agent: str) -> dict[str, list[str]]:
    remarks = defaultdict(list)
    for comparison in results.comparisons:
        if comparison.agent != agent:
            continue
        for suspect in comparison.suspects:
            remark = f"suspect, {suspect.status}"
            if suspect.pairs:
                retests = f"{suspect.losses} of {pluralize(suspect.pairs, 'retest')}"
                remark = f"{suspect.status}: only {comparison.control} passed in {retests}"
            if suspect.probe:
                remarks[suspect.probe].append(remark)
    return remarks


def _faults(results: Results, agent: str) -> dict[str, str]:
    """Find each probe's first likely cause that is neither the model nor the instructions."""
    first: dict[str, str] = {}
    for key, cause in results.attributions.items():
        if key.agent == agent and cause.layer in ("probe", "environment", "adapter"):
            first.setdefault(key.probe, cause.evidence)
    return {probe: textwrap.shorten(text, _LONGEST_REMARK) for probe, text in first.items()}


def rule_table(rules: RuleTable) -> Table:
    sentences = Counter(shortened(row.says, _LONGEST_RULE) for row in rules.rows)
    rows = []
    for row in rules.rows:
        words = shortened(row.says, _LONGEST_RULE)
        if sentences[words] > 1:
            # One sentence can give several rules, whose rows would look the same.
            words = shortened(f"{row.rule}: {row.says}", _LONGEST_RULE)
        counts = map(obeyed_of_applied, (row.treatment, row.control))
        finding = ": ".join(filter(None, (row.label, row.advice)))
        rows.append([words, row.place, *counts, finding])
    columns = ["rule", "", rules.treatment_label, rules.control_label, ""]
    return table(rules.title, columns, rows, rules.caption)


def evidence_table(rules: RuleTable) -> Table:
    """Make the table with one trial for each rule that needs the reader's attention."""
    rows = []
    for row in rules.rows:
        if row.broken_in and row.finding in ("regressed", "ignored", None):
            trial = trial_name(row.broken_in.trial.key)
            shown = shortened(evidence(row.broken_in, row.rule), _LONGEST_EVIDENCE)
            rows.append([row.rule, trial, shown])
    return table("A trial that broke the rule", ["rule", "trial", "evidence"], rows)


def untested_table(results: Results) -> Table:
    rows = [
        [shortened(sentence.text), f"{sentence.file}:{sentence.line}", sentence.reason]
        for sentence in results.untested_sentences
    ]
    title = "Changed or deleted sentences that no trial tested"
    return table(title, ["sentence", "was at", "why"], rows)


def effects(comparison: Comparison) -> dict[str, Effect]:
    categories = comparison.categories if len(comparison.categories) > 1 else {}
    return {"all": comparison.effect, **categories} if comparison.effect else {}


def _difference(effect: Effect) -> str:
    low, high = effect.interval
    return f"{points(effect.difference)} points ({points(low)} to {points(high)})"


def comparison_table(plan: Plan, comparison: Comparison) -> Table:
    """Make the table with one row for each measure, and one column for each of the two arms."""

    def rate(arm: Rate) -> str:
        return f"{percent(arm.rate)} ({100 * arm.interval[0]:.0f} to {100 * arm.interval[1]:.0f})"

    rows = [
        [f"passes, {name}", rate(e.treatment), rate(e.control), _difference(e)]
        for name, e in effects(comparison).items()
    ]
    rows[0][0] = "passes"
    caption = _RULES[comparison.rule].format(
        f"repetition {comparison.rounds} of {plan.repetitions}"
    )
    if plan.screen and comparison.decision == "hurts":
        caption = "Retests confirmed the harm"
    if effect := comparison.effect:
        caption += (
            f". Of {pluralize(effect.pairs, 'pair')} of trials, only {PRESENT} passed in"
            f" {effect.wins}, and only {comparison.control} in {effect.losses}"
            f" ({_p(effect.p_value)} for a single check)."
        )
    caption += " A point is one solved task in 100."
    if any(suspect.kind == "cost" and suspect.pairs for suspect in comparison.suspects):
        caption += " Cost, tokens, turns and time are those of the retests."
    title = f"{PRESENT} against {comparison.control}, for {comparison.agent}"
    columns = ["", PRESENT, comparison.control, "difference"]
    return table(title, columns, [*rows, *_usage_rows(comparison)], caption)


def _usage_rows(comparison: Comparison) -> Iterator[list[str]]:
    for measure, paired in comparison.usage.items():
        if paired is None or comparison.effect is None:
            continue
        label, show = LABELS[measure]
        typical = paired.typical
        shown = typical or paired
        known = [paired.source] if measure == "usd" else []
        if shown.pairs < comparison.effect.pairs:
            known.append(f"in {pluralize(shown.pairs, 'pair')}")
        label = f"{'typical' if typical else 'mean'} {label} per trial"
        if known:
            label += f" ({' '.join(known)})"
        change = ratio(typical.ratio, typical.interval) if typical else ""
        yield [label, show(shown.treatment), show(shown.control), change]


def _p(value: float) -> str:
    return "p < 0.001" if value < 0.001 else f"p = {value:.3f}"
