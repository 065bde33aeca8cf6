"""Verdicts that an edit would flip: of fixtures, and of trials made up to show it."""

from collections.abc import Iterator, Mapping
from itertools import chain, islice
from typing import NamedTuple

from headwater_gate.grade.grader import grade_transcript
from headwater_gate.grade.verdicts import abbreviate
from headwater_gate.models.probe import Expectation, Probe
from headwater_gate.models.transcript import Answer, Call, Fixture, TestResults, Transcript, Verdict

_MOST_TRIED = 200
_MOST_SHOWN = 3

Trials = Iterator[tuple[str, Transcript]]


class Flip(NamedTuple):
    probe: str
    fixture: str
    recorded: str
    now: Verdict

    def __str__(self) -> str:
        flip = f"{self.recorded} -> {self.now.verdict} ({self.now.reason})"
        return f"probe {self.probe}, fixture {self.fixture}: {flip}"


def fixture_flips(probe: Probe, fixtures: Mapping[str, Fixture]) -> list[Flip]:
    graded = (
        Flip(probe.id, name, fixture.verdict, grade_transcript(fixture.transcript, probe))
        for name, fixture in fixtures.items()
    )
    return [flip for flip in graded if flip.recorded != flip.now.verdict]


def example_flips(old: Expectation, new: Probe) -> list[str]:
    """Such as "one that reads docs/b.md: fail -> pass"."""
    if old == new.expect:
        return []
    before = new.model_copy(update={"expect": old})
    digest = new.tests_digest
    found: dict[tuple[str, str], str] = {}
    for story, trial in chain(
        islice(_trials(new.expect, old, digest), _MOST_TRIED),
        islice(_trials(old, new.expect, digest), _MOST_TRIED),
    ):
        flip = grade_transcript(trial, before).verdict, grade_transcript(trial, new).verdict
        if flip[0] != flip[1]:
            found.setdefault(flip, f"one {story}: {flip[0]} -> {flip[1]}")
    return list(found.values())[:_MOST_SHOWN]


def _trials(own: Expectation, other: Expectation, digest: str) -> Trials:
    """Trials that turn on what `own` names, first on what `other` does not name."""
    theirs = set(_named(other))
    names = sorted(_named(own), key=theirs.__contains__)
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
            yield from _test_runs(names, theirs, digest)


def _named(expect: Expectation) -> tuple[str, ...]:
    return tuple(name for _, value in expect if isinstance(value, tuple) for name in value)


def _answers_near(key: list[str]) -> Trials:
    for wrong in range(_MOST_TRIED):
        others = [f"\0{number}" for number in range(wrong)]
        extra = f", and {wrong} more outside the key" if wrong else ""
        for right in range(len(key), 0, -1):
            answer = Answer(paths=(*key[:right], *others))
            yield f"that answers {abbreviate(key[:right])}{extra}", Transcript(answer=answer)


def _test_runs(tests: list[str], theirs: set[str], digest: str) -> Trials:
    results = TestResults(digest=digest, files=(), ids=frozenset({*tests, *theirs}))
    yield "in which every test passes", Transcript(tests=results)
    for test in (test for test in tests if test not in theirs):
        one_red = results.model_copy(update={"not_passed": {test: "failed"}})
        yield f"in which only {test} fails", Transcript(tests=one_red)
