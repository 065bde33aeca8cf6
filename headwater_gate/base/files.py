"""Atomic writes, file locks, and temporary folders that are removed even after a kill."""

import os
import shutil
import subprocess
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_SCRATCH_PREFIX = "headwater-gate-scratch-"
_LEAST_FREE_BYTES = 16 << 20


def write_atomically(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def remove_tree(folder: Path) -> None:
    """Remove a folder, also where parts of it are read-only or nested too deep for Python."""
    with suppress(RecursionError):
        shutil.rmtree(folder, ignore_errors=True)
    if folder.is_dir() and not folder.is_symlink():
        for command in (("chmod", "-R", "u+rwx"), ("rm", "-rf")):
            subprocess.run([*command, folder.absolute()], capture_output=True)


def is_full(folder: Path) -> bool:
    """Whether the disk is so nearly full that any program may have failed because of it."""
    return shutil.disk_usage(folder).free < _LEAST_FREE_BYTES


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "headwater-gate"


def new_log_file(kind: str) -> Path:
    """Create an empty log in the cache folder. Only this user can read it."""
    folder = cache_folder() / "logs"
    folder.mkdir(parents=True, exist_ok=True)
    descriptor, name = tempfile.mkstemp(prefix=f"{kind}-", suffix=".log", dir=folder)
    os.close(descriptor)
    return Path(name)


@contextmanager
def locked(path: Path, *, shared: bool = False, wait: bool = True) -> Iterator[None]:
    """Lock an existing file or folder; raises BlockingIOError if it is taken and we won't wait.

    The kernel drops the lock with the process, so a kill leaves nothing to clean up.
    """
    import fcntl  # Windows has none, and needs none for the commands that work there.

    descriptor = os.open(path, os.O_RDONLY)
    try:
        kind = fcntl.LOCK_SH if shared else fcntl.LOCK_EX
        fcntl.flock(descriptor, kind if wait else kind | fcntl.LOCK_NB)
        yield
    finally:
        os.close(descriptor)


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """One command's temporary folder. Those that killed commands left are removed first."""
    for stale in Path(tempfile.gettempdir()).glob(f"{_SCRATCH_PREFIX}*/claimed"):
        with suppress(OSError), locked(stale.parent, wait=False):
            remove_tree(stale.parent)
    folder = Path(tempfile.mkdtemp(prefix=_SCRATCH_PREFIX)).resolve()
    with locked(folder):
        try:
            (folder / "claimed").touch()
            yield folder
        finally:
            remove_tree(folder)


@contextmanager
def subfolder(scratch: Path) -> Iterator[Path]:
    """A fresh folder inside a command's temporary folder, removed on the way out."""
    folder = Path(tempfile.mkdtemp(dir=scratch))
    try:
        yield folder
    finally:
        remove_tree(folder)
