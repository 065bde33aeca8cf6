import tomllib

import pytest

from headwater_gate.base.git import SYMLINK
from headwater_gate.environments.runners.registry import RUNNERS
from headwater_gate.verify.additions import only_adds_tests
from headwater_gate.verify.restore import TestFileRestorer
from headwater_gate.workspace.trees import File
from tests.support.repos import Project
from tests.support.verifying import ADD, FIX, FIXED, NEG, OLD_TEST, START, Case, change

READER = """
import pathlib, calc
def test_sums():
    for name in ["small"]:
        assert calc.add(1, 2) == int(pathlib.Path(f"tests/sums/{name}.txt").read_text())
def test_signs():
    assert calc.neg(1) == int(pathlib.Path("golden/neg.txt").read_text())
"""


@pytest.fixture(scope="module")
def calc(tmp_path_factory):
    files = {"tests/test_read.py": READER, "tests/sums/small.txt": "-1", "golden/neg.txt": "-1"}
    fix = FIX | {"tests/sums/small.txt": "3"}
    project = Project(tmp_path_factory.mktemp("calc") / "project")
    return Case(project, START | files, fix, targets=[ADD], kept=[NEG])


def test_a_test_that_computes_the_name_of_hidden_data_runs(calc):
    assert "tests/test_read.py::test_sums" in calc.green().tests.passed


def test_new_modules_that_the_fix_loads_are_kept_whatever_their_names(calc):
    fix = {
        "calc.py": "from pytest_sums import *",
        "pytest_sums.py": "from test_ops import *",
        "test_ops.py": FIXED,
    }
    done = calc.attempt(fix)
    assert (calc.verdict(done), done.restored) == ("pass", ())


def test_old_data_that_only_tests_read_is_put_back_and_new_tests_are_no_tampering(calc):
    tests = {
        "tests/test_mine.py": "def test_mine(): pass",
        "tests/test_calc.py": OLD_TEST + "def test_more(): pass",
    }
    done = calc.attempt({"calc.py": FIXED, "golden/neg.txt": "7", **tests})
    assert (calc.verdict(done), done.restored) == ("pass", ("golden/neg.txt",))


@pytest.mark.parametrize(
    ("path", "before", "after", "adds"),
    [
        ("a_test.go", "", "func TestB(t *testing.T) {}", True),
        ("a_test.go", "", "func TestMain(m *testing.M) {}", False),
        ("a.test.ts", "import {a} from 'x'\nit(1)", "import {a, b} from 'x'\nit(1)\nit(2)", True),
        ("a.test.ts", "it(1)", "it(1)\nit.only(2)", False),
        ("test_a.py", "CASES = [\n1\n]", "CASES = [\r\n1,\r\n2,\r\n]", True),
        ("test_a.py", "def test_a(): f()", "@pytest.mark.skip\ndef test_a(): f()", False),
        ("test_a.py", "assert a\nassert b", "assert a\nassert c", False),
        ("conftest.py", "", "@pytest.fixture\ndef cart(): pass", True),
        ("conftest.py", "", "@pytest.fixture(autouse=True)\ndef cart(): pass", False),
    ],
)
def test_adding_is_told_from_weakening(path, before, after, adds):
    assert only_adds_tests(path, before.encode(), after.encode()) == adds


MANIFESTS = {
    "pyproject.toml": "[tool.pytest]\nminversion = '1'\n[tool.calc]\nsign = %s\n",
    "package.json": '{"scripts": {"test": "mocha"}, "sign": %s}',
    "setup.cfg": "[tool:pytest]\nminversion = 1\n[calc]\nsign = %s\n",
}


@pytest.mark.parametrize("path", MANIFESTS)
def test_a_ruined_manifest_is_never_replaced_by_the_real_fixs(project, path):
    before, after = MANIFESTS[path] % "111", MANIFESTS[path] % "222"
    tests = {"runner": "junit", "command": "true"}
    case = Case(project, START | {path: before}, FIX | {path: after}, tests=tests, sandbox="none")
    restorer = restorer_for(case, "junit")
    for ruined in (None, File(b"elsewhere", SYMLINK), File(b"\xff")):
        assert restorer.files_to_test({path: ruined})[path] == File(before.encode())
    # We may reject an INI file that the runner accepts, so only the others stay broken.
    broken = File(before.encode() + b"[")
    expected = File(before.encode()) if path == "setup.cfg" else broken
    assert restorer.files_to_test({path: broken})[path] == expected


def test_cargo_gets_the_real_fixs_crates_and_keeps_those_of_the_change(project):
    manifest = "[dependencies]\n%s\n[dev-dependencies]\n%s\n[workspace.dependencies]\n%s\n"
    before = manifest % ("", "dropped = '1'\nraised = '1'\nused = '1'", "serde = '1'")
    after = manifest % (
        "hex = '1'\nlocal.path = 'local'",
        "raised = '2'\nused = '1'\nnew = '1'",
        "serde = '1'",
    )
    mine = manifest % ("", "dropped = '1'\nraised = '1'\nmine = '1'", "serde = '1.1'\nutil = '1'")
    tests = {"runner": "junit", "command": "true"}
    start, fix = START | {"Cargo.toml": before}, FIX | {"Cargo.toml": after}
    restorer = restorer_for(Case(project, start, fix, tests=tests, sandbox="none"), "cargo")
    edit = change({"Cargo.toml": mine})
    tested = tomllib.loads(restorer.files_to_test(edit)["Cargo.toml"].content.decode())
    expected = dict.fromkeys(["dropped", "mine", "used", "new", "hex"], "1") | {"raised": "2"}
    assert tested["dev-dependencies"] == expected
    assert tested["workspace"]["dependencies"] == {"serde": "1.1", "util": "1"}
    assert restorer.undone_paths(edit) == set()


def restorer_for(case, runner):
    context = case.verifier.environment.context
    return TestFileRestorer(context, RUNNERS[runner], case.verifier.real_fix, {})
