"""Judge a change by a probe's hidden tests and the required checks, the same way in every arm."""

import threading
from collections.abc import Collection
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from headwater_gate.base.errors import CannotJudge
from headwater_gate.base.git import Repo
from headwater_gate.environments.environment import Environment
from headwater_gate.environments.errors import CannotTest
from headwater_gate.models.config import Command, GateConfig
from headwater_gate.models.probe import ProbeSettings
from headwater_gate.models.transcript import Fault, TestResults, WiderRun
from headwater_gate.sandbox.job import Sandbox
from headwater_gate.sandbox.process import KEPT_OUTPUT, Exit
from headwater_gate.verify.missing import missing_packages
from headwater_gate.verify.named_tests import NamedTests, NamedTestsResult, real_fix_fails
from headwater_gate.verify.parts import Parts
from headwater_gate.verify.required_checks import RequiredChecks
from headwater_gate.verify.suite import TestRun, target_of
from headwater_gate.verify.wider import WiderCheck
from headwater_gate.workspace.trees import Change, excluded_paths_check, split_change


@dataclass(frozen=True)
class Verification:
    """The facts from which a `patched` trial is graded."""

    tests: TestResults | None
    checks: dict[str, bool] | None = None
    """Whether each required check passed."""
    restored: tuple[str, ...] = ()
    """The tests and runner settings whose edits were undone."""
    fault: Fault | None = None
    output: str = ""


class _Testers(NamedTuple):
    parts: Parts
    named: NamedTests
    wider: WiderCheck


class Verifier:
    """One for each `patched` probe. Threads may share it."""

    def __init__(
        self, repo: Repo, gate: GateConfig, probe: ProbeSettings, sandbox: Sandbox, scratch: Path
    ) -> None:
        self._repo, self._gate, self._probe = repo, gate, probe
        self._sandbox, self._scratch = sandbox, scratch
        self.real_fix, self._hidden = split_change(repo, probe, gate.corpus)
        self.required_checks = RequiredChecks(gate.checks, self.real_fix, self._run_check)
        self._cleanup = ExitStack()
        self._preparing = threading.Lock()
        self._prepared: _Testers | CannotJudge | None = None

    @property
    def environment(self) -> Environment:
        return self._testers.parts.main.environment

    def function_of(self, test: str) -> str:
        """What a test's id has in common with those of its parametrised siblings."""
        return self._testers.named.selection.function_of(test)

    def close(self) -> None:
        with self._preparing:
            self._cleanup.close()
            self._prepared = None

    def verify(self, change: Change) -> Verification:
        """Test a change. Where the real fix fails in the same way, the result holds a fault."""
        try:
            return self._verify(change)
        except (CannotJudge, OSError) as error:
            return Verification(None, fault=_as_fault(error))

    def run(
        self, change: Change, only: Collection[str] | None = None, seed: int | None = None
    ) -> tuple[TestResults, str]:
        """Run the probe's own tests once, with no repeats, and return their results and output.

        `only` narrows the run to these tests' whole functions. `seed` varies hashing and order.
        """
        named = self._testers.named
        run = named.selection.run(change, only, seed)
        real_fix_failed = change == self.real_fix and (run.failed or not run.statuses)
        if real_fix_failed and (error := named.missing_file_error(run)):
            raise error
        return self._results(run), run.output

    def _verify(self, whole_change: Change) -> Verification:
        """Run the named tests, then the required checks, then the project's other tests."""
        testers = self._testers
        change = self._without_instruction_files(whole_change)
        named = testers.named.check(change)
        output = named.run.output

        # A check for unchanged paths is the only thing that sees edits to instruction files.
        failed_checks = self.required_checks.against(whole_change)
        error = named.error or self._real_fix_check_error(failed_checks)

        wider = None
        if not error and not failed_checks and self._needs_wider_run(change, named):
            wider, wider_output = testers.wider.check(change, named.run)
            if wider.broken:
                output += f"\nOther tests broke:\n{wider_output}"

        missing: tuple[str, ...] = ()
        if testers.named.named - named.run.passed or (wider and wider.broken):
            own_paths = [*self.environment.context.real_fix.entries, *change]
            missing = missing_packages(output, own_paths)
        for name, check_output in failed_checks.items():
            output += f"\nThe check {name} failed:\n{check_output}"
        return Verification(
            tests=self._results(named.run, steered=named.steered, wider=wider, missing=missing),
            checks={name: name not in failed_checks for name in sorted(self._gate.checks)} or None,
            restored=self._undone_paths(change),
            fault=_as_fault(error) if error else None,
            output=output[-KEPT_OUTPUT:],
        )

    @property
    def _testers(self) -> _Testers:
        """Built on first use. A failure is remembered, so that no trial repeats a failed build."""
        with self._preparing:
            if self._prepared is None:
                try:
                    self._prepared = self._prepare()
                except CannotJudge as error:
                    self._prepared = error
            if isinstance(self._prepared, CannotJudge):
                raise self._prepared
            return self._prepared

    def _prepare(self) -> _Testers:
        inputs = (self._repo, self._gate, self._probe, self._sandbox, self._scratch)
        parts = Parts(*inputs, self.real_fix, self._hidden, self._cleanup)
        expect = self._probe.expect
        if expect.form == "patched":
            named = NamedTests(
                parts, frozenset(expect.fail_to_pass), frozenset(expect.pass_to_pass)
            )
        else:
            named = NamedTests(parts, frozenset(), frozenset())
        return _Testers(parts, named, WiderCheck(parts, named))

    def _needs_wider_run(self, change: Change, result: NamedTestsResult) -> bool:
        """Whether the change would pass unless it broke a test that the probe does not name."""
        if self.environment.context.settings.scope == "named" or change in ({}, self.real_fix):
            return False
        tests = self._testers.named
        return bool(tests.fail_to_pass) and tests.named <= result.run.passed and not result.steered

    def _real_fix_check_error(self, failed_checks: Collection[str]) -> CannotTest | None:
        """An infrastructure error, if the real fix also fails one of these checks."""
        for name, output in self.required_checks.against_real_fix(failed_checks).items():
            return real_fix_fails(f"the check {name}", output)
        return None

    def _undone_paths(self, change: Change) -> tuple[str, ...]:
        paths: set[str] = set()
        for part in self._testers.named.selection.suites:
            paths |= part.restorer.undone_paths(change)
        return tuple(sorted(paths))

    def _without_instruction_files(self, change: Change) -> Change:
        """Leave out edits to instruction files, since tests run without them in every arm."""
        commits = (str(self._probe.base), str(self._probe.reference))
        is_excluded = excluded_paths_check(self._repo, self._gate.corpus, *commits)
        return {path: file for path, file in change.items() if not is_excluded(path)}

    def _results(
        self,
        run: TestRun,
        *,
        steered: bool = False,
        wider: WiderRun | None = None,
        missing: tuple[str, ...] = (),
    ) -> TestResults:
        tests = self._testers.named
        # The `junit` runner has no targets: its command always runs every test.
        asked_for = tests.selection.targets or tests.named
        statuses = sorted(run.statuses.items())
        return TestResults(
            digest=self._probe.tests_digest,
            files=tuple(sorted(set(map(target_of, [*asked_for, *run.statuses])))),
            ids=frozenset(run.statuses),
            not_passed={test: status for test, status in statuses if status != "passed"},
            timed_out=run.timed_out,
            steered=steered,
            wider=wider,
            missing_packages=missing,
        )

    def _run_check(self, command: Command, change: Change) -> Exit:
        return self._testers.parts.main.checkouts.run(command, change)


def _as_fault(error: CannotJudge | OSError) -> Fault:
    code = error.code if isinstance(error, CannotJudge) else "os-error"
    return Fault(layer="environment", cause=str(error), code=code)
