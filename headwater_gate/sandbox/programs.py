"""Make a program of this machine usable in a sandbox, and as little else as will do."""

import shutil
import sys
from functools import cache
from pathlib import Path

from headwater_gate.sandbox.job import Mount, Provision

_SHARED_PREFIXES = {Path("/"), Path("/opt"), Path.home(), Path.home() / ".local"}


def _installation(program: Path) -> Path:
    """The folder that holds what a program needs beside itself."""
    if "node_modules" in program.parts:
        return Path(*program.parts[: program.parts.index("node_modules") + 1])
    prefix = program.parent.parent
    return prefix if program.parent.name == "bin" and prefix not in _SHARED_PREFIXES else program


def provide_prefix(prefix: Path) -> Provision:
    """An installation without its Python packages: one may be a later release of the project."""
    return Provision((Mount(prefix),), tuple(prefix.resolve().glob("lib/python3*/site-packages")))


def provide(name: str) -> Provision | None:
    """A program on PATH with its installation and its interpreter; None if there is none."""
    found = shutil.which(name)
    if not found:
        return None
    link = Path(found).absolute()
    program = link.resolve()
    provision = provide_prefix(_installation(program))
    if str(link.parent) not in ("/bin", "/usr/bin"):
        # Binding the link would turn it into a file, and the program would lose its neighbours.
        entry = Mount(link.parent if link.is_symlink() else link)
        provision += Provision((entry,), path=(str(link.parent),))
    with program.open("rb") as file:
        first_line = file.readline(200).decode(errors="replace").split()
    if first_line[:1] == ["#!/usr/bin/env"] and first_line[-1] != name:
        provision += provide(first_line[-1]) or Provision()
    return provision


@cache
def own_python() -> tuple[Path, Provision]:
    """The interpreter that runs us, outside our virtual environment."""
    return Path(sys.executable).resolve(), provide_prefix(Path(sys.base_prefix).resolve())
