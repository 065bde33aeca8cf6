"""The options and variables that a project gives its test runner: finding them, and using them."""

import json

import pytest

from headwater_gate.base.git import Repo
from headwater_gate.environments.commit_files import CommitFiles
from headwater_gate.environments.detect import detect_tests, group_tests
from headwater_gate.models.config import TestSettings
from headwater_gate.onboarding.init import initialise
from headwater_gate.probe_files.load import load_gate
from tests.support.tools import need
from tests.support.verifying import ADD, FIX, START, Case

PYTHON = {"tests/test_a.py": "import os\nos.environ['SHOP_MODE']"}
GO = {"go.mod": "module m\n", "a_test.go": "//go:build unit && !slim\n\npackage m\n"}
RUST = {"Cargo.toml": '[package]\nname = "m"\n', "tests/a.rs": "#[test] fn a() {}"}
DJANGO = "DJANGO_SETTINGS_MODULE"


def ci(*commands, **job):
    steps = [{"run": command} for command in commands]
    return {".github/workflows/ci.yml": json.dumps({"jobs": {"test": {**job, "steps": steps}}})}


def javascript(runner, **scripts):
    manifest = {"devDependencies": {runner: "*"}, "scripts": scripts}
    return {"package.json": json.dumps(manifest), "a.test.js": "it('a', () => {})"}


FOUND = {
    "pytest keeps a plugin's options, and drops reports and selections": (
        PYTHON
        | ci(
            "pip install pytest -U",
            "uv run pytest -vv -n auto --cov shop -m 'not slow' -W error --run-slow tests \\\n"
            " --db sqlite --shard=${{ matrix.shard }} --seed ${{ github.run_id }} # --late",
        ),
        ("-W", "error", "--run-slow", "--db=sqlite"),
        {},
    ),
    "only variables that something reads": (
        PYTHON
        | ci(
            "export TZ=UTC\nSHOP_MODE=test python -m pytest",
            env={"UNREAD": "1", "FORCE_COLOR": 1, "LANG": "${{ matrix.lang }}"},
        ),
        (),
        {"SHOP_MODE": "test", "TZ": "UTC"},
    ),
    "nothing that rewrites expected output, lists tests or switches assertions off": (
        {"tests/test_a.py": "SNAPSHOTS, REGEN_GOLDEN, PYTEST_ADDOPTS, PYTHONOPTIMIZE, LD_PRELOAD"}
        | ci(
            "pytest --update-goldens --regen-all --golden=overwrite --setup-plan --db=a",
            env={"SNAPSHOTS": "overwrite", "REGEN_GOLDEN": 1, "PYTEST_ADDOPTS": "-k a"}
            | {"PYTHONOPTIMIZE": 1, "LD_PRELOAD": "lib/a.so"},
        ),
        ("--db=a",),
        {},
    ),
    "a redirection or a pattern of files is no value": (
        PYTHON | ci("pytest --slow tests/test_*.py --db > log 2>&1", env={"TZ": None}),
        ("--slow", "--db"),
        {"TZ": ""},
    ),
    "not the job that skips tests": (PYTHON | ci("pytest --skip-slow", "pytest"), (), {}),
    "not Go's short job": (GO | ci("go test -short ./...", "go test ./..."), (), {}),
    "tox": (
        PYTHON
        | {"tox.ini": "[testenv]\nsetenv =\n  TZ = UTC\ncommands = pytest --doubles {posargs}\n"},
        ("--doubles",),
        {"TZ": "UTC"},
    ),
    "a command for other tests loses": (
        PYTHON | {"docs/a.md": ""} | ci("pytest docs --pages --links", "pytest --fast"),
        ("--fast",),
        {},
    ),
    "another system's job": (PYTHON | ci("pytest --ntfs", **{"runs-on": "windows-2022"}), (), {}),
    "Django's settings on its command line": (
        PYTHON | ci("coverage run -m django test --settings=tests.settings"),
        (),
        {DJANGO: "tests.settings"},
    ),
    "Django's settings in a script": (
        PYTHON | {"runtests.py": f"os.environ['{DJANGO}'] = 'conf.test'"},
        (),
        {DJANGO: "conf.test"},
    ),
    "pytest's own Django settings stay in force": (
        PYTHON
        | {"manage.py": f"setdefault('{DJANGO}', 'live')", "pytest.ini": f"{DJANGO} = conf.test"},
        (),
        {},
    ),
    "the Go tags that the tests ask for": (
        GO | ci("go test ./...", "go test -tags slim ./...", "go test -v -tags unit -race ./..."),
        ("-tags=unit", "-race"),
        {},
    ),
    "a Makefile with variables": (
        GO
        | ci("make check")
        | {"Makefile": "T ?= unit\ncheck: lint go\ngo:\n\t@GODEBUG=x=1 go test -tags=$(T) ./...\n"},
        ("-tags=unit",),
        {"GODEBUG": "x=1"},
    ),
    "all of Cargo's features": (
        RUST | ci("cargo test --features a,b -q", "cargo +stable test --all-features -- --ignored"),
        ("--all-features",),
        {},
    ),
    "GitLab and a shell script": (
        RUST
        | {".gitlab-ci.yml": "t:\n  script: [./ci.sh]", "ci.sh": "cargo test --features 'a b'"},
        ("--features=a b",),
        {},
    ),
    "an npm script with more options from CI": (
        javascript("jest", test="cross-env TZ=UTC jest --coverage") | ci("npm test -- --runInBand"),
        ("--runInBand",),
        {"TZ": "UTC"},
    ),
    "not the config for another kind of test": (
        javascript("vitest", test="vitest --pool forks", e2e="vitest -c e2e.config.ts")
        | ci("pnpm e2e", "pnpm test"),
        ("--pool=forks",),
        {},
    ),
    "Node's flags": (
        {"a.test.js": "require('node:test')"} | ci("node --expose-gc --test a.test.js"),
        ("--expose-gc",),
        {},
    ),
}


@pytest.mark.parametrize(("files", "args", "env"), FOUND.values(), ids=FOUND)
def test_options_are_found(project, files, args, env):
    commit = project.commit(files)
    tests = [path for path in files if path in {*PYTHON, "a_test.go", "tests/a.rs", "a.test.js"}]
    found = detect_tests(Repo.find(project.root), commit, tests)
    assert (found.args, found.env) == (args, env)


@pytest.mark.parametrize(("own", "other"), [((), ()), (("--slow",), ("-race",))])
def test_a_second_language_gets_options_only_if_the_probe_has_some(project, own, other):
    commit = project.commit(PYTHON | GO | ci("go test -race ./..."))
    files = CommitFiles(Repo.find(project.root), commit)
    [settings] = group_tests(TestSettings(runner="pytest", args=own), files, ["a_test.go"])
    assert (settings.runner, settings.args) == ("go", other)


def test_init_writes_what_it_found(project):
    project.commit(PYTHON | ci("TZ=UTC SHOP_MODE=1 pytest -W 'ignore: a, b'"))
    list(initialise(Repo.find(project.root)))
    tests = load_gate(project.root).tests
    assert (tests.args, tests.env) == (("-W", "ignore: a, b"), {"SHOP_MODE": "1", "TZ": "UTC"})


def test_pytest_gets_the_options_and_keeps_its_plugin_on_the_path(project):
    conftest = (
        "import helper\n"
        "def pytest_addoption(parser): parser.addoption('--slow', action='store_true')\n"
        "def pytest_configure(config): assert config.option.slow\n"
    )
    start = START | {"conftest.py": conftest, "lib/helper.py": ""}
    tests = TestSettings(args=("--slow",), env={"PYTHONPATH": "lib"})
    assert Case(project, start, FIX, tests=tests).turned_green() == {ADD}


def test_a_crate_gets_only_the_features_that_it_has(project):
    need("cargo")
    start = {
        "Cargo.toml": '[package]\nname = "m"\nedition = "2021"\n[features]\nsums = []\n',
        "src/lib.rs": "pub const N: u8 = 1;",
    }
    test = '#[cfg(feature = "sums")] #[test] fn two() { assert_eq!(m::N, 2) }'
    fix = {"src/lib.rs": "pub const N: u8 = 2;", "tests/a.rs": test}
    case = Case(project, start, fix, tests=TestSettings(args=("--features=m/sums,other/x",)))
    assert case.turned_green() == {"tests/a.rs::two"}


def test_django_s_tests_run_in_order_though_a_plugin_would_shuffle_them(project):
    steps = "".join(
        f"    def test_{number}(self): assert next(STEP) == {number}\n" for number in range(8)
    )
    test = (
        "import itertools, calc\nfrom django.conf import settings\n"
        "from django.test import SimpleTestCase\nSTEP = itertools.count()\n"
        f"class T(SimpleTestCase):\n{steps}"
        "    def test_add(self): assert calc.add(1, 2) == settings.TOTAL\n"
    )
    start = START | {
        "requirements.txt": "Django\npytest-random-order\n",
        "pytest.ini": "[pytest]\naddopts = --random-order",
        "conf.py": "TOTAL = 3",
    }
    tests = TestSettings(env={DJANGO: "conf"})
    case = Case(project, start, FIX | {"tests/test_calc.py": test}, tests=tests)
    assert len(case.repeat(seed=None)[0].passed) == 9
