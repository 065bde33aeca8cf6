"""The tests that fresh pairs give one suspect of a screen."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from math import log, log1p
from typing import Literal

from headwater_gate.compare.confirm import CLEARED_ODDS, SuspectedRegression
from headwater_gate.compare.pairs import ComparisonSpec, Pair, rule_score
from headwater_gate.compare.usage import Cost, compare_cost

# What a loss, a tie and a win multiply the odds by. Unless the treatment is worse, a loss has a
# chance of at most 1/4 and a win is at least as likely, so the odds are expected not to grow. By
# Ville's inequality they then ever reach 1/alpha at most alpha of the time.
ODDS_BY_SCORE = {-1: Fraction("3.28"), 0: Fraction("0.34"), 1: Fraction("0.04")}
# After this many excluded pairs, if they are the majority, more would only waste money.
MOST_EXCLUDED = 3
# Likewise after this many pairs, if fewer than a quarter of them could be compared on the rule.
MOST_IDLE_PAIRS = 6

# Cost is a suspect from this share of the way to its limit, since a few pairs measure it roughly.
SUSPECT_SHARE_OF_LIMIT = 0.7
# How a cost suspect's alpha is divided among its checks. Each check adds a pair on every probe.
COST_CHECKS = (Fraction(1, 2), Fraction(1, 3), Fraction(1, 6))
MOST_COST_PROBES = 12


class Retest(ABC):
    suspect: SuspectedRegression

    @abstractmethod
    def wanted(self) -> Counter[str]:
        """How many fresh pairs it needs next on each probe."""

    @abstractmethod
    def add(self, pairs: Sequence[Pair]) -> None:
        """Take in a batch of fresh pairs, which may be excluded or run for other suspects."""

    def give_up(self, cut_short: Literal["budget", "lost"] | None) -> None:
        self.suspect = replace(self.suspect, status="unconfirmed", cut_short=cut_short)


class LossRetest(Retest):
    """Does the treatment lose far more pairs than chance allows, on a rule or on passes?"""

    def __init__(self, suspect: SuspectedRegression, probes: list[str], alpha: Fraction) -> None:
        self.suspect = suspect
        self._probes = probes
        self._needed_odds = 1 / alpha
        self._odds = Fraction(1)
        self._pairs_seen = self._excluded = 0

    def wanted(self) -> Counter[str]:
        """As few pairs as could settle it either way, with the probes taking turns."""
        count = 1
        while (
            self._odds * ODDS_BY_SCORE[-1] ** count < self._needed_odds
            and self._odds * ODDS_BY_SCORE[0] ** count > CLEARED_ODDS
        ):
            count += 1
        turns = range(self._pairs_seen, self._pairs_seen + count)
        return Counter(self._probes[turn % len(self._probes)] for turn in turns)

    def add(self, pairs: Sequence[Pair]) -> None:
        own = [pair for pair in pairs if pair.probe in self._probes]
        self._pairs_seen += len(own)
        scores = [pair.score for pair in own if not pair.excluded]
        self._excluded += len(own) - len(scores)
        if rule := self.suspect.rule:
            # A pair on any probe is evidence about a rule.
            results = (rule_score(pair, rule) for pair in pairs)
            scores = [score for score in results if score is not None]
        for score in scores:
            self._odds *= ODDS_BY_SCORE[score]
        pairs_so_far = self.suspect.pairs + len(scores)
        losses = self.suspect.losses + scores.count(-1)
        self.suspect = replace(self.suspect, pairs=pairs_so_far, losses=losses)
        if self._odds >= self._needed_odds:
            self.suspect = replace(self.suspect, status="broken")
        elif self._odds <= CLEARED_ODDS:
            self.suspect = replace(self.suspect, status="cleared")
        elif self._excluded >= MOST_EXCLUDED and 2 * self._excluded > self._pairs_seen:
            self.give_up("lost")
        elif self._pairs_seen >= MOST_IDLE_PAIRS and 4 * pairs_so_far < self._pairs_seen:
            self.give_up(None)


def looks_too_dear(spec: ComparisonSpec, pairs: Sequence[Pair]) -> bool:
    """Cost on a single probe has no interval, so it could never be confirmed."""
    if spec.max_cost_increase is None:
        return False
    cost = compare_cost(pairs)
    if cost is None or cost.interval is None:
        return False
    return log(cost.ratio) > SUSPECT_SHARE_OF_LIMIT * log1p(spec.max_cost_increase)


class CostRetest(Retest):
    """Is cost shown to have risen, with an estimate above the tier's limit?"""

    def __init__(self, spec: ComparisonSpec, alpha: Fraction) -> None:
        self.suspect = SuspectedRegression(kind="cost")
        self.cost: Cost | None = None
        self._spec, self._alpha = spec, alpha
        self.pairs: list[Pair] = []
        self._checks = 0

    def wanted(self) -> Counter[str]:
        return Counter(self._spec.probes[:MOST_COST_PROBES])

    def add(self, pairs: Sequence[Pair]) -> None:
        self.pairs += [pair for pair in pairs if not pair.excluded]
        self.cost = compare_cost(self.pairs)
        self.suspect = replace(self.suspect, pairs=len(self.pairs))
        level = self._alpha * COST_CHECKS[self._checks]
        self._checks += 1
        limit = self._spec.max_cost_increase
        is_last = self._checks == len(COST_CHECKS)
        if self.cost is None or self.cost.interval is None:
            if is_last:
                self.give_up("lost")
        elif self.cost.is_shown_above(limit, level):
            self.suspect = replace(self.suspect, status="broken")
        elif not looks_too_dear(self._spec, self.pairs) or (
            self._checks > 1 and not self.cost.is_above(limit)
        ):
            self.suspect = replace(self.suspect, status="cleared")
        elif is_last:
            self.give_up(None)
