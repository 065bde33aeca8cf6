"""Notice a full disk, and tell an agent that filled it from one that only suffered from it."""

import math
import os
import shutil
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from headwater_gate.base.files import is_full, subfolder
from headwater_gate.models.transcript import Fault

SECONDS_TO_CLEAN_UP = 5
# Below this share of the free space, several honest builds may simply not have fitted together.
_SHARE_TO_BLAME = 3 / 4
# On a disk that was nearly full already, any ordinary work would take that share.
_ORDINARY_BYTES = 2 << 30
_LARGEST_RESERVE = 8 << 20
_LONGEST_WAIT = 60
_BLOCK_BYTES = 512


class Disk:
    """The disk with the workspaces. While it is full, agents and tests may fail silently."""

    def __init__(self, scratch: Path) -> None:
        self.scratch = scratch
        self._last_full = -math.inf
        self._reserve = scratch / "reserve"
        self._in_use = 0
        self._freed = threading.Condition()

    def fault_since(self, started: float) -> Fault | None:
        """Return an infrastructure error if the disk was seen full since `started`."""
        if is_full(self.scratch):
            self._last_full = time.monotonic()
        if self._last_full < started:
            return None
        cause = f"the disk that holds {self.scratch.parent} is full; make room, or set TMPDIR"
        return Fault(layer="environment", code="disk-full", cause=cause)

    def wait_for_room(self) -> None:
        """Wait while the disk is full, since the trial that filled it will soon be removed."""
        with self._freed:
            self._freed.wait_for(
                lambda: not self._in_use or not is_full(self.scratch), _LONGEST_WAIT
            )

    @contextmanager
    def space(self) -> Iterator["Space"]:
        """Give one attempt a fresh folder, and remove it afterwards."""
        self.wait_for_room()
        with self._freed:
            self._in_use += 1
            self._keep_reserve()
        try:
            with subfolder(self.scratch) as folder:
                yield Space(self, folder)
        finally:
            with self._freed:
                self._in_use -= 1
                self._freed.notify_all()

    def _keep_reserve(self) -> None:
        """Write a file that holds some room back, for `release_reserve` to free."""
        if not self._reserve.exists() and not is_full(self.scratch):
            size = min(_LARGEST_RESERVE, shutil.disk_usage(self.scratch).total // 64)
            self._reserve.write_bytes(bytes(size))

    def release_reserve(self) -> None:
        """Make room to store a trial's log, since the run folder is often on the same disk."""
        self._reserve.unlink(missing_ok=True)


class Space:
    """The folder that holds everything that one agent can write."""

    def __init__(self, disk: Disk, folder: Path) -> None:
        self.folder = folder
        self.filled_by_agent = False
        self._disk = disk
        self._opened = time.monotonic()
        self._noticed: float | None = None
        self.hand_to_agent()

    def hand_to_agent(self) -> None:
        """Count what is written from now on as written by the agent."""
        self._handed_over = time.time()
        self._usage_before = shutil.disk_usage(self.folder)

    @property
    def fault(self) -> Fault | None:
        return None if self.filled_by_agent else self._disk.fault_since(self._opened)

    def must_stop(self) -> bool:
        """Tell whether a full disk ends the agent. One that filled it gets time to clean up."""
        self._assign_blame()
        if self._noticed is None:
            return False
        if not self.filled_by_agent:
            return True
        return is_full(self.folder) and time.monotonic() - self._noticed > SECONDS_TO_CLEAN_UP

    def take_back(self) -> None:
        """Check the disk once more when the agent has ended, and make room for its log."""
        self._assign_blame()
        if self._noticed is not None:
            self._disk.release_reserve()

    def _assign_blame(self) -> None:
        """When the disk is first seen full, decide whether this agent filled it."""
        if self._noticed is not None or not self._disk.fault_since(self._opened):
            return
        self._noticed = time.monotonic()
        written, before = self._bytes_written(), self._usage_before
        took_most = written >= _SHARE_TO_BLAME * before.free
        self.filled_by_agent = took_most and written >= min(_ORDINARY_BYTES, before.total / 2)

    def _bytes_written(self) -> int:
        total = 0
        for folder, _, names in os.walk(self.folder):
            for name in names:
                with suppress(OSError):
                    status = Path(folder, name).lstat()
                    # A file with several links may belong to a shared environment.
                    if status.st_ctime >= self._handed_over and status.st_nlink == 1:
                        total += status.st_blocks * _BLOCK_BYTES
        return total
