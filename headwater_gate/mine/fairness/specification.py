"""Choose which tests a prompt shows, which stay hidden, and which cannot fairly be required.

A hidden test is fair if it asks for nothing that the prompt and the shown tests leave open. We
cannot know that, so we go by words: it may use none that only the real fix explains.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from headwater_gate.base.text import printable
from headwater_gate.environments.commit_files import CommitFiles
from headwater_gate.mine.fairness.excerpts import ChangedTests, Line, as_markdown, text_of
from headwater_gate.mine.fairness.flags import Fairness
from headwater_gate.mine.fairness.required_names import Edit, words
from headwater_gate.mine.prompts import OTHER_TESTS_LEAD, TESTS_LEAD
from headwater_gate.models.probe import Patched
from headwater_gate.verify.declarations import Statement, declaration_of
from headwater_gate.verify.pinning import GENERATED_CODE, PinningTests
from headwater_gate.verify.suite import target_of

MOST_CHARACTERS = 12_000
"""Of tests in one prompt. Every turn of every trial pays for them."""
MOST_TITLES = 30
_WORDS_FOR_A_TASK, _WORDS_FOR_EACH_TEST = 25, 5
_HIDE_ONE_IN = 3
# The share of a test's words that the shown tests must have, for it to stay hidden beside them.
_ALIKE = 0.75
_ALIKE_IF_NONE_IS_HIDDEN = 0.2

INNER_STATE = "reads the fix's private state"
NOT_DESCRIBED = "needs behaviour that the prompt neither describes nor can show"
ONLY_LOADS = "may fail only because a test that is left out keeps its file from loading"


class Specification(NamedTuple):
    text: str
    """The part of the prompt that shows and names tests. Empty if the description is enough."""
    not_required: dict[str, str]
    """Test ids, each with the reason."""


def specify(
    description: str, expect: Patched, fairness: Fairness, pinning: PinningTests
) -> Specification:
    changed = _tests_behind(expect, fairness, pinning.files)
    ids_of: dict[Statement, list[str]] = defaultdict(list)
    elsewhere = []
    for test_id in (*expect.fail_to_pass, *expect.pass_to_pass):
        if declared := declaration_of(test_id, changed.files):
            ids_of[declared].append(test_id)
        else:
            elsewhere.append(test_id)

    not_required = pinning.among(elsewhere)
    fair = []
    for test in sorted(ids_of, key=lambda test: (test.file.path, test.span.start)):
        if reason := _why_it_pins(test, changed, fairness, pinning):
            not_required |= dict.fromkeys(ids_of[test], reason)
        else:
            fair.append(test)
    still_failing = set(expect.fail_to_pass) - not_required.keys()
    if not still_failing:
        return Specification("", not_required)

    cases = {test: _count_cases(still_failing.intersection(ids_of[test])) for test in fair}
    demanding = changed.explaining([test for test in fair if cases[test]])
    left_out = {target_of(test) for test in expect.fail_to_pass if test in not_required}
    asks_for_more = any(changed.demands_more(test) or test in changed.data for test in demanding)
    if not asks_for_more and left_out.issuperset(map(target_of, still_failing)):
        return Specification("", not_required | dict.fromkeys(still_failing, ONLY_LOADS))
    choice = _Choice(description, changed, fairness)
    if choice.is_described(demanding):
        return Specification("", not_required)
    unfair = choice.choose(demanding, cases)
    if demanding and not choice.shown:
        # Any test that is left would pass with an empty definition that lets its file load.
        return Specification("", not_required | dict.fromkeys(still_failing, NOT_DESCRIBED))
    for test in unfair:
        not_required |= dict.fromkeys(ids_of[test], NOT_DESCRIBED)
    named = [test for test in (*demanding, *filter(changed.is_added, fair)) if test not in unfair]
    return Specification(_section(choice.lines, named, choice.shown), not_required)


def _tests_behind(expect: Patched, fairness: Fairness, fixed: CommitFiles) -> ChangedTests:
    """The changed test files, and unchanged ones whose tests fail because their data changed."""
    paths = {target_of(test) for test in expect.fail_to_pass}
    paths -= {edit.path for edit in fairness.tests}
    unchanged = [Edit(path, fixed.text(path), fixed.text(path)) for path in sorted(paths)]
    return ChangedTests([*fairness.tests, *unchanged])


def _why_it_pins(
    test: Statement, changed: ChangedTests, fairness: Fairness, pinning: PinningTests
) -> str | None:
    if changed.reads_generated_code(test):
        return GENERATED_CODE
    if private := sorted(fairness.private_state & test.words):
        return f"{INNER_STATE}: {', '.join(private)}"
    return pinning.reason(test)


def _count_cases(ids: set[str]) -> int:
    """Count a test's ids. In Go, the test itself has one beside those of its cases."""
    return len(ids - {test_id.rpartition("/")[0] for test_id in ids})


class _Choice:
    def __init__(self, description: str, changed: ChangedTests, fairness: Fairness) -> None:
        self._described = set(words(description))
        self._changed, self._fairness = changed, fairness
        self.shown: list[Statement] = []
        self._hidden_rows: set[Line] = set()

    @property
    def lines(self) -> set[Line]:
        return self._lines(self.shown) - self._hidden_rows

    def is_described(self, tests: Sequence[Statement]) -> bool:
        """Whether the description is long enough for these tests, and touches on each."""
        if len(self._described) < _WORDS_FOR_A_TASK + _WORDS_FOR_EACH_TEST * len(tests):
            return False
        stems = _stems(" ".join(self._described))
        for test in tests:
            topic = _stems(test.title) - {"test"}
            needs = self._words([test]) & self._fairness.fix_words
            if len(topic & stems) < len(topic) / 2 or not needs <= self._described:
                return False
        return True

    def choose(self, tests: Sequence[Statement], cases: Mapping[Statement, int]) -> list[Statement]:
        """Show what fits, hide some again, and return the tests that can be neither."""
        # The plain case usually comes first in its file, and the unusual ones after it.
        place = {
            test: sum(other.file is test.file for other in tests[:index])
            for index, test in enumerate(tests)
        }
        for test in sorted(tests, key=place.__getitem__):
            code = text_of(self._lines([*self.shown, test]))
            if len(code) <= MOST_CHARACTERS and not self._fairness.tests_quote_fix(code):
                self.shown.append(test)
        not_shown = [test for test in tests if test not in self.shown]
        unfair = [test for test in not_shown if self._likeness(test) < _ALIKE]
        hidden = len(not_shown) - len(unfair)
        while hidden < max(1, len(tests) // _HIDE_ONE_IN):
            least = _ALIKE if hidden else _ALIKE_IF_NONE_IS_HIDDEN
            likeness = {test: self._likeness(test) for test in filter(self._has_peer, self.shown)}
            alike = [test for test in reversed(likeness) if likeness[test] >= least]
            if not alike:
                break
            self.shown.remove(max(alike, key=lambda test: (place[test] > 0, likeness[test])))
            hidden += 1
        if not hidden:
            for test in self.shown:
                self._hide_rows(test, cases.get(test, 0))
        return [test for test in unfair if test not in self.shown]

    def _has_peer(self, test: Statement) -> bool:
        """Whether the prompt would still speak of this test's subject without it.

        A test of a second, unrelated fix has no peer, so it stays in the prompt.
        """
        others = [other for other in self.shown if other is not test]
        peers = [other.title for other in others if _group(other) == _group(test)]
        # A title that a shown test has too would say nothing about the hidden one.
        if not peers or (test.title.isidentifier() and test.title in peers):
            return False
        subject = _stems(test.title) - {"test"}
        known = _stems(" ".join([*self._described, *(other.title for other in others)]))
        return bool(_group(test) or not subject or subject & known)

    def _likeness(self, test: Statement) -> float:
        """The share of a test's words that the prompt has without it. 0 if it needs a new one."""
        others = [other for other in self.shown if other is not test]
        known = self._described | self._words(others)
        own = self._words([test]) - {test.title}
        if not others or not own or (own - known) & self._fairness.fix_words:
            return 0
        # Its title is given even if it is hidden.
        return len(own & (known | set(words(test.full_title)))) / len(own)

    def _hide_rows(self, test: Statement, failing_cases: int) -> None:
        """Where no whole test can be hidden, hide some of the new cases in its tables.

        We do not know which of them fail, so fewer are hidden than fail.
        """
        for row in self._changed.new_rows(test)[1::_HIDE_ONE_IN][: failing_cases // 2]:
            known = self._described.union(words(text_of(self.lines - row)))
            if self._fairness.fix_words.intersection(words(text_of(row))) <= known:
                self._hidden_rows |= row

    def _lines(self, tests: Iterable[Statement]) -> set[Line]:
        return set[Line]().union(*map(self._changed.lines_for, tests))

    def _words(self, tests: Iterable[Statement]) -> set[str]:
        return set(words(text_of(self._lines(tests))))


def _section(lines: Collection[Line], tests: Sequence[Statement], shown: list[Statement]) -> str:
    if not lines:
        return ""
    parts = [TESTS_LEAD, as_markdown(lines)]
    all_titles = dict.fromkeys(test.full_title for test in tests)
    shown_titles = {"", *(test.full_title for test in shown)}
    if titles := [printable(title) for title in all_titles if title not in shown_titles]:
        parts += [OTHER_TESTS_LEAD, "\n".join(f"- {title}" for title in titles[:MOST_TITLES])]
    return "\n\n".join(parts)


def _group(test: Statement) -> list[str]:
    return [group.title for group in test.groups if group.title]


def _stems(text: str) -> set[str]:
    """The first letters of each longer word, so that `rounding` matches `test_rounds_up`."""
    return {word[:4].lower() for word in re.findall(r"[A-Za-z][a-z]{2,}", text)}
