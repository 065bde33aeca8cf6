"""Check that a probe's tests fail without the real fix (red) and pass with it (green).

Both runs are repeated, so that a flaky test is never required.
"""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import as_completed
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from headwater_gate.base.errors import CannotJudge
from headwater_gate.base.files import scratch_folder
from headwater_gate.base.git import Repo
from headwater_gate.environments.errors import INSTALL_MISSING_TOOLS, InstallFailed
from headwater_gate.grade.verdicts import abbreviate
from headwater_gate.mine.edited_tests import never_ran
from headwater_gate.mine.real_fix import RealFix
from headwater_gate.mine.result import Reason, ReasonCode
from headwater_gate.models.config import GateConfig
from headwater_gate.models.probe import Patched, Probe, ProbeSettings
from headwater_gate.models.transcript import Fixture, TestResults, Transcript
from headwater_gate.sandbox.job import Sandbox
from headwater_gate.sandbox.process import workers
from headwater_gate.sandbox.registry import open_sandbox
from headwater_gate.verify.verifier import Verifier
from headwater_gate.workspace.trees import Change

RED_REPEATS, GREEN_REPEATS = 4, 2
MOST_WORKERS = 8
_FEW_TESTS = 50
"""Up to this many tests cost little beside starting the runner, so every green repeat runs all."""
_LAST_LINES = 6
_POSSIBLY_CAUSED_BY_LOAD = ("fails-with-fix", "fails-check", "timeout", "bad-split")


class RedGreenResult(NamedTuple):
    expect: Patched
    """The tests to require. Unstable ones are left out, unless nothing else turns green."""
    unstable: frozenset[str]
    """The test functions that have a case whose result varied."""
    unstable_cases: frozenset[str]
    """All cases of those functions."""
    red: TestResults
    green: TestResults
    environment: str
    only_for_real_fix: frozenset[str] = frozenset()
    """Tests that the real fix passes, but another correct fix might lack or fail."""

    @property
    def is_stable(self) -> bool:
        return self.unstable_cases.isdisjoint(self.expect.fail_to_pass)

    @property
    def fixtures(self) -> dict[str, Fixture]:
        return {
            "start": Fixture(verdict="fail", transcript=Transcript(tests=self.red)),
            "reference": Fixture(verdict="pass", transcript=Transcript(tests=self.green)),
        }


class Rejected(Exception):
    """The tests do not show that the change fixes anything, or they could not run."""

    def __init__(self, code: ReasonCode, text: str) -> None:
        self.reason = Reason(code, text)
        self.environment: str | None = None
        self.failed_install: str | None = None
        """The install step, if that is what failed."""
        super().__init__(str(self.reason))


@dataclass(frozen=True)
class RedGreenCheck:
    repo: Repo
    gate: GateConfig
    sandbox: Sandbox
    scratch: Path
    note: Callable[[str], None]

    def check_all(
        self,
        probes: Sequence[Probe],
        is_acceptable: Callable[[Probe, RedGreenResult], bool],
        on_finished: Callable[[Probe, RedGreenResult | Rejected], None],
        should_stop: Callable[[], bool] = lambda: False,
    ) -> None:
        """Check probes in parallel. A failure that CPU load could cause is tried again alone.

        Once `should_stop` holds, no further probe is started, and those left are not reported.
        """
        worker_count = max(1, min(len(probes), os.cpu_count() or 1, MOST_WORKERS))
        to_retry = []
        with workers(worker_count) as pool:
            running = {pool.submit(self._check, probe, 1): probe for probe in probes}
            for future in as_completed(running):
                probe = running.pop(future)
                if future.cancelled():
                    continue
                outcome = future.result()
                if isinstance(outcome, Rejected):
                    doubtful = outcome.reason.code in _POSSIBLY_CAUSED_BY_LOAD
                else:
                    doubtful = not is_acceptable(probe, outcome)
                if doubtful and worker_count > 1:
                    why = outcome.reason if isinstance(outcome, Rejected) else "its results differ"
                    self.note(
                        f"{probe.id}: failed while other tests ran ({why}). "
                        "It will be tried again alone at the end."
                    )
                    to_retry.append(probe)
                else:
                    on_finished(probe, outcome)
                if should_stop():
                    for waiting in running:
                        waiting.cancel()
        for probe in to_retry:
            # Without twice the repeats, a second try would be a second chance for a flaky test.
            on_finished(probe, self._check(probe, 2))

    def _check(self, probe: ProbeSettings, repeat_factor: int) -> RedGreenResult | Rejected:
        environment = None
        try:
            verifier = Verifier(self.repo, self.gate, probe, self.sandbox, self.scratch)
            with closing(verifier):
                environment = verifier.environment.digest
                fix = RealFix(self.repo, self.gate, probe, verifier.real_fix)
                return _run_red_green(verifier, fix, repeat_factor)
        except Rejected as error:
            rejected = error
        except (CannotJudge, OSError) as error:
            if isinstance(error, CannotJudge) and error.code == "no-runner":
                rejected = Rejected(
                    "no-runner",
                    f"no supported test runner runs {abbreviate(probe.hidden)}\n  fix: {error.fix}",
                )
            else:
                rejected = Rejected("broken-environment", str(error))
                rejected.failed_install = error.step if isinstance(error, InstallFailed) else None
        rejected.environment = environment
        return rejected


@contextmanager
def open_red_green_check(
    repo: Repo, gate: GateConfig, note: Callable[[str], None]
) -> Iterator[RedGreenCheck]:
    with scratch_folder() as scratch:
        yield RedGreenCheck(repo, gate, open_sandbox(gate.sandbox, repo, scratch), scratch, note)


def _run_red_green(verifier: Verifier, fix: RealFix, repeat_factor: int) -> RedGreenResult:
    """Find the tests that a probe may require, or raise `Rejected`."""
    if loaded := fix.hidden_source:
        raise Rejected(
            "bad-split", f"`hidden` lists {abbreviate(loaded)}, which the product's code loads"
        )
    after, output = _run_in_time(verifier, verifier.real_fix, "with the fix")
    before, _ = _run_in_time(verifier, {}, "without the fix")
    if not after.ids and not before.ids:
        missing_tools = verifier.environment.context.missing_tools
        raise no_test_ran("no test ran, with or without the fix", output, missing_tools)

    dated = set(map(verifier.function_of, filter(_holds_todays_date, after.ids)))
    turn_green = {
        test for test in after.passed - before.passed if verifier.function_of(test) not in dated
    }
    if not turn_green:
        raise _nothing_turns_green(before, after, fix.edited_tests, output)

    only_for_real_fix = fix.derived_tests(before.ids, after.ids, verifier.function_of)
    if turn_green <= only_for_real_fix:
        raise Rejected(
            "tests-from-source",
            "every test that the fix makes pass comes from the changed source itself, "
            f"so another correct fix might not have it: {abbreviate(turn_green)}",
        )
    only_for_real_fix |= _needing_more_than_code(verifier, fix, after)
    if turn_green <= only_for_real_fix:
        others = abbreviate(verifier.real_fix.keys() - fix.code.keys())
        raise Rejected(
            "bad-split",
            f"the tests pass only if the fix includes {others}, which is not code. "
            "If that is test data, add it to `tests.paths` in probes/gate.yml",
        )
    turn_green -= only_for_real_fix

    functions = set(map(verifier.function_of, turn_green))
    unstable = dated | _unstable_functions(verifier, functions, before, after, repeat_factor)
    stable = {test for test in after.passed if verifier.function_of(test) not in unstable}
    if turn_green & stable and (failed := verifier.required_checks.against(verifier.real_fix)):
        raise Rejected("fails-check", f"the real fix fails the required check {abbreviate(failed)}")

    # Both runs were asked for the same files, even if one of them could not import a file.
    files = tuple(sorted({*before.files, *after.files}))
    return RedGreenResult(
        expect=Patched(
            form="patched",
            fail_to_pass=tuple(turn_green & stable or turn_green),
            pass_to_pass=tuple(stable - turn_green - only_for_real_fix),
        ),
        unstable=frozenset(unstable),
        unstable_cases=after.passed - stable,
        red=before.model_copy(update={"files": files}),
        green=after,
        environment=verifier.environment.digest,
        only_for_real_fix=after.passed & only_for_real_fix,
    )


def _run_in_time(verifier: Verifier, change: Change, which: str) -> tuple[TestResults, str]:
    results, output = verifier.run(change)
    if results.timed_out:
        raise Rejected(
            "timeout",
            f"the tests did not finish in time {which}. "
            "If they are just slow, raise `tests.timeout` in probes/gate.yml",
        )
    return results, output


def _needing_more_than_code(verifier: Verifier, fix: RealFix, after: TestResults) -> frozenset[str]:
    """Return the tests that pass only with those of the fix's files that are not code."""
    if fix.code == verifier.real_fix:
        return frozenset()
    code_alone, _ = _run_in_time(verifier, fix.code, "with the fix's code alone")
    return after.passed - code_alone.passed


def _holds_todays_date(test: str) -> bool:
    """Whether a test's id holds today's date. It is the same in every repeat, and gone tomorrow."""
    numbers = {number.lstrip("0") for number in re.findall(r"\d+", test.partition("::")[2])}
    days = (datetime.now(), datetime.now(UTC))
    return any({str(day.year), str(day.month), str(day.day)} <= numbers for day in days)


def _nothing_turns_green(
    before: TestResults, after: TestResults, edited: set[str], output: str
) -> Rejected:
    """Explain why no test fails without the fix and passes with it."""
    files_that_ran = {test.partition("::")[0] for test in after.ids}
    if empty := {*before.files, *after.files} - files_that_ran:
        text = f"with the fix, no test runs in {abbreviate(empty)}:\n{_output_tail(output)}"
        return Rejected("fails-with-fix", text)
    skipped = {test for test, status in before.not_passed.items() if status == "skipped"}
    if failing := after.not_passed.keys() - skipped:
        return Rejected(
            "fails-with-fix",
            f"the fix makes no failing test pass. These do not pass with it: {abbreviate(failing)}",
        )
    if not_run := never_ran(edited, after):
        return Rejected(
            "tests-not-run",
            f"its own tests are skipped or left out here: {abbreviate(not_run)}. "
            "If they need an option or a variable, set `tests.args` or `tests.env` in "
            "probes/gate.yml",
        )
    text = f"no test fails without the fix ({len(before.passed):,} passed"
    text += f", {len(skipped):,} skipped)" if skipped else ")"
    return Rejected("passes-without-fix", text)


class _Repeat(NamedTuple):
    change: Change
    first_results: TestResults
    tests: list[str]
    shuffled: bool = True


def _unstable_functions(
    verifier: Verifier, functions: set[str], before: TestResults, after: TestResults, factor: int
) -> set[str]:
    """Repeat the tests, and return the functions whose results differ from the first run's.

    `functions` turn green, so they are repeated most, and under other hash seeds and orders.
    """
    all_tests = sorted(after.ids)
    cases = [test for test in all_tests if verifier.function_of(test) in functions]
    repeats = [_Repeat({}, before, cases)] * RED_REPEATS
    if len(all_tests) <= _FEW_TESTS:
        repeats += [_Repeat(verifier.real_fix, after, all_tests)] * GREEN_REPEATS
    else:
        repeats += [_Repeat(verifier.real_fix, after, cases)] * GREEN_REPEATS
        repeats += [_Repeat(verifier.real_fix, after, all_tests, shuffled=False)] * GREEN_REPEATS
    unstable: set[str] = set()
    for seed, repeat in enumerate(repeats * factor, 1):
        if functions <= unstable:
            break
        if repeat.shuffled:
            results, _ = verifier.run(repeat.change, repeat.tests, seed)
        else:
            results, _ = verifier.run(repeat.change)
        differing = (repeat.first_results.passed ^ results.passed).intersection(repeat.tests)
        unstable.update(map(verifier.function_of, differing))
    return unstable


def no_test_ran(what: str, output: str, missing_tools: Sequence[str]) -> CannotJudge:
    """The error for a runner that could not do its work, with the end of its output."""
    cause = f"{what}:\n{_output_tail(output)}"
    if missing_tools:
        cause += f"\nThe likely cause: {'; '.join(missing_tools)}."
        return CannotJudge(cause, INSTALL_MISSING_TOOLS, code="toolchain-missing")
    fix = "see what the output asks for, and adjust `tests` in probes/gate.yml"
    return CannotJudge(cause, fix, code="broken-environment")


def _output_tail(output: str) -> str:
    """Return the first error and the last lines, since those may be only the runner's summary."""
    without_colours = re.sub(r"\x1b\[[\d;]*m", "", output)
    lines = [line for line in without_colours.splitlines() if line.strip()]
    errors = [line for line in lines[:-_LAST_LINES] if re.search(r"\b\w*Error: ", line)]
    return "\n".join(f"    {line[:200]}" for line in (*errors[:1], *lines[-_LAST_LINES:]))
