"""Build and run one probe's tests in a tree that is ready, and read the reports."""

import os
import stat
import tempfile
import time
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from headwater_gate.environments.runners.interface import Runner, TestRequest, TestStatus
from headwater_gate.environments.toolchains.interface import BuildContext
from headwater_gate.models.config import argv
from headwater_gate.sandbox.bubblewrap import WORKSPACE
from headwater_gate.sandbox.job import Job, JobResources
from headwater_gate.sandbox.process import Exit, execute

LARGEST_REPORT = 64 << 20
_WORST_LAST: tuple[TestStatus, ...] = ("passed", "skipped", "failed")


def target_of(test: str) -> str:
    return test.partition("::")[0]


@dataclass
class TestRun:
    statuses: dict[str, TestStatus] = field(default_factory=dict)
    controls: dict[str, TestStatus] = field(default_factory=dict)
    """The results of control tests, which are not among `statuses`."""
    timed_out: bool = False
    too_large: bool = False
    seconds: float = 0
    """How long the tests took, without the build."""
    output: str = ""

    @property
    def passed(self) -> set[str]:
        return {test for test, status in self.statuses.items() if status == "passed"}

    @property
    def failed_controls(self) -> set[str]:
        return {test for test, status in self.controls.items() if status == "failed"}

    @property
    def failed(self) -> set[str]:
        return {test for test, status in self.statuses.items() if status == "failed"}

    def add(self, test: str, status: TestStatus) -> None:
        self.statuses[test] = max(status, self.statuses.get(test, status), key=_WORST_LAST.index)

    def merge(self, other: "TestRun") -> None:
        for test, status in other.statuses.items():
            self.add(test, status)
        self.controls |= other.controls
        self.timed_out |= other.timed_out
        self.too_large |= other.too_large
        self.seconds += other.seconds
        self.output += other.output

    def note(self, done: Exit) -> None:
        self.output += done.output
        self.timed_out |= done.timed_out


@dataclass(frozen=True)
class Suite:
    context: BuildContext
    runner: Runner
    targets: tuple[str, ...]
    build: str | None
    """The detected build step. It is a guess, so the tests run even if it fails."""
    functions: frozenset[str] | None = None
    seed: int | None = None
    seconds: float | None = None
    """Replaces `timeout` for the tests."""
    control: str | None = None
    """What the ids of control tests hold, if the tree has any."""
    inline: bool = False
    """Whether tests inside source files count."""

    def narrowed(self, only: Collection[str] | None, seed: int | None) -> "Suite":
        if only is None:
            return replace(self, seed=seed)
        targets = set(map(target_of, only)).intersection(self.targets)
        functions = frozenset(map(self.runner.function, only))
        return replace(self, targets=tuple(sorted(targets)), functions=functions, seed=seed)

    def run(self, tree: Path, home: Path, provision: JobResources) -> TestRun:
        settings, result = self.context.settings, TestRun()
        fixed = JobResources(env={"CI": "true", "PYTHONHASHSEED": str(self.seed or 0)})
        job = Job((), tree, home, settings.timeout, self.context.directory, provision + fixed)
        if build := settings.build or self.build:
            done = execute(self.context.sandbox, replace(job, argv=argv(build)))
            result.note(done)
            if done.timed_out or (settings.build and not done.ok):
                result.output += f"\nThe build step ended with status {done.code}.\n"
                return result
        started = time.monotonic()
        job = replace(job, timeout=self.seconds or settings.timeout)
        deadline = started + job.timeout
        left = list(self.targets)
        if not self.runner.runs_targets_separately and (left or settings.runner == "junit"):
            done = self._start(job, left, result)
            # A runner that broke off may have stopped at one target, before it came to the others.
            broke_off = done.code not in (0, 1) or not result.statuses
            heard = set(map(target_of, result.statuses))
            left = (
                [target for target in left if target not in heard] if broke_off and left[1:] else []
            )
        for target in left:
            if result.timed_out:
                break
            self._start(replace(job, timeout=deadline - time.monotonic()), [target], result)
        result.seconds = time.monotonic() - started
        return result

    def _start(self, job: Job, targets: Sequence[str], result: TestRun) -> Exit:
        sandbox = self.context.sandbox
        folder = Path(tempfile.mkdtemp(dir=job.home))
        tree, seen = sandbox.tree_path(job.tree), f"{sandbox.home_path(job.home)}/{folder.name}"
        request = TestRequest(
            self.context.real_fix,
            job.directory,
            targets,
            self.functions,
            self.seed,
            tree,
            seen,
            folder,
        )
        request = replace(request, control=self.control, inline=self.inline)
        program, arguments, env = self.runner.invoke(request)
        command = self.context.settings.command or program
        if isinstance(command, str):
            command = ("sh", "-c", f'{command.rstrip()} "$@"' if arguments else command, "sh")
        job = replace(
            job, argv=[*command, *arguments], provision=job.provision + JobResources(env=env)
        )
        stdout = bytearray()
        done = execute(
            sandbox,
            job,
            on_output=stdout.extend if self.runner.reports_on_stdout else None,
            should_stop=lambda: len(stdout) > LARGEST_REPORT,
        )
        result.note(done)
        report = bytes(stdout) or _read_report(folder / "report")
        if len(report) > LARGEST_REPORT:
            result.output += f"\nreport-too-large: the limit is {LARGEST_REPORT >> 20} MiB.\n"
            result.too_large = True
            return done
        result.output += self.runner.messages(report)
        for test, status in self.runner.read(report, request):
            if self.control and self.control in test:
                result.controls[test] = status
            else:
                result.add(test.replace(tree, WORKSPACE), status)
        return done


def _read_report(path: Path) -> bytes:
    """The tests could have left a link or a pipe in its place."""
    with suppress(OSError):
        if not path.parent.is_symlink() and stat.S_ISREG(os.lstat(path).st_mode):
            with path.open("rb") as file:
                return file.read(min(path.stat().st_size, LARGEST_REPORT + 1))
    return b""
