"""A run, graded and decided. `grade` needs no more than this, so it imports no renderer."""

from dataclasses import asdict, dataclass
from typing import Any

from headwater_gate.base.errors import CannotJudge
from headwater_gate.base.text import pluralize
from headwater_gate.compare.decide import Comparison, Decision
from headwater_gate.compare.outcome import RunOutcome, decide_run
from headwater_gate.grade.attribution import Attribution, attribute
from headwater_gate.grade.grader import grade_transcript, grade_trials
from headwater_gate.models.config import BUILT_IN_AGENTS, PRESENT
from headwater_gate.models.probe import Probe
from headwater_gate.models.transcript import Transcript
from headwater_gate.models.trial import Graded, Run, Trial, TrialKey
from headwater_gate.report import messages
from headwater_gate.report.notes import Note, facts, notes_on


@dataclass(frozen=True)
class Results:
    run: Run
    graded: list[Graded]
    attributions: dict[TrialKey, Attribution]
    comparisons: list[Comparison]
    decision: Decision
    exit_code: int
    headline: str
    notes: list[Note]

    @property
    def measured(self) -> list[Comparison]:
        """The comparisons whose figures are worth showing. Built-in agents only validate probes."""
        own = (c for c in self.comparisons if c.agent not in BUILT_IN_AGENTS)
        return [c for c in own if c.effect and c.rule != "too-many-lost"]

    @property
    def other_decisions(self) -> list[str]:
        own = [c for c in self.comparisons if c.agent not in BUILT_IN_AGENTS]
        sentences = (messages.sentence(comparison, self.run.plan) for comparison in own)
        return [text for text in sentences if text != self.headline and len(own) > 1]

    @property
    def facts(self) -> list[str]:
        return list(facts(self.run, self.measured))

    def as_json(self) -> dict[str, Any]:
        return {
            "decision": self.decision,
            "headline": self.headline,
            "sandbox": self.run.plan.sandbox,
            "charged_usd": self.run.charged_usd,
            "notes": [note._asdict() for note in self.notes],
            "comparisons": [asdict(comparison) for comparison in self.comparisons],
            "trials": [
                _trial_json(one, self.attributions.get(one.trial.key)) for one in self.graded
            ],
        }


def build_results(run: Run) -> Results:
    graded = grade_trials(run.plan, run.trials)
    outcome = decide_run(run, graded)
    headline = _headline(run, graded, outcome)
    notes = [note for note in notes_on(run, graded, outcome.comparisons) if note.text != headline]
    return Results(
        run,
        graded,
        attribute(run.plan.probes, graded),
        outcome.comparisons,
        outcome.decision,
        outcome.exit_code,
        headline,
        notes,
    )


def results_of_log(probe: Probe, agent: str, transcript: Transcript) -> tuple[dict[str, Any], int]:
    """Grade a log from elsewhere, and return JSON shaped like a run's with an exit code."""
    trial = Trial(probe=probe.id, agent=agent, arm=PRESENT, repetition=1, transcript=transcript)
    graded = [Graded(trial, grade_transcript(transcript, probe))]
    row = _trial_json(graded[0], attribute({probe.id: probe}, graded).get(trial.key))
    exit_code = CannotJudge.exit_code if row["verdict"] == "refused" else 0
    return {"comparisons": [], "trials": [{**row, "arm": None}]}, exit_code


def _trial_json(graded: Graded, attribution: Attribution | None) -> dict[str, Any]:
    trial, verdict, _ = graded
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
    }


def _headline(run: Run, graded: list[Graded], outcome: RunOutcome) -> str:
    plan, agent = run.plan, outcome.at_fault
    if outcome.leading:
        return messages.sentence(outcome.leading, plan)
    if agent and outcome.basis == "too-many-at-limit":
        limits = messages.at_limits(agent.limits, agent.scored, plan)
        return f"No verdict for {agent.agent}: {limits}."
    if agent and outcome.basis == "agent-crashed":
        return f"No verdict for {agent.agent}: {messages.CRASHED}."
    if agent:
        lost = f"{agent.planned - agent.scored} of {pluralize(agent.planned, 'trial')}"
        return f"No verdict: {agent.agent} lost {lost}, so remove the cause and {messages.RESTART}."
    match outcome.basis:
        case "missing-shard":
            shards = ", ".join(run.missing_shards)
            return f"No verdict: shard {shards} is missing, so run it and give its folder."
        case "nothing-graded":
            fix = "raise budget_usd" if run.hit_ceiling else messages.RESUME
            return f"No verdict: no trial was graded, so {fix}."
        case "unfinished":
            return f"No verdict: the run is unfinished, so {messages.RESUME}."
        case "built-in-agents":
            return messages.invalid_probes(graded) or messages.valid_probes(plan)
    own = [one.verdict.verdict for one in graded if one.trial.agent not in BUILT_IN_AGENTS]
    scored = pluralize(len(own) - own.count("refused"), "trial")
    return (
        f"The result is inconclusive: {own.count('pass')} of {scored} passed, but nothing was"
        " compared, so give the tier the arms present and absent."
    )
