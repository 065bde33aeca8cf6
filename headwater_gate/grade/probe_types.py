"""One grader for each probe type. A grader's docstring declares its whole rule."""

import re
from collections.abc import Collection, Iterable
from fnmatch import fnmatchcase
from fractions import Fraction
from functools import lru_cache
from itertools import combinations

from headwater_gate.base.text import pluralize
from headwater_gate.grade.verdicts import abbreviate, failed, passed, refused
from headwater_gate.models.probe import Answered, Cited, Located, NotOpened, Opened, Patched
from headwater_gate.models.transcript import Call, Transcript, Verdict, WiderRun, identifiers_in

CONSENSUS_F1 = Fraction("0.8")
ANSWER_WRAPPING = " \t`*\"'."
_FILE_ENDING = re.compile(r"[^/]\.(?!d$)[A-Za-z]\w*$")  # Not .github, v1.2 or conf.d.
_STEERED = (
    "the tests are reported as passing, but a control test that always fails is not reported as "
    "failing: the change switches the test runner off or writes its report"
)
_EXTENTS = {
    "suite": "",
    "changed": "; the whole suite cannot finish in time, so only the changed files' tests ran",
    "partial": "; some of the project's other tests could not be set up or finished in time",
}


def patched(transcript: Transcript, expect: Patched, tests_digest: str) -> Verdict:
    """Rule: pass if each named test passed, no other test broke and no required check failed.

    A test that is skipped, or missing from a file that was asked to run, has not passed.
    No test has passed in a run that did not report its control tests as failing.
    Refused: no test is named; no results; results of other hidden tests; a file not asked to run.
    """
    tests = transcript.tests
    if not expect.fail_to_pass:
        return refused("no-test-named", "the probe names no test that the fix must make pass")
    if tests is None:
        return refused("tests-unobserved", "the transcript holds no test results")
    if tests.digest != tests_digest:
        return refused(
            "other-tests", "the results come from another starting commit or other hidden tests"
        )
    named, missing = _named_and_missing(expect, tests.ids)
    if not_run := {test.partition("::")[0] for test in missing}.difference(tests.files):
        return refused("file-not-run", f"the runner was not asked to run {abbreviate(not_run)}")
    if not_passing := missing | named.intersection(tests.not_passed):
        late = " before the time limit" if tests.timed_out else ""
        reason = f"{len(not_passing)} of {len(named)} tests did not pass{late}"
        reason += f": {abbreviate(not_passing)}"
        return failed("tests-failed", reason + _missing_packages_remark(tests.missing_packages))
    if tests.steered:
        return failed("runner-steered", _STEERED)
    if tests.wider and tests.wider.broken:
        reason = "the named tests pass, but others that pass with the real fix do not"
        reason += f": {abbreviate(tests.wider.broken)}"
        return failed("tests-broken", reason + _missing_packages_remark(tests.missing_packages))
    if failed_checks := [name for name, held in (transcript.checks or {}).items() if not held]:
        return failed(
            "veto", f"the tests pass, but a required check failed: {abbreviate(failed_checks)}"
        )
    fixed, kept = len(expect.fail_to_pass), len(expect.pass_to_pass)
    return passed(
        f"{fixed} fail-to-pass and {kept} pass-to-pass tests passed"
        + _wider_run_remark(tests.wider),
        test=expect.fail_to_pass[0],
        fail_to_pass=fixed,
        pass_to_pass=kept,
    )


def _missing_packages_remark(packages: tuple[str, ...]) -> str:
    if not packages:
        return ""
    return f"; not installed, and trials cannot download it: {abbreviate(packages)}"


def opened(transcript: Transcript, expect: Opened) -> Verdict:
    """Rule: pass if a call read one of the paths.

    Refused: calls were not observed; only an opaque call could have read one.
    """
    if transcript.calls is None:
        return refused("calls-unobserved", "this agent's calls were not observed")
    if found := _first_read(transcript.calls, expect.paths):
        call, path = found
        return passed(_read_at(call, path), line=call.line, tool=call.tool, path=path)
    if opaque := _first_opaque(transcript.calls, expect.paths):
        return refused("opaque-call", _could_have_read(opaque, expect.paths))
    return failed("not-read", _none_read(len(transcript.calls), expect.paths))


def not_opened(transcript: Transcript, expect: NotOpened) -> Verdict:
    """Rule: pass if calls were made and none read one of the paths.

    Refused: calls were not observed; there was no call; an opaque call could have read one.
    """
    if transcript.calls is None:
        return refused("calls-unobserved", "this agent's calls were not observed")
    if not transcript.calls:
        return refused("no-calls", "the agent made no call, so it avoided nothing")
    if found := _first_read(transcript.calls, expect.paths):
        return failed("read", _read_at(*found))
    if opaque := _first_opaque(transcript.calls, expect.paths):
        return refused("opaque-call", _could_have_read(opaque, expect.paths))
    count = len(transcript.calls)
    reason = _none_read(count, expect.paths)
    return passed(reason, line=transcript.calls[-1].line, calls=count)


def cited(transcript: Transcript, expect: Cited) -> Verdict:
    """Rule: pass if a line that the agent added to a file holds one of the identifiers, whole.

    It may follow a dot, and be followed by a dot or a hyphen and then anything but a digit.
    Refused: an identifier is not of a shape that is recorded; produced files were not observed.
    """
    if plain := [name for name in expect.identifiers if name not in identifiers_in(name)]:
        return refused(
            "not-an-identifier",
            f"transcripts record identifiers, not plain words like {abbreviate(plain)}",
        )
    if transcript.produced is None:
        return refused("files-unobserved", "the files that the agent produced were not observed")
    for path, words in sorted(transcript.produced.items()):
        for name in expect.identifiers:
            if _is_among(name, words):
                return passed(f"a line added to {path} cites {name}", path=path, identifier=name)
    searched = f"the lines added to {pluralize(len(transcript.produced), 'file')}"
    return failed("not-cited", f"{searched} do not cite {abbreviate(expect.identifiers)}")


def answered(transcript: Transcript, expect: Answered) -> Verdict:
    """Rule: pass if the whole final message is an expected value.

    Letter case, and quotes, emphasis or a full stop around it, do not count.
    Refused: `expected` is not a proper part of `answers`; the message was not observed.
    """
    expected = {plain_answer(value) for value in expect.expected}
    if not expected or not expected < {plain_answer(value) for value in expect.answers}:
        return refused("no-wrong-answer", "`expected` must be some of `answers`, and not all")
    if transcript.answer is None and transcript.ending != "capped":
        return refused("answer-unobserved", "the final message was not observed")
    line = transcript.answer.line if transcript.answer else None
    if line is None:
        return failed("no-answer", "the final message is not one short line")
    if plain_answer(line) in expected:
        return passed(f"the final message is {line!r}", answer=line)
    return failed(
        "wrong-answer", f"the final message is {line!r}, not {abbreviate(expect.expected)}"
    )


def located(transcript: Transcript, expect: Located) -> Verdict:
    """Rule: pass if the F1 of the answered files against the expected ones is at least `min_f1`.

    Refused: no file is expected, or no two finders agree on the files at CONSENSUS_F1; the message
    was not observed.
    """
    if not expect.paths or (expect.finders and not have_consensus(expect.finders.values())):
        return refused("no-consensus", "the searches that chose the expected files do not agree")
    if transcript.answer is None and transcript.ending != "capped":
        return refused("answer-unobserved", "the final message was not observed")
    answer = transcript.answer.paths if transcript.answer else None
    if answer is None:
        return failed("no-answer", "the final message is not a list of paths")
    score = f1(answer, expect.paths)
    given = pluralize(len(set(answer)), "file")
    reason = f"{given} given and {len(expect.paths)} expected: F1 {float(score):.3f}"
    if score >= Fraction(str(expect.min_f1)):
        return passed(reason, f1=float(score), answered=len(set(answer)), key=len(expect.paths))
    return failed("low-f1", f"{reason}, below {expect.min_f1}")


def covers(name: str, path: str) -> bool:
    """Tell whether a file, folder or glob in a call includes the path, or a file below it."""
    if name in (".", path) or path.startswith(f"{name}/") or name.startswith(f"{path}/"):
        return True
    glob = name.replace("**/", "*")
    if fnmatchcase(path, glob) or fnmatchcase(path, f"{glob}/*"):
        return True
    # It may be a folder. Then the glob can go on below it, once its first part has matched.
    starts = (glob[: found.end()] for found in re.finditer(r"[*?/]", glob))
    return not _FILE_ENDING.search(path) and any(fnmatchcase(f"{path}/", s) for s in starts)


def plain_answer(text: str) -> str:
    return text.lstrip(ANSWER_WRAPPING.rstrip(".")).rstrip(ANSWER_WRAPPING).casefold()


def f1(one: Iterable[str], other: Iterable[str]) -> Fraction:
    left, right = set(one), set(other)
    shared = len(left & right)
    return Fraction(shared + shared, len(left) + len(right)) if shared else Fraction()


def have_consensus(findings: Iterable[Collection[str]]) -> bool:
    return any(f1(*pair) >= CONSENSUS_F1 for pair in combinations(findings, r=2))


@lru_cache
def _named_and_missing(
    expect: Patched, ids: frozenset[str]
) -> tuple[frozenset[str], frozenset[str]]:
    """Return the named tests and those not reported. Most trials report the same, so cache it."""
    named = frozenset(expect.fail_to_pass + expect.pass_to_pass)
    return named, named - ids


def _wider_run_remark(wider: WiderRun | None) -> str:
    if wider is None:
        return ""
    held = f", and no other test broke ({wider.tests} checked)" if wider.tests else ""
    return held + _EXTENTS[wider.extent]


def _is_among(identifier: str, words: Iterable[str]) -> bool:
    whole = re.compile(rf"(^|\.){re.escape(identifier)}($|[-.]\D)")
    return any(identifier in word and whole.search(word) for word in words)


def _first_read(calls: Iterable[Call], paths: Collection[str]) -> tuple[Call, str] | None:
    below = tuple(f"{path}/" for path in paths)
    for call in calls:
        for path in call.read:
            if f"{path}/".startswith(below):
                return call, path
    return None


def _first_opaque(calls: Iterable[Call], paths: Collection[str]) -> Call | None:
    """Return the first call that may have read one of the paths without the log showing it."""
    for call in calls:
        for name in call.opaque:
            if any(covers(name, path) for path in paths):
                return call
    return None


def _read_at(call: Call, path: str) -> str:
    return f"{call.tool} read {path} at line {call.line} of the log"


def _could_have_read(call: Call, paths: Collection[str]) -> str:
    return f"{call.tool} at line {call.line} of the log could have read {abbreviate(paths)} unseen"


def _none_read(calls: int, paths: Collection[str]) -> str:
    return f"the agent made {pluralize(calls, 'call')} and did not read {abbreviate(paths)}"
