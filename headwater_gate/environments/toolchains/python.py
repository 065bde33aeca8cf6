"""Python: shared dependencies, each commit's own editable install, and a thin venv per job.

The shared layer holds nothing of the project, so it cannot show another commit's code.
"""

import json
import os
import re
import shlex
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from importlib.metadata import distributions
from pathlib import Path
from urllib.parse import unquote

from uv import find_uv_bin

from headwater_gate.base.files import remove_tree, subfolder
from headwater_gate.base.paths import folder_of, join
from headwater_gate.base.text import printable
from headwater_gate.environments import cache
from headwater_gate.environments.commit_files import CommitFiles
from headwater_gate.environments.errors import CannotTest
from headwater_gate.environments.toolchains.context import BuildContext
from headwater_gate.environments.toolchains.installer import InstallDir, copy_into, link_all
from headwater_gate.environments.toolchains.interface import Prepared
from headwater_gate.environments.toolchains.python_installs import (
    DJANGO_SETTINGS,
    Interpreter,
    as_of,
    installs,
    interpreter_for,
    is_packaged,
)
from headwater_gate.environments.toolchains.python_reinstall import (
    Reinstaller,
    install_build_tools,
    may_reinstall,
)
from headwater_gate.models.record import digest
from headwater_gate.sandbox.job import JobResources, Mount
from headwater_gate.sandbox.programs import mounts_for_prefix
from headwater_gate.workspace.classify_paths import split_paths

__all__ = ["installs", "prepare"]

_MANIFESTS = "pyproject.toml setup.py setup.cfg *.lock uv.toml *requirements*.txt requirements/"
# Also leaves the bytecode of pytest's plugins, which it could not write in a trial.
_TRY_PYTEST = "{ (cd ~ && python -m pytest --co -q .tmp) || test $? = 5; }"
_CHECK_IMPORTS = """
import importlib.util, sys
for name in sys.argv[2:]:
    origin = getattr(importlib.util.find_spec(name), "origin", None) or ""
    if "-packages" in origin and not origin.startswith(sys.argv[1]):
        sys.exit(name + " loads from " + origin)
"""
_INSTALLED = 'echo "All dependencies are installed already." >&2'
_UV = f'#!/bin/sh\nif [ "$1" = sync ]; then {_INSTALLED}; else exec %s "$@"; fi\n'
_OTHER_MANAGER = f'#!/bin/sh\nif [ "$1" = run ]; then shift; exec "$@"; fi\n{_INSTALLED}\n'
_SHEBANG = re.compile(rb"\A#!(?:/bin/sh\n'''exec'.*\n' '''|.*python.*)\n")


def prepare(context: BuildContext) -> Prepared:
    """Build two cached layers: `shared` has the dependencies, and `own` the project itself."""
    python = interpreter_for(context.real_fix, context.directory)
    root = context.start.nearest(context.directory, "uv.lock") or context.directory
    install_steps = context.install_steps(installs, _MANIFESTS.split(), root)
    packages = _project_modules(context, [context.directory])
    context.identity.append([python.version, context.settings.runner])
    if _needs_pytest_django(context):
        context.identity.append("pytest-django")
    build = partial(_install_dependencies, context, python, install_steps, packages)
    shared = context.cached([str(python.program), packages], build)
    context.identity.append(
        sorted(path.name for path in _site_packages(shared).glob("*.dist-info"))
    )
    local = [str(shared), context.start.commit, context.instruction_files, sorted(context.external)]
    own = context.cached(
        [local, may_reinstall(context)], partial(_install_project, context, python, shared)
    )
    venv = _JobVenv(context, python, shared, own)
    reinstaller = Reinstaller(
        context, own, _local_folders(context, shared), venv.attach, venv.in_home
    )
    return Prepared(venv.attach, reinstaller.adapt)


def _site_packages(shared: Path) -> Path:
    return next(shared.glob("venv/lib/python*/site-packages"))


def _tools(python: Interpreter) -> JobResources:
    uv = Path(find_uv_bin()).resolve()
    return mounts_for_prefix(python.program.parent.parent) + JobResources((Mount(uv),))


def _installer_resources(context: BuildContext, python: Interpreter, shared: Path) -> JobResources:
    venv = str(shared / "venv")
    env = {"VIRTUAL_ENV": venv, "UV_PROJECT_ENVIRONMENT": venv, "UV_PYTHON": f"{venv}/bin/python"}
    env |= {"UV_LINK_MODE": "copy", "UV_COMPILE_BYTECODE": "1", "UV_PYTHON_DOWNLOADS": "never"}
    uv = _uv_folder(context)
    return _tools(python) + JobResources((Mount(uv),), path=(f"{venv}/bin", str(uv)), env=env)


def _uv_folder(context: BuildContext) -> Path:
    """A folder for PATH with our uv alone. It is no part of a layer, which outlives this uv."""
    uv = Path(find_uv_bin()).resolve()
    return cache.get_or_build(
        digest(["uv", str(uv)]), lambda new: (new / "uv").symlink_to(uv), context.held
    )


def _import_roots(context: BuildContext, folders: Iterable[str]) -> list[str]:
    """The folders from which the project's own modules are imported."""
    roots = []
    for folder in folders:
        roots += [join(folder, "."), join(folder, "src")]
    return [root for root in dict.fromkeys(roots) if not context.start.has(root, "__init__.py")]


def _project_modules(context: BuildContext, folders: Iterable[str]) -> list[str]:
    """The names of the project's top-level modules and packages, tests apart."""
    roots = _import_roots(context, folders)
    top_level = {}
    for path in context.start.entries:
        module = path.removesuffix("/__init__.py")
        if path.endswith(".py") and folder_of(module) in roots:
            top_level[path] = Path(module).stem
    _, sources, _ = split_paths(top_level, context.settings)
    names = {top_level[path] for path in sources}
    return sorted(name for name in names if name.isidentifier() and not name.startswith("__"))


def _install_dependencies(
    context: BuildContext,
    python: Interpreter,
    install_steps: list[tuple[CommitFiles, list[str]]],
    project_modules: list[str],
    shared: Path,
) -> None:
    installer = _installer_resources(context, python, shared)
    create = ["uv", "venv", "--no-project", "--python", str(python.program), str(shared / "venv")]
    if context.settings.setup:
        create.append("--seed")  # The user's setup may call pip.
    for project, attempts in install_steps:
        with context.install_dir(project, shared) as checkout:
            if project is context.start:
                checkout.run([shlex.join(create)], installer)
            with _keeping_packages(shared):
                checkout.run(attempts, installer)
            if context.settings.runner == "pytest":
                checkout.run(_ensure_pytest(project.day), installer)
            if _needs_pytest_django(context):
                checkout.run(_ensure_pytest_django(project.day), installer)
            local = _uninstall_local(checkout, shared, installer)
            if project is context.start:
                (shared / "local.json").write_text(json.dumps(local), "utf-8")
    # A released copy would win the import, and may hold the fix.
    for name in project_modules:
        remove_tree(_site_packages(shared) / name)
        for pattern in (f"{name}.py", f"__pycache__/{name}.*"):
            for file in _site_packages(shared).glob(pattern):
                file.unlink()


@contextmanager
def _keeping_packages(shared: Path) -> Iterator[None]:
    """Put back what an install step removes: `uv sync` would take what the real fix dropped."""
    with subfolder(shared) as saved:
        shutil.copytree(shared / "venv", saved / "venv", symlinks=True, copy_function=os.link)
        yield
        remaining = {package.name for package in distributions(path=[str(_site_packages(shared))])}
        for package in distributions(path=[str(_site_packages(saved))]):
            if package.name in remaining:
                continue
            for file in package.files or ():
                source, target = (
                    Path(os.path.normpath(_site_packages(root) / file)) for root in (saved, shared)
                )
                if source.is_relative_to(saved) and source.is_file() and not target.exists():
                    target.parent.mkdir(parents=True, exist_ok=True)
                    source.rename(target)


def _ensure_pytest(day: str) -> list[str]:
    """Commands to try until pytest works. The project may list none, or too old a one."""
    return [
        _TRY_PYTEST,
        f"uv pip install pytest {as_of(day)} && {_TRY_PYTEST}",
        f"uv pip install --upgrade-package pytest pytest && {_TRY_PYTEST}",
        "python -c 'import pytest'",
    ]


def _needs_pytest_django(context: BuildContext) -> bool:
    return context.settings.runner == "pytest" and DJANGO_SETTINGS in context.settings.env


def _ensure_pytest_django(day: str) -> list[str]:
    """Commands to try until pytest can set Django up, as `manage.py test` would."""
    install = "uv pip install pytest-django"
    return ["python -c 'import pytest_django'", f"{install} {as_of(day)}", install]


def _uninstall_local(checkout: InstallDir, shared: Path, installer: JobResources) -> list[str]:
    """Uninstall whatever was installed from the tree, and return the folders that it came from."""
    tree = Path(checkout.sandbox.tree_path(checkout.tree))
    local = {}
    for package in distributions(path=[str(_site_packages(shared))]):
        origin = json.loads(package.read_text("direct_url.json") or "{}")
        folder = Path(unquote(origin.get("url", "")).removeprefix("file://"))
        if "dir_info" in origin and folder.is_relative_to(tree):
            local[package.name] = folder.relative_to(tree).as_posix()
    if local:
        checkout.run([shlex.join(["uv", "pip", "uninstall", *local])], installer)
    return sorted(local.values())


def _local_folders(context: BuildContext, shared: Path) -> list[str]:
    """The folders of the tree that are installed as editable."""
    folders: list[str] = json.loads((shared / "local.json").read_bytes())
    if context.settings.setup and not folders and is_packaged(context.start, context.directory):
        return [context.directory]
    return folders


def _install_project(context: BuildContext, python: Interpreter, shared: Path, own: Path) -> None:
    folders = _local_folders(context, shared)
    installer = _installer_resources(context, python, shared) + JobResources((Mount(shared),))
    (own / "site").mkdir()
    with context.install_dir(context.start, own, ".") as checkout:
        tree = context.sandbox.tree_path(checkout.tree)
        if folders:
            editable = [f"--editable=./{folder}" for folder in folders]
            install = shlex.join(["uv", "pip", "install", "--no-deps", *editable])
            install += f" --target {shlex.quote(str(own / 'site'))}"
            checkout.run([f"{install} {as_of(context.start.day)}", install], installer)
        checkout.keep_new_files(context.start, own / "generated")
        install_build_tools(context, checkout, folders, own, installer)
        roots = [join(tree, root) for root in _import_roots(context, [context.directory])]
        # Last on the path, where nothing in the tree can shadow the runner.
        (own / "site/~tree.pth").write_text("\n".join(roots) + "\n", "utf-8")
        (own / "tree").write_bytes(os.fsencode(tree))
        names = _project_modules(context, [context.directory, *folders])
        resources = _JobVenv(context, python, shared, own).attach(checkout.tree, checkout.home)
        check = shlex.join(["python", "-I", "-c", _CHECK_IMPORTS, tree, *names])
        done = checkout.execute(check, resources)
        if not done.ok:
            last_line = "".join(done.output.strip().splitlines()[-1:])
            raise CannotTest(
                "foreign-copy",
                printable(f"tests would not load the project from the trial's tree: {last_line}"),
                "make `tests.setup` install the project as editable, and no release of it",
            )


class _JobVenv:
    """A small venv for each job: links to the two layers, and the files that name its own paths."""

    def __init__(self, context: BuildContext, python: Interpreter, shared: Path, own: Path) -> None:
        self._context, self._python, self._shared, self._own = context, python, shared, own
        self._built_at = (own / "tree").read_bytes()
        installed = [path for path in (own / "site").iterdir() if path.name != "bin"]
        self._path_files = {
            p.name: p.read_bytes() for p in installed if p.suffix in (".pth", ".py")
        }
        self._links = [path for path in installed if path.name not in self._path_files]
        packages = str(_site_packages(shared))
        # The plain line is for type checkers; the import runs the dependencies' own .pth files.
        pointer = f"{packages}\nimport site; site.addsitedir({packages!r})\n"
        self._path_files["0-shared.pth"] = pointer.encode()
        self._site_packages = _site_packages(shared).relative_to(shared / "venv")
        self._scripts = {"uv": (_UV % shlex.quote(str(Path(find_uv_bin()).resolve()))).encode()}
        for manager in ("poetry", "pdm"):
            if context.start.has(context.directory, f"{manager}.lock"):
                self._scripts[manager] = _OTHER_MANAGER.encode()
        self._programs: dict[str, Path] = {}
        for program in (*shared.glob("venv/bin/*"), *own.glob("site/bin/*")):
            self._add_program(program)

    def _add_program(self, program: Path) -> None:
        name = program.name
        if name == "uv" or name.startswith(("activate", "deactivate")) or not program.is_file():
            return
        with program.open("rb") as file:
            is_script = _SHEBANG.match(file.read(2000))
        if is_script:
            self._scripts[name] = program.read_bytes()
        elif program.is_symlink() and name.startswith("python"):
            self._programs[name] = self._python.program
        else:
            self._programs[name] = program

    @property
    def in_home(self) -> Path:
        """Where its site-packages lie in a job's home."""
        return ".venv" / self._site_packages

    def attach(self, tree: Path, home: Path) -> JobResources:
        sandbox = self._context.sandbox
        venv, venv_in_job = home / ".venv", f"{sandbox.home_path(home)}/.venv"
        (venv / self._site_packages).mkdir(parents=True)
        (venv / "bin").mkdir()
        (venv / "pyvenv.cfg").write_bytes((self._shared / "venv/pyvenv.cfg").read_bytes())
        link_all(self._shared.glob("venv/share"), venv)
        link_all(self._links, venv / self._site_packages)
        for name, content in self._path_files.items():
            moved = content.replace(self._built_at, os.fsencode(sandbox.tree_path(tree)))
            (venv / self._site_packages / name).write_bytes(moved)
        start = os.fsencode(
            f"#!/bin/sh\n'''exec' '{venv_in_job}/bin/python' \"$0\" \"$@\"\n' '''\n"
        )
        for name, script in self._scripts.items():
            (venv / "bin" / name).write_bytes(_SHEBANG.sub(lambda _: start, script))
            (venv / "bin" / name).chmod(0o755)
        for name in self._programs.keys() - self._scripts.keys():
            (venv / "bin" / name).symlink_to(self._programs[name])
        copy_into(self._own / "generated", tree)
        env = {
            "VIRTUAL_ENV": venv_in_job,
            "UV_PROJECT_ENVIRONMENT": venv_in_job,
            "UV_PYTHON": f"{venv_in_job}/bin/python",
        }
        env |= {"UV_NO_SYNC": "1"}
        layers = (Mount(self._shared), Mount(self._own))
        return _tools(self._python) + JobResources(layers, path=(f"{venv_in_job}/bin",), env=env)
