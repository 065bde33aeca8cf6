"""Decide one comparison: `present` against one other arm, for one agent."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from statistics import fmean
from typing import Literal

from headwater_gate.compare.confirm import SuspectedRegression, SuspectStatus
from headwater_gate.compare.limits import Limit, count_limits, keeps_crashing, too_many_at_a_limit
from headwater_gate.compare.obedience import RuleFinding, RuleFindingName, RuleTests, rule_findings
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
from headwater_gate.compare.screen import retest
from headwater_gate.compare.stats import Interval, across_probes, sign_test, wilson
from headwater_gate.compare.stopping import SequentialResult, Stop, run_sequential_test
from headwater_gate.compare.usage import (
    Cost,
    CostSources,
    Paired,
    cost_of,
    cost_sources,
    paired_usage,
)
from headwater_gate.models.config import PRESENT
from headwater_gate.models.trial import Graded, Plan

Decision = Literal["helps", "hurts", "inconclusive", "no_verdict"]
Rule = Literal[
    Stop,
    "broken-probe",
    "passes-fell",
    "suspects-pending",
    "lost-in-one-arm",
    "too-many-at-limit",
    "agent-crashed",
]

Harm = Literal["passes-fell", "broken-probe", "rule-regressed", "cost-rose"]

_HARM_OF_KIND: dict[str, Harm] = {
    "passes": "passes-fell",
    "probe": "broken-probe",
    "rule": "rule-regressed",
    "cost": "cost-rose",
}

# One unscored trial is bad luck. If most of a probe's are in one arm, that arm may be the cause.
FEWEST_ONE_SIDED = 2
ONE_SIDED_SHARE = Fraction(3, 4)


@dataclass(frozen=True)
class Rate:
    passes: int
    rate: float
    interval: Interval


@dataclass(frozen=True)
class Effect:
    """The result of the pairs that count. Rates and differences are shares: 0.05 is 5 points."""

    probes: int
    pairs: int
    wins: int
    losses: int
    treatment: Rate
    control: Rate
    difference: float
    interval: Interval
    """Each probe counts once, so the interval also holds for other tasks like these."""
    p_value: float
    """For a single check. The decision is stricter, since it checks after every repetition."""


@dataclass(frozen=True)
class Comparison:
    agent: str
    treatment: str
    control: str
    decision: Decision
    rule: Rule
    rounds: int
    """The repetition at which the test stopped. Later ones do not count."""
    effect: Effect | None
    """None if no pair counts."""
    detectable_effect: float | None
    categories: Mapping[str, Effect]
    suspects: tuple[SuspectedRegression, ...]
    lost: Mapping[str, int]
    """How many pairs were excluded, by cause."""
    lost_trials: Mapping[str, int]
    """How many trials were not scored, or not run for lack of budget, by arm."""
    lost_in_one_arm: Mapping[str, str]
    """The probes whose trials kept going unscored in one arm only, each with that arm."""
    limits: Mapping[Limit, int]
    """Trials of the pairs that count which met a trial limit, by limit."""
    usage: Mapping[str, Paired | None]
    cost: Cost | None
    """If a screen suspected the cost, this and `usage` come from the fresh pairs alone."""
    cost_sources: CostSources
    obedience: tuple[RuleFinding, ...] = ()
    harms: tuple[Harm, ...] = ()
    """Everything that is shown to have got worse."""
    passes_rose: bool = False

    @property
    def settled_without_missing_pairs(self) -> bool:
        """Whether the test has already excluded pairs that the budget cut. They cannot run now."""
        return "missing" in self.lost and self.rule not in ("unfinished", "too-many-lost")

    def probes_that_are(self, status: SuspectStatus) -> list[str]:
        return [one.probe for one in self.suspects if one.probe and one.status == status]

    def rules_that_are(self, finding: RuleFindingName) -> list[str]:
        return [one.rule for one in self.obedience if one.finding == finding]


def compare_arms(
    plan: Plan, graded: Sequence[Graded], *, hit_ceiling: bool = False
) -> list[Comparison]:
    """Compare `present` with each other arm, for each agent.

    `hit_ceiling` says that the run budget ran out. Missing trials are then excluded, and otherwise
    they are still to come. Use `decide_run` for the decision of the whole run.
    """
    done = by_key(graded)
    return [_compare(plan, spec, done, hit_ceiling) for spec in comparison_specs(plan)]


def counted_trials(plan: Plan, comparison: Comparison, graded: Sequence[Graded]) -> list[Graded]:
    """Return the trials behind a comparison's figures."""
    specs = {(spec.agent, spec.control): spec for spec in comparison_specs(plan)}
    spec = specs[comparison.agent, comparison.control]
    return trials_in(spec.counted(by_key(graded), comparison.rounds))


def findings_after_the_fact(
    plan: Plan, comparison: Comparison, graded: Sequence[Graded]
) -> tuple[RuleFinding, ...]:
    """Give findings for rules that came after a run, on the pairs that counted in it.

    `plan` holds those rules, and `graded` their results. The comparison's decision stays as it is.
    """
    specs = {(spec.agent, spec.control): spec for spec in comparison_specs(plan)}
    # The run's length did not depend on these rules, so one check of all its pairs is enough.
    spec = replace(specs[comparison.agent, comparison.control], rounds=1)
    pairs = spec.counted(by_key(graded), comparison.rounds)
    tests = RuleTests(spec)
    tests.add_repetition(pairs)
    return tuple(rule_findings(spec, pairs, tests.shown))


def _compare(
    plan: Plan, spec: ComparisonSpec, graded: TrialsByKey, hit_ceiling: bool
) -> Comparison:
    result = run_sequential_test(spec, graded, hit_ceiling)
    retested = retest(spec, result, graded, hit_ceiling)
    suspected = retested.suspects
    directions = dict(result.rules.directions)
    directions.update({one.rule: -1 for one in suspected if one.rule and one.status == "broken"})
    harms = _harms(spec, result, suspected)
    kept = spec.counted(graded, result.rounds)
    excluded = [pair for pair in result.pairs if pair.excluded]
    if not hit_ceiling:
        excluded = [pair for pair in excluded if pair.excluded != "missing"]
    categories: dict[str, list[Pair]] = {}
    for pair in kept:
        categories.setdefault(plan.probes[pair.probe].category, []).append(pair)
    effect = _effect(kept) if kept else None
    one_sided = _lost_in_one_arm(spec, result)
    trials = trials_in(kept)
    limits = count_limits(plan, (one.trial for one in trials))
    decision, rule = _decide(result, harms, suspected, one_sided)
    if decision == "inconclusive" and too_many_at_a_limit(limits, len(trials)):
        decision, rule = "no_verdict", "too-many-at-limit"
    if decision == "inconclusive" and keeps_crashing(trials):
        decision, rule = "no_verdict", "agent-crashed"
    cost_pairs = retested.cost_pairs or kept
    usage = paired_usage(cost_pairs)
    return Comparison(
        agent=spec.agent,
        treatment=PRESENT,
        control=spec.control,
        decision=decision,
        rule=rule,
        rounds=result.rounds,
        effect=effect,
        detectable_effect=_detectable_effect(spec, effect) if effect and not spec.screen else None,
        categories={name: _effect(pairs) for name, pairs in sorted(categories.items())},
        suspects=tuple(suspected),
        lost=dict(sorted(Counter(str(pair.excluded) for pair in excluded).items())),
        lost_trials={
            PRESENT: sum(_unscored(pair.treatment) for pair in excluded),
            spec.control: sum(_unscored(pair.control) for pair in excluded),
        },
        lost_in_one_arm=one_sided,
        limits=limits,
        usage=usage,
        cost=cost_of(usage),
        cost_sources=cost_sources(cost_pairs, _extra_instruction_tokens(plan, spec)),
        obedience=tuple(rule_findings(spec, kept, replace(result.rules, directions=directions))),
        harms=harms,
        passes_rose=result.passes > 0,
    )


def _extra_instruction_tokens(plan: Plan, spec: ComparisonSpec) -> int | None:
    tokens = plan.instruction_tokens.get(spec.agent, {})
    if PRESENT in tokens and spec.control in tokens:
        return tokens[PRESENT] - tokens[spec.control]
    return None


def _harms(
    spec: ComparisonSpec, result: SequentialResult, suspected: list[SuspectedRegression]
) -> tuple[Harm, ...]:
    shown = {_HARM_OF_KIND[one.kind] for one in suspected if one.status == "broken"}
    if result.passes < 0:
        shown.add("passes-fell")
    if any(result.rules.directions.get(name) == -1 for name in spec.judging_rules):
        shown.add("rule-regressed")
    if result.cost_rose:
        shown.add("cost-rose")
    return tuple(harm for harm in _HARM_OF_KIND.values() if harm in shown)


def _decide(
    result: SequentialResult,
    harms: tuple[Harm, ...],
    suspected: list[SuspectedRegression],
    one_sided: Mapping[str, str],
) -> tuple[Decision, Rule]:
    """Apply the rules in order. Only harm that is shown outranks missing evidence."""
    statuses = {suspect.status for suspect in suspected}
    if not result.is_complete:
        return "no_verdict", result.stop
    if result.passes < 0:
        return "hurts", "boundary"
    if harms:
        return "hurts", harms[0]
    if "pending" in statuses or any(suspect.cut_short for suspect in suspected):
        return "no_verdict", "suspects-pending"
    if one_sided:
        return "no_verdict", "lost-in-one-arm"
    if result.stop in ("boundary", "rules-obeyed-more"):
        return "helps", result.stop
    return "inconclusive", result.stop


def _lost_in_one_arm(spec: ComparisonSpec, result: SequentialResult) -> dict[str, str]:
    """Find the probes whose trials go unscored in one arm only.

    Such a probe drops out of the rates, although that arm may be what broke it.
    """
    ran, excess = Counter[str](), Counter[str]()
    for pair in result.pairs:
        if pair.excluded != "missing":
            ran[pair.probe] += 1
            excess[pair.probe] += _unscored(pair.treatment) - _unscored(pair.control)
    found = {}
    for probe, count in excess.items():
        if abs(count) >= FEWEST_ONE_SIDED and abs(count) >= ONE_SIDED_SHARE * ran[probe]:
            found[probe] = PRESENT if count > 0 else spec.control
    return found


def _rate(verdicts: list[bool]) -> Rate:
    passes = sum(verdicts)
    return Rate(passes, passes / len(verdicts), wilson(passes, len(verdicts)))


def _effect(pairs: list[Pair]) -> Effect:
    count = len(pairs)
    wins = sum(pair.score > 0 for pair in pairs)
    losses = sum(pair.score < 0 for pair in pairs)
    differences = [fmean(scores) for scores in scores_by_probe(pairs).values()]
    return Effect(
        probes=len(differences),
        pairs=count,
        wins=wins,
        losses=losses,
        treatment=_rate([passed(pair.treatment) for pair in pairs]),
        control=_rate([passed(pair.control) for pair in pairs]),
        difference=(wins - losses) / count,
        interval=across_probes(differences),
        p_value=sign_test(wins, losses),
    )


def _detectable_effect(spec: ComparisonSpec, effect: Effect) -> float | None:
    # Smoothed, since a few pairs that agree do not show that there is no noise.
    noise = min(1 / 4, (effect.wins + effect.losses + 1) / (2 * (effect.pairs + 2)))
    rounds = effect.pairs / len(spec.probes)
    return detectable_effect(spec, rounds, effect.control.rate, noise)


def _unscored(graded: Graded | None) -> bool:
    return graded is None or graded.verdict.verdict == "refused"
