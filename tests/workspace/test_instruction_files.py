from pathlib import Path

import pytest

from headwater_gate.base.errors import BadInput
from headwater_gate.base.git import SYMLINK, Repo
from headwater_gate.workspace.instruction_files import (
    commit_source,
    read_instruction_files,
    working_source,
)
from headwater_gate.workspace.trees import File


def instruction_files(project, *patterns):
    return read_instruction_files(working_source(Repo.find(project.root)), patterns)


def test_present_is_the_working_tree_and_baseline_the_commit(project):
    commit = project.commit({"AGENTS.md": "old", ".gitignore": "CLAUDE.local.md"})
    project.write({"AGENTS.md": "new", "CLAUDE.md": "untracked", "CLAUDE.local.md": "personal"})
    project.write({"probes/x/prompt.md": "on the shelf"})
    assert instruction_files(project, "*.md").files == {
        "AGENTS.md": File(b"new"),
        "CLAUDE.md": File(b"untracked"),
    }
    source = commit_source(Repo.find(project.root), commit)
    assert read_instruction_files(source, ("*.md",)).files == {"AGENTS.md": File(b"old")}


def test_a_link_stays_a_link_only_between_instruction_files(project):
    project.commit(
        {
            "AGENTS.md": Path("README.md"),
            "CLAUDE.md": Path("AGENTS.md"),
            "README.md": "today",
            ".claude/skills": Path("../src/skills"),
            "src/skills/a/SKILL.md": "skill",
        }
    )
    assert instruction_files(project, "AGENTS.md", "CLAUDE.md", ".claude/").files == {
        "AGENTS.md": File(b"today"),
        "CLAUDE.md": File(b"AGENTS.md", SYMLINK),
        ".claude/skills/a/SKILL.md": File(b"skill"),
    }


@pytest.mark.parametrize("target", ["../private.md", "/private.md", "probes/x/probe.yml", "probes"])
def test_a_link_out_of_the_repository_or_into_the_probes_is_rejected(project, target):
    project.commit({"AGENTS.md": Path(target), "probes/x/probe.yml": ""})
    with pytest.raises(BadInput, match=r"AGENTS\.md: this instruction file links out"):
        instruction_files(project, "AGENTS.md")


def test_nested_instructions_wait_for_their_code(project):
    nested = ["web/AGENTS.md", "web/.claude/rules/a.md"]
    always = ["AGENTS.md", ".claude/rules/b.md", "guides/AGENTS.md", "web/guide.md"]
    project.commit(dict.fromkeys([*nested, *always, "web/app.js"], ""))
    found = instruction_files(project, "*.md")
    assert found.over(["main.py"]).keys() == set(always)
    assert found.over(["web/src/old.js"]).keys() == {*always, *nested}
