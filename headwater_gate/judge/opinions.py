"""Test the judge on a rule's examples, and only then ask it about the trials."""

from collections import defaultdict
from pathlib import Path

from headwater_gate.base.text import pluralize
from headwater_gate.judge.asking import Asker, Question
from headwater_gate.judge.material import Material, TrialMaterial, example_material
from headwater_gate.judge.questions import opinion_in, prompt_for
from headwater_gate.models.judge_plan import EXAMPLE_REPETITIONS
from headwater_gate.models.opinions import JudgedRule, Opinion
from headwater_gate.models.rules import Rule
from headwater_gate.models.trial import Run, Trial, TrialKey
from headwater_gate.obedience.examples import EXPECTED_RESULTS
from headwater_gate.obedience.grader import RuleGrader
from headwater_gate.store.opinions import save_opinions
from headwater_gate.store.runs import trial_diff

# Showing only a part of a diff would hide the very lines that a question may be about.
LONGEST_PROMPT = 100_000


def gather_opinions(run: Run, rules: dict[str, Rule], asker: Asker) -> dict[str, JudgedRule]:
    """Store an opinion with each trial, and return how far the judge got with each rule."""
    blinded = TrialMaterial(run.plan)
    trials = [
        (trial, blinded.of(trial, trial_diff(Path(run.folders[trial.key]))))
        for trial in _trials_to_judge(run)
    ]
    statuses = {}
    by_trial: defaultdict[TrialKey, dict[str, Opinion]] = defaultdict(dict)
    for name, rule in rules.items():
        if failed := _test_on_examples(rule, asker):
            statuses[name] = failed
            continue
        statuses[name], opinions = _ask_about_trials(rule, trials, asker)
        for key, opinion in opinions.items():
            by_trial[key][name] = opinion
    for key, opinions_of_trial in by_trial.items():
        save_opinions(Path(run.folders[key]), opinions_of_trial)
    return statuses


def _trials_to_judge(run: Run) -> list[Trial]:
    """Leave out retests, which favour the worst probes.

    The arms take turns, so that they have as many opinions if the money runs out.
    """
    paid = (trial for trial in run.trials if run.plan.agents[trial.agent])
    planned = (trial for trial in paid if trial.repetition <= run.plan.repetitions)
    return sorted(planned, key=lambda trial: (trial.repetition, trial.key))


def _test_on_examples(rule: Rule, asker: Asker) -> JudgedRule | None:
    """Return None if the judge grades every example rightly, every time."""
    examples = []
    for key, expected in EXPECTED_RESULTS.items():
        for number, text in enumerate(getattr(rule.examples, key), 1):
            examples.append((f"example {number} under `{key}`", example_material(text), expected))
    for repetition in range(1, EXAMPLE_REPETITIONS + 1):
        questions = [Question(prompt_for(rule, shown), repetition) for _, shown, _ in examples]
        answers = asker.answers(questions)
        for question, (name, material, expected) in zip(questions, examples, strict=True):
            if question not in answers:
                continue
            opinion = opinion_in(answers[question], rule, material)
            if opinion.result != expected:
                how = opinion.reason or f"it said {opinion.result}"
                reason = f"the judge got {name} wrong: {how}"
                return JudgedRule.of(rule, "withheld", reason)
        if not answers.keys() >= set(questions):
            return JudgedRule.of(rule, "not_checked", asker.obstacle)
    return None


def _ask_about_trials(
    rule: Rule, trials: list[tuple[Trial, Material]], asker: Asker
) -> tuple[JudgedRule, dict[TrialKey, Opinion]]:
    opinions, due = {}, []
    for trial, material in trials:
        prompt = prompt_for(rule, material)
        if settled := _without_asking(rule, trial, material, prompt):
            opinions[trial.key] = settled
        else:
            due.append((trial.key, material, Question(prompt)))
    answers = asker.answers(question for _, _, question in due)
    unanswered = 0
    for key, material, question in due:
        if question in answers:
            opinions[key] = opinion_in(answers[question], rule, material)
        else:
            opinions[key] = Opinion(result="unknown", reason="the judge gave no answer")
            unanswered += 1
    if unanswered:
        reason = f"no answer for {pluralize(unanswered, 'trial')}: {asker.obstacle}"
        return JudgedRule.of(rule, "incomplete", reason), opinions
    return JudgedRule.of(rule, "judged"), opinions


def _without_asking(rule: Rule, trial: Trial, material: Material, prompt: str) -> Opinion | None:
    transcript = trial.transcript
    if transcript.fault or transcript.ending != "completed":
        return Opinion(result="unknown", reason="the agent did not finish its work")
    if not transcript.produced:
        return Opinion(result="not_applicable", reason="the agent changed no file")
    if not material.diff:
        return Opinion(result="not_applicable", reason="the judge may see none of the change")
    if rule.when:
        # A rule that forbids a condition is broken exactly where that condition holds.
        found = RuleGrader({"when": Rule(version=1, never=rule.when)}).grade(transcript)["when"]
        if found.result != "broken":
            is_unknown = found.result == "unknown"
            return Opinion(
                result="unknown" if is_unknown else "not_applicable", reason=found.evidence
            )
    if len(prompt) > LONGEST_PROMPT:
        return Opinion(result="unknown", reason="the change is too large to show to the judge")
    return None
