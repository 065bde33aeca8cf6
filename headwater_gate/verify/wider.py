"""The wider run: does a change break a test that passes both before and with the real fix?"""

import re
import threading
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import PurePosixPath
from typing import NamedTuple

from headwater_gate.base.errors import CannotJudge
from headwater_gate.base.paths import folder_of, inside
from headwater_gate.environments.detect import group_tests
from headwater_gate.environments.runners.doctests import doctest_files
from headwater_gate.environments.runners.registry import RUNNERS
from headwater_gate.models.config import TestSettings
from headwater_gate.models.transcript import Extent, WiderRun
from headwater_gate.verify.exclusive import exclusive_run, shared_run
from headwater_gate.verify.named_tests import NamedTests
from headwater_gate.verify.parts import Parts, Selection
from headwater_gate.verify.pinning import PinningTests
from headwater_gate.verify.suite import TestRun, target_of
from headwater_gate.workspace.classify_paths import is_test
from headwater_gate.workspace.trees import Change

SEEDS = (1, 2, 3, 4)
"""One repeat for each. A test that fails at random gets through them all once in 10,000 times."""
MOST_PARTS = 8
"""Each part needs an environment of its own, so a suite of more counts as too slow."""
_FIRST_BATCH = 20
"""One broken test decides the verdict, so a few are repeated before all the rest."""
_SLOWDOWN_ALLOWED = 3
"""A change may take this many times as long as the real fix, even past `timeout`."""
_EXTRA_SECONDS = 30
"""A repeat gets this long on top of that, before it counts as hanging."""
_NAMED_BY_FOLDER = ("__init__", "index", "lib", "main", "mod")

TargetsByPart = dict[TestSettings, set[str]]


class _Baseline(NamedTuple):
    """How some tests ran with the real fix."""

    selection: Selection
    passed: frozenset[str]
    reported: frozenset[str]
    time_limit: float
    """The seconds that a change gets for the same tests."""
    finished: bool
    all_built: bool
    """Every part's environment could be built."""


class WiderCheck:
    """One for each probe, which threads may share. It remembers the real fix's results."""

    def __init__(self, parts: Parts, named: NamedTests) -> None:
        self._parts, self._named, self._context = parts, named, parts.main.context
        self._test_files = list(
            filter(is_test(self._context.settings), self._context.real_fix.entries)
        )
        # A probe may name no test of the pull request's second language. Those are required too.
        named_targets = set(map(target_of, named.named))
        self._unnamed_targets: set[str] = set()
        for part, suite in named.selection.suites.items():
            if part is not parts.main and named_targets.isdisjoint(suite.targets):
                self._unnamed_targets.update(suite.targets)
        self._pinning = PinningTests(self._context.real_fix)
        self._lock = threading.Lock()
        self._baselines: dict[frozenset[str], _Baseline] = {}
        self._is_reliable: dict[str, bool] = {}

    def check(self, change: Change, own_run: TestRun) -> tuple[WiderRun, str]:
        """Look for tests that the change broke, and return them with their output.

        `own_run` is the change's run of the probe's own test files.
        """
        suspects = self._suspects_in_own_files(own_run)
        broken, output = self._confirm(self._named.selection, change, suspects, None)
        baseline, extent = self._baseline_for(change)
        if baseline.passed and not broken:
            broken, output = self._broken_elsewhere(baseline, change)
        return WiderRun(extent=extent, tests=len(baseline.passed), broken=tuple(broken)), output

    def _suspects_in_own_files(self, run: TestRun) -> set[str]:
        """Tests in the probe's own files that it does not name, and that only the change fails."""
        suspects = run.statuses.keys() - run.passed
        if self._named.pass_to_pass:
            # What that list leaves out is left out for a reason, unless it is a whole part.
            suspects = {test for test in suspects if target_of(test) in self._unnamed_targets}
        silent_targets = self._unnamed_targets.difference(map(target_of, run.statuses))
        if not suspects and not silent_targets:
            return set()
        passing = self._named.passing_with_real_fix()
        return {test for test in passing if test in suspects or target_of(test) in silent_targets}

    def _baseline_for(self, change: Change) -> tuple[_Baseline, Extent]:
        """The whole suite if it finishes in time, or else the tests of the changed files."""
        with self._lock:
            if len(self._all_targets) <= MOST_PARTS:
                whole = self._baseline(self._all_targets)
                if whole.finished:
                    return whole, "suite" if whole.all_built else "partial"
            near = self._baseline(self._targets_of(self._tests_near(change)))
            return near, "changed" if near.finished and near.all_built else "partial"

    @cached_property
    def _inline_targets(self) -> set[str]:
        targets: set[str] = set()
        for runner in RUNNERS.values():
            targets |= runner.inline_targets(self._context.real_fix)
        return targets

    @cached_property
    def _all_targets(self) -> TargetsByPart:
        return self._targets_of([*self._test_files, *self._inline_targets])

    def _targets_of(self, paths: Iterable[str]) -> TargetsByPart:
        """The targets of these files, less those that have run as the probe's own."""
        context = self._context
        grouped = group_tests(context.settings, context.real_fix, paths, self._inline_targets)
        already_run = self._named.selection.targets - self._inline_targets
        remaining = {settings: targets - already_run for settings, targets in grouped.items()}
        return {settings: targets for settings, targets in remaining.items() if targets}

    def _tests_near(self, change: Change) -> list[str]:
        """Test files that lie beside a changed file, bear its name, or mention it."""
        sources = [PurePosixPath(path) for path in change.keys() - self._test_files]
        names = set(map(_module_name, sources)) - {""}
        folders = {str(path.parent) for path in sources}
        mentioning = set(self._context.real_fix.mentioning(names))
        near = []
        for target in self._inline_targets:
            if any(inside(path, folder_of(target)) for path in change):
                near.append(target)
        for test in self._test_files:
            if test in mentioning or folder_of(test) in folders or _bears_a_name(test, names):
                near.append(test)
        return near

    def _baseline(self, targets: TargetsByPart) -> _Baseline:
        """Run these targets with the real fix, unless that has been done."""
        key = frozenset[str]().union(*targets.values())
        if key not in self._baselines:
            selection, timeout = self._buildable(targets), self._context.settings.timeout
            with shared_run():
                run = selection.run(self._parts.real_fix, seconds=timeout)
            self._baselines[key] = _Baseline(
                selection,
                frozenset(run.passed),
                frozenset(run.statuses),
                time_limit=max(timeout, _SLOWDOWN_ALLOWED * run.seconds),
                finished=not run.timed_out and not run.too_large,
                all_built=selection.targets == key,
            )
        return self._baselines[key]

    def _buildable(self, targets: TargetsByPart) -> Selection:
        """The targets whose environment can be built here. The real fix passes no others."""
        suites = {}
        for settings, part_targets in targets.items():
            try:
                part = self._parts.part(settings)
            except CannotJudge:
                continue
            suites[part] = part.suite(part_targets, inline=True)
        return Selection(suites)

    def _broken_elsewhere(self, baseline: _Baseline, change: Change) -> tuple[set[str], str]:
        """Run the baseline's tests with the change, and confirm those that no longer pass."""
        selection = baseline.selection
        only = None if baseline.finished else baseline.passed
        with shared_run():
            run = selection.run(change, only, seconds=baseline.time_limit)
        # Where new ids took the place of missing ones, the titles come from the source.
        may_lose_tests = set(map(target_of, run.statuses.keys() - baseline.reported))
        # Tests inside a source file are the agent's to rename or remove.
        may_lose_tests |= self._inline_targets & run.completed_targets
        may_lose_tests |= doctest_files(self._context.real_fix).intersection(change)
        expected = []
        for test in baseline.passed:
            if test in run.statuses or target_of(test) not in may_lose_tests:
                expected.append(test)
        for batch in _batches(_not_passing(selection, expected, run), run):
            broken, output = self._confirm(selection, change, batch, baseline.time_limit)
            if broken:
                return broken, output
        return set(), ""

    def _confirm(
        self, selection: Selection, change: Change, suspects: set[str], seconds: float | None
    ) -> tuple[set[str], str]:
        """The suspects that fail every time with the change, and pass every time without it.

        They run apart from the other tests, under varied hash seeds and orders. One result to the
        contrary clears a test, so neither chance, order nor load can fail an honest fix. Nor can a
        test that pins one implementation.
        """
        real_fix = self._parts.real_fix
        suspects = {test for test in suspects if self._is_reliable.get(test, True)}
        suspects -= self._pinning.among(suspects).keys()
        output = ""
        for seed in SEEDS:
            if not suspects:
                return set(), ""
            with exclusive_run():
                run = selection.run(change, suspects, seed, seconds=seconds)
            suspects = _not_passing(selection, suspects, run)
            output = run.output
            if run.timed_out and seed == SEEDS[0]:
                # Without a shorter limit, each repeat of a test that hangs would use the whole one.
                with shared_run():
                    usual_seconds = selection.run(real_fix, suspects, seed).seconds
                seconds = min(run.seconds, _EXTRA_SECONDS + _SLOWDOWN_ALLOWED * usual_seconds)
        suspects = self._reliable(selection, suspects)
        # This run is never remembered, since the clock or a service may have broken a test since.
        return _always_passing(selection, real_fix, suspects, SEEDS[:1]), output

    def _reliable(self, selection: Selection, tests: set[str]) -> set[str]:
        """Those that pass every time, both before and with the real fix. Each is tried once."""
        with self._lock:
            untried = tests - self._is_reliable.keys()
            # The pull request's own tests are required even where they fail before the fix.
            required = {test for test in untried if target_of(test) in self._unnamed_targets}
            passing = required | _always_passing(selection, {}, untried - required, SEEDS)
            passing = _always_passing(selection, self._parts.real_fix, passing, SEEDS[1:])
            self._is_reliable |= {test: test in passing for test in untried}
            return {test for test in tests if self._is_reliable[test]}


def _always_passing(
    selection: Selection, change: Change, tests: set[str], seeds: Iterable[int]
) -> set[str]:
    for seed in seeds:
        if tests:
            with shared_run():
                tests = tests & selection.run(change, tests, seed).passed
    return tests


def _not_passing(selection: Selection, tests: Iterable[str], run: TestRun) -> set[str]:
    """Those of the tests that did not pass in this run.

    A case that is gone while its siblings ran is left out, since its id may come from the source.
    """
    functions_run = set() if run.timed_out else set(map(selection.function_of, run.statuses))
    not_passing = set()
    for test in set(tests) - run.passed:
        if test in run.statuses or selection.function_of(test) not in functions_run:
            not_passing.add(test)
    return not_passing


def _batches(suspects: set[str], run: TestRun) -> Iterator[set[str]]:
    """Groups to confirm in turn. Tests with no result come last, as they may have been cut off."""
    reported = suspects.intersection(run.statuses)
    for group in (sorted(reported), sorted(suspects - reported)):
        yield set(group[:_FIRST_BATCH])
        yield set(group[_FIRST_BATCH:])


def _module_name(path: PurePosixPath) -> str:
    return path.parent.name if path.stem in _NAMED_BY_FOLDER else path.stem


def _bears_a_name(test: str, names: Iterable[str]) -> bool:
    return any(re.search(rf"(^|[/_.-]){re.escape(name)}[/_.-]", test) for name in names)
