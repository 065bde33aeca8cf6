"""The manual's commands and code run, and its links and names are true."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from typing import get_args

import pytest
import yaml

import headwater_gate
from headwater_gate.cli.main import COMMANDS
from headwater_gate.onboarding.demo_repository import AGENT, make_sample
from headwater_gate.plan.problems import ErrorCode, WarningCode
from tests.support.repos import Project

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
OTHER_PAGES = [ROOT / name for name in ("AGENTS.md", "CHANGELOG.md", "CONTRIBUTING.md")]


def fenced(language):
    fence = re.compile(rf"^```{language}\n(.*?)^```", re.DOTALL | re.MULTILINE)
    return [block for page in PAGES for block in fence.findall(page.read_text())]


@pytest.fixture
def reader(tmp_path):
    """A repository as the manual imagines it: a remote, and a branch that edits AGENTS.md."""
    project = Project(make_sample(tmp_path, "none").root)
    gate = yaml.safe_load((project.root / "probes/gate.yml").read_text())
    paid = {"agents": [AGENT], "trial_usd": 1, "budget_usd": 50, "max_probes": 2}
    gate["tiers"] = {
        "smoke": {"agents": ["reference", "noop"], "max_probes": 1},
        "campaign": paid,
        "pr": {**paid, "arms": ["present", "baseline"], "probes": ["pr-*"]},
    }
    project.write({"probes/gate.yml": yaml.safe_dump(gate)})
    project.gate("mine")
    probe = {"version": 1, "expect": {"form": "opened", "paths": ["docs/contract.md"]}}
    project.write({"probes/finds-contract/probe.yml": yaml.safe_dump(probe)})
    project.write({"probes/finds-contract/prompt.md": "Count the last line of the bill."})
    gate["tiers"]["campaign"] = {**paid, "probes": ["pr-*"]}
    project.commit({"probes/gate.yml": yaml.safe_dump(gate), "docs/contract.md": "# Contract\n"})
    project.git("clone", "--quiet", "--bare", ".", "../origin.git")
    project.git("remote", "add", "origin", "../origin.git")
    project.git("fetch", "--quiet")
    project.git("checkout", "--quiet", "-b", "change")
    project.commit({"AGENTS.md": (project.root / "AGENTS.md").read_text() + "\nBe brief.\n"})
    shutil.copy(
        ROOT / "tests/samples/agent-logs/claude/read-edit.jsonl", project.root / "session.jsonl"
    )
    return project


def test_every_command_and_program_in_the_manual_runs(reader):
    lines = [line for block in fenced("sh") for line in block.splitlines()]
    commands = [
        shlex.split(line, comments=True)[1:] for line in lines if line.startswith("headwater-gate ")
    ]
    assert len(commands) > 20
    for command in dict.fromkeys(map(tuple, commands)):
        reader.gate(*command)
    [program] = fenced("python")
    said = subprocess.check_output([sys.executable, "-c", program], cwd=reader.root, text=True)
    assert said == f"pass\ninconclusive 0\n{AGENT} baseline inconclusive\n"


def anchors(page):
    """The anchors that GitHub gives a page's headings."""
    prose = re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)
    headings = re.findall(r"^#+ (.+)$", prose, re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [*PAGES, *OTHER_PAGES], ids=lambda page: page.name)
def test_links_lead_to_a_file_and_a_heading(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.DOTALL)
    broken = []
    for link in re.findall(r"\]\((?!https?:)([^)]+)", prose):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    assert broken == []


def test_the_readme_links_to_every_page():
    readme = (ROOT / "README.md").read_text()
    paths = [page.relative_to(ROOT).as_posix() for page in PAGES[1:]]
    assert [path for path in paths if f"]({path})" not in readme] == []


def test_every_command_is_in_the_manual_and_has_help(project):
    manual = "".join(page.read_text() for page in PAGES)
    assert [name for name in COMMANDS if not re.search(rf"(`|gate ){name}\b", manual)] == []
    assert all(f"\n  {name} " in project.gate("--help").stdout for name in ("demo", "export"))


def test_every_verdict_and_plan_problem_has_its_row():
    grader = "".join(path.read_text() for path in ROOT.glob("headwater_gate/grade/*.py"))
    names = re.findall(r'(?:failed|refused)\(\s*"([a-z1-]+)"', grader)
    names += [*get_args(ErrorCode), *get_args(WarningCode)]
    page = (ROOT / "docs/reference/reasons.md").read_text()
    assert len(names) > 30 and [name for name in names if f"| `{name}` |" not in page] == []


def test_the_api_is_what_all_names():
    assert all(callable(getattr(headwater_gate, name)) for name in headwater_gate.__all__)
    with pytest.raises(AttributeError):
        headwater_gate.make_plan  # noqa: B018
