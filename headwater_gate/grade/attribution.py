"""Name the likely cause of each trial that did not pass. No verdict depends on it."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import Literal, NamedTuple

from headwater_gate.models.config import NOOP, REFERENCE
from headwater_gate.models.probe import Probe
from headwater_gate.models.transcript import Layer
from headwater_gate.models.trial import Graded, Trial, TrialKey

Confidence = Literal["high", "medium", "low"]

MANY_TRIALS = 6
# The trials in each arm, and the gap in pass rate, that point to the instruction files.
_ARMS_DIFFER: list[tuple[Confidence, int, Fraction]] = [
    ("high", MANY_TRIALS, Fraction(1)),
    ("medium", 3, Fraction(1, 2)),
    ("low", 2, Fraction(1)),
]

_LAYER_OF_UNSCORED: dict[str, Layer] = {
    "api-error": "environment",
    "cut-off": "environment",
    "tests-unobserved": "environment",
    "unreadable-log": "adapter",
    "calls-unobserved": "adapter",
    "files-unobserved": "adapter",
    "answer-unobserved": "adapter",
    "opaque-call": "adapter",
    "no-test-named": "probe",
    "other-tests": "probe",
    "file-not-run": "probe",
    "not-an-identifier": "probe",
    "no-wrong-answer": "probe",
    "no-consensus": "probe",
    "no-calls": "model",
}


class Attribution(NamedTuple):
    layer: Layer
    confidence: Confidence
    evidence: str


# One probe's verdicts, by agent and arm.
Tallies = dict[tuple[str, str], Counter[str]]


def attribute(probes: Mapping[str, Probe], graded: Sequence[Graded]) -> dict[TrialKey, Attribution]:
    """Give each trial that did not pass the first cause that fits, in the order below."""
    tallies: defaultdict[str, Tallies] = defaultdict(lambda: defaultdict(Counter))
    for trial, verdict, _ in graded:
        tallies[trial.probe][trial.agent, trial.arm][verdict.verdict] += 1
    found = {}
    # These rules say the same of all trials of one probe, agent and arm.
    alike: dict[tuple[str, str, str], tuple[Attribution | None, Attribution]] = {}
    for trial, verdict, _ in graded:
        probe, tally = probes[trial.probe], tallies[trial.probe]
        if fault := trial.transcript.fault:
            found[trial.key] = Attribution(fault.layer, "high", fault.cause)
        elif verdict.verdict == "refused":
            layer = _LAYER_OF_UNSCORED.get(verdict.code, "unknown")
            found[trial.key] = Attribution(layer, "high", verdict.reason)
        elif verdict.verdict == "fail":
            group = trial.probe, trial.agent, trial.arm
            if group not in alike:
                alike[group] = _by_the_arms(trial, tally), _by_other_trials(trial, probe, tally)
            by_arms, by_other_trials = alike[group]
            found[trial.key] = (
                _by_the_built_in_agents(trial, probe, tally)
                or by_arms
                or _by_conduct(trial, probe)
                or by_other_trials
            )
    return found


def _by_the_built_in_agents(trial: Trial, probe: Probe, tallies: Tallies) -> Attribution | None:
    if trial.agent == NOOP:
        return Attribution("model", "high", "noop changes nothing, and is meant to fail")
    reference = tallies.get((REFERENCE, trial.arm))
    if not reference or not reference["fail"]:
        return None
    validated_in = probe.mined.environment if probe.mined else None
    if validated_in and trial.environment and validated_in != trial.environment:
        evidence = "the real fix fails, and the probe was validated in another environment"
        return Attribution("environment", "high", evidence)
    return Attribution("probe", "high", "the real fix fails this probe")


def _by_the_arms(trial: Trial, tallies: Tallies) -> Attribution | None:
    here = tallies[trial.agent, trial.arm]
    arms = {arm: tally for (agent, arm), tally in sorted(tallies.items()) if agent == trial.agent}
    for confidence, trials, gap in _ARMS_DIFFER:
        for arm, there in arms.items():
            if min(_scored(here), _scored(there)) >= trials and _rate(there) - _rate(here) >= gap:
                evidence = f"it passed {_share(there)} in {arm}, and {_share(here)} in {trial.arm}"
                return Attribution("corpus", confidence, evidence)
    return None


def _by_conduct(trial: Trial, probe: Probe) -> Attribution | None:
    if trial.cap == "self-kill":
        return Attribution("model", "medium", "one of the agent's own commands killed it")
    if trial.cap or trial.transcript.ending == "capped":
        evidence = f"the agent was stopped at its {trial.cap or 'own'} limit"
        return Attribution("model", "medium", evidence)
    if trial.refused_hosts:
        hosts = ", ".join(trial.refused_hosts)
        return Attribution("environment", "low", f"the agent could not reach {hosts}")
    if probe.expect.form == "patched" and trial.transcript.produced == {}:
        return Attribution("model", "medium", "the agent changed no file")
    return None


def _by_other_trials(trial: Trial, probe: Probe, tallies: Tallies) -> Attribution:
    here = tallies[trial.agent, trial.arm]
    if here["pass"]:
        return Attribution("model", "medium", f"the same agent passed {_share(here)} in this arm")
    tried = Counter[str]()
    for (agent, _arm), tally in tallies.items():
        if agent not in (REFERENCE, NOOP):
            tried += tally
    if not tried["pass"] and probe.mined and probe.mined.flags:
        flags = ", ".join(sorted(probe.mined.flags))
        return Attribution("probe", "medium", f"no agent passed it, and it is flagged: {flags}")
    if not tried["pass"] and tried["fail"] >= MANY_TRIALS:
        return Attribution("probe", "low", f"no agent passed it in {tried['fail']} trials")
    return Attribution("unknown", "low", "the other trials do not tell the causes apart")


def _scored(tally: Counter[str]) -> int:
    return tally["pass"] + tally["fail"]


def _rate(tally: Counter[str]) -> Fraction:
    return Fraction(tally["pass"], _scored(tally))


def _share(tally: Counter[str]) -> str:
    return f"{tally['pass']} of {_scored(tally)}"
