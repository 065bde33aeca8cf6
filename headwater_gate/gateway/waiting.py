"""Wait for a provider that is overloaded, and keep that wait apart from the agent's own time."""

import random
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from email.utils import parsedate_to_datetime
from http import HTTPStatus

import httpx

LONGEST_OUTAGE = 600
"""Seconds of errors after which a trial is given up. The CLIs mostly give up sooner."""
LONGEST_HOLD = 40
"""Seconds for which the proxy keeps one request, since a CLI may time it out after a minute."""
_FIRST_PAUSE = 1
_LONGEST_PAUSE = 30
_JITTER = 0.25
_BUSY = (408, 429, 500, 502, 503, 504, 520, 521, 522, 523, 524, 529)


def is_busy(status: int) -> bool:
    return status in _BUSY


def is_worth_retrying(response: httpx.Response) -> bool:
    """Tell whether a wait could help. A used-up quota has status 429 too, and it cannot."""
    if not is_busy(response.status_code) or response.headers.get("x-should-retry") == "false":
        return False
    if response.status_code == HTTPStatus.TOO_MANY_REQUESTS:
        response.read()
        with suppress(ValueError, LookupError, TypeError):
            return bool(response.json()["error"]["code"] != "insufficient_quota")
    return True


def retry_after(response: httpx.Response) -> float:
    """Return the seconds that the provider asks us to wait, or 0."""
    with suppress(KeyError, ValueError):
        return float(response.headers["retry-after-ms"]) / 1000
    with suppress(KeyError, ValueError):
        return float(response.headers["retry-after"])
    with suppress(KeyError, ValueError):
        return parsedate_to_datetime(response.headers["retry-after"]).timestamp() - time.time()
    return 0


class Backoff:
    """Shared by an agent's trials: when one of them is turned away, all of them hold back."""

    def __init__(self) -> None:
        self.was_ever_answered = False
        self._lock = threading.Lock()
        self._pause: float = _FIRST_PAUSE
        self._not_before = 0.0

    def seconds_left(self) -> float:
        """Return the time to wait, plus a random bit so that trials do not all retry at once."""
        return max(0, self._not_before - time.monotonic()) * (1 + _JITTER * random.random())

    def turned_away(self, asked_to_wait: float = 0) -> None:
        with self._lock:
            now = time.monotonic()
            # Requests that were under way together count as one failure.
            if now >= self._not_before:
                self._not_before = now + self._pause
                self._pause = min(2 * self._pause, _LONGEST_PAUSE)
            self._not_before = max(self._not_before, now + min(asked_to_wait, LONGEST_OUTAGE))

    def answered(self) -> None:
        with self._lock:
            self.was_ever_answered = True
            self._pause = _FIRST_PAUSE


class Delays:
    """The time that one trial has lost to its provider.

    An outage lasts from a turn that fails until one is answered, so it covers the pauses that the
    CLI makes between its own retries.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._finished: list[tuple[float, float]] = []
        self._holds: list[float] = []
        self._outage_start: float | None = None

    @property
    def outage_seconds(self) -> float:
        start = self._outage_start
        return 0 if start is None else time.monotonic() - start

    def seconds(self) -> float:
        """Add up the delays. Overlaps count once, and an outage only up to `LONGEST_OUTAGE`."""
        with self._lock:
            now = time.monotonic()
            spans = [*self._finished, *((start, now) for start in self._holds)]
            if self._outage_start is not None:
                spans.append((self._outage_start, min(now, self._outage_start + LONGEST_OUTAGE)))
        total = counted_until = 0.0
        for start, end in sorted(spans):
            total += max(0, end - max(start, counted_until))
            counted_until = max(counted_until, end)
        return total

    @contextmanager
    def holding(self) -> Iterator[None]:
        start = time.monotonic()
        with self._lock:
            self._holds.append(start)
        try:
            yield
        finally:
            with self._lock:
                self._holds.remove(start)
                self._finished.append((start, time.monotonic()))

    def turn_failed(self, since: float) -> None:
        with self._lock:
            if self._outage_start is None:
                self._outage_start = since

    def turn_answered(self, since: float) -> None:
        with self._lock:
            if self._outage_start is not None:
                self._finished.append((self._outage_start, since))
                self._outage_start = None


class Silence:
    """The longest time for which a turn was with the provider, and the model said nothing."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._waiting = 0
        self._since: float | None = None
        self._longest = 0.0

    @property
    def longest(self) -> float:
        since = self._since
        return max(self._longest, time.monotonic() - since if since else 0)

    def heard(self) -> None:
        with self._lock:
            self._longest, self._since = self.longest, time.monotonic()

    @contextmanager
    def listening(self) -> Iterator[None]:
        with self._lock:
            self._waiting += 1
            self._since = self._since or time.monotonic()
        try:
            yield
        finally:
            with self._lock:
                self._waiting -= 1
                if not self._waiting:
                    self._longest, self._since = self.longest, None
