"""Run the tests that a probe names, and make sure that their result is the change's own doing."""

from collections.abc import Collection
from pathlib import PurePosixPath
from typing import NamedTuple

from headwater_gate.environments.errors import CannotTest
from headwater_gate.grade.verdicts import abbreviate
from headwater_gate.verify.controls import Controls, make_controls
from headwater_gate.verify.exclusive import exclusive_run, shared_run
from headwater_gate.verify.parts import Parts
from headwater_gate.verify.suite import TestRun, target_of
from headwater_gate.workspace.trees import Change


class NamedTestsResult(NamedTuple):
    run: TestRun
    steered: bool
    """The change switched the runner off, or wrote its report."""
    error: CannotTest | None
    """The real fix fails these tests too, so the run says nothing about the change."""


class NamedTests:
    """One for each probe. Threads may share it."""

    def __init__(
        self, parts: Parts, fail_to_pass: frozenset[str], pass_to_pass: frozenset[str]
    ) -> None:
        self._parts, self._real_fix = parts, parts.real_fix
        self.fail_to_pass, self.pass_to_pass = fail_to_pass, pass_to_pass
        self.named = fail_to_pass | pass_to_pass
        self.selection = parts.own_tests(self.named)
        suites, targets = self.selection.suites.values(), set(map(target_of, fail_to_pass))
        self._controls = make_controls(suites, targets, parts.real_fix, parts.hidden)
        # The real fix's last run while it passes, by whether that run had control tests.
        self._passing_real_fix: dict[bool, TestRun] = {}

    def check(self, change: Change) -> NamedTestsResult:
        """Run the tests on a change. A failure is confirmed, and a pass is checked by controls."""
        controls = self._controls
        included = None if controls and controls.run_separately else controls
        run = self._confirmed_run(change, included)
        error = self._real_fix_error(change, run, included)
        if error and included:
            # The controls may be the cause, as where a test reads the test files.
            controls = None
            run = self._confirmed_run(change, None)
            error = self._real_fix_error(change, run, None)
        steered = False
        if controls and change != self._real_fix and not self._not_passed(run):
            steered = self._is_steered(change, run, controls)
        if controls and run.controls:
            note = f"Tests named *{controls.name}* are controls, which must fail.\n"
            run.output = note + run.output
        return NamedTestsResult(run, steered, error)

    def passing_with_real_fix(self) -> set[str]:
        """Every test in the probe's own files that passes with the real fix."""
        known = self._passing_real_fix.get(False)
        return (known or self._run_real_fix(None)).passed

    def missing_file_error(self, run: TestRun) -> CannotTest | None:
        """The error for a missing submodule or LFS file that the failing tests seem to need."""
        main, hidden = self._parts.main, self._parts.hidden
        if not main.missing_files:
            return None
        project = main.context.real_fix
        failing_files = set(map(target_of, run.failed)).intersection(project.entries)
        text = run.output + "".join(map(project.text, failing_files or hidden))
        for path, error in main.missing_files.items():
            if path in hidden or PurePosixPath(path).name in text:
                return error
        return None

    def _not_passed(self, run: TestRun) -> frozenset[str]:
        return self.named - run.passed

    def _confirmed_run(self, change: Change, controls: Controls | None) -> TestRun:
        """Run the tests, and repeat alone a failure that load or another test may have caused."""
        with shared_run() as overlapped:
            first = self.selection.run(change, controls=controls)
        not_passed = self._not_passed(first)
        if not not_passed or not change:
            return first
        # A test that the probe does not require may have crashed or hung before the others' turn.
        cut_short = bool(first.failed - self.named) and not_passed.isdisjoint(first.statuses)
        clearly_fails = first.timed_out or not self.fail_to_pass.isdisjoint(first.failed)
        if clearly_fails and not cut_short and not overlapped.is_set():
            return first
        with exclusive_run():
            # It takes two passes to undo a failure, or a flaky fix would get a free second try.
            if not_passed - self.selection.run(change, not_passed).passed:
                return first
            if not cut_short:
                return self.selection.run(change, controls=controls)
            again = self.selection.run(change, self.named, controls=controls)
        again.statuses = first.statuses | again.statuses
        return again

    def _is_steered(self, change: Change, run: TestRun, controls: Controls) -> bool:
        """Whether a control test was not reported as failing.

        Only a control that fails with the real fix counts, since a project may deselect ours.
        """
        real_fix = self._passing_real_fix.get(True) or self._run_real_fix(controls)
        if controls.run_separately:
            with shared_run():
                run = self.selection.run(change, controls=controls)
        if real_fix.failed_controls <= run.failed_controls:
            return False
        wanted = self.fail_to_pass | real_fix.failed_controls

        def with_expected_result(tried: Change) -> frozenset[str]:
            narrowed = self.selection.run(tried, wanted, controls=controls)
            return wanted & (narrowed.passed | narrowed.failed_controls)

        # A test that the probe does not name may have ended the run before the controls' turn.
        with exclusive_run():
            unexpected = wanted - with_expected_result(change)
            return bool(unexpected and unexpected & with_expected_result(self._real_fix))

    def _run_real_fix(self, controls: Controls | None) -> TestRun:
        run = self._confirmed_run(self._real_fix, controls)
        self._remember_real_fix(run, controls)
        return run

    def _remember_real_fix(self, run: TestRun, controls: Controls | None) -> None:
        if self._not_passed(run):
            self._passing_real_fix.pop(bool(controls), None)
        else:
            self._passing_real_fix[bool(controls)] = run

    def _real_fix_error(
        self, change: Change, run: TestRun, controls: Controls | None
    ) -> CannotTest | None:
        """An infrastructure error, if the change fails and the real fix does too."""
        not_passed = self._not_passed(run)
        # An ordinary failure needs no second look at a real fix that has passed before. Any other
        # may mean that the environment has broken since.
        is_ordinary = not change or not_passed <= self.fail_to_pass & run.failed
        if change == self._real_fix:
            self._remember_real_fix(run, controls)
            real_fix = run
        elif not not_passed or (is_ordinary and bool(controls) in self._passing_real_fix):
            return None
        else:
            real_fix = self._run_real_fix(controls)
        failing = self._not_passed(real_fix)
        if not failing:
            return None
        return self.missing_file_error(real_fix) or _tests_error(failing, real_fix)


def _tests_error(failing: Collection[str], run: TestRun) -> CannotTest:
    within_limit = " in time" if run.timed_out else ""
    return real_fix_fails(abbreviate(failing) + within_limit, run.output)


def real_fix_fails(what: str, output: str) -> CannotTest:
    """The error for tests or a check that the real fix does not pass."""
    last_line = "".join(output.strip().splitlines()[-1:])[:200]
    return CannotTest(
        "reference-fails",
        f"the real fix does not pass {what} here ({last_line})",
        "run `headwater-gate validate` to see whether the probe or this machine is the cause",
    )
