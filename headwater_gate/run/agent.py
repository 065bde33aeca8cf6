"""How one paid agent is started: its program, its key and its settings."""

import os
import re
import time
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO

from headwater_gate.agents.answer import as_answer
from headwater_gate.agents.interface import Agent, AgentCommand, LaunchOptions, ParsedLog
from headwater_gate.agents.log import LogStream
from headwater_gate.agents.registry import cli_of, install_advice, secrets_of
from headwater_gate.base.errors import BadInput, CannotJudge
from headwater_gate.base.files import subfolder, write_atomically
from headwater_gate.gateway.meter import Meter
from headwater_gate.gateway.proxy import Model, Proxy
from headwater_gate.gateway.waiting import Backoff
from headwater_gate.models.config import AgentSettings, Arm, CliKind, argv
from headwater_gate.models.transcript import Answer, Ending, Fault, Transcript
from headwater_gate.models.trial import Cap, Plan, Trial, TrialKey, Usage
from headwater_gate.run.disk import Space
from headwater_gate.run.kills import Kills, out_of_memory_kills
from headwater_gate.run.redact import Redactor, private_values
from headwater_gate.run.required_programs import missing_script, resources_for_command
from headwater_gate.sandbox.job import Job, JobResources, Sandbox
from headwater_gate.sandbox.process import Exit, execute
from headwater_gate.sandbox.programs import mounts_for_program
from headwater_gate.store.runs import LOG

_VERSION_SECONDS = 120


@dataclass(frozen=True)
class TrialInput:
    key: TrialKey
    arm: Arm
    prompt: str
    tree: Path
    home: Path
    provision: JobResources
    """The project's environment."""
    attempt: Path
    space: Space
    """It holds the tree and the home."""


class Launcher:
    """Making one checks, before any spend, that the agent can start."""

    def __init__(self, name: str, settings: AgentSettings, sandbox: Sandbox, scratch: Path) -> None:
        self._name, self._settings, self._sandbox = name, settings, sandbox
        self.cli = cli = cli_of(settings)
        self.endpoint = cli.endpoint(settings, os.environ) if cli else None
        secrets = {v: self._value(v, fix) for v, fix in secrets_of(settings, os.environ).items()}
        self.secrets = list(secrets.values())
        self.key = secrets[self.endpoint.key_variable] if self.endpoint else ""
        if self.endpoint:
            self._require_url(self.endpoint.base_url)
        self._provision = resources_for_agent(name, settings, sandbox)
        self.version = ask_version(cli, sandbox, self._provision, scratch) if cli else None

    def job(self, work: TrialInput, proxy: Proxy, trial_usd: float) -> Job:
        launch = self._launch(work, proxy, trial_usd)
        for name, text in launch.home_files.items():
            (work.home / name).parent.mkdir(parents=True, exist_ok=True)
            (work.home / name).write_text(text, encoding="utf-8")
        env = {variable: os.environ[variable] for variable in self._settings.env} | dict(launch.env)
        provision = work.provision + self._provision + JobResources(env=env)
        for server in work.arm.mcp.values():
            if server.command:
                provision += resources_for_command((server.command, *server.args), self._sandbox)
        prompt, timeout = work.prompt.encode(errors="replace"), self._settings.timeout
        return Job(launch.argv, work.tree, work.home, timeout, provision=provision, stdin=prompt)

    def _launch(self, work: TrialInput, proxy: Proxy, trial_usd: float) -> AgentCommand:
        if self.cli and self.endpoint:
            setup = LaunchOptions(
                self._settings,
                work.arm,
                trial_usd,
                self.endpoint,
                proxy.url,
                proxy.placeholder if proxy.model else self.key,
            )
            return self.cli.launch(setup)
        if script := missing_script(command_of(self._settings), work.tree):
            raise CannotJudge(
                f"the agent `{self._name}` runs {script}, which is not there for {work.key.probe}",
                "give its full path in `command`; a probe may start before the script was added",
            )
        return AgentCommand(command_of(self._settings))

    def _value(self, variable: str, fix: str) -> str:
        if value := os.environ.get(variable, "").strip():
            return value
        raise CannotJudge(f"the agent `{self._name}` needs {variable}, which is not set", fix)

    def _require_url(self, url: str) -> None:
        if not re.fullmatch(r"https?://[^\s/?#]+[^\s?#]*", url):
            raise BadInput(
                f"the base URL of the agent `{self._name}` cannot be used",
                "write `base_url`, or the CLI's variable, as http(s)://HOST[:PORT][/PATH]",
            )


def command_of(settings: AgentSettings) -> tuple[str, ...]:
    cli = cli_of(settings)
    return (cli.PROGRAM,) if cli else argv(settings.command or "")


def require_program(name: str, settings: AgentSettings) -> None:
    """One with a relative path is looked up in each workspace."""
    program, cli = command_of(settings)[0], cli_of(settings)
    in_workspace = "/" in program and not program.startswith("/")
    if not in_workspace and not mounts_for_program(program):
        fix = install_advice(cli.PACKAGE) if cli else "install it"
        raise CannotJudge(f"the agent `{name}` needs {program}, which is not on PATH", fix)


def resources_for_agent(name: str, settings: AgentSettings, sandbox: Sandbox) -> JobResources:
    require_program(name, settings)
    # Some CLIs search with ripgrep, and cannot download it from in here.
    return resources_for_command(command_of(settings), sandbox) + (
        mounts_for_program("rg") or JobResources()
    )


def ask_version(cli: Agent, sandbox: Sandbox, provision: JobResources, scratch: Path) -> str:
    with subfolder(scratch) as tree, subfolder(scratch) as home:
        job = Job((cli.PROGRAM, "--version"), tree, home, _VERSION_SECONDS, provision=provision)
        end = execute(sandbox, job)
    version = re.search(r"\d+\.\d+\.\d+", end.output)
    if not end.ok or not version:
        raise CannotJudge(
            f"{cli.PROGRAM} does not start in the sandbox: {end.last_words}",
            install_advice(cli.PACKAGE),
        )
    return version[0]


LONGEST_SILENCE = 300
_SILENT_SHARE = 1 / 4


def classify_ending(
    reading: ParsedLog, end: Exit, cap: Cap | None, meter: Meter | None, timeout: int
) -> Transcript:
    """The first rule that fits."""

    def ours(ending: Ending, cause: str) -> Transcript:
        fault = Fault(layer="environment" if ending == "api_error" else "adapter", cause=cause)
        return Transcript(ending=ending, fault=fault, calls=reading.calls, answer=reading.answer)

    started = _has_started(reading, meter)
    if reading.ending == "completed" and meter and not started:
        return ours("cut_off", f"the CLI ended without asking its model: {_said(reading, end)}")
    if reading.ending in ("completed", "capped"):
        return Transcript(ending=reading.ending, calls=reading.calls, answer=reading.answer)
    if meter and meter.gave_up and reading.ending != "api_error":
        return ours("api_error", meter.gave_up)
    if cap == "time" and reading.ending != "api_error":
        silence = meter.longest_silence if meter else 0
        if silence >= min(LONGEST_SILENCE, timeout * _SILENT_SHARE):
            return ours("api_error", f"the time ran out; the model was silent for {silence:.0f} s")
        if not started:
            cause = f"the time ran out before the model's first answer: {_said(reading, end)}"
            return ours("api_error", cause)
    if cap == "self-kill" and not started:
        return ours(reading.ending, f"it was killed before its first turn: {_said(reading, end)}")
    if cap and reading.ending == "cut_off":
        return Transcript(ending="capped", calls=reading.calls, answer=Answer())
    return ours(reading.ending, f"{_said(reading, end)} (exit status {end.code})")


def crash_of(transcript: Transcript, end: Exit, cap: Cap | None) -> str | None:
    """How an agent ended that is graded although it died. A log that is whole outranks a status."""
    failed_without_log = transcript.calls is None and transcript.ending == "completed" and end.code
    killed = cap == "self-kill" and transcript.ending == "capped"
    if not failed_without_log and not killed:
        return None
    return f"{end.last_words or 'it gave no reason'} (exit status {end.code})"


def _has_started(reading: ParsedLog, meter: Meter | None) -> bool:
    """Nothing watches a command without a log, so it is taken to have started."""
    unwatched = reading.calls is None and reading.ending != "unreadable"
    logged = reading.calls or reading.usage.output_tokens or reading.usage.turns
    return bool(unwatched or logged or (meter and meter.was_answered))


def _said(reading: ParsedLog, end: Exit) -> str:
    if reading.ending == "api_error":
        return reading.error
    return "; ".join(filter(None, (reading.error, end.last_words))) or "it gave no reason"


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
        self.secrets = private_values(self._launcher.secrets, plan)

    def drive(self, work: TrialInput) -> Trial:
        proxy, meter = self._way_out(work)
        with proxy:
            reading, end, cap, seconds = self._watch(work, proxy, meter)
        transcript = classify_ending(reading, end, cap, meter, self._settings.timeout)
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
