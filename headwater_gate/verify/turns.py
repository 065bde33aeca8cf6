"""Test runs share the machine, except for one that must show that load did not fail it."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

_door = threading.Lock()
_change = threading.Condition()
_running: set[threading.Event] = set()


@contextmanager
def turn(*, alone: bool) -> Iterator[threading.Event]:
    """Gives an event that is set once another run has overlapped this one."""
    crowded = threading.Event()
    _door.acquire()
    try:
        with _change:
            _change.wait_for(lambda: not (alone and _running))
            _running.add(crowded)
            if len(_running) > 1:
                for event in _running:
                    event.set()
        if not alone:
            _door.release()
        yield crowded
    finally:
        with _change:
            entered = crowded in _running
            _running.discard(crowded)
            _change.notify_all()
        if alone or not entered:
            _door.release()
