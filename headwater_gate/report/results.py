"""A run, graded and decided. `grade` needs no more than this, so it imports no renderer."""

from dataclasses import asdict, dataclass
from typing import Any

from headwater_gate.base.errors import CannotJudge, Refusal
from headwater_gate.base.probe import Probe
from headwater_gate.base.settings import ABSENT, BASELINE, BUILT_IN_AGENTS, PRESENT
from headwater_gate.base.text import counted
from headwater_gate.base.transcript import Transcript
from headwater_gate.base.trial import Graded, Run, Trial, TrialKey
from headwater_gate.compare.decide import Comparison, Decision, compare_arms
from headwater_gate.compare.schedule import next_trials
from headwater_gate.compare.stopping import MOST_LOST
from headwater_gate.grade.attribution import Attribution, attribute
from headwater_gate.grade.grader import grade_transcript, grade_trials
from headwater_gate.report import wording
from headwater_gate.report.notes import Note, facts, notes_on

_MOST_URGENT_FIRST = ("no_verdict", "hurts", "helps", "inconclusive")


@dataclass(frozen=True)
class Results:
    run: Run
    graded: list[Graded]
    attributions: dict[TrialKey, Attribution]
    comparisons: list[Comparison]
    decision: Decision
    headline: str
    notes: list[Note]

    @property
    def exit_code(self) -> int:
        if self.decision == "no_verdict":
            return CannotJudge.exit_code
        return Refusal.exit_code if any(map(blocks, self.comparisons)) else 0

    @property
    def measured(self) -> list[Comparison]:
        """Those with figures worth showing. The built-in agents only prove the shelf."""
        own = (c for c in self.comparisons if c.agent not in BUILT_IN_AGENTS)
        return [c for c in own if c.effect and c.rule != "too-many-lost"]

    @property
    def other_decisions(self) -> list[str]:
        own = [c for c in self.comparisons if c.agent not in BUILT_IN_AGENTS]
        sentences = (wording.sentence(comparison, self.run.plan) for comparison in own)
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


def judge(run: Run) -> Results:
    graded = grade_trials(run.plan, run.trials)
    # A lost shard's trials are still to come, even if another shard met its ceiling.
    ended = run.hit_ceiling and not run.missing_shards
    comparisons = compare_arms(run.plan, graded, hit_ceiling=ended)
    decision, headline = _overall(run, graded, comparisons)
    notes = [note for note in notes_on(run, graded, comparisons) if note.text != headline]
    attributions = attribute(run.plan.probes, graded)
    return Results(run, graded, attributions, comparisons, decision, headline, notes)


def judge_log(probe: Probe, agent: str, transcript: Transcript) -> tuple[dict[str, Any], int]:
    """A log recorded elsewhere, in the shape of a run's JSON, and the exit code."""
    trial = Trial(probe=probe.id, agent=agent, arm=PRESENT, repetition=1, transcript=transcript)
    graded = [Graded(trial, grade_transcript(transcript, probe))]
    row = _trial_json(graded[0], attribute({probe.id: probe}, graded).get(trial.key))
    exit_code = CannotJudge.exit_code if row["verdict"] == "refused" else 0
    return {"comparisons": [], "trials": [{**row, "arm": None}]}, exit_code


def blocks(comparison: Comparison) -> bool:
    """A declared arm that does better is a finding, not a regression."""
    return comparison.decision == "hurts" and comparison.control in (ABSENT, BASELINE)


def _trial_json(graded: Graded, attribution: Attribution | None) -> dict[str, Any]:
    trial, verdict = graded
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


def _overall(run: Run, graded: list[Graded], comparisons: list[Comparison]) -> tuple[Decision, str]:
    plan = run.plan
    if run.missing_shards:
        shards = ", ".join(run.missing_shards)
        return (
            "no_verdict",
            f"No verdict: shard {shards} is missing, so run it and give its folder.",
        )
    if not graded:
        fix = "raise budget_usd" if run.hit_ceiling else wording.RESUME
        return "no_verdict", f"No verdict: no trial was graded, so {fix}."
    leading = min(comparisons, key=_urgency, default=None)
    if leading and (blocks(leading) or leading.decision == "no_verdict"):
        return leading.decision, wording.sentence(leading, plan)
    if obstacle := _uncompared_obstacle(run, graded, {c.agent for c in comparisons}):
        return "no_verdict", f"No verdict: {obstacle}."
    if leading and leading.agent not in BUILT_IN_AGENTS:
        return leading.decision, wording.sentence(leading, plan)
    own = [one.verdict.verdict for one in graded if one.trial.agent not in BUILT_IN_AGENTS]
    if not own:
        judged = all(one.verdict.verdict != "refused" for one in graded)
        headline = wording.shelf_faults(graded) or wording.sound_shelf(plan)
        return "inconclusive" if judged else "no_verdict", headline
    scored = counted(len(own) - own.count("refused"), "trial")
    return "inconclusive", (
        f"The result is inconclusive: {own.count('pass')} of {scored} passed, but nothing was"
        " compared, so give the tier the arms present and absent."
    )


def _urgency(comparison: Comparison) -> tuple[bool, bool, int]:
    stops_the_gate = blocks(comparison) or comparison.decision == "no_verdict"
    only_proves_the_shelf = comparison.agent in BUILT_IN_AGENTS and not stops_the_gate
    rank = _MOST_URGENT_FIRST.index(comparison.decision)
    return not blocks(comparison), only_proves_the_shelf, rank


def _uncompared_obstacle(run: Run, graded: list[Graded], compared: set[str]) -> str:
    """Trials that belong to no comparison are held to the same rules."""
    if not run.hit_ceiling and next_trials(run.plan, graded):
        return f"the run is unfinished, so {wording.RESUME}"
    for agent in sorted(run.plan.agents.keys() - compared):
        planned = run.plan.repetitions * sum(
            len(c.arms) for c in run.plan.cells if c.agent == agent
        )
        lost = planned - sum(t.agent == agent and v.verdict != "refused" for t, v in graded)
        if lost > MOST_LOST * planned:
            trials = counted(planned, "trial")
            return f"{agent} lost {lost} of {trials}, so remove the cause and {wording.RESTART}"
    return ""
