"""Start one paid agent in the sandbox, watch it, and end it at its caps."""

import os
import re
import time
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO

from headwater_gate.agents.answer import as_answer
from headwater_gate.agents.interface import Launch, Reading, Setup
from headwater_gate.agents.kinds import AGENTS
from headwater_gate.agents.log import LogStream
from headwater_gate.base.errors import CannotJudge
from headwater_gate.base.files import subfolder, write_atomically
from headwater_gate.base.settings import AgentSettings, Arm, argv
from headwater_gate.base.transcript import Answer, Fault, Transcript
from headwater_gate.base.trial import Cap, Plan, Trial, TrialKey, Usage
from headwater_gate.run.meter import Meter
from headwater_gate.run.redact import Redactor
from headwater_gate.sandbox.job import Job, Mount, Provision, Sandbox
from headwater_gate.sandbox.process import Exit, execute
from headwater_gate.sandbox.programs import provide
from headwater_gate.sandbox.proxy import Model, Proxy
from headwater_gate.store.runs import LOG

LARGEST_LOG = 256 << 20
LONGEST_LOOP = 8
_LONGEST_PLAIN_ANSWER = 256 << 10
_VERSION_SECONDS = 120
# A shell's "cannot run" and "not found", and EX_TEMPFAIL, with which a command reports a fault.
_FAULT_CODES = (126, 127, 75)
_FIRST_SIGNAL_CODE = 129


class _Log:
    """Standard output on its way to disk and to the reader, with the keys taken out."""

    def __init__(self, file: IO[bytes], redactor: Redactor, stream: LogStream | None) -> None:
        self._file, self._redactor, self.stream = file, redactor, stream
        self.size = 0
        self.start = b""

    def take(self, chunk: bytes) -> None:
        if self.size > LARGEST_LOG:
            return
        chunk = self._redactor.clean_stream(chunk)
        self.size += len(chunk)
        self._file.write(chunk)
        if self.stream:
            self.stream.feed(chunk)
        elif len(self.start) <= _LONGEST_PLAIN_ANSWER:
            self.start += chunk

    @property
    def cap(self) -> Cap | None:
        if self.stream and self.stream.repeats >= LONGEST_LOOP:
            return "loop"
        return "output" if self.size > LARGEST_LOG else None


@dataclass(frozen=True)
class Assignment:
    key: TrialKey
    arm: Arm
    prompt: str
    tree: Path
    home: Path
    provision: Provision
    """The project's environment."""
    attempt: Path


class Driver:
    """Making one checks, before any spend, that the agent can start."""

    def __init__(self, name: str, plan: Plan, sandbox: Sandbox, scratch: Path) -> None:
        settings = plan.agents[name]
        assert settings
        self._settings, self._plan, self._sandbox = settings, plan, sandbox
        self._cli = None if settings.kind == "command" else AGENTS[settings.kind]
        self._endpoint = self._cli and self._cli.endpoint(settings, os.environ)
        key = [self._endpoint.key_variable] if self._endpoint else []
        if unset := [
            variable for variable in (*key, *settings.env) if not os.environ.get(variable)
        ]:
            fix = self._cli.LOGIN_HELP if self._cli and unset[0] in key else "set it"
            raise CannotJudge(f"the agent `{name}` needs {unset[0]}, which is not set", fix)
        self.secrets = [os.environ[variable].strip() for variable in (*key, *settings.env)]
        self._provision = self._programs(name, settings)
        self._version = self._ask_version(scratch)

    def drive(self, work: Assignment) -> Trial:
        settings, sandbox = self._settings, self._sandbox
        workspace, meter, model = sandbox.tree_path(work.tree), None, None
        direct_hosts = self._endpoint.direct_hosts if self._endpoint else ()
        if self._cli and self._endpoint and not direct_hosts:
            meter = Meter(settings, self._cli.OWN_CAPS, self._plan.trial_usd)
            model = Model(self._endpoint.base_url, self.secrets[0], meter)
        kind = settings.log if settings.kind == "command" else settings.kind
        hosts = (*self._plan.network, *work.arm.mcp_hosts, *direct_hosts)
        with ExitStack() as stack:
            proxy = stack.enter_context(Proxy(hosts, model))
            if meter:
                stack.callback(meter.ended.set)
            file = stack.enter_context((work.attempt / LOG).open("wb"))
            log = _Log(file, Redactor(self.secrets), LogStream(kind, workspace) if kind else None)
            job, inherit = proxy.serve(sandbox, self._job(work, proxy))

            def cap() -> Cap | None:
                return (meter.cap if meter else None) or log.cap

            started = time.monotonic()
            end = execute(
                sandbox, job, on_output=log.take, should_stop=lambda: bool(cap()), inherit=inherit
            )
            seconds = round(time.monotonic() - started, 3)
            log.take(b"")
        errors = Redactor(self.secrets).clean(end.output.encode())
        if errors:
            write_atomically(work.attempt / "stderr.txt", errors)
        end = replace(end, output=errors.decode())
        reading = log.stream.reading() if log.stream else _plain_reading(log, workspace, end)
        usage = meter.complete(reading.usage) if meter else reading.usage
        capped_by = "time" if end.timed_out else cap()
        unknown_cost = max(self._plan.trial_usd, meter.estimated_usd() if meter else 0)
        return Trial(
            **work.key._asdict(),
            transcript=_transcript(reading, end, capped_by, meter),
            usage=usage.model_copy(update={"seconds": seconds}),
            charged_usd=unknown_cost if usage.usd is None else usage.usd,
            cap=capped_by,
            cli_version=self._version or reading.cli_version,
            model=(meter and meter.model) or reading.model or settings.model,
            refused_hosts=tuple(
                Redactor(self.secrets).clean(host.encode()).decode()
                for host in sorted(proxy.refused)
            ),
        )

    def _job(self, work: Assignment, proxy: Proxy) -> Job:
        settings, sandbox = self._settings, self._sandbox
        if self._cli and self._endpoint:
            places = sandbox.tree_path(work.tree), sandbox.home_path(work.home)
            launch = self._cli.launch(
                Setup(
                    settings,
                    work.arm,
                    self._plan.trial_usd,
                    *places,
                    self._endpoint,
                    proxy.url,
                    proxy.placeholder if proxy.model else self.secrets[0],
                )
            )
        else:
            launch = Launch(argv(settings.command or ""))
        for name, text in launch.home_files.items():
            (work.home / name).parent.mkdir(parents=True, exist_ok=True)
            (work.home / name).write_text(text, encoding="utf-8")
        env = {variable: os.environ[variable] for variable in settings.env} | dict(launch.env)
        provision = work.provision + self._provision + Provision(env=env)
        for server in work.arm.mcp.values():
            provision += _provide_command((server.command or "", *server.args))
        prompt = work.prompt.encode(errors="replace")
        return Job(
            launch.argv, work.tree, work.home, settings.timeout, ".", provision, stdin=prompt
        )

    def _programs(self, name: str, settings: AgentSettings) -> Provision:
        command = (self._cli.PROGRAM,) if self._cli else argv(settings.command or "")
        in_workspace = "/" in command[0] and not command[0].startswith("/")
        if not in_workspace and not provide(command[0]):
            fix = f"run `npm install -g {self._cli.PACKAGE}`" if self._cli else "install it"
            raise CannotJudge(f"the agent `{name}` needs {command[0]}, which is not on PATH", fix)
        # Some CLIs search with ripgrep, and cannot download it from in here.
        return _provide_command(command) + (provide("rg") or Provision())

    def _ask_version(self, scratch: Path) -> str | None:
        if not self._cli:
            return None
        with subfolder(scratch) as tree, subfolder(scratch) as home:
            command = (self._cli.PROGRAM, "--version")
            end = execute(
                self._sandbox, Job(command, tree, home, _VERSION_SECONDS, ".", self._provision)
            )
        version = re.search(r"\d+\.\d+\.\d+", end.output)
        if not end.ok or not version:
            raise CannotJudge(
                f"{self._cli.PROGRAM} does not start in the sandbox: {_last_words(end)}",
                f"run `npm install -g {self._cli.PACKAGE}`",
            )
        return version[0]


def _provide_command(command: tuple[str, ...]) -> Provision:
    """The program, and each file that an argument names by its full path."""
    files = [word for word in command[1:] if word.startswith("/") and os.path.isfile(word)]  # noqa: PTH113
    program = provide(command[0]) if not command[0].startswith(".") else None
    return (program or Provision()) + Provision(tuple(Mount(Path(file)) for file in files))


def _plain_reading(log: _Log, workspace: str, end: Exit) -> Reading:
    """A command without a log: its output is its final message, and its calls are unobserved."""
    broke = end.code in _FAULT_CODES or end.code >= _FIRST_SIGNAL_CODE
    answer = as_answer(log.start.decode(errors="replace"), workspace)
    return Reading("cut_off" if broke else "completed", None, answer, Usage())


def _transcript(reading: Reading, end: Exit, cap: Cap | None, meter: Meter | None) -> Transcript:
    ending, answer, cause = reading.ending, reading.answer, reading.error
    if cap == "time" and meter and not meter.is_served:
        ending, cause = "api_error", "the time ran out while the model was not answering"
    elif cap and ending != "api_error" and (ending != "unreadable" or not reading.calls):
        ending = "completed" if ending == "completed" else "capped"
        answer = answer if ending == "completed" else Answer()
    fault = None
    if ending not in ("completed", "capped"):
        cause = f"{cause or _last_words(end)} (exit status {end.code})".strip()
        fault = Fault(layer="environment" if ending == "api_error" else "adapter", cause=cause)
    return Transcript(ending=ending, fault=fault, calls=reading.calls, answer=answer)


def _last_words(end: Exit) -> str:
    return " ".join(end.output.split())[-300:]
