"""Folders that are built once and shared, by threads and by processes that may be killed.

An entry counts only once its receipt is written. Whoever uses one holds a shared lock on it,
which keeps it from being evicted.
"""

import json
import os
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path

from headwater_gate.base.files import cache_folder, locked, remove_tree, write_atomically
from headwater_gate.models.record import CACHE_FORMAT

LARGEST_CACHE = 10 << 30
_RECEIPT = "receipt.json"


def _cache_root() -> Path:
    root = cache_folder().resolve() / f"environments-{CACHE_FORMAT}"
    root.mkdir(parents=True, exist_ok=True)
    return root


def hold(name: str, held: ExitStack) -> Path:
    """An entry's content, safe from eviction until `held` closes. It may not be built yet."""
    entry = _cache_root() / name
    with locked(entry.parent, shared=True):
        (entry / "content").mkdir(parents=True, exist_ok=True)
        held.enter_context(locked(entry, shared=True))
    (entry / "lock").touch()
    return entry / "content"


def get_or_build(name: str, build: Callable[[Path], None], held: ExitStack) -> Path:
    """An entry's content, which `build` fills the first time.

    It is built in place, since installers write their own path into what they install.
    """
    content = hold(name, held)
    with locked(content.with_name("lock")):
        if not content.with_name(_RECEIPT).exists():
            remove_tree(content)
            content.mkdir()
            try:
                build(content)
            except BaseException:
                remove_tree(content)
                raise
            size = _measure(content)
            receipt = {"format": CACHE_FORMAT, "bytes": size}
            write_atomically(content.with_name(_RECEIPT), json.dumps(receipt).encode())
            # Measuring the downloads takes longer than building a small entry.
            if size > LARGEST_CACHE // 10_000:
                evict(LARGEST_CACHE)
    return content


def evict(limit: int) -> None:
    """Remove the entries that were used longest ago, until the rest fit."""
    root = _cache_root()
    sizes = {entry: _size(entry) for entry in root.iterdir()}
    excess = sum(sizes.values()) - limit
    with locked(root):
        for entry in sorted(sizes, key=_last_use):
            if excess <= 0:
                break
            with suppress(BlockingIOError, FileNotFoundError), locked(entry, wait=False):
                (entry / _RECEIPT).unlink(missing_ok=True)
                remove_tree(entry)
                excess -= sizes[entry]


def _last_use(entry: Path) -> float:
    with suppress(OSError):
        return (entry / "lock").stat().st_mtime
    return 0


def _size(entry: Path) -> int:
    """An entry's size in bytes, from its receipt if it has one."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        return int(json.loads((entry / _RECEIPT).read_bytes())["bytes"])
    return _measure(entry)


def _measure(folder: Path) -> int:
    size = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            with suppress(FileNotFoundError):
                size += os.lstat(f"{parent}/{name}").st_size
    return size
