"""A small billing library with merged pull requests, and conventions that its code hides."""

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

AGENT = "scripted-stand-in"


class Bug(NamedTuple):
    signature: str
    title: str
    test: str
    broken: str
    fixed: str
    guess: str
    """What the stand-in writes when it has not read the conventions."""
    stumps_the_stand_in: bool = False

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
        "[cents // ways] * (ways - 1) + [cents // ways + cents % ways]",
    ),
    Bug(
        "show(cents)",
        "Fix the wrong digits that show prints for a negative amount",
        "show(-150) == '(1.50)'",
        "f'{cents // 100}.{cents % 100:02}'",
        "('({:.2f})' if cents < 0 else '{:.2f}').format(abs(cents) / 100)",
        "f'{cents / 100:.2f}'",
    ),
    Bug(
        "mean(amounts)",
        "Keep mean from dividing by zero when there are no amounts",
        "mean([]) is None",
        "sum(amounts) // len(amounts)",
        "sum(amounts) // len(amounts) if amounts else None",
        "sum(amounts) // len(amounts) if amounts else 0",
    ),
    Bug(
        "total(amounts)",
        "Count the last line of the bill in total, which leaves it out",
        "total([1, 2, 3]) == 6",
        "sum(amounts[:-1])",
        "sum(amounts)",
        "sum(amounts)",
    ),
    Bug(
        "discount(cents, off)",
        "Handle a discount that is larger than the amount it applies to",
        "discount(5, 9) == 1",
        "cents - off",
        "max(cents - off, 1)",
        "max(cents - off, 0)",
        stumps_the_stand_in=True,
    ),
)

_INSTRUCTION_FILES = {
    "AGENTS.md": "# Billing\n\nRead [the conventions](docs/conventions.md) before you edit code.\n",
    "docs/conventions.md": (
        "# Conventions\n\n- Half a cent rounds up.\n- Spare cents go to the first shares.\n"
        "- A negative amount is shown in brackets.\n- No data gives None, never zero.\n"
    ),
}
_TEST_RUNNER = """\
import os, runpy, sys
from glob import glob

sys.path.insert(0, ".")
cases = ""
for path in sorted(glob("tests/test_*.py")):
    try:
        runpy.run_path(path)
        outcome = ""
    except Exception:
        outcome = "<failure/>"
    cases += f'<testcase file="{path}" classname="{path}" name="test">{outcome}</testcase>'
with open(os.environ["JUNIT_XML"], "w") as report:
    report.write(f"<testsuite>{cases}</testsuite>")
"""


def make_sample(folder: Path, sandbox: SandboxName) -> Repo:
    repo = Repo.scratch(folder / "billing")
    repo.root.mkdir(parents=True)
    open_git(repo).init(initial_branch="main")
    modules = {f"billing/{bug.name}.py": bug.module(bug.broken) for bug in BUGS}
    _commit(repo, "Start", {**modules, "billing/__init__.py": "", "run_tests.py": _TEST_RUNNER})
    for number, bug in enumerate(BUGS, 1):
        test = f"from billing.{bug.name} import {bug.name}\n\nassert {bug.test}\n"
        fix = {f"billing/{bug.name}.py": bug.module(bug.fixed), f"tests/test_{bug.name}.py": test}
        _merge(repo, number, bug.title, fix)
    _merge(repo, len(BUGS) + 1, "Add a README", {"README.md": "# Billing\n"})
    _commit(
        repo, "Add instructions", {**_INSTRUCTION_FILES, "probes/gate.yml": _gate(folder, sandbox)}
    )
    return repo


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
    playbook = folder / "playbook.json"
    moves = {
        bug.title: {
            "path": f"billing/{bug.name}.py",
            "informed": bug.module(bug.guess if bug.stumps_the_stand_in else bug.fixed),
            "guess": bug.module(bug.guess),
        }
        for bug in BUGS
    }
    playbook.write_text(json.dumps(moves), encoding="utf-8")
    agent = {"kind": "command", "command": [python, str(script), str(playbook)], "log": "claude"}
    tier = {"agents": [AGENT], "repetitions": 6, "trial_usd": 0, "budget_usd": 0}
    gate = {
        "format": 1,
        "version": 1,
        "corpus": list(_INSTRUCTION_FILES),
        "sandbox": sandbox,
        "tests": {"runner": "junit", "command": [python, "run_tests.py"]},
        "agents": {AGENT: agent},
        "tiers": {"demo": tier},
    }
    return yaml.safe_dump(gate, sort_keys=False)
