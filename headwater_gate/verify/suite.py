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
from headwater_gate.environments.toolchains.context import BuildContext
from headwater_gate.models.config import argv
from headwater_gate.sandbox.bubblewrap import WORKSPACE
from headwater_gate.sandbox.job import Job, JobResources
from headwater_gate.sandbox.process import Exit, execute

LARGEST_REPORT = 64 << 20
_BEST_TO_WORST: tuple[TestStatus, ...] = ("passed", "skipped", "failed")


def target_of(test: str) -> str:
    """The part of a test's id that names its file or package."""
    return test.partition("::")[0]


@dataclass
class TestRun:
    """The raw results of running some tests once."""

    statuses: dict[str, TestStatus] = field(default_factory=dict)
    controls: dict[str, TestStatus] = field(default_factory=dict)
    """The results of control tests, which are not among `statuses`."""
    completed_targets: set[str] = field(default_factory=set)
    """Those that reported a result, or that ran well and hold no test."""
    timed_out: bool = False
    too_large: bool = False
    """A report was too large to be read."""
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
        """Record a result. Where several tests share an id, the worst result counts."""
        self.completed_targets.add(target_of(test))
        self.statuses[test] = max(status, self.statuses.get(test, status), key=_BEST_TO_WORST.index)

    def merge(self, other: "TestRun") -> None:
        for test, status in other.statuses.items():
            self.add(test, status)
        self.controls |= other.controls
        self.completed_targets |= other.completed_targets
        self.timed_out |= other.timed_out
        self.too_large |= other.too_large
        self.seconds += other.seconds
        self.output += other.output

    def add_output(self, done: Exit) -> None:
        self.output += done.output
        self.timed_out |= done.timed_out


@dataclass(frozen=True)
class Suite:
    """Some targets of one runner, and how to run them."""

    context: BuildContext
    runner: Runner
    targets: tuple[str, ...]
    build: str | None
    """The detected build step. It is a guess, so the tests run even if it fails."""
    functions: frozenset[str] | None = None
    """Only these test functions are wanted. None means all."""
    seed: int | None = None
    seconds: float | None = None
    """Replaces `timeout` for the tests."""
    control: str | None = None
    """What the ids of control tests hold, if the tree has any."""
    inline: bool = False
    """Whether tests inside source files count."""
    build_product: bool = False
    """The tests' dependencies were added to the manifest, and the product must build without."""

    @property
    def has_tests(self) -> bool:
        """Whether there is anything to run. The `junit` runner's command needs no targets."""
        return bool(self.targets) or self.context.settings.runner == "junit"

    def narrowed(self, only: Collection[str] | None, seed: int | None) -> "Suite":
        """The same suite with another seed, and with only these tests' functions if given."""
        if only is None:
            return replace(self, seed=seed)
        targets = set(map(target_of, only)).intersection(self.targets)
        functions = frozenset(map(self.runner.function, only))
        return replace(self, targets=tuple(sorted(targets)), functions=functions, seed=seed)

    def run(self, checkout: Job) -> TestRun:
        """Build the project and run the tests, in the tree and environment of this job."""
        settings, result = self.context.settings, TestRun()
        variables = {"CI": "true", "PYTHONHASHSEED": str(self.seed or 0), **settings.env}
        resources = checkout.resources + JobResources(env=variables)
        job = replace(checkout, directory=self.context.directory, resources=resources)
        if build := settings.build or self.build:
            done = execute(self.context.sandbox, replace(job, argv=argv(build)))
            result.add_output(done)
            if done.timed_out or (settings.build and not done.ok):
                result.output += f"\nThe build step ended with status {done.code}.\n"
                return result
        started = time.monotonic()
        job = replace(job, timeout=self.seconds or settings.timeout)
        deadline = started + job.timeout
        remaining = list(self.targets)
        if self.has_tests and not self.runner.runs_targets_separately:
            remaining = self._run_together(job, result)
        for target in remaining:
            if result.timed_out:
                break
            self._start_runner(replace(job, timeout=deadline - time.monotonic()), [target], result)
        result.seconds = time.monotonic() - started
        return result

    def _run_together(self, job: Job, result: TestRun) -> list[str]:
        """Run all targets at once, and return those that must be run again on their own.

        A runner that broke off may have stopped at one target before it came to the others.
        """
        done = self._start_runner(job, self.targets, result)
        broke_off = done.code not in (0, 1) or not result.statuses
        if not broke_off or len(self.targets) == 1:
            return []
        return [target for target in self.targets if target not in result.completed_targets]

    def _start_runner(self, job: Job, targets: Sequence[str], result: TestRun) -> Exit:
        """Start the runner once, and add what it reports to `result`."""
        sandbox = self.context.sandbox
        folder = Path(tempfile.mkdtemp(dir=job.home))
        request = TestRequest(
            project=self.context.real_fix,
            directory=job.directory,
            targets=targets,
            functions=self.functions,
            seed=self.seed,
            tree=sandbox.tree_path(job.tree),
            folder=f"{sandbox.home_path(job.home)}/{folder.name}",
            host_folder=folder,
            control=self.control,
            inline=self.inline,
            args=self.context.settings.args,
            env=self.context.settings.env,
        )
        if self.build_product and (build := self.runner.build_without_tests(request)):
            resources = job.resources + JobResources(env=build.env)
            line = [*build.program, *build.arguments]
            done = execute(sandbox, replace(job, argv=line, resources=resources))
            if not done.ok:
                result.add_output(done)
                return done
        program, arguments, env = self.runner.invoke(request)
        command = self.context.settings.command or program
        if isinstance(command, str):
            script = f'{command.rstrip()} "$@"' if arguments else command
            command = ("sh", "-c", script, "sh")
        resources = job.resources + JobResources(env=env)
        stdout = bytearray()
        done = execute(
            sandbox,
            replace(job, argv=[*command, *arguments], resources=resources),
            on_output=stdout.extend if self.runner.reports_on_stdout else None,
            should_stop=lambda: len(stdout) > LARGEST_REPORT,
        )
        result.add_output(done)
        if done.ok:
            result.completed_targets.update(targets)
        self._add_report(bytes(stdout) or _read_report(folder / "report"), request, result)
        return done

    def _add_report(self, report: bytes, request: TestRequest, result: TestRun) -> None:
        if len(report) > LARGEST_REPORT:
            result.too_large = True
            result.output += (
                f"\nreport-too-large: the test report is over {LARGEST_REPORT >> 20} MiB, so it "
                "was not read. Run fewer tests, or make them print less.\n"
            )
            return
        result.output += self.runner.messages(report)
        for test, status in self.runner.read(report, request):
            if self.control and self.control in test:
                result.controls[test] = status
            else:
                result.add(test.replace(request.tree, WORKSPACE), status)


def _read_report(path: Path) -> bytes:
    """Read the report only if it is a plain file: the tests could leave a link or a pipe."""
    with suppress(OSError):
        if not path.parent.is_symlink() and stat.S_ISREG(os.lstat(path).st_mode):
            with path.open("rb") as file:
                return file.read(min(path.stat().st_size, LARGEST_REPORT + 1))
    return b""
