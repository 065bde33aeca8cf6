"""What a plan compares, and the pairs of trials that it compares them on."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import NamedTuple

from headwater_gate.models.config import BUILT_IN_AGENTS, PRESENT
from headwater_gate.models.rules import Obedience, Rule
from headwater_gate.models.trial import Graded, Plan, TrialKey

# The chance of any false `helps` or `hurts` in a run, over all rules and comparisons.
ALPHA = Fraction("0.05")
# The shares of a comparison's alpha. Passes get what is left, so all of a share that is not in use.
PROBES_SHARE = Fraction("0.1")
SINGLE_RULES_SHARE = Fraction("0.3")
ALL_RULES_SHARE = Fraction("0.1")
COST_SHARE = Fraction("0.2")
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
    screen: bool = False
    max_cost_increase: float | None = None
    rules: Mapping[str, Rule] = field(default_factory=dict)
    new_rules: tuple[str, ...] = ()

    @property
    def judging_rules(self) -> list[str]:
        return [name for name in self.rules if name not in self.new_rules]

    @property
    def alpha_of_probes(self) -> Fraction:
        return self.alpha * PROBES_SHARE

    @property
    def alpha_of_a_rule(self) -> Fraction:
        return self.alpha * SINGLE_RULES_SHARE / max(len(self.rules), 1)

    @property
    def alpha_of_all_rules(self) -> Fraction:
        return self.alpha * ALL_RULES_SHARE if self.judging_rules else Fraction()

    @property
    def alpha_of_cost(self) -> Fraction:
        return Fraction() if self.max_cost_increase is None else self.alpha * COST_SHARE

    @property
    def alpha_of_passes(self) -> Fraction:
        of_rules = self.alpha_of_all_rules + self.alpha_of_a_rule * len(self.judging_rules)
        return self.alpha - self.alpha_of_probes - of_rules - self.alpha_of_cost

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
    specs = []
    for (agent, control), ids in sorted(probes.items()):
        spec = ComparisonSpec(agent, control, tuple(sorted(ids)), plan.repetitions, ALPHA / shares)
        if agent not in BUILT_IN_AGENTS:
            spec = replace(
                spec,
                screen=plan.screen,
                max_cost_increase=plan.max_cost_increase,
                rules=plan.rules,
                new_rules=plan.new_rules,
            )
        specs.append(spec)
    return specs


def by_key(graded: Iterable[Graded]) -> TrialsByKey:
    return {one.trial.key: one for one in graded}


def passed(graded: Graded | None) -> bool:
    return graded is not None and graded.verdict.verdict == "pass"


def rule_result(graded: Graded | None, rule: str) -> Obedience | None:
    found = graded.obedience.get(rule) if graded else None
    return found.result if found else None


def rule_score(pair: Pair, rule: str) -> int | None:
    """1 if only the treatment obeyed, -1 if only the control did, and 0 if both or neither did.

    None if the pair cannot be compared, because the rule did not apply or a log does not show it.
    """
    treatment, control = rule_result(pair.treatment, rule), rule_result(pair.control, rule)
    if pair.excluded or not {treatment, control} <= {"obeyed", "broken"}:
        return None
    return (treatment == "obeyed") - (control == "obeyed")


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
