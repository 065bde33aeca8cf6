"""The environment must not fail a right change, or pass a wrong one."""

import json
import os
import shutil
import subprocess
from types import SimpleNamespace

import pytest
from uv import find_uv_bin

from headwater_gate.base.git import Repo
from headwater_gate.environments.commit_files import CommitFiles as Commit
from headwater_gate.environments.toolchains import python
from headwater_gate.environments.toolchains.go_dropped import keep_dropped
from headwater_gate.environments.toolchains.node_dropped import add_dropped
from headwater_gate.grade.grader import grade_transcript
from headwater_gate.models.transcript import Transcript
from headwater_gate.shell.started import commands_in
from headwater_gate.verify.missing import missing_packages
from tests.support.repos import Project
from tests.support.tools import need
from tests.support.verifying import ADD, BROKEN, FIX, FIXED, NEW_TEST, START, Case, change

EXTENSION = """#include <Python.h>
#include "sign.h"
static PyObject *add(PyObject *self, PyObject *args) {
    long a, b;
    return PyArg_ParseTuple(args, "ll", &a, &b) ? PyLong_FromLong(a + SIGN * b) : NULL;
}
static PyMethodDef methods[] = {{"add", add, METH_VARARGS, ""}, {NULL}};
static struct PyModuleDef module = {PyModuleDef_HEAD_INIT, "_calc", "", -1, methods};
PyMODINIT_FUNC PyInit__calc(void) { return PyModule_Create(&module); }
"""
SETUP = """from setuptools import Extension, setup
setup(name="calc", version="1", py_modules=["calc"], ext_modules=[%s])
"""
WITH_EXTENSION = {
    "setup.py": SETUP % "Extension('_calc', ['native/calc.c'])",
    "native/calc.c": EXTENSION,
    "native/sign.h": "#define SIGN -1\n",
    "calc.py": BROKEN + "try:\n    from _calc import add\nexcept ImportError:\n    pass\n",
}
RIGHT_SIGN = {"native/sign.h": "#define SIGN 1\n"}


def test_an_extension_is_compiled_from_the_changed_source(project):
    need("cc")
    fix = RIGHT_SIGN | {"tests/test_calc.py": NEW_TEST}
    case = Case(project, START | WITH_EXTENSION, fix, [ADD])
    assert case.turned_green() == {ADD}
    wrecked = case.attempt({"calc.py": FIXED, "native/sign.h": "#error wrecked\n"})
    assert case.verdict(wrecked) == "fail" and "#error wrecked" in wrecked.output


def test_an_extension_that_the_change_adds_is_compiled(project):
    need("cc")
    fix = WITH_EXTENSION | RIGHT_SIGN | {"tests/test_calc.py": NEW_TEST}
    case = Case(project, START | {"setup.py": SETUP % ""}, fix, sandbox="none")
    assert case.turned_green() == {ADD}


def test_a_build_that_works_only_during_the_install_fails_no_change(project):
    need("cc")
    setup = "import os\nos.environ['UV_LINK_MODE']\n" + WITH_EXTENSION["setup.py"]
    case = Case(project, START | WITH_EXTENSION | {"setup.py": setup}, FIX, [ADD])
    assert case.verdict(case.attempt({"calc.py": FIXED, "notes.txt": ""})) == "pass"
    assert case.attempt(RIGHT_SIGN).fault.code == "cannot-rebuild"


def test_a_python_package_stays_where_the_setup_would_remove_it(project):
    start = START | {"requirements.txt": "six\nidna", "calc.py": BROKEN + "import six"}
    tests = {"setup": "uv pip sync requirements.txt"}
    case = Case(project, start, FIX | {"requirements.txt": "idna"}, [ADD], tests=tests)
    assert case.verdict(case.attempt({"calc.py": FIXED + "import six"})) == "pass"


def test_a_node_package_that_the_real_fix_replaced_stays_with_its_dependencies(project):
    need("npm")
    test = "require('node:test')('odd', () => require('node:assert').ok(require('..').odd(3)));\n"
    start = {
        "package.json": json.dumps({"dependencies": {"is-odd": "3.0.1"}}),
        "index.js": "exports.odd = (n) => !require('is-odd')(n);\n",
    }
    fix = {
        "package.json": json.dumps({"dependencies": {"is-number": "7.0.0"}}),
        "index.js": "exports.odd = (n) => require('is-number')(n) && n % 2 == 1;\n",
        "test/odd.test.js": test,
    }
    case = Case(project, start, fix)
    [target] = case.turned_green()
    assert target in case.attempt({"index.js": "exports.odd = require('is-odd');\n"}).tests.passed
    with case.agents_shell() as shell:
        version = (
            "node -p \"require(require.resolve('is-number/package.json', {paths: [%s]})).version\""
        )
        assert shell(version % "'.'").output == "7.0.0\n"
        assert shell(version % "require.resolve('is-odd')").output == "6.0.0\n"


def test_a_dropped_node_package_wins_over_another_release_and_links_still_lead_home(tmp_path):
    earlier, tree = Project(tmp_path / "earlier"), Project(tmp_path / "tree")
    earlier.write({"node_modules/@s/a/package.json": '{"version": "2"}'})
    (earlier.root / "node_modules/own").symlink_to("../packages/own")
    tree.write({"node_modules/@s/a/package.json": '{"version": "1"}', "node_modules/b/b.js": ""})
    tree.write({"packages/own/own.js": ""})
    add_dropped(earlier.root, ["node_modules"], tree.root, "node_modules", [(".", "@s/a")])
    modules = tree.root / "node_modules"
    assert "2" in (modules / "@s/a/package.json").read_text()
    assert "1" in (modules / "b/node_modules/@s/a/package.json").read_text()
    assert (modules / "own/own.js").exists()


@pytest.mark.parametrize("vendored", [False, True])
def test_a_go_module_that_the_real_fix_dropped_stays(project, vendored):
    need("go")
    bare = "module example.com/calc\n\ngo 1.21\n"
    needs = "require (\n\texample.com/sum v1.0.0\n)\n\nreplace example.com/sum => ./sum\n"
    source = 'package calc\n\nimport "example.com/sum"\n\nfunc Add(a, b int) int { return %s }\n'
    library = "package sum\n\nfunc Of(a, b int) int { return a + b }\n"
    vendor = {
        "vendor/example.com/sum/sum.go": library,
        "vendor/modules.txt": "# example.com/sum v1.0.0 => ./sum\n## explicit\nexample.com/sum\n"
        "# example.com/sum => ./sum\n",
    }
    start = {"go.mod": bare + needs, "calc.go": source % "sum.Of(a, -b)"}
    start |= {"sum/go.mod": "module example.com/sum\n", "sum/sum.go": library}
    fix = {
        "go.mod": bare,
        "calc.go": "package calc\n\nfunc Add(a, b int) int { return a + b }\n",
    }
    if vendored:
        start, fix = start | vendor, fix | dict.fromkeys(vendor)
    commits = [Commit(Repo.find(project.root), project.commit(files)) for files in (start, fix)]
    context = SimpleNamespace(start=commits[0], real_fix=commits[1])
    keep_dropped(context, project.root)
    assert not project.git("status", "--short"), "the real fix needs nothing put back"
    project.write({"calc.go": source % "sum.Of(a, b)"})
    keep_dropped(context, project.root)
    # Listing resolves every import and checks the vendor folder, and compiles nothing.
    env = os.environ | {"GOPROXY": "off"}
    listed = subprocess.check_output(["go", "list", "-deps"], cwd=project.root, env=env, text=True)
    assert listed.split() == ["example.com/sum", "example.com/calc"]


def test_a_crate_that_the_real_fix_dropped_from_the_workspace_stays(project):
    need("cargo")
    package = '[package]\nname = "%s"\nversion = "0.1.0"\nedition = "2021"\n'
    bare = package % "calc" + "[workspace]\n"
    needs = '[workspace.dependencies]\nsum.path = "sum"\n[dependencies]\nsum.workspace = true\n'
    source = "pub fn add(a: i32, b: i32) -> i32 { %s }\n"
    start = {"Cargo.toml": bare + needs, "src/lib.rs": source % "sum::add(a, -b)"}
    start |= {"sum/Cargo.toml": package % "sum", "sum/src/lib.rs": source % "a + b"}
    test = "#[test]\nfn adds() { assert_eq!(calc::add(1, 2), 3); }\n"
    fix = {"Cargo.toml": bare, "src/lib.rs": source % "a + b", "tests/add.rs": test}
    done = Case(project, start, fix).attempt({"src/lib.rs": source % "sum::add(a, b)"})
    assert "tests/add.rs::adds" in done.tests.passed, done.output


def test_a_check_sees_the_change_in_git_and_nothing_else(project):
    tests = {"runner": "junit", "command": "true", "setup": "touch 'made [by] setup'"}
    checks = {
        "seen": {"command": "git diff --name-status; git status -s; git log --oneline; false"}
    }
    start = START | {".gitignore": "*.log\n", "old.py": "old"}
    case = Case(project, start, tests=tests, checks=checks)
    files = {"calc.py": FIXED, "new*.py": "new", "kept.log": "log", "old.py": None, "AGENTS.md": ""}
    *lines, commit = case.verifier.required_checks.against(change(files))["seen"].splitlines()
    expected = [["M", "calc.py"], ["A", "kept.log"], ["A", "new*.py"], ["D", "old.py"]]
    assert [line.split() for line in lines] == expected * 2
    assert commit.endswith(" Start")


@pytest.mark.parametrize(
    "line",
    [
        "cd src && mylint .",
        "! git diff | mylint",
        "A=1 env -u B timeout -s KILL 5 mylint",
        "git ls-files | xargs -I {} mylint {}",
        "find . -name '*.py' -exec mylint {} +",
        'for f in a b; do test -z "$(mylint $f)"; done',
        "bash -ec '(cd src; mylint)'",
    ],
)
def test_a_program_is_found_wherever_it_stands_in_a_command(line):
    assert "mylint" in [command[0] for command in commands_in(("sh", "-c", line))]


def test_a_check_finds_a_program_behind_cd(project, tmp_path, monkeypatch):
    (tmp_path / "tools").mkdir()
    (tmp_path / "tools/mylint").write_text("#!/bin/sh\nls\nexit 1\n")
    (tmp_path / "tools/mylint").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path / 'tools'}:{os.environ['PATH']}")
    case = Case(project, checks={"lint": {"command": "cd tests && mylint"}})
    assert case.verifier.required_checks.against({}) == {"lint": "test_calc.py\n"}


def test_an_environment_outlives_the_installation_that_built_it(project, tmp_path, monkeypatch):
    # A comment of its own keeps other tests from having built this environment already.
    start = START | {"setup.py": SETUP % "" + f"# {tmp_path}\n"}
    with monkeypatch.context() as earlier:
        uv = shutil.copy(find_uv_bin(), tmp_path / "uv")
        earlier.setattr(python, "find_uv_bin", lambda: uv)
        digest = Case(project, start).verifier.environment.digest
        uv.unlink()
    later = Case(project, start | {"calc.py": BROKEN + "# Later."})
    assert later.verifier.environment.digest == digest
    assert later.turned_green() == {ADD}


@pytest.mark.parametrize(
    ("output", "named"),
    [
        ("E   ModuleNotFoundError: No module named 'yaml'", ("yaml",)),
        ("No module named 'calc'\nNo module named 'os.other'", ()),
        ("Error: Cannot find module '@scope/pad/left'", ("@scope/pad",)),
        ("Cannot find package 'chalk' imported from /workspace/a.js", ("chalk",)),
        ("Cannot find module './helper'", ()),
        ("a.go:3:8: no required module provides package example.com/x; to add", ("example.com/x",)),
        ("cannot find module providing package example.com/y: lookup", ("example.com/y",)),
        ("error: no matching package named `itoa` found", ("itoa",)),
    ],
)
def test_missing_packages_are_told_from_the_projects_own_modules(output, named):
    assert missing_packages(output, ["src/calc.py"]) == named


def test_a_failure_for_want_of_a_package_names_it(project):
    case = Case(project, targets=[ADD])
    done = case.attempt({"calc.py": FIXED + "import numpy"})
    verdict = grade_transcript(Transcript(tests=done.tests), case.probe)
    assert verdict.verdict == "fail" and verdict.reason.endswith("cannot download it: numpy")
