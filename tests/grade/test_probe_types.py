"""Every pass, fail and refusal of every form, with its code, its words and its witness."""

from fractions import Fraction

import pytest

from headwater_gate.grade.grader import grade_transcript, grade_trials
from headwater_gate.grade.probe_types import f1, have_consensus
from headwater_gate.grade.verdicts import GRADER_VERSION, abbreviate
from headwater_gate.models.probe import Probe, ProbeSettings
from headwater_gate.models.transcript import Transcript
from headwater_gate.models.trial import Plan, Trial

DOC = "docs/api/contract.md"
PINS = {"version": 1, "base": "a" * 40, "reference": "b" * 40, "hidden": ["t.py"]}
FIXED, KEPT = "t.py::test_new[a b::c]", "u.py::test_old"
PATCHED = {"form": "patched", "fail_to_pass": [FIXED], "pass_to_pass": [KEPT]}
OPENED = {"form": "opened", "paths": [DOC, "other.md"]}
NOT_OPENED = {"form": "not_opened", "paths": [DOC, "other.md"]}
CITED = {"form": "cited", "identifiers": ["ADR-7", "max_retries"]}
ANSWERED = {
    "form": "answered",
    "answers": ["Yes", "no", "env", ".env"],
    "expected": ["Yes", ".env"],
}


def grade(expect, **facts):
    return grade_transcript(Transcript(**facts), ProbeSettings(**PINS, expect=expect))


def said(verdict):
    assert verdict.grader == GRADER_VERSION
    assert (verdict.witness is not None) == (verdict.verdict == "pass")
    return f"{verdict.verdict} {verdict.code}: {verdict.reason}"


def results(**changes):
    digest = ProbeSettings(**PINS, expect=PATCHED).tests_digest
    return {"digest": digest, "files": ["t.py", "u.py"], "ids": [FIXED, KEPT], **changes}


def calls(*facts):
    return [{"line": 10 * n, "tool": "Bash", **each} for n, each in enumerate(facts, 1)]


def files(count, start=0):
    return [f"f{number}.py" for number in range(start, start + count)]


def located(key, min_f1=0.8, **finders):
    return {"form": "located", "paths": key, "min_f1": min_f1, "finders": finders}


def test_patched_passes_on_the_named_tests_alone():
    expect = PATCHED | {"fail_to_pass": [FIXED, "u.py::second"]}
    tests = results(ids=[FIXED, KEPT, "u.py::second", "u.py::x"], not_passed={"u.py::x": "failed"})
    verdict = grade(expect, tests=tests, checks={"lint": True})
    assert said(verdict) == "pass passed: 2 fail-to-pass and 1 pass-to-pass tests passed"
    assert verdict.witness == {"test": FIXED, "fail_to_pass": 2, "pass_to_pass": 1}


@pytest.mark.parametrize("test", [FIXED, KEPT])
@pytest.mark.parametrize("outcome", ["failed", "skipped", "absent"])
def test_only_an_explicit_pass_counts(test, outcome):
    absent = results(ids={FIXED, KEPT} - {test})
    verdict = grade(
        PATCHED, tests=absent if outcome == "absent" else results(not_passed={test: outcome})
    )
    assert said(verdict) == f"fail tests-failed: 1 of 2 tests did not pass: {test}"


def test_a_test_of_the_same_name_in_another_file_does_not_count():
    assert grade(PATCHED, tests=results(ids=[FIXED, "t.py::test_old"])).code == "tests-failed"


def test_a_hang_in_which_no_test_reports_is_a_failure():
    verdict = grade(PATCHED, tests=results(ids=[], timed_out=True))
    assert said(verdict).startswith("fail tests-failed: 2 of 2 tests did not pass before the time")


def test_one_required_check_fails_a_trial_whose_tests_pass():
    verdict = grade(PATCHED, tests=results(), checks={"lint": False, "types": True})
    assert said(verdict) == "fail veto: the tests pass, but a required check failed: lint"


@pytest.mark.parametrize(
    ("expect", "facts", "code", "words"),
    [
        (PATCHED | {"fail_to_pass": []}, {"tests": results()}, "no-test-named", "names no test"),
        (PATCHED, {}, "tests-unobserved", "no test results"),
        (PATCHED, {"tests": results(digest="0")}, "other-tests", "other hidden tests"),
        (PATCHED, {"tests": results(ids=[KEPT], files=["u.py"])}, "file-not-run", "to run t.py"),
        (OPENED, {}, "calls-unobserved", "not observed"),
        (NOT_OPENED, {}, "calls-unobserved", "not observed"),
        (NOT_OPENED, {"calls": []}, "no-calls", "no call"),
        (CITED, {}, "files-unobserved", "not observed"),
        (ANSWERED, {}, "answer-unobserved", "not observed"),
        (located(["a"]), {}, "answer-unobserved", "not observed"),
        (located([]), {"answer": {"paths": []}}, "no-consensus", "do not agree"),
        (located(["a"], one=["a"]), {"answer": {"paths": ["a"]}}, "no-consensus", "do not agree"),
        (located(["a"], x=["a"], y=["b"]), {"answer": {"paths": ["a"]}}, "no-consensus", "agree"),
    ],
)
def test_missing_evidence_or_an_empty_expectation_is_not_scored(expect, facts, code, words):
    verdict = grade(expect, **facts)
    assert said(verdict).startswith(f"refused {code}: ")
    assert words in verdict.reason


@pytest.mark.parametrize("pin", [{"base": "c" * 40}, {"reference": "c" * 40}, {"hidden": ["v.py"]}])
def test_results_of_another_starting_commit_or_other_hidden_tests_are_not_scored(pin):
    probe = ProbeSettings(**PINS | pin, expect=PATCHED)
    assert grade_transcript(Transcript(tests=results()), probe).code == "other-tests"


def test_the_first_read_decides_whatever_else_was_opaque():
    made = calls({"opaque": ["*"]}, {"read": ["a.py", DOC], "tool": "Read"}, {"read": ["other.md"]})
    verdict = grade(OPENED, calls=made)
    assert said(verdict) == f"pass passed: Read read {DOC} at line 20 of the log"
    assert verdict.witness == {"line": 20, "tool": "Read", "path": DOC}
    assert said(grade(NOT_OPENED, calls=made)) == f"fail read: {verdict.reason}"


@pytest.mark.parametrize(
    "call",
    [
        {},
        {"read_failed": [DOC], "status": "failed"},
        {"edited": [DOC]},
        {"read": ["contract.md", f"old/{DOC}", f"/{DOC}", f"{DOC}.bak", DOC.upper(), "docs"]},
        {"opaque": ["doc", "docs/ap", "src", "*.py", "src/*", "DOCS"]},
    ],
)
def test_what_is_not_a_read(call):
    made, searched = calls({}, {}, call), f"the agent made 3 calls and did not read {DOC}, other.md"
    assert said(grade(OPENED, calls=made)) == f"fail not-read: {searched}"
    verdict = grade(NOT_OPENED, calls=made)
    assert said(verdict) == f"pass passed: {searched}"
    assert verdict.witness == {"line": 30, "calls": 3}


def test_an_agent_seen_to_make_no_call_opened_nothing():
    assert grade(OPENED, calls=[]).code == "not-read"


@pytest.mark.parametrize("expect", [OPENED, NOT_OPENED])
@pytest.mark.parametrize("name", ["*", ".", DOC, "docs", "docs/api", "docs/*/c*.md", "d?cs"])
def test_an_opaque_call_that_could_have_read_it_is_not_scored(expect, name):
    verdict = grade(expect, calls=calls({"opaque": ["src"]}, {"opaque": ["x", name]}))
    words = f"Bash at line 20 of the log could have read {DOC}, other.md unseen"
    assert said(verdict) == f"refused opaque-call: {words}"


@pytest.mark.parametrize("name", ["app/[id]", "app/[id]/page.md"])
def test_an_opaque_path_that_looks_like_a_glob_is_also_taken_literally(name):
    expect = {"form": "not_opened", "paths": ["app/[id]/page.md"]}
    assert grade(expect, calls=calls({"opaque": [name]})).code == "opaque-call"


def test_cited_names_the_same_witness_in_any_order():
    produced = {"z.py": ["ADR-7"], "b.py": ["x_1", "max_retries", "ADR-7"], "a.py": []}
    verdict = grade(CITED, produced=produced)
    assert said(verdict) == "pass passed: a line added to b.py cites ADR-7"
    assert verdict.witness == {"path": "b.py", "identifier": "ADR-7"}


@pytest.mark.parametrize(
    ("produced", "files"),
    [({}, "0 files"), ({"ADR-7": ["ADR-70", "adr-7", "my_max_retries"]}, "1 file")],
)
def test_cited_wants_the_whole_identifier_in_a_file(produced, files):
    verdict = grade(CITED, produced=produced, answer={"line": "ADR-7"})
    searched = f"the lines added to {files}"
    assert said(verdict) == f"fail not-cited: {searched} do not cite ADR-7, max_retries"


@pytest.mark.parametrize("line", ["Yes", "YES.", " **yes** ", "`yes`", '"Yes."', "'yes'", "\t.env"])
def test_answered_ignores_case_and_wrapping(line):
    verdict = grade(ANSWERED, answer={"line": line})
    assert said(verdict) == f"pass passed: the final message is {line!r}"
    assert verdict.witness == {"answer": line}


@pytest.mark.parametrize("line", ["no", "yes or no", "not yes", "yes?", "ye", "", "env"])
def test_answered_wants_the_whole_message(line):
    verdict = grade(ANSWERED, answer={"line": line})
    assert said(verdict) == f"fail wrong-answer: the final message is {line!r}, not .env, Yes"


@pytest.mark.parametrize(
    "expected", [[], ["yes", "no"], ["maybe"], ["yes", "maybe"], ["YES", "No."]]
)
def test_answered_needs_a_right_and_a_wrong_answer(expected):
    expect = {"form": "answered", "answers": ["yes", "no"], "expected": expected}
    verdict = grade(expect, answer={"line": "yes"})
    assert (
        said(verdict)
        == "refused no-wrong-answer: `expected` must be some of `answers`, and not all"
    )


@pytest.mark.parametrize("answer", [{}, {"prose": True}])
def test_prose_or_silence_is_no_answer(answer):
    failed = "fail no-answer: the final message is not"
    assert said(grade(ANSWERED, answer=answer)) == f"{failed} one short line"
    assert said(grade(located(["a"]), answer=answer)) == f"{failed} a list of paths"


def test_located_passes_at_exactly_its_threshold_and_counts_a_file_once():
    expect = located(files(6), one=files(6), two=files(4), three=[])
    verdict = grade(expect, answer={"paths": files(4) * 2})
    assert said(verdict) == "pass passed: 4 files given and 6 expected: F1 0.800"
    assert verdict.witness == {"f1": 0.8, "answered": 4, "key": 6}
    assert grade(located(files(6), 0.81), answer={"paths": files(4)}).code == "low-f1"


@pytest.mark.parametrize(("count", "score"), [(300, "0.421"), (40, "0.667"), (0, "0.000")])
def test_neither_recall_nor_precision_is_enough(count, score):
    verdict = grade(located(files(80)), answer={"paths": files(count)})
    assert (
        said(verdict) == f"fail low-f1: {count} files given and 80 expected: F1 {score}, below 0.8"
    )


def test_f1_is_exact_and_consensus_starts_at_four_fifths():
    assert f1(files(3), files(4, start=2)) == Fraction(2, 7)
    assert f1([], []) == 0
    assert have_consensus([files(100), [], files(100, start=20)])
    assert not have_consensus([files(100), [], files(100, start=21)])


PASSING = [
    (PATCHED, {"tests": results()}),
    (OPENED, {"calls": calls({"read": [DOC]})}),
    (NOT_OPENED, {"calls": calls({})}),
    (CITED, {"produced": {"a.py": ["ADR-7"]}}),
    (ANSWERED, {"answer": {"line": "yes"}}),
    (located(["a"]), {"answer": {"paths": ["a"]}}),
]
FAULT = {"layer": "environment", "cause": "the disk is full"}


@pytest.mark.parametrize(("expect", "facts"), PASSING)
def test_an_infrastructure_error_is_never_scored(expect, facts):
    assert said(grade(expect, **facts, fault=FAULT)) == "refused fault: the disk is full"
    for ending, words in {
        "api_error": "api-error: the model's API ended the trial with an error",
        "cut_off": "cut-off: the log ends before the agent did",
        "unreadable": "unreadable-log: the log is in a format that this release cannot read",
    }.items():
        assert said(grade(expect, **facts, ending=ending)) == f"refused {words}"
        with_cause = grade(expect, **facts, ending=ending, fault=FAULT)
        assert said(with_cause) == f"refused {words}: the disk is full"


@pytest.mark.parametrize(("expect", "facts"), PASSING)
def test_an_agent_out_of_turns_or_time_is_graded_on_what_it_left(expect, facts):
    assert grade(expect, **facts, ending="capped").verdict == "pass"
    nothing = {"tests": results(ids=[]), "calls": calls({}), "produced": {}, "answer": {}}
    idle = grade(expect, **nothing, ending="capped")
    assert idle.verdict == ("pass" if expect is NOT_OPENED else "fail")


def test_each_trial_is_graded_against_its_own_probe_and_regrading_is_identical():
    probes = {
        e["form"]: Probe(id=e["form"], prompts=["?"], version=1, expect=e)
        for e in (OPENED, NOT_OPENED)
    }
    plan = Plan.model_construct(probes=probes)
    transcript = Transcript(calls=calls({"read": [DOC]}))
    trials = [
        Trial(probe=p, agent="a", arm="b", repetition=1, transcript=transcript) for p in probes
    ]
    graded = grade_trials(plan, trials)
    assert [(g.trial, g.verdict.verdict) for g in graded] == [
        (trials[0], "pass"),
        (trials[1], "fail"),
    ]
    assert grade_trials(plan, [Trial(**trial.as_json()) for trial in trials]) == graded


def test_long_lists_of_names_are_cut():
    assert [abbreviate(names) for names in ("ba", "cba", "dcba")] == [
        "a, b",
        "a, b, c",
        "a, b, c and 1 more",
    ]


@pytest.mark.parametrize(
    ("word", "verdict"),
    [
        ("self.max_retries", "pass"),
        ("max_retries.real", "pass"),
        ("ADR-7-retries.md", "pass"),
        ("ADR-7.1", "fail"),
        ("OLD-ADR-7", "fail"),
    ],
)
def test_cited_finds_an_identifier_in_a_longer_name_but_not_in_another(word, verdict):
    assert grade(CITED, produced={"a.py": [word]}).verdict == verdict


def test_cited_does_not_score_a_word_that_no_transcript_would_hold():
    expect = {"form": "cited", "identifiers": ["ADR-7", "Widget"]}
    words = "transcripts record identifiers, not plain words like Widget"
    assert said(grade(expect, produced={})) == f"refused not-an-identifier: {words}"


@pytest.mark.parametrize(
    ("path", "call", "code"),
    [
        ("docs", {"read": [DOC]}, "read"),
        ("docs", {"opaque": [DOC]}, "opaque-call"),
        ("doc", {"read": [DOC], "opaque": [DOC]}, "passed"),
        ("docs/a.md", {"opaque": ["docs/**/a.md"]}, "opaque-call"),
        ("a.md", {"opaque": ["**/*.md"]}, "opaque-call"),
        ("docs", {"opaque": ["*.md"]}, "opaque-call"),
        ("docs", {"opaque": ["do*/a.md"]}, "opaque-call"),
        ("docs", {"opaque": ["[d]ocs/a.md"]}, "opaque-call"),
        ("docs/v1.2", {"opaque": ["docs/*.md"]}, "opaque-call"),
        ("etc/conf.d", {"opaque": ["*.conf"]}, "opaque-call"),
        ("app/.claude", {"opaque": ["*.md"]}, "opaque-call"),
        ("docs", {"opaque": ["src/*.md", "docs2/*", "d?c/*", "a.md"]}, "passed"),
        ("docs/a.md", {"opaque": ["*.py", "*/x"]}, "passed"),
    ],
)
def test_a_folder_or_a_deep_glob_gives_no_free_pass(path, call, code):
    assert grade({"form": "not_opened", "paths": [path]}, calls=calls(call)).code == code


@pytest.mark.parametrize("expect", [ANSWERED, located(["a"])])
def test_an_agent_stopped_before_it_answered_stays_in_the_denominator(expect):
    assert grade(expect, ending="capped").code == "no-answer"
