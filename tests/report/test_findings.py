"""Rules and cost in words, in every format."""

import json
import random
import re

import pytest
from junitparser import Failure, JUnitXml, Skipped

from headwater_gate.models.rules import Condition, Rule, RuleResult
from headwater_gate.models.trial import Usage
from headwater_gate.report.formats import render
from headwater_gate.report.results import with_later_rules
from tests.support.findings import judged, plan_of
from tests.support.simulation import PULL_REQUESTS, obeying, pull_request_plan, simulate_run
from tests.support.trials import changed, graded_from

UV, TESTS, CHANGESET = "Use uv, never pip.", "Run the tests.", "Add a changeset."
FORCE = "Never force-push."
TEXT = f"# Rules\n\n- {UV}\n- {TESTS}\n- {CHANGESET}\n- {FORCE}\n- Be brief.\n"
RULES = {
    "uv": Rule(version=1, says=UV, never=Condition(command="pip")),
    "tests": Rule(version=1, says=TESTS, must=Condition(command="pytest")),
    "changeset": Rule(version=1, says=CHANGESET, must=Condition(changed=".changeset/")),
    "force": Rule(version=1, says=FORCE, never=Condition(command="git push --force")),
}
ALL, NONE = "1" * 24, "0" * 24


def obeyed(graded, **marks):
    usual = {"uv": (ALL, NONE), "tests": (ALL, ALL), "changeset": (NONE, NONE), "force": (ALL, ALL)}
    for rule, (present, control) in (usual | marks).items():
        graded = obeying(graded, rule, present, control)
    return graded


def campaign(rules=RULES, control="absent", pairs="B" * 24, **marks):
    texts = {"present": TEXT, control: "" if control == "absent" else f"{TEXT}More.\n"}
    graded = obeyed(graded_from(*pairs, control=control), **marks)
    return judged(plan_of(24, texts, rules=rules), graded)


def rows(results):
    return [re.split(r" {2,}", line.strip()) for line in render(results, "text").splitlines()]


def test_each_rule_is_a_row_in_its_own_words():
    results = campaign()
    assert results.summary.answer == "With AGENTS.md, sonnet obeys 1 of 4 rules more often."
    found = rows(results)
    start = found.index(["rule", "with", "without"]) + 1
    assert [row[:4] for row in found[start : start + 4]] == [
        [UV, "AGENTS.md:3", "24/24", "0/24"],
        [TESTS, "AGENTS.md:4", "24/24", "24/24"],
        [CHANGESET, "AGENTS.md:5", "0/24", "0/24"],
        [FORCE, "AGENTS.md:6", "24/24", "24/24"],
    ]
    assert [row[4] for row in found[start : start + 4]] == [
        "works: keep it",
        "not needed: the agent does it anyway, so the sentence can go",
        "ignored: reword it, or enforce it with a hook or a linter",
        "untested: no task tempted the agent",
    ]
    assert ["changeset", "p00/sonnet/present/1"] in found
    assert f"| {UV} | AGENTS.md:3 | 24/24 | 0/24 | works: keep it |" in render(results, "markdown")


def test_json_and_junit_hold_each_finding():
    results = campaign(uv=(NONE, ALL))
    result = json.loads(render(results, "json"))
    assert result["comparisons"][0]["obedience"][0]["finding"] == "regressed"
    present = next(trial for trial in result["trials"] if trial["arm"] == "present")
    assert present["obedience"]["uv"] == "broken"
    xml = JUnitXml.fromstring(render(results, "junit").encode())
    (suite,) = [suite for suite in xml if suite.name == "rules.sonnet.absent"]
    problems = {case.name: [type(problem) for problem in case.result] for case in suite}
    assert problems == {"uv": [Failure], "tests": [], "changeset": [], "force": [Skipped]}
    assert (suite.tests, suite.failures, suite.skipped) == (4, 1, 1)


def test_a_sentence_can_go_only_against_absent_and_if_no_other_rule_needs_it():
    for control in ("baseline", "lean"):
        report = render(campaign(control=control), "text")
        assert "obeyed either way" in report
        assert "can go" not in report and "not needed" not in report
    shared = RULES | {"tests": RULES["tests"].model_copy(update={"says": "Use uv"})}
    report = render(campaign(shared), "text")
    assert "keep the sentence for the rule uv" in report and "can go" not in report


def test_a_change_counts_only_exercised_rules_and_names_the_sentences_that_were_not():
    texts = {"baseline": TEXT, "present": f"- {TESTS}\n- Use uv.\n"}
    graded = graded_from(*"B" * 8, control="baseline")
    graded = obeyed(graded, uv=("11111110", "11111110"), changeset=("", ""))
    results = judged(plan_of(8, texts, rules=RULES, screen=True), graded)
    assert (results.decision, results.summary.status) == ("inconclusive", "No harm found")
    assert "none of 2 tested rules got worse and no task broke" in results.headline
    assert "A small drop in solved tasks could have been missed" in results.headline
    assert '"Add a changeset" (AGENTS.md:5)' in results.headline
    assert [(one.text, one.reason) for one in results.untested_sentences] == [
        (CHANGESET, "it applied to no task"),
        (FORCE, "no task tempted the agent"),
        ("Be brief.", "no rule checks it"),
    ]


def test_probes_that_always_fail_are_not_said_to_have_held():
    graded = graded_from(*"N" * 8, control="baseline")
    plan = plan_of(
        8, {"baseline": TEXT, "present": TEXT + "More.\n"}, screen=True, max_cost_increase=0.5
    )
    summary = judged(plan, graded).summary
    assert "told nothing about solving" in summary.solves
    assert "no task broke" not in summary.answer and "could hardly have shown" in summary.answer
    assert summary.tone == "neutral"
    assert "Too little is known of the cost" in summary.unseen


def test_later_rules_are_marked_and_leave_the_decision_alone():
    graded = graded_from(*"B" * 24)
    texts = {"present": TEXT, "absent": ""}
    before = judged(plan_of(24, texts), graded)
    after = with_later_rules(
        before, plan_of(24, texts, rules=RULES), obeyed(graded, uv=(NONE, ALL))
    )
    assert (after.decision, after.exit_code) == ("inconclusive", 0)
    assert after.comparisons[0].rules_that_are("regressed") == ["uv"]
    assert after.as_json()["rules_after_the_fact"]
    for kind in ("text", "markdown", "junit"):
        assert "after the fact" in " ".join(render(after, kind).split())


@pytest.mark.parametrize(
    ("usage", "said", "not_said"),
    [
        (Usage(usd=2, turns=20, output_tokens=100), "with more turns, +100%", "more output"),
        (Usage(usd=2, turns=10, output_tokens=300), "with more output, +200%", "more turns"),
        (Usage(usd=2, turns=10, output_tokens=100), "Neither turns nor output", "Only tokens"),
        (Usage(input_tokens=40_000, turns=10, output_tokens=100), "Only tokens are known", "$"),
    ],
)
def test_a_difference_in_cost_says_what_it_comes_from(usage, said, not_said):
    usual = Usage(usd=usage.usd and 1, turns=10, input_tokens=20_000, output_tokens=100)
    graded = changed(changed(graded_from(*"B" * 6), usage=usual), "present", usage=usage)
    costs = judged(plan_of(6, {"present": "word " * 800, "absent": ""}), graded).summary.costs
    assert said in costs and not_said not in costs
    assert re.search(r"themselves add about [\d,]+ tokens in each turn", costs)


@pytest.mark.parametrize("change", PULL_REQUESTS)
def test_the_first_lines_use_no_word_of_our_own_and_one_figure_for_the_cost(change):
    plan = pull_request_plan()
    _, graded = simulate_run(plan, PULL_REQUESTS[change], random.Random(1))
    results = judged(plan, graded)
    report = render(results, "markdown")
    assert not re.search("corpus|shelf|no_verdict|inconclusive|pairs? lost", report)
    figure = f"{round(100 * (results.comparisons[0].cost.ratio - 1)):+}%"
    assert f": {figure}, likely" in results.summary.costs and f"| {figure} (" in report


def test_evidence_stays_text():
    odd = RuleResult("broken", "ran `pip` <img src=x> @octocat\n::error::x", log_line=4)
    graded = [one._replace(obedience={"uv": odd}) for one in graded_from(*"B" * 24)]
    plan = plan_of(24, {"present": TEXT, "absent": ""}, rules={"uv": RULES["uv"]})
    report = render(judged(plan, graded), "markdown")
    assert "(log line 4)" in report
    assert not re.search(r"<img|@octocat|^::", report, re.MULTILINE)


def test_rules_from_one_sentence_are_told_apart():
    rules = RULES | {"changeset": RULES["changeset"].model_copy(update={"says": TESTS})}
    names = {row[0] for row in rows(campaign(rules))}
    assert {UV, f"tests: {TESTS}", f"changeset: {TESTS}"} <= names


@pytest.mark.parametrize(
    ("pairs", "words"), [("WWWWB", "has not ruled out chance"), ("WBBBB", "Chance could explain")]
)
def test_the_words_on_chance_agree_with_the_range_beside_them(pairs, words):
    results = judged(plan_of(5, {"present": TEXT, "absent": ""}), graded_from(*pairs))
    assert words in results.summary.solves


@pytest.mark.parametrize(("probes", "advice"), [(2, "Run more trials"), (40, "Try trimming")])
def test_a_higher_cost_argues_for_trimming_only_if_a_benefit_could_have_shown(probes, advice):
    graded = graded_from(*"B" * probes)
    for arm, usd in (("present", 2), ("absent", 1)):
        graded = changed(graded, arm, usage=Usage(usd=usd))
    results = judged(plan_of(probes, {"present": TEXT, "absent": ""}), graded)
    assert results.summary.advice.startswith(advice)
