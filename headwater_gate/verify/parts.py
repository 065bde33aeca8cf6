"""A repository's tests fall into parts: one for each runner and the folder that it starts in."""

import threading
from collections.abc import Collection, Iterable, Mapping
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from headwater_gate.base.files import subfolder
from headwater_gate.base.git import SUBMODULE, Repo
from headwater_gate.base.paths import inside
from headwater_gate.environments.detect import group_tests
from headwater_gate.environments.environment import Environment, environment_for
from headwater_gate.environments.errors import CannotTest
from headwater_gate.environments.runners.interface import Runner
from headwater_gate.environments.runners.registry import RUNNERS
from headwater_gate.environments.submodules_and_lfs import external_files
from headwater_gate.environments.toolchains.interface import BuildFailed
from headwater_gate.grade.verdicts import abbreviate
from headwater_gate.models.config import GateConfig, TestSettings
from headwater_gate.models.probe import ProbeSettings
from headwater_gate.sandbox.job import Sandbox
from headwater_gate.verify.checkouts import Checkouts
from headwater_gate.verify.controls import Controls
from headwater_gate.verify.restore import TestFileRestorer
from headwater_gate.verify.selection import data_readers, select_targets
from headwater_gate.verify.suite import Suite, TestRun, target_of
from headwater_gate.workspace.trees import Change, write_starting_commit


class Part:
    """Runs the tests of one runner, in that runner's environment."""

    def __init__(
        self, environment: Environment, start: Path, real_fix: Change, hidden: Change
    ) -> None:
        self.environment, self.context = environment, environment.context
        self.runner = RUNNERS[self.context.settings.runner or "junit"]
        self.checkouts = Checkouts(environment, start)
        self.restorer = TestFileRestorer(self.context, self.runner, real_fix, hidden)
        external = external_files(self.context.real_fix)
        self.missing_files = external.missing
        entries = self.context.real_fix.entries
        submodules = [path for path, entry in entries.items() if entry.mode == SUBMODULE]
        self._hidden = hidden
        self._external_files = {}
        for path, file in external.files.items():
            if path in hidden or any(inside(path, folder) for folder in submodules):
                self._external_files[path] = file

    def suite(self, targets: Iterable[str], *, inline: bool = False) -> Suite:
        """These targets as a suite. With `inline`, tests inside source files count too."""
        ordered = tuple(sorted(targets))
        build = self.runner.build(self.context.real_fix, self.context.directory, ordered)
        return Suite(self.context, self.runner, ordered, build, inline=inline)

    def run(self, suite: Suite, change: Change, controls: Controls | None) -> TestRun:
        """Run a suite in a fresh tree that holds the change, the hidden tests and any controls."""
        files = dict(self.restorer.files_to_test(change))
        suite = replace(suite, build_product=self.restorer.edits_a_manifest(change, files))
        tests = {**self._hidden, **self._external_files}
        if controls:
            tests |= controls.files
            suite = replace(suite, control=controls.name)
        tests |= self.runner.adjusted_tests(self.context.real_fix, files | tests)
        try:
            with self.checkouts.job(files, tests) as job:
                if not (job.tree / self.context.directory).is_dir():
                    return TestRun(output=f"The folder {self.context.directory} is gone.")
                return suite.run(job)
        except BuildFailed as failure:
            return TestRun(timed_out=failure.done.timed_out, output=failure.done.output)


class Selection:
    """Some tests of one or more parts, which are run and reported as one."""

    def __init__(self, suites: Mapping[Part, Suite]) -> None:
        self.suites = suites
        self._runners: dict[str, Runner] = {}
        for suite in suites.values():
            self._runners |= dict.fromkeys(suite.targets, suite.runner)
        self.targets = frozenset(self._runners)

    def function_of(self, test: str) -> str:
        """What a test's id has in common with those of its parametrised siblings."""
        runner = self._runners.get(target_of(test)) or next(iter(self.suites)).runner
        return runner.function(test)

    def run(
        self,
        change: Change,
        only: Collection[str] | None = None,
        seed: int | None = None,
        *,
        controls: Controls | None = None,
        seconds: float | None = None,
    ) -> TestRun:
        """Run the tests once, one part after another.

        `seconds` limits all parts together. Without it, each part has its own `timeout`.
        """
        result = TestRun()
        for part, whole in self.suites.items():
            seconds_left = None if seconds is None else seconds - result.seconds
            if seconds_left is not None and seconds_left <= 0:
                result.timed_out = True
                break
            suite = replace(whole.narrowed(only, seed), seconds=seconds_left)
            if suite.has_tests:
                result.merge(part.run(suite, change, controls))
        return result


class Parts:
    """One probe's parts. The main one follows its settings; others are built when needed."""

    def __init__(
        self,
        repo: Repo,
        gate: GateConfig,
        probe: ProbeSettings,
        sandbox: Sandbox,
        scratch: Path,
        real_fix: Change,
        hidden: Change,
        cleanup: ExitStack,
    ) -> None:
        self._repo, self._gate, self._probe = repo, gate, probe
        self.real_fix, self.hidden, self._cleanup = real_fix, hidden, cleanup
        environment = environment_for(repo, gate, probe, sandbox, scratch)
        if not environment:
            raise CannotTest(
                "no-runner",
                f"no known test runner runs {abbreviate(probe.hidden)}",
                "set `tests.runner` in probes/gate.yml; `junit` works with any test command",
            )
        cleanup.callback(environment.close)
        self._start = cleanup.enter_context(subfolder(scratch)) / "start"
        write_starting_commit(repo, environment.context.start.commit, gate.corpus, self._start)
        self.main = Part(environment, self._start, real_fix, hidden)
        self._built = {self.main.context.settings: self.main}
        self._building = threading.Lock()

    def part(self, settings: TestSettings) -> Part:
        """The part that runs under these settings. Its environment is built on first use."""
        with self._building:
            if settings not in self._built:
                gate = self._gate.model_copy(update={"tests": settings})
                probe = self._probe.model_copy(update={"tests": None})
                sandbox, scratch = self.main.context.sandbox, self.main.context.scratch
                environment = environment_for(self._repo, gate, probe, sandbox, scratch)
                assert environment, "the settings name a runner"
                self._cleanup.callback(environment.close)
                self._built[settings] = Part(environment, self._start, self.real_fix, self.hidden)
            return self._built[settings]

    def own_tests(self, named: Collection[str]) -> Selection:
        """The pull request's tests in every language, and any others that the probe names."""
        main, hidden = self.main, self._probe.hidden
        settings, project = main.context.settings, main.context.real_fix
        if settings.runner == "junit":
            return Selection({main: main.suite(())})
        # Tests in another language may share the hidden data, though the fix edits none of them.
        data = [path for path in hidden if not group_tests(settings, project, [path])]
        readers = data_readers(project, settings, data) if data else set()
        other_parts = group_tests(settings, project, [*hidden, *sorted(readers)])
        other_parts.pop(settings, None)
        targets = select_targets(project, main.runner, settings, hidden)
        targets.update(map(target_of, named))
        suites = {main: main.suite(targets.difference(*other_parts.values()))}
        for other_settings, other_targets in other_parts.items():
            part = self.part(other_settings)
            suites[part] = part.suite(other_targets)
        return Selection(suites)
