"""A trial's meter on a clock that only the test moves, so that no test really waits."""

from types import SimpleNamespace

import httpx

from headwater_gate.gateway.meter import Meter
from headwater_gate.gateway.waiting import Backoff
from headwater_gate.models.config import AgentSettings

TURN = b'{"tools": [{"name": "read"}]}'
WORD, PING = b'data: {"type": "delta"}\n', b'data: {"type": "ping"}\n'


class Clock:
    def __init__(self, monkeypatch):
        self.now = 1
        time = SimpleNamespace(monotonic=lambda: self.now, time=lambda: self.now)
        for module in ("meter", "waiting"):
            monkeypatch.setattr(f"headwater_gate.gateway.{module}.time", time)
        monkeypatch.setattr(
            "headwater_gate.gateway.waiting.random", SimpleNamespace(random=lambda: 0)
        )

    def is_set(self):
        return False

    def wait(self, seconds):
        self.now += seconds


class Session:
    def __init__(self, clock, backoff=None):
        self.clock = clock
        self.meter = Meter(AgentSettings(kind="codex"), frozenset(), 99, backoff or Backoff())
        self.meter.ended = clock
        self.sent_at = []
        self._open_streams = []

    def ask(self, *responses, request=TURN):
        """Gives the status that reaches the CLI. The provider repeats its last response."""
        queue = list(responses)

        def send():
            self.sent_at.append(self.clock.now)
            return queue.pop(0) if len(queue) > 1 else queue[0]

        return self.meter.ask(request, send).status_code

    def turn(self, *chunks, status=200, pause=10):
        def slowly():
            for chunk in chunks or [WORD]:
                self.clock.now += pause
                yield chunk

        list(self.meter.watch(TURN, self.ask(httpx.Response(status)), slowly()))

    def hang(self):
        """Begin a turn that never ends."""
        self._open_streams.append(self.meter.watch(TURN, 200, iter([PING, PING])))
        next(self._open_streams[-1])
