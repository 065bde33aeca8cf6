import json
import re

import pytest
from junitparser import Error, Failure, JUnitXml
from markdown_it import MarkdownIt

from headwater_gate.models.transcript import Transcript
from headwater_gate.models.trial import Usage
from headwater_gate.report import diagnosis
from headwater_gate.report.formats import FORMATS, render
from headwater_gate.report.results import build_results
from headwater_gate.report.text import markdown_text
from tests.support.stored_runs import varied_run
from tests.support.trials import changed, graded_from, make_plan, make_run

GITHUB = MarkdownIt("commonmark").enable(["table", "strikethrough"])
ODD_TEXTS = [
    "<img src=x onerror=alert(1)> &amp; <!-- hidden",
    "a | b \\| c\n\n| d |\r\n---",
    "![a](https://a.test) [b][c] <https://a.test> www.a.test",
    "@octocat @org/team #12 GH-3 :tada:",
    "**a** _b_ `c` ~~d~~ $e$ ```",
    "# a",
    "- a",
    "+",
    "---",
    "> a",
    "12. a",
    "    a",
    "a\n::error::b \x1b[31m \udcff \u202e \uffff",
]


@pytest.fixture(scope="module")
def results():
    return build_results(make_run(*varied_run(), charged_usd=8.5))


def rows(text):
    return [re.split(r" {2,}", line.strip()) for line in text.splitlines()]


def test_text_leads_with_the_sentence_then_the_probes_by_arm(results):
    found = rows(render(results, "text"))
    assert found[0] == [results.summary.answer]
    start = found.index(["Tasks that sonnet solved"]) + 1
    assert found[start : start + 2] == [
        ["probe", "category", "present", "absent"],
        ["finds-rules", "discovery", "5/6", "0/6"],
    ]


@pytest.mark.parametrize(
    "row",
    [
        ["passes", "72% (49 to 88)", "28% (12 to 51)", "+44 points (-5 to +72)"],
        ["passes, sufficiency", "67% (39 to 86)", "33% (14 to 61)", "+33 points (-26 to +70)"],
        ["typical cost per trial (reported)", "$0.133", "$0.104", "+28% (+16% to +42%)"],
        ["lint", "sonnet", "24/24", "24/24"],
        ["reworded", "sonnet", "absent", "0/3, 1/3", "src/a.py", "docs/rules.md"],
    ],
)
def test_each_axis_has_its_row(results, row):
    assert row in rows(render(results, "text"))


@pytest.mark.parametrize("kind", ["text", "markdown", "html", "junit"])
def test_reports_say_how_far_they_can_be_trusted(results, kind):
    report = " ".join(render(results, kind).split())
    for said in ("holds for these probes", "keep 12 passing", "isolated by bubblewrap", "$8.50"):
        assert said in report


@pytest.mark.parametrize("kind", FORMATS)
@pytest.mark.parametrize("pairs", [".", "B", "r"])
def test_every_report_says_when_the_real_fix_was_in_reach(kind, pairs):
    results = build_results(make_run(make_plan(1, 1, sandbox="none"), graded_from(pairs)))
    report = " ".join(render(results, kind).split())
    assert "could have looked up" in report
    assert "isolated by" not in report


def test_broken_probes_come_first_and_an_infrastructure_error_stands_beside_its_probe():
    run = make_run(make_plan(6, 1), graded_from("B", "W", "B", "L LLLLL", "r", "B"))
    found = rows(render(build_results(run), "text"))
    first, second, third = [row for row in found if re.fullmatch(r"p\d\d", row[0])][:3]
    assert first == ["p03", "0/1", "1/1", "broken: only absent passed in 5 of 5 retests"]
    assert second == ["p01", "1/1", "0/1"]
    assert third[:3] == ["p04", "0/0 (1 not scored)", "1/1"] and "API" in third[3]


def test_what_is_unknown_is_said_once_and_never_shown_as_zero():
    report = render(build_results(make_run(make_plan(6, 1), graded_from(*"WWWWWW"))), "text")
    assert report.count("unknown") == 1 and "their real cost is unknown" in report
    assert "$" not in report and "per trial" not in report


def test_a_mean_over_some_of_the_pairs_says_so():
    graded = graded_from(*"BB")
    graded[:2] = changed(graded[:2], usage=Usage(usd=0.5, usd_source="computed"))
    report = render(build_results(make_run(make_plan(2, 1), graded)), "text")
    assert "cost per trial (computed in 1 pair)" in report and "cost of 2 is unknown" in report


def test_causes_are_counted_by_layer_and_arm(results):
    assert ["the difference in instructions", "0", "22"] in diagnosis.causes(results).rows


def test_the_comment_has_the_decision_first_and_the_command_that_reproduces_it():
    plan = make_plan(500, 1, arms=("present", "baseline"), tier="pr", base="abc123")
    results = build_results(make_run(plan, graded_from(*"B" * 499, "W", control="baseline")))
    comment = render(results, "markdown")
    assert comment.startswith("## headwater-gate: No harm found\n\n**No harm found in this")
    assert "|-|\n| p499 |" in comment
    assert "460 more rows" in comment
    assert "headwater-gate run --tier pr --base abc123 --out" in comment


@pytest.mark.parametrize("text", ODD_TEXTS)
def test_a_strangers_text_stays_text_in_markdown(text):
    safe = markdown_text(text)
    for source, tags in ((safe, ["p"]), (f"| a |\n|-|\n| {safe} |", ["th", "td"])):
        tokens = GITHUB.parse(source)
        places = [tokens[n - 1].tag for n, token in enumerate(tokens) if token.type == "inline"]
        (shown,) = [token for token in tokens if token.type == "inline"][-1].children
        assert (places, shown.type) == (tags, "text")
        assert tokens[0].tag in ("p", "table")
        assert not re.search(r"[@#]\w|://|www\.|GH-\d|:\w+:|\x1b", shown.content)
        assert not text.isascii() or shown.content.replace("\u200b", "") == " ".join(text.split())


def test_a_strangers_text_stays_text_in_every_report():
    odd = Transcript(calls=(), checks=dict.fromkeys(ODD_TEXTS, True))
    graded = changed(graded_from("B"), transcript=odd, restored=(" ".join(ODD_TEXTS),))
    results = build_results(make_run(make_plan(1, 1, left_out=ODD_TEXTS), graded))
    reports = {kind: render(results, kind).encode().decode() for kind in FORMATS}
    assert not any("\x1b" in report or "\u202e" in report for report in reports.values())
    assert not re.search(r"^\s*::", reports["text"] + reports["markdown"], re.MULTILINE)
    page = GITHUB.render(reports["markdown"])
    assert not re.search(r"<(img|a|em|s|h1|hr|ol|blockquote)\b|<!--|@octocat", page)
    assert "<img src=x" not in reports["html"]
    assert JUnitXml.fromstring(reports["junit"].encode()).tests == 3
    assert ODD_TEXTS[0] in [note["text"] for note in json.loads(reports["json"])["notes"]]


@pytest.mark.parametrize(
    ("pairs", "decision", "totals"),
    [("WWWWWW", [], (13, 6, 0)), ("LLLLLL", [Failure], (13, 7, 0)), ("Br", [Error], (5, 0, 2))],
)
def test_junit_has_a_case_for_the_decision_and_for_each_trial(pairs, decision, totals):
    results = build_results(make_run(make_plan(len(pairs), 1), graded_from(*pairs)))
    xml = JUnitXml.fromstring(render(results, "junit").encode())
    suites = {suite.name: list(suite) for suite in xml}
    assert list(suites) == ["decision", "sonnet.absent", "sonnet.present"]
    assert [type(result) for result in suites["decision"][0].result] == decision
    assert suites["sonnet.present"][1].name == "p01[1]"
    assert (xml.tests, xml.failures, xml.errors) == totals
