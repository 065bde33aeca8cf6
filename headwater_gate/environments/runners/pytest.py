"""pytest, and unittest suites under it."""

import json
import re
import sys
from collections import defaultdict
from importlib.resources import files
from pathlib import PurePosixPath
from types import MappingProxyType

from headwater_gate.base.paths import folder_of, inside, join, upwards
from headwater_gate.base.patterns import matcher
from headwater_gate.environments.commit_files import CommitFiles
from headwater_gate.environments.runners.doctests import DOCUMENTS, doctest_files
from headwater_gate.environments.runners.interface import (
    Invocation,
    Runner,
    TestRequest,
    TestStatuses,
    json_lines,
)
from headwater_gate.environments.toolchains import python
from headwater_gate.models.config import TestSettings
from headwater_gate.workspace.classify_paths import is_test

_PLUGIN = "headwater_gate_report"
_USUAL_NAMES = ("test_*.py", "*_test.py", "*_tests.py", "tests.py", "test.py")
_PYTEST_MODULES = {
    "pytest",
    "_pytest",
    "py",
    "pluggy",
    "iniconfig",
    "packaging",
    "pygments",
    _PLUGIN,
}
_CONFIGS = ("pytest.ini", "tox.ini", "setup.cfg", "pyproject.toml", "pytest.toml")

PYTHON_SETTINGS = (
    *("conftest.py", "pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml"),
    *("*.pth", "*.pyc", "*.dist-info/", "*.egg-info/"),
    *("sitecustomize.*", "sitecustomize/", "usercustomize.*", "usercustomize/"),
)


def shadows_python(project: CommitFiles, directory: str, path: str) -> bool:
    """Whether a new file would be imported in place of a module of Python or of pytest."""
    for root in {".", "src", directory, join(directory, "src")}:
        if not inside(path, root) or project.has(root, "__init__.py"):
            continue
        name = PurePosixPath(path).relative_to(root).parts[0].partition(".")[0]
        is_reserved = name in sys.stdlib_module_names or name in _PYTEST_MODULES
        if path.endswith((".py", ".so")) and (is_reserved or name.startswith("pytest_")):
            module = join(root, name)
            return not any(p.startswith((f"{module}/", f"{module}.")) for p in project.entries)
    return False


class Pytest(Runner):
    toolchain = python
    manifests = ("pyproject.toml", "setup.py", "setup.cfg", "requirements.txt")
    settings = PYTHON_SETTINGS
    sections = MappingProxyType(
        {
            "pyproject.toml": [("tool", "pytest"), ("tool", "pytest_env")],
            "setup.cfg": [("tool:pytest",), ("pytest",)],
            "tox.ini": [("pytest",)],
        }
    )

    def project_dir_for(self, project: CommitFiles, path: str) -> str | None:
        if not self.test_target(project, path) and path not in doctest_files(project):
            return None
        among_tests = is_test(TestSettings())
        folders = [up for up in upwards(folder_of(path)) if not among_tests(f"{up}/_")]
        for names in (("pyproject.toml", "setup.py"), self.manifests):
            if found := project.nearest(folders[0], *names):
                return found
        return "."

    def test_target(self, project: CommitFiles, path: str) -> str | None:
        if not path.endswith(".py") or path.endswith(("conftest.py", "__init__.py")):
            return None
        patterns = list(_USUAL_NAMES)
        if folder := project.nearest(folder_of(path), *_CONFIGS):
            config = "\n".join(project.text(folder, name) for name in _CONFIGS)
            if own := re.search(r"^python_files\s*=\s*(\[[^]]*|.*(?:\n[ \t]+.*)*)", config, re.M):
                patterns += (f"**/{found}" for found in re.findall(r"[\w*?./-]+", own[1]))
        return path if matcher(tuple(patterns))(path) else None

    def inline_targets(self, project: CommitFiles) -> set[str]:
        return set(doctest_files(project))

    def invoke(self, request: TestRequest) -> Invocation:
        plugin = files(__package__).joinpath("pytest_plugin.py").read_bytes()
        (request.host_folder / f"{_PLUGIN}.py").write_bytes(plugin)
        wanted = None if request.functions is None else sorted(request.functions)
        asked = {"tree": request.tree, "report": request.report, "seed": request.seed}
        asked["control"] = request.control
        (request.host_folder / "request.json").write_text(
            json.dumps(asked | {"functions": wanted}), "utf-8"
        )
        options = f"-p {_PLUGIN} --continue-on-collection-errors --maxfail=0"
        arguments = [*request.args, *options.split(), "-q", "--tb=native"]
        if request.inline and not doctest_files(request.project).isdisjoint(request.targets):
            arguments += ["--doctest-modules", *(f"--doctest-glob=*{end}" for end in DOCUMENTS)]
        arguments += request.files
        path = filter(None, [request.folder, request.env.get("PYTHONPATH")])
        return Invocation(["pytest"], arguments, {"PYTHONPATH": ":".join(path)})

    def read(self, report: bytes, request: TestRequest) -> TestStatuses:
        outcomes = defaultdict(set)
        for line in json_lines(report):
            if isinstance(test := line.get("id"), str):
                outcomes[test].add(str(line.get("outcome")))
        for test, seen in outcomes.items():
            if "done" not in seen or seen - {"started", "passed", "skipped", "done"}:
                yield test, "failed"
            elif "passed" in seen and "skipped" not in seen:
                yield test, "passed"
            else:
                yield test, "skipped"

    def function(self, test: str) -> str:
        file, _, name = test.partition("::")
        return f"{file}::{name.partition('[')[0]}"

    def loads_as_its_own(self, project: CommitFiles, directory: str, path: str) -> bool:
        return shadows_python(project, directory, path)
