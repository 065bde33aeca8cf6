"""The readers of test reports, on recorded reports and on damaged ones."""

import json
import random
from pathlib import Path

import pytest

from headwater_gate.environments.runners.interface import TestRequest
from headwater_gate.environments.runners.registry import RUNNERS
from headwater_gate.verify.suite import TestRun

SAMPLES = Path(__file__).parents[1] / "samples/test-reports"
REQUEST = TestRequest(None, ".", ["tests/unit"], None, None, "/workspace", "/home", Path())


def read(runner, report):
    result = TestRun()
    for test, status in RUNNERS[runner].read(report, REQUEST):
        result.add(test, status)
    return result.statuses


@pytest.mark.parametrize(
    ("sample", "some"),
    [
        (
            "pytest.xml",
            {
                "tests.test_a::test_p[a::b]": "passed",
                "tests.test_a::test_xfail_norun": "skipped",
                "tests.test_a::test_pass_and_teardown": "failed",
            },
        ),
        ("vitest.xml", {"a.test.js::top": "passed", "a.test.js::s > dup": "failed"}),
        ("node.xml", {"test::dup": "failed", "test::td": "skipped"}),
        ("nextest.xml", {"m::t::flaky": "failed"}),
    ],
)
def test_junit_reports_as_runners_write_them(sample, some):
    assert read("junit", (SAMPLES / sample).read_bytes()).items() >= some.items()


def test_a_go_report_with_a_package_that_did_not_build():
    assert read("go", (SAMPLES / "go.jsonl").read_bytes()) == {
        "ex/m/a::TestA": "failed",
        "ex/m/a::TestA/x_y": "passed",
        "ex/m/a::TestA/x_y#01": "failed",
    }


@pytest.mark.parametrize("order", [1, -1])
def test_the_worst_result_wins_in_any_order_whatever_the_totals(order):
    cases = ['<testcase name="a"/>', '<testcase name="a"><error/></testcase>'][::order]
    report = f'<testsuite name="s" failures="0" errors="0">{"".join(cases)}</testsuite>'
    assert read("junit", report.encode()) == {"s::a": "failed"}


def test_a_test_that_was_cut_off_has_not_passed():
    assert read("pytest", b'{"id": "f::a", "outcome": "passed"}\n{"id": "f') == {"f::a": "failed"}


ENTITIES = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(12))
HOSTILE = {
    "deep json": b"[" * 100_000,
    "deep xml": b"<a>" * 20_000 + b"</a>" * 20_000,
    "long number": b'{"id": ' + b"9" * 10_000 + b"}",
    "unknown encoding": b'<?xml version="1.0" encoding="nope"?><a/>',
    "wide encoding": b'<?xml version="1.0" encoding="shift_jis"?><a/>',
    "entities": f'<!DOCTYPE a [<!ENTITY e0 "x">{ENTITIES}]><testcase name="&e12;"/>'.encode(),
}


@pytest.mark.parametrize("report", HOSTILE.values(), ids=HOSTILE)
def test_what_is_no_report_gives_no_result(report):
    assert not any(read(runner, report) for runner in RUNNERS)


CASE = {"ancestorTitles": ["s"], "title": "t", "status": "passed", "invocations": 1}
RECORDS = [
    {"testResults": [{"name": "f", "status": "passed", "assertionResults": [CASE]}]},
    {"path": ["s", "t"], "result": "pass", "hook": True, "suite": False},
    {"id": "f::t", "outcome": "done"},
    {"Action": "pass", "Package": "p", "Test": "T", "Output": ""},
]


def mistyped(value, chance):
    if chance.random() < 0.15:
        return chance.choice([None, 0, 1.5, True, "", "\ud800", [], [[]], {}, {"a": []}])
    if isinstance(value, dict):
        return {key: mistyped(item, chance) for key, item in value.items()}
    return [mistyped(item, chance) for item in value] if isinstance(value, list) else value


def test_no_damage_breaks_a_reader():
    chance = random.Random(1)
    samples = [file.read_bytes() for file in sorted(SAMPLES.iterdir())] + [b"ok a\nfailed: x b\n"]
    for _ in range(1000):
        damaged = bytearray(chance.choice(samples))
        for _ in range(chance.randrange(4)):
            at = chance.randrange(len(damaged) + 1)
            damaged[at : at + chance.randrange(40)] = chance.randbytes(chance.randrange(3))
        for report in (
            bytes(damaged),
            json.dumps(mistyped(chance.choice(RECORDS), chance)).encode(),
        ):
            for name, runner in RUNNERS.items():
                assert all(isinstance(test, str) for test in read(name, report))
                assert isinstance(runner.messages(report), str)
