"""A project with one fix, and the real verifier on it."""

from contextlib import contextmanager

from headwater_gate.base.files import subfolder
from headwater_gate.base.git import Repo
from headwater_gate.grade.grader import grade_transcript
from headwater_gate.models.config import GateConfig
from headwater_gate.models.probe import Patched, ProbeSettings
from headwater_gate.models.transcript import Transcript
from headwater_gate.sandbox.job import Job
from headwater_gate.sandbox.process import execute
from headwater_gate.sandbox.registry import open_sandbox
from headwater_gate.verify.verifier import Verifier
from headwater_gate.workspace.classify_paths import split_paths
from headwater_gate.workspace.trees import File, write_starting_commit
from tests.support.tools import need_bubblewrap

BROKEN = "def add(a, b):\n    return a - b\n\ndef neg(a):\n    return -a\n"
FIXED = BROKEN.replace("a - b", "a + b")
OLD_TEST = "import calc\n\ndef test_neg():\n    assert calc.neg(1) == -1\n"
NEW_TEST = OLD_TEST + "\ndef test_add():\n    assert calc.add(1, 2) == 3\n"
START = {"calc.py": BROKEN, "tests/test_calc.py": OLD_TEST}
FIX = {"calc.py": FIXED, "tests/test_calc.py": NEW_TEST}
ADD, NEG = "tests/test_calc.py::test_add", "tests/test_calc.py::test_neg"


def change(files):
    return {path: None if text is None else File(text.encode()) for path, text in files.items()}


class Case:
    """Commits a start tree and a fix; `targets` and `kept` are the tests that the probe names."""

    def __init__(self, project, start=START, fix=FIX, targets=(), kept=(), **settings):
        self.gate = GateConfig(format=1, version=1, corpus=("AGENTS.md",), **settings)
        if self.gate.sandbox == "bubblewrap":
            need_bubblewrap()
        self.probe = ProbeSettings(
            version=1,
            base=project.commit(start),
            reference=project.commit(fix),
            hidden=split_paths(fix, self.gate.tests)[0],
            expect=Patched(form="patched", fail_to_pass=targets, pass_to_pass=kept),
        )
        self.repo = Repo.find(project.root)
        self.scratch = project.root.parent
        self.sandbox = open_sandbox(self.gate.sandbox, self.repo)
        self.verifier = Verifier(self.repo, self.gate, self.probe, self.sandbox, self.scratch)

    def red(self):
        return self.verifier.verify({})

    def green(self):
        return self.verifier.verify(self.verifier.real_fix)

    def repeat(self, only=None, seed=1):
        return self.verifier.run(self.verifier.real_fix, only, seed)

    def attempt(self, files):
        return self.verifier.verify(change(files))

    def turned_green(self):
        red, green = self.red(), self.green()
        assert not green.fault, green.fault
        assert green.tests.passed, green.output
        return green.tests.passed - red.tests.passed

    def verdict(self, done):
        transcript = Transcript(tests=done.tests, checks=done.checks, fault=done.fault)
        return grade_transcript(transcript, self.probe).verdict

    @contextmanager
    def agents_shell(self):
        """Runs shell commands in a start tree, as an agent's job would."""
        with subfolder(self.scratch) as folder:
            tree, home = folder / "tree", folder / "home"
            home.mkdir()
            write_starting_commit(self.repo, self.probe.base, self.gate.corpus, tree)
            resources = self.verifier.environment.attach(tree, home)
            yield lambda line: execute(
                self.sandbox, Job(("sh", "-c", line), tree, home, 300, resources=resources)
            )
