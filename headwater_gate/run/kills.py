"""Tell an agent that its own command killed from one that was killed from outside."""

import re
import signal
import time
from contextlib import suppress
from pathlib import Path

from headwater_gate.sandbox.process import Exit

# Signals that a process sends. Those of a program that crashes, such as SIGSEGV, are not here.
_SENT = (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGKILL, signal.SIGTERM)
_SAME_MOMENT_SECONDS = 0.5


def out_of_memory_kills() -> int:
    """How many processes Linux has killed for want of memory since the machine started."""
    with suppress(OSError):
        if count := re.search(rb"^oom_kill (\d+)", Path("/proc/vmstat").read_bytes(), re.M):
            return int(count[1])
    return 0


class Kills:
    """Shared by an agent's trials."""

    def __init__(self, *, isolated: bool) -> None:
        self._isolated = isolated
        self._times: list[float] = []

    def is_own_doing(self, end: Exit, memory_kills_before: int) -> bool:
        """For an agent that has just ended, and that we did not stop."""
        if end.code - 128 not in _SENT or out_of_memory_kills() > memory_kills_before:
            return False
        if self._isolated:
            return True
        # Without a sandbox, one agent's `pkill` ends the others too, and we cannot tell whose.
        now = time.monotonic()
        self._times.append(now)
        time.sleep(_SAME_MOMENT_SECONDS)
        return sum(abs(other - now) <= _SAME_MOMENT_SECONDS for other in self._times) == 1
