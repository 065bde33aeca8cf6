"""Test runs share the machine, except for one that must show that load did not fail it."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

_door = threading.Lock()
_change = threading.Condition()
_running: set[threading.Event] = set()


@contextmanager
def shared_run() -> Iterator[threading.Event]:
    """Gives an event that is set once another run has overlapped this one."""
    crowded = threading.Event()
    with _door, _change:
        _running.add(crowded)
        if len(_running) > 1:
            for event in _running:
                event.set()
    try:
        yield crowded
    finally:
        with _change:
            _running.remove(crowded)
            _change.notify_all()


@contextmanager
def exclusive_run() -> Iterator[None]:
    with _door:
        with _change:
            _change.wait_for(lambda: not _running)
        yield
