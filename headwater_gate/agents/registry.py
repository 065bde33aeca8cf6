"""The table of agent CLIs."""

from collections.abc import Mapping

from headwater_gate.agents import claude, codex, copilot, gemini, opencode
from headwater_gate.agents.interface import Agent
from headwater_gate.models.config import AgentSettings, CliKind

AGENTS: dict[CliKind, Agent] = {
    "claude": claude,
    "codex": codex,
    "gemini": gemini,
    "copilot": copilot,
    "opencode": opencode,
}


def cli_of(settings: AgentSettings | None) -> Agent | None:
    """The CLI that we start; None for a command or a built-in agent."""
    return AGENTS[settings.kind] if settings and settings.kind != "command" else None


def secrets_of(settings: AgentSettings | None, environ: Mapping[str, str]) -> dict[str, str]:
    """Each variable that the agent needs, with what to do if it is not set."""
    if not settings:
        return {}
    cli = cli_of(settings)
    key = {cli.endpoint(settings, environ).key_variable: cli.LOGIN_HELP} if cli else {}
    return key | {
        name: "set it, or take it out of `env`" for name in settings.env if name not in key
    }


def install_advice(package: str) -> str:
    """Some CLIs need their install script, which npm 12 runs only for a package that is named."""
    name = package.rpartition("@")[0]
    return f"run `npm install -g --allow-scripts={name} {package}`"
