"""Run a job to its end, and leave nothing of it running."""

import os
import selectors
import shlex
import signal
import socket
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from io import FileIO
from pathlib import Path

from headwater_gate.base.debug_log import debug
from headwater_gate.sandbox.job import Job, JobResources, Mount, Sandbox

LARGEST_FILE = 4 << 30
KEPT_OUTPUT = 256 << 10
_POLL_SECONDS = 0.05
_DRAIN_SECONDS = 2
# Some CLIs exit with output unwritten when the socket's buffer is full.
_SEND_BUFFER = 8 << 20
_CERTIFICATE_VARIABLES = (
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
    "NODE_EXTRA_CA_CERTS",
    "GIT_SSL_CAINFO",
)
_PROXY_VARIABLES = ("HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "ALL_PROXY")
_LOADER_PREFIXES = ("LD_", "GLIBC_", "GCONV_", "MALLOC_")

_cancelled = threading.Event()


class Cancelled(Exception):
    """The command is ending, so this job's result must not be used."""


@dataclass(frozen=True)
class Exit:
    code: int
    """As a shell gives it: 128 plus the signal for a job that was killed."""
    timed_out: bool
    output: str
    """The end of standard error, and of standard output unless `on_output` took that."""

    @property
    def ok(self) -> bool:
        return self.code == 0 and not self.timed_out

    @property
    def output_tail(self) -> str:
        return " ".join(self.output.split())[-300:]


@contextmanager
def workers(count: int) -> Iterator[ThreadPoolExecutor]:
    """Threads that run jobs. An error or Ctrl-C in the block ends every job that they started."""
    pool = ThreadPoolExecutor(count)
    try:
        yield pool
        pool.shutdown()
    except BaseException:
        _cancelled.set()
        pool.shutdown(cancel_futures=True)
        _cancelled.clear()
        raise


def raise_if_cancelled() -> None:
    if _cancelled.is_set():
        raise Cancelled


def _network_settings() -> JobResources:
    """Pass on this machine's proxy and certificate settings."""
    names = (*_CERTIFICATE_VARIABLES, *_PROXY_VARIABLES, *map(str.lower, _PROXY_VARIABLES))
    env = {name: os.environ[name] for name in names if name in os.environ}
    files = (Path(env[name]).resolve() for name in _CERTIFICATE_VARIABLES if env.get(name))
    return JobResources(tuple(Mount(file) for file in files if file.exists()), env=env)


def _environment(sandbox: Sandbox, job: Job) -> dict[str, str]:
    return {
        "HOME": sandbox.home_path(job.home),
        "USER": "agent",
        "LANG": "C.UTF-8",
        "TMPDIR": "/tmp" if sandbox.isolates else str(job.temporary),
        **job.resources.env,
        "PATH": os.pathsep.join([*dict.fromkeys(job.resources.path), sandbox.system_path]),
    }


def _take_loader_variables(env: dict[str, str]) -> list[str]:
    """Move the variables that load code into any program to a command that sets them.

    The sandbox's own program starts outside it, and must not load a library from the job's tree.
    """
    names = [name for name in env if name.startswith(_LOADER_PREFIXES)]
    return ["/usr/bin/env", *(f"{name}={env.pop(name)}" for name in names)] if names else []


def _pipe() -> tuple[FileIO, FileIO]:
    reading, writing = os.pipe()
    return FileIO(reading), FileIO(writing, "w")


def _log_channel() -> tuple[FileIO, FileIO]:
    """Make a socket pair. Unlike a pipe, the agent's commands cannot reopen it through /proc."""
    ours, theirs = socket.socketpair()
    with suppress(OSError):
        theirs.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _SEND_BUFFER)
    return FileIO(ours.detach()), FileIO(theirs.detach(), "w")


def execute(
    sandbox: Sandbox,
    job: Job,
    *,
    on_output: Callable[[bytes], None] | None = None,
    should_stop: Callable[[], bool] = lambda: False,
    extra_seconds: Callable[[], float] = lambda: 0,
    inherit: tuple[int, ...] = (),
) -> Exit:
    """Run a job until it ends, runs out of time, or `should_stop` returns True.

    `on_output` takes its standard output. `extra_seconds` is added to its time limit, and may
    grow while it runs. `inherit` lists file descriptors that it keeps open.
    """
    if job.online:
        job = replace(job, resources=_network_settings() + job.resources)
    job.temporary.mkdir(exist_ok=True)
    kept = bytearray()

    def keep(chunk: bytes) -> None:
        kept.extend(chunk)
        del kept[:-KEPT_OUTPUT]

    with ExitStack() as stack:
        out, their_out = map(stack.enter_context, _log_channel() if on_output else _pipe())
        err, their_err = map(stack.enter_context, _pipe())
        stdin = stack.enter_context(tempfile.TemporaryFile(dir=job.home.parent))
        stdin.write(job.stdin)
        stdin.seek(0)
        wrapped = sandbox.wrap(job)
        for descriptor in wrapped.descriptors:
            stack.callback(os.close, descriptor)
        limit = f'ulimit -f {LARGEST_FILE // 512} 2>/dev/null; exec "$@"'
        debug(f"job in {job.tree}: {shlex.join(map(str, job.argv))}")
        env = _environment(sandbox, job)
        set_inside = _take_loader_variables(env)
        child = subprocess.Popen(
            [*wrapped.argv, *set_inside, "/bin/sh", "-c", limit, "sh", *job.argv],
            cwd=job.tree if sandbox.isolates else job.tree / job.directory,
            env=env,
            stdin=stdin,
            stdout=their_out,
            stderr=their_err,
            pass_fds=(*wrapped.descriptors, *inherit),
            start_new_session=True,
        )
        stack.callback(_kill_process_group, child)
        their_out.close()
        their_err.close()
        streams = stack.enter_context(selectors.DefaultSelector())
        streams.register(out, selectors.EVENT_READ, on_output or keep)
        streams.register(err, selectors.EVENT_READ, keep)
        timed_out = _supervise(child, streams, lambda: job.timeout + extra_seconds(), should_stop)
    code = child.returncode if child.returncode >= 0 else 128 - child.returncode
    debug(f"job in {job.tree}: exit {code}{' after its time limit' if timed_out else ''}")
    return Exit(code, timed_out, kept.decode(errors="replace"))


def _supervise(
    child: subprocess.Popen[bytes],
    streams: selectors.BaseSelector,
    time_limit: Callable[[], float],
    should_stop: Callable[[], bool],
) -> bool:
    """Pass on the child's output until it ends or is ended. Return whether it timed out."""
    started = time.monotonic()
    timed_out = False
    while child.poll() is None and not should_stop() and not _cancelled.is_set():
        if timed_out := time.monotonic() - started > time_limit():
            break
        if streams.get_map():
            _read_available(streams)
        else:
            with suppress(subprocess.TimeoutExpired):
                child.wait(_POLL_SECONDS)
    _kill_process_group(child)
    # The streams close with the last process that holds them.
    deadline = time.monotonic() + _DRAIN_SECONDS
    while streams.get_map() and time.monotonic() < deadline:
        _read_available(streams)
    raise_if_cancelled()
    return timed_out


def _read_available(streams: selectors.BaseSelector) -> None:
    for stream, _ in streams.select(_POLL_SECONDS):
        if chunk := os.read(stream.fd, 1 << 20):
            stream.data(chunk)
        else:
            streams.unregister(stream.fileobj)


def _kill_process_group(child: subprocess.Popen[bytes]) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(child.pid, signal.SIGKILL)
    child.wait()
