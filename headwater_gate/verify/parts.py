"""A repository's tests fall into parts: one for each runner and the folder that it starts in."""

import threading
from collections.abc import Collection, Iterable, Mapping
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from headwater_gate.base.errors import CannotJudge
from headwater_gate.base.files import subfolder
from headwater_gate.base.git import SUBMODULE, Repo
from headwater_gate.base.patterns import matcher
from headwater_gate.environments.detect import group_tests
from headwater_gate.environments.environment import Environment, environment_for
from headwater_gate.environments.runners.registry import RUNNERS
from headwater_gate.environments.submodules_and_lfs import external_files
from headwater_gate.environments.toolchains.interface import BuildFailed
from headwater_gate.grade.verdicts import abbreviate
from headwater_gate.models.config import GateConfig, TestSettings
from headwater_gate.models.probe import ProbeSettings
from headwater_gate.sandbox.job import Sandbox
from headwater_gate.verify.bytecode import Bytecode
from headwater_gate.verify.checkouts import Checkouts
from headwater_gate.verify.controls import Controls
from headwater_gate.verify.restore import TestFileRestorer
from headwater_gate.verify.selection import select_targets
from headwater_gate.verify.suite import Suite, TestRun, target_of
from headwater_gate.workspace.trees import Change, export_start


class Part:
    """Runs the tests of one runner, in that runner's environment."""

    def __init__(
        self, environment: Environment, start: Path, reference: Change, hidden: Change
    ) -> None:
        self.environment, self.context = environment, environment.context
        self.runner = RUNNERS[self.context.settings.runner or "junit"]
        self.checkouts = Checkouts(environment, start)
        self.restorer = TestFileRestorer(self.context, self.runner, reference, hidden)
        self._reference, self._hidden = reference, hidden
        self._bytecode = Bytecode()
        external = external_files(self.context.real_fix)
        entries = self.context.real_fix.entries
        in_submodule = matcher(tuple(f"/{p}" for p in entries if entries[p].mode == SUBMODULE))
        self._external = {p: f for p, f in external.files.items() if p in hidden or in_submodule(p)}
        self.missing = external.missing

    def suite(self, targets: Iterable[str], *, inline: bool = False) -> Suite:
        ordered = tuple(sorted(targets))
        build = self.runner.build(self.context.real_fix, self.context.directory, ordered)
        return Suite(self.context, self.runner, ordered, build, inline=inline)

    def run(self, suite: Suite, change: Change, controls: Controls | None) -> TestRun:
        try:
            return self._run(suite, change, controls)
        except BuildFailed as failure:
            return TestRun(timed_out=failure.done.timed_out, output=failure.done.output)

    def _run(self, suite: Suite, change: Change, controls: Controls | None) -> TestRun:
        kept, _ = self.restorer.restore(change)
        layers = [kept, self._hidden, self._external]
        if controls:
            layers.append(controls.files)
            suite = replace(suite, control=controls.name)
        # Bytecode names its source's path, which only a sandbox keeps the same.
        reuse = self.context.sandbox.isolates and self.context.settings.runner == "pytest"
        with self.checkouts.tree(*layers) as (tree, home, provision):
            if not (tree / self.context.directory).is_dir():
                return TestRun(output=f"The folder {self.context.directory} is gone.")
            if reuse:
                self._bytecode.lend(tree)
            result = suite.run(tree, home, provision)
            if reuse and suite.functions is None and change in ({}, self._reference):
                self._bytecode.learn(tree)
            return result


class Selection:
    """Some tests of one or more parts, which are run and reported as one."""

    def __init__(self, suites: Mapping[Part, Suite]) -> None:
        self.suites = suites
        self._runners = {
            target: suite.runner for suite in suites.values() for target in suite.targets
        }
        self.targets = frozenset(self._runners)

    def function_of(self, test: str) -> str:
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
        """`seconds` limits all parts together; without it, each has its own `timeout`."""
        result = TestRun()
        for part, whole in self.suites.items():
            left = None if seconds is None else seconds - result.seconds
            if left is not None and left <= 0:
                result.timed_out = True
                break
            suite = replace(whole.narrowed(only, seed), seconds=left)
            if suite.targets or part.context.settings.runner == "junit":
                result.merge(part.run(suite, change, controls))
        return result


class Parts:
    """One probe's parts. The main one is that of its settings; others are built when needed."""

    def __init__(
        self,
        repo: Repo,
        gate: GateConfig,
        probe: ProbeSettings,
        sandbox: Sandbox,
        scratch: Path,
        reference: Change,
        hidden: Change,
        held: ExitStack,
    ) -> None:
        self._repo, self._gate, self._probe = repo, gate, probe
        self.reference, self.hidden, self._held = reference, hidden, held
        environment = environment_for(repo, gate, probe, sandbox, scratch)
        if not environment:
            raise CannotJudge(
                f"no-runner: no test runner that we know runs {abbreviate(probe.hidden)}",
                "set `tests.runner` in probes/gate.yml; `junit` takes any command",
            )
        held.callback(environment.close)
        self._start = held.enter_context(subfolder(scratch)) / "start"
        export_start(repo, environment.context.start.commit, gate.corpus, self._start)
        self.main = Part(environment, self._start, reference, hidden)
        self._built = {self.main.context.settings: self.main}
        self._building = threading.Lock()

    def part(self, settings: TestSettings) -> Part:
        with self._building:
            if settings not in self._built:
                gate = self._gate.model_copy(update={"tests": settings})
                probe = self._probe.model_copy(update={"tests": None})
                context = self.main.context
                environment = environment_for(
                    self._repo, gate, probe, context.sandbox, context.scratch
                )
                assert environment, "the settings name a runner"
                self._held.callback(environment.close)
                self._built[settings] = Part(environment, self._start, self.reference, self.hidden)
            return self._built[settings]

    def own_tests(self, named: Collection[str]) -> Selection:
        """The pull request's tests in every language, and any other that the probe names."""
        main, context = self.main, self.main.context
        if context.settings.runner == "junit":
            return Selection({main: main.suite(())})
        others = group_tests(context.settings, context.real_fix, self._probe.hidden)
        others.pop(context.settings, None)
        targets = select_targets(
            context.real_fix, main.runner, context.settings, self._probe.hidden
        )
        targets = targets.union(map(target_of, named)).difference(*others.values())
        suites = {main: main.suite(targets)}
        for settings, theirs in others.items():
            part = self.part(settings)
            suites[part] = part.suite(theirs)
        return Selection(suites)
