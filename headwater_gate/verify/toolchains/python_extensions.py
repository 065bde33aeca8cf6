"""Compile a Python project's extensions again, offline, when a change touches their source."""

import shlex
from collections.abc import Collection, Sequence
from dataclasses import replace
from importlib.metadata import distributions
from pathlib import Path, PurePosixPath
from typing import Any

from headwater_gate.sandbox.job import Job, Provision
from headwater_gate.sandbox.process import execute
from headwater_gate.verify.project import Project, table
from headwater_gate.verify.toolchains.interface import Bench, BuildFailed, Site
from headwater_gate.verify.toolchains.python_installs import as_of
from headwater_gate.workspace.split import is_test
from headwater_gate.workspace.trees import lay

_LIBRARIES = (".so", ".dylib")
_SOURCES = ("*.c", "*.cc", "*.cpp", "*.cxx", "*.pyx", "*.rs", "*.f", "*.f90")
_PROSE = (".md", ".rst")
# A back end may ask for more than the manifest lists, such as cmake or what `setup_requires` names.
_FURTHER_REQUIREMENTS = """
import importlib, sys
module, _, name = sys.argv[1].partition(":")
backend = importlib.import_module(module)
backend = getattr(backend, name) if name else backend
target = sys.argv[2]
wanted = backend.get_requires_for_build_editable()
with open(target, "w") as file:
    file.write("\\n".join(wanted))
"""


def install_build_tools(
    site: Site, bench: Bench, folders: Sequence[str], own: Path, installer: Provision
) -> None:
    """Keep what the build needs, since trials have no network. Pure Python needs none of it."""
    if not folders or not (_compiled(own) or has_sources(site)):
        return
    tools = own / "build"
    install = f"uv pip install --target {shlex.quote(str(tools))}"
    # The real fix's come last and win, as its dependencies do.
    for project in (site.start, site.fixed):
        for folder in folders:
            if wanted := _build_system(project, folder).get("requires"):
                step = f"{install} {shlex.join(map(str, wanted))}"
                bench.run([f"{step} {as_of(project.day)}", step], installer)
    for folder in folders:
        backend = _build_system(site.start, folder).get("build-backend", "setuptools.build_meta")
        ask = shlex.join(["python", "-c", _FURTHER_REQUIREMENTS, str(backend)])
        step = f"cd {shlex.quote(folder)} && {ask} ~/more.txt && {install} -r ~/more.txt"
        # The question is optional for a back end.
        bench.run([step, "true"], installer + _with_tools(tools))


class Extensions:
    """Those of one starting commit, in the layer that holds its editable install."""

    def __init__(self, site: Site, own: Path, folders: Sequence[str]) -> None:
        self._site, self._own, self._folders = site, own, folders
        self._compiled = _compiled(own)
        self._modules = {path.name.partition(".")[0] for path in self._compiled}

    def are_stale(self, changed: Collection[str]) -> bool:
        """A `tests.build` of the user's own takes the place of this rebuild."""
        if self._site.settings.build or not (self._own / "build").is_dir():
            return False
        test = is_test(self._site.settings)
        paths = [PurePosixPath(path) for path in changed if not test(path)]
        if self._compiled:
            return any(map(self._may_be_compiled, paths))
        return any(f"*{path.suffix}" in _SOURCES or path.name == "setup.py" for path in paths)

    def rebuild(self, job: Job, packages: Path) -> None:
        """Install the job's tree anew, into the site-packages of the job's own venv."""
        for path in self._compiled:
            if path.is_relative_to(self._own / "generated"):
                _remove(job.tree, path.relative_to(self._own / "generated"))
        target = f"{self._site.sandbox.home_path(job.home)}/.rebuilt"
        command = ["uv", "pip", "install", "--offline", "--no-deps", "--no-build-isolation"]
        command += ["--target", target, *(f"--editable=./{folder}" for folder in self._folders)]
        provision = job.provision + _with_tools(self._own / "build") + self._version()
        done = execute(self._site.sandbox, replace(job, argv=command, provision=provision))
        if not done.ok:
            raise BuildFailed(done)
        rebuilt = job.home / ".rebuilt"
        # The build ran the agent's code, so what it left may be a link to anywhere.
        if not all(
            path.resolve().is_relative_to(job.home.resolve()) for path in (rebuilt, packages)
        ):
            raise BuildFailed(replace(done, code=1))
        for entry in rebuilt.iterdir():
            _remove(packages, Path(entry.name))
            entry.rename(packages / entry.name)

    def _may_be_compiled(self, path: PurePosixPath) -> bool:
        """Any file may be an input of the build. Cython and mypyc compile Python modules too."""
        if path.suffix != ".py":
            return path.suffix not in _PROSE
        return path.stem in self._modules or "setup" in path.stem or "build" in path.stem

    def _version(self) -> Provision:
        """The tree has no tags from which a back end could take it."""
        installed = list(distributions(path=[str(self._own / "site")]))
        names = ("SETUPTOOLS_SCM_PRETEND_VERSION", "PDM_BUILD_SCM_VERSION", "PBR_VERSION")
        return Provision(env=dict.fromkeys(names, installed[0].version) if installed else {})


def _build_system(project: Project, folder: str) -> dict[str, Any]:
    declared = table(project.manifest(folder, "pyproject.toml"), "build-system")
    return declared or {"requires": ["setuptools", "wheel"]}


def has_sources(site: Site) -> bool:
    """Whether either commit holds code in a compiled language."""
    return any(project.matching(_SOURCES) for project in (site.start, site.fixed))


def _compiled(own: Path) -> list[Path]:
    files = (*own.glob("generated/**/*"), *own.glob("site/**/*"))
    return [path for path in files if path.suffix in _LIBRARIES]


def _with_tools(tools: Path) -> Provision:
    return Provision(path=(str(tools / "bin"),), env={"PYTHONPATH": str(tools)})


def _remove(root: Path, path: Path) -> None:
    """Without following a link that the change put in the place of a folder."""
    lay({path.as_posix(): None}, root)
