from pathlib import Path

import pytest

from headwater_gate.base.git import Repo
from headwater_gate.grade.grader import grade_transcript
from headwater_gate.mine.questions.opened import opened_probes
from headwater_gate.models.config import GateConfig

GATE = GateConfig(format=1, version=1, corpus=("AGENTS.md", "CLAUDE.md", ".claude/"))
FILES = dict.fromkeys(
    ["src/pay/tax.py", "src/a.py", "src/b.py", "src/c.py", "docs/money.md", "docs/a b.md"], ""
)


def mined(project, files, limit=None):
    commit = project.commit(FILES | files)
    return opened_probes(Repo.find(project.root), GATE, commit, limit)


@pytest.mark.parametrize(
    ("text", "code", "document"),
    [
        ("Before changing src/pay/tax.py, read docs/money.md.", "src/pay/tax.py", "docs/money.md"),
        ("- `src/pay/`: see [the rules](./docs/money.md#rounding)", "src/pay", "docs/money.md"),
        (
            "| Code | Guide |\n|-|-|\n| `src/pay/**/*.py` | `docs/a b.md` |",
            "src/pay",
            "docs/a b.md",
        ),
        ("\ufeff## In `src/pay`\r\n\r\nRead [this](docs/a%20b.md).\r\n", "src/pay", "docs/a b.md"),
    ],
)
def test_a_tie_becomes_a_probe_that_names_the_code_alone(project, text, code, document):
    [(probe, fixtures)] = mined(project, {"AGENTS.md": text})
    assert probe.expect.paths == (document,)
    assert f"`{code}`" in probe.prompts[0]
    assert Path(document).stem not in probe.prompts[0]
    assert probe.base == project.git("rev-parse", "HEAD")
    assert probe.source.startswith("AGENTS.md:")
    graded = [(f.verdict, grade_transcript(f.transcript, probe).verdict) for f in fixtures.values()]
    assert graded == [("pass", "pass"), ("fail", "fail")]


def test_a_nested_file_names_paths_from_its_own_folder(project):
    [(probe, _)] = mined(project, {"src/pay/AGENTS.md": "For tax.py see ../../docs/money.md"})
    assert ("`src/pay/tax.py`" in probe.prompts[0], probe.expect.paths) == (
        True,
        ("docs/money.md",),
    )


@pytest.mark.parametrize(
    "files",
    [
        {"AGENTS.md": "For src/a.py read docs/gone.md"},
        {"AGENTS.md": "For src/gone.py read docs/money.md"},
        {"AGENTS.md": "- src/a.py\n- docs/money.md"},
        {"AGENTS.md": "# src/a.py\n# Money\nRead docs/money.md"},
        {"AGENTS.md": "For src, read docs/money.md"},
        {"AGENTS.md": "```\nsrc/a.py docs/money.md\n```"},
        {"AGENTS.md": "For src/a.py, do not read docs/money.md"},
        {"AGENTS.md": "src/a.py, src/b.py, src/c.py, src/pay/ and docs/money.md exist"},
        {"AGENTS.md": "After changing src/a.py, add to CHANGELOG.md", "CHANGELOG.md": ""},
        {"AGENTS.md": "For src/a.py read link.md", "link.md": Path("docs/money.md")},
        {"AGENTS.md": "For src/a.py read probes/x/prompt.md", "probes/x/prompt.md": ""},
        {"README.md": "For src/a.py read docs/money.md"},
    ],
    ids=lambda files: next(iter(files.values())),
)
def test_no_tie_no_probe(project, files):
    assert mined(project, files) == []


@pytest.mark.parametrize(
    "files",
    [
        {"AGENTS.md": "For src/a.py read docs/money.md", "CLAUDE.md": "@docs/money.md"},
        {"AGENTS.md": "For src/pay/ read src/pay/CLAUDE.md", "src/pay/CLAUDE.md": "Rules"},
    ],
)
def test_a_document_that_an_agent_loads_unasked_is_no_probe(project, files):
    assert mined(project, files) == []


def test_any_document_tied_to_the_code_passes_and_the_limit_holds(project):
    text = "- src/a.py: docs/money.md\n- src/b.py: docs/money.md\n- src/a.py: `docs/a b.md`"
    [(probe, _)] = mined(project, {"AGENTS.md": text}, limit=1)
    assert probe.expect.paths == ("docs/a b.md", "docs/money.md")
