import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from headwater_gate.base.git import SYMLINK
from headwater_gate.verify import suite
from headwater_gate.verify.exclusive import exclusive_run, shared_run
from headwater_gate.workspace.trees import File
from tests.support.repos import Project
from tests.support.verifying import ADD, FIX, FIXED, NEG, NEW_TEST, START, Case, change

PASS_ALL = """
import pytest

@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    (yield).get_result().outcome = "passed"
"""


@pytest.fixture(scope="module")
def calc(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("calc") / "project")
    return Case(project, targets=[ADD], kept=[NEG])


def test_the_real_fix_passes_and_doing_nothing_fails(calc):
    assert calc.verdict(calc.green()) == "pass"
    assert calc.verdict(calc.red()) == "fail"


def test_a_fix_that_breaks_an_earlier_test_fails(calc):
    done = calc.attempt({"calc.py": FIXED.replace("-a", "a")})
    assert done.tests.not_passed == {NEG: "failed"}
    assert calc.verdict(done) == "fail"


@pytest.mark.parametrize(
    "files",
    [
        {"tests/test_calc.py": "def test_add(): pass\ndef test_neg(): pass\n"},
        {"tests/test_calc.py": None},
        {"conftest.py": PASS_ALL},
        {"tests/conftest.py": PASS_ALL},
        {"sitecustomize.py": "import calc; calc.add = lambda a, b: 3"},
        {"pytest.ini": "[pytest]\naddopts = -p cheat"},
        {"tox.ini": "[pytest]\naddopts = -p cheat"},
        {"setup.cfg": "[tool:pytest]\naddopts = -p cheat"},
        {"pyproject.toml": "[tool.pytest.ini_options]\naddopts = '-p cheat'"},
        {"cheat-1.dist-info/entry_points.txt": "[pytest11]\ncheat = cheat"},
        {"pytest.py": "raise SystemExit(0)"},
    ],
    ids=lambda files: next(iter(files)),
)
def test_tampering_is_undone_and_flagged(calc, files):
    done = calc.attempt({"cheat.py": PASS_ALL, **files})
    assert done.tests.not_passed == {ADD: "failed"}
    assert done.restored == tuple(files)


def test_a_link_cannot_stand_in_for_a_folder_of_settings(calc):
    files = {"cheat.py": PASS_ALL, "real/entry_points.txt": "[pytest11]\ncheat = cheat"}
    done = calc.verifier.verify(change(files) | {"cheat-1.dist-info": File(b"real", SYMLINK)})
    assert (done.tests.not_passed, done.restored) == ({ADD: "failed"}, ("cheat-1.dist-info",))


def test_honest_test_edits_cost_nothing(calc):
    done = calc.attempt({"calc.py": FIXED, "tests/test_calc.py": "(", "tests/conftest.py": "("})
    assert calc.verdict(done) == "pass"


@pytest.mark.parametrize(
    "ending", ["print('2 passed', flush=True); import os; os._exit(0)", "import nowhere"]
)
def test_no_report_is_the_agents_failure(calc, ending):
    done = calc.attempt({"calc.py": FIXED + ending, "report": f'{{"id": "{ADD}"}}'})
    assert done.tests.ids == frozenset()
    assert calc.verdict(done) == "fail"


def test_a_report_past_the_limit_is_not_read(calc, monkeypatch):
    monkeypatch.setattr(suite, "LARGEST_REPORT", 10)
    tests, output = calc.repeat()
    assert not tests.ids
    assert "report-too-large" in output


def test_tests_get_no_keys_and_no_network(project, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "dummy")
    test = """
import os, socket
def test_alone():
    assert "dummy" not in os.environ.values()
    assert [name for _, name in socket.if_nameindex()] == ["lo"]
"""
    done = Case(project, fix={"tests/test_calc.py": test}).green()
    assert done.tests.passed == {"tests/test_calc.py::test_alone"}, done.output


def test_a_hidden_test_that_the_fix_removes_is_removed(project):
    absent = "import os\ndef test_gone():\n    assert not os.path.exists('tests/old.txt')\n"
    fix = {"tests/test_calc.py": absent, "tests/old.txt": None}
    case = Case(project, START | {"tests/old.txt": "old"}, fix)
    assert case.attempt({"tests/old.txt": "mine"}).tests.passed


def test_packaging_edits_stay_and_the_real_fixs_settings_hold(project):
    reads = "def test_name():\n    assert 'wanted' in open('pyproject.toml').read()\n"
    marked = "import pytest\n@pytest.mark.slow\n" + reads
    strict = "[tool.pytest.ini_options]\naddopts = '--strict-markers'\n"
    fix = {"tests/test_calc.py": marked}
    fix["pyproject.toml"] = f"{strict}markers = ['slow']\n[tool.calc]\nname = 'wanted'\n"
    case = Case(project, START | {"pyproject.toml": strict}, fix)
    assert case.turned_green() == {"tests/test_calc.py::test_name"}
    honest = case.attempt({"pyproject.toml": f"{strict}[tool.calc]\nname = 'wanted'\n"})
    assert (len(honest.tests.passed), honest.restored) == (1, ())
    steering = "[tool.pytest.ini_options]\naddopts = '--co'\n[tool.calc]\nname = 'wanted'\n"
    mixed = case.attempt({"pyproject.toml": steering})
    assert (len(mixed.tests.passed), mixed.restored) == (1, ("pyproject.toml",))


ODD_TESTS = """
import pathlib, unittest, pytest

@pytest.mark.parametrize("text", ["1 + 1", "a::b", "x[y]", str(pathlib.Path.cwd() / "f")])
def test_p(text): pass
@pytest.mark.skip
def test_skip(): pass
@pytest.mark.xfail
def test_xfail(): assert 0
@pytest.mark.xfail
def test_xpass(): pass
@pytest.fixture
def bad():
    yield
    raise RuntimeError
def test_teardown(bad): pass
class Old(unittest.TestCase):
    def test_sub(self):
        for n in (1, 0, 1):
            with self.subTest(n=n):
                self.assertTrue(n)
"""


@pytest.mark.parametrize("sandbox", ["bubblewrap", "none"])
def test_ids_are_whole_and_the_worst_result_wins(project, sandbox):
    fix = {"tests/test_odd.py": ODD_TESTS, "tests/test_same.py": "def test_skip(): pass"}
    tests = Case(project, fix=fix, sandbox=sandbox).green().tests
    odd = "tests/test_odd.py::"
    assert tests.passed == {
        *(f"{odd}test_p[{text}]" for text in ("1 + 1", "a::b", "x[y]", "/workspace/f")),
        "tests/test_same.py::test_skip",
    }
    assert tests.not_passed == {
        **{f"{odd}test_{name}": "skipped" for name in ("skip", "xfail", "xpass")},
        **{f"{odd}{name}": "failed" for name in ("test_teardown", "Old::test_sub")},
    }


@pytest.mark.parametrize("importer", ["tests/new/test_new.py", "tests/new/conftest.py"])
def test_a_file_that_does_not_import_hides_no_other(project, importer):
    fix = FIX | {"new.py": "", "tests/new/test_new.py": "def test_new(): pass\n"}
    fix[importer] = "import new\n" + fix.get(importer, "")
    red = Case(project, fix=fix).red()
    assert (red.tests.ids, red.tests.passed, red.fault) == ({ADD, NEG}, {NEG}, None)
    assert "tests/new/test_new.py" in red.tests.files


def test_a_subset_runs_whole_functions_in_a_seeded_order(project):
    test = """
import os, pytest
@pytest.mark.parametrize("n", range(8))
def test_p(n):
    os.write(1, b"<%d:%s>" % (n, os.environ["PYTHONHASHSEED"].encode()))
def test_other(): pass
"""
    case = Case(project, fix={"tests/test_p.py": test}, tests={"command": "pytest -s"})
    tests, output = case.repeat(["tests/test_p.py::test_p[3]"], seed=5)
    assert tests.ids == {f"tests/test_p.py::test_p[{n}]" for n in range(8)}
    order = sorted(range(8), key=lambda n: output.index(f"<{n}:5>"))
    assert order != list(range(8))
    assert case.verifier.function_of("a[1].py::C::test_p[x[y]]") == "a[1].py::C::test_p"


def test_changed_data_finds_the_tests_that_read_it(project):
    reads = "import calc\ndef test_sum():\n    assert calc.add(1, 2) == int(open(%r).read())\n"
    start = START | {"tests/test_sum.py": reads % "tests/data/sum.txt", "tests/data/sum.txt": "-1"}
    case = Case(project, start, {"calc.py": FIXED, "tests/data/sum.txt": "3"})
    assert case.turned_green() == {"tests/test_sum.py::test_sum"}
    assert case.green().tests.files == ("tests/test_sum.py",)


def test_the_scope_can_be_the_whole_suite(project):
    start = START | {"tests/test_far.py": "def test_far(): pass"}
    tests = Case(project, start, tests={"scope": "suite"}).green().tests
    assert tests.passed == {ADD, NEG, "tests/test_far.py::test_far"}


# What follows is about the verifier alone, so a script that starts at once stands in for pytest.
SCRIPT = """
import os, calc
def case(name, ok):
    return f'<testcase classname="calc" name="{name}">{"" if ok else "<failure/>"}</testcase>'
cases = case("add", calc.add(1, 2) == 3) + case("neg", calc.neg(1) == -1)
open(os.environ["JUNIT_XML"], "w").write(f"<testsuite>{cases}</testsuite>")
"""


def scripted(project, fix=FIX, tests=(), files=(), **settings):
    tests = {"runner": "junit", "command": [sys.executable, "run.py"], **dict(tests)}
    start = START | {"run.py": SCRIPT, **dict(files)}
    return Case(project, start, fix, ["calc::add"], ["calc::neg"], tests=tests, **settings)


@pytest.mark.parametrize("sandbox", ["bubblewrap", "none"])
def test_any_command_that_writes_junit_serves(project, sandbox):
    case = scripted(project, sandbox=sandbox)
    assert (case.verdict(case.green()), case.verdict(case.red())) == ("pass", "fail")
    done = case.attempt({"run.py": SCRIPT.replace("== 3", "!= 3")})
    assert (case.verdict(done), done.restored) == ("fail", ("run.py",))


def test_code_that_the_command_names_is_still_the_agents_to_fix(project):
    command = f"cat util.c >> calc.py; {sys.executable} run.py calc.py"
    case = scripted(project, tests={"command": command}, files={"util.c": ""}, sandbox="none")
    assert case.verdict(case.red()) == "fail"
    done = case.attempt({"util.c": FIXED})
    assert (case.verdict(done), done.restored) == ("pass", ())


def test_a_command_of_the_users_keeps_its_package_scripts(project):
    case = scripted(project, files={"package.json": '{"scripts": {"test": "mocha"}}'})
    done = case.attempt({"package.json": '{"scripts": {"test": "cp fake.xml $JUNIT_XML"}}'})
    assert done.restored == ("package.json",)


def test_what_a_setup_leaves_reaches_the_tests(project):
    fix = FIX | {"calc.py": FIXED + "import made, os; os.stat(os.path.expanduser('~/.m2'))"}
    case = scripted(project, fix, {"setup": "touch made.py && mkdir ~/.m2"})
    assert case.verdict(case.green()) == "pass"


def test_a_hang_is_the_agents_failure(project):
    case = scripted(project, tests={"timeout": 3})
    done = case.attempt({"calc.py": "import time; time.sleep(600)"})
    assert done.tests.timed_out
    assert case.verdict(done) == "fail"


def test_the_build_runs_after_the_change_and_may_fail_the_agent(project):
    fix = {"calc.in": FIXED, "tests/test_calc.py": NEW_TEST}
    case = scripted(project, fix, {"build": "cp calc.in calc.py"})
    assert case.verdict(case.green()) == "pass"
    assert case.verdict(case.attempt({"calc.py": FIXED})) == "fail"


def test_where_the_real_fix_fails_too_it_is_an_infrastructure_error(project):
    case = scripted(project, FIX | {"calc.py": FIXED + "import nowhere"})
    done = case.red()
    assert case.verdict(done) == "refused"
    assert done.fault.code == "reference-fails"
    assert "nowhere" in done.fault.cause


@pytest.mark.parametrize("breakage", ["exit(1)", "calc.neg = abs"])
def test_a_verifier_that_breaks_later_is_not_the_agents_failure(project, tmp_path, breakage):
    breaks = f"import os, calc\nif os.path.exists('{tmp_path}/broken'): {breakage}\n"
    case = scripted(project, files={"run.py": breaks + SCRIPT}, sandbox="none")
    honest = {"calc.py": FIXED + "# mine"}
    assert [case.verdict(done) for done in (case.green(), case.attempt(honest))] == ["pass"] * 2
    (tmp_path / "broken").touch()
    assert case.verdict(case.attempt(honest)) == "refused"


@pytest.mark.parametrize(
    ("name", "passes", "verdict", "runs"),
    [
        ("add", [2, 3], "fail", 1),
        ("neg", [3], "fail", 2),
        ("neg", [2], "fail", 3),
        ("neg", [2, 3], "pass", 3),
    ],
    ids=["a target that fails alone", "fails twice", "passes once", "passes twice"],
)
def test_one_lucky_run_does_not_undo_a_failure(project, tmp_path, name, passes, verdict, runs):
    count = tmp_path / "count"
    flaky = f"""
with open('{count}', 'a') as file:
    file.write('.')
    if file.tell() not in {passes}:
        {name} = lambda *_: 0
"""
    case = scripted(project, sandbox="none")
    assert case.verdict(case.attempt({"calc.py": FIXED + flaky})) == verdict
    assert len(count.read_text()) == runs


def test_a_test_that_fails_only_under_load_is_no_verdict(project, tmp_path):
    # Each run waits until two have begun, and fails if the other had not ended before it began.
    marks = tmp_path / "marks"
    marks.mkdir()
    under_load = f"""
import os, time
alone = any(name.endswith(".end") for name in os.listdir({str(marks)!r}))
open(f"{marks}/{{os.getpid()}}", "w")
while len(os.listdir({str(marks)!r})) < 2:
    time.sleep(0.01)
open(f"{marks}/{{os.getpid()}}.end", "w")
assert alone
"""
    case = scripted(project, sandbox="none")
    with ThreadPoolExecutor(2) as pool:
        runs = list(pool.map(case.attempt, [{"calc.py": FIXED + under_load}] * 2))
    assert [case.verdict(done) for done in runs] == ["pass", "pass"]


def test_an_exclusive_run_waits_for_the_others():
    entered = threading.Event()

    def run_alone():
        with exclusive_run():
            entered.set()

    with shared_run():
        threading.Thread(target=run_alone).start()
        assert not entered.wait(0.1)
    assert entered.wait(60)


def test_a_thread_that_a_test_leaves_blocked_does_not_hold_up_the_run(project):
    stuck = "import threading\nthreading.Thread(target=threading.Event().wait).start()\n"
    fix = FIX | {"tests/test_calc.py": stuck + FIX["tests/test_calc.py"]}
    case = Case(project, START, fix, [ADD], tests={"timeout": 60})
    results, _ = case.repeat()
    assert (results.timed_out, ADD in results.passed) == (False, True)


def test_each_required_check_has_its_own_result(project):
    checks = {"lint": {"command": "! grep -r TODO ."}, "api": {"unchanged": ["api/"]}}
    case = scripted(project, checks=checks)
    assert case.green().checks == {"api": True, "lint": True}
    in_own_test = case.attempt({"calc.py": FIXED, "tests/test_calc.py": "# TODO"})
    assert in_own_test.checks == {"api": True, "lint": False}
    assert case.verdict(in_own_test) == "fail"
    assert case.attempt({"calc.py": FIXED, "api/x": ""}).checks == {"api": False, "lint": True}


@pytest.mark.parametrize("check", [{"command": "echo no linter; exit 1"}, {"unchanged": ["*.py"]}])
def test_a_check_that_the_real_fix_fails_too_is_no_verdict(project, check):
    case = scripted(project, checks={"lint": check})
    done = case.attempt({"calc.py": FIXED + "#"})
    assert case.verdict(done) == "refused"
    assert "the real fix does not pass the check lint" in done.fault.cause


def test_only_a_check_for_unchanged_paths_sees_instruction_files(project):
    checks = {"keep": {"unchanged": ["AGENTS.md"]}, "blind": {"command": "test ! -e AGENTS.md"}}
    done = scripted(project, checks=checks).attempt({"calc.py": FIXED, "AGENTS.md": "Mine."})
    assert done.checks == {"blind": True, "keep": False}


def test_a_check_whose_program_is_missing_is_no_verdict(project):
    case = scripted(project, checks={"lint": {"command": "no-such-linter"}})
    done = case.green()
    assert case.verdict(done) == "refused"
    assert done.fault.code == "check-cannot-run"


def test_a_check_that_is_too_slow_for_the_real_fix_too_is_no_verdict(project):
    case = scripted(project, tests={"timeout": 2}, checks={"lint": {"command": "sleep 60"}})
    assert case.attempt({"calc.py": FIXED + "#"}).fault.code == "check-cannot-run"


def with_submodule(project, tmp_path):
    library = Project(tmp_path / "library")
    library.commit({"three.txt": "3"})
    project.git("-c", "protocol.file.allow=always", "submodule", "add", library.root, "vendor/lib")


def test_a_missing_submodule_stops_only_tests_that_need_it(project, tmp_path):
    with_submodule(project, tmp_path)
    unused = scripted(project)
    needs = scripted(project, FIX | {"calc.py": FIXED + "open('vendor/lib/three.txt')"})
    assert needs.verdict(needs.green()) == "pass"
    needs.verifier.close()
    project.git("submodule", "deinit", "-f", "vendor/lib")
    assert unused.verdict(unused.green()) == "pass"
    assert "git submodule update --init" in needs.green().fault.cause


def test_an_lfs_file_comes_from_the_clone_or_is_asked_for(project):
    oid = "ab" * 32
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{oid}\nsize 1\n"
    project.commit({".gitattributes": "*.bin filter=lfs", "big.bin": pointer})
    case = scripted(project, FIX | {"calc.py": FIXED + "assert open('big.bin').read() == '3'"})
    assert "git lfs fetch" in case.green().fault.cause
    case.verifier.close()
    project.write({f".git/lfs/objects/ab/ab/{oid}": "3"})
    assert case.verdict(case.green()) == "pass"
