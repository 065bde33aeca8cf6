import json
from pathlib import Path

import jsonschema
import pytest
import yaml

from headwater_gate.audit.checkout import Checkout
from headwater_gate.audit.checks import Audit
from headwater_gate.audit.staged import StagedCheckout
from headwater_gate.base.errors import BadInput
from headwater_gate.base.git import Repo
from headwater_gate.models.transcript import AddedLines, Call, Fixture, ShellCommand, Transcript
from headwater_gate.onboarding.doctor import check_probes
from headwater_gate.plan.planner import make_plan
from headwater_gate.probe_files.check_rules import check_rules
from headwater_gate.probe_files.load import (
    RulesSource,
    load_rules,
    load_rules_at,
    load_rules_file,
    load_shelf_at,
)
from headwater_gate.probe_files.write import add_rules, write_fixture
from tests.support.sample_probes import SAMPLE_FILES, deleted

ROOT = Path(__file__).parents[2]
PATH = "probes/rules.yml"
RULES = """\
format: 1
rules:
  no-any:  # Ours.
    version: 1
    says: Read docs/a.md.
    never: {added: '\\bas any\\b', in: ["*.ts"]}
    examples:
      obeys: [a as number]
"""


def test_rules_load_from_anywhere_without_a_gate_yml(project):
    commit = project.commit({"probes/Rules.yaml": "\ufeff" + RULES.replace("\n", "\r\n")})
    rules = RulesSource(text=RULES).parse()
    assert rules["no-any"].never.files == ("*.ts",)
    assert load_rules(project.root) == rules
    assert load_rules_at(Repo.find(project.root), commit) == rules
    assert load_rules_file(project.root / "probes/Rules.yaml") == rules
    commit = project.commit(SAMPLE_FILES)
    assert load_shelf_at(Repo.find(project.root), commit).rules == rules
    with pytest.raises(BadInput, match="cannot read this file"):
        load_rules_file(project.root / "missing.yml")


@pytest.mark.parametrize(
    "old, new, line, words",
    [
        ("never:", "nevr:", 6, "did you mean `never`?"),
        ("in:", "inn:", 6, "did you mean `in`?"),
        ("obeys:", "obey:", 8, "did you mean `obeys`?"),
        ("    version: 1\n", "", 3, "lacks the key `version`"),
        ("'\\bas any\\b'", '"\\bas any\\b"', 6, "single quotes"),
        ("any\\b'", "any('", 6, "not a regular expression"),
        ("*.ts", "./src", 6, "write `/src`"),
        ('["*.ts"]', "[3]", 6, "put it in quotes"),
        ("added: '\\bas any\\b', in: [\"*.ts\"]", "passes: tsc", 7, "remove `examples`"),
        ("number]\n", "number]\n  no-any: {}\n", 9, "duplicate key `no-any`, first on line 3"),
        ("format: 1", "format: 2", None, "upgrade"),
    ],
)
def test_an_error_gives_the_line_and_the_fix(old, new, line, words):
    with pytest.raises(BadInput) as raised:
        RulesSource(text=RULES.replace(old, new)).parse()
    assert raised.value.line == line
    assert words in str(raised.value)


@pytest.mark.parametrize("command", ["bash -c make", "make > log", "cd a&&make", "pytest $FILE"])
def test_a_command_that_no_agent_could_match_is_an_error(command):
    text = f"format: 1\nrules:\n  a:\n    version: 1\n    must:\n      command: {command}\n"
    with pytest.raises(BadInput, match=r"rules\.yml:6: .* would never match"):
        RulesSource(text=text).parse()


def test_drafted_rules_always_load(project):
    project.commit({"AGENTS.md": "- Never use `sudo`.\n- Never run `git push --force`.\n"})
    project.gate("rules", "draft", "--write")
    assert "Never run `git push --force`." in [
        one.says for one in load_rules(project.root).values()
    ]


@pytest.mark.parametrize("start", [None, "format: 1\nrules:\n", RULES.replace("\n", "\r\n")])
def test_added_rules_leave_what_was_there(tmp_path, start):
    if start:
        (tmp_path / "probes").mkdir()
        (tmp_path / PATH).write_bytes(start.encode())
    rule = RulesSource(text=RULES).parse()["no-any"]
    assert add_rules(tmp_path, {"new": rule}) == PATH
    assert load_rules(tmp_path)["new"] == rule
    assert (tmp_path / PATH).read_bytes().decode().startswith(start or "format: 1")
    with pytest.raises(BadInput, match="already a rule `new`"):
        add_rules(tmp_path, {"new": rule})


@pytest.mark.parametrize("page", ["docs/reference/rules.md", "docs/guide/rules.md"])
def test_the_manual_s_rules_fit_the_schema_and_their_own_examples(page):
    text = (ROOT / page).read_text().partition("```yaml\n")[2].partition("```")[0]
    schema = json.loads((ROOT / "schemas/rules.schema.json").read_text())
    jsonschema.validate(yaml.safe_load(text), schema)
    source = RulesSource(text=text)
    assert check_rules(source.parse(), source) == []


def test_a_wrong_example_stops_plan_doctor_and_validate(project):
    files = SAMPLE_FILES | {PATH: RULES.replace("as number", "as any")}
    project.commit({path: files[path] for path in files.keys() - deleted("probes/fix/")})
    repo = Repo.find(project.root)
    [error] = [one for one in make_plan(repo, "smoke").errors if one.code == "invalid-rule"]
    assert f"{PATH}:8" in error.text
    assert [check.status for check in check_probes(repo)] == ["ok", "fail"]
    [row] = project.gate_json("validate", "no-any", code=1)["rules"]
    assert (row["status"], f"{PATH}:8" in row["reason"]) == ("gone-bad", True)
    assert [row["rule"] for row in project.gate_json("list")["rules"]] == ["no-any"]


def test_the_audit_notes_a_sentence_that_is_gone_without_failing(project):
    project.commit({"AGENTS.md": "- Read\n  `docs/a.md`\n", "docs/a.md": "", PATH: RULES})
    project.write({"AGENTS.md": "Be brief.\n"})
    repo = Repo.find(project.root)
    assert Audit(StagedCheckout(repo), None).notes() == []
    [note] = Audit(Checkout(repo), None).notes()
    assert (note.code, note.line) == ("sentence-gone", 5)
    assert "sentence-gone" in project.gate("audit").stdout


def test_a_fixture_keeps_nothing_that_only_rules_need(project):
    project.write(SAMPLE_FILES)
    call = Call(line=1, tool="Bash", commands=(ShellCommand(words=("private",)),))
    added = {"a.py": AddedLines(text="private")}
    transcript = Transcript(calls=(call,), has_commands=True, added=added)
    path = write_fixture(
        project.root, "find", "new", Fixture(verdict="fail", transcript=transcript)
    )
    text = (project.root / path).read_text()
    assert not [key for key in ("private", "commands", "added", "tree_checks") if key in text]
