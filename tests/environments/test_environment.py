import os
import signal
import subprocess
import sys
from contextlib import ExitStack

import pytest
from uv import find_uv_bin

from headwater_gate.base.errors import CannotJudge
from headwater_gate.environments import cache
from headwater_gate.environments.environment import environment_for
from headwater_gate.environments.toolchains.registries import pass_on_registries
from headwater_gate.models.probe import ProbeSettings
from tests.support.repos import Project
from tests.support.verifying import ADD, BROKEN, FIX, FIXED, NEW_TEST, OLD_TEST, START, Case

PACKAGED = """
[build-system]
requires = ["hatchling", "hatch-vcs"]
build-backend = "hatchling.build"
[project]
name = "calc"
dynamic = ["version"]
scripts = {calc = "calc:main"}
[tool.hatch]
version.source = "vcs"
build.hooks.vcs.version-file = "src/calc/_version.py"
"""
MAIN = "from ._version import version\ndef main():\n    print(add(1, 2), version)\n"
THROUGH_SCRIPT = """
import subprocess
def test_script():
    assert subprocess.check_output("calc", cwd="/", text=True).startswith("3 1.2")
"""


@pytest.mark.parametrize("sandbox", ["bubblewrap", "none"])
def test_the_code_loads_from_the_trials_tree_with_its_generated_files(project, sandbox):
    project.commit()
    project.git("tag", "v1.2")
    start = {"pyproject.toml": PACKAGED, "src/calc/__init__.py": BROKEN + MAIN}
    fix = {"src/calc/__init__.py": FIXED + MAIN, "tests/test_script.py": THROUGH_SCRIPT}
    case = Case(project, start | {"tests/test_calc.py": OLD_TEST}, fix, sandbox=sandbox)
    assert case.turned_green() == {"tests/test_script.py::test_script"}
    with case.agents_shell() as shell:
        for command in ("pytest", "python -m pytest", "uv sync && uv run pytest"):
            assert "1 passed" in shell(command).output


def test_trials_cannot_alter_the_environment_and_commits_share_it(project):
    first = Case(project)
    with first.agents_shell() as shell:
        done = shell("python -c 'import pytest; open(pytest.__file__, \"a\")'")
        assert "Read-only file system" in done.output
    second = Case(project, START | {"calc.py": BROKEN + "# Later."})
    assert first.verifier.environment.digest == second.verifier.environment.digest


def test_a_released_copy_of_the_project_is_taken_out(project):
    start = {"src/six.py": BROKEN, "requirements.txt": "six"}
    fix = {"src/six.py": FIXED, "tests/test_calc.py": NEW_TEST.replace("calc", "six")}
    case = Case(project, start, fix)
    assert case.turned_green() == {ADD}
    with case.agents_shell() as shell:
        assert shell("find $(head -1 ~/.venv/lib/*/*/0-shared.pth) -name 'six.*'").output == ""


def test_an_old_tree_gets_its_own_days_releases_and_what_the_fix_adds(project, monkeypatch):
    monkeypatch.setenv("GIT_COMMITTER_DATE", "2023-11-15T12:00:00Z")
    uses = "import idna\nassert idna.__version__ == '3.4'\n"
    start = START | {"requirements.txt": "six", "calc.py": BROKEN + "import six"}
    case = Case(project, start, FIX | {"requirements.txt": "idna", "calc.py": FIXED + uses})
    assert case.turned_green() == {ADD}


def test_a_uv_workspace_is_installed_from_its_lock(project):
    root = """
[project]
name = "top"
version = "1"
requires-python = ">=3.11"
[dependency-groups]
test = ["pytest", "idna==3.7"]
testing = ["idna==3.6"]
[tool.uv]
workspace.members = ["parts/*"]
conflicts = [[{group = "test"}, {group = "testing"}]]
"""
    member = '[project]\nname = "calc"\nversion = "1"\ndescription = ""\n'
    member += '[build-system]\nrequires = ["flit_core"]\nbuild-backend = "flit_core.buildapi"\n'
    code = "parts/calc/src/calc/__init__.py"
    project.write({"pyproject.toml": root, "parts/calc/pyproject.toml": member, code: BROKEN})
    subprocess.run(
        [find_uv_bin(), "lock", "-q", "-p", sys.executable], cwd=project.root, check=True
    )
    test = NEW_TEST + "import idna\nassert idna.__version__ == '3.7'"
    assert Case(project, {}, {code: FIXED, "tests/test_calc.py": test}).turned_green() == {ADD}


def test_a_setup_of_the_users_gets_no_keys_and_cannot_leave_a_copy(project, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "dummy")
    script = "from setuptools import setup\nsetup(name='calc', py_modules=['calc'], "
    start = {"setup.py": script + "package_dir={'': 'lib'})", "lib/calc.py": BROKEN}
    fix = {"lib/calc.py": FIXED, "tests/test_calc.py": NEW_TEST}
    setup = 'test -z "$ANTHROPIC_API_KEY" && uv pip install .'
    assert Case(project, start, fix, tests={"setup": setup}).turned_green() == {ADD}


def test_a_failed_setup_says_what_failed(project):
    case = Case(project, tests={"runner": "junit", "command": "true", "setup": "echo sorry; false"})
    with pytest.raises(CannotJudge, match=r"(?s)setup-failed.*sorry.*tests\.setup"):
        _ = case.verifier.environment
    assert case.verdict(case.red()) == "refused"


def test_probes_of_other_types_get_an_environment_where_there_is_a_project(project, tmp_path):
    probe = ProbeSettings(version=1, expect={"form": "opened", "paths": ["calc.py"]})
    python = Case(project)
    prose = Case(Project(tmp_path / "prose"), {"a.md": ""}, {"tests/a.md": ""})
    assert environment_for(python.repo, python.gate, probe, python.sandbox, tmp_path)
    assert not environment_for(prose.repo, prose.gate, probe, prose.sandbox, tmp_path)
    assert prose.red().fault.code == "no-runner"


BUILDER = """
import contextlib, sys
from headwater_gate.environments import cache

def build(folder):
    (folder / sys.argv[1]).touch()
    print("building", flush=True)
    sys.stdin.read()

print(*sorted(p.name for p in cache.get_or_build("entry", build, contextlib.ExitStack()).iterdir()))
"""


def builder(name):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    return subprocess.Popen([sys.executable, "-c", BUILDER, name], text=True, **pipes)


@pytest.mark.parametrize("killed", [False, True])
def test_two_processes_build_once_and_a_killed_build_is_done_again(tmp_path, monkeypatch, killed):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    first = builder("first")
    assert first.stdout.readline() == "building\n"
    second = builder("second")
    if killed:
        first.send_signal(signal.SIGKILL)
    first.communicate()
    assert second.communicate()[0] == ("building\nsecond\n" if killed else "first\n")


def test_the_least_recently_used_go_first_and_none_in_use(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(cache, "LARGEST_CACHE", 350)

    def use(name, held):
        return cache.get_or_build(
            name, lambda folder: (folder / "file").write_bytes(bytes(100)), held
        )

    with ExitStack() as in_use:
        folders = {"held": use("held", in_use)}
        for age, name in enumerate(("again", "old", "again", "new")):
            with ExitStack() as held:
                folders[name] = use(name, held)
                if name != "new":
                    os.utime(folders[name].with_name("lock"), (age + 1, age + 1))
                os.utime(folders["held"].with_name("lock"), (0, 0))
        assert {name for name, folder in folders.items() if folder.exists()} == {
            "held",
            "again",
            "new",
        }


def test_poetrys_lock_pins_the_versions(project):
    start = START | {
        "pyproject.toml": "[tool.poetry]\npackage-mode = false\ndependencies.idna = '^3'",
        "poetry.lock": "[[package]]\nname = 'idna'\nversion = '3.3'",
    }
    with Case(project, start).agents_shell() as shell:
        assert "1 passed" in shell("poetry install && poetry run pytest").output
        assert shell("python -c 'import idna; print(idna.__version__)'").output == "3.3\n"


def test_a_python_that_is_not_installed_is_named(project):
    case = Case(project, START | {"pyproject.toml": "[project]\nrequires-python = '>=3.99'"})
    assert "uv python install '>=3.99'" in case.red().fault.cause


def test_installers_get_the_users_registries_without_their_tokens(tmp_path, monkeypatch):
    user, home = tmp_path / "user", tmp_path / "home"
    user.mkdir()
    home.mkdir()
    npmrc = "\ufeffregistry=https://npm.example.test\r\n//npm.example.test/:_authToken=dummy\r\n"
    (user / ".npmrc").write_text(npmrc, "utf-8")
    monkeypatch.setenv("HOME", str(user))
    monkeypatch.setenv("PIP_INDEX_URL", "https://pypi.example.test")
    monkeypatch.setenv("UV_PUBLISH_TOKEN", "dummy")
    monkeypatch.delenv("UV_INDEX_URL", raising=False)
    env = pass_on_registries(home)
    assert env["UV_INDEX_URL"] == "https://pypi.example.test"
    assert "dummy" not in env.values()
    assert (home / ".npmrc").read_text("utf-8") == "registry=https://npm.example.test"
