"""What two arms show."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from statistics import fmean
from typing import Literal

from headwater_gate.compare.confirm import SuspectedRegression, SuspectStatus, suspects
from headwater_gate.compare.limits import Limit, count_limits, too_many
from headwater_gate.compare.pairs import (
    ComparisonSpec,
    Pair,
    TrialsByKey,
    by_key,
    comparison_specs,
    passed,
    scores_by_probe,
    trials_in,
)
from headwater_gate.compare.power import detectable_effect
from headwater_gate.compare.stats import Interval, across_probes, sign_test, wilson
from headwater_gate.compare.stopping import SequentialResult, Stop, run_sequential_test
from headwater_gate.compare.usage import Cost, Paired, cost_of, paired_usage
from headwater_gate.models.config import PRESENT
from headwater_gate.models.trial import Graded, Plan

Decision = Literal["helps", "hurts", "inconclusive", "no_verdict"]
Rule = Literal[Stop, "broken-probe", "suspects-pending", "lost-in-one-arm", "too-many-at-limit"]

# One lost trial is bad luck. Losing most of a probe's trials in one arm points at that arm.
FEWEST_ONE_SIDED = 2
ONE_SIDED_SHARE = Fraction(3, 4)


@dataclass(frozen=True)
class Rate:
    passes: int
    rate: float
    interval: Interval


@dataclass(frozen=True)
class Effect:
    """Over the pairs that count. Rates and differences are shares: 0.05 is 5 points."""

    probes: int
    pairs: int
    wins: int
    losses: int
    treatment: Rate
    control: Rate
    difference: float
    interval: Interval
    """With the probe as the unit, so it speaks of other tasks like these."""
    p_value: float
    """Of one look. The decision uses stricter boundaries, since it looks after every round."""


@dataclass(frozen=True)
class Comparison:
    agent: str
    treatment: str
    control: str
    decision: Decision
    rule: Rule
    rounds: int
    """Later rounds do not count."""
    effect: Effect | None
    """None if no pair counts."""
    detectable_effect: float | None
    categories: Mapping[str, Effect]
    suspects: tuple[SuspectedRegression, ...]
    lost: Mapping[str, int]
    """Pairs, by cause."""
    lost_trials: Mapping[str, int]
    """Those that were refused or cut by the ceiling, by arm."""
    lost_in_one_arm: Mapping[str, str]
    """Probes whose trials one arm kept losing, each with that arm."""
    limits: Mapping[Limit, int]
    """Trials of the pairs that count which met a trial limit, by limit."""
    usage: Mapping[str, Paired | None]
    cost: Cost | None

    @property
    def settled_without_missing_pairs(self) -> bool:
        """The sign test has counted pairs that the budget cut as lost, so they may not run now."""
        return "missing" in self.lost and self.rule not in ("unfinished", "too-many-lost")

    def probes_that_are(self, status: SuspectStatus) -> list[str]:
        return [suspect.probe for suspect in self.suspects if suspect.status == status]


def compare_arms(
    plan: Plan, graded: Sequence[Graded], *, hit_ceiling: bool = False
) -> list[Comparison]:
    """`present` against each other arm, for each agent.

    With `hit_ceiling`, trials that are missing are lost; without, they are still to come.
    """
    done = by_key(graded)
    return [_compare(plan, spec, done, hit_ceiling) for spec in comparison_specs(plan)]


def counted_trials(plan: Plan, comparison: Comparison, graded: Sequence[Graded]) -> list[Graded]:
    """Return the trials behind a comparison's figures."""
    specs = {(spec.agent, spec.control): spec for spec in comparison_specs(plan)}
    spec = specs[comparison.agent, comparison.control]
    return trials_in(spec.counted(by_key(graded), comparison.rounds))


def _compare(
    plan: Plan, spec: ComparisonSpec, graded: TrialsByKey, hit_ceiling: bool
) -> Comparison:
    result = run_sequential_test(spec, graded, hit_ceiling)
    suspected = suspects(spec, result, graded, hit_ceiling)
    kept = spec.counted(graded, result.rounds)
    lost = [pair for pair in result.pairs if pair.lost and (hit_ceiling or pair.lost != "missing")]
    categories: dict[str, list[Pair]] = {}
    for pair in kept:
        categories.setdefault(plan.probes[pair.probe].category, []).append(pair)
    effect = _effect(kept) if kept else None
    one_sided = _lost_in_one_arm(spec, result)
    limits = count_limits(plan, (one.trial for one in trials_in(kept)))
    decision, rule = _decide(result, suspected, one_sided)
    if decision == "inconclusive" and too_many(limits, 2 * len(kept)):
        decision, rule = "no_verdict", "too-many-at-limit"
    usage = paired_usage(kept)
    return Comparison(
        agent=spec.agent,
        treatment=PRESENT,
        control=spec.control,
        decision=decision,
        rule=rule,
        rounds=result.rounds,
        effect=effect,
        detectable_effect=_could_have_seen(spec, effect) if effect else None,
        categories={name: _effect(pairs) for name, pairs in sorted(categories.items())},
        suspects=tuple(suspected),
        lost=dict(sorted(Counter(str(pair.lost) for pair in lost).items())),
        lost_trials={
            PRESENT: sum(_unscored(pair.treatment) for pair in lost),
            spec.control: sum(_unscored(pair.control) for pair in lost),
        },
        lost_in_one_arm=one_sided,
        limits=limits,
        usage=usage,
        cost=cost_of(usage),
    )


def _decide(
    result: SequentialResult, suspected: list[SuspectedRegression], one_sided: Mapping[str, str]
) -> tuple[Decision, Rule]:
    statuses = {suspect.status for suspect in suspected}
    if result.stop in ("unfinished", "too-many-lost"):
        return "no_verdict", result.stop
    if result.stop == "boundary" and sum(pair.score for pair in result.pairs) < 0:
        return "hurts", "boundary"
    if "broken" in statuses:
        return "hurts", "broken-probe"
    if "pending" in statuses or any(suspect.cut_short for suspect in suspected):
        return "no_verdict", "suspects-pending"
    if one_sided:
        return "no_verdict", "lost-in-one-arm"
    return "helps" if result.stop == "boundary" else "inconclusive", result.stop


def _lost_in_one_arm(spec: ComparisonSpec, result: SequentialResult) -> dict[str, str]:
    """Such a probe drops out of the rates, though the arm may be what broke it."""
    ran, excess = Counter[str](), Counter[str]()
    for pair in result.pairs:
        if pair.lost != "missing":
            ran[pair.probe] += 1
            excess[pair.probe] += _unscored(pair.treatment) - _unscored(pair.control)
    return {
        probe: PRESENT if count > 0 else spec.control
        for probe, count in excess.items()
        if abs(count) >= FEWEST_ONE_SIDED and abs(count) >= ONE_SIDED_SHARE * ran[probe]
    }


def _effect(pairs: list[Pair]) -> Effect:
    count = len(pairs)
    wins, losses = (sum(pair.score == score for pair in pairs) for score in (1, -1))
    ours = sum(passed(pair.treatment) for pair in pairs)
    treatment, control = (
        Rate(n, n / count, wilson(n, count)) for n in (ours, ours - wins + losses)
    )
    differences = [fmean(scores) for scores in scores_by_probe(pairs).values()]
    return Effect(
        probes=len(differences),
        pairs=count,
        wins=wins,
        losses=losses,
        treatment=treatment,
        control=control,
        difference=(wins - losses) / count,
        interval=across_probes(differences),
        p_value=sign_test(wins, losses),
    )


def _could_have_seen(spec: ComparisonSpec, effect: Effect) -> float | None:
    # Smoothed, since a few pairs that agree do not show that there is no noise.
    noise = min(1 / 4, (effect.wins + effect.losses + 1) / (2 * (effect.pairs + 2)))
    rounds = effect.pairs / len(spec.probes)
    return detectable_effect(spec, rounds, effect.control.rate, noise)


def _unscored(graded: Graded | None) -> bool:
    return graded is None or graded.verdict.verdict == "refused"
