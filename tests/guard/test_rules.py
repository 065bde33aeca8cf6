"""The guard, `bump` and `quarantine` treat a rule as a probe, and its examples as fixtures."""

import pytest

from headwater_gate.base.errors import BadInput
from headwater_gate.base.git import Repo
from headwater_gate.guard.bump import bump, quarantine
from headwater_gate.guard.check import check
from headwater_gate.guard.push import Push, check_pushes
from headwater_gate.obedience import added_lines
from headwater_gate.probe_files.load import load_shelf
from tests.support.sample_probes import INSTRUCTIONS_EDIT, SAMPLE_FILES, codes, staged

PATH = "probes/rules.yml"
RULES = """\
format: 1
rules:
  no-pip:
    version: 2  # raise with bump
    says: Use uv, never pip.
    never: {command: [pip install, pip download]}
    examples:
      breaks: [pip install rich]
      obeys: [uv sync, pip list]
  find:
    version: 1
    must: {opened: docs/a.md}
"""
NEW_RULE = "  new: {version: 1, never: {added: TODO}}\n"
WITHOUT_FIND = {PATH: RULES.partition("  find:")[0]}


def edited(old, new, version=2):
    assert old in RULES
    return {PATH: RULES.replace(old, new).replace("version: 2", f"version: {version}")}


WIDER, OTHER = ("pip download]", "pip download, pip wheel]"), ("pip download", "pipx install")
FLIPPING = ("pip download", "pip list")
RETIRED = ("    says:", "    quarantined: Unused.\n    says:")


@pytest.fixture
def rules_repo(project):
    project.commit(SAMPLE_FILES | {PATH: RULES})
    return project


@pytest.fixture
def local(rules_repo, tmp_path):
    rules_repo.git("clone", "-q", "--bare", ".", str(tmp_path / "origin"))
    rules_repo.git("remote", "add", "origin", str(tmp_path / "origin"))
    rules_repo.git("fetch", "-q", "origin")
    rules_repo.git("remote", "set-head", "origin", "main")
    return rules_repo


EDITS = {
    "says": (edited("never pip.", "not pip. # why") | INSTRUCTIONS_EDIT, []),
    "order": (edited("pip install, pip download", "pip  download, pip install"), []),
    "a default": (edited("download]}", "download], succeeded: false}"), []),
    "new example": (edited("uv sync", "uv sync, ls") | INSTRUCTIONS_EDIT, []),
    "new rule": ({PATH: RULES + NEW_RULE} | INSTRUCTIONS_EDIT, []),
    "other spelling": ({PATH: None, "probes/Rules.yaml": RULES.replace("\n", "\r\n")}, []),
    "bumped": (edited(*WIDER, 3), []),
    "wider": (edited(*WIDER), ["needs-bump"]),
    "never to must": (edited("must: {opened", "never: {opened"), ["needs-bump"]),
    "lost example": (edited("uv sync, ", ""), ["needs-bump"]),
    "retired": (edited(*RETIRED), ["needs-bump"]),
    "lowered": (edited("says", "says", 1), ["version-lowered"]),
    "flip": (edited(*FLIPPING, 3), ["wrong-example"]),
    "wrong new example": (edited("uv sync", "uv sync, pip install a"), ["wrong-example"]),
    "slow": ({PATH: RULES + NEW_RULE.replace("TODO", "'(a|aa)+$'")}, ["slow-expression"]),
    "mixed": (edited(*WIDER, 3) | INSTRUCTIONS_EDIT, ["mixed-with-corpus"]),
    "retired, mixed": (edited(*RETIRED, 3) | INSTRUCTIONS_EDIT, ["mixed-with-corpus"]),
    "deleted, mixed": (WITHOUT_FIND | INSTRUCTIONS_EDIT, ["rule-deleted", "mixed-with-corpus"]),
    "file deleted": ({PATH: None}, ["rule-deleted"] * 2),
    "broken": (edited("never:", "nevr:"), ["unreadable"]),
}


def test_each_edit_gives_its_findings(rules_repo, monkeypatch):
    monkeypatch.setattr(added_lines, "MOST_SECONDS", 0.05)
    found = {}
    for name, (files, _) in EDITS.items():
        found[name] = codes(staged(rules_repo, files))
        rules_repo.git("reset", "-q", "--hard")
    assert found == {name: expected for name, (_, expected) in EDITS.items()}


def test_bump_accepts_a_flipped_example_and_keeps_the_comments(rules_repo):
    flip, needs_bump = staged(rules_repo, edited(*FLIPPING))
    assert (flip.line, needs_bump.line) == (9, 6)
    assert "bump rule:no-pip" in needs_bump.fix
    assert "pip list" in str(bump(Repo.find(rules_repo.root), "no-pip"))
    assert staged(rules_repo, {}) == []
    assert "version: 3  # raise with bump" in (rules_repo.root / PATH).read_text()
    assert load_shelf(rules_repo.root).rules["no-pip"].examples.obeys == ("uv sync",)


def test_a_reverted_version_is_not_given_out_again(rules_repo):
    rules_repo.commit(edited(*WIDER, 3))
    rules_repo.git("revert", "--no-edit", "HEAD")
    assert codes(staged(rules_repo, edited(*WIDER, 3))) == []
    assert codes(staged(rules_repo, edited(*OTHER, 3))) == ["version-taken"]
    assert bump(Repo.find(rules_repo.root), "rule:no-pip").new == 4


def test_a_push_cannot_give_a_version_two_meanings(local):
    local.commit(edited(*WIDER, 3))
    local.git("push", "-q", "origin", "main")
    local.git("reset", "-q", "--hard", "HEAD~1")
    local.commit(edited(*OTHER, 3))
    assert codes(check_pushes(Repo.find(local.root), [Push("HEAD", "origin/main")])) != []
    local.commit(edited(*OTHER, 4))
    assert codes(check_pushes(Repo.find(local.root), [Push("HEAD", "origin/main")])) == []


def test_only_a_rule_that_was_never_published_may_be_deleted(local):
    local.commit({PATH: RULES + NEW_RULE})
    assert codes(staged(local, {PATH: RULES})) == []
    assert codes(staged(local, WITHOUT_FIND)) == ["rule-deleted"]


def test_a_branch_answers_only_for_the_rules_that_it_changed(rules_repo):
    rules_repo.git("branch", "topic")
    rules_repo.commit({PATH: edited(*WIDER, 3)[PATH] + NEW_RULE})
    rules_repo.git("checkout", "-q", "topic")
    rules_repo.commit(edited("never pip.", "not pip.") | INSTRUCTIONS_EDIT)
    assert check(Repo.find(rules_repo.root), "main") == []


def test_a_plain_id_names_the_probe_if_a_rule_has_it_too(rules_repo):
    repo = Repo.find(rules_repo.root)
    assert str(bump(repo, "find")) == "probe find: version 2 -> 3"
    retired = quarantine(repo, "rule:find", "Unused.")
    assert str(retired) == "rule find is in quarantine: version 1 -> 2"
    assert staged(rules_repo, {}) == []
    quarantine(repo, "rule:find", None)
    assert (rules_repo.root / PATH).read_text() == RULES.replace("version: 1", "version: 3")
    with pytest.raises(BadInput, match="did you mean `no-pip`"):
        bump(repo, "nopip")
