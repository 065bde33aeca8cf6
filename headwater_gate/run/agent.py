"""Start a paid agent, stop it at its trial limits, and work out who caused its end."""

import os
import re
import signal
import time
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from headwater_gate.agents.interface import Agent, AgentCommand, LaunchOptions, ParsedLog
from headwater_gate.agents.registry import cli_of, install_advice, secrets_of
from headwater_gate.base.debug_log import debug
from headwater_gate.base.errors import CannotJudge
from headwater_gate.base.files import subfolder, write_atomically
from headwater_gate.gateway.clouds import open_cloud
from headwater_gate.gateway.meter import Meter
from headwater_gate.gateway.providers import KeyProvider, Provider, require_base_url
from headwater_gate.gateway.proxy import Model, Proxy
from headwater_gate.gateway.waiting import Backoff
from headwater_gate.models.agent_result import AgentResult
from headwater_gate.models.config import AgentSettings, Arm, argv
from headwater_gate.models.transcript import Answer, Ending, Fault, Transcript
from headwater_gate.models.trial import Cap, Plan, TrialKey, Usage
from headwater_gate.run.disk import Space
from headwater_gate.run.kills import Kills, out_of_memory_kills
from headwater_gate.run.log_capture import LogCapture
from headwater_gate.run.redact import Redactor, private_values
from headwater_gate.run.required_programs import missing_script, resources_for_command
from headwater_gate.sandbox.job import Job, JobResources, Sandbox
from headwater_gate.sandbox.process import Exit, execute
from headwater_gate.sandbox.programs import mounts_for_program
from headwater_gate.store.runs import ERROR_OUTPUT, LOG, trial_name

# A time-out is the provider's doing if the model was silent for this many seconds, or for this
# share of the time limit.
LONGEST_SILENCE = 300
_SILENT_SHARE = 1 / 4
_VERSION_SECONDS = 120
_NO_REASON = "it gave no reason"


@dataclass(frozen=True)
class TrialInput:
    """What an agent is given for one attempt."""

    key: TrialKey
    arm: Arm
    prompt: str
    tree: Path
    home: Path
    resources: JobResources
    """The project's environment."""
    attempt_folder: Path
    """Where the log is stored."""
    space: Space
    """It holds the tree and the home."""


class _Finished(NamedTuple):
    log: ParsedLog
    end: Exit
    limit: Cap | None
    seconds: float


class AgentRunner:
    """Runs one agent of gate.yml. Threads may share it.

    Creating it checks that the agent has its key and can start, before any money is spent.
    """

    def __init__(
        self, name: str, plan: Plan, sandbox: Sandbox, scratch: Path, *, has_tools: bool = True
    ) -> None:
        settings = plan.agents[name]
        assert settings
        self._name = name
        self._settings = settings
        self._plan = plan
        self._sandbox = sandbox
        self._has_tools = has_tools
        self._cli = cli = cli_of(settings)
        self._endpoint = cli.endpoint(settings, os.environ) if cli else None
        values = _required_variables(name, settings)
        secrets = list(values.values())
        self._key = self._region = ""
        self._provider: Provider | None = None
        if settings.provider:
            self._provider = cloud = open_cloud(name, settings)
            self._region = cloud.region
            secrets += cloud.secrets()
        elif self._endpoint:
            self._key = values[self._endpoint.key_variable]
            require_base_url(name, self._endpoint.base_url)
            self._provider = KeyProvider(self._endpoint.base_url, self._key)
        self.secrets = private_values(secrets, plan)
        self._resources = resources_for_agent(name, settings, sandbox)
        self._version = ask_version(cli, sandbox, self._resources, scratch) if cli else None
        self._backoff = Backoff()
        self._kills = Kills(isolated=sandbox.isolates)

    def run(self, trial_input: TrialInput) -> AgentResult:
        """Let the agent work in its workspace until it ends or meets a limit."""
        proxy, meter = self._make_proxy(trial_input.arm)
        with proxy:
            log, end, limit, seconds = self._execute(trial_input, proxy, meter)
        transcript = classify_ending(log, end, limit, meter, self._settings.timeout)
        usage = meter.complete(log.usage) if meter else log.usage
        debug(
            f"{trial_name(trial_input.key)}: the agent ended as `{transcript.ending}` after "
            f"{seconds:.0f} s (exit status {end.code}, limit {limit}, cost {usage.usd})"
        )
        redactor = Redactor(self.secrets)
        return AgentResult(
            transcript=transcript,
            usage=usage.model_copy(update={"seconds": seconds}),
            charged_usd=self._charge(usage, meter),
            cap=limit if transcript.ending == "capped" else None,
            crash=describe_crash(transcript, end, limit),
            cli_version=self._version or log.cli_version,
            model=(meter and meter.model) or log.model or self._settings.model,
            refused_hosts=tuple(map(redactor.clean_text, sorted(proxy.blocked_hosts))),
        )

    def _make_proxy(self, arm: Arm) -> tuple[Proxy, Meter | None]:
        """Make the agent's only route to the network, with a meter if its model is behind it."""
        direct_hosts = self._endpoint.direct_hosts if self._endpoint else ()
        hosts = (*self._plan.network, *arm.mcp_hosts, *direct_hosts)
        if not self._cli or not self._provider or direct_hosts:
            return Proxy(hosts, None), None
        meter = Meter(self._settings, self._cli.OWN_CAPS, self._plan.trial_usd, self._backoff)
        return Proxy(hosts, Model(self._provider, meter, self._has_tools)), meter

    def _command(self, trial_input: TrialInput, proxy: Proxy) -> AgentCommand:
        if self._cli and self._endpoint:
            # The proxy swaps the placeholder for the real key, so the sandbox never sees that.
            key = proxy.placeholder if proxy.model else self._key
            options = LaunchOptions(
                self._settings,
                trial_input.arm,
                self._plan.trial_usd,
                self._endpoint,
                proxy.url,
                key,
                self._region,
            )
            return self._cli.build_command(options)
        command = command_of(self._settings)
        if script := missing_script(command, trial_input.tree):
            raise CannotJudge(
                f"the agent `{self._name}` runs {script}, which is not there in the workspace of "
                f"the probe {trial_input.key.probe}",
                "give the script's full path in `command`, since a probe may start at a commit "
                "from before the script was added",
                code="agent-script-missing",
            )
        return AgentCommand(command)

    def _make_job(self, trial_input: TrialInput, proxy: Proxy) -> Job:
        """Write the CLI's settings into its home, and gather what its command needs."""
        command = self._command(trial_input, proxy)
        for name, text in command.home_files.items():
            path = trial_input.home / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, encoding="utf-8")
        env = {variable: os.environ[variable] for variable in self._settings.env}
        env.update(command.env)
        resources = trial_input.resources + self._resources + JobResources(env=env)
        for server in trial_input.arm.mcp.values():
            if server.command:
                resources += resources_for_command((server.command, *server.args), self._sandbox)
        return Job(
            command.argv,
            trial_input.tree,
            trial_input.home,
            self._settings.timeout,
            resources=resources,
            stdin=trial_input.prompt.encode(errors="replace"),
        )

    def _execute(self, trial_input: TrialInput, proxy: Proxy, meter: Meter | None) -> _Finished:
        """Run the agent's process, and store its output."""
        job, descriptors = proxy.serve(self._sandbox, self._make_job(trial_input, proxy))
        folder, space = trial_input.attempt_folder, trial_input.space
        redactor = Redactor(self.secrets)
        with ExitStack() as stack:
            if meter:
                stack.callback(meter.ended.set)
            file = stack.enter_context((folder / LOG).open("wb", buffering=0))
            workspace = self._sandbox.tree_path(trial_input.tree)
            capture = LogCapture(file, redactor, self._settings.log_kind, workspace)
            limits = _Limits(capture, meter, space)
            space.hand_to_agent()
            started = time.monotonic()
            memory_kills_before = out_of_memory_kills()
            end = execute(
                self._sandbox,
                job,
                on_output=capture.take,
                should_stop=limits.should_stop,
                extra_seconds=limits.seconds_waited,
                inherit=descriptors,
            )
            seconds = round(time.monotonic() - started - limits.seconds_waited(), 3)
            space.take_back()
            log = capture.finish(end)
        end = replace(end, output=redactor.clean_text(end.output))
        if end.output:
            write_atomically(folder / ERROR_OUTPUT, end.output.encode())
        limit = "time" if end.timed_out else limits.met()
        if not limit and not limits.stopped:
            status = self._unmasked_status(log, end, meter)
            if self._kills.is_own_doing(replace(end, code=status), memory_kills_before):
                limit = "self-kill"
        return _Finished(log, end, limit, seconds)

    def _unmasked_status(self, log: ParsedLog, end: Exit, meter: Meter | None) -> int:
        """Return the exit status as if the CLI had not caught the signal that ended it."""
        stopped_in_mid_turn = log.ending == "cut_off" and not log.error and _has_started(log, meter)
        if self._cli and stopped_in_mid_turn and end.code == self._cli.SIGTERM_STATUS:
            return 128 + signal.SIGTERM
        return end.code

    def _charge(self, usage: Usage, meter: Meter | None) -> float:
        """Return what counts against the run budget. An unknown cost counts as the trial limit."""
        if usage.usd is not None:
            return usage.usd
        return max(self._plan.trial_usd, meter.estimated_usd() if meter else 0)


class _Limits:
    """Everything except the clock that can end a running agent."""

    def __init__(self, capture: LogCapture, meter: Meter | None, space: Space) -> None:
        self._capture = capture
        self._meter = meter
        self._space = space
        self.stopped = False

    def should_stop(self) -> bool:
        by_meter = self._meter and (self._meter.limit or self._meter.gave_up)
        self.stopped = bool(by_meter or self._capture.limit or self._space.must_stop())
        return self.stopped

    def met(self) -> Cap | None:
        if self._meter and self._meter.limit:
            return self._meter.limit
        if self._space.filled_by_agent:
            return "disk"
        return self._capture.limit

    def seconds_waited(self) -> float:
        """Return the time lost to a busy provider, which does not count against the agent."""
        return self._meter.delays.seconds() if self._meter else 0


# Who caused the end: the agent, which is graded, or the infrastructure, which is not.


def classify_ending(
    log: ParsedLog, end: Exit, limit: Cap | None, meter: Meter | None, timeout: int
) -> Transcript:
    """Turn a log into a transcript, which has a fault if the agent did not cause its own end.

    The first rule that fits applies.
    """
    reason = _stated_reason(log, end)
    started = _has_started(log, meter)
    logged_api_error = log.ending == "api_error"
    if log.ending == "completed" and meter and not started:
        cause = f"the CLI ended without asking its model: {reason}"
        return _not_scored(log, "cut_off", "model-never-asked", cause)
    if log.ending in ("completed", "capped"):
        return _transcript(log, log.ending)
    if meter and meter.gave_up and not logged_api_error:
        return _not_scored(log, "api_error", "provider-unavailable", meter.gave_up)
    if limit == "time" and not logged_api_error:
        silence = meter.longest_silence if meter else 0
        if silence >= min(LONGEST_SILENCE, timeout * _SILENT_SHARE):
            cause = f"the time ran out after the model had been silent for {silence:.0f} s"
            return _not_scored(log, "api_error", "provider-silent", cause)
        if not started:
            cause = f"the time ran out before the model's first answer: {reason}"
            return _not_scored(log, "api_error", "no-first-answer", cause)
    if limit == "self-kill" and not started:
        cause = f"the agent was killed before its first turn: {reason}"
        return _not_scored(log, log.ending, "killed-before-start", cause)
    if limit and log.ending == "cut_off":
        return _transcript(log, "capped").model_copy(update={"answer": Answer()})
    code = log.ending.replace("_", "-")
    return _not_scored(log, log.ending, code, f"{reason} (exit status {end.code})")


def describe_crash(transcript: Transcript, end: Exit, limit: Cap | None) -> str | None:
    """Say how an agent died, if it is graded all the same.

    A CLI's complete log counts for more than its exit status, so that is never a crash.
    """
    failed_without_log = transcript.calls is None and transcript.ending == "completed" and end.code
    killed_itself = limit == "self-kill" and transcript.ending == "capped"
    if failed_without_log or killed_itself:
        return f"{end.output_tail or _NO_REASON} (exit status {end.code})"
    return None


def _not_scored(log: ParsedLog, ending: Ending, code: str, cause: str) -> Transcript:
    fault = Fault(
        layer="environment" if ending == "api_error" else "adapter", code=code, cause=cause
    )
    return _transcript(log, ending, fault)


def _transcript(log: ParsedLog, ending: Ending, fault: Fault | None = None) -> Transcript:
    return Transcript(
        ending=ending,
        fault=fault,
        calls=log.calls,
        answer=log.answer,
        has_commands=log.has_commands,
    )


def _has_started(log: ParsedLog, meter: Meter | None) -> bool:
    """Tell whether the model ever answered. For a command without a log, assume that it did."""
    if log.calls is None and log.ending != "unreadable":
        return True
    if log.calls or log.usage.output_tokens or log.usage.turns:
        return True
    return meter is not None and meter.was_answered


def _stated_reason(log: ParsedLog, end: Exit) -> str:
    if log.ending == "api_error":
        return log.error
    return "; ".join(filter(None, (log.error, end.output_tail))) or _NO_REASON


# Checks that an agent can start. `doctor` uses them too.


def command_of(settings: AgentSettings) -> tuple[str, ...]:
    cli = cli_of(settings)
    return (cli.PROGRAM,) if cli else argv(settings.command or "")


def require_program(name: str, settings: AgentSettings) -> None:
    """Check that the agent's program is installed. A relative path is looked up in each trial."""
    program = command_of(settings)[0]
    is_in_workspace = "/" in program and not program.startswith("/")
    if is_in_workspace or mounts_for_program(program):
        return
    cli = cli_of(settings)
    raise CannotJudge(
        f"the agent `{name}` needs {program}, which is not on PATH",
        install_advice(cli.PACKAGE) if cli else "install it, or give its full path in `command`",
        code="agent-not-installed",
    )


def resources_for_agent(name: str, settings: AgentSettings, sandbox: Sandbox) -> JobResources:
    """Return what the sandbox must show of this machine for the agent's command to run."""
    require_program(name, settings)
    # Some CLIs search with ripgrep, and cannot download it from inside the sandbox.
    ripgrep = mounts_for_program("rg") or JobResources()
    return resources_for_command(command_of(settings), sandbox) + ripgrep


def ask_version(cli: Agent, sandbox: Sandbox, resources: JobResources, scratch: Path) -> str:
    """Run the CLI's `--version` in the sandbox, which also shows that it starts there."""
    with subfolder(scratch) as tree, subfolder(scratch) as home:
        job = Job((cli.PROGRAM, "--version"), tree, home, _VERSION_SECONDS, resources=resources)
        end = execute(sandbox, job)
    version = re.search(r"\d+\.\d+\.\d+", end.output)
    if not end.ok or not version:
        raise CannotJudge(
            f"{cli.PROGRAM} does not start in the sandbox: {end.output_tail}",
            install_advice(cli.PACKAGE),
            code="agent-cannot-start",
        )
    return version[0]


def _required_variables(name: str, settings: AgentSettings) -> dict[str, str]:
    """Read the agent's key, and the variables that its `env` passes on."""
    values = {}
    for variable, fix in secrets_of(settings, os.environ).items():
        values[variable] = os.environ.get(variable, "").strip()
        if not values[variable]:
            cause = f"the agent `{name}` needs {variable}, which is not set"
            raise CannotJudge(cause, fix, code="variable-not-set")
    return values
