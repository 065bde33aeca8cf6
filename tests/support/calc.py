"""A one-function project with `patched` probes, whose tests start in a few milliseconds."""

import sys
from pathlib import Path

import yaml

from headwater_gate.report.results import build_results
from headwater_gate.store.runs import load_run

PYTHON = str(Path(sys.executable).resolve())
BROKEN = "def add(a, b):\n    return a - b\n"
FIXED = "def add(a, b):\n    return a + b  # the real fix\n"
FIX = "printf 'def add(a, b):\\n    return a + b\\n' > calc.py"
FIX_IF_TOLD = f"if grep -q MARKER AGENTS.md; then {FIX}; fi"
BREAKS_P1 = f"grep -q 'task 1' && test -e AGENTS.md || {FIX}"
TEST = "tests/test_add.py"
RUN_TESTS = """\
import os, sys
sys.path.insert(0, ".")
try:
    exec(open("tests/test_add.py").read())
    outcome = ""
except Exception:
    outcome = "<failure/>"
case = f'<testcase file="tests/test_add.py" name="add">{outcome}</testcase>'
open(os.environ["JUNIT_XML"], "w").write(f"<testsuite>{case}</testsuite>")
"""


class Calc:
    def __init__(self, project, probes=1):
        self.project = project
        self.out = project.root.parent / "run"
        self.base = project.commit(
            {"calc.py": BROKEN, "run_tests.py": RUN_TESTS, "docs/contract.md": "add sums\n"}
        )
        test = "from calc import add\nassert add(2, 3) == 5\n"
        self.reference = project.merge_pr(1, "Fix add", {"calc.py": FIXED, TEST: test})
        project.commit({"AGENTS.md": "MARKER\n"})
        pinned = {"base": self.base, "reference": self.reference, "hidden": [TEST]}
        for number in range(1, probes + 1):
            expect = {"form": "patched", "fail_to_pass": [f"{TEST}::add"]}
            self.probe(f"p{number}", expect, f"Fix add, task {number}.", **pinned)

    def probe(self, name, expect, prompt="Do the task.", **keys):
        settings = yaml.safe_dump({"version": 1, "expect": expect, **keys})
        self.project.write(
            {f"probes/{name}/probe.yml": settings, f"probes/{name}/prompt.md": prompt}
        )

    def configure(self, script="true", *, agent=(), tier=(), **keys):
        """The tier `t` runs the shell script as the agent `own`."""
        own = {"kind": "command", "command": ["sh", "-c", script], **dict(agent)}
        usual = {"agents": ["own"], "arms": ["present", "absent"], "trial_usd": 1, "budget_usd": 99}
        gate = {
            "format": 1,
            "version": 1,
            "corpus": ["AGENTS.md", "CLAUDE.md", ".claude/"],
            "sandbox": "none",
            "tests": {"runner": "junit", "command": [PYTHON, "-S", "run_tests.py"]},
            "agents": {"own": {key: value for key, value in own.items() if value is not None}},
            "tiers": {"t": {k: v for k, v in (usual | dict(tier)).items() if v is not None}},
            **keys,
        }
        self.project.write({"probes/gate.yml": yaml.safe_dump(gate)})

    def plan(self, *args, **options):
        return self.project.gate_json("plan", "--tier", "t", *args, **options)

    def run(self, *args, **options):
        return self.project.gate("run", "--tier", "t", "--out", self.out, *args, **options)

    def graded(self, *folders):
        return self.project.gate_json("grade", *(folders or [self.out]), code=None)

    def verdicts(self):
        """Each arm's verdicts, in the order of probe and repetition."""
        by_arm = {}
        for trial in build_results(load_run([self.out])).as_json()["trials"]:
            by_arm.setdefault(trial["arm"], []).append(trial["verdict"])
        return by_arm

    def log(self, arm="present", probe="p1", repetition=1):
        return (self.out / f"trials/{probe}/own/{arm}/{repetition}/attempt-1/log.jsonl").read_text(
            errors="replace"
        )

    def attempts(self):
        return sorted(self.out.glob("trials/*/*/*/*/attempt-*"))
