"""The result of `trim`, as JSON and as text."""

import shlex
import textwrap
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from headwater_gate.base.sections import estimate_tokens
from headwater_gate.base.text import pluralize
from headwater_gate.compare.decide import Comparison
from headwater_gate.compare.obedience import RuleFindingName
from headwater_gate.grade.verdicts import abbreviate
from headwater_gate.models.trial import Plan
from headwater_gate.report.messages import change_range, joined, percent, points
from headwater_gate.report.outcomes import solved_nothing
from headwater_gate.report.tables import table
from headwater_gate.report.text import WIDTH, text_table
from headwater_gate.sections.inventory import ListedSection
from headwater_gate.trim.checks import cost_limit
from headwater_gate.trim.execute import Spent
from headwater_gate.trim.files import ON_DEMAND, TrimmableFiles
from headwater_gate.trim.outline import shortened
from headwater_gate.trim.protected import Reason
from headwater_gate.trim.search import Need, Trimmed

_ABOUT_RULES: dict[RuleFindingName, str] = {
    "works": "a rule works ({})",
    "regressed": "a rule is obeyed less with the files than without ({}): reword it",
    "ignored": "a rule is ignored ({}): reword it, or enforce it with a hook",
    "untested": "no trial tested a rule ({})",
    "unclear": "the trials did not settle a rule ({})",
    "not_needed": "the agent does it anyway ({})",
}
_NO_EFFECT = Reason("no-effect", "no measured effect: your call")
_HEADING_KEPT = Reason("heading", "it is the heading of sections that stay")
_HEADING_REMOVED = Reason("heading", "it is the heading of sections that go")
_LONGEST_HEADING = 40


class Outcome(NamedTuple):
    listed: ListedSection
    is_removed: bool
    reason: Reason


@dataclass(frozen=True)
class Proposal:
    files: TrimmableFiles
    plan: Plan
    trimmed: Trimmed
    spent: Spent
    patch: Path

    @cached_property
    def outcomes(self) -> list[Outcome]:
        removed = self.files.removed_by_file(self.trimmed.removed)
        edits = {(one.file.path, one.section): n for n, one in enumerate(self.files.candidates)}
        outcomes = []
        for listed in self.files.sections:
            place = listed.file.path, listed.section
            if place in edits:
                outcomes.append(self._outcome_of_candidate(listed, edits[place]))
            elif listed.section in removed.get(listed.file, ()):
                outcomes.append(Outcome(listed, True, _HEADING_REMOVED))
            else:
                reason = self.files.protected.get(place, _HEADING_KEPT)
                outcomes.append(Outcome(listed, False, reason))
        return outcomes

    def _outcome_of_candidate(self, listed: ListedSection, edit: int) -> Outcome:
        if need := self.trimmed.needed.get(edit):
            return Outcome(listed, False, _reason_of_need(need))
        findings, reason = self.trimmed.findings, _NO_EFFECT
        if finding := findings.of_section(listed.rules):
            names = ", ".join(name for name in listed.rules if findings.of(name) == finding)
            reason = Reason(finding.replace("_", "-"), _ABOUT_RULES[finding].format(names))
        return Outcome(listed, edit in self.trimmed.removed, reason)

    @property
    def ignored_rules(self) -> list[str]:
        return [name for name, found in self.trimmed.findings.rules.items() if found == "ignored"]

    @property
    def tokens_before(self) -> int:
        return sum(estimate_tokens(file.text) for file in self.files.texts)

    @property
    def tokens_after(self) -> int:
        removed = self.files.removed_by_file(self.trimmed.removed)
        texts = [shortened(file.text, removed.get(file, ())) for file in self.files.texts]
        return sum(map(estimate_tokens, texts))

    def as_json(self) -> dict[str, object]:
        return {
            "kept": [_outcome_json(one) for one in self.outcomes if not one.is_removed],
            "removed": [_outcome_json(one) for one in self.outcomes if one.is_removed],
            "tokens_before": self.tokens_before,
            "tokens_after": self.tokens_after,
            "trials": self.spent.trials,
            "charged_usd": self.spent.usd,
            "patch": str(self.patch),
            "findings": dict(self.trimmed.findings.rules),
            "confirmation": [asdict(one) for one in self.trimmed.confirmation],
            "notes": list(self._notes()),
        }

    def text(self) -> str:
        paragraphs = [textwrap.fill(note, WIDTH) for note in (*self._notes(), str(self.spent))]
        parts = [self._answer(), *self._tables(), *paragraphs]
        if self.trimmed.removed:
            command = shlex.join(["git", "apply", str(self.patch)])
            parts.append(f"Read the patch. To accept it, run this in the top folder:\n  {command}")
        return "\n\n".join(parts)

    def _answer(self) -> str:
        if not self.trimmed.removed:
            return "No section can go, so the patch is empty."
        count = pluralize(sum(one.is_removed for one in self.outcomes), "section")
        saved = self.tokens_before - self.tokens_after
        on_demand = {one.listed.file for one in self.outcomes if one.reason == ON_DEMAND}
        loaded = self.tokens_before - sum(estimate_tokens(file.text) for file in on_demand)
        answer = f"No harm was found without {count}"
        if all(map(solved_nothing, self.trimmed.confirmation)):
            answer += ", but the agent solved no task, so the trials could hardly have shown any"
        return (
            f"{answer}. The patch saves {saved:,} of the {loaded:,} tokens that are loaded for"
            f" every task ({percent(saved / loaded)})."
        )

    def _tables(self) -> Iterator[str]:
        for file in self.files.texts:
            rows = []
            for listed, is_removed, reason in self.outcomes:
                if listed.file.path == file.path and reason != ON_DEMAND:
                    name = textwrap.shorten(
                        listed.section.name, _LONGEST_HEADING, placeholder="..."
                    )
                    verb = "remove" if is_removed else "keep"
                    rows.append([name, f"{listed.section.tokens:>6,}", verb, reason.text])
            if rows:
                yield text_table(table(file.path, ["section", "tokens", "", "why"], rows))

    def _notes(self) -> Iterator[str]:
        trimmed = self.trimmed
        if self.ignored_rules:
            yield (
                f"The agent mostly breaks {joined(self.ignored_rules)}, with the instruction files"
                " and without. Reword such a rule, or enforce it with a hook or a linter."
            )
        yield from map(_what_it_rules_out, trimmed.confirmation)
        if trimmed.confirmation:
            yield (
                "What it could have missed: a smaller drop in solved tasks, a rule that fell by"
                f" under 40 points, a rise in cost of under {percent(cost_limit(self.plan))},"
                " anything that no rule checks, and any work unlike these probes."
            )
        orphans = {name for one in self.outcomes if one.is_removed for name in one.listed.rules}
        if orphans:
            yield (
                f"The patch deletes the sentence of {joined(sorted(orphans))}. Remove the `says` of"
                " such a rule, and it will show if a new model needs the sentence again. Or retire"
                " it first, in a pull request of its own: `headwater-gate quarantine rule:ID`."
            )
        if trimmed.unusable_probes:
            yield f"No trial of {abbreviate(trimmed.unusable_probes)} could be scored."
        if files := {one.listed.file.path for one in self.outcomes if one.reason == ON_DEMAND}:
            yield f"Left alone, since a trial might never read them: {abbreviate(files)}."


def _reason_of_need(need: Need) -> Reason:
    certainty = "without it" if need.is_sure else "it is the likeliest reason that"
    return Reason("needed", f"{certainty} {need.harm.description}")


def _outcome_json(outcome: Outcome) -> dict[str, object]:
    file, section, rules = outcome.listed
    return {
        "file": file.path,
        "heading": section.heading,
        "reason": outcome.reason.text,
        "code": outcome.reason.code,
        "line": section.line,
        "tokens": section.tokens,
        "rules": rules,
    }


def _what_it_rules_out(comparison: Comparison) -> str:
    effect = comparison.effect
    assert effect
    said = [
        f"On fresh trials, {comparison.agent} solved {effect.treatment.passes} of {effect.pairs}"
        f" tasks with the shorter files and {effect.control.passes} with the full ones."
    ]
    if not solved_nothing(comparison):
        drop = points(effect.interval[0]).lstrip("+-") if effect.interval[0] < 0 else "0"
        said.append(f"That rules out a drop of over {drop} percentage points on tasks like these.")
    else:
        said.append(
            "So the trials say nothing about whether these sections help it to solve tasks."
        )
    said.append("No probe broke.")
    if applied := sum(bool(one.control.applied) for one in comparison.obedience):
        said.append(f"{pluralize(applied, 'rule')} applied, and none was shown to be obeyed less.")
    if comparison.cost and comparison.cost.interval:
        unit = "cost" if comparison.cost.measure == "usd" else "tokens"
        said.append(f"The change in {unit} is likely {change_range(comparison.cost.interval)}.")
    else:
        said.append("The cost could not be compared.")
    return " ".join(said)
