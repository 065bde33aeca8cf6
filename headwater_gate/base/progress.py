"""Show how far a long command has come: a bar with the time left on a terminal, else plain lines.

All of it goes to stderr, so that stdout holds only the result.
"""

from __future__ import annotations

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from headwater_gate.base.console import note
from headwater_gate.base.text import printable

if TYPE_CHECKING:
    import rich.progress


class ProgressDisplay:
    """What long work reports to. This base class shows nothing, so it serves as a default."""

    def note(self, text: str) -> None:
        """Print a message that stays on the screen."""

    def update(self, finished: int, total: int, *, latest: str = "", status: str = "") -> None:
        """Report the count. Call it once before the work starts, and after each finished item.

        `latest` describes the item that has just finished, and `status` the work as a whole.
        """


SILENT = ProgressDisplay()


@contextmanager
def show_progress(status: str = "") -> Iterator[ProgressDisplay]:
    """Open the display that suits stderr. The bar shows `status` until an update replaces it."""
    if not sys.stderr.isatty():
        yield _PlainLines()
        return
    from rich import console, progress  # It is slow to load, and only a terminal needs it.

    columns = (
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeElapsedColumn(),
        progress.TextColumn("{task.description}", markup=False),
    )
    with progress.Progress(*columns, console=console.Console(stderr=True), transient=True) as bar:
        yield _Bar(bar, status)


class TimeLeft:
    """Estimates the time left from the average pace so far.

    Items take minutes each, so an estimate from the last few seconds would mostly be blank.
    """

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._started: float | None = None
        self._finished_before = 0

    def describe(self, finished: int, total: int) -> str:
        """The estimate in words, or nothing if there is none."""
        if self._started is None or finished < self._finished_before:
            # A resumed run starts with finished items, which say nothing about the pace.
            self._started, self._finished_before = self._clock(), finished
        finished_since = finished - self._finished_before
        if not finished_since or finished >= total:
            return ""
        seconds_each = (self._clock() - self._started) / finished_since
        minutes = round(seconds_each * (total - finished) / 60)
        if minutes < 1:
            return "under a minute left"
        if minutes < 60:
            return f"about {minutes} min left"
        return f"about {minutes // 60} h {minutes % 60} min left"


class _PlainLines(ProgressDisplay):
    def note(self, text: str) -> None:
        note(text)

    def update(self, finished: int, total: int, *, latest: str = "", status: str = "") -> None:
        if latest:
            note(f"[{finished}/{total}] {_join(latest, status)}")


class _Bar(ProgressDisplay):
    def __init__(self, bar: rich.progress.Progress, status: str) -> None:
        self._bar = bar
        self._status = status
        self._task = bar.add_task(printable(status), total=None)
        self._time_left = TimeLeft()

    def note(self, text: str) -> None:
        self._bar.console.out(printable(text), highlight=False)

    def update(self, finished: int, total: int, *, latest: str = "", status: str = "") -> None:
        self._status = status or self._status
        text = _join(self._time_left.describe(finished, total), self._status)
        self._bar.update(self._task, completed=finished, total=total, description=printable(text))


def _join(*parts: str) -> str:
    return ", ".join(part for part in parts if part)
