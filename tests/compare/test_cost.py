import random
from math import exp

import pytest

from headwater_gate.compare.decide import compare_arms
from headwater_gate.models.trial import Usage
from tests.support.trials import changed, graded_from, make_plan


def compared(*probes, usage=lambda value: Usage(usd=value)):
    """Each probe is a list of pairs of values, `present`'s first."""
    rounds = max(map(len, probes))
    graded = graded_from(*("B" * len(pairs) for pairs in probes))
    values = [value for pairs in probes for pair in pairs for value in pair]
    priced = [changed([one], usage=usage(v))[0] for one, v in zip(graded, values, strict=True)]
    return compare_arms(make_plan(len(probes), rounds), priced, hit_ceiling=True)[0]


def test_each_probe_counts_once_whatever_its_price_and_its_pairs():
    cost = compared([(2, 1), (2, 1)], [(50, 100)]).cost
    assert (cost.ratio, cost.finding) == (pytest.approx(1), "unclear")


def test_repeating_the_probes_does_not_narrow_the_interval():
    once, twice = (compared([(2, 1)] * n, [(3, 1)] * n).cost for n in (1, 2))
    assert once.interval == pytest.approx(twice.interval)


@pytest.mark.parametrize(
    ("probes", "finding"),
    [
        ([[(2, 1)], [(4.2, 2)], [(1, 0.52)]], "costs_more"),
        ([[(1, 2)], [(2, 4.2)], [(0.52, 1)]], "costs_less"),
        ([[(0.1 + 0.2, 0.3)]] * 4, "unclear"),
        ([[(2, 1), (2, 1)]], "unclear"),
    ],
)
def test_the_finding_follows_the_interval(probes, finding):
    assert compared(*probes).cost.finding == finding


def test_a_zero_has_no_ratio():
    assert compared([(0, 0)], [(1, 0)]).cost is None
    assert compared([(0, 1)], [(2, 1)]).cost.ratio == pytest.approx(2)


def test_tokens_stand_in_where_dollars_are_unknown():
    cost = compared([(20, 10)], usage=lambda n: Usage(input_tokens=n, output_tokens=0)).cost
    assert (cost.ratio, cost.measure) == (pytest.approx(2), "tokens")


def test_the_figure_the_interval_and_the_p_value_never_disagree():
    chance, findings = random.Random(1), set()
    for _ in range(60):
        shift = chance.uniform(-0.5, 0.5)
        comparison = compared(*([(exp(chance.gauss(shift, 0.29)), 1)] for _ in range(6)))
        cost, usd = comparison.cost, comparison.usage["usd"]
        assert cost.interval[0] < cost.ratio < cost.interval[1]
        assert cost.ratio == pytest.approx(usd.typical.treatment / usd.typical.control)
        assert (usd.p_value < 0.05) == (cost.finding != "unclear")
        findings.add(cost.finding)
    assert len(findings) == 3
