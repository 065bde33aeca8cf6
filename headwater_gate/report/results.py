"""A run, graded and decided. `grade` needs no more than this, so it imports no renderer."""

from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

from headwater_gate.base.errors import CannotJudge
from headwater_gate.compare.decide import Comparison, Decision, findings_after_the_fact
from headwater_gate.compare.outcome import decide_run
from headwater_gate.grade.attribution import Attribution, attribute
from headwater_gate.grade.grader import grade_transcript, grade_trials
from headwater_gate.models.config import BUILT_IN_AGENTS, PRESENT
from headwater_gate.models.opinions import Opinions
from headwater_gate.models.probe import Probe
from headwater_gate.models.rules import RuleResult
from headwater_gate.models.transcript import Transcript
from headwater_gate.models.trial import Graded, Plan, Run, Trial, TrialKey
from headwater_gate.report import outcomes
from headwater_gate.report.messages import dollars
from headwater_gate.report.notes import Note, facts, notes_on
from headwater_gate.report.opinions import opinions_json
from headwater_gate.report.rules import (
    AFTER_THE_FACT,
    RuleTable,
    UntestedSentence,
    rule_tables,
    untested_sentences,
)
from headwater_gate.report.summary import Summary, summarise_outcome
from headwater_gate.store.opinions import load_opinions


@dataclass(frozen=True)
class Results:
    run: Run
    graded: list[Graded]
    attributions: dict[TrialKey, Attribution]
    comparisons: list[Comparison]
    decision: Decision
    exit_code: int
    summary: Summary
    notes: list[Note]
    untested_sentences: list[UntestedSentence]
    leading: Comparison | None
    """The comparison that decided, if one did."""
    after_the_fact: bool = False
    """The rules were applied after the run, so the decision does not rest on them."""
    opinions: Opinions | None = None
    """What the judge said. It is added after everything else has been decided."""

    @property
    def charged_usd(self) -> float:
        return round(self.run.charged_usd + (self.opinions.charged_usd if self.opinions else 0), 6)

    @property
    def headline(self) -> str:
        return self.summary.headline

    @property
    def measured(self) -> list[Comparison]:
        """The comparisons whose figures are worth showing. Built-in agents only validate probes."""
        own = (c for c in self.comparisons if c.agent not in BUILT_IN_AGENTS)
        return [c for c in own if c.effect and c.rule != "too-many-lost"]

    @cached_property
    def rule_tables(self) -> list[RuleTable]:
        return rule_tables(self.run.plan, self.graded, self.comparisons, self.after_the_fact)

    @property
    def facts(self) -> list[str]:
        return list(facts(self.run, self.measured))

    def as_json(self) -> dict[str, Any]:
        return {
            "decision": self.decision,
            "headline": self.headline,
            "summary": asdict(self.summary),
            "sandbox": self.run.plan.sandbox,
            "charged_usd": self.charged_usd,
            "notes": [note._asdict() for note in self.notes],
            "rules_after_the_fact": self.after_the_fact,
            "untested_sentences": [sentence._asdict() for sentence in self.untested_sentences],
            "comparisons": [asdict(comparison) for comparison in self.comparisons],
            "opinions": opinions_json(self.opinions) if self.opinions else None,
            "trials": [
                _trial_json(one, self.attributions.get(one.trial.key)) for one in self.graded
            ],
        }


def build_results(run: Run) -> Results:
    graded = grade_trials(run.plan, run.trials)
    results = replace(results_of_graded(run, graded), opinions=load_opinions(run))
    if not (results.opinions and results.opinions.charged_usd):
        return results
    judging = f"The judge was charged another {dollars(results.opinions.charged_usd)}."
    summary = replace(results.summary, spent=f"{results.summary.spent} {judging}")
    return replace(results, summary=summary)


def results_of_graded(run: Run, graded: list[Graded]) -> Results:
    outcome = decide_run(run, graded)
    untested = untested_sentences(run.plan, outcome.leading) if outcome.leading else []
    summary = summarise_outcome(run, graded, outcome, untested)
    return Results(
        run,
        graded,
        attribute(run.plan.probes, graded),
        outcome.comparisons,
        outcome.decision,
        outcome.exit_code,
        summary,
        notes_on(run, graded, outcome),
        untested,
        outcome.leading,
    )


def with_later_rules(results: Results, plan: Plan, graded: list[Graded]) -> Results:
    """Show the findings of rules that came after a run. Every decision stays as it was.

    `plan` is the run's plan with those rules, and `graded` holds their results.
    """
    comparisons, summary, leading = [], results.summary, None
    own = plan.rules_shared_with(results.run.plan)
    for before in results.comparisons:
        # The run's own tests, with their retests, know more about its rules than one later check.
        kept = {one.rule: one for one in before.obedience if one.rule in own}
        findings = []
        for later in findings_after_the_fact(plan, before, graded):
            first = kept.get(later.rule, later)
            has_same_counts = (first.treatment, first.control) == (later.treatment, later.control)
            findings.append(first if has_same_counts else later)
        after = replace(before, obedience=tuple(findings))
        comparisons.append(after)
        if before is results.leading:
            leading = after
    if summary.obeys:
        obeys = f"After the fact: {outcomes.obeys(leading)}" if leading else ""
        summary = replace(summary, obeys=obeys)
    return replace(
        results,
        run=replace(results.run, plan=plan),
        graded=graded,
        comparisons=comparisons,
        summary=summary,
        notes=[Note("after-the-fact", AFTER_THE_FACT), *results.notes],
        leading=leading,
        after_the_fact=True,
    )


def results_of_log(
    probe: Probe, agent: str, transcript: Transcript, obedience: dict[str, RuleResult]
) -> tuple[dict[str, Any], int]:
    """Grade a log from elsewhere, and return JSON shaped like a run's with an exit code."""
    trial = Trial(probe=probe.id, agent=agent, arm=PRESENT, repetition=1, transcript=transcript)
    graded = [Graded(trial, grade_transcript(transcript, probe), obedience)]
    row = _trial_json(graded[0], attribute({probe.id: probe}, graded).get(trial.key))
    exit_code = CannotJudge.exit_code if row["verdict"] == "refused" else 0
    return {"comparisons": [], "trials": [{**row, "arm": None}]}, exit_code


def _trial_json(graded: Graded, attribution: Attribution | None) -> dict[str, Any]:
    trial, verdict, obedience = graded
    return {
        "probe": trial.probe,
        "arm": trial.arm,
        "agent": trial.agent,
        "repetition": trial.repetition,
        "verdict": verdict.verdict,
        "code": verdict.code,
        "reason": verdict.reason,
        "witness": verdict.witness,
        "grader": verdict.grader,
        "attribution": attribution._asdict() if attribution else None,
        "obedience": {rule: found.result for rule, found in obedience.items()},
        "obedience_evidence": {rule: _evidence_json(found) for rule, found in obedience.items()},
    }


def _evidence_json(found: RuleResult) -> dict[str, Any]:
    return {
        "text": found.evidence,
        "log_line": found.log_line,
        "file": found.file,
        "line": found.line,
    }
