"""Watch one paid agent at work, and end it at its caps."""

import time
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from typing import IO

from headwater_gate.agents.answer import as_answer
from headwater_gate.agents.interface import ParsedLog
from headwater_gate.agents.log import LogStream
from headwater_gate.base.files import write_atomically
from headwater_gate.gateway.meter import Meter
from headwater_gate.gateway.proxy import Model, Proxy
from headwater_gate.gateway.waiting import Backoff
from headwater_gate.models.config import CliKind
from headwater_gate.models.trial import Cap, Plan, Trial, Usage
from headwater_gate.run.disk import Space
from headwater_gate.run.ending import crash_of, transcript_of
from headwater_gate.run.kills import Kills, out_of_memory_kills
from headwater_gate.run.launcher import Launcher, TrialInput
from headwater_gate.run.redact import Redactor, private
from headwater_gate.sandbox.job import Sandbox
from headwater_gate.sandbox.process import Exit, execute
from headwater_gate.store.runs import LOG

LARGEST_LOG = 256 << 20
LONGEST_LOOP = 8
_LONGEST_PLAIN_ANSWER = 256 << 10
# A shell's "cannot run" and "not found", and EX_TEMPFAIL, with which a command reports a fault.
_FAULT_CODES = (126, 127, 75)
_FIRST_SIGNAL_CODE = 129


class _Log:
    """Standard output on its way to disk and to the reader, with the keys taken out."""

    def __init__(
        self, file: IO[bytes], redactor: Redactor, kind: CliKind | None, workspace: str
    ) -> None:
        self._file, self._redactor, self._workspace = file, redactor, workspace
        self._stream = LogStream(kind, workspace) if kind else None
        self._size = 0
        self._start = b""
        self._unwritten = bytearray()
        self.cap: Cap | None = None
        """It stays set, whatever the agent logs before it is gone."""

    def take(self, chunk: bytes) -> None:
        if self._size > LARGEST_LOG:
            return
        chunk = self._redactor.clean_stream(chunk)
        self._size += len(chunk)
        self._unwritten += chunk
        # The agent may have filled the disk. `reading` tries again, once there is room.
        with suppress(OSError):
            self._write()
        if self._stream:
            self._stream.feed(chunk)
        elif len(self._start) <= _LONGEST_PLAIN_ANSWER:
            self._start += chunk
        if self._stream and self._stream.repeats >= LONGEST_LOOP:
            self.cap = "loop"
        elif self._size > LARGEST_LOG:
            self.cap = "output"

    def _write(self) -> None:
        while self._unwritten:
            del self._unwritten[: self._file.write(self._unwritten)]

    def reading(self, end: Exit) -> ParsedLog:
        """The output of a command without a log is its final message; its calls are unobserved."""
        self.take(b"")
        self._write()
        if self._stream:
            return self._stream.reading()
        broke = end.code in _FAULT_CODES or end.code >= _FIRST_SIGNAL_CODE
        answer = as_answer(self._start.decode(errors="replace"), self._workspace)
        return ParsedLog("cut_off" if broke else "completed", None, answer, Usage())


class _Limits:
    """Everything but the clock that can end an agent."""

    def __init__(self, log: _Log, meter: Meter | None, space: Space) -> None:
        self._log, self._meter, self._space = log, meter, space
        self.stopped = False

    def should_stop(self) -> bool:
        by_meter = self._meter and (self._meter.cap or self._meter.gave_up)
        self.stopped = bool(by_meter or self._log.cap or self._space.must_stop())
        return self.stopped

    def cap(self) -> Cap | None:
        if self._meter and self._meter.cap:
            return self._meter.cap
        return "disk" if self._space.filled_by_agent else self._log.cap

    def waited(self) -> float:
        """Seconds that the provider has cost the agent."""
        return self._meter.delays.seconds() if self._meter else 0


class AgentRunner:
    """Making one checks, before any spend, that the agent can start."""

    def __init__(self, name: str, plan: Plan, sandbox: Sandbox, scratch: Path) -> None:
        settings = plan.agents[name]
        assert settings
        self._settings, self._plan, self._sandbox = settings, plan, sandbox
        self._launcher = Launcher(name, settings, sandbox, scratch)
        self._backoff = Backoff()
        self._kills = Kills(isolated=sandbox.isolates)
        self.secrets = private(self._launcher.secrets, plan)

    def drive(self, work: TrialInput) -> Trial:
        proxy, meter = self._way_out(work)
        with proxy:
            reading, end, cap, seconds = self._watch(work, proxy, meter)
        transcript = transcript_of(reading, end, cap, meter, self._settings.timeout)
        usage = meter.complete(reading.usage) if meter else reading.usage
        unknown_cost = max(self._plan.trial_usd, meter.estimated_usd() if meter else 0)
        return Trial(
            **work.key._asdict(),
            transcript=transcript,
            usage=usage.model_copy(update={"seconds": seconds}),
            charged_usd=unknown_cost if usage.usd is None else usage.usd,
            cap=cap if transcript.ending == "capped" else None,
            crash=crash_of(transcript, end, cap),
            cli_version=self._launcher.version or reading.cli_version,
            model=(meter and meter.model) or reading.model or self._settings.model,
            refused_hosts=tuple(map(self._redacted, sorted(proxy.refused))),
        )

    def _way_out(self, work: TrialInput) -> tuple[Proxy, Meter | None]:
        cli, endpoint = self._launcher.cli, self._launcher.endpoint
        direct_hosts = endpoint.direct_hosts if endpoint else ()
        hosts = (*self._plan.network, *work.arm.mcp_hosts, *direct_hosts)
        if not cli or not endpoint or direct_hosts:
            return Proxy(hosts, None), None
        meter = Meter(self._settings, cli.OWN_CAPS, self._plan.trial_usd, self._backoff)
        return Proxy(hosts, Model(endpoint.base_url, self._launcher.key, meter)), meter

    def _watch(
        self, work: TrialInput, proxy: Proxy, meter: Meter | None
    ) -> tuple[ParsedLog, Exit, Cap | None, float]:
        settings, sandbox = self._settings, self._sandbox
        job, inherit = proxy.serve(sandbox, self._launcher.job(work, proxy, self._plan.trial_usd))
        with ExitStack() as stack:
            if meter:
                stack.callback(meter.ended.set)
            file = stack.enter_context((work.attempt / LOG).open("wb", buffering=0))
            log = _Log(
                file, Redactor(self.secrets), settings.log_kind, sandbox.tree_path(work.tree)
            )
            limits = _Limits(log, meter, work.space)
            work.space.hand_to_agent()
            started, memory_kills = time.monotonic(), out_of_memory_kills()
            end = execute(
                sandbox,
                job,
                on_output=log.take,
                should_stop=limits.should_stop,
                extra_seconds=limits.waited,
                inherit=inherit,
            )
            seconds = round(time.monotonic() - started - limits.waited(), 3)
            work.space.take_back()
            reading = log.reading(end)
        end = replace(end, output=self._redacted(end.output))
        if end.output:
            write_atomically(work.attempt / "stderr.txt", end.output.encode())
        cap = "time" if end.timed_out else limits.cap()
        if not cap and not limits.stopped and self._kills.is_own_doing(end, memory_kills):
            cap = "self-kill"
        return reading, end, cap, seconds

    def _redacted(self, text: str) -> str:
        return Redactor(self.secrets).clean(text.encode()).decode()
