"""Instructions that do not reach an agent: by encoding, by size, or by not being committed."""

from pathlib import Path

import pytest

from headwater_gate.audit.checkout import Checkout
from headwater_gate.audit.checks import Audit
from headwater_gate.audit.staged import StagedCheckout
from headwater_gate.base.git import Repo
from tests.audit.test_checks import SKILL, findings, skill

LONG = ("x" * 31 + "\n") * 2000
CODEX = ".codex/config.toml"
CODEX_SKILL, GEMINI_SKILL = (SKILL.replace("claude", home) for home in ("agents", "gemini"))
BOM = "\ufeff"


@pytest.mark.parametrize(
    "settings, line",
    [
        ("", 1025),
        ("project_doc_max_bytes = 49_152", 1537),
        (f"{BOM}project_doc_max_bytes = 1024\r\n", 33),
        ("project_doc_max_bytes = 0", 1),
        ("# project_doc_max_bytes = 99999", 1025),
        ("[other]\nproject_doc_max_bytes = 99999", 1025),
        ("project_doc_max_bytes = 64000", None),
    ],
)
def test_codex_is_checked_by_its_own_settings_even_outside_the_gate(project, settings, line):
    expected = [("cut-short", "AGENTS.md", line)] if line else []
    assert findings(project, {"AGENTS.md": LONG, CODEX: settings}, "claude") == expected


def test_a_skill_with_settings_for_codex_shows_that_codex_is_used(project):
    files = {"AGENTS.md": LONG, ".agents/skills/one/agents/openai.yaml": "interface: {}"}
    assert findings(project, files, "claude") == [("cut-short", "AGENTS.md", 1025)]


def test_a_cli_that_nothing_configures_gets_a_note_and_no_finding(project):
    project.write({"AGENTS.md": LONG, ".gemini/styleguide.md": "For the review bot."})
    assert "loses the last 31,232 bytes" in project.gate("audit").stdout


@pytest.mark.parametrize("settings", [CODEX, ".gemini/settings.json"])
def test_a_configured_cli_that_gets_nothing_needs_no_gate(project, settings):
    found = findings(project, {"CLAUDE.md": "Rules.", settings: ""})
    assert found == [("never-loaded", "CLAUDE.md", 1)]


@pytest.mark.parametrize(
    "path, content, line",
    [
        ("AGENTS.md", "Rules.\r\n".encode("utf-16"), 1),
        ("AGENTS.md", "Rules.".encode("utf-16-be"), 1),
        ("AGENTS.md", "Rules.\nCafé.".encode("cp1252"), 2),
        ("AGENTS.md", f"{BOM}Café.\r\n", None),
        (".mcp.json", "{}".encode("utf-16"), 1),
        (".mcp.json", f"{BOM}{{}}", None),
        (".gemini/settings.json", f"{BOM}{{}}", 1),
        (SKILL, skill().encode("utf-16"), 1),
        (SKILL, BOM + skill().replace("\n", "\r\n"), None),
        (CODEX_SKILL, BOM + skill(), 1),
        (CODEX_SKILL, skill().replace("\n", "\r\n"), None),
        (GEMINI_SKILL, skill().encode("utf-16"), None),
        ("GEMINI.md", f"{BOM}@docs/guide.md\n", 1),
        ("GEMINI.md", f"{BOM}\n@docs/guide.md\n", None),
        ("CLAUDE.md", f"{BOM}@docs/guide.md\n", None),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_each_way_of_saving_a_file(project, path, content, line):
    assert findings(project, {path: content}) == ([("bad-encoding", path, line)] if line else [])


@pytest.mark.parametrize(
    "path, text",
    [
        ("CLAUDE.md", "AGENTS.md"),
        ("CLAUDE.md", "./AGENTS.md\r\n"),
        (".github/copilot-instructions.md", "../AGENTS.md"),
        (".claude/skills", "../.agents/skills"),
        (".claude/skills/deploy", "../../.agents/skills/deploy"),
    ],
)
def test_a_link_that_became_a_file(project, path, text):
    files = {"AGENTS.md": "Rules.", CODEX_SKILL: skill(), path: text}
    assert findings(project, files) == [("link-as-text", path, 1)]


def test_settings_with_a_byte_order_mark_are_lost_to_copilot_alone(project):
    files = {".mcp.json": f"{BOM}{{}}"}
    assert findings(project, files, "claude") == []
    assert findings(project, files, "copilot") == [("bad-encoding", ".mcp.json", 1)]


def audited(checkout):
    audit = Audit(checkout, checkout.gate())
    return audit.findings(), audit.loads, audit.files


def test_the_index_is_checked_like_a_clean_working_tree_whatever_happens_to_that(project):
    files = {
        "probes/gate.yml": "format: 1\nversion: 1\ncorpus: ['*.md']\nagents: {a: {kind: codex}}\n",
        "AGENTS.md": f"{BOM}[a](docs/a.md) [b](gone.md) [c](lib/c.md) [d](.)\r\n{LONG}",
        "docs/a.md": "[TODO: write]",
        "big.md": LONG * 20,
        "CLAUDE.md": Path("AGENTS.md"),
        "GEMINI.md": Path("GEMINI.md"),
        "out.md": Path("../outside.md"),
        ".claude/skills": Path("../.agents/skills"),
        CODEX_SKILL: skill(description=""),
    }
    head = project.commit(files)
    project.git("update-index", "--add", "--cacheinfo", f"160000,{head},lib")
    (project.root / "lib").mkdir()
    repo = Repo.find(project.root)
    clean = audited(Checkout(repo))
    assert len(clean[0]) >= 7
    project.write(dict.fromkeys(files) | {"web/AGENTS.md": "[a](b.md)", "probes/gate.yml": "["})
    project.git("add", "-N", "web/AGENTS.md")
    assert audited(StagedCheckout(repo)) == clean


def test_as_a_hook_it_misses_a_file_that_was_never_added(project):
    project.commit({"AGENTS.md": "[a](docs/a.md)"})
    project.write({"docs/a.md": "A."})
    project.gate("audit")
    as_hook = project.gate("audit", code=1, env={"GIT_INDEX_FILE": ".git/index"})
    assert "git add :/docs/a.md" in as_hook.stdout
