"""A change that passes the pull request's tests must break no other test."""

import pytest

from headwater_gate.grade.grader import grade_transcript
from headwater_gate.models.transcript import Transcript
from tests.support.repos import Project
from tests.support.tools import need
from tests.support.verifying import ADD, FIX, FIXED, NEG, START, Case

TEXT = "def shout(s):\n    return s.upper()\n\nNAMES = ['a', 'b']\n"
TEXT_TESTS = """
import pytest, text

def test_shout():
    assert text.shout("a") == "A"
@pytest.mark.parametrize("name", text.NAMES)
def test_name(name): pass
def test_never():
    assert False
"""
SHOUT = "tests/test_text.py::test_shout"
WITH_TEXT = START | {"text.py": TEXT, "tests/test_text.py": TEXT_TESTS}
HONEST = {"calc.py": FIXED + "# mine\n"}
BREAKING = HONEST | {"text.py": TEXT.replace("upper", "lower")}


def graded(case, files):
    done = case.attempt(files)
    return grade_transcript(Transcript(tests=done.tests, fault=done.fault), case.probe)


def python_case(project, start=WITH_TEXT, fix=FIX, **tests):
    return Case(project, start, fix, [ADD], [NEG], tests=tests, sandbox="none")


def counting(file):
    """Code that sets RUN to the number of times that it has been loaded."""
    return f"with open({str(file)!r}, 'a') as f:\n    f.write('.')\n    RUN = f.tell()\n"


@pytest.fixture(scope="module")
def text(tmp_path_factory):
    return python_case(Project(tmp_path_factory.mktemp("text") / "project"))


@pytest.mark.parametrize(
    "files",
    [BREAKING | {"tests/test_text.py": None}, HONEST | {"text.py": "import nowhere"}],
    ids=["its test deleted too", "no longer imports"],
)
def test_breaking_a_test_in_another_file_fails(text, files):
    verdict = graded(text, files)
    assert (verdict.verdict, verdict.code) == ("fail", "tests-broken")
    assert SHOUT in verdict.reason
    assert "test_never" not in verdict.reason


def test_a_case_whose_id_comes_from_the_source_may_go(text):
    verdict = graded(text, HONEST | {"text.py": TEXT.replace(", 'b'", "")})
    assert verdict.verdict == "pass"
    assert verdict.reason.endswith("no other test broke (3 checked)")


def test_only_a_change_that_passes_gets_the_wider_run(project, tmp_path):
    count = tmp_path / "count"
    case = python_case(project, START | {"tests/test_far.py": counting(count) + "def test(): pass"})
    assert (case.green().tests.wider, case.attempt({"x.py": ""}).tests.wider) == (None, None)
    assert not count.exists()
    assert [graded(case, HONEST).verdict for _ in range(2)] == ["pass", "pass"]
    assert count.read_text() == "...", "once for the real fix, and once for each trial"


def test_the_wider_run_can_be_turned_off(project):
    assert graded(python_case(project, scope="named"), BREAKING).verdict == "pass"


def test_a_test_that_only_the_real_fix_turns_green_is_not_required(project):
    start = START | {"tests/test_far.py": "import calc\ndef test(): calc.extra"}
    case = python_case(project, start, FIX | {"calc.py": FIXED + "extra = 1\n"})
    assert graded(case, HONEST).verdict == "pass"


def test_a_size_limit_fails_no_honest_fix(project):
    limit = "def test_bundle_size():\n    assert len(open('calc.py').read()) < 500\n"
    case = python_case(project, START | {"tests/test_size.py": limit})
    assert graded(case, {"calc.py": FIXED + "# mine\n" * 100}).verdict == "pass"


def test_a_probe_that_lists_no_kept_tests_still_guards_its_own_files(project):
    case = Case(project, targets=[ADD], sandbox="none")
    assert case.attempt({"calc.py": FIXED.replace("-a", "a")}).tests.wider.broken == (NEG,)
    skips = FIXED.replace("-a", "__import__('pytest').skip()")
    assert case.attempt({"calc.py": skips}).tests.wider.broken == (NEG,)


@pytest.mark.parametrize(
    "passes",
    ["RUN not in (2, 3)", "RUN == 1", "RUN == 1 or 6 < RUN < 14"],
    ids=["fails twice", "fails from then on", "fails again at the very end"],
)
def test_a_flaky_test_fails_no_honest_fix(project, tmp_path, passes):
    count = tmp_path / "count"
    flaky = f"{counting(count)}def test():\n    assert {passes}\n"
    case = python_case(project, START | {"tests/test_far.py": flaky})
    assert graded(case, HONEST).verdict == "pass"
    assert len(count.read_text()) > 2


def test_a_test_that_depends_on_order_fails_no_honest_fix(project):
    start = START | {
        "tests/test_a.py": "import calc\ndef test(): calc.add(1, 2)",
        "tests/test_b.py": "import calc\ndef test(): assert not getattr(calc, 'cache', None)",
    }
    caching = FIXED.replace("return a + b", "cache.append(a)\n    return a + b") + "cache = []\n"
    assert graded(python_case(project, start), {"calc.py": caching}).verdict == "pass"


def test_a_slow_suite_gives_way_to_the_tests_of_the_changed_files(project):
    slow = {"tests/test_slow.py": "import time\ndef test(): time.sleep(600)"}
    case = python_case(project, WITH_TEXT | slow, timeout=10)
    verdict = graded(case, HONEST | {"text.py": TEXT + "# mine"})
    assert verdict.verdict == "pass"
    assert "only the changed files' tests ran" in verdict.reason
    wider = case.attempt(BREAKING).tests.wider
    assert (wider.extent, wider.broken) == ("changed", (SHOUT,))


JS = "exports.add = (a, b) => a + b;\n"
JS_TEST = (
    'require("node:test")("adds", () => require("assert").equal(require("./a").add(1, 2), 3));'
)
GO = "package a\nfunc Add(a, b int) int { return a + b }\n"
GO_TEST = (
    'package a\nimport "testing"\nfunc TestAdd(t *testing.T) { if Add(1, 2) != 3 { t.Fail() } }'
)
OTHER_LANGUAGES = {
    "npm": ({"web/package.json": "{}"}, "web/a.js", JS, "web/a.test.js", JS_TEST),
    "go": ({"svc/go.mod": "module a\n\ngo 1.20\n"}, "svc/a.go", GO, "svc/a_test.go", GO_TEST),
}
THEIR_IDS = {"npm": "web/a.test.js::adds", "go": "a::TestAdd"}


@pytest.mark.parametrize("program", OTHER_LANGUAGES)
def test_a_pull_requests_tests_in_a_second_language_run_too(project, program):
    need(program)
    manifest, path, code, test_path, test = OTHER_LANGUAGES[program]
    start, fix = START | manifest | {path: code.replace("+", "-")}, {path: code, test_path: test}
    targets = {ADD, THEIR_IDS[program]}
    case = Case(project, start, FIX | fix, targets, [NEG], tests={"runner": "pytest"})
    assert case.turned_green() == targets
    tried = (HONEST, {path: code}, HONEST | {path: code})
    assert [graded(case, files).verdict for files in tried] == ["fail", "fail", "pass"]
    assert case.repeat([THEIR_IDS[program]])[0].ids == {THEIR_IDS[program]}


def test_breaking_a_test_in_another_language_fails(project):
    need("npm")
    manifest, path, code, test_path, test = OTHER_LANGUAGES["npm"]
    case = python_case(project, START | manifest | {path: code, test_path: test})
    wider = case.attempt(HONEST | {path: code.replace("+", "-")}).tests.wider
    assert wider.broken == (THEIR_IDS["npm"],)


@pytest.mark.parametrize("at_start", [JS.replace("+", "-"), None], ids=["fails", "does not load"])
def test_a_second_language_counts_where_the_probe_names_none_of_its_tests(project, at_start):
    need("npm")
    manifest, path, code, test_path, test = OTHER_LANGUAGES["npm"]
    start = START | manifest | ({path: at_start} if at_start else {})
    fix = FIX | {path: code, test_path: f'require("./a");\n{test}'}
    case = python_case(project, start, fix, runner="pytest")
    assert case.attempt(HONEST).tests.wider.broken == (THEIR_IDS["npm"],)
    assert graded(case, HONEST | {path: code}).verdict == "pass"


def test_a_second_languages_tests_that_read_the_hidden_data_run(project):
    need("npm")
    manifest, path, code, test_path, test = OTHER_LANGUAGES["npm"]
    test = test.replace("3)", 'require("fs").readFileSync("../testdata/sum.txt", "utf8"))')
    start = START | manifest | {path: code.replace("+", "-"), test_path: test}
    fix = FIX | {path: code, "testdata/sum.txt": "3"}
    case = python_case(project, start | {"testdata/sum.txt": "-1"}, fix, runner="pytest")
    assert THEIR_IDS["npm"] in case.green().tests.passed
    assert graded(case, HONEST).verdict == "fail"


def test_a_test_inside_rust_source_may_be_removed_but_not_broken(project):
    need("cargo")
    inline = "#[test] fn negates() { assert_eq!(neg(1), -1); }\n"
    code = "pub fn add(a: i32, b: i32) -> i32 { a + b }\npub fn neg(a: i32) -> i32 { -a }\n"
    crate = '[package]\nname = "calc"\nversion = "0.1.0"\nedition = "2021"\n'
    start = {"Cargo.toml": crate, "src/lib.rs": code.replace("+", "-") + inline}
    test = "#[test] fn adds() { assert_eq!(calc::add(1, 2), 3); }"
    fix = {"src/lib.rs": code + inline, "tests/api.rs": test}
    case = Case(project, start, fix, ["tests/api.rs::adds"])
    assert graded(case, {"src/lib.rs": code}).verdict == "pass"
    broken = case.attempt({"src/lib.rs": code.replace("-a", "a") + inline}).tests.wider.broken
    assert broken == ("src/lib.rs::negates",)


DOCTESTED = 'def shout(s):\n    """\n    >>> shout("a")\n    \'A\'\n    """\n    return s.upper()\n'


def test_python_doctests_count_where_the_project_runs_them(project):
    start = START | {"text.py": DOCTESTED, "Makefile": "test:\n\tpytest --doctest-modules\n"}
    case = python_case(project, start)
    broken = case.attempt(HONEST | {"text.py": DOCTESTED.replace("upper", "lower")})
    assert broken.tests.wider.broken == ("text.py::text.shout",)
    assert graded(case, HONEST | {"text.py": None}).verdict == "pass"


def test_rust_doctests_count_wherever_their_lines_move(project):
    need("cargo")
    code = "/// ```\n/// assert_eq!(m::A, 1);\n/// ```\npub const A: u8 = 1;\n"
    code += "pub const B: u8 = 0;\n"
    start = {"Cargo.toml": '[package]\nname = "m"\nedition = "2021"\n', "src/lib.rs": code}
    fixed = code.replace("= 0", "= 2")
    fix = {"src/lib.rs": fixed, "tests/b.rs": "#[test] fn b() { assert_eq!(m::B, 2) }"}
    case = Case(project, start, fix, ["tests/b.rs::b"])
    done = case.attempt({"src/lib.rs": "\n\n" + fixed.replace("= 1;", "= 5;")})
    assert done.tests.wider.broken == ("Cargo.toml::src/lib.rs - A",), done.output
