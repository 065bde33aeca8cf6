from fractions import Fraction
from itertools import accumulate, product

import pytest
from scipy import stats

from headwater_gate.compare.boundary import Boundary
from headwater_gate.compare.pairs import by_key, comparison_specs
from headwater_gate.compare.stopping import (
    first_check,
    first_futility_check,
    run_sequential_test,
    spent_by,
)
from tests.support.trials import graded_from, make_plan


def spec(probes, rounds):
    return comparison_specs(make_plan(probes, rounds))[0]


def stop(rounds, *rows, hit_ceiling=False):
    result = run_sequential_test(spec(len(rows), rounds), by_key(graded_from(*rows)), hit_ceiling)
    return result.stop, result.rounds


@pytest.mark.parametrize("discordant", [0, 1, 5, 6, 7, 20, 101])
def test_one_check_is_scipys_sign_test(discordant):
    boundary = Boundary()
    boundary.advance(discordant, Fraction("0.045"))
    for wins in range(discordant + 1):
        significant = discordant > 0 and stats.binomtest(wins, discordant).pvalue <= 0.045
        assert (abs(2 * wins - discordant) > boundary.widest) == significant


def test_a_tail_of_exactly_the_allowed_size_is_cut():
    exact, short = Boundary(), Boundary()
    exact.advance(5, Fraction(2, 32))
    short.advance(5, Fraction(199, 3200))
    assert (exact.widest, short.widest) == (3, 5)


@pytest.mark.parametrize("rounds", [(7, 3, 4), (2, 0, 6, 1, 5), (1,) * 13, (14,)])
def test_checking_after_every_repetition_spends_no_more_than_alpha(rounds):
    """Every way in which the discordant pairs could fall is tried."""
    planned, boundary, widest = spec(1, len(rounds)), Boundary(), []
    for number, discordant in enumerate(rounds, 1):
        boundary.advance(discordant, spent_by(planned, number))
        widest.append(boundary.widest)
    looks = list(zip(accumulate(rounds), widest, strict=True))
    falls = list(product((1, -1), repeat=sum(rounds)))
    crossed = sum(any(abs(sum(fall[:seen])) > limit for seen, limit in looks) for fall in falls)
    assert (crossed, len(falls)) == (boundary.crossed, boundary.total)
    assert 0.01 < crossed / len(falls) <= 0.045


def test_alpha_is_spent_early_and_in_full_by_the_last_repetition():
    spent = [spent_by(spec(8, 12), number) for number in (4, 6, 12)]
    assert spent == [Fraction("0.0225"), Fraction("0.03"), Fraction("0.045")]


@pytest.mark.parametrize(
    ("probes", "rounds", "first", "futile"),
    [
        (8, 12, 2, 6),
        (9, 12, 1, 6),
        (20, 4, 1, 3),
        (8, 7, 1, 4),
        (1, 12, 7, 7),
        (1, 5, 5, 5),
        (3, 1, 1, 3),
    ],
)
def test_the_first_check_is_the_first_that_could_decide(probes, rounds, first, futile):
    planned = spec(probes, rounds)
    assert (first_check(planned), first_futility_check(planned)) == (first, futile)


def test_a_plan_of_one_or_two_repetitions_decides_at_its_last():
    assert stop(1, *"WWWWWW") == stop(1, *"LLLLLL") == ("boundary", 1)
    assert stop(1, *"WWWWWB") == ("last-round", 1)
    assert stop(2, "WW", "WW", "WW") == ("boundary", 2)


def test_repetitions_after_the_deciding_one_change_nothing():
    for rest in ("", "LLLLLLLLLL", "rrrrrrrrrr", "..W"):
        assert stop(12, *[f"WW{rest}"] * 4) == ("boundary", 2)


def test_a_repetition_with_a_gap_decides_nothing():
    assert stop(12, *["WWWW"] * 7, "W.WW") == ("unfinished", 2)
    assert stop(12, *["WWWW"] * 7, ".WWW") == ("unfinished", 2)
    assert stop(12, *["BBB"] * 8) == ("unfinished", 4)


def test_a_significant_difference_must_also_be_five_points():
    assert stop(1, *"W" * 6, *"B" * 114) == ("boundary", 1)
    assert stop(1, *"W" * 6, *"B" * 115) == ("last-round", 1)
    assert stop(1, *"W" * 6, *"B" * 114, *"rr") == ("boundary", 1)


@pytest.mark.parametrize("letter", "WL")
def test_futility_starts_halfway_at_three_points_or_less(letter):
    quiet = ["BBBBBBBB"] * 22
    assert stop(8, *[f"{letter}BBBBBBB"] * 3, *quiet) == ("futility", 4)
    assert stop(8, *[f"{letter}BBBBBBB"] * 3, *quiet[1:]) == ("futility", 5)


def test_futility_waits_for_three_repetitions_and_is_never_the_last():
    assert stop(4, *["NNNN"] * 20) == ("futility", 3)
    assert stop(3, *["NNN"] * 20) == ("last-round", 3)


def test_losing_over_a_fifth_of_the_pairs_gives_no_result():
    assert stop(1, *"WWWWWWWWrc") == ("boundary", 1)
    assert stop(1, *"WWWWWWWrc") == ("too-many-lost", 1)


def test_a_lost_pair_is_neither_a_win_nor_a_loss():
    assert stop(1, *"WWWWWr") == stop(1, *"LLLLLr") == ("last-round", 1)


def test_early_losses_can_be_made_up_but_hopeless_ones_end_the_run():
    assert stop(4, *["WWWW"] * 7, *["rWWW"] * 3) == ("boundary", 2)
    assert stop(4, *["BBBB"] * 6, *["rrrr"] * 4) == ("too-many-lost", 3)


def test_after_the_budget_all_planned_pairs_that_did_not_run_are_lost():
    assert stop(10, *["BBBB"] * 8, hit_ceiling=True) == ("too-many-lost", 10)
    assert stop(10, *["BBBBB"] * 8, hit_ceiling=True) == ("futility", 5)
    assert stop(5, "WWWB", "BBBB", hit_ceiling=True) == ("last-round", 5)
    assert stop(1, *"WWWWWW.", hit_ceiling=True) == ("boundary", 1)
