import random
from statistics import fmean

import pytest
from scipy import stats

from headwater_gate.compare.stats import Z_95, across_probes, sign_test, t_test, wilson

COUNTS = [(0, 1), (1, 1), (0, 6), (5, 10), (6, 10), (10, 10), (3, 40), (31, 40), (950, 2000)]


@pytest.mark.parametrize(("some", "of"), COUNTS)
def test_p_values_and_wilson_intervals_agree_with_scipy(some, of):
    theirs = stats.binomtest(some, of)
    assert sign_test(some, of - some) == pytest.approx(theirs.pvalue)
    assert wilson(some, of) == pytest.approx(tuple(theirs.proportion_ci(method="wilson")))


def test_no_discordant_pair_is_no_evidence():
    assert sign_test(0, 0) == 1


def test_an_interval_ends_exactly_at_none_and_at_all():
    assert {(wilson(0, n)[0], wilson(n, n)[1]) for n in range(1, 60)} == {(0, 1)}


def test_with_one_repetition_the_interval_is_bonett_and_prices():
    wins, losses, total = 10, 3, 22
    spread = stats.norm.ppf(0.975) * ((wins + losses) - (wins - losses) ** 2 / total) ** 0.5 / total
    expected = (7 / total - spread, 7 / total + spread)
    assert across_probes([1] * 9 + [-1] * 2 + [0] * 9) == pytest.approx(expected)
    assert pytest.approx(stats.norm.ppf(0.975)) == Z_95


@pytest.mark.parametrize("difference", [-1, 0, 0.25, 1])
@pytest.mark.parametrize("probes", [1, 2, 10])
def test_probes_that_agree_never_give_an_interval_of_no_width(difference, probes):
    low, high = across_probes([difference] * probes)
    assert -1 <= low <= difference <= high <= 1
    assert high - low > 0.3


@pytest.mark.parametrize("probes", [3, 8, 30])
@pytest.mark.parametrize("tasks", [(0, 0, 0, 1), (-1, 1), (0, 0.25, 0.5), (1, 1, 1, 0.5, -0.5)])
def test_the_interval_covers_the_mean_of_other_tasks(probes, tasks):
    chance = random.Random(1)
    intervals = [across_probes(chance.choices(tasks, k=probes)) for _ in range(1000)]
    assert fmean(low <= fmean(tasks) <= high for low, high in intervals) >= 0.92


@pytest.mark.parametrize("count", [2, 3, 4, 5, 8, 15, 200])
def test_the_t_test_agrees_with_scipy(count):
    values = [(number * 7 % 5) / 10 - 0.15 for number in range(count)]
    theirs = stats.ttest_1samp(values, 0)
    interval, p_value = t_test(values)
    assert interval == pytest.approx(tuple(theirs.confidence_interval()))
    assert p_value == pytest.approx(theirs.pvalue)
