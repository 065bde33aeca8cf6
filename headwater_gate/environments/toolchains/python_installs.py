"""Learn a Python project's install step and interpreter from its manifests and its CI."""

import json
import os
import platform
import re
import shlex
import sys
import tomllib
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.version import Version
from uv import find_uv_bin

from headwater_gate.base.paths import inside
from headwater_gate.environments.commit_files import CommitFiles, dig, table
from headwater_gate.environments.errors import CannotTest
from headwater_gate.environments.toolchains.commands import tool_output
from headwater_gate.sandbox.runner_pythons import library_variables, runner_pythons

DJANGO_SETTINGS = "DJANGO_SETTINGS_MODULE"
_TEST_GROUP_NAMES = ("test", "tests", "testing", "dev", "develop", "development")
_PYTHON_PINS = (".python-version", ".python-version-default")
_RUNS_TESTS = re.compile(r"\b(pytest|unittest|tox|nox|make test|manage\.py test|django test)\b")
_REQUIREMENTS = re.compile(
    r"requirements\.txt|(requirements[-_./](tests?|testing|dev|base)"
    r"|(tests?|dev)[-_/]requirements)\.txt"
)
# Releases of these from before this day cannot make an editable install.
_BACK_ENDS, _EDITABLE_SINCE = ("setuptools", "wheel", "flit-core", "poetry-core"), "2023-01-01"


class Interpreter(NamedTuple):
    program: Path
    version: str


def as_of(day: str) -> str:
    """uv's flags for the releases that there were on that day."""
    flags = [f"--exclude-newer {day}T23:59:59Z"]
    if day < _EDITABLE_SINCE:
        flags += [f"--exclude-newer-package {name}={_EDITABLE_SINCE}" for name in _BACK_ENDS]
    return " ".join(flags)


def is_packaged(project: CommitFiles, directory: str) -> bool:
    manifest = project.manifest(directory, "pyproject.toml")
    if table(manifest, "tool", "uv").get("package") is False:
        return False
    if table(manifest, "tool", "poetry").get("package-mode") is False:
        return False
    return project.has(directory, "setup.py") or bool({"project", "build-system"} & set(manifest))


def installs(project: CommitFiles, directory: str) -> list[str]:
    manifest = project.manifest(directory, "pyproject.toml")
    ci = "\n".join(job for job in project.ci_jobs if _RUNS_TESTS.search(job))
    if manifest.get("project") and project.nearest(directory, "uv.lock"):
        chosen = [f"--{kind}={name}" for kind, name in _groups_and_extras(manifest, ci)]
        plain = "uv sync --frozen --inexact"
        return [f"{plain} {shlex.join(['--all-packages', *chosen])}", plain]
    wanted = _requirements(project, directory, manifest, ci)
    if not wanted:
        return ["true"]
    pins = _locked_versions(project, directory)
    feed = f"printf '%s\\n' {shlex.join(pins)} | " if pins else ""
    install = f"{feed}uv pip install {shlex.join(wanted)}{' -c -' if pins else ''}"
    # The last resort serves an index that gives no dates.
    return [f"{install} {as_of(project.day)}", install]


def _extras_in(ci: str) -> list[str]:
    listed = ",".join(re.findall(r"\.\[([\w,. -]+)\]", ci))
    return re.findall(r"--extra[ =]([\w.-]+)", ci) + re.findall(r"[\w.-]+", listed)


def _groups_and_extras(manifest: dict[str, Any], ci: str) -> list[tuple[str, str]]:
    """The groups and extras that the tests need, less those that conflict with an earlier one."""
    extras = table(manifest, "project", "optional-dependencies")
    known = {"extra": extras, "group": table(manifest, "dependency-groups")}
    wanted = [("group", name) for name in re.findall(r"--group[ =]([\w.-]+)", ci)]
    wanted += [("extra", name) for name in _extras_in(ci)]
    for name in _TEST_GROUP_NAMES:
        wanted += [("group", name), ("extra", name)]
    if "--all-extras" in ci:
        wanted += [("extra", name) for name in extras]
    conflicts = _conflicts(manifest)
    defaults = dig(manifest, "tool", "uv", "default-groups") or ["dev"]
    taken = {("group", name) for name in known["group"] if name in defaults}
    chosen = []
    for item in dict.fromkeys(wanted):
        clashes = any(item in conflict and taken & conflict - {item} for conflict in conflicts)
        if item[1] in known[item[0]] and not clashes:
            taken.add(item)
            chosen.append(item)
    return chosen


def _conflicts(manifest: dict[str, Any]) -> list[set[tuple[str, str]]]:
    """Each set of groups and extras that uv cannot install together."""
    conflicts = []
    for conflict in dig(manifest, "tool", "uv", "conflicts"):
        members: set[tuple[str, str]] = set()
        for item in dig(conflict):
            members.update((kind, str(name)) for kind, name in table(item).items())
        conflicts.append(members)
    return conflicts


def _tox_settings(project: CommitFiles, directory: str) -> str:
    """The text of the `[testenv]` section of tox.ini."""
    return project.text(directory, "tox.ini").partition("[testenv]")[2].partition("\n[")[0]


def _requirements(
    project: CommitFiles, directory: str, manifest: dict[str, Any], ci: str
) -> list[str]:
    selection = _groups_and_extras(manifest, ci)
    wanted = [f"--group={name}" for kind, name in selection if kind == "group"]
    if is_packaged(project, directory):
        extras = [name for kind, name in selection if kind == "extra"]
        legacy = project.text(directory, "setup.py") + project.text(directory, "setup.cfg")
        for name in (*_extras_in(ci), *_TEST_GROUP_NAMES):
            if re.search(rf"""["'\s]{re.escape(name)}["']?\s*[:=]""", legacy):
                extras.append(name)
        wanted += ["-e", f".[{','.join(dict.fromkeys(extras))}]" if extras else "."]
    elif "project" in manifest:
        wanted += ["-r", "pyproject.toml"]
    for file in _requirement_files(project, directory, ci):
        wanted += ["-r", file]
    return wanted + _named_packages(project, directory, manifest, ci)


def _requirement_files(project: CommitFiles, directory: str, ci: str) -> list[str]:
    tox = _tox_settings(project, directory)
    named = re.findall(r"(?:\s-r|--requirement)[ =]?(?:\{toxinidir\}/)?([\w./-]+)", ci + tox)
    texts = (path for path in project.entries if path.endswith(".txt") and inside(path, directory))
    files = (path.removeprefix(f"{directory}/") for path in texts)
    usual = [file for file in files if _REQUIREMENTS.fullmatch(file)]
    return list(dict.fromkeys([file for file in named if project.has(directory, file)] or usual))


def _named_packages(
    project: CommitFiles, directory: str, manifest: dict[str, Any], ci: str
) -> list[str]:
    """The packages that only Poetry, PDM, Hatch, tox or a CI script lists."""
    tool = dig(manifest, "tool")
    names = [*dig(tool, "poetry", "dev-dependencies")]
    if not is_packaged(project, directory):
        names += dig(tool, "poetry", "dependencies")
    for group in _TEST_GROUP_NAMES:
        names += dig(tool, "poetry", "group", group, "dependencies")
        names += dig(tool, "pdm", "dev-dependencies", group)
    for name in ("default", "test", "hatch-test"):
        names += dig(tool, "hatch", "envs", name, "dependencies")
    tox = _tox_settings(project, directory)
    for block in re.findall(r"^deps\s*=(.*(?:\n[ \t]+.*)*)", tox, re.MULTILINE):
        names += (line.strip() for line in block.splitlines())
    for words in re.findall(r"pip3? install ([^\n;&|#$]*)$", ci, re.MULTILINE):
        names += re.sub(
            r"(^|\s)(-[rcefi]|--(?!upgrade|pre|user)\S+)\s+\S+|[\"']", " ", words
        ).split()
    plain = re.compile(r"[A-Za-z][\w-]*(\[[\w,-]+\])?(\s*[<>=~!]=?\s*[\w.*]+,?)*")
    installers = {"python", "pip", "uv", "poetry", "pdm", "hatch", "tox", "nox", "tox-gh-actions"}
    return sorted({n for n in names if plain.fullmatch(str(n))} - installers)


def _locked_versions(project: CommitFiles, directory: str) -> list[str]:
    """The versions in a Poetry or PDM lock. Where it holds several, the date decides."""
    packages: Iterable[dict[str, Any]] = ()
    with suppress(tomllib.TOMLDecodeError):
        lock = project.text(directory, "poetry.lock") or project.text(directory, "pdm.lock")
        packages = tomllib.loads(lock).get("package", ())
    pins = {(p["name"], p["version"]) for p in packages if "version" in p and "source" not in p}
    times = Counter(name for name, _ in pins)
    return sorted(f"{name}=={version}" for name, version in pins if times[name] == 1)


def interpreter_for(project: CommitFiles, directory: str) -> Interpreter:
    """The Python to test with: ours if it fits, or else the installed one that is nearest."""
    manifest = project.manifest(directory, "pyproject.toml")
    allowed = SpecifierSet()
    with suppress(InvalidSpecifier):
        allowed = SpecifierSet(str(table(manifest, "project").get("requires-python", "")))
    distance = distance_from(project, directory)
    candidates = [Interpreter(Path(sys.executable).resolve(), platform.python_version())]
    if candidates[0].version not in allowed or any(distance(candidates[0])):
        candidates += _installed()
    if fitting := [python for python in candidates if python.version in allowed]:
        return min(fitting, key=distance)
    raise CannotTest(
        "toolchain-missing",
        f"the project needs Python {allowed}, and none is installed",
        f"run `uv python install '{allowed}'`",
    )


def distance_from(project: CommitFiles, directory: str) -> Callable[[Interpreter], tuple[int, int]]:
    """A sort key: a Python's distance from the pinned version, then from the commit's date."""
    # Python 3.N came out in October of the year 2011 + N.
    newest = int(project.day[:4]) - 2011 - (project.day[5:] < "11")
    pinned = re.search(r"3\.(\d+)", "".join(project.text(directory, name) for name in _PYTHON_PINS))

    def distance(python: Interpreter) -> tuple[int, int]:
        minor = Version(python.version).minor
        return abs(minor - int(pinned[1])) if pinned else 0, max(minor - newest, 0)

    return distance


def _installed() -> list[Interpreter]:
    """The installed Pythons, newest first. Shims are skipped: they fail in the sandbox."""
    pyenv = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv")
    folders = [*map(str, sorted(pyenv.glob("versions/3*/bin"))), *os.get_exec_path()]
    folders += [str(prefix / "bin") for prefix in runner_pythons()]
    path = os.pathsep.join(folder for folder in folders if Path(folder).name != "shims")
    listing = ("python", "list", "--only-installed", "--output-format=json")
    variables = [f"{name}={value}" for name, value in library_variables().items()]
    found = json.loads(tool_output("env", f"PATH={path}", *variables, find_uv_bin(), *listing))
    return [
        Interpreter(Path(python["path"]).resolve(), python["version"])
        for python in found
        if python["implementation"] == "cpython" and Version(python["version"]) >= Version("3.8")
    ]
