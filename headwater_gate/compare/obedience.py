"""What two arms show about each rule."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import astuple, dataclass, field
from math import ceil
from operator import add
from typing import Literal

from headwater_gate.compare.boundary import SignTest
from headwater_gate.compare.pairs import ComparisonSpec, Pair, rule_result, rule_score
from headwater_gate.compare.stats import one_sided_bounds, sign_test
from headwater_gate.models.rules import Rule
from headwater_gate.models.trial import Graded

RuleFindingName = Literal["works", "regressed", "not_needed", "ignored", "untested", "unclear"]

NOT_NEEDED_ABOVE = 0.75
MOST_UNKNOWN = 0.5
IGNORED_BELOW = 0.5
# A rule whose rate fell by this much looks worse, whether or not a test has shown it.
SUSPECT_FALL = 0.4
# Once rules are shown to be obeyed more, the decision is made, and `works` is only advice to keep a
# sentence. So the rules need no longer share the run's alpha: each gets this two-sided level.
FURTHER_WORKS_LEVEL = 0.02
_MOST_TRIALS_WORTH_NAMING = 1000


@dataclass(frozen=True)
class Counts:
    """The trials of one arm in which a rule applied and the log showed the result."""

    obeyed: int
    broken: int
    unknown: int = 0
    """These are kept out of the rate."""

    @property
    def applied(self) -> int:
        return self.obeyed + self.broken

    @property
    def rate(self) -> float:
        return self.obeyed / self.applied


@dataclass(frozen=True)
class RuleFinding:
    rule: str
    finding: RuleFindingName
    treatment: Counts
    control: Counts
    trials_to_settle: int | None = None
    """For `unclear`: about how many trials in all would settle it, if the rates stay as they are.
    None if no affordable number would."""

    @property
    def looks_worse(self) -> bool:
        """The rate fell far, but no test has shown it yet."""
        return self.finding == "unclear" and has_fallen(self.treatment, self.control)


@dataclass(frozen=True)
class ShownAboutRules:
    """What the tests have shown, within the run's alpha."""

    directions: Mapping[str, int] = field(default_factory=dict)
    """1 for a rule that is obeyed more in the treatment, and -1 for one that is obeyed less."""
    obeyed_more: bool = False
    """The rules that judge are obeyed more, be it one of them or all of them together."""


class RuleTests:
    """A sequential sign test for each rule, on the pairs in which it applied to both trials.

    One more takes all rules together, and counts a pair as won if the treatment obeyed more of
    them. Each pair counts once, so it does not matter that rules are often broken together.
    """

    def __init__(self, spec: ComparisonSpec) -> None:
        self._judging = spec.judging_rules
        self._tests = {name: SignTest(spec.alpha_of_a_rule, spec.rounds) for name in spec.rules}
        self._together = SignTest(spec.alpha_of_all_rules, spec.rounds)

    def add_repetition(self, pairs: Sequence[Pair]) -> None:
        totals = [0] * len(pairs)
        for name, test in self._tests.items():
            scores = [rule_score(pair, name) or 0 for pair in pairs]
            test.add_repetition(scores)
            test.check()
            if name in self._judging:
                totals = list(map(add, totals, scores))
        self._together.add_repetition([(total > 0) - (total < 0) for total in totals])
        self._together.check()

    @property
    def shown(self) -> ShownAboutRules:
        directions = {name: test.direction for name, test in self._tests.items() if test.direction}
        one_works = any(directions.get(name) == 1 for name in self._judging)
        return ShownAboutRules(directions, one_works or self._together.direction == 1)


def rule_findings(
    spec: ComparisonSpec, pairs: Sequence[Pair], shown: ShownAboutRules
) -> list[RuleFinding]:
    """Give each rule its finding. `pairs` are those that count."""
    level = FURTHER_WORKS_LEVEL if shown.obeyed_more else float(spec.alpha_of_a_rule)
    findings = []
    for name, rule in spec.rules.items():
        treatment = count_results(name, (pair.treatment for pair in pairs))
        control = count_results(name, (pair.control for pair in pairs))
        direction = shown.directions.get(name)
        finding: RuleFindingName
        if direction == -1:
            finding = "regressed"
        elif direction == 1 or (shown.obeyed_more and _is_clearly_obeyed_more(name, pairs)):
            finding = "works"
        else:
            finding = _finding_from_rates(rule, treatment, control)
        needed = None
        if finding == "unclear":
            needed = _trials_to_settle(rule, treatment, control, len(pairs), level)
        findings.append(RuleFinding(name, finding, treatment, control, needed))
    return findings


def _is_clearly_obeyed_more(rule: str, pairs: Sequence[Pair]) -> bool:
    scores = [rule_score(pair, rule) for pair in pairs]
    wins, losses = scores.count(1), scores.count(-1)
    return wins > losses and sign_test(wins, losses) <= FURTHER_WORKS_LEVEL


def count_results(rule: str, trials: Iterable[Graded | None]) -> Counts:
    results = [rule_result(one, rule) for one in trials]
    return Counts(results.count("obeyed"), results.count("broken"), results.count("unknown"))


def has_fallen(treatment: Counts, control: Counts) -> bool:
    if not (treatment.applied and control.applied):
        return False
    return control.rate - treatment.rate >= SUSPECT_FALL


def _finding_from_rates(rule: Rule, treatment: Counts, control: Counts) -> RuleFindingName:
    """The finding of a rule on which the arms are not shown to differ."""
    arms = (treatment, control)
    if not any(arm.applied for arm in arms):
        # A rule whose results the logs hide may well have been tempted.
        return "unclear" if any(arm.unknown for arm in arms) else "untested"
    if rule.never and not any(arm.broken for arm in arms):
        return "untested"
    if not all(arm.applied for arm in arms):
        return "unclear"
    bounds = [one_sided_bounds(arm.obeyed, arm.applied) for arm in arms]
    # A log shows a met `must` more easily than an unmet one, so unknown results flatter the rate.
    is_mostly_known = all(arm.unknown <= MOST_UNKNOWN * (arm.applied + arm.unknown) for arm in arms)
    if rule.must and is_mostly_known and all(low > NOT_NEEDED_ABOVE for low, _ in bounds):
        return "not_needed"
    if all(high < IGNORED_BELOW for _, high in bounds):
        return "ignored"
    return "unclear"


def _trials_to_settle(
    rule: Rule, treatment: Counts, control: Counts, pairs: int, level: float
) -> int | None:
    """Scale the counts up until they would give a finding."""
    if not (treatment.applied and control.applied):
        return None
    both_applied = treatment.applied * control.applied / pairs
    wins = both_applied * treatment.rate * (1 - control.rate)
    losses = both_applied * control.rate * (1 - treatment.rate)
    factor = 1.25
    while (trials := 2 * ceil(factor * pairs)) <= _MOST_TRIALS_WORTH_NAMING:
        differ = sign_test(round(factor * wins), round(factor * losses)) <= level
        scaled = (_scaled(treatment, factor), _scaled(control, factor))
        if differ or _finding_from_rates(rule, *scaled) != "unclear":
            return trials
        factor *= 1.25
    return None


def _scaled(counts: Counts, factor: float) -> Counts:
    return Counts(*(round(factor * count) for count in astuple(counts)))
