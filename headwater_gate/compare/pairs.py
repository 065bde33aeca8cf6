"""What a plan compares, and the pairs of trials that it compares them on."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

from headwater_gate.models.config import BUILT_IN_AGENTS, PRESENT
from headwater_gate.models.trial import Graded, Plan, TrialKey

# The chance of any false `helps` or `hurts` in a run, over all rules and comparisons.
ALPHA = Fraction("0.05")
MUST_MATCH = ("model", "cli_version", "environment", "wording")

TrialsByKey = Mapping[TrialKey, Graded]


class Pair(NamedTuple):
    probe: str
    treatment: Graded | None
    control: Graded | None
    excluded: str | None
    """Why it does not count: `missing`, `refused`, or the setting that differs between the arms."""
    score: int = 0
    """1 if only the treatment passed, -1 if only the control did."""


@dataclass(frozen=True)
class ComparisonSpec:
    """`present` against one other arm, for one agent."""

    agent: str
    control: str
    probes: tuple[str, ...]
    rounds: int
    alpha: Fraction

    def pair(self, graded: TrialsByKey, probe: str, repetition: int) -> Pair:
        one = graded.get(TrialKey(probe, self.agent, PRESENT, repetition))
        other = graded.get(TrialKey(probe, self.agent, self.control, repetition))
        if one is None or other is None:
            return Pair(probe, one, other, "missing")
        if reason := _why_excluded(one, other):
            return Pair(probe, one, other, reason)
        return Pair(probe, one, other, None, passed(one) - passed(other))

    def counted(self, graded: TrialsByKey, rounds: int) -> list[Pair]:
        """Return the pairs behind every figure: those of the first repetitions, unless excluded."""
        pairs = []
        for repetition in range(1, rounds + 1):
            pairs += [self.pair(graded, probe, repetition) for probe in self.probes]
        return [pair for pair in pairs if not pair.excluded]


def comparison_specs(plan: Plan) -> list[ComparisonSpec]:
    """List the plan's comparisons, which share ALPHA equally.

    The built-in agents only validate the probes, so their comparisons take no share.
    """
    probes: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
    for assignment in plan.cells:
        for arm in assignment.arms:
            if arm != PRESENT and PRESENT in assignment.arms:
                probes[assignment.agent, arm].append(assignment.probe)
    shares = sum(agent not in BUILT_IN_AGENTS for agent, _ in probes) or 1
    return [
        ComparisonSpec(agent, control, tuple(sorted(ids)), plan.repetitions, ALPHA / shares)
        for (agent, control), ids in sorted(probes.items())
    ]


def by_key(graded: Iterable[Graded]) -> TrialsByKey:
    return {one.trial.key: one for one in graded}


def passed(graded: Graded | None) -> bool:
    return graded is not None and graded.verdict.verdict == "pass"


def trials_in(pairs: Iterable[Pair]) -> list[Graded]:
    trials = []
    for pair in pairs:
        trials += [one for one in (pair.treatment, pair.control) if one]
    return trials


def scores_by_probe(pairs: Iterable[Pair]) -> dict[str, list[int]]:
    scores: dict[str, list[int]] = {}
    for pair in pairs:
        if not pair.excluded:
            scores.setdefault(pair.probe, []).append(pair.score)
    return scores


def _why_excluded(one: Graded, other: Graded) -> str | None:
    if "refused" in (one.verdict.verdict, other.verdict.verdict):
        return "refused"
    for setting in MUST_MATCH:
        ours, theirs = getattr(one.trial, setting), getattr(other.trial, setting)
        # A trial that was stopped at a trial limit may never have named its model. It still counts.
        if ours != theirs and None not in (ours, theirs):
            return setting
    return None
