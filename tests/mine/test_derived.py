import pytest

from headwater_gate.environments.runners.registry import RUNNERS
from headwater_gate.mine.derived import DerivedTests
from tests.support.mining import mined, probe_of, squash, start_shop

FILES = {"pytest": "a.py", "go": "a.go", "vitest": "a.ts", "junit": "src/pkg/a.py", "cargo": "a.rs"}


def derived(runner, source, tests, before, after, unit="u"):
    path = FILES[runner]
    finder = DerivedTests({path: source}, lambda _: {f"t_{path}": tests}, RUNNERS[runner].function)
    found = finder.find(*({f"{unit}::{name}" for name in ids} for ids in (before, after)))
    return {test.partition("::")[2] for test in found}


def test_a_function_whose_cases_the_fix_changes_is_left_out_whole():
    after = ["test_a[0]", "test_a[1]", "test_b[0]"]
    assert derived("pytest", "", "test_a test_b", after[::2], after) == set(after[:2])


@pytest.mark.parametrize("before", [[], ["test_a[csv]", "test_b[tsv]"]])
def test_a_case_named_by_the_source_alone_is_left_out(before):
    source, tests = 'KINDS = ["csv", "tsv"]', 'def test_a(kind): ...\ntest_b("tsv")'
    after = ["test_a[csv]", "test_b[tsv]"]
    assert derived("pytest", source, tests, before, after) == {"test_a[csv]"}


@pytest.mark.parametrize(
    ("values", "left_out"),
    [
        ("a.RULES", True),
        ("[r for r in sorted(RULES)]", True),
        ("[*RULES, 1]", True),
        ("[a.RULES, 1]", False),
        ("OWN", False),
    ],
)
def test_numbered_cases_are_left_out_if_the_source_decides_how_many(values, left_out):
    tests = f"OWN = []\n@pytest.mark.parametrize('r', {values})\ndef test_a(r): ..."
    assert bool(derived("pytest", "RULES = OWN = []", tests, [], ["test_a[r0]"])) == left_out


@pytest.mark.parametrize(
    "tests",
    [
        "ALL = list(a.RULES)\n@pytest.mark.parametrize('r', ALL)\ndef test_a(r): ...",
        "@pytest.mark.parametrize(argnames='r', argvalues=a.RULES)\ndef test_a(r): ...",
        "@pytest.fixture(params=a.RULES)\ndef r(request): ...\ndef test_a(r): ...",
        "pytestmark = [pytest.mark.parametrize('r', a.RULES)]\ndef test_a(r): ...",
    ],
)
def test_a_table_is_followed_through_variables_fixtures_and_marks(tests):
    assert derived("pytest", "RULES = []", tests, [], ["test_a[r0]"]) == {"test_a[r0]"}
    assert not derived("pytest", "OTHER = []", tests, [], ["test_a[r0]"])


@pytest.mark.parametrize(("case", "left_out"), [("test_a[250]", True), ("test_a[1]", False)])
def test_a_case_named_by_a_number_from_the_source_is_left_out(case, left_out):
    tests = "@pytest.mark.parametrize('n', [1, a.LIMIT])\ndef test_a(n): ..."
    assert bool(derived("pytest", "LIMIT = 250", tests, [], [case])) == left_out


@pytest.mark.parametrize("unit", ["a.rs", "src/lib.rs"])
def test_an_inline_rust_test_is_left_out_though_another_test_has_a_longer_name(unit):
    source = "#[cfg(test)]\nmod tests {\n#[test]\nfn parses() {}\n}"
    after = ["tests::parses", "more::parses_dates"]
    tests = "// more tests\n#[test] fn parses_dates() {}"
    assert derived("cargo", source, tests, [], after, unit) == {"tests::parses"}


def test_go_keeps_the_parent_and_subtests_that_were_only_not_reached():
    source = 'package a\nvar Units = []string{"light year"}\nvar Sizes = []int{1}'
    tests = 'func TestA() {\n}\nfunc TestB() {\n"late"\n}\nfunc TestC() {\nfor range a.Sizes {}\n}'
    after = ["TestA", "TestA/light_year", "TestB", "TestB/late", "TestC", "TestC/0"]
    assert derived("go", source, tests, after[::2], after) == {"TestA/light_year", "TestC/0"}


def test_javascript_titles_from_a_table_in_the_source_are_left_out():
    source, tests = 'export const KINDS = ["csv"]', 'it.each(KINDS)("reads %s"); "row %#"; "adds"'
    after = ["reads csv", "row 0", "row 1", "adds"]
    assert derived("vitest", source, tests, ["row 0"], after) == {"reads csv", "row 1"}


@pytest.mark.parametrize(("runner", "unit"), [("pytest", "a.py"), ("junit", "pkg.a")])
def test_a_doctest_in_the_changed_source_is_left_out(runner, unit):
    assert derived(runner, "", "assert a.add(1, 2)", ["a.add"], ["a.add"], unit) == {"a.add"}


def test_a_rust_test_in_a_file_of_its_own_stays_though_its_unit_is_source():
    assert not derived("cargo", "mod tests;", "mod tests fn adds()", [], ["tests::adds"], "a.rs")


def test_a_test_that_needs_data_named_like_settings_is_not_required(project):
    tests = "def test_it(): assert shop.total\ndef test_data(): open('inputs.json')"
    squash(start_shop(project), 1, tests, files={"inputs.json": "{}"})
    assert mined(project)[1].fail_to_pass == ("tests/test_1.py::test_it",)


def test_mining_requires_only_what_any_correct_fix_would_pass(project):
    per_kind = "for kind in shop.KINDS: globals()[f'test_kind__{kind}'] = lambda: None\n"
    documented = "def test_documented(): assert os.path.exists('NEWS')\n"
    golden = "def test_it(): assert shop.total == int(open('golden/%s.txt' % 'sum').read())\n"
    start_shop(project).commit({"src/shop.py": "total = 0\nKINDS = ['old']\n"})
    files = {"src/shop.py": "total = 1\nKINDS = ['old', 'new']\n", "golden/sum.txt": "1"}
    squash(project, 1, per_kind + documented + golden, files=files | {"NEWS": "Totals"})
    squash(project, 2, per_kind, files={"src/shop.py": "total = 1\nKINDS = ['other']\n"})
    squash(project, 3, "def test_it(): open('README')", files=files | {"README": ""})
    found = mined(project)
    probe = probe_of(project, 1)
    assert probe.hidden == ("golden/sum.txt", "tests/test_1.py")
    assert probe.expect.fail_to_pass == ("tests/test_1.py::test_it",)
    assert probe.expect.pass_to_pass == ("tests/test_old.py::test_old",)
    assert found[2].reason.startswith("tests-from-source")
    assert found[3].reason.startswith("bad-split")
