"""How one paid agent is started: its program, its key and its settings."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from headwater_gate.agents.interface import Agent, AgentCommand, LaunchOptions
from headwater_gate.agents.registry import cli_of, install_advice, secrets_of
from headwater_gate.base.errors import BadInput, CannotJudge
from headwater_gate.base.files import subfolder
from headwater_gate.gateway.proxy import Proxy
from headwater_gate.models.config import AgentSettings, Arm, argv
from headwater_gate.models.trial import TrialKey
from headwater_gate.run.disk import Space
from headwater_gate.run.required_programs import missing_script, provide_command
from headwater_gate.sandbox.job import Job, JobResources, Sandbox
from headwater_gate.sandbox.process import execute
from headwater_gate.sandbox.programs import mounts_for_program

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
        self._provision = provide_agent(name, settings, sandbox)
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
                provision += provide_command((server.command, *server.args), self._sandbox)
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


def provide_agent(name: str, settings: AgentSettings, sandbox: Sandbox) -> JobResources:
    require_program(name, settings)
    # Some CLIs search with ripgrep, and cannot download it from in here.
    return provide_command(command_of(settings), sandbox) + (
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
