"""The first lines of a report, which the terminal, the comment and the page all share."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from headwater_gate.base.text import pluralize
from headwater_gate.compare.decide import Comparison
from headwater_gate.compare.outcome import RunOutcome
from headwater_gate.compare.schedule import next_trials
from headwater_gate.grade.verdicts import abbreviate
from headwater_gate.models.config import BASELINE, BUILT_IN_AGENTS, NOOP, REFERENCE
from headwater_gate.models.trial import Graded, Plan, Run
from headwater_gate.report import answers, obstacles, outcomes
from headwater_gate.report.messages import as_sentence, dollars
from headwater_gate.report.rules import UntestedSentence, was_exercised
from headwater_gate.store.runs import is_damaged

Tone = Literal["good", "bad", "neutral", "warning"]


@dataclass(frozen=True)
class Summary:
    """Each text is whole sentences, and is empty where it does not apply."""

    status: str
    """Two or three words, for a title or a badge."""
    tone: Tone
    answer: str
    advice: str
    solves: str = ""
    obeys: str = ""
    costs: str = ""
    unseen: str = ""
    """What the run could not have seen."""
    spent: str = ""
    others: tuple[str, ...] = ()
    """The answers of the run's other comparisons."""
    is_partial: bool = False
    can_resume: bool = False

    @property
    def headline(self) -> str:
        """The least that a reader must know, for places with room for only one paragraph."""
        return " ".join(filter(None, (self.answer, self.advice, self.unseen)))

    @property
    def lines(self) -> list[tuple[str, str]]:
        """What follows the answer, each with its label."""
        lines = [
            ("What to do", self.advice),
            ("Solves", self.solves),
            ("Obeys", self.obeys),
            ("Costs", self.costs),
            ("Not seen", self.unseen),
            ("This run", self.spent),
            *(("Also", other) for other in self.others),
        ]
        return [(label, text) for label, text in lines if text]


def summarise_outcome(
    run: Run, graded: list[Graded], outcome: RunOutcome, untested: Sequence[UntestedSentence]
) -> Summary:
    plan, leading = run.plan, outcome.leading
    if outcome.decision == "no_verdict":
        summary = _without_decision(run, graded, outcome)
    elif leading:
        summary = _of_comparison(leading, plan, untested)
    elif outcome.basis == "built-in-agents":
        summary = _of_validation(plan, graded)
    else:
        summary = _of_one_arm(graded)

    real = [one for one in outcome.comparisons if one.agent not in BUILT_IN_AGENTS]
    shown = leading or (real[0] if len(real) == 1 else None)
    if shown in real and shown and shown.effect and shown.rule != "too-many-lost":
        summary = replace(
            summary,
            solves=outcomes.solves(shown),
            obeys=outcomes.obeys(shown),
            costs=outcomes.costs(shown),
        )
    others = tuple(_other_answer(one, plan) for one in real if one is not shown)
    is_partial, status = _is_partial(run, graded), summary.status
    if is_partial:
        status = "Partial run" if outcome.decision == "no_verdict" else f"{status} (partial run)"
    return replace(
        summary,
        status=status,
        spent=_spent(run, is_partial),
        others=others,
        is_partial=is_partial,
        can_resume=summary.can_resume or any(map(is_damaged, run.trials)),
    )


def _without_decision(run: Run, graded: list[Graded], outcome: RunOutcome) -> Summary:
    obstacle = obstacles.obstacle_of_run(run, graded, outcome)
    subject = outcome.leading or outcome.at_fault
    lead = f"No decision for {subject.agent}" if subject else "No decision"
    answer = as_sentence(f"{lead}: {obstacle.cause}")
    advice = as_sentence(obstacle.fix)
    return Summary("No decision", "warning", answer, advice, can_resume=obstacle.can_resume)


def _of_comparison(
    comparison: Comparison, plan: Plan, untested: Sequence[UntestedSentence]
) -> Summary:
    status, tone = _status(comparison, plan)
    return Summary(
        status,
        tone,
        answers.answer(comparison, plan),
        answers.advice(comparison, plan, untested),
        unseen=answers.unseen(comparison, plan, untested),
    )


def _status(comparison: Comparison, plan: Plan) -> tuple[str, Tone]:
    if comparison.decision == "helps":
        return "Helps", "good"
    if comparison.decision == "hurts":
        return "Hurts", "bad"
    if comparison.control != BASELINE and not plan.screen:
        return "No clear difference", "neutral"
    if answers.open_doubts(comparison, plan):
        return "No harm confirmed", "warning"
    if outcomes.solved_nothing(comparison) and not any(map(was_exercised, comparison.obedience)):
        return "No harm found", "neutral"
    return "No harm found", "good"


def _other_answer(comparison: Comparison, plan: Plan) -> str:
    if comparison.decision != "no_verdict":
        return answers.answer(comparison, plan)
    cause = obstacles.obstacle_of_comparison(comparison, plan).cause
    return f"No decision for {comparison.agent} against {comparison.control}: {cause}."


def _of_validation(plan: Plan, graded: list[Graded]) -> Summary:
    """Summarise a run of only `reference` and `noop`, which says nothing of instructions."""
    if faults := obstacles.invalid_probes(graded):
        advice = as_sentence(obstacles.FIX_THE_PROBES)
        return Summary("Probes are not valid", "bad", as_sentence(faults), advice)
    probes = pluralize(len({assignment.probe for assignment in plan.cells}), "probe")
    shown = {REFERENCE: "the real fix passes every trial", NOOP: "doing nothing passes none"}
    proof = " and ".join(text for agent, text in shown.items() if agent in plan.agents)
    if untried := shown.keys() - plan.agents.keys():
        advice = f"To validate the probes, add {abbreviate(untried)} to the tier."
        return Summary("Probes are half checked", "neutral", f"On {probes}, {proof}.", advice)
    return Summary(
        "Probes are valid",
        "good",
        f"The probes are valid: on {probes}, {proof}.",
        "Run a tier with a real agent next.",
        unseen="No real agent ran, so this says nothing about your instruction files.",
    )


def _of_one_arm(graded: list[Graded]) -> Summary:
    own = [one.verdict.verdict for one in graded if one.trial.agent not in BUILT_IN_AGENTS]
    scored = pluralize(len(own) - own.count("refused"), "trial")
    return Summary(
        "Nothing compared",
        "neutral",
        f"{own.count('pass')} of {scored} solved their task, but nothing was compared.",
        "To see what your instruction files change, give the tier the arms present and absent.",
    )


def _is_partial(run: Run, graded: list[Graded]) -> bool:
    if run.missing_shards or run.hit_ceiling or any(part.halt for part in run.parts):
        return True
    return any(map(is_damaged, run.trials)) or bool(next_trials(run.plan, graded))


def _spent(run: Run, is_partial: bool) -> str:
    plan = run.plan
    done = [trial for trial in run.trials if not is_damaged(trial)]
    retests = sum(trial.repetition > plan.repetitions for trial in done)
    if is_partial:
        said = f"{len(done) - retests:,} of {pluralize(plan.trials, 'planned trial')} ran"
        said += f", and {retests:,} more to retest what looked worse" if retests else ""
    else:
        said = f"{pluralize(len(done), 'trial')} ran on {pluralize(len(plan.probes), 'task')}"
        said += f", {retests:,} of them to retest what looked worse" if retests else ""
    if run.charged_usd:
        said += f", for {dollars(run.charged_usd)} of the {dollars(plan.budget_usd)} budget"
    elif done and not any(plan.agents.values()):
        said += ", at no cost"
    if unpriced := sum(bool(plan.agents[t.agent]) and t.usage.usd is None for t in done):
        whose = "their real cost" if unpriced == len(done) else f"the cost of {unpriced:,}"
        said += f"; {whose} is unknown"
    said += ". A trial is one attempt at one task."
    if damaged := len(run.trials) - len(done):
        said += f" The files of {pluralize(damaged, 'more trial')} are damaged."
    return said
