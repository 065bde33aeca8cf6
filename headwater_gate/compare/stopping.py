"""The sequential tests of passes, rules and cost. They check after each repetition, until done."""

from dataclasses import dataclass, field
from fractions import Fraction
from typing import Literal

from headwater_gate.compare.boundary import SignTest, share_spent
from headwater_gate.compare.obedience import RuleFinding, RuleTests, ShownAboutRules, rule_findings
from headwater_gate.compare.pairs import ComparisonSpec, Pair, TrialsByKey
from headwater_gate.compare.usage import compare_cost

SMALLEST_EFFECT = Fraction("0.05")
FUTILE_EFFECT = Fraction("0.03")
# Fewer repetitions than this cannot tell a broken probe from an unlucky one.
FEWEST_FUTILE_ROUNDS = 3
MOST_LOST = Fraction("0.2")
# A decided run goes on while more than this share of its rules is unclear, up to this many pairs.
MOST_UNCLEAR = Fraction(1, 6)
MOST_SETTLING_PAIRS = 60

Stop = Literal[
    "boundary",
    "rule-regressed",
    "cost-rose",
    "rules-obeyed-more",
    "futility",
    "last-round",
    "screened",
    "too-many-lost",
    "unfinished",
]


@dataclass(frozen=True)
class SequentialResult:
    stop: Stop
    rounds: int
    """The repetition at which it stopped. While `unfinished`: that of the next check."""
    pairs: list[Pair]
    """All pairs of those repetitions, including the excluded ones."""
    passes: int = 0
    """1 if passes are shown to have risen, -1 if to have fallen, and otherwise 0."""
    rules: ShownAboutRules = field(default_factory=ShownAboutRules)
    cost_rose: bool = False

    @property
    def is_complete(self) -> bool:
        return self.stop not in ("unfinished", "too-many-lost")


def spent_by(spec: ComparisonSpec, repetition: int) -> Fraction:
    """Return how much alpha the checks of passes up to this repetition may spend together."""
    return spec.alpha_of_passes * share_spent(repetition, spec.rounds)


def first_check(spec: ComparisonSpec) -> int:
    """Return the first repetition at which winning every pair would be enough, or else the last."""
    for repetition in range(1, spec.rounds):
        pairs = repetition * len(spec.probes)
        chance_of_one_sided_result = Fraction(2, 2**pairs)
        if chance_of_one_sided_result <= spent_by(spec, repetition):
            return repetition
    return spec.rounds


def first_futility_check(spec: ComparisonSpec) -> int:
    """Return the first repetition at which the test may stop because the arms look alike."""
    return max((spec.rounds + 1) // 2, FEWEST_FUTILE_ROUNDS, first_check(spec))


def run_sequential_test(
    spec: ComparisonSpec, graded: TrialsByKey, hit_ceiling: bool = False
) -> SequentialResult:
    """Read one repetition after another, until the tests stop or trials are missing.

    Repetitions after the deciding one are never read, so it does not matter whether they ran.
    """
    if spec.screen:
        return _read_screen(spec, graded, hit_ceiling)
    tests, first = _Tests(spec), first_check(spec)
    complete = True
    while True:
        new = [spec.pair(graded, probe, tests.repetition + 1) for probe in spec.probes]
        tests.add_repetition(new)
        complete = complete and all(pair.excluded != "missing" for pair in new)
        if tests.repetition < first:
            continue
        if not complete and not hit_ceiling:
            return SequentialResult("unfinished", tests.repetition, tests.pairs)
        if not complete and tests.decided:
            return tests.decided  # The budget ran out on trials that would only have added detail.
        if not complete and tests.repetition < spec.rounds:
            continue  # The budget ran out, so every planned pair that is missing must be counted.
        if result := tests.check():
            return result


def _read_screen(spec: ComparisonSpec, graded: TrialsByKey, hit_ceiling: bool) -> SequentialResult:
    """A screen runs all of its repetitions and tests nothing: it only finds suspects."""
    pairs = []
    for repetition in range(1, spec.rounds + 1):
        pairs += [spec.pair(graded, probe, repetition) for probe in spec.probes]
    excluded = [pair.excluded for pair in pairs if pair.excluded]
    if "missing" in excluded and not hit_ceiling:
        return SequentialResult("unfinished", spec.rounds, pairs)
    if len(excluded) > MOST_LOST * len(pairs):
        return SequentialResult("too-many-lost", spec.rounds, pairs)
    return SequentialResult("screened", spec.rounds, pairs)


class _Tests:
    def __init__(self, spec: ComparisonSpec) -> None:
        self._spec = spec
        self._passes = SignTest(spec.alpha_of_passes, spec.rounds)
        self._rules = RuleTests(spec)
        self._counted: list[Pair] = []
        self.pairs: list[Pair] = []
        self.repetition = 0
        self.decided: SequentialResult | None = None
        """The latest check's result, if the run goes on only to settle the rules' findings."""

    def add_repetition(self, pairs: list[Pair]) -> None:
        self.repetition += 1
        self.pairs += pairs
        self._counted += [pair for pair in pairs if not pair.excluded]
        self._passes.add_repetition([pair.score for pair in pairs])
        self._rules.add_repetition(pairs)

    def check(self) -> SequentialResult | None:
        """Return the result if the run can stop here."""
        spec, self.decided = self._spec, None
        excluded = len(self.pairs) - len(self._counted)
        if excluded > MOST_LOST * spec.rounds * len(spec.probes):
            return SequentialResult("too-many-lost", self.repetition, self.pairs)
        if excluded > MOST_LOST * len(self.pairs):
            return None  # Later repetitions can still bring the share down.
        self._passes.check(SMALLEST_EFFECT * len(self._counted))
        cost_looks_high, cost_rose = self._check_cost()
        stop = self._reason_to_stop(cost_rose)
        if stop is None:
            return None
        work_got_worse = self._passes.direction < 0 or stop == "rule-regressed"
        passes, rules = self._passes.direction, self._rules.shown
        result = SequentialResult(stop, self.repetition, list(self.pairs), passes, rules, cost_rose)
        if work_got_worse or self.repetition == spec.rounds:
            return result
        findings = rule_findings(spec, self._counted, rules)
        # A lost rule or a high cost would overrule the decision, so neither is left in doubt.
        rule_in_doubt = any(one.looks_worse and one.rule not in spec.new_rules for one in findings)
        if rule_in_doubt or (cost_looks_high and not cost_rose):
            return None
        if len(self._counted) < MOST_SETTLING_PAIRS and _too_many_unclear(findings):
            self.decided = result
            return None
        return result

    def _check_cost(self) -> tuple[bool, bool]:
        """Tell whether the estimate is above the tier's limit, and whether a rise is also shown."""
        limit = self._spec.max_cost_increase
        cost = None if limit is None else compare_cost(self._counted)
        if cost is None:
            return False, False
        level = self._spec.alpha_of_cost / self._spec.rounds
        return cost.is_above(limit), cost.is_shown_above(limit, level)

    def _reason_to_stop(self, cost_rose: bool) -> Stop | None:
        """Harm comes first, since any harm overrules a benefit."""
        shown = self._rules.shown
        directions = [shown.directions.get(name) for name in self._spec.judging_rules]
        if self._passes.direction < 0:
            return "boundary"
        if -1 in directions:
            return "rule-regressed"
        if cost_rose:
            return "cost-rose"
        if self._passes.direction > 0:
            return "boundary"
        if shown.obeyed_more:
            return "rules-obeyed-more"
        if self.repetition == self._spec.rounds:
            return "last-round"
        looks_alike = abs(self._passes.lead) <= FUTILE_EFFECT * len(self._counted)
        if looks_alike and self.repetition >= first_futility_check(self._spec):
            return "futility"
        return None


def _too_many_unclear(findings: list[RuleFinding]) -> bool:
    # More trials cannot settle a rule that the logs never show.
    visible = [one for one in findings if one.treatment.applied or one.control.applied]
    unclear = sum(one.finding == "unclear" for one in visible)
    return unclear > MOST_UNCLEAR * len(visible)
