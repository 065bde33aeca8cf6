"""A readers-writer lock for test runs.

Tests normally run in parallel. A failure is rerun alone, to rule out CPU load as its cause.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

_may_start = threading.Lock()
_runs_changed = threading.Condition()
_running: set[threading.Event] = set()


@contextmanager
def shared_run() -> Iterator[threading.Event]:
    """Run beside other runs. The event is set once another run has overlapped this one."""
    overlapped = threading.Event()
    with _may_start, _runs_changed:
        _running.add(overlapped)
        if len(_running) > 1:
            for event in _running:
                event.set()
    try:
        yield overlapped
    finally:
        with _runs_changed:
            _running.remove(overlapped)
            _runs_changed.notify_all()


@contextmanager
def exclusive_run() -> Iterator[None]:
    """Wait until all other runs have ended, and let none start meanwhile."""
    with _may_start:
        with _runs_changed:
            _runs_changed.wait_for(lambda: not _running)
        yield
