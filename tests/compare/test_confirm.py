from fractions import Fraction

import pytest

from headwater_gate.compare.confirm import SuspectedRegression, suspects
from headwater_gate.compare.pairs import by_key, comparison_specs
from headwater_gate.compare.stopping import run_sequential_test
from tests.support.trials import graded_from, make_plan


def suspected(rounds, *rows, hit_ceiling=False):
    (spec,), graded = comparison_specs(make_plan(len(rows), rounds)), by_key(graded_from(*rows))
    return suspects(spec, run_sequential_test(spec, graded, hit_ceiling), graded, hit_ceiling)


def test_a_suspect_lost_half_its_pairs_net_of_wins():
    found = suspected(4, "LLBB", "LBBB", "LLWB", "LLLW", "LBrr", "WWWW")
    assert [suspect.probe for suspect in found] == ["p00", "p03", "p04"]
    assert suspected(3, "LBB") == []


def test_only_the_worst_three_are_tried():
    found = suspected(2, "LB", "LL", "LB", "LB", "WW")
    assert [suspect.probe for suspect in found] == ["p01", "p00", "p02"]


def test_nobody_is_suspect_before_the_repetitions_end_or_when_too_much_was_lost():
    assert suspected(2, "L") == suspected(2, "LL", "rr") == []


@pytest.mark.parametrize(
    ("fresh", "status", "pairs", "losses", "due"),
    [
        ("", "pending", 0, 0, (3, 4, 5)),
        ("LL", "pending", 2, 2, (5, 6, 7)),
        ("LLL", "pending", 3, 3, (6, 7)),
        ("LLLL", "pending", 4, 4, (7,)),
        ("LLLLL", "broken", 5, 5, ()),
        ("LLLLLWWWWWWW", "broken", 5, 5, ()),
        ("BLLLLL", "pending", 6, 5, (9,)),
        ("BLLLLLL", "broken", 7, 6, ()),
        ("BN", "pending", 2, 0, (5,)),
        ("BNW", "cleared", 3, 0, ()),
        ("LBBB", "pending", 4, 1, (7,)),
        ("LBBBB", "cleared", 5, 1, ()),
        ("LrLcLLL", "broken", 5, 5, ()),
        ("L.LLLLL", "pending", 1, 1, (4, 5, 6, 7)),
        ("LBLBLBLBLBL", "pending", 11, 6, (14,)),
        ("LBLBLBLBLBLB", "unconfirmed", 12, 6, ()),
        ("LBLBLBLBLBrc", "unconfirmed", 10, 5, ()),
    ],
)
def test_only_fresh_pairs_confirm_or_clear(fresh, status, pairs, losses, due):
    assert suspected(2, f"LL {fresh}") == [SuspectedRegression("p00", status, pairs, losses, due)]


def test_more_suspects_need_more_evidence_each():
    assert [s.status for s in suspected(1, "L LLLLL", "L LLLLLL")] == ["pending", "broken"]


def test_the_budget_leaves_a_suspect_unconfirmed():
    [suspect] = suspected(2, "LL LL", hit_ceiling=True)
    assert suspect == SuspectedRegression("p00", "unconfirmed", 2, 2, cut_short="budget")


@pytest.mark.parametrize("fresh", ["r" * 12, "LBLBLBLBLrrc"])
def test_losing_many_fresh_pairs_cuts_a_suspect_short(fresh):
    [suspect] = suspected(2, f"LL {fresh}")
    assert (suspect.status, suspect.cut_short) == ("unconfirmed", "lost")


def test_a_healthy_probe_is_called_broken_within_the_share_of_alpha_left_for_it():
    """Walks every result of fresh pairs, at the rate at which a sound probe loses most."""
    courses, broken = {"": Fraction(1)}, Fraction()
    while courses:
        fresh, chance = courses.popitem()
        (suspect,) = suspected(1, f"L {fresh}")
        broken += chance * (suspect.status == "broken")
        if suspect.status == "pending":
            courses.update({f"{fresh}L": chance / 4, f"{fresh}B": chance * 3 / 4})
    assert 0.001 < broken <= 0.005
