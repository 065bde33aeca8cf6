import json
import re
from pathlib import Path

import pytest

from headwater_gate.audit.checks import audit
from headwater_gate.base.git import Repo
from headwater_gate.models.config import GateConfig

CODE = {
    "src/app/view.ts": "",
    "src/app/core.py": "",
    "docs/guide.md": "",
    ".gitignore": "build/\n*.local.md\n",
}
SKILL = ".claude/skills/deploy/SKILL.md"


def skill(name="deploy", description="Ships it.", body=""):
    return f"---\nname: {name}\ndescription: {description}\n---\n{body}"


def findings(project, files, agent=None):
    project.write(CODE | files)
    corpus = ["AGENTS.md", "CLAUDE.md", "GEMINI.md", ".claude/", ".agents/"]
    agents = {kind: {"kind": kind} for kind in (agent or "").split()}
    gate = agent and GateConfig(format=1, version=1, corpus=corpus, agents=agents)
    found = audit(Repo.find(project.root), gate)
    assert all(finding.fix for finding in found)
    return [(finding.code, finding.file, finding.line) for finding in found]


FAULTS = {
    "[a](docs/gone.md)": "broken-link",
    "[a](/docs/gone.md#top)": "broken-link",
    "[a](docs/Guide.md)": "broken-link",
    "![a](<docs/a b.png>)": "broken-link",
    "@docs/gone.md": "broken-import",
    "The rules are in `src/app/gone.py`.": "broken-path",
    "Routes live under `src/routes/`.": "broken-path",
    "See `src/app/gone.py:12`.": "broken-path",
    "Read `guides/testing.md` first.": "broken-path",
    "[TODO: describe the build]": "placeholder",
    "Welcome to {{PROJECT_NAME}}.": "placeholder",
    "Run <your test command here> first.": "placeholder",
    "TBD": "placeholder",
}
VALID = [
    "[a](docs/guide.md#x) [b](./docs/) [c](/docs/guide.md) [d](src/app/core.py:3) [e](#top)",
    "[a](https://example.com/a.md) [b](mailto:a@example.com) [c](url) [d](/pricing/a.html)",
    "[a](../../issues/new.md) [b]({{url}}.md) [c](build/report.html) [d](mdc:docs/guide.md)",
    "`[a](gone.md)` and <!-- [a](gone.md) -->",
    "```\n[a](gone.md) @gone.md `src/gone.py` [TODO: x]\n```",
    "    [a](gone.md)",
    "Ask @alice, use @types/node and @pytest.mark.slow, mail a@example.md. @CLAUDE.local.md",
    "`app/core.py`, `core.py`, `src/app/`, `src/**/*.py`, `src/<name>.py`, `src/app/core.py::f`",
    "`origin/main`, `text/plain`, `src/build/out.js`, `~/src/a.py`, `src/app/core.Parser`",
    "Create `docs/plan.md`.",
    "Never touch `src/old.py`.",
    "A handler (e.g. `src/app/users.py`) has one job.",
    "`src/app/my_feature.py` holds the feature.",
    "Examples:\n\n- `src/app/users.py`",
    'Leave no TODO behind, nor "[TODO: later]". Use `{{NAME}}` or ${{ SECRET }}.',
    "Example: [schema](prisma/schema.prisma)",
    "The harness (`../bench`) has `src/run.py`.",
    "Plugins load from `.claude/plugins/`, and start at `./index.ts`.",
    "`src/app/ComponentName/` imports `src/app/view.js`; see [it](./docs/guide).",
    "Title format: [Your summary]",
]


def test_each_fault_is_found_on_its_line(project):
    text = "".join(f"# Part\n\nFirst line\n{fault}\n\n" for fault in FAULTS)
    expected = [(name, "CLAUDE.md", 5 * at + 4) for at, name in enumerate(FAULTS.values())]
    assert findings(project, {"CLAUDE.md": text}) == expected
    as_windows_saves_it = "\ufeff" + text.replace("\n", "\r\n")
    assert findings(project, {"CLAUDE.md": as_windows_saves_it}) == expected


@pytest.mark.parametrize("text", VALID)
def test_valid_text_gives_no_finding(project, text):
    assert findings(project, {"CLAUDE.md": text}) == []


def test_a_path_may_be_meant_from_the_root_the_file_or_a_link_to_it(project):
    files = {
        "src/AGENTS.md": "[a](app/core.py) [b](docs/guide.md) `../docs/guide.md` [c](gone.md)",
        ".github/copilot-instructions.md": Path("../src/AGENTS.md"),
    }
    assert findings(project, files) == [("broken-link", "src/AGENTS.md", 1)]


def test_a_skill_may_speak_of_another_project_but_not_of_its_own_lost_files(project):
    body = "`src/routes/a.ts`, `deploy/a.md`\n\n`scripts/gone.sh`\n\n[a](references/gone.md)\n"
    files = {
        SKILL: skill(body=body),
        ".claude/skills/deploy/scripts/run.sh": "",
        ".claude/skills/deploy/templates/report.md": "[a](gone.md)",
    }
    assert findings(project, files) == [("broken-path", SKILL, 7), ("broken-link", SKILL, 9)]


def test_an_import_that_no_cli_inlines_may_be_meant_from_the_root(project):
    files = dict.fromkeys([".clinerules/a.md", "src/CLAUDE.md"], "@docs/guide.md")
    assert findings(project, files) == [("broken-import", "src/CLAUDE.md", 1)]


def test_submodules_and_sparse_checkouts_may_hold_the_file(project):
    head = project.commit(CODE | {"AGENTS.md": "[a](lib/a.md) [b](docs/guide.md)"})
    project.git("update-index", "--add", "--cacheinfo", f"160000,{head},lib")
    project.git("update-index", "--skip-worktree", "docs/guide.md")
    (project.root / "lib").mkdir()
    assert findings(project, {"docs/guide.md": None}) == []


def test_links_that_lead_nowhere_are_reported_and_never_read(project, tmp_path):
    (tmp_path / "outside.md").write_text("[TODO: secret]")
    links = {"AGENTS.md": "gone.md", "CLAUDE.md": "../outside.md", "GEMINI.md": "GEMINI.md"}
    found = findings(project, {name: Path(target) for name, target in links.items()})
    assert found == [("broken-link", name, 1) for name in links]


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        (skill(), []),
        (skill(description=">\n  Ships: it.\nargument-hint: [env]", body="Say [Your name]."), []),
        ("# Deploy\n", [1]),
        ("---\nname: deploy\n---\n", [1]),
        (skill(description=""), [3]),
        (skill(description='"Ships it.\ntools: [a'), [5]),
        ("\n" + skill(), [1]),
        (skill(description="[TODO: say what it does]"), [3]),
    ],
)
def test_skill_front_matter(project, text, lines):
    assert findings(project, {SKILL: text}) == [("invalid-skill", SKILL, line) for line in lines]


@pytest.mark.parametrize(
    ("text", "dropped_by"),
    [
        (skill(name="Ship It", description="x" * 1024), []),
        (skill(description="x" * 1025), ["copilot"]),
        (skill(name="x" * 65), ["codex", "copilot"]),
        (skill(description='Use when: told to "ship"'), ["copilot"]),
        (skill(description="Ships it.\nargument-hint: [env] [tag]"), ["copilot", "opencode"]),
        ("---\ndescription: Ships it.\n---\n", ["gemini", "opencode"]),
    ],
)
def test_what_a_cli_forgives_in_a_skill_is_no_fault(project, text, dropped_by):
    homes = {"claude": "claude", "agents": "codex", "github": "copilot"}
    homes |= {"gemini": "gemini", "opencode": "opencode"}
    paths = {f".{home}/skills/deploy/SKILL.md": cli for home, cli in homes.items()}
    # One at a time: a folder configures its CLI, which also loads the skills of others.
    dropping = [
        cli for path, cli in paths.items() if findings(project, dict.fromkeys(paths) | {path: text})
    ]
    assert sorted(dropping) == dropped_by
    in_claudes_folder = findings(project, dict.fromkeys(paths) | {SKILL: text}, "copilot")
    assert bool(in_claudes_folder) == ("copilot" in dropped_by)


@pytest.mark.parametrize(
    "server",
    [
        {},
        "npx",
        {"url": "https://example.com"},
        {"type": "http", "command": "a"},
        {"command": ["npx", "a"]},
        {"command": "npx", "args": "-y a"},
        {"command": "npx", "env": ["A=1"]},
    ],
)
def test_a_server_that_cannot_start(project, server):
    text = json.dumps({"mcpServers": {"bad": server, "good": {"command": "a"}}}, indent=2)
    assert findings(project, {".mcp.json": text}) == [("invalid-mcp", ".mcp.json", 3)]


@pytest.mark.parametrize(
    ("path", "text", "expected"),
    [
        (".mcp.json", '{"mcpServers": {"a": {"type": "http", "url": "${URL}"}}}', None),
        (".mcp.json", '{\n"mcpServers": {}\n"a": 1}', ("invalid-mcp", 3)),
        (".mcp.json", '{\n"servers": {"a": {"command": "a"}}}', ("invalid-mcp", 2)),
        (".mcp.json", '{"a": {"command": "a"}}', ("invalid-mcp", 1)),
        (".mcp.json", "[" * 100_000, ("invalid-mcp", 1)),
        (".vscode/mcp.json", '{/* a */ "servers": {"a": {"url": "http://a"},}, // b\n}', None),
        ("opencode.json", '{"mcp": {"a": {"command": ["a"]}, "b": {"enabled": false}}}', None),
        (".claude/settings.json", "{,}", ("invalid-settings", 1)),
        (".codex/config.toml", '\n[mcp_servers.a]\ncommand = ["a"]\n', ("invalid-mcp", 2)),
        (".codex/config.toml", "\nmodel = gpt\n", ("invalid-settings", 2)),
    ],
    ids=lambda value: str(value)[:30],
)
def test_each_cli_s_dialect(project, path, text, expected):
    assert findings(project, {path: text}) == (
        [(expected[0], path, expected[1])] if expected else []
    )


@pytest.mark.parametrize(
    ("agent", "files", "unseen"),
    [
        ("claude", {"AGENTS.md": "a"}, []),
        ("claude", {"AGENTS.md": "a", "CLAUDE.md": "b"}, ["AGENTS.md"]),
        ("claude", {"AGENTS.md": "a", "CLAUDE.md": "@AGENTS.md"}, []),
        ("claude", {"AGENTS.md": "a", "CLAUDE.md": "Read AGENTS.md."}, []),
        ("claude", {"AGENTS.md": "a", "CLAUDE.md": Path("AGENTS.md")}, []),
        ("claude", {"AGENTS.md": "See CLAUDE.md", "CLAUDE.md": "b"}, []),
        ("claude", {"AGENTS.md": "a", "CLAUDE.md": "b" * 1000}, []),
        ("claude codex", {"AGENTS.md": "a", "CLAUDE.md": "b"}, []),
        ("gemini codex", {"AGENTS.md": "a", "CLAUDE.md": "b"}, ["AGENTS.md"]),
        ("claude", {".claude/skills/deploy/skill.md": skill()}, [".claude/skills/deploy/skill.md"]),
        ("codex", {"CLAUDE.md": "a"}, ["CLAUDE.md"]),
        ("codex", {"AGENTS.md": "a", "CLAUDE.md": "b"}, []),
        ("gemini", {"AGENTS.md": "a"}, ["AGENTS.md"]),
        (
            "gemini",
            {"AGENTS.md": "a", ".gemini/settings.json": '{"context": {"fileName": ["AGENTS.md"]}}'},
            [],
        ),
        (None, {"GEMINI.md": "a"}, []),
        (None, {"agents.md": "a"}, ["agents.md"]),
    ],
)
def test_what_an_agent_never_loads(project, agent, files, unseen):
    assert findings(project, files, agent) == [("never-loaded", path, 1) for path in unseen]


def test_skills_and_nested_files_of_other_clis_are_listed_but_fail_nothing(project):
    gate = "format: 1\nversion: 1\ncorpus: ['*.md', .claude/]\nagents: {a: {kind: claude}}\n"
    project.write(
        {
            "probes/gate.yml": gate,
            "CLAUDE.md": "a",
            "web/AGENTS.md": "b",
            "api/AGENTS.md": "c",
            "api/CLAUDE.md": "@AGENTS.md",
            ".agents/skills/deploy/SKILL.md": skill(),
            ".agents/skills/linked/SKILL.md": skill("linked"),
            ".claude/skills/linked": Path("../../.agents/skills/linked"),
        }
    )
    listed = "Only other CLIs load .agents/skills/deploy/SKILL.md, web/AGENTS.md\n"
    assert listed in project.gate("audit").stdout


def test_the_line_at_which_codex_stops_reading(project):
    line = "x" * 31 + "\n"
    assert findings(project, {"AGENTS.md": line * 1024}, "codex") == []
    assert findings(project, {"AGENTS.md": line * 1030}, "codex") == [
        ("cut-short", "AGENTS.md", 1025)
    ]
    assert findings(project, {}, "claude") == []


def test_a_huge_file_is_reported_unread(project):
    assert findings(project, {"AGENTS.md": "[a](b.md)" * 200_000}) == [
        ("too-large", "AGENTS.md", 1)
    ]


def test_a_comment_silences_one_name_on_one_line_or_in_the_file(project):
    text = """[a](a.md) <!-- headwater-gate: ignore broken-link -->
[b](b.md)

<!-- headwater-gate: ignore placeholder, broken-link -->

[c](c.md)
[d](d.md) <!-- headwater-gate: ignore broken-path -->
[TODO: later]

<!-- headwater-gate: ignore-file placeholder -->
"""
    mcp = '{"//": "headwater-gate: ignore-file invalid-mcp", "mcpServers": {"a": {}}}'
    found = findings(project, {"AGENTS.md": text, ".mcp.json": mcp})
    assert found == [("broken-link", "AGENTS.md", 2), ("broken-link", "AGENTS.md", 7)]


def test_the_command_gives_findings_sizes_and_an_exit_code(project):
    project.write(CODE | {"CLAUDE.md": "@docs/a.md\n", "docs/a.md": "[g](old/guide.md)\n"})
    text = project.gate("audit", code=1, cwd="src").stdout
    assert "docs/a.md:1: broken-link" in text and "did you mean docs/guide.md?" in text
    assert "claude loads 29 bytes" in text
    gate = "format: 1\nversion: 1\ncorpus: [CLAUDE.md]\nagents: {a: {kind: claude}}\n"
    project.write({"probes/gate.yml": gate, "docs/a.md": "[g](../README.md)\n", "README.md": ""})
    files = {"CLAUDE.md": 11, "docs/a.md": 18}
    assert project.gate_json("audit") == {
        "notes": [],
        "findings": [],
        "corpus": ["CLAUDE.md", "docs/a.md"],
        "loaded": [{"agent": "claude", "bytes": 29, "files": files, "unseen": []}],
    }


def test_every_finding_is_in_the_manual():
    root = Path(__file__).parents[2]
    code = "".join(path.read_text("utf-8") for path in root.glob("headwater_gate/audit/*.py"))
    names = set(re.findall(r'(?:Finding\(\s*|code = |else )"([a-z-]+)"', code))
    listed = re.findall(
        r"^\| `([a-z-]+)`", (root / "docs/reference/audit.md").read_text("utf-8"), re.M
    )
    assert names == set(listed)
