"""An agent's only route to the network: to its model, with the key added, and to allowed hosts."""

import secrets
import selectors
import socket
import threading
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from typing import Protocol, Self
from urllib.parse import urlsplit

import httpx

from headwater_gate.gateway.connections import LOOPBACK, Connections
from headwater_gate.gateway.providers import LoginFailed, Provider
from headwater_gate.gateway.requests import without_tools
from headwater_gate.sandbox.job import Job, JobResources, Sandbox
from headwater_gate.sandbox.programs import own_python

LARGEST_REQUEST = 64 << 20
MOST_BLOCKED_HOSTS = 100
# A shorter value is no key, and replacing it would mangle ordinary text.
SHORTEST_SECRET = 10
_WEB_PORTS = (80, 443)
_UNPRIVILEGED_PORTS = range(1024, 1 << 16)
_UNREACHABLE = (httpx.TransportError, ImportError)  # SOCKS needs a package.
_HOP_HEADERS = {
    "accept-encoding",
    "connection",
    "content-length",
    "host",
    "keep-alive",
    "proxy-connection",
    "transfer-encoding",
    "upgrade",
}

# Runs first in the sandbox: opens ports on its private loopback, hands them to us, and steps aside.
_HAND_OVER = """
import _socket, os, sys
channel = _socket.socket(fileno=int(sys.argv[1]))
for port in sys.argv[2].split(","):
    listener = _socket.socket()
    listener.bind(("127.0.0.1", int(port)))
    listener.listen(128)
    number = listener.fileno().to_bytes(4, sys.byteorder)
    channel.sendmsg([b"."], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, number)])
channel.close()
import _signal
_signal.signal(_signal.SIGPIPE, _signal.SIG_DFL)
os.execv("/bin/sh", ["sh", "-c", 'exec "$@"', "sh", *sys.argv[3:]])
"""


class Watcher(Protocol):
    """Sees every exchange with the model."""

    def reject_reason(self, request: bytes) -> str | None:
        """Say why the request must not be passed on, or return None."""

    def ask(self, request: bytes, send: Callable[[], httpx.Response]) -> httpx.Response:
        """Call `send`, at a good time and as often as needed, and give its last response."""

    def watch(
        self, request: bytes, status: int, response: Iterator[bytes], content_type: str
    ) -> Iterator[bytes]:
        """Yield the chunks of the response unchanged."""


@dataclass(frozen=True)
class Model:
    provider: Provider
    watcher: Watcher
    has_tools: bool = True
    """Without it, the model is offered no tool, whatever the CLI asks for."""


class Proxy:
    """The HTTP proxy of one attempt. `allowed` holds patterns for HOST or HOST:PORT."""

    def __init__(self, allowed: Collection[str], model: Model | None) -> None:
        self.allowed = [host.lower() for host in allowed]
        self.model = model
        self.placeholder = f"placeholder-{secrets.token_hex(16)}"
        self.blocked_hosts: set[str] = set()
        self.connections = Connections()
        self._listener = socket.socket()
        self._listener.bind(("127.0.0.1", 0))
        self._port = self._listener.getsockname()[1]
        self.url = f"http://127.0.0.1:{self._port}"
        self._ours, self._theirs = socket.socketpair()
        self._thread = threading.Thread(target=self._accept, daemon=True)
        self._sockets = selectors.DefaultSelector()
        self._sockets.register(self._ours, selectors.EVENT_READ)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._theirs.close()
        if self._thread.ident:
            self._ours.shutdown(socket.SHUT_RD)
            self._thread.join()
        self.connections.close()
        for key in self._sockets.get_map().values():
            key.fileobj.close()  # type: ignore[union-attr]
        self._sockets.close()
        self._listener.close()

    def serve(self, sandbox: Sandbox, job: Job) -> tuple[Job, tuple[int, ...]]:
        """Start serving. Return the job with its traffic sent here, and descriptors to inherit."""
        env = {"HTTP_PROXY": self.url, "HTTPS_PROXY": self.url, "NO_PROXY": ",".join(LOOPBACK)}
        env |= {name.lower(): value for name, value in env.items()}
        job = replace(job, resources=job.resources + JobResources(env=env))
        if not sandbox.isolates:
            self._listener.listen()
            self._sockets.register(self._listener, selectors.EVENT_READ)
            self._thread.start()
            return job, ()
        self._thread.start()
        python, resources = own_python()
        ports = {str(self._port), *self._local_ports()}
        first = (str(python), "-ISc", _HAND_OVER, str(self._theirs.fileno()), ",".join(ports))
        job = replace(job, argv=(*first, *job.argv), resources=job.resources + resources)
        return job, (self._theirs.fileno(),)

    def _local_ports(self) -> list[str]:
        """List the allowed ports of this machine. A sandboxed job cannot open one below 1024."""
        ports = []
        for entry in self.allowed:
            host, _, port = entry.rpartition(":")
            if host in LOOPBACK and port.isdecimal() and int(port) in _UNPRIVILEGED_PORTS:
                ports.append(port)
        return ports

    def allows(self, host: str, port: int) -> bool:
        """Check a host, and record it if it is blocked. A bare host allows ports 80 and 443."""
        names = [f"{host}:{port}"]
        if port in _WEB_PORTS:
            names.append(host)
        for name in names:
            if any(fnmatchcase(name, pattern) for pattern in self.allowed):
                return True
        if len(self.blocked_hosts) < MOST_BLOCKED_HOSTS:
            self.blocked_hosts.add(names[-1][:255])
        return False

    def _accept(self) -> None:
        while True:
            for key, _ in self._sockets.select():
                ready = key.fileobj
                assert isinstance(ready, socket.socket)
                if ready is not self._ours:
                    with suppress(OSError):
                        self.connections.start(self._serve_client, *ready.accept())
                    continue
                message, descriptors, *_ = socket.recv_fds(ready, 1, 1)
                if not message:
                    return
                self._sockets.register(socket.socket(fileno=descriptors[0]), selectors.EVENT_READ)

    def _serve_client(self, client: socket.socket, address: tuple[str, int]) -> None:
        broken = suppress(OSError, ValueError, httpx.HTTPError, httpx.InvalidURL)
        with self.connections.held(client), broken:
            port = client.getsockname()[1]
            if port == self._port:
                _Request(client, address, self)  # type: ignore[arg-type]
            else:
                with self.connections.connect("localhost", port) as server:
                    self.connections.relay(client, server)


class _Request(BaseHTTPRequestHandler):
    """Handles the one request of a connection."""

    protocol_version = "HTTP/1.1"
    server: Proxy  # type: ignore[assignment]

    def log_message(self, *_: object) -> None:
        pass

    def handle(self) -> None:
        self.handle_one_request()

    def do_CONNECT(self) -> None:
        target = urlsplit(f"//{self.path}")
        host, port = target.hostname or "", target.port or 443
        if not self.server.allows(host, port):
            return self._block(_not_allowed(host))
        with self.server.connections.connect(host, port) as server:
            self.send_response(HTTPStatus.OK)
            self.end_headers()
            return self.server.connections.relay(self.connection, server)

    def do_POST(self) -> None:
        model, url = self.server.model, self.path.removeprefix(self.server.url)
        if model and url.startswith("/"):
            return self._ask_model(model, url)
        target = httpx.URL(self.path)
        if target.scheme != "http" or not self.server.allows(target.host, target.port or 80):
            return self._block(_not_allowed(target.host))
        request = self._outgoing(self.path, self._body())
        with ExitStack() as stack:
            try:
                response = stack.enter_context(self.server.connections.send(request))
            except _UNREACHABLE as error:
                response = _unreachable(request, error)
            return self._reply(response, response.iter_bytes())

    do_GET = do_HEAD = do_PUT = do_PATCH = do_DELETE = do_POST

    def _ask_model(self, model: Model, path: str) -> None:
        body, placeholder = self._body(), self.server.placeholder
        if not (url := model.provider.url_for(self.command, path)):
            return self._block("the request is blocked, since it is not a call to the model")
        if reason := model.watcher.reject_reason(body):
            return self._block(reason)
        content = body if model.has_tools else without_tools(body)
        request = self._outgoing(url, content)
        with ExitStack() as stack:

            def send() -> httpx.Response:
                stack.close()  # The connection of the try before.
                headers = model.provider.headers_for(request, placeholder)
                authorized = httpx.Request(self.command, url, headers=headers, content=content)
                return stack.enter_context(self.server.connections.send(authorized))

            try:
                response = model.watcher.ask(body, send)
            except _UNREACHABLE as error:
                response = _unreachable(request, error)
            except LoginFailed as error:
                response = _error(HTTPStatus.UNAUTHORIZED, str(error))
            chunks = response.iter_bytes()
            # Some servers quote the credentials that they reject.
            if response.is_error:
                chunks = iter([_without(model.provider.secrets(), response.read(), placeholder)])
            content_type = response.headers.get("content-type", "")
            watched = model.watcher.watch(body, response.status_code, chunks, content_type)
            return self._reply(response, watched)

    def _outgoing(self, url: str, body: bytes) -> httpx.Request:
        sent = {k.lower(): v for k, v in self.headers.items() if k.lower() not in _HOP_HEADERS}
        return httpx.Request(self.command, url, headers=sent, content=body)

    def _block(self, why: str) -> None:
        response = _error(HTTPStatus.FORBIDDEN, why)
        self._reply(response, response.iter_bytes())

    def _reply(self, response: httpx.Response, chunks: Iterator[bytes]) -> None:
        """Send a response in chunks. Otherwise one that broke off would look whole to the CLI."""
        framed = self.request_version == "HTTP/1.1" and self.command not in ("HEAD", "CONNECT")
        self.send_response_only(response.status_code)
        for name, value in response.headers.multi_items():
            if name not in _HOP_HEADERS and name != "content-encoding":
                self.send_header(name, value)
        self.send_header("connection", "close")
        if framed:
            self.send_header("transfer-encoding", "chunked")
        self.end_headers()
        for chunk in filter(None, chunks):
            self.wfile.write(b"%x\r\n%b\r\n" % (len(chunk), chunk) if framed else chunk)
        if framed:
            self.wfile.write(b"0\r\n\r\n")

    def _body(self) -> bytes:
        if "chunked" not in self.headers.get("transfer-encoding", ""):
            return self._read(int(self.headers.get("content-length", 0)), LARGEST_REQUEST)
        body = bytearray()
        while size := int(self.rfile.readline(100).partition(b";")[0], 16):
            body += self._read(size, LARGEST_REQUEST - len(body))
            self.rfile.readline(2)
        self.rfile.readline(2)
        return bytes(body)

    def _read(self, size: int, room: int) -> bytes:
        if not 0 <= size <= room:
            raise ValueError("the request is too large")
        return self.rfile.read(size)


def _without(credentials: list[str], content: bytes, placeholder: str) -> bytes:
    for secret in credentials:
        if len(secret) >= SHORTEST_SECRET:
            content = content.replace(secret.encode(), placeholder.encode())
    return content


def _not_allowed(host: str) -> str:
    return f"{host} is blocked, since it is not listed under `network` in probes/gate.yml"


def _error(status: HTTPStatus, why: str) -> httpx.Response:
    """Make an error response in the shape of the providers' own, so that the CLIs quote it."""
    error = {"type": "api_error", "code": status, "message": f"headwater-gate: {why}"}
    return httpx.Response(status, json={"type": "error", "error": error})


def _unreachable(request: httpx.Request, error: Exception) -> httpx.Response:
    # The text of a protocol error may quote a header, and so the key.
    cause = type(error).__name__ if isinstance(error, httpx.ProtocolError) else str(error)
    return _error(HTTPStatus.BAD_GATEWAY, f"cannot reach {request.url.netloc.decode()}: {cause}")
