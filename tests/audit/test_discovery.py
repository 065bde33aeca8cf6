from pathlib import Path

import pytest

from headwater_gate.audit.checkout import Checkout
from headwater_gate.audit.discovery import USUAL, discover, members, once_held
from headwater_gate.base.git import Repo
from headwater_gate.base.patterns import matcher


def found_in(project, files):
    project.write(files)
    checkout = Checkout(Repo.find(project.root))
    found = discover(checkout, once_held(checkout))
    assert members(checkout, found.patterns) == found.files
    return found


def test_finds_the_files_of_every_agent(project):
    names = """AGENTS.md AGENTS.override.md CLAUDE.md GEMINI.md web/AGENTS.md tests/AGENTS.md
        tests/unit/CLAUDE.md examples/AGENTS.md src/app/AGENTS.md .claude/settings.json .mcp.json
        .claude/skills/a/SKILL.md .claude/skills/a/templates/x.md .agents/skills/a/SKILL.md
        web/.claude/skills/b/SKILL.md .codex/config.toml .gemini/settings.json opencode.json
        .opencode/agents/a.md .github/copilot-instructions.md .github/skills/a/SKILL.md
        .github/instructions/a.instructions.md .cursor/rules/a.mdc docs/.cursor/rules/a.mdc
        .cursorrules .windsurfrules .windsurf/rules/a.md .clinerules/a.md .vscode/mcp.json"""
    corpus = names.split()
    others = ["README.md", "docs/agents.md", ".github/workflows/ci.yml", ".vscode/settings.json"]
    assert found_in(project, dict.fromkeys(corpus + others, "")).files == sorted(corpus)


@pytest.mark.parametrize(
    "shipped",
    [
        "skills/client/SKILL.md",
        "app/.agents/skills/app/SKILL.md",
        "app/data/AGENTS.md",
        "app/templates/CLAUDE.md",
        "examples/shop/AGENTS.md",
        "examples/shop/.claude/skills/a/SKILL.md",
        "tests/fixtures/AGENTS.md",
        "tests/loader/.claude/settings.json",
        "pkg/testdata/a/.cursorrules",
        "vendor/lib/CLAUDE.md",
        "plugins/ours/.mcp.json",
        "probes/one/AGENTS.md",
    ],
)
def test_what_ships_or_is_test_data_stays_in_every_arm(project, shipped):
    product = ["app/__init__.py", "plugins/ours/.claude-plugin/plugin.json"]
    found = found_in(project, dict.fromkeys(["AGENTS.md", *product, shipped], ""))
    assert found.files == ["AGENTS.md"]


def test_names_of_older_and_later_commits_are_covered(project):
    project.commit({".windsurfrules": "old"})
    project.commit({".windsurfrules": None})
    found = found_in(project, {})
    assert found.patterns == [*USUAL, ".windsurfrules"]
    assert all(map(matcher(tuple(found.patterns)), ["AGENTS.md", "a/CLAUDE.md", ".cursorrules"]))


def test_links_and_imports_are_followed(project):
    files = {
        "CLAUDE.md": Path("ai/main.md"),
        "ai/main.md": "",
        "GEMINI.md": "@docs/[a].md\n",
        "docs/[a].md": "@b.md and `@c.md`\n",
        "docs/b.md": "@[a].md",
        "docs/c.md": "",
        ".claude": Path("ai/claude"),
        "ai/claude/skills/a/SKILL.md": "",
        "ai/claude/skills/a/run.py": "",
    }
    assert set(files).difference(found_in(project, files).files) == {"docs/c.md"}


def test_what_a_build_may_need_is_not_taken_in(project):
    needed = ["README.md", "cli/embedded.md", "package.json", "requirements.txt", "src/a.py"]
    files = {"CLAUDE.md": "".join(f"@{path}\n" for path in needed), "AGENTS.md": Path("README.md")}
    found = found_in(project, dict.fromkeys([*needed, "cli/main.go"], "") | files)
    assert found.files == ["AGENTS.md", "CLAUDE.md"]
    assert sorted(found.left_out) == ["README.md", "cli/embedded.md"]


def test_files_named_in_settings_are_instruction_files(project):
    files = {
        "opencode.jsonc": '{"instructions": ["./rules/*.md"], // ours\n}',
        ".gemini/settings.json": '{"context": {"fileName": "CONTEXT.md"}}',
        "rules/a.md": "",
        "CONTEXT.md": "",
    }
    assert found_in(project, files).files == sorted(files)


def test_linked_documents_are_candidates_only(project):
    text = "[a](docs/a%20b.md#top), `docs/c.rst`, [code](a.py), [gone](gone.md), [r](README.md)"
    others = dict.fromkeys(["docs/a b.md", "docs/c.rst", "a.py", "README.md"], "")
    found = found_in(project, {"AGENTS.md": text, **others})
    assert (found.files, found.candidates) == (["AGENTS.md"], ["docs/a b.md", "docs/c.rst"])
