"""Judge a change by a probe's hidden tests and the veto checks, the same way in every arm."""

import shutil
import threading
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from headwater_gate.base.errors import CannotJudge
from headwater_gate.base.files import subfolder
from headwater_gate.base.git import SUBMODULE, Repo
from headwater_gate.base.patterns import matcher
from headwater_gate.base.probe import ProbeSettings
from headwater_gate.base.settings import Check, Gate, argv
from headwater_gate.base.transcript import Fault, TestResults
from headwater_gate.grade.verdicts import some
from headwater_gate.sandbox.job import Job, Provision, Sandbox
from headwater_gate.sandbox.process import KEPT_OUTPUT, Exit, execute
from headwater_gate.verify.borrowed import borrow
from headwater_gate.verify.bytecode import Bytecode
from headwater_gate.verify.environment import Environment, environment_for
from headwater_gate.verify.restore import Restorer
from headwater_gate.verify.runners.kinds import RUNNERS
from headwater_gate.verify.selection import select_units
from headwater_gate.verify.suite import Findings, Suite
from headwater_gate.verify.turns import turn
from headwater_gate.workspace.trees import Change, copy_tree, export_start, lay, split_change

_FULL_DISK_BYTES = 16 << 20
_CANNOT_START = (126, 127)


@dataclass(frozen=True)
class Verification:
    tests: TestResults | None
    checks: dict[str, bool] | None = None
    restored: tuple[str, ...] = ()
    fault: Fault | None = None
    output: str = ""


class _Ready(NamedTuple):
    environment: Environment
    start: Path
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
        expect = probe.expect
        self._targets = frozenset(expect.fail_to_pass if expect.form == "patched" else ())
        self._named = self._targets.union(expect.pass_to_pass if expect.form == "patched" else ())
        self._bytecode = Bytecode()
        self._held = ExitStack()
        self._preparing, self._controlling = threading.Lock(), threading.Lock()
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

    def verify(
        self,
        change: Change,
        *,
        only: Collection[str] | None = None,
        seed: int | None = None,
        alone: bool = False,
    ) -> Verification:
        """Run the hidden tests on the start tree with this change.

        `only` narrows the run to these tests' whole functions, `seed` varies hashing and order,
        and `alone` waits until no other tests run. With `only` or `seed`, or where the probe names
        no test yet, the results come as they are: no second run, no control, no veto checks.
        """
        try:
            ready = self._ready
            kept, restored = ready.restorer.restore(change)
            suite = self._narrowed(ready.suite, only, seed)
            judging = bool(self._targets) and only is None and seed is None
            if judging:
                findings = self._confirmed(
                    kept, suite, trusted=self._trusts(change), idle=not change
                )
                fault = self._control(change, findings)
            else:
                with turn(alone=alone):
                    findings = self._test(kept, suite, trusted=self._trusts(change))
                unsound = not findings.statuses or "failed" in findings.statuses.values()
                fault = self._lacking(findings) if unsound and change == self.reference else None
            checks = self._veto(change, findings) if judging and self._gate.checks else None
        except (CannotJudge, OSError) as error:
            return Verification(None, fault=Fault(layer="environment", cause=str(error)))
        output = findings.output[-KEPT_OUTPUT:]
        return Verification(self._results(suite, findings), checks, restored, fault, output)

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
        return _Ready(environment, start, suite, restorer, files, borrowed.missing)

    def _narrowed(self, suite: Suite, only: Collection[str] | None, seed: int | None) -> Suite:
        if only is None:
            return replace(suite, seed=seed)
        units = {test.partition("::")[0] for test in only}.intersection(suite.units)
        functions = frozenset(map(suite.runner.function, only))
        return replace(suite, units=tuple(sorted(units)), functions=functions, seed=seed)

    def _trusts(self, change: Change) -> bool:
        return not change or change == self.reference

    @contextmanager
    def _tree(self, *changes: Change) -> Iterator[tuple[Path, Path, Provision]]:
        with subfolder(self._scratch) as folder:
            tree, home = folder / "tree", folder / "home"
            home.mkdir()
            copy_tree(self._ready.start, tree)
            provision = self.environment.attach(tree, home)
            for change in changes:
                lay(change, tree)
            yield tree, home, provision
            if shutil.disk_usage(folder).free < _FULL_DISK_BYTES:
                raise CannotJudge(f"disk-full: no space is left in {self._scratch}", "free some")

    def _test(self, kept: Change, suite: Suite, *, trusted: bool) -> Findings:
        # Bytecode names its source's path, which only a sandbox keeps the same.
        reuse = self._sandbox.isolates and suite.site.settings.runner == "pytest"
        with self._tree(kept, self._hidden, self._ready.borrowed) as (tree, home, provision):
            if not (tree / suite.site.directory).is_dir():
                return Findings(output=f"The folder {suite.site.directory} is gone.")
            if reuse:
                self._bytecode.lend(tree)
            findings = suite.run(tree, home, provision)
            if reuse and trusted and suite.functions is None:
                self._bytecode.learn(tree)
            return findings

    def _red(self, findings: Findings) -> set[str]:
        return {test for test in self._named if findings.statuses.get(test) != "passed"}

    def _confirmed(self, kept: Change, suite: Suite, *, trusted: bool, idle: bool) -> Findings:
        """Where our own load may have failed a test, a second run with no other tests decides."""
        with turn(alone=False) as crowded:
            findings = self._test(kept, suite, trusted=trusted)
        red = self._red(findings)
        broke_old_test = any(findings.statuses.get(t) == "failed" for t in red - self._targets)
        if red and (findings.timed_out or broke_old_test or (crowded.is_set() and not idle)):
            with turn(alone=True):
                return self._test(kept, suite, trusted=trusted)
        return findings

    def _control(self, change: Change, findings: Findings) -> Fault | None:
        """A failure is the agent's only where the reference passes."""
        if not self._red(findings):
            self._reference_passed |= change == self.reference
            return None
        if change != self.reference:
            with self._controlling:
                if self._reference_passed:
                    return None
                kept, _ = self._ready.restorer.restore(self.reference)
                findings = self._confirmed(kept, self._ready.suite, trusted=True, idle=False)
                self._reference_passed = not self._red(findings)
                if self._reference_passed:
                    return None
        late = " in time" if findings.timed_out else ""
        last_line = "".join(findings.output.strip().splitlines()[-1:])[:200]
        cause = (
            f"reference-fails: the reference does not pass {some(self._red(findings))}{late} here"
            f" ({last_line}); run `headwater-gate validate`"
        )
        return self._lacking(findings) or Fault(layer="environment", cause=cause)

    def _lacking(self, findings: Findings) -> Fault | None:
        """A missing submodule or LFS file that the failing tests, or their output, name."""
        ready = self._ready
        if not ready.missing:
            return None
        failing = {t.partition("::")[0] for t, s in findings.statuses.items() if s == "failed"}
        files = failing.intersection(ready.suite.site.fixed.entries) or self._probe.hidden
        text = findings.output + "".join(map(ready.suite.site.fixed.text, files))
        for path, cause in ready.missing.items():
            if path in self._hidden or PurePosixPath(path).name in text:
                return Fault(layer="environment", cause=cause)
        return None

    def _results(self, suite: Suite, findings: Findings) -> TestResults:
        statuses = findings.statuses
        # A command of the user's own is asked for all that it has.
        asked = suite.units or self._named
        return TestResults(
            digest=self._probe.tests_digest,
            files=tuple(sorted({test.partition("::")[0] for test in (*asked, *statuses)})),
            ids=frozenset(statuses),
            not_passed={test: s for test, s in sorted(statuses.items()) if s != "passed"},
            timed_out=findings.timed_out,
        )

    def _veto(self, change: Change, findings: Findings) -> dict[str, bool]:
        held = {}
        for name, check in sorted(self._gate.checks.items()):
            if not check.command:
                held[name] = not any(map(matcher(check.unchanged), change))
                continue
            done = self._run_check(check, change)
            if (
                done.code in _CANNOT_START
                and self._run_check(check, self.reference).code == done.code
            ):
                raise CannotJudge(
                    f"check-cannot-start: the check {name}: {done.output.strip()[-200:]}",
                    "install its program with the project's dependencies, or in `tests.setup`",
                )
            held[name] = done.ok
            if not done.ok:
                findings.output += f"\nThe check {name} failed:\n{done.output}"
        return held

    def _run_check(self, check: Check, change: Change) -> Exit:
        """On the tree as the agent left it, so with its own tests and none that are hidden."""
        timeout = self.environment.site.settings.timeout
        with turn(alone=False), self._tree(change) as (tree, home, provision):
            job = Job(argv(check.command or ""), tree, home, timeout, provision=provision)
            return execute(self._sandbox, job)
