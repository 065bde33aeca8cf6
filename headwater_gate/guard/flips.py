"""Verdicts that an edit changes ("flips"): those of fixtures, and those of example trials."""

from collections.abc import Iterator, Mapping
from itertools import chain, islice
from typing import NamedTuple

from headwater_gate.base.text import pluralize
from headwater_gate.grade.grader import grade_transcript
from headwater_gate.grade.verdicts import abbreviate
from headwater_gate.models.probe import Expectation, Probe
from headwater_gate.models.transcript import Answer, Call, Fixture, TestResults, Transcript, Verdict

_MOST_TRIED = 200
_MOST_SHOWN = 3

ExampleTrials = Iterator[tuple[str, Transcript]]
"""Made-up transcripts, each with words that describe it, such as "that reads a.md"."""


class Flip(NamedTuple):
    probe: str
    fixture: str
    recorded: str
    now: Verdict

    def __str__(self) -> str:
        flip = f"{self.recorded} -> {self.now.verdict} ({self.now.reason})"
        return f"probe {self.probe}, fixture {self.fixture}: {flip}"


def fixture_flips(probe: Probe, fixtures: Mapping[str, Fixture]) -> list[Flip]:
    """Return the fixtures that no longer get their recorded verdict."""
    flips = []
    for name, fixture in fixtures.items():
        graded = grade_transcript(fixture.transcript, probe)
        if graded.verdict != fixture.verdict:
            flips.append(Flip(probe.id, name, fixture.verdict, graded))
    return flips


def example_flips(old: Expectation, new: Probe) -> list[str]:
    """Describe trials whose verdict the edit changes: "a trial that reads b.md: fail -> pass".

    Fixtures cannot cover every edit, and an example shows why the guard objects to this one.
    """
    if old == new.expect:
        return []
    old_probe = new.model_copy(update={"expect": old})
    digest = new.tests_digest
    found: dict[tuple[str, str], str] = {}
    for description, trial in chain(
        islice(_trials(new.expect, old, digest), _MOST_TRIED),
        islice(_trials(old, new.expect, digest), _MOST_TRIED),
    ):
        before = grade_transcript(trial, old_probe).verdict
        after = grade_transcript(trial, new).verdict
        if before != after:
            found.setdefault((before, after), f"a trial {description}: {before} -> {after}")
    return list(found.values())[:_MOST_SHOWN]


def _trials(own: Expectation, other: Expectation, digest: str) -> ExampleTrials:
    """Make up a trial for each name in `own`, starting with those that `other` lacks."""
    other_names = set(_names_in(other))
    names = sorted(_names_in(own), key=other_names.__contains__)
    match own.form:
        case "opened" | "not_opened":
            for path in names:
                call = Call(line=1, tool="Read", read=(path,))
                yield f"that reads {path}", Transcript(calls=(call,))
        case "cited":
            for word in names:
                yield f"that cites {word}", Transcript(produced={"file": (word,)})
        case "answered":
            for answer in names:
                yield f"that answers {answer}", Transcript(answer=Answer(line=answer))
        case "located":
            yield from _answers_near(names)
        case "patched":
            yield from _test_runs(names, other_names, digest)


def _names_in(expect: Expectation) -> tuple[str, ...]:
    """Return every path, identifier, answer or test that the expectation lists."""
    names: list[str] = []
    for _, value in expect:
        if isinstance(value, tuple):
            names += value
    return tuple(names)


def _answers_near(expected: list[str]) -> ExampleTrials:
    """Make up answers with ever fewer expected files, and ever more others."""
    for wrong in range(_MOST_TRIED):
        others = [f"\0{number}" for number in range(wrong)]
        extra = f" and {pluralize(wrong, 'unexpected file')}" if wrong else ""
        for right in range(len(expected), 0, -1):
            answer = Answer(paths=(*expected[:right], *others))
            yield f"that answers {abbreviate(expected[:right])}{extra}", Transcript(answer=answer)


def _test_runs(tests: list[str], other_names: set[str], digest: str) -> ExampleTrials:
    results = TestResults(digest=digest, files=(), ids=frozenset({*tests, *other_names}))
    yield "in which every test passes", Transcript(tests=results)
    for test in tests:
        if test not in other_names:
            one_failure = results.model_copy(update={"not_passed": {test: "failed"}})
            yield f"in which only {test} fails", Transcript(tests=one_failure)
