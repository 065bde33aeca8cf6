"""What the page needs to list, filter and search the trials."""

from headwater_gate.compare.decide import counted_trials
from headwater_gate.models.probe import Probe
from headwater_gate.models.trial import Graded, Trial, TrialKey
from headwater_gate.report.html.packing import Nested
from headwater_gate.report.messages import shortened
from headwater_gate.report.results import Results

RETEST, NOT_COUNTED = "retest", "not counted"
_MOST_SEARCHED_NAMES = 500_000


def probe_title(probe: Probe) -> str:
    """Return a probe's title or, if it has none, the start of its prompt."""
    return probe.title or shortened(probe.prompts[0].strip().partition("\n")[0].lstrip("# "))


def list_rows(results: Results) -> list[Nested]:
    """Return one row for each trial, in the order that templates/scripts/data.js reads."""
    titles = {name: probe_title(probe) for name, probe in results.run.plan.probes.items()}
    roles = _roles(results)
    most_names = _MOST_SEARCHED_NAMES // max(1, len(results.graded))
    rows: list[Nested] = []
    for one in results.graded:
        trial = one.trial
        rows.append(
            [
                [trial.probe, titles[trial.probe]],
                trial.agent,
                trial.arm,
                str(trial.repetition),
                one.verdict.verdict,
                one.verdict.reason,
                roles.get(trial.key, ""),
                broken_rules(one),
                _searched_names(trial)[:most_names],
            ]
        )
    return rows


def broken_rules(graded: Graded) -> list[str]:
    return [rule for rule, found in graded.obedience.items() if found.result == "broken"]


def _roles(results: Results) -> dict[TrialKey, str]:
    """Mark the trials that are not part of any comparison's figures."""
    plan = results.run.plan
    counted = set[TrialKey]()
    for comparison in results.measured:
        counted.update(one.trial.key for one in counted_trials(plan, comparison, results.graded))
    compared = {comparison.agent for comparison in results.measured}
    roles = {}
    for trial, verdict, _ in results.graded:
        if trial.repetition > plan.repetitions:
            roles[trial.key] = RETEST
        elif trial.agent in compared and trial.key not in counted and verdict.verdict != "refused":
            roles[trial.key] = NOT_COUNTED
    return roles


def _searched_names(trial: Trial) -> list[str]:
    """Return the files that a trial changed or read, then its tests that did not pass."""
    transcript = trial.transcript
    names = list(transcript.produced or ())
    for call in transcript.calls or ():
        names += call.edited + call.read
    if transcript.answer:
        names += transcript.answer.paths or ()
    if transcript.tests:
        names += transcript.tests.not_passed
    return list(dict.fromkeys(names))
