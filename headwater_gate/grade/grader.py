"""The grader: a pure function of a transcript, a probe's expectation and its own version."""

from collections.abc import Iterable

from headwater_gate.grade import probe_types
from headwater_gate.grade.verdicts import refused
from headwater_gate.models.probe import ProbeSettings
from headwater_gate.models.rules import RuleResult
from headwater_gate.models.transcript import Transcript, Verdict
from headwater_gate.models.trial import Graded, Plan, Trial

_UNSCORED_ENDINGS = {
    "api_error": ("api-error", "the model's API ended the trial with an error"),
    "cut_off": ("cut-off", "the log ends before the agent did"),
    "unreadable": ("unreadable-log", "the log is in a format that this release cannot read"),
}


def grade_transcript(transcript: Transcript, probe: ProbeSettings) -> Verdict:
    """Rule: a trial with an infrastructure error is refused, which means that it is not scored.

    Any other trial is graded by the rule of its probe's type.
    """
    if transcript.ending in _UNSCORED_ENDINGS:
        code, reason = _UNSCORED_ENDINGS[transcript.ending]
        return refused(code, f"{reason}: {transcript.fault.cause}" if transcript.fault else reason)
    if transcript.fault:
        return refused("fault", transcript.fault.cause)
    return _by_probe_type(transcript, probe)


def _by_probe_type(transcript: Transcript, probe: ProbeSettings) -> Verdict:
    expect = probe.expect
    match expect.form:
        case "patched":
            return probe_types.patched(transcript, expect, probe.tests_digest)
        case "opened":
            return probe_types.opened(transcript, expect)
        case "not_opened":
            return probe_types.not_opened(transcript, expect)
        case "cited":
            return probe_types.cited(transcript, expect)
        case "answered":
            return probe_types.answered(transcript, expect)
        case "located":
            return probe_types.located(transcript, expect)


def grade_trials(plan: Plan, trials: Iterable[Trial]) -> list[Graded]:
    """Grade trials against the probes and the rules as they were when the plan was made."""
    # Imported late: the commit hook grades fixtures, and need not wait for the shell parser.
    from headwater_gate.obedience.grader import RuleGrader

    rule_grader = RuleGrader(plan.rules)
    graded = []
    for trial in trials:
        verdict = grade_transcript(trial.transcript, plan.probes[trial.probe])
        obedience = rule_grader.grade(trial.transcript)
        if trial.probe in plan.inapplicable_rules:
            for name, reason in plan.inapplicable_rules[trial.probe].items():
                obedience[name] = RuleResult("not_applicable", reason)
        graded.append(Graded(trial, verdict, obedience))
    return graded
