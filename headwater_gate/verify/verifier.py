"""Judge a change by a probe's hidden tests and the veto checks, the same way in every arm."""

import threading
from collections.abc import Collection
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from headwater_gate.base.errors import CannotJudge
from headwater_gate.base.files import subfolder
from headwater_gate.base.git import SUBMODULE, Repo
from headwater_gate.base.patterns import matcher
from headwater_gate.base.probe import ProbeSettings
from headwater_gate.base.settings import Command, Gate
from headwater_gate.base.transcript import Fault, TestResults
from headwater_gate.grade.verdicts import some
from headwater_gate.sandbox.job import Sandbox
from headwater_gate.sandbox.process import KEPT_OUTPUT, Exit
from headwater_gate.verify.borrowed import borrow
from headwater_gate.verify.bytecode import Bytecode
from headwater_gate.verify.copies import Copies
from headwater_gate.verify.environment import Environment, environment_for
from headwater_gate.verify.restore import Restorer
from headwater_gate.verify.runners.kinds import RUNNERS
from headwater_gate.verify.selection import select_units
from headwater_gate.verify.suite import Findings, Suite
from headwater_gate.verify.turns import alone, in_company
from headwater_gate.verify.vetoes import Vetoes
from headwater_gate.workspace.trees import (
    Change,
    export_start,
    split_change,
    stripped,
)


@dataclass(frozen=True)
class Verification:
    tests: TestResults | None
    checks: dict[str, bool] | None = None
    restored: tuple[str, ...] = ()
    fault: Fault | None = None
    output: str = ""


class _Ready(NamedTuple):
    environment: Environment
    copies: Copies
    suite: Suite
    restorer: Restorer
    borrowed: Change
    missing: dict[str, str]


class Verifier:
    """One for each `patched` probe. Threads may share it."""

    def __init__(
        self, repo: Repo, gate: Gate, probe: ProbeSettings, sandbox: Sandbox, scratch: Path
    ) -> None:
        self._repo, self._gate, self._probe = repo, gate, probe
        self._sandbox, self._scratch = sandbox, scratch
        self.reference, self._hidden = split_change(repo, probe, gate.corpus)
        self.vetoes = Vetoes(gate.checks, self.reference, self._run_check)
        expect = probe.expect
        self._targets = frozenset(expect.fail_to_pass if expect.form == "patched" else ())
        self._named = self._targets.union(expect.pass_to_pass if expect.form == "patched" else ())
        self._bytecode = Bytecode()
        self._held = ExitStack()
        self._preparing = threading.Lock()
        self._prepared: _Ready | CannotJudge | None = None
        self._reference_passed = False

    @property
    def environment(self) -> Environment:
        return self._ready.environment

    def function_of(self, test: str) -> str:
        """What a test's id has in common with those of its parametrised siblings."""
        return self._ready.suite.runner.function(test)

    def close(self) -> None:
        with self._preparing:
            self._held.close()
            self._prepared = None

    def verify(self, whole: Change) -> Verification:
        """The facts for a verdict: a failure is confirmed, and must not be the reference's too."""
        change = self._without_corpus(whole)
        try:
            _, restored = self._ready.restorer.restore(change)
            findings = self._confirmed(change)
            vetoes = self.vetoes.against(whole)
            fault = self._control(change, findings) or self._control_checks(vetoes)
        except (CannotJudge, OSError) as error:
            return Verification(None, fault=Fault(layer="environment", cause=str(error)))
        checks = {name: name not in vetoes for name in sorted(self._gate.checks)} or None
        said = (f"\nThe check {name} failed:\n{text}" for name, text in vetoes.items())
        output = "".join([findings.output, *said])[-KEPT_OUTPUT:]
        return Verification(self._results(findings), checks, restored, fault, output)

    def run(
        self, change: Change, only: Collection[str] | None = None, seed: int | None = None
    ) -> tuple[TestResults, str]:
        """One run's results and output as they come.

        `only` narrows it to these tests' whole functions; `seed` varies hashing and order.
        """
        findings = self._test(change, only, seed)
        unsound = not findings.statuses or "failed" in findings.statuses.values()
        if unsound and change == self.reference and (cause := self._lacking(findings)):
            raise CannotJudge(cause)
        return self._results(findings), findings.output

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
        repo, gate, probe = self._repo, self._gate, self._probe
        environment = environment_for(repo, gate, probe, self._sandbox, self._scratch)
        if not environment:
            raise CannotJudge(
                f"no-runner: no test runner that we know runs {some(probe.hidden)}",
                "set `tests.runner` in probes/gate.yml; `junit` takes any command",
            )
        self._held.callback(environment.close)
        site = environment.site
        start = self._held.enter_context(subfolder(self._scratch)) / "start"
        export_start(repo, site.start.commit, gate.corpus, start)
        runner = RUNNERS[site.settings.runner or "junit"]
        units: set[str] = set()
        if site.settings.runner != "junit":
            units = select_units(site.fixed, runner, site.settings, probe.hidden)
            units |= {test.partition("::")[0] for test in self._named}
        build = runner.build(site.fixed, site.directory, sorted(units))
        suite = Suite(site, runner, tuple(sorted(units)), build)
        borrowed = borrow(site.fixed)
        modules = [p for p, entry in site.fixed.entries.items() if entry.mode == SUBMODULE]
        for_tests = matcher(tuple(f"/{path}" for path in modules))
        files = {p: f for p, f in borrowed.files.items() if p in self._hidden or for_tests(p)}
        restorer = Restorer(site, runner, self.reference, self._hidden)
        copies = Copies(environment, start)
        return _Ready(environment, copies, suite, restorer, files, borrowed.missing)

    def _test(
        self, change: Change, only: Collection[str] | None = None, seed: int | None = None
    ) -> Findings:
        ready = self._ready
        suite = ready.suite.narrowed(only, seed)
        kept, _ = ready.restorer.restore(change)
        # Bytecode names its source's path, which only a sandbox keeps the same.
        reuse = self._sandbox.isolates and suite.site.settings.runner == "pytest"
        with ready.copies.tree(kept, self._hidden, ready.borrowed) as (tree, home, provision):
            if not (tree / suite.site.directory).is_dir():
                return Findings(output=f"The folder {suite.site.directory} is gone.")
            if reuse:
                self._bytecode.lend(tree)
            findings = suite.run(tree, home, provision)
            if reuse and only is None and change in ({}, self.reference):
                self._bytecode.learn(tree)
            return findings

    def _red(self, findings: Findings) -> set[str]:
        return {test for test in self._named if findings.statuses.get(test) != "passed"}

    def _confirmed(self, change: Change) -> Findings:
        """A failure that may not be the change's own is checked with no other tests running."""
        with in_company() as crowded:
            findings = self._test(change)
        red = self._red(findings)
        plain = findings.timed_out or not self._targets.isdisjoint(findings.failed)
        if not red or not change or (plain and not crowded.is_set()):
            return findings
        with alone():
            # It takes two passes to undo a failure, or a flaky fix would get a free second try.
            if red & self._red(self._test(change, only=red)):
                return findings
            return self._test(change)

    def _control(self, change: Change, findings: Findings) -> Fault | None:
        """A failure is the agent's only where the reference passes."""
        red = self._red(findings)
        # Whatever else goes wrong may be the verifier's doing, however well it worked before.
        expected = not change or red <= self._targets & findings.failed
        if change != self.reference:
            if not red or (expected and self._reference_passed):
                return None
            findings = self._confirmed(self.reference)
            red = self._red(findings)
        self._reference_passed = not red
        if not red:
            return None
        late = " in time" if findings.timed_out else ""
        cause = _reference_fails(f"{some(red)}{late}", findings.output)
        return Fault(layer="environment", cause=self._lacking(findings) or cause)

    def _control_checks(self, vetoes: Collection[str]) -> Fault | None:
        """Nor is a veto the agent's where the reference gets it too."""
        for name, said in self.vetoes.against_reference(vetoes).items():
            return Fault(layer="environment", cause=_reference_fails(f"the check {name}", said))
        return None

    def _without_corpus(self, change: Change) -> Change:
        """No arm's verifier has the corpus. Only a check for unchanged paths sees edits to it."""
        left_out = stripped(self._gate.corpus)
        return {path: file for path, file in change.items() if not left_out(path)}

    def _lacking(self, findings: Findings) -> str | None:
        """A missing submodule or LFS file that the failing tests, or their output, name."""
        ready = self._ready
        if not ready.missing:
            return None
        failing = {t.partition("::")[0] for t in findings.failed}
        files = failing.intersection(ready.suite.site.fixed.entries) or self._probe.hidden
        text = findings.output + "".join(map(ready.suite.site.fixed.text, files))
        for path, cause in ready.missing.items():
            if path in self._hidden or PurePosixPath(path).name in text:
                return cause
        return None

    def _results(self, findings: Findings) -> TestResults:
        statuses = findings.statuses
        # A command of the user's own is asked for all that it has.
        asked = self._ready.suite.units or self._named
        return TestResults(
            digest=self._probe.tests_digest,
            files=tuple(sorted({test.partition("::")[0] for test in (*asked, *statuses)})),
            ids=frozenset(statuses),
            not_passed={test: s for test, s in sorted(statuses.items()) if s != "passed"},
            timed_out=findings.timed_out,
        )

    def _run_check(self, command: Command, change: Change) -> Exit:
        return self._ready.copies.run(command, change)


def _reference_fails(what: str, output: str) -> str:
    last_line = "".join(output.strip().splitlines()[-1:])[:200]
    return (
        f"reference-fails: the reference does not pass {what} here ({last_line}); "
        "run `headwater-gate validate`"
    )
