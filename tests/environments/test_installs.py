"""What is installed, by which tools, and what a failed install says."""

import pytest

from headwater_gate.base.git import Repo
from headwater_gate.environments.commit_files import CommitFiles
from headwater_gate.environments.errors import InstallFailed
from headwater_gate.environments.toolchains.commands import only_installs
from headwater_gate.environments.toolchains.node_versions import node_for
from headwater_gate.models.config import TestSettings
from tests.support.tools import need
from tests.support.verifying import Case

PYPROJECT = """[project]
name = "calc"
version = "1"
[build-system]
requires = ["flit_core<4"]
build-backend = "flit_core.buildapi"
"""


def test_entry_points_come_from_the_manifest_of_the_change(project):
    start = {"pyproject.toml": PYPROJECT.replace("[build", 'description = ""\n[build')}
    start["calc.py"] = "def main(): print(3)\n"
    manifest = start["pyproject.toml"] + '[project.scripts]\nadd = "calc:main"\n'
    test = (
        "import subprocess\nfrom importlib.metadata import entry_points\n"
        "def test_command(): assert subprocess.check_output('add') == b'3\\n'\n"
        "def test_plugin(): assert entry_points(group='calc')\n"
    )
    plugin = '[project.entry-points.calc]\none = "calc"\n'
    case = Case(project, start, {"pyproject.toml": manifest + plugin, "tests/test_a.py": test})
    assert len(case.turned_green()) == 2
    assert case.attempt({"pyproject.toml": manifest}).tests.passed == {
        "tests/test_a.py::test_command"
    }


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("cd web && npm ci", True),
        (("uv", "pip", "install", "-e", "."), True),
        ("go mod download; go install example.test/lint@v1", True),
        ("go install ./cmd/x", False),
        ("npm ci && npx prisma generate", False),
        ("make deps", False),
    ],
)
def test_only_plain_installs_are_known_to_build_nothing(command, expected):
    assert only_installs(command) == expected


def test_what_setup_builds_from_one_commit_never_serves_another(project):
    need("npm")
    tests = TestSettings(runner="node", setup="mkdir node_modules && cp n.js node_modules/made.js")
    for number in (1, 2):
        start = {"package.json": "{}", "n.js": f"module.exports = {number}"}
        case = Case(project, start, {"a.test.js": f"// {number}"}, tests=tests)
        with case.agents_shell() as shell:
            assert shell("node -p 'require(`made`) + ``'").output.strip() == str(number)


@pytest.mark.parametrize(
    ("files", "chosen", "missing"),
    [
        ({".nvmrc": "v98.1\r\n"}, "v98.2.0", None),
        ({".tool-versions": "python 3.12\nnodejs 99.0.0\n"}, "v99.0.0", None),
        ({"package.json": '{"engines": {"node": "^98.1 || >=99"}}'}, "v99.0.0", None),
        ({"package.json": '{"engines": {"node": ">=8"}}', ".nvmrc": "lts/*"}, None, None),
        ({".node-version": "97"}, None, ".node-version asks for Node 97, but only"),
    ],
)
def test_the_pinned_node_is_used_or_said_to_be_missing(
    project, tmp_path, monkeypatch, files, chosen, missing
):
    need("node")
    monkeypatch.setenv("NVM_DIR", str(tmp_path))
    for version in ("v98.2.0", "v99.0.0"):
        program = tmp_path / "versions/node" / version / "bin/node"
        program.parent.mkdir(parents=True)
        program.write_text(f"#!/bin/sh\necho {version}\n")
        program.chmod(0o755)
    node = node_for(CommitFiles(Repo.find(project.root), project.commit(files)), ".")
    assert node.program.parts[-3] == chosen if chosen else tmp_path not in node.program.parents
    assert node.missing.startswith(missing) if missing else not node.missing


@pytest.mark.parametrize(
    ("last_output", "missing", "advice"),
    [
        ("no such version", [], "lock file does not match"),
        ("getaddrinfo ENOTFOUND", [], "check the network"),
        ("no such version", ["Node 99 is missing"], "install the version"),
    ],
)
def test_a_failed_install_shows_the_last_attempt_and_the_right_advice(last_output, missing, advice):
    error = InstallFailed([("a", "ERR_PNPM_OUTDATED_LOCKFILE"), ("b", last_output)], missing)
    assert "OUTDATED" in error.cause
    assert last_output in error.cause
    assert advice in error.fix
