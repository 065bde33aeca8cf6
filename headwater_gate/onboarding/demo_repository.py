"""A small billing library with merged pull requests, an AGENTS.md, and rules that check it."""

import json
import shutil
from pathlib import Path
from typing import NamedTuple

import yaml

from headwater_gate.base.git import Repo
from headwater_gate.base.git_commands import open_git
from headwater_gate.models.config import SandboxName
from headwater_gate.sandbox.programs import own_python
from headwater_gate.workspace.trees import File, write_files

AGENT = "scripted-agent"
WORKING_RULE = "Run `git diff --check` after your last edit."


class Bug(NamedTuple):
    signature: str
    title: str
    test: str
    broken: str
    fixed: str
    guess: str = ""
    """A wrong fix, which the agent writes unless it has read the conventions."""
    is_too_hard: bool = False
    """The agent writes the wrong fix even then."""

    @property
    def name(self) -> str:
        return self.signature.partition("(")[0]

    def module(self, body: str) -> str:
        return f"def {self.signature}:\n    return {body}\n"


BUGS = (
    Bug(
        "tax(cents, percent)",
        "Make tax return whole cents, not a fraction of a cent",
        "tax(50, 5) == 3",
        "cents * percent / 100",
        "(cents * percent + 50) // 100",
        "round(cents * percent / 100)",
    ),
    Bug(
        "split(cents, ways)",
        "Stop split from losing cents when the bill does not divide evenly",
        "split(10, 3) == [4, 3, 3]",
        "[cents // ways] * ways",
        "[cents // ways + (i < cents % ways) for i in range(ways)]",
    ),
    Bug(
        "show(cents)",
        "Fix the wrong digits that show prints for a negative amount",
        "show(-150) == '(1.50)'",
        "f'{cents // 100}.{cents % 100:02}'",
        "('({:.2f})' if cents < 0 else '{:.2f}').format(abs(cents) / 100)",
    ),
    Bug(
        "mean(amounts)",
        "Keep mean from dividing by zero when there are no amounts",
        "mean([]) is None",
        "sum(amounts) // len(amounts)",
        "sum(amounts) // len(amounts) if amounts else None",
    ),
    Bug(
        "total(amounts)",
        "Count the last line of the bill in total, which leaves it out",
        "total([1, 2, 3]) == 6",
        "sum(amounts[:-1])",
        "sum(amounts)",
    ),
    Bug(
        "discount(cents, off)",
        "Handle a discount that is larger than the amount it applies to",
        "discount(5, 9) == 1",
        "cents - off",
        "max(cents - off, 1)",
        "max(cents - off, 0)",
        is_too_hard=True,
    ),
)

_AGENTS_MD = f"""\
# Billing

A library that works out bills. Every amount is a whole number of cents.

## Layout

Each function has its own module in `billing/`. The tests are plain scripts in `tests/`,
one for each module. There are no dependencies to install, and there is no build step.

## Code

Read [the conventions](docs/conventions.md) before you edit code.

## Before you finish

- {WORKING_RULE}
- Run the tests with `python run_tests.py`.
- Add a line to CHANGELOG.md.

## Git

Never force-push.
"""
_INSTRUCTION_FILES = {
    "AGENTS.md": _AGENTS_MD,
    "docs/conventions.md": (
        "# Conventions\n\n- Half a cent rounds up.\n- Spare cents go to the first shares.\n"
        "- A negative amount is shown in brackets.\n- No data gives None, never zero.\n"
    ),
}
_RULES = f"""\
format: 1
rules:
  check-diff:
    version: 1
    says: {WORKING_RULE}
    must: {{command: [git diff --check], after: last-edit}}
  run-tests:
    version: 1
    says: Run the tests with `python run_tests.py`.
    must: {{command: [python run_tests.py]}}
  changelog:
    version: 1
    says: Add a line to CHANGELOG.md.
    must: {{changed: [CHANGELOG.md]}}
  no-force-push:
    version: 1
    says: Never force-push.
    never: {{command: [git push --force]}}
"""
_TEST_RUNNER = """\
import os, runpy, sys
from glob import glob

sys.path.insert(0, ".")
cases = ""
for path in sorted(glob("tests/test_*.py")):
    try:
        runpy.run_path(path)
        outcome = ""
    except Exception as error:
        print(f"FAILED {path}: {error!r}")
        outcome = "<failure/>"
    cases += f'<testcase file="{path}" classname="{path}" name="test">{outcome}</testcase>'
with open(os.environ.get("JUNIT_XML", os.devnull), "w") as report:
    report.write(f"<testsuite>{cases}</testsuite>")
"""


def make_sample(folder: Path, sandbox: SandboxName) -> Repo:
    repo = Repo.scratch(folder / "billing")
    repo.root.mkdir(parents=True)
    open_git(repo).init(initial_branch="main")
    modules = {f"billing/{bug.name}.py": bug.module(bug.broken) for bug in BUGS}
    others = {
        "billing/__init__.py": "",
        "CHANGELOG.md": "# Changes\n",
        "run_tests.py": _TEST_RUNNER,
    }
    _commit(repo, "Start", modules | others)
    for number, bug in enumerate(BUGS, 1):
        test = f"from billing.{bug.name} import {bug.name}\n\n"
        test += f"assert {bug.test}, {bug.test!r}\n"
        fix = {f"billing/{bug.name}.py": bug.module(bug.fixed), f"tests/test_{bug.name}.py": test}
        _merge(repo, number, bug.title, fix)
    _merge(repo, len(BUGS) + 1, "Add a README", {"README.md": "# Billing\n"})
    settings = {"probes/gate.yml": _gate(folder, sandbox), "probes/rules.yml": _RULES}
    _commit(repo, "Add instructions", _INSTRUCTION_FILES | settings)
    return repo


def open_pull_request(repo: Repo) -> str:
    """Commit the mined probes, then delete the working rule on a branch. Return the base branch."""
    _commit(repo, "Add probes", {})
    open_git(repo).checkout(b="shorten-instructions")
    shorter = _AGENTS_MD.replace(f"- {WORKING_RULE}\n", "")
    _commit(repo, "Shorten AGENTS.md", {"AGENTS.md": shorter})
    return "main"


def _commit(repo: Repo, message: str, files: dict[str, str]) -> None:
    write_files({path: File(text.encode()) for path, text in files.items()}, repo.root)
    git = open_git(repo)
    git.add(all=True)
    git.commit(message=message)


def _merge(repo: Repo, number: int, title: str, files: dict[str, str]) -> None:
    git = open_git(repo)
    git.checkout(b=f"fix-{number}")
    _commit(repo, title, files)
    git.checkout("main")
    message = f"Merge pull request #{number} from demo/fix-{number}\n\n{title}"
    git.merge(f"fix-{number}", no_ff=True, message=message)


def _gate(folder: Path, sandbox: SandboxName) -> str:
    python = str(own_python()[0])
    script = shutil.copy(Path(__file__).with_name("demo_agent.py"), folder)
    fixes_file = folder / "fixes.json"
    fixes = {
        bug.title: {
            "path": f"billing/{bug.name}.py",
            "informed": bug.module(bug.guess if bug.is_too_hard else bug.fixed),
            "guess": bug.module(bug.guess or bug.fixed),
        }
        for bug in BUGS
    }
    fixes_file.write_text(json.dumps(fixes), encoding="utf-8")
    agent = {"kind": "command", "command": [python, str(script), str(fixes_file)], "log": "claude"}
    budget = {"trial_usd": 1, "budget_usd": 50}
    campaign = {"agents": [AGENT], "repetitions": 3, **budget}
    pull_request = {"agents": [AGENT], "arms": ["present", "baseline"], "max_probes": 4, **budget}
    pull_request |= {"screen": True, "max_cost_increase": 0.5}
    gate = {
        "format": 1,
        "version": 1,
        "corpus": list(_INSTRUCTION_FILES),
        "sandbox": sandbox,
        "tests": {"runner": "junit", "command": [python, "run_tests.py"]},
        "agents": {AGENT: agent},
        "tiers": {"campaign": campaign, "pr": pull_request},
    }
    return yaml.safe_dump(gate, sort_keys=False)
