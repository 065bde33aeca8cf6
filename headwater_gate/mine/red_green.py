"""Red on the start tree, green with the reference, and the same when repeated."""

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
from headwater_gate.base.text import pluralize
from headwater_gate.grade.verdicts import abbreviate
from headwater_gate.mine.real_fix import RealFix
from headwater_gate.mine.result import ReasonCode, reason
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
"""So few cost little beside starting the runner, so the green repeats run them all."""
_LAST_LINES = 6
_MAYBE_FROM_LOAD = ("fails-with-fix", "fails-check", "timeout", "bad-split")


class RedGreenResult(NamedTuple):
    expect: Patched
    """Without the unstable test functions, unless nothing else turns green."""
    unstable: frozenset[str]
    """Test functions of which a case gave different results."""
    dropped: frozenset[str]
    """All their cases."""
    red: TestResults
    green: TestResults
    environment: str
    particular: frozenset[str] = frozenset()
    """Tests that the real fix passes, but another correct fix might lack or fail."""

    @property
    def holds(self) -> bool:
        return self.dropped.isdisjoint(self.expect.fail_to_pass)

    @property
    def fixtures(self) -> dict[str, Fixture]:
        return {
            "start": Fixture(verdict="fail", transcript=Transcript(tests=self.red)),
            "reference": Fixture(verdict="pass", transcript=Transcript(tests=self.green)),
        }


class Rejected(Exception):
    def __init__(self, name: ReasonCode, text: str) -> None:
        super().__init__(reason(name, text))
        self.name = name
        self.environment: str | None = None


@dataclass(frozen=True)
class RedGreenCheck:
    repo: Repo
    gate: GateConfig
    sandbox: Sandbox
    scratch: Path
    progress: Callable[[str], None]

    def check_all(
        self,
        probes: Sequence[Probe],
        convinces: Callable[[Probe, RedGreenResult], bool],
        done: Callable[[Probe, RedGreenResult | Rejected], None],
    ) -> None:
        """In parallel. What fails in a way that our own load could cause is then tried alone."""
        count = max(1, min(len(probes), os.cpu_count() or 1, MOST_WORKERS))
        doubtful = []
        with workers(count) as pool:
            running = {pool.submit(self._attempt, probe, 1): probe for probe in probes}
            for future in as_completed(running):
                probe, result = running.pop(future), future.result()
                failed = (
                    result.name in _MAYBE_FROM_LOAD
                    if isinstance(result, Rejected)
                    else not convinces(probe, result)
                )
                if failed and count > 1:
                    self.progress(f"{probe.id}: did not hold; it is tried again alone at the end")
                    doubtful.append(probe)
                else:
                    done(probe, result)
        for probe in doubtful:
            # Twice the repeats, or a second try would be a second chance for a flaky test.
            done(probe, self._attempt(probe, 2))

    def _attempt(self, probe: ProbeSettings, rounds: int) -> RedGreenResult | Rejected:
        environment = None
        try:
            with closing(Verifier(self.repo, self.gate, probe, self.sandbox, self.scratch)) as it:
                environment = it.environment.digest
                return _run_red_green(
                    it, RealFix(self.repo, self.gate, probe, it.reference), rounds
                )
        except Rejected as error:
            failure = error
        except (CannotJudge, OSError) as error:
            text = str(error).removeprefix("no-runner: ")
            failure = Rejected("broken-environment" if text == str(error) else "no-runner", text)
        failure.environment = environment
        return failure


@contextmanager
def open_red_green_check(
    repo: Repo, gate: GateConfig, progress: Callable[[str], None]
) -> Iterator[RedGreenCheck]:
    with scratch_folder() as scratch:
        yield RedGreenCheck(
            repo, gate, open_sandbox(gate.sandbox, repo, scratch), scratch, progress
        )


def _run_red_green(verifier: Verifier, fix: RealFix, rounds: int) -> RedGreenResult:
    if loaded := fix.hidden_source:
        raise Rejected(
            "bad-split", f"`hidden` holds {abbreviate(loaded)}, which the product's code loads"
        )
    after, output = verifier.run(verifier.reference)
    if after.timed_out:
        raise Rejected("timeout", "the tests outlast `tests.timeout` with the fix")
    before, _ = verifier.run({})
    if before.timed_out:
        raise Rejected("timeout", "the tests outlast `tests.timeout` on the start tree")
    if not after.ids and not before.ids:
        raise CannotJudge(f"no test ran, with or without the fix:\n{_tail(output)}")
    dated = set(map(verifier.function_of, filter(_holds_todays_date, after.ids)))
    targets = {t for t in after.passed - before.passed if verifier.function_of(t) not in dated}
    if not targets:
        raise _nothing_turns_green(before, after)
    particular = fix.derived(before.ids, after.ids, verifier.function_of)
    if targets <= particular:
        cause = f"every test that turns green comes from the changed source: {abbreviate(targets)}"
        raise Rejected("tests-from-source", cause)
    particular |= _needing_more_than_code(verifier, fix, after)
    if targets <= particular:
        others = abbreviate(verifier.reference.keys() - fix.code.keys())
        raise Rejected("bad-split", f"the fix's code turns no test green without {others}")
    targets -= particular
    functions = set(map(verifier.function_of, targets))
    unstable = dated | _unstable(verifier, functions, before, after, rounds)
    stable = {test for test in after.passed if verifier.function_of(test) not in unstable}
    expect = Patched(
        form="patched",
        fail_to_pass=tuple(targets & stable or targets),
        pass_to_pass=tuple(stable - targets - particular),
    )
    if targets & stable and (vetoes := verifier.vetoes.against(verifier.reference)):
        raise Rejected("fails-check", f"the fix itself fails the veto check {abbreviate(vetoes)}")
    # Both runs were asked for the same, also where one could not import a file.
    before = before.model_copy(update={"files": tuple(sorted({*before.files, *after.files}))})
    environment = verifier.environment.digest
    dropped, left_out = after.passed - stable, after.passed & particular
    return RedGreenResult(
        expect, frozenset(unstable), dropped, before, after, environment, left_out
    )


def _needing_more_than_code(verifier: Verifier, fix: RealFix, after: TestResults) -> frozenset[str]:
    """The tests that pass only with the real fix's documents or other files that are not code."""
    if fix.code == verifier.reference:
        return frozenset()
    alone, _ = verifier.run(fix.code)
    if alone.timed_out:
        raise Rejected("timeout", "the tests outlast `tests.timeout` with the fix's code alone")
    return after.passed - alone.passed


def _holds_todays_date(test: str) -> bool:
    """Such an id is the same in every repeat, and gone tomorrow."""
    numbers = {number.lstrip("0") for number in re.findall(r"\d+", test.partition("::")[2])}
    days = (datetime.now(), datetime.now(UTC))
    return any({str(day.year), str(day.month), str(day.day)} <= numbers for day in days)


def _nothing_turns_green(before: TestResults, after: TestResults) -> Rejected:
    never_run = {test for test, how in before.not_passed.items() if how == "skipped"}
    silent = {*before.files, *after.files} - {test.partition("::")[0] for test in after.ids}
    if silent:
        return Rejected("fails-with-fix", f"with the fix, no test runs in {abbreviate(silent)}")
    if red := after.not_passed.keys() - never_run:
        return Rejected("fails-with-fix", f"no test turns green; not passing: {abbreviate(red)}")
    skipped = f", and {pluralize(len(never_run), 'test')} skipped" if never_run else ""
    return Rejected(
        "passes-without-fix",
        f"{pluralize(len(before.passed), 'test')} passed without the fix{skipped}",
    )


def _unstable(
    verifier: Verifier, functions: set[str], before: TestResults, after: TestResults, rounds: int
) -> set[str]:
    """Repeat the tests that turn green with their siblings, under other hash seeds and orders."""
    cases = sorted(test for test in after.ids if verifier.function_of(test) in functions)
    guarded = sorted(after.ids) if len(after.ids) <= _FEW_TESTS else cases
    repeats: list[tuple[Change, TestResults, list[str]]] = [({}, before, cases)] * RED_REPEATS
    repeats += [(verifier.reference, after, guarded)] * GREEN_REPEATS
    unstable: set[str] = set()
    for seed, (change, first, tests) in enumerate(repeats * rounds, 1):
        if functions <= unstable:
            break
        again, _ = verifier.run(change, tests, seed)
        unstable.update(
            map(verifier.function_of, (first.passed ^ again.passed).intersection(tests))
        )
    return unstable


def _tail(output: str) -> str:
    """With the first error, since a runner's last lines may be only its summary."""
    lines = list(filter(str.strip, re.sub(r"\x1b\[[\d;]*m", "", output).splitlines()))
    errors = [line for line in lines[:-_LAST_LINES] if re.search(r"\b\w*Error: ", line)]
    return "\n".join(f"    {line[:200]}" for line in (*errors[:1], *lines[-_LAST_LINES:]))
