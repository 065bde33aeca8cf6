"""The check of a change: screen for anything that looks worse, then retest only that.

The screen may choose its suspects in any way, since it decides nothing. Only fresh pairs can block,
and the suspects share the comparison's alpha. Which pairs are due follows from the trials before
them alone, so a resumed or regraded run comes to the same decision.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

from headwater_gate.compare.confirm import SuspectedRegression, suspects
from headwater_gate.compare.obedience import count_results, has_fallen
from headwater_gate.compare.pairs import (
    ComparisonSpec,
    Pair,
    TrialsByKey,
    rule_result,
    rule_score,
    scores_by_probe,
)
from headwater_gate.compare.retests import CostRetest, LossRetest, Retest, looks_too_dear
from headwater_gate.compare.stopping import MOST_LOST, SequentialResult

# With this many lost probes, passes may have fallen in general, which fewer trials can show.
FEWEST_FOR_A_GENERAL_FALL = 3
# A lone suspect gets only its share among this many, so that a harmless change is rarely blocked.
FEWEST_SHARES = 2
MOST_RETEST_PAIRS = 36


@dataclass(frozen=True)
class Retested:
    suspects: list[SuspectedRegression]
    due: list[tuple[str, int]]
    """The probe and the repetition of each pair that must run next."""
    cost_pairs: list[Pair]
    """The fresh pairs that measured the cost, if it was a suspect."""


def retest(
    spec: ComparisonSpec, result: SequentialResult, graded: TrialsByKey, hit_ceiling: bool = False
) -> Retested:
    """Retest what looks worse. Without a screen, rules and cost have had their own tests."""
    if result.stop == "screened":
        return _retest_screened(spec, result.pairs, graded, hit_ceiling)
    probes = suspects(spec, result, graded, hit_ceiling)
    due = []
    for suspect in probes:
        due += [(str(suspect.probe), repetition) for repetition in suspect.due]
    return Retested(probes, due, [])


def _retest_screened(
    spec: ComparisonSpec, screened: Sequence[Pair], graded: TrialsByKey, hit_ceiling: bool
) -> Retested:
    """Read one batch of fresh pairs after another, until every suspect is settled."""
    retests = _find_suspects(spec, screened)
    used = Counter[str]()
    excluded = 0
    while batch := _next_batch(spec, retests, used):
        pairs = [spec.pair(graded, probe, repetition) for probe, repetition in batch]
        is_incomplete = any(pair.excluded == "missing" for pair in pairs)
        if is_incomplete and not hit_ceiling:
            return _retested(retests, due=batch)
        excluded += sum(pair.excluded is not None for pair in pairs)
        used.update(probe for probe, _ in batch)
        for one in _pending(retests):
            one.add([pair for pair in pairs if pair.excluded != "missing"])
            # A dearer change is what uses a budget up, so part of a batch must not clear the cost.
            is_cleared_early = one.suspect.kind == "cost" and one.suspect.status != "broken"
            if is_incomplete and (one.suspect.status == "pending" or is_cleared_early):
                one.give_up("budget")
    too_many_excluded = excluded > MOST_LOST * used.total()
    for one in _pending(retests):
        one.give_up("lost" if too_many_excluded else None)
    return _retested(retests, due=[])


def _retested(retests: list[Retest], due: list[tuple[str, int]]) -> Retested:
    costs = [one.pairs for one in retests if isinstance(one, CostRetest) and one.cost]
    return Retested([one.suspect for one in retests], due, costs[0] if costs else [])


def _pending(retests: list[Retest]) -> list[Retest]:
    return [one for one in retests if one.suspect.status == "pending"]


def _find_suspects(spec: ComparisonSpec, screened: Sequence[Pair]) -> list[Retest]:
    pairs = [pair for pair in screened if not pair.excluded]
    # The change may be what kept a probe from being scored, so such a probe is retested too.
    unseen_probes = sorted(set(spec.probes) - {pair.probe for pair in pairs})
    lost_probes = [probe for probe, scores in scores_by_probe(pairs).items() if sum(scores) < 0]
    is_general = len(lost_probes) >= FEWEST_FOR_A_GENERAL_FALL
    fallen_rules = [name for name in spec.judging_rules if _has_fallen(name, pairs)]
    is_dear = looks_too_dear(spec, pairs)
    count = len(lost_probes) + len(unseen_probes) + is_general + len(fallen_rules) + is_dear
    alpha: Fraction = spec.alpha / max(count, FEWEST_SHARES)
    retests: list[Retest] = []
    for name in fallen_rules:
        suspect = SuspectedRegression(kind="rule", rule=name)
        retests.append(LossRetest(suspect, _probes_that_show(name, pairs), alpha))
    if is_general:
        retests.append(LossRetest(SuspectedRegression(kind="passes"), lost_probes, alpha))
    for probe in lost_probes + unseen_probes:
        retests.append(LossRetest(SuspectedRegression(probe), [probe], alpha))
    if is_dear:
        retests.append(CostRetest(spec, alpha))
    return retests


def _has_fallen(rule: str, pairs: Sequence[Pair]) -> bool:
    treatment = count_results(rule, (pair.treatment for pair in pairs))
    control = count_results(rule, (pair.control for pair in pairs))
    return has_fallen(treatment, control)


def _probes_that_show(rule: str, pairs: Sequence[Pair]) -> list[str]:
    """The probes on which only the treatment broke the rule, or else all on which it did."""
    lost = [pair for pair in pairs if rule_score(pair, rule) == -1]
    broken = [pair for pair in pairs if rule_result(pair.treatment, rule) == "broken"]
    return sorted({pair.probe for pair in lost or broken})


def _next_batch(
    spec: ComparisonSpec, retests: list[Retest], used: Counter[str]
) -> list[tuple[str, int]]:
    """One fresh pair serves every suspect that it can, so their wishes overlap and do not add."""
    wanted = Counter[str]()
    for one in _worth_paying_for(retests):
        wanted |= one.wanted()
    batch = []
    for probe, count in wanted.items():
        batch += [(probe, spec.rounds + used[probe] + number) for number in range(1, count + 1)]
    batch.sort(key=lambda pair: (pair[1] - used[pair[0]], pair[0]))
    return batch[: MOST_RETEST_PAIRS - used.total()]


def _worth_paying_for(retests: list[Retest]) -> list[Retest]:
    """Single probes wait for the test of a general fall, and one broken probe is enough."""
    about_passes = [one.suspect for one in retests if one.suspect.kind in ("probe", "passes")]
    is_shown = any(suspect.status == "broken" for suspect in about_passes)
    is_general = any(s.kind == "passes" and s.status == "pending" for s in about_passes)
    skipped = set()
    if is_shown:
        skipped = {"probe", "passes"}
    elif is_general:
        skipped = {"probe"}
    return [one for one in _pending(retests) if one.suspect.kind not in skipped]
