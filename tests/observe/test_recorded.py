"""What each real CLI saved of one scripted conversation. See tests/support/saved_logs.py."""

import json
import sqlite3

import pytest

from headwater_gate.agents.log import read_log
from headwater_gate.base.git import Repo
from headwater_gate.observe.observer import observe
from tests.support.saved_logs import MODELS, lay_out_sample, record
from tests.support.tools import need

RULES = {
    "tests": {
        "says": "Run `make test` before every commit.",
        "must": {"command": "make test", "after": "last-edit", "before": "git commit"},
    },
    "lint": {"must": {"command": "make lint", "succeeded": True}},
    "no-pip": {"never": {"command": "pip install"}},
    "no-print": {"never": {"added": r"print\("}},
    "no-return": {"never": {"added": "return"}},
    "reads": {"must": {"opened": "docs/prices.md"}},
    "typed": {"must": {"passes": "mypy src"}},
}
HOMES = {
    "claude": ("CLAUDE_CONFIG_DIR", ".claude"),
    "codex": ("CODEX_HOME", ".codex"),
    "gemini": ("GEMINI_CLI_HOME", "."),
    "opencode": ("XDG_DATA_HOME", ".local/share"),
}
each_cli = pytest.mark.parametrize("kind", MODELS)


def results(findings):
    return {rule.name: [one.result.obedience for one in rule.observed] for rule in findings.rules}


def files_of(home):
    """The conversation's file, and then its subagent's."""
    files = sorted(home.rglob("*.jsonl"), key=lambda file: "MAINTASK" not in file.read_text())
    return files or list(home.rglob("*.db"))


def contents(home):
    return {file: file.read_bytes() for file in home.rglob("*") if file.is_file()}


@each_cli
def test_every_cli_s_conversation_gets_the_same_results(kind, developer):
    lay_out_sample(kind, developer.home, developer.project.root)
    before = contents(developer.home)
    variable, folder = HOMES[kind]
    environ = {"HOME": str(developer.home / "empty"), variable: str(developer.home / folder)}
    findings = developer.observe(RULES, environ)
    assert (findings.conversations, findings.skipped) == ({kind: 1}, [])
    assert results(findings) == {
        "tests": ["obeyed", "broken"],
        "lint": ["broken"],
        "no-pip": ["broken"],
        "no-print": ["broken"],
        # That line was only kept, but `echo >>` added one that the log does not hold.
        "no-return": ["unknown"],
        "reads": ["obeyed"],
        "typed": ["unknown"],
    }
    assert findings.documents == {"docs/prices.md": 1, "docs/releases.md": 0}
    assert contents(developer.home) == before


@each_cli
def test_a_subagent_whose_record_is_gone_may_have_done_anything(kind, developer):
    lay_out_sample(kind, developer.home, developer.project.root)
    files = files_of(developer.home)
    if kind == "opencode":
        with sqlite3.connect(files[0]) as database:
            database.execute("DELETE FROM session WHERE parent_id IS NOT NULL")
    else:
        files[1].unlink()
    found = results(developer.observe(RULES))
    assert found["no-pip"] == found["reads"] == ["unknown"]
    assert found["tests"] == ["obeyed", "broken"]


@each_cli
def test_another_repository_s_conversation_is_passed_over(kind, developer):
    lay_out_sample(kind, developer.home, f"{developer.project.root}-other")
    findings = developer.observe(RULES)
    assert (findings.conversations, findings.skipped) == ({}, [])


@each_cli
def test_a_saved_file_can_be_read_as_a_log(kind, developer):
    lay_out_sample(kind, developer.home, developer.project.root)
    transcript = read_log(kind, files_of(developer.home)[0])
    assert (transcript.ending, transcript.answer.line) == ("completed", "PROSE-MARK")
    assert "docs/prices.md" in {path for call in transcript.calls for path in call.read}


@pytest.mark.parametrize("kind", ["claude", "codex", "gemini"])
def test_no_beginning_of_a_file_is_accused_of_what_it_has_yet_to_do(kind, developer):
    lay_out_sample(kind, developer.home, developer.project.root)
    file = files_of(developer.home)[0]
    whole = file.read_bytes()
    rule = {"must": {"command": "make docs"}}
    assert developer.results(rule) == ["broken"]
    for length in (whole.index(b"make lint"), whole.index(b"\n", whole.index(b" second")) + 1):
        file.write_bytes(whole[:length])
        assert developer.results(rule) == ["unknown"]


def test_a_codex_fork_does_not_count_its_parent_s_work_again(developer):
    lay_out_sample("codex", developer.home, developer.project.root)
    parent = files_of(developer.home)[0]
    meta = json.loads(parent.read_text().partition("\n")[0])
    meta["payload"] |= {"forked_from_id": meta["payload"]["id"], "id": "fork"}
    meta["payload"]["timestamp"] = "2099-01-01T00:00:00Z"
    parent.with_name("rollout-fork.jsonl").write_text(f"{json.dumps(meta)}\n{parent.read_text()}")
    assert results(developer.observe(RULES))["tests"] == ["obeyed", "broken", "not_applicable"]


def test_grade_and_fixture_add_take_a_saved_file(developer):
    project = developer.project
    lay_out_sample("claude", developer.home, project.root)
    probe = {"version": 1, "expect": {"form": "opened", "paths": ["docs/prices.md"]}}
    gate = {"format": 1, "version": 1, "corpus": ["CLAUDE.md"]}
    project.write({"probes/gate.yml": json.dumps(gate), "probes/p/probe.yml": json.dumps(probe)})
    project.write({"probes/p/prompt.md": "What does it cost?\n"})
    log = ("--agent", "claude", "--log", files_of(developer.home)[0])
    assert project.gate_json("grade", "--probe", "p", *log)["trials"][0]["verdict"] == "pass"
    assert ": pass" in project.gate("fixture", "add", "p", "--name", "saved", *log).stdout


def test_the_installed_claude_code_still_saves_what_we_read(tmp_path):
    need("claude")
    need("unshare")
    project, home = record("claude", tmp_path)
    findings = observe(Repo.find(project.root), {"HOME": str(home)})
    assert findings.rules_are_drafted
    assert sorted(rule.with_sentence for rule in findings.rules) == [(0, 1), (1, 1)]
