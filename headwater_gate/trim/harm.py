"""Something that got worse, in a form that a single trial can show."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from math import sqrt
from statistics import geometric_mean
from typing import Literal

from headwater_gate.compare.decide import Comparison
from headwater_gate.compare.pairs import (
    Pair,
    by_key,
    comparison_specs,
    passed,
    rule_result,
    rule_score,
    scores_by_probe,
)
from headwater_gate.compare.usage import MEASURES
from headwater_gate.models.trial import Graded, Plan

# The rates come from a few trials, which were picked for looking bad. So none is taken as certain.
_LEAST_RATE, _LEAST_GAP = 0.1, 0.3


@dataclass(frozen=True)
class Harm:
    kind: Literal["probe", "rule", "cost"]
    name: str
    """The probe or the rule that suffered, or the measure of cost."""
    agent: str
    probes: tuple[str, ...]
    """The probes on which it showed."""
    usual_rate: float = 1
    harmed_rate: float = 0
    """How often a trial on those probes goes well, without the harm and with it."""
    cost_limits: Mapping[str, float] = field(default_factory=dict)
    """For each probe, the cost that is halfway between the usual and the harmed one."""

    @property
    def description(self) -> str:
        return {
            "probe": f"the probe {self.name} fails more often",
            "rule": f"the rule {self.name} is obeyed less",
            "cost": "the cost rises",
        }[self.kind]

    def went_well(self, graded: Graded | None) -> bool | None:
        """Tell whether a trial was free of the harm. None if it cannot show that."""
        if graded is None or graded.verdict.verdict == "refused":
            return None
        if graded.trial.agent != self.agent or graded.trial.probe not in self.probes:
            return None
        if self.kind == "rule":
            return {"obeyed": True, "broken": False}.get(str(rule_result(graded, self.name)))
        if self.kind == "cost":
            cost = _cost(graded, self.name)
            return cost <= self.cost_limits[graded.trial.probe] if cost else None
        return passed(graded)


def harms_of(plan: Plan, comparison: Comparison, graded: Sequence[Graded]) -> list[Harm]:
    """List what a comparison has shown to be worse in `present`."""
    agent, pairs = comparison.agent, _all_pairs(plan, comparison, graded)
    probes = comparison.probes_that_are("broken")
    if not probes and "passes-fell" in comparison.harms:
        # Each probe may need another section, so their trials must not be pooled.
        probes = _worst_probes(pairs)
    harms = [Harm("probe", name, agent, (name,)) for name in probes]
    for rule in comparison.rules_that_are("regressed"):
        if rule not in plan.new_rules:
            harms.append(_rule_harm(rule, agent, pairs))
    if "cost-rose" in comparison.harms:
        harms.append(_cost_harm(comparison, pairs))
    return [_with_rates(harm, pairs) for harm in harms if harm.probes]


def doubts_of(plan: Plan, comparison: Comparison, graded: Sequence[Graded]) -> list[Harm]:
    """List what still looked worse when a comparison's retests were used up."""
    agent, pairs = comparison.agent, _all_pairs(plan, comparison, graded)
    harms = []
    for suspect in comparison.suspects:
        if suspect.status != "unconfirmed" or suspect.cut_short:
            continue
        if suspect.kind == "cost":
            harms.append(_cost_harm(comparison, pairs))
        elif suspect.rule:
            harms.append(_rule_harm(suspect.rule, agent, pairs))
        elif suspect.probe:
            harms.append(Harm("probe", suspect.probe, agent, (suspect.probe,)))
    return [_with_rates(harm, pairs) for harm in harms if harm.probes]


def lost_probes(pairs: Iterable[Pair]) -> list[str]:
    """Return the probes on which the treatment lost more pairs than it won."""
    return sorted(probe for probe, scores in scores_by_probe(pairs).items() if sum(scores) < 0)


def _worst_probes(pairs: Sequence[Pair]) -> list[str]:
    """Return the probe that lost the most pairs, and the next two if they lost more than one."""
    net = {probe: sum(scores) for probe, scores in scores_by_probe(pairs).items()}
    worst, *others = sorted(net, key=net.__getitem__)[:3]
    return [worst, *(probe for probe in others if net[probe] < -1)]


def _all_pairs(plan: Plan, comparison: Comparison, graded: Sequence[Graded]) -> list[Pair]:
    """Return the comparison's scored pairs, with those of its retests."""
    specs = {(spec.agent, spec.control): spec for spec in comparison_specs(plan)}
    last = max(one.trial.repetition for one in graded)
    return specs[comparison.agent, comparison.control].counted(by_key(graded), last)


def _rule_harm(rule: str, agent: str, pairs: Sequence[Pair]) -> Harm:
    probes = {pair.probe for pair in pairs if rule_score(pair, rule) == -1}
    return Harm("rule", rule, agent, tuple(sorted(probes)))


def _cost_harm(comparison: Comparison, pairs: Sequence[Pair]) -> Harm:
    assert comparison.cost
    measure = comparison.cost.measure
    usual: dict[str, list[float]] = {}
    for pair in pairs:
        if pair.control and (cost := _cost(pair.control, measure)):
            usual.setdefault(pair.probe, []).append(cost)
    halfway = sqrt(comparison.cost.ratio)
    limits = {probe: geometric_mean(costs) * halfway for probe, costs in usual.items()}
    return Harm("cost", measure, comparison.agent, tuple(sorted(limits)), cost_limits=limits)


def _cost(graded: Graded, measure: str) -> float | None:
    return MEASURES[measure](graded.trial.usage)[0]


def _with_rates(harm: Harm, pairs: Sequence[Pair]) -> Harm:
    usual = _rate(harm, [pair.control for pair in pairs])
    harmed = _rate(harm, [pair.treatment for pair in pairs])
    missing_gap = max(0, _LEAST_GAP - (usual - harmed))
    usual = min(max(usual + missing_gap / 2, _LEAST_RATE + _LEAST_GAP), 1 - _LEAST_RATE)
    harmed = max(min(harmed, usual - _LEAST_GAP), _LEAST_RATE)
    return replace(harm, usual_rate=usual, harmed_rate=harmed)


def _rate(harm: Harm, trials: Iterable[Graded | None]) -> float:
    results = [harm.went_well(one) for one in trials]
    well, badly = results.count(True), results.count(False)
    return (well + 1) / (well + badly + 2)
