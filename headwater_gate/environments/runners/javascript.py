"""What the runners of JavaScript and TypeScript share."""

import posixpath
import re
import shlex
from collections.abc import Sequence
from types import MappingProxyType
from typing import Any

from headwater_gate.base.paths import folder_of, join, upwards
from headwater_gate.base.patterns import matcher
from headwater_gate.environments.commit_files import CommitFiles, dig, table
from headwater_gate.environments.runners.interface import (
    Runner,
    TestRequest,
    TestStatus,
    TestStatuses,
    json_object,
    status_of,
)
from headwater_gate.environments.toolchains import node

MANIFEST = "package.json"
SETTINGS = (
    *("node_modules/", ".npmrc", ".env", ".env.test*", ".swcrc", ".babelrc*", "babel.config.*"),
    *("tsconfig*.json", "setupTests.*", "test-setup.*", "*.setup.[jt]s", "*.setup.[cm][jt]s"),
)
_SCRIPT = re.compile(r"\.[cm]?[jt]sx?$")
_NAMED_AS_TEST = re.compile(r"([._-](test|spec)|(^|/)test)\.\w+$")
_DEFINES_TESTS = re.compile(r"^\s*(await )?(describe|it|test|suite)(\.\w+)*\(", re.MULTILINE)
_DATA = ("fixtures/", "__fixtures__/", "__mocks__/", "node_modules/", "*.d.ts", "*.test-d.ts")
_SETUP = re.compile(r"(?:setupFiles\w*|globalSetup|testEnvironment)\W?\s*:\s*(\[[^]]*|\S+)")
_ALIAS_TO_SOURCE = r"\b(?:alias|moduleNameMapper)\b[^}\]]*?%s.*\bsrc\b"
_OUTPUTS = ("dist", "build", "lib", "out", "esm", "cjs")


class JavaScript(Runner):
    toolchain = node
    manifests = (MANIFEST,)
    sections = MappingProxyType({MANIFEST: [("scripts",), ("jest",), ("vitest",), ("babel",)]})
    program: str

    def project_dir_for(self, project: CommitFiles, path: str) -> str | None:
        """The nearest package that names this runner."""
        if not self.test_target(project, path) or "node:test" in project.text(path):
            return None
        for folder in upwards(folder_of(path)):
            manifest = project.manifest(folder, MANIFEST)
            listed = [*dig(manifest, "devDependencies"), *dig(manifest, "dependencies")]
            if self.program in listed or script_with(project, folder, self.program):
                return folder
        return None

    def test_target(self, project: CommitFiles, path: str) -> str | None:
        if not _SCRIPT.search(path) or matcher(_DATA)(path):
            return None
        is_target = _NAMED_AS_TEST.search(path) or _DEFINES_TESTS.search(project.text(path))
        return path if is_target else None

    def read(self, report: bytes, request: TestRequest) -> TestStatuses:
        """Jest's JSON report, which vitest writes too."""
        for file in _objects(json_object(report).get("testResults")):
            target = str(file.get("name")).removeprefix(f"{request.tree}/")
            cases = _objects(file.get("assertionResults"))
            # A failed `afterAll` shows only on the file.
            a_case_failed = any(case.get("status") == "failed" for case in cases)
            teardown_failed = file.get("status") == "failed" and not a_case_failed
            for case in cases:
                status = "failed" if teardown_failed else _status(case)
                yield f"{target}::{_title(case)}", status

    def options_for_controls(self, request: TestRequest) -> list[str]:
        """Options that keep a name filter in the project's config from leaving the controls out."""
        filters = "testNamePattern" in _configs(request.project, request.directory)
        return ["--testNamePattern=."] if request.control and filters else []

    def loads_as_its_own(self, project: CommitFiles, directory: str, path: str) -> bool:
        stem = re.escape(posixpath.splitext(posixpath.relpath(path, directory))[0])
        configs = _configs(project, directory)
        return any(re.search(rf"""[/'"]{stem}[.'"]""", named) for named in _SETUP.findall(configs))

    def build(self, project: CommitFiles, directory: str, targets: Sequence[str]) -> str | None:
        """A build step, but only where tests need output that git lacks, as builds are slow."""
        package = directory
        if targets:
            package = project.nearest(folder_of(targets[0]), MANIFEST) or directory
        manager = node.manager_of(project, directory)
        if _depends_on_built_sibling(project, package):
            root = posixpath.relpath(node.root_of(project, directory), directory)
            step = "pnpm -r run build" if manager == "pnpm" else "npm run build -ws --if-present"
            return f"cd {shlex.quote(root)} && {step}"
        scripts = table(project.manifest(package, MANIFEST), "scripts")
        script = next((name for name in ("build", "compile") if name in scripts), None)
        if not script:
            return None
        before_runner = str(scripts.get("test")).partition(self.program)[0]
        runs_before_tests = script in f"{scripts.get('pretest')} {before_runner}"
        if runs_before_tests or _tests_import_output(project, directory, package, targets):
            where = shlex.quote(posixpath.relpath(package, directory))
            return f"cd {where} && {manager} run {script}"
        return None


def _depends_on_built_sibling(project: CommitFiles, package: str) -> bool:
    """Whether a package needs another one of the repository that must be built first."""
    manifest, folders = project.manifest(package, MANIFEST), node.own_packages(project)
    needed = {*dig(manifest, "dependencies"), *dig(manifest, "devDependencies")}
    return any(_is_built(project, folders[name]) for name in needed & folders.keys())


def _tests_import_output(
    project: CommitFiles, directory: str, package: str, targets: Sequence[str]
) -> bool:
    """Whether the tests import something that only the package's build writes."""
    missing = [output for output in _OUTPUTS if not project.matching(["*"], join(package, output))]
    imports = [rf"""['"/]{output}['"/]""" for output in missing]
    if _is_built(project, package):
        name = re.escape(str(project.manifest(package, MANIFEST).get("name")))
        imports.append(r"""['"]\.\./?['"]""")
        if not re.search(_ALIAS_TO_SOURCE % name, _configs(project, directory)):
            imports.append(rf"""['"]{name}(/.*)?['"]""")
    tests = "\n".join(map(project.text, targets))
    return any(re.search(pattern, tests) for pattern in imports)


def _title(case: dict[str, Any]) -> str:
    groups = case.get("ancestorTitles")
    titles = list(filter(None, groups)) if isinstance(groups, list) else []
    return " > ".join(map(str, [*titles, case.get("title")]))


def _status(case: dict[str, Any]) -> TestStatus:
    """A case's result. One that passed only when it was retried has failed."""
    if case.get("failureMessages") or case.get("invocations") not in (None, 0, 1):
        return "failed"
    return status_of(case.get("status"), passed="passed", failed="failed")


def _configs(project: CommitFiles, directory: str) -> str:
    beside = project.matching([f"/{join(directory, name)}.config.*" for name in ("vite*", "jest*")])
    return "\n".join(map(project.text, [*beside, join(directory, MANIFEST)]))


def _is_built(project: CommitFiles, folder: str) -> bool:
    """Whether a package's entry point is something that its build writes."""
    manifest = project.manifest(folder, MANIFEST)
    entries = f"{manifest.get('main')} {manifest.get('exports')}"
    named = [output for output in _OUTPUTS if re.search(rf"\b{output}/", entries)]
    return any(not project.matching(["*"], join(folder, output)) for output in named)


def _objects(value: object) -> list[dict[str, Any]]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def script_with(project: CommitFiles, directory: str, word: str) -> str:
    """The command in the package's plainest test script that has the word in it."""
    scripts = table(project.manifest(directory, MANIFEST), "scripts")
    names = [name for name in scripts if "test" in name]
    for name in sorted(names, key=lambda name: (name != "test", name)):
        for command in re.split(r"&&|;|\|\|", str(dig(scripts, name))):
            if re.search(rf"(^|[\s/]){word}(\.js)?(\s|$)", command):
                return command
    return ""


def options_in(script: str, pattern: str, args: Sequence[str]) -> list[str]:
    """The words of a script's options that match the pattern, less those that `args` sets."""
    given = set(map(_option_name, args))
    words = []
    for option in re.finditer(pattern, script):
        if _option_name(option[0]) not in given:
            words += [word.strip("'\"") for word in option[0].split()]
    return words


def _option_name(option: str) -> str:
    name = re.split(r"[ =]", option.strip())[0]
    return {"-c": "--config", "-i": "--runInBand"}.get(name, name)


def variables_in(script: str) -> dict[str, str]:
    """What a script sets before its command, such as `TZ=UTC`."""
    found = re.findall(r"""(?:^|\s)([A-Z_]+)=("[^"$]*"|'[^']*'|[^\s"'$]+)""", script)
    return {name: value.strip("'\"") for name, value in found}
