"""Make a program of this machine usable in a sandbox, and expose as little else as possible."""

import os
import re
import shutil
import sys
from functools import cache
from pathlib import Path

from headwater_gate.sandbox.job import JobResources, Mount
from headwater_gate.sandbox.runner_pythons import is_in_tool_cache, library_variables

_SHARED_PREFIXES = {Path("/"), Path("/opt"), Path("/tmp"), Path.home(), Path.home() / ".local"}
_SYSTEM_FOLDERS = (Path("/bin"), Path("/usr/bin"))
_PACKAGES = ("lib/python3*/site-packages", "versions/*/lib/python3*/site-packages")
_SHEBANG = re.compile(r"#! ?(?:\S*/env\s+(?:(?:-|\w+=)\S*\s+)*)?(\S+)")


def _installation(program: Path) -> Path:
    """Return the folder with the files that a program needs, or else the program itself."""
    if "node_modules" in program.parts:
        return Path(*program.parts[: program.parts.index("node_modules") + 1])
    prefix = program.parent.parent
    # Not ~/.cargo or ~/go, which hold credentials and downloaded releases.
    has_parts = any((prefix / part).is_dir() for part in ("lib", "libexec", "share"))
    is_own = program.parent.name in ("bin", "shims") and prefix not in _SHARED_PREFIXES
    return prefix if is_own and has_parts else program


def mounts_for_prefix(prefix: Path) -> JobResources:
    """Mount an installation, but mask its Python packages: one may already hold the real fix."""
    packages: list[Path] = []
    for pattern in _PACKAGES:
        packages += prefix.resolve().glob(pattern)
    env = library_variables() if is_in_tool_cache(prefix) else {}
    return JobResources((Mount(prefix),), tuple(packages), env=env)


def mounts_for_program(name: str, *, packages: bool = False) -> JobResources | None:
    """Mount a program with its installation and its interpreter. Return None if it is not on PATH.

    With `packages`, a virtual environment that holds the program is mounted whole.
    """
    found = shutil.which(name)
    if not found:
        return None
    program = Path(found).absolute()
    resources = JobResources(
        path=() if program.parent in _SYSTEM_FOLDERS else (str(program.parent),)
    )
    while program.is_symlink():
        # Binding a link would turn it into a file, and the program would lose its neighbours.
        if program.parent not in _SYSTEM_FOLDERS:
            resources += JobResources((Mount(program.parent),))
        if packages:
            resources += _virtual_environment(program)
        program = _followed(program)
    whole = _virtual_environment(program) if packages else JobResources()
    resources += whole if whole.mounts else mounts_for_prefix(_installation(program))
    if program.parent not in _SYSTEM_FOLDERS:
        # By itself too, since its installation may be the checkout, which stays hidden.
        resources += JobResources((Mount(program),))
    interpreter = _interpreter(program)
    if interpreter and interpreter != name:
        with_packages = packages and "/" in interpreter
        resources += mounts_for_program(interpreter, packages=with_packages) or JobResources()
    return resources


def _followed(link: Path) -> Path:
    """Follow a link by one step only, since each link on the way must work in the sandbox too."""
    target = Path(os.path.normpath(link.parent / link.readlink()))
    return target if target.exists() and target.samefile(link) else link.resolve()


def _virtual_environment(program: Path) -> JobResources:
    prefix = program.parent.parent
    return JobResources((Mount(prefix),) if (prefix / "pyvenv.cfg").is_file() else ())


def _interpreter(script: Path) -> str | None:
    with script.open("rb") as file:
        line = _SHEBANG.match(os.fsdecode(file.readline(500)))
    return line[1] if line else None


@cache
def own_python() -> tuple[Path, JobResources]:
    """Return the interpreter that runs us, outside our virtual environment, with its mounts."""
    return Path(sys.executable).resolve(), mounts_for_prefix(Path(sys.base_prefix).resolve())
