"""A probe whose fix the instructions give away says nothing about them."""

import pytest

from headwater_gate.base.git import Repo
from headwater_gate.plan.planner import make_plan
from tests.support.calc import TEST, Calc

BEFORE = "def net(price):\n    return price\n"
AFTER = """\
def net(price):
    return strip_tax(price).quantize_half_even()


def strip_tax(price):
    return round(price * 77 / 100, 2)
"""
TAX = "round(price*77/100, 2)"
OLD_RULE = "Always run the whole test suite before you say that you are done."
NOTE = "A net price has the tax taken off first and is rounded only afterwards."


@pytest.fixture
def calc(project):
    calc = Calc(project)
    base = project.commit({"price.py": BEFORE, "AGENTS.md": OLD_RULE})
    fix = {"price.py": AFTER, TEST: "", "AGENTS.md": f"{OLD_RULE} {NOTE}"}
    pinned = {"base": base, "reference": project.commit(fix), "hidden": [TEST]}
    calc.probe("net", {"form": "patched", "fail_to_pass": ["a::b"]}, "Fix net().", **pinned)
    calc.configure()
    project.commit({"AGENTS.md": OLD_RULE})
    return calc


def prepare(calc, base=None):
    return make_plan(Repo.find(calc.project.root), "t", base)


@pytest.mark.parametrize(
    ("files", "reason"),
    [
        (
            {"AGENTS.md": "Use:\r\n\r\n\treturn strip_tax( price ).quantize_half_even()\r\n" + TAX},
            "quotes",
        ),
        ({"AGENTS.md": f"- {NOTE}"}, "written with the real fix"),
        ({"AGENTS.md": "Taxes come off in `strip_tax`."}, "names `strip_tax`"),
        ({"AGENTS.md": "See docs/new.md.", "docs/new.md": NOTE}, "docs/new.md holds"),
        ({".claude/skills/a/SKILL.md": NOTE}, "SKILL.md holds"),
        ({"AGENTS.md": f"{OLD_RULE} net() is in price.py. Prefer quantize_half_even."}, None),
    ],
)
def test_a_probe_is_left_out_only_where_its_fix_is_given_away(calc, files, reason):
    calc.project.write(files)
    prepared = prepare(calc)
    assert prepared.errors == []
    assert list(prepared.plan.probes) == (["p1"] if reason else ["net", "p1"])
    assert all(reason in sentence for sentence in prepared.plan.left_out)


def test_only_the_comparison_with_the_telling_arm_loses_the_probe(calc):
    calc.configure(tier={"arms": ["present", "baseline", "absent"]})
    base = calc.project.commit({"AGENTS.md": NOTE})
    calc.project.write({"AGENTS.md": OLD_RULE})
    arms = {assignment.probe: assignment.arms for assignment in prepare(calc, base).plan.cells}
    assert arms == {"net": ("present", "absent"), "p1": ("present", "absent", "baseline")}


def test_with_no_probe_left_the_plan_is_rejected_but_free_agents_still_run(calc):
    calc.project.write({"AGENTS.md": NOTE})
    calc.configure(tier={"probes": ["net"]})
    assert prepare(calc).errors[0].code == "fix-given-away"
    calc.configure(tier={"probes": ["net"], "agents": ["reference", "noop"]})
    assert list(prepare(calc).plan.probes) == ["net"]
