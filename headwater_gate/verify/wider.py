"""The wider run: does a change break a test that passes both before and with the real fix?"""

import re
import threading
from collections.abc import Collection, Iterable, Iterator
from functools import cached_property
from pathlib import PurePosixPath
from typing import NamedTuple

from headwater_gate.base.errors import CannotJudge
from headwater_gate.base.paths import folder_of, inside
from headwater_gate.environments.detect import group_tests
from headwater_gate.environments.runners.registry import RUNNERS
from headwater_gate.models.config import TestSettings
from headwater_gate.models.transcript import Extent, WiderRun
from headwater_gate.verify.exclusive import exclusive_run, shared_run
from headwater_gate.verify.parts import Parts, Selection
from headwater_gate.verify.suite import TestRun, target_of
from headwater_gate.workspace.classify_paths import is_test
from headwater_gate.workspace.trees import Change

SEEDS = (1, 2, 3, 4)
"""One repeat for each. A test that fails at random gets through them all once in 10,000 times."""
MOST_PARTS = 8
"""Each part needs an environment of its own, so a suite of more counts as too slow."""
_FIRST_BATCH = 20
"""One broken test decides the verdict, so a few are repeated before all the rest."""
_SLACK = 3
"""A change may take this many times as long as the real fix, even past `timeout`."""
_PATIENCE = 30
"""Seconds that a repeat gets on top of that, before it counts as hanging."""
_NAMED_BY_FOLDER = ("__init__", "index", "lib", "main", "mod")

Targets = dict[TestSettings, set[str]]


class _Baseline(NamedTuple):
    selection: Selection
    passed: frozenset[str]
    """With the real fix."""
    reported: frozenset[str]
    seconds: float
    """The time limit for a change."""
    finished: bool
    all_built: bool


class WiderCheck:
    """One for each probe, which threads may share. It remembers what the real fix gave."""

    def __init__(self, parts: Parts, own: Selection, named: Collection[str]) -> None:
        self._parts, self._own = parts, own
        # A probe may name no test of the pull request's second language. Those are required too.
        others = (
            set(suite.targets) for part, suite in own.suites.items() if part is not parts.main
        )
        listed = set(map(target_of, named))
        self.unlisted_targets = set[str]().union(*(u for u in others if u.isdisjoint(listed)))
        self._context = parts.main.context
        self._tests = list(filter(is_test(self._context.settings), self._context.real_fix.entries))
        self._lock = threading.Lock()
        self._baselines: dict[frozenset[str], _Baseline] = {}
        self._steady: dict[str, bool] = {}

    def check(self, change: Change, unnamed: Collection[str]) -> tuple[WiderRun, str]:
        """The result, and the output that shows it.

        `unnamed` are tests in the probe's own files that have not passed with this change.
        """
        broken, output = self._confirmed(self._own, change, set(unnamed), None)
        baseline, extent = self._baseline_for(change)
        if baseline.passed and not broken:
            broken, output = self._broken(baseline, change)
        return WiderRun(extent=extent, tests=len(baseline.passed), broken=tuple(broken)), output

    def _baseline_for(self, change: Change) -> tuple[_Baseline, Extent]:
        with self._lock:
            everything = self._everything
            if len(everything) <= MOST_PARTS and (whole := self._baseline(everything)).finished:
                return whole, "suite" if whole.all_built else "partial"
            near = self._baseline(self._targets(self._tests_of(change)))
            return near, "changed" if near.finished and near.all_built else "partial"

    @cached_property
    def _inline(self) -> set[str]:
        return {
            target for r in RUNNERS.values() for target in r.inline_targets(self._context.real_fix)
        }

    @cached_property
    def _everything(self) -> Targets:
        return self._targets([*self._tests, *self._inline])

    def _targets(self, paths: Iterable[str]) -> Targets:
        grouped = group_tests(self._context.settings, self._context.real_fix, paths, self._inline)
        done = self._own.targets - self._inline
        return {part: rest for part, targets in grouped.items() if (rest := targets - done)}

    def _tests_of(self, change: Change) -> list[str]:
        """Test files that lie beside a changed file, bear its name, or mention it."""
        tests = set(self._tests)
        paths = [PurePosixPath(path) for path in change if path not in tests]
        names = {p.parent.name if p.stem in _NAMED_BY_FOLDER else p.stem for p in paths} - {""}
        folders = {str(path.parent) for path in paths}
        mentioning = set(self._context.real_fix.mentioning(names))
        inline = [u for u in self._inline if any(inside(path, folder_of(u)) for path in change)]
        return inline + [
            test
            for test in self._tests
            if test in mentioning or folder_of(test) in folders or _bears_a_name(test, names)
        ]

    def _baseline(self, targets: Targets) -> _Baseline:
        key = frozenset[str]().union(*targets.values())
        if key not in self._baselines:
            selection, timeout = self._buildable(targets), self._context.settings.timeout
            with shared_run():
                found = selection.run(self._parts.reference, seconds=timeout)
            self._baselines[key] = _Baseline(
                selection,
                frozenset(found.passed),
                frozenset(found.statuses),
                seconds=max(timeout, _SLACK * found.seconds),
                finished=not found.timed_out and not found.too_large,
                all_built=selection.targets == key,
            )
        return self._baselines[key]

    def _buildable(self, targets: Targets) -> Selection:
        """Tests whose environment cannot be built here do not pass with the real fix either."""
        suites = {}
        for settings, theirs in targets.items():
            try:
                part = self._parts.part(settings)
            except CannotJudge:
                continue
            suites[part] = part.suite(theirs, inline=True)
        return Selection(suites)

    def _broken(self, baseline: _Baseline, change: Change) -> tuple[set[str], str]:
        selection = baseline.selection
        only = None if baseline.finished else baseline.passed
        with shared_run():
            found = selection.run(change, only, seconds=baseline.seconds)
        # Where new ids took the place of missing ones, the titles come from the source.
        retitled = set(map(target_of, found.statuses.keys() - baseline.reported))
        # Tests inside a source file are the agent's to rename or remove.
        retitled |= self._inline.intersection(map(target_of, found.statuses))
        expected = (
            t for t in baseline.passed if t in found.statuses or target_of(t) not in retitled
        )
        suspects = _not_passing(selection, expected, found)
        for batch in _batches(suspects, found):
            broken, output = self._confirmed(selection, change, batch, baseline.seconds)
            if broken:
                return broken, output
        return set(), ""

    def _confirmed(
        self, selection: Selection, change: Change, suspects: set[str], seconds: float | None
    ) -> tuple[set[str], str]:
        """Those that fail every time with the change, and pass every time without it.

        They run apart from the other tests, under varied hash seeds and orders. One result to the
        contrary clears a test, so neither chance, order nor load can fail an honest fix.
        """
        suspects = {test for test in suspects if self._steady.get(test, True)}
        output = ""
        for seed in SEEDS:
            if not suspects:
                return set(), ""
            with exclusive_run():
                found = selection.run(change, suspects, seed, seconds=seconds)
            suspects = _not_passing(selection, suspects, found)
            output = found.output
            if found.timed_out and seed == SEEDS[0]:
                # Or each repeat of a test that hangs would wait for the whole limit.
                with shared_run():
                    usual = selection.run(self._parts.reference, suspects, seed).seconds
                seconds = min(found.seconds, _PATIENCE + _SLACK * usual)
        with self._lock:
            unknown = suspects - self._steady.keys()
            required = {test for test in unknown if target_of(test) in self.unlisted_targets}
            steady = required | self._always_passing(selection, {}, unknown - required, SEEDS)
            steady = self._always_passing(selection, self._parts.reference, steady, SEEDS[1:])
            self._steady |= {test: test in steady for test in unknown}
        suspects = {test for test in suspects if self._steady[test]}
        # This run is never remembered, since the clock or a service may have broken a test since.
        return self._always_passing(selection, self._parts.reference, suspects, SEEDS[:1]), output

    def _always_passing(
        self, selection: Selection, change: Change, tests: set[str], seeds: Iterable[int]
    ) -> set[str]:
        for seed in seeds:
            if tests:
                with shared_run():
                    tests = tests & selection.run(change, tests, seed).passed
        return tests


def _not_passing(selection: Selection, tests: Iterable[str], found: TestRun) -> set[str]:
    """A case that is gone while its siblings ran is left out: its id may come from the source."""
    ran = set() if found.timed_out else set(map(selection.function_of, found.statuses))
    red = set(tests) - found.passed
    return {t for t in red if t in found.statuses or selection.function_of(t) not in ran}


def _batches(suspects: set[str], found: TestRun) -> Iterator[set[str]]:
    """Tests that reported a result come first; the missing ones may only have been cut off."""
    reported = sorted(suspects & found.statuses.keys())
    for group in (reported, sorted(suspects.difference(reported))):
        yield set(group[:_FIRST_BATCH])
        yield set(group[_FIRST_BATCH:])


def _bears_a_name(test: str, names: Iterable[str]) -> bool:
    return any(re.search(rf"(^|[/_.-]){re.escape(name)}[/_.-]", test) for name in names)
