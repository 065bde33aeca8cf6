"""Judge a change by a probe's hidden tests and the veto checks, the same way in every arm."""

import threading
from collections.abc import Collection
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from headwater_gate.base.errors import CannotJudge
from headwater_gate.base.git import Repo
from headwater_gate.environments.environment import Environment
from headwater_gate.grade.verdicts import abbreviate
from headwater_gate.models.config import Command, GateConfig
from headwater_gate.models.probe import ProbeSettings
from headwater_gate.models.transcript import Fault, TestResults
from headwater_gate.sandbox.job import Sandbox
from headwater_gate.sandbox.process import KEPT_OUTPUT, Exit
from headwater_gate.verify.controls import Controls, make_controls
from headwater_gate.verify.exclusive import exclusive_run, shared_run
from headwater_gate.verify.missing import missing_packages
from headwater_gate.verify.parts import Parts, Selection
from headwater_gate.verify.required_checks import RequiredChecks
from headwater_gate.verify.suite import TestRun, target_of
from headwater_gate.verify.wider import WiderCheck
from headwater_gate.workspace.trees import Change, split_change, stripped_at


@dataclass(frozen=True)
class Verification:
    tests: TestResults | None
    checks: dict[str, bool] | None = None
    restored: tuple[str, ...] = ()
    fault: Fault | None = None
    output: str = ""


class _Ready(NamedTuple):
    parts: Parts
    own: Selection
    controls: Controls | None
    wider: WiderCheck


class Verifier:
    """One for each `patched` probe. Threads may share it."""

    def __init__(
        self, repo: Repo, gate: GateConfig, probe: ProbeSettings, sandbox: Sandbox, scratch: Path
    ) -> None:
        self._repo, self._gate, self._probe = repo, gate, probe
        self._sandbox, self._scratch = sandbox, scratch
        self.reference, self._hidden = split_change(repo, probe, gate.corpus)
        self.vetoes = RequiredChecks(gate.checks, self.reference, self._run_check)
        expect = probe.expect
        self._targets = frozenset(expect.fail_to_pass if expect.form == "patched" else ())
        self._named = self._targets.union(expect.pass_to_pass if expect.form == "patched" else ())
        self._lists_kept_tests = self._named != self._targets
        self._held = ExitStack()
        self._preparing = threading.Lock()
        self._prepared: _Ready | CannotJudge | None = None
        # The last run of the reference, with and without control tests, while it passes.
        self._good_reference: dict[bool, TestRun] = {}

    @property
    def environment(self) -> Environment:
        return self._ready.parts.main.environment

    def function_of(self, test: str) -> str:
        """What a test's id has in common with those of its parametrised siblings."""
        return self._ready.own.function_of(test)

    def close(self) -> None:
        with self._preparing:
            self._held.close()
            self._prepared = None

    def verify(self, whole: Change) -> Verification:
        """The facts for a verdict: a failure is confirmed, and must not be the reference's too."""
        change = self._without_corpus(whole)
        try:
            restored = self._restored(change)
            results, output, fault = self._own_tests(change)
            vetoes = self.vetoes.against(whole)
            fault = fault or self._checks_fault(vetoes)
            if not fault and not vetoes and self._needs_wider_run(change, results):
                wider, shown = self._ready.wider.check(change, self._unnamed_suspects(results))
                results = results.model_copy(update={"wider": wider})
                output += f"\nOther tests broke:\n{shown}" if wider.broken else ""
        except (CannotJudge, OSError) as error:
            return Verification(None, fault=Fault(layer="environment", cause=str(error)))
        if self._named - results.passed or (results.wider and results.wider.broken):
            missing = missing_packages(
                output, [*self.environment.context.real_fix.entries, *change]
            )
            results = results.model_copy(update={"missing_packages": missing})
        checks = {name: name not in vetoes for name in sorted(self._gate.checks)} or None
        said = (f"\nThe check {name} failed:\n{text}" for name, text in vetoes.items())
        output = "".join([output, *said])[-KEPT_OUTPUT:]
        return Verification(results, checks, restored, fault, output)

    def run(
        self, change: Change, only: Collection[str] | None = None, seed: int | None = None
    ) -> tuple[TestResults, str]:
        """One run's results and output as they come.

        `only` narrows it to these tests' whole functions; `seed` varies hashing and order.
        """
        result = self._ready.own.run(change, only, seed)
        unsound = not result.statuses or "failed" in result.statuses.values()
        if unsound and change == self.reference and (cause := self._lacking(result)):
            raise CannotJudge(cause)
        return self._results(result), result.output

    @property
    def _ready(self) -> _Ready:
        with self._preparing:
            if self._prepared is None:
                try:
                    self._prepared = self._prepare()
                except CannotJudge as error:
                    self._prepared = error
            if isinstance(self._prepared, CannotJudge):
                raise self._prepared
            return self._prepared

    def _prepare(self) -> _Ready:
        context = (self._repo, self._gate, self._probe, self._sandbox, self._scratch)
        parts = Parts(*context, self.reference, self._hidden, self._held)
        own = parts.own_tests(self._named)
        watched = set(map(target_of, self._targets))
        controls = make_controls(own.suites.values(), watched, self.reference, self._hidden)
        return _Ready(parts, own, controls, WiderCheck(parts, own, self._named))

    def _restored(self, change: Change) -> tuple[str, ...]:
        paths: set[str] = set()
        for part in self._ready.own.suites:
            paths.update(part.restorer.restore(change)[1])
        return tuple(sorted(paths))

    def _own_tests(self, change: Change) -> tuple[TestResults, str, Fault | None]:
        """The results of the pull request's tests, their output, and any fault of ours."""
        controls = self._ready.controls
        planted = controls if controls and not controls.apart else None
        result = self._confirmed(change, planted)
        fault = self._reference_fault(change, result, planted)
        if fault and planted:
            # The controls may be the cause, as where a test reads the test files.
            controls = None
            result = self._confirmed(change, None)
            fault = self._reference_fault(change, result, None)
        results, output = self._results(result), result.output
        suspect = change != self.reference and not self._red(result)
        if controls and suspect and self._is_steered(change, result, controls):
            results = results.model_copy(update={"steered": True})
        if controls and result.controls:
            output = f"Tests named *{controls.name}* are controls, which must fail.\n{output}"
        return results, output, fault

    def _is_steered(self, change: Change, result: TestRun, controls: Controls) -> bool:
        """Only a control that fails with the reference counts: a project may deselect ours."""
        reference = self._good_reference.get(True) or self._reference_run(controls)
        if controls.apart:
            with shared_run():
                result = self._ready.own.run(change, controls=controls)
        if reference.failed_controls <= result.failed_controls:
            return False
        wanted = self._targets | reference.failed_controls

        def as_expected(tried: Change) -> frozenset[str]:
            found = self._ready.own.run(tried, wanted, controls=controls)
            return wanted & (found.passed | found.failed_controls)

        # A test that the probe does not name may have ended the run before the controls' turn.
        with exclusive_run():
            amiss = wanted - as_expected(change)
            return bool(amiss and amiss & as_expected(self.reference))

    def _needs_wider_run(self, change: Change, results: TestResults) -> bool:
        wanted = self.environment.context.settings.scope != "named"
        passes = bool(self._targets) and self._named <= results.passed and not results.steered
        return wanted and passes and change not in ({}, self.reference)

    def _unnamed_suspects(self, results: TestResults) -> set[str]:
        """Tests in the probe's own files that it does not name, and that did not pass.

        What a `pass_to_pass` list leaves out is left out for a reason, unless it is a whole part.
        """
        unlisted = self._ready.wider.unlisted_targets
        suspects = {test for test, status in results.not_passed.items() if status == "failed"}
        if self._lists_kept_tests:
            suspects = {test for test in suspects if target_of(test) in unlisted}
        if silent := unlisted.difference(map(target_of, results.ids)):
            reference = self._good_reference.get(False) or self._reference_run(None)
            suspects |= {test for test in reference.passed if target_of(test) in silent}
        return suspects

    def _red(self, result: TestRun) -> set[str]:
        return set(self._named - result.passed)

    def _confirmed(self, change: Change, controls: Controls | None) -> TestRun:
        """A failure that may not be the change's own is checked with no other tests running."""
        own = self._ready.own
        with shared_run() as crowded:
            result = own.run(change, controls=controls)
        red = self._red(result)
        plain = result.timed_out or not self._targets.isdisjoint(result.failed)
        if not red or not change or (plain and not crowded.is_set()):
            return result
        with exclusive_run():
            # It takes two passes to undo a failure, or a flaky fix would get a free second try.
            if red & self._red(own.run(change, red)):
                return result
            return own.run(change, controls=controls)

    def _reference_run(self, controls: Controls | None) -> TestRun:
        return self._remember(self._confirmed(self.reference, controls), controls)

    def _remember(self, reference: TestRun, controls: Controls | None) -> TestRun:
        if self._red(reference):
            self._good_reference.pop(bool(controls), None)
        else:
            self._good_reference[bool(controls)] = reference
        return reference

    def _reference_fault(
        self, change: Change, result: TestRun, controls: Controls | None
    ) -> Fault | None:
        """A failure is the agent's only where the reference passes."""
        red = self._red(result)
        # Whatever else goes wrong may be the verifier's doing, however well it worked before.
        expected = not change or red <= self._targets & result.failed
        if change == self.reference:
            reference = self._remember(result, controls)
        elif not red or (expected and bool(controls) in self._good_reference):
            return None
        else:
            reference = self._reference_run(controls)
        if not (red := self._red(reference)):
            return None
        late = " in time" if reference.timed_out else ""
        cause = _reference_fails(f"{abbreviate(red)}{late}", reference.output)
        return Fault(layer="environment", cause=self._lacking(reference) or cause)

    def _checks_fault(self, vetoes: Collection[str]) -> Fault | None:
        """Nor is a veto the agent's where the reference gets it too."""
        for name, said in self.vetoes.against_reference(vetoes).items():
            return Fault(layer="environment", cause=_reference_fails(f"the check {name}", said))
        return None

    def _without_corpus(self, change: Change) -> Change:
        """No arm's verifier has the corpus. Only a check for unchanged paths sees edits to it."""
        left_out = stripped_at(
            self._repo, self._gate.corpus, str(self._probe.base), str(self._probe.reference)
        )
        return {path: file for path, file in change.items() if not left_out(path)}

    def _lacking(self, result: TestRun) -> str | None:
        """A missing submodule or LFS file that the failing tests, or their output, name."""
        main = self._ready.parts.main
        if not main.missing:
            return None
        failing = set(map(target_of, result.failed))
        files = failing.intersection(main.context.real_fix.entries) or self._probe.hidden
        text = result.output + "".join(map(main.context.real_fix.text, files))
        for path, cause in main.missing.items():
            if path in self._hidden or PurePosixPath(path).name in text:
                return cause
        return None

    def _results(self, result: TestRun) -> TestResults:
        statuses = result.statuses
        # A command of the user's own is asked for all that it has.
        asked = self._ready.own.targets or self._named
        return TestResults(
            digest=self._probe.tests_digest,
            files=tuple(sorted(set(map(target_of, (*asked, *statuses))))),
            ids=frozenset(statuses),
            not_passed={test: s for test, s in sorted(statuses.items()) if s != "passed"},
            timed_out=result.timed_out,
        )

    def _run_check(self, command: Command, change: Change) -> Exit:
        return self._ready.parts.main.checkouts.run(command, change)


def _reference_fails(what: str, output: str) -> str:
    last_line = "".join(output.strip().splitlines()[-1:])[:200]
    return (
        f"reference-fails: the reference does not pass {what} here ({last_line}); "
        "run `headwater-gate validate`"
    )
