from pathlib import Path

import pytest

from headwater_gate.base.git import Repo
from headwater_gate.environments.commit_files import CommitFiles
from headwater_gate.environments.detect import describe_setup, detect_tests
from headwater_gate.environments.toolchains.python_installs import Interpreter, distance_from
from headwater_gate.models import config
from headwater_gate.workspace.classify_paths import split_paths

TESTS = [
    "Tests/data/a.txt",
    "pkg/a_test.go",
    "pkg/testdata/in.go",
    "src/__snapshots__/a.test.ts.snap",
    "src/a.spec.tsx",
    "src/conftest.py",
    "tests/README.md",
    "tests/snapshots/latest.json",
]
SOURCES = ["contest/a.py", "src/latest.py", "src/pkg/testing.py", "src/pkg/testing/a.py"]
OTHER = [".github/ci.yml", "CHANGES.md", "docs/conf.py", "pyproject.toml", "uv.lock"]


def test_paths_are_split_by_whole_parts():
    assert split_paths(OTHER + SOURCES + TESTS, config.TestSettings()) == (TESTS, SOURCES, OTHER)


def test_the_users_patterns_have_the_last_word():
    own = config.TestSettings(paths=("checks/", "!web/test/", "!prompts/*.md"))
    paths = ["checks/a.py", "prompts/a.md", "tests/a.py", "web/test/client.py"]
    assert split_paths(paths, own) == (paths[::2], paths[1::2], [])


MONOREPO = {
    "api/pyproject.toml": "",
    "api/tests/requirements.txt": "",
    "api/tests/test_a.py": "",
    "api/tests/test_b.py": "",
    "engine/Cargo.toml": "[workspace]",
    "engine/core/Cargo.toml": "",
    "engine/core/tests/a.rs": "",
    "svc/go.mod": "module m",
    "svc/a/a_test.go": "",
    "package.json": '\ufeff{"devDependencies": {"vitest": "3"}}\r\n',
    "ui/package.json": "{}",
    "ui/a.test.ts": "",
    "old/package.json": '{"scripts": {"test": "jest"}}',
    "old/a.test.js": "",
    "old/own.test.js": "import 'node:test'",
    "broken/package.json": "{",
    "broken/a.test.js": "",
}


def test_the_nearest_manifest_decides(project):
    repo, commit = Repo.find(project.root), project.commit(MONOREPO)
    wanted = {
        (): ("pytest", "api"),
        ("api/tests/test_a.py",): ("pytest", "api"),
        ("engine/core/tests/a.rs",): ("cargo", "engine"),
        ("svc/a/a_test.go",): ("go", "svc"),
        ("svc/a/testdata/in.txt",): ("go", "svc"),
        ("ui/a.test.ts",): ("vitest", "."),
        ("old/a.test.js",): ("jest", "old"),
        ("old/own.test.js",): ("node", "old"),
        ("broken/a.test.js",): ("vitest", "."),
    }
    found = {files: detect_tests(repo, commit, files) for files in wanted}
    assert {files: (s.runner, s.directory) for files, s in found.items()} == wanted


def test_tests_of_an_unknown_kind_are_not_given_a_neighbours_runner(project):
    files = {"tests/test_a.py": "", "web/package.json": "{}", "web/a.test.js": ""}
    assert detect_tests(Repo.find(project.root), project.commit(files), ["web/a.test.js"]) is None


def workflow(*commands):
    steps = "".join(f"    - run: {command}\n" for command in commands)
    return {".github/workflows/ci.yml": f"jobs:\n  test:\n    steps:\n{steps}"}


EXTRAS = "[project]\nname = 'a'\n[project.optional-dependencies]\ncpu = []\ngpu = []\n"
POETRY = "[build-system]\n[tool.poetry.group.dev.dependencies]\nmock = '^4'\n"


@pytest.mark.parametrize(
    ("files", "step"),
    [
        ({}, "nothing to install"),
        ({"pyproject.toml": "[tool]\nuv = 'yes'\npoetry = 1"}, "nothing to install"),
        ({"pyproject.toml": "[tool.uv]\nconflicts = [1, ['a']]"}, "nothing to install"),
        ({"requirements-dev.txt": ""}, "uv pip install -r requirements-dev.txt --exclude-newer"),
        ({"setup.py": "extras_require={'test': []}"}, "uv pip install -e '.[test]' --exclude"),
        ({"tox.ini": "[testenv]\r\ndeps =\r\n  mock>=2\r\n"}, "uv pip install 'mock>=2' --exclude"),
        (workflow("pip install -U pip six", "pytest"), "uv pip install six --exclude"),
        (workflow("pip install sphinx", "make html"), "nothing to install"),
        (
            {"pyproject.toml": POETRY, "poetry.lock": "[[package]]\nname='mock'\nversion='4.0'"},
            "uv pip install -e . mock -c - ",
        ),
        (
            {
                "pyproject.toml": EXTRAS
                + "[tool.uv]\nconflicts = [[{extra='cpu'}, {extra='gpu'}]]",
                "uv.lock": "",
                **workflow("uv sync --all-extras", "uv run pytest"),
            },
            "uv sync --frozen --inexact --all-packages --extra=cpu\n",
        ),
    ],
)
def test_the_install_step_comes_from_manifests_and_ci(project, files, step):
    repo, commit = Repo.find(project.root), project.commit(files | {"tests/test_a.py": ""})
    assert f"{describe_setup(repo, commit, detect_tests(repo, commit))}\n".startswith(step)


@pytest.mark.parametrize("pin", [".python-version", ".python-version-default"])
def test_the_python_nearest_to_the_pin_is_preferred(project, pin):
    installed = [Interpreter(Path("python"), version) for version in ("3.8.0", "3.80.0", "3.99.0")]
    found = CommitFiles(Repo.find(project.root), project.commit({pin: "3.82\n"}))
    assert min(installed, key=distance_from(found, ".")).version == "3.80.0"
