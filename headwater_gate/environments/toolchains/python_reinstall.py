"""Install a Python project again, offline, when a change touches its extensions or packaging."""

import shlex
import tomllib
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from importlib.metadata import distributions
from pathlib import Path, PurePosixPath
from typing import Any

from headwater_gate.base.files import subfolder
from headwater_gate.base.paths import folder_of
from headwater_gate.environments.commit_files import CommitFiles, table
from headwater_gate.environments.errors import CannotTest
from headwater_gate.environments.toolchains.context import BuildContext
from headwater_gate.environments.toolchains.installer import InstallDir
from headwater_gate.environments.toolchains.interface import Attach, BuildFailed
from headwater_gate.environments.toolchains.python_installs import as_of
from headwater_gate.sandbox.job import Job, JobResources
from headwater_gate.sandbox.process import execute
from headwater_gate.workspace.classify_paths import is_test
from headwater_gate.workspace.trees import File, read_file, write_files, write_starting_commit

_LIBRARIES = (".so", ".dylib")
_SOURCES = (".c", ".cc", ".cpp", ".cxx", ".pyx", ".rs", ".f", ".f90")
_HEADERS = (".h", ".hh", ".hpp", ".pxd", ".pxi")
_MANIFESTS = ("pyproject.toml", "setup.py", "setup.cfg")
_BACK_END_TABLES = ("setuptools", "hatch", "flit", "poetry", "pdm", "maturin", "scikit-build")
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
    context: BuildContext,
    checkout: InstallDir,
    folders: Sequence[str],
    own: Path,
    installer: JobResources,
) -> None:
    """Install the tools that a trial may need to install the project, as it has no network."""
    if not folders or not (_compiled(own / "generated", own / "site") or may_reinstall(context)):
        return
    tools = own / "build"
    install = f"uv pip install --target {shlex.quote(str(tools))}"
    # The real fix's come last and win, as its dependencies do.
    for project in (context.start, context.real_fix):
        for folder in folders:
            if wanted := _build_system(project, folder).get("requires"):
                step = f"{install} {shlex.join(map(str, wanted))}"
                checkout.run([f"{step} {as_of(project.day)}", step], installer)
    for folder in folders:
        backend = _build_system(context.start, folder).get("build-backend", "setuptools.build_meta")
        query = shlex.join(["python", "-c", _FURTHER_REQUIREMENTS, str(backend)])
        step = f"cd {shlex.quote(folder)} && {query} ~/more.txt && {install} -r ~/more.txt"
        # The question is optional for a back end.
        checkout.run([step, "true"], installer + _with_tools(tools))


class Reinstaller:
    """Keeps a job's install of the project in step with the job's files."""

    def __init__(
        self,
        context: BuildContext,
        own: Path,
        folders: Sequence[str],
        attach: Attach,
        packages: Path,
    ) -> None:
        """`packages` is where a job's own site-packages lie in its home."""
        self._context, self._own, self._folders = context, own, folders
        self._attach, self._packages = attach, packages
        self._compiled = _compiled(own / "generated", own / "site")
        self._modules = _modules(self._compiled)

    def adapt(self, job: Job, changed: Collection[str]) -> None:
        """Install the project again if the change may affect what an install writes."""
        if not (self._own / "build").is_dir():
            return
        test = is_test(self._context.settings)
        paths = [PurePosixPath(path) for path in changed if not test(path)]
        repackaged = any(self._is_repackaged(job, str(path)) for path in paths)
        if self._context.settings.build:
            paths = []  # The user's own command compiles the extensions.
        touches_compiled_code = any(map(self._is_compiled, paths))
        if not (repackaged or touches_compiled_code or any(map(self._may_be_compiled, paths))):
            return
        if self._start_builds:
            self._rebuild(job)
        elif touches_compiled_code:
            raise CannotTest(
                "cannot-rebuild",
                "the change touches compiled code, but the project's extensions do not build "
                "without the network, even at the starting commit",
                "give an offline build command as `tests.build` in probes/gate.yml",
            )

    @cached_property
    def _start_builds(self) -> bool:
        """Whether the unchanged tree builds. Only then is a failed build the change's fault."""
        context = self._context
        with subfolder(context.scratch) as folder:
            tree, home = folder / "tree", folder / "home"
            home.mkdir()
            write_starting_commit(
                context.start.repo, context.start.commit, context.instruction_files, tree
            )
            write_files(context.external, tree)
            resources = self._attach(tree, home) + context.programs
            try:
                self._rebuild(Job((), tree, home, context.settings.timeout, resources=resources))
            except BuildFailed:
                return False
            return self._modules <= _modules(_compiled(tree, home / self._packages))

    def _rebuild(self, job: Job) -> None:
        """Install the job's tree anew, into the job's own venv."""
        for path in self._compiled:
            if path.is_relative_to(self._own / "generated"):
                _remove(job.tree, path.relative_to(self._own / "generated"))
        target = f"{self._context.sandbox.home_path(job.home)}/.rebuilt"
        command = ["uv", "pip", "install", "--offline", "--no-deps", "--no-build-isolation"]
        command += ["--target", target, *(f"--editable=./{folder}" for folder in self._folders)]
        resources = job.resources + _with_tools(self._own / "build") + self._version()
        done = execute(self._context.sandbox, replace(job, argv=command, resources=resources))
        if not done.ok:
            raise BuildFailed(done)
        rebuilt, packages = job.home / ".rebuilt", job.home / self._packages
        # The build ran the agent's code, so what it left may be a link to anywhere.
        for folder in (rebuilt, packages):
            if not folder.is_dir() or not folder.resolve().is_relative_to(job.home.resolve()):
                raise BuildFailed(replace(done, code=1))
        for stale in (self._own / "site").glob("*.dist-info"):
            _remove(packages, Path(stale.name))
        self._replace_scripts(job.home, rebuilt / "bin")
        for entry in rebuilt.iterdir():
            _remove(packages, Path(entry.name))
            entry.rename(packages / entry.name)

    def _replace_scripts(self, home: Path, new: Path) -> None:
        """Give the job's venv the commands that the project now declares, and no earlier one."""
        scripts: dict[str, File | None] = {old.name: None for old in self._own.glob("site/bin/*")}
        if new.is_dir() and not new.is_symlink():
            scripts |= {script.name: read_file(script) for script in new.iterdir()}
        write_files({f".venv/bin/{name}": file for name, file in scripts.items()}, home)

    def _is_repackaged(self, job: Job, path: str) -> bool:
        """Whether this is a manifest of the project that now asks for another install."""
        if PurePosixPath(path).name not in _MANIFESTS or folder_of(path) not in self._folders:
            return False
        before = self._context.start.file(path)
        return _packaging(path, before) != _packaging(path, read_file(job.tree / path))

    def _is_compiled(self, path: PurePosixPath) -> bool:
        """Whether the file is compiled. Cython and mypyc compile Python modules too."""
        is_module = path.suffix == ".py" and path.stem in self._modules
        return is_module or path.suffix in (*_SOURCES, *_HEADERS)

    def _may_be_compiled(self, path: PurePosixPath) -> bool:
        """Where the project has extensions, nearly any file may be an input of their build."""
        if path.suffix == ".py":
            return "setup" in path.stem or "build" in path.stem
        return bool(self._compiled) and path.suffix not in _PROSE

    def _version(self) -> JobResources:
        """Variables that give a back end the project's version, since the tree has no tags."""
        installed = list(distributions(path=[str(self._own / "site")]))
        names = ("SETUPTOOLS_SCM_PRETEND_VERSION", "PDM_BUILD_SCM_VERSION", "PBR_VERSION")
        return JobResources(env=dict.fromkeys(names, installed[0].version) if installed else {})


def _build_system(project: CommitFiles, folder: str) -> dict[str, Any]:
    declared = table(project.manifest(folder, "pyproject.toml"), "build-system")
    return declared or {"requires": ["setuptools", "wheel"]}


def may_reinstall(context: BuildContext) -> bool:
    """Whether there is code in a compiled language, or the real fix changes a manifest."""
    before, after = context.start.entries, context.real_fix.entries
    for path in before | after:
        is_manifest = path.rpartition("/")[2] in _MANIFESTS
        if path.endswith(_SOURCES) or (is_manifest and before.get(path) != after.get(path)):
            return True
    return False


def _packaging(path: str, file: File | None) -> object:
    """The parts of a manifest that decide what an install writes, such as its entry points."""
    if not file or not path.endswith(".toml"):
        return file
    try:
        manifest = tomllib.loads(file.content.decode())
    except ValueError:
        return file
    project = table(manifest, "project")
    # Dependencies are installed apart from the project.
    metadata = {key: value for key, value in project.items() if "dependencies" not in key}
    back_ends = [table(manifest, "tool", name) for name in _BACK_END_TABLES]
    return metadata, table(manifest, "build-system"), back_ends


def _compiled(*folders: Path) -> list[Path]:
    """The compiled libraries in these folders."""
    libraries: list[Path] = []
    for folder in folders:
        libraries += [path for path in folder.rglob("*") if path.suffix in _LIBRARIES]
    return libraries


def _modules(libraries: Iterable[Path]) -> set[str]:
    return {path.name.partition(".")[0] for path in libraries}


def _with_tools(tools: Path) -> JobResources:
    return JobResources(path=(str(tools / "bin"),), env={"PYTHONPATH": str(tools)})


def _remove(root: Path, path: Path) -> None:
    """Remove a path, without following a link that the change put in the place of a folder."""
    write_files({path.as_posix(): None}, root)
