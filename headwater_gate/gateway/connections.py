"""The threads and sockets of one trial's proxy, none of which may outlive the trial."""

import socket
import ssl
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from typing import Any

import httpx

LOOPBACK = ("127.0.0.1", "localhost", "::1")
_CONNECT_SECONDS = 30
_CLOSE_SECONDS = 5


@cache
def _certificates() -> ssl.SSLContext:
    return httpx.create_ssl_context()


class Connections:
    """Tracks every thread and socket, so that `close` can end them all."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._sockets: set[socket.socket] = set()
        self._threads: list[threading.Thread] = []
        self._closed = False

    def start(self, work: Callable[..., None], *arguments: object) -> threading.Thread:
        thread = threading.Thread(target=work, args=arguments, daemon=True)
        with self._lock:
            self._threads = [*filter(threading.Thread.is_alive, self._threads), thread]
            thread.start()
        return thread

    @contextmanager
    def held(self, connection: socket.socket) -> Iterator[socket.socket]:
        """Close the socket after the block, or break it off if the trial ends first."""
        with connection:
            with self._lock:
                self._sockets.add(connection)
                if self._closed:
                    _break_off(connection)
            try:
                yield connection
            finally:
                with self._lock:
                    self._sockets.remove(connection)

    def close(self) -> None:
        """Break off all connections. A thread that is still connecting ends without sending."""
        with self._lock:
            self._closed = True
            for connection in self._sockets:
                _break_off(connection)
        deadline = time.monotonic() + _CLOSE_SECONDS
        for thread in self._threads:
            thread.join(deadline - time.monotonic())

    @contextmanager
    def connect(self, host: str, port: int) -> Iterator[socket.socket]:
        with self.held(socket.create_connection((host, port), _CONNECT_SECONDS)) as server:
            server.settimeout(None)
            yield server

    def relay(self, client: socket.socket, server: socket.socket) -> None:
        sending = self.start(_copy_stream, client, server)
        _copy_stream(server, client)
        sending.join()

    @contextmanager
    def send(self, request: httpx.Request) -> Iterator[httpx.Response]:
        """Send a request, through the user's own proxy unless the server is on this machine."""
        with ExitStack() as stack:

            def trace(event: str, details: dict[str, Any]) -> None:
                if event.endswith("connect_tcp.complete"):
                    # A copy, because TLS takes the original away.
                    copy = details["return_value"].get_extra_info("socket").dup()
                    stack.enter_context(self.held(copy))

            timeout = httpx.Timeout(None, connect=_CONNECT_SECONDS)
            request.extensions = {"trace": trace, "timeout": timeout.as_dict()}
            client = httpx.Client(
                verify=_certificates(), trust_env=request.url.host not in LOOPBACK
            )
            yield stack.enter_context(client).send(request, stream=True)


def _copy_stream(source: socket.socket, sink: socket.socket) -> None:
    with suppress(OSError):
        while chunk := source.recv(1 << 16):
            sink.sendall(chunk)
    with suppress(OSError):
        sink.shutdown(socket.SHUT_WR)


def _break_off(connection: socket.socket) -> None:
    """Shut a socket down. Unlike closing it, this wakes a thread that waits on it."""
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)
