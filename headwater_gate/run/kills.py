"""Tell an agent that its own command killed from one that was killed from outside."""

import re
import signal
import time
from contextlib import suppress
from pathlib import Path

from headwater_gate.sandbox.process import Exit, raise_if_cancelled

# Signals that a process sends. Those of a program that crashes, such as SIGSEGV, are not here.
_SENT = (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGKILL, signal.SIGTERM)
_SAME_MOMENT_SECONDS = 0.5


def out_of_memory_kills() -> int:
    """Return how many processes Linux has killed for want of memory since the machine started."""
    with suppress(OSError):
        if count := re.search(rb"^oom_kill (\d+)", Path("/proc/vmstat").read_bytes(), re.M):
            return int(count[1])
    return 0


class Kills:
    """Remembers when the trials of one agent were killed."""

    def __init__(self, *, isolated: bool) -> None:
        self._isolated = isolated
        self._times: list[float] = []

    def is_own_doing(self, end: Exit, memory_kills_before: int) -> bool:
        """Tell whether an agent that has just ended, and that we did not stop, killed itself."""
        if end.code - 128 not in _SENT or out_of_memory_kills() > memory_kills_before:
            return False
        now = time.monotonic()
        self._times.append(now)
        time.sleep(_SAME_MOMENT_SECONDS)
        # A machine that shuts down signals every process, and may reach the agent before us.
        raise_if_cancelled()
        if self._isolated:
            return True
        # Without a sandbox, one agent's `pkill` ends the others too, and we cannot tell whose.
        return sum(abs(other - now) <= _SAME_MOMENT_SECONDS for other in self._times) == 1
