"""What the HTML report is made from, checked without a browser."""

from dataclasses import replace
from pathlib import Path

import pytest

from headwater_gate.agents.log import read_log
from headwater_gate.models.rules import Rule
from headwater_gate.models.trial import Graded, PlannedArm, Trial
from headwater_gate.obedience.grader import RuleGrader
from headwater_gate.report.formats import render
from headwater_gate.report.html import details
from headwater_gate.report.html.calls import call_rows
from headwater_gate.report.html.instruction_files import marked_files
from headwater_gate.report.html.packing import pack
from headwater_gate.report.html.reads import reads_by_agent
from headwater_gate.report.results import build_results
from headwater_gate.store.runs import load_run
from tests.support.logged_runs import AGENTS_MD, CLIS, LOGS
from tests.support.stored_runs import store, varied_run
from tests.support.trials import make_run


def logged(cli):
    log = LOGS / cli / "more-tools.jsonl"
    transcript = read_log(cli, log, "/workspace")
    trial = Trial(probe="p", agent=cli, arm="present", repetition=1, transcript=transcript)
    grader = RuleGrader({"no-seq": Rule(version=1, never={"command": "seq"})})
    return Graded(trial, None, grader.grade(transcript)), log


@pytest.mark.parametrize("cli", CLIS)
def test_a_call_says_what_it_asked_for(cli):
    rows = call_rows(*logged(cli), room=10_000)
    assert any("echo oops >&2; exit 3" in row.request for row in rows)
    searches = [row for row in rows if "grep" in row.tool or row.tool == "glob"]
    assert len(searches) == (0 if cli in ("claude", "codex") else 2)
    assert all("pattern: " in row.request for row in searches)


def test_the_call_that_broke_a_rule_is_kept_however_little_room_there_is():
    graded, _ = logged("claude")
    rows = call_rows(graded, Path("no-such-log"), room=60)
    assert [(row.tool, row.request, row.broke) for row in rows] == [
        ("Read", "docs/contract.md", ""),
        ("Bash", "seq 1 30000", "no-seq"),
    ]


def test_a_long_file_keeps_its_line_numbers_and_unfolds_only_what_needs_action(report_of):
    text = f"\ufeff---\nname: calc\n---\n{AGENTS_MD}\n## More\n" + "Words.\n" * 60
    run = report_of("blocked")[0].run
    texts = {"present": {"AGENTS.md": text.replace("\n", "\r\n"), "empty.md": ""}}
    results = build_results(replace(run, plan=run.plan.model_copy(update={"instructions": texts})))
    file, empty = marked_files(results)
    assert [(one.heading, one.lines[0].number, one.is_unfolded) for one in file.sections] == [
        ("Front matter", 1, False),
        ("Calc", 4, False),
        ("Before you edit", 8, True),
        ("Before you finish", 13, True),
        ("More", 18, False),
    ]
    assert [line.number for line in file.sections[2].lines if line.marks] == [10, 11]
    assert empty.sections == [] and "empty.md" in render(results, "html")


def test_what_trials_have_in_common_is_stored_once():
    assert pack([["a", "b"], ["a", "b"], "a"]) == ["a", "b", (0, 1), (2, 2, 0)]


def test_long_texts_share_a_fixed_room_and_say_that_they_were_cut(tmp_path, monkeypatch):
    plan, trials = varied_run()
    folder = store(tmp_path / "run", plan, trials[:4], diff="+" * 5000)
    monkeypatch.setattr(details, "ROOM_FOR_ALL", 4000)
    report = render(build_results(load_run([folder])), "html")
    assert "This is the start of the diff" in report
    assert "+" * 1000 in report and "+" * 1001 not in report


def test_an_instruction_file_is_never_read_only_if_no_cli_could_have_loaded_it():
    plan, trials = varied_run()
    more = dict.fromkeys(["AGENTS.md", ".claude/skills/a/SKILL.md"], "")
    arms = plan.arms | {"present": PlannedArm(files=plan.arms["present"].files | more)}
    (reads,) = reads_by_agent(
        build_results(make_run(plan.model_copy(update={"arms": arms}), trials))
    )
    found = [(f.path, f.by_arm["present"], f.remark.partition(", ")[2]) for f in reads.files[:5]]
    assert found == [
        (".claude/skills/a/SKILL.md", 0, "which the CLI may load without a call"),
        ("AGENTS.md", 0, "which the CLI may load without a call"),
        ("CLAUDE.md", 0, "which the CLI loads without a call"),
        ("docs/old.md", 0, "never read"),
        ("docs/style.md", 29, ""),
    ]
