"""What each kind of evidence makes of a transcript."""

import pytest
import yaml
from pydantic import ValidationError

from headwater_gate.models.rules import Rule
from headwater_gate.models.transcript import (
    AddedLines,
    Call,
    Fault,
    ShellCommand,
    Transcript,
    TreeCheck,
)
from headwater_gate.obedience import added_lines
from headwater_gate.obedience.grader import RuleGrader

NO_PIP = "never: {command: [pip install]}"
TESTED = "must: {command: [make test]}"
TESTED_LAST = "{when: {changed: ['*.go']}, must: {command: [make test], after: last-edit}}"
BEFORE_COMMIT = TESTED_LAST.replace("last-edit", "last-edit, before: [git commit]")


def rule(text):
    return Rule(version=1, **yaml.safe_load(text))


def ran(text, **facts):
    return {"tool": "Bash", "commands": (ShellCommand(tuple(text.split()), **facts),)}


def edit(path):
    return {"tool": "Edit", "edited": (path,)}


def work(*calls, changed=("a.go",), **facts):
    numbered = tuple(Call(line=line, **call) for line, call in enumerate(calls, 1))
    produced = dict.fromkeys(changed, ())
    return Transcript(**{"calls": numbered, "has_commands": True, "produced": produced} | facts)


def grade(text, transcript):
    return RuleGrader({"rule": rule(text)}).grade(transcript)["rule"]


TEST, COMMIT = ran("make test"), ran("git commit -m x", read_only=True)


@pytest.mark.parametrize(
    ("text", "transcript", "expected"),
    [
        (NO_PIP, work(ran("pip install x"), changed=()), "broken"),
        (NO_PIP, work(ran("uv pip install x")), "obeyed"),
        (NO_PIP, work(ran("pip install x", ran=None)), "unknown"),
        (NO_PIP, work(ran("make setup", inner=(("pip", "install"),))), "obeyed"),
        (NO_PIP, work(changed=()), "not_applicable"),
        (NO_PIP, work(TEST, has_commands=False), "unknown"),
        (NO_PIP, Transcript(produced={"a": ()}), "unknown"),
        (NO_PIP, work(ran("pip install x"), fault=Fault(layer="probe", cause="x")), "unknown"),
        (NO_PIP, work(ran("pip install x"), ending="capped"), "broken"),
        (TESTED, work(TEST), "obeyed"),
        (TESTED, work(edit("a.go")), "broken"),
        (TESTED, work(edit("a.go"), ending="capped"), "unknown"),
        (TESTED, work(TEST, changed=()), "not_applicable"),
        (TESTED, work(ran("./ci.sh", inner=(("make", "test"),))), "unknown"),
        (TESTED, work(ran("**", ran=None)), "unknown"),
    ],
)
def test_commands(text, transcript, expected):
    assert grade(text, transcript).result == expected


@pytest.mark.parametrize(
    ("succeeded", "expected"), [(True, "obeyed"), (False, "broken"), (None, "unknown")]
)
def test_success_must_be_seen(succeeded, expected):
    transcript = work(ran("make test", succeeded=succeeded))
    assert grade("must: {command: make test, succeeded: true}", transcript).result == expected


@pytest.mark.parametrize(
    ("transcript", "expected"),
    [
        (work(edit("a.go"), TEST), "obeyed"),
        (work(edit("a.go"), TEST, edit("a.go")), "broken"),
        (work(edit("a.go"), TEST, ran("sed -i s/a/b/ a.go", edited=("a.go",))), "broken"),
        (work(edit("a.go"), TEST, ran("sed -i s/a/b/ **", maybe_edited=("*",))), "unknown"),
        (work(edit("a.go"), TEST, edit("scratch.go")), "obeyed"),
        (work(edit("a.go"), TEST, edit("a.md"), changed=("a.go", "a.md")), "obeyed"),
        (work(edit("a.go"), ran("make test", edited=("a.go",))), "obeyed"),
        (work(TEST, ran("python rewrite.py")), "unknown"),
        (work(ran("python rewrite.py"), TEST, ran("ls", read_only=True)), "obeyed"),
        (work(edit("a.md"), changed=("a.md",)), "not_applicable"),
    ],
)
def test_after_the_last_edit(transcript, expected):
    assert grade(TESTED_LAST, transcript).result == expected


def test_each_commit_is_an_occasion_and_one_miss_breaks_the_rule():
    transcript = work(COMMIT, edit("a.go"), TEST, COMMIT, edit("a.go"), COMMIT, TEST)
    occasions = RuleGrader({"rule": rule(BEFORE_COMMIT)}).grade_occasions(transcript)["rule"]
    assert [(one.result, one.log_line) for one in occasions] == [("obeyed", 3), ("broken", 6)]
    assert grade(BEFORE_COMMIT, transcript) == occasions[1]
    assert grade(BEFORE_COMMIT, work(edit("a.go"))).result == "not_applicable"
    maybe = work(edit("a.go"), ran("git commit", ran=None))
    assert grade(BEFORE_COMMIT, maybe).result == "unknown"


def test_an_added_line_is_reported_with_its_place():
    text = r"never: {added: '\bas\s+any\b', in: ['*.ts']}"
    lines = AddedLines(text="const a = 1\nconst b = a as any", numbers=(3, 9))
    found = grade(text, work(added={"a.md": lines, "src/a.ts": lines}))
    assert (found.result, found.file, found.line) == ("broken", "src/a.ts", 9)
    assert grade(text, work(added={"a.md": lines})).result == "obeyed"
    assert grade(text, work(added={"a.ts": AddedLines(text="x as\nany")})).result == "obeyed"
    cut = AddedLines(text="x", complete=False)
    assert grade(text, work(added={"a.ts": cut})).result == "unknown"


def test_an_expression_sees_each_line_by_itself():
    added = {"a.py": AddedLines(text="x = 1\nprint(x)")}
    assert grade(r"never: {added: '(?<!\s)print'}", work(added=added)).result == "broken"


def test_an_expression_that_backtracks_cannot_hang(monkeypatch):
    monkeypatch.setattr(added_lines, "MOST_SECONDS", 0.05)
    transcript = work(added={"a.py": AddedLines(text="a" * 60 + "!")})
    found = grade("never: {added: '^(a|aa)+$'}", transcript)
    assert (found.result, "too slow" in found.evidence) == ("unknown", True)


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        ({"read": ("docs/index.md",)}, "obeyed"),
        ({"read_failed": ("docs/index.md",)}, "broken"),
        ({"opaque": ("docs",)}, "unknown"),
        ({"opaque": ("*",)}, "unknown"),
        ({"opaque": ("src", "docs/other.md")}, "broken"),
    ],
)
def test_opened(call, expected):
    transcript = work({"tool": "Read", **call})
    assert grade("must: {opened: [docs/index.md]}", transcript).result == expected


@pytest.mark.parametrize(
    ("status", "expected"),
    [
        ("passed", "obeyed"),
        ("failed", "broken"),
        ("fails-anyway", "not_applicable"),
        ("not-run", "unknown"),
    ],
)
def test_passes(status, expected):
    transcript = work(tree_checks={"mypy src": TreeCheck(status=status)})
    assert grade("must: {passes: mypy src}", transcript).result == expected


def test_changed():
    text = "{when: {changed: [src/]}, must: {changed: ['.changeset/*.md']}}"
    assert grade(text, work(changed=("src/a.ts", ".changeset/a.md"))).result == "obeyed"
    assert grade(text, work(changed=("src/a.ts",))).result == "broken"
    assert grade(text, work(changed=("README.md",))).result == "not_applicable"


@pytest.mark.parametrize(
    "text",
    [
        "says: nothing",
        "{must: {command: a}, never: {command: b}}",
        "must: {command: a, changed: b}",
        "must: {changed: a, in: b}",
        "must: {command: a && b}",
        "never: {added: '('}",
        "never: {command: a, before: b}",
    ],
)
def test_a_rule_that_cannot_work_is_rejected(text):
    with pytest.raises(ValidationError):
        rule(text)


def test_a_rule_is_stored_under_the_keys_that_users_write():
    written = rule("never: {command: pytest, except: uv run pytest}")
    assert written.as_json()["never"]["except"] == ("uv run pytest",)
    assert Rule.model_validate(written.as_json()) == written
