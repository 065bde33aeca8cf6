"""The table of agent CLIs, and what is gathered from all of their adapters.

To add a CLI, write a module that offers `interface.Agent`, list it in `AGENTS`, and add its name
to `CliKind` in models/config.py.
"""

from collections.abc import Callable, Iterable, Mapping

from headwater_gate.agents import claude, codex, copilot, gemini, opencode
from headwater_gate.agents.interface import Agent, CloudVariables, SettingsFormat
from headwater_gate.models.config import AgentSettings, CliKind, CloudName

# Where several CLIs suit a repository equally well, `init` chooses the first.
AGENTS: dict[CliKind, Agent] = {
    "claude": claude,
    "codex": codex,
    "gemini": gemini,
    "copilot": copilot,
    "opencode": opencode,
}


def _from_all(field: Callable[[Agent], Iterable[str]]) -> tuple[str, ...]:
    """Join one field of every adapter, in order and without repeats."""
    values: list[str] = []
    for agent in AGENTS.values():
        values += field(agent)
    return tuple(dict.fromkeys(values))


def _settings_formats() -> dict[str, SettingsFormat]:
    formats: dict[str, SettingsFormat] = {}
    for agent in AGENTS.values():
        formats.update(agent.FILE_RULES.settings_formats)
    return formats


# `Agent` and `FileRules` explain each of these.
LOADABLE_PATTERNS = _from_all(lambda agent: agent.LOADABLE)
PRIVATE_PATTERNS = _from_all(lambda agent: agent.PRIVATE)
INSTRUCTION_NAMES = _from_all(lambda agent: agent.FILE_RULES.instruction_names)
MAIN_FILES = _from_all(lambda agent: agent.FILE_RULES.main_files)
USUAL_PATTERNS = _from_all(lambda agent: agent.FILE_RULES.usual_patterns)
RARE_PATTERNS = _from_all(lambda agent: agent.FILE_RULES.rare_patterns)
IMPORTING_PATTERNS = _from_all(lambda agent: agent.FILE_RULES.importing_patterns)
SETTINGS_FORMATS = _settings_formats()


def cli_of(settings: AgentSettings | None) -> Agent | None:
    """Return the adapter of the CLI to start, or None for a command or a built-in agent."""
    return AGENTS[settings.kind] if settings and settings.kind != "command" else None


def cloud_variables(settings: AgentSettings) -> CloudVariables:
    """Return the CLI's variables for the agent's `provider`."""
    cli = cli_of(settings)
    assert cli and settings.provider
    return cli.CLOUDS[settings.provider]


def cloud_in_use(cli: Agent, environ: Mapping[str, str]) -> CloudName | None:
    """Return the cloud that the CLI would use if it were started with these variables."""
    for cloud, variables in cli.CLOUDS.items():
        if environ.get(variables.switch, "").strip().lower() in ("1", "true", "yes", "on"):
            return cloud
    return None


def cloud_advice(cli: Agent, environ: Mapping[str, str]) -> str | None:
    """Say how to use the cloud that the CLI's own variables choose, if they choose one."""
    if not (cloud := cloud_in_use(cli, environ)):
        return None
    switch = cli.CLOUDS[cloud].switch
    return f"{switch} is set, so add `provider: {cloud}` to this agent in probes/gate.yml"


def secrets_of(settings: AgentSettings | None, environ: Mapping[str, str]) -> dict[str, str]:
    """Return each variable that the agent needs, with what to do if it is not set.

    A cloud's login is not among them, since it can come from a file or from the machine's role.
    """
    if not settings:
        return {}
    advice = {}
    cli = cli_of(settings)
    if cli and not settings.provider:
        key_variable = cli.endpoint(settings, environ).key_variable
        advice[key_variable] = cloud_advice(cli, environ) or cli.LOGIN_HELP
    for name in settings.env:
        advice.setdefault(name, "set it, or take it out of `env`")
    return advice


def install_advice(package: str) -> str:
    """Say how to install a CLI. npm 12 runs its install script only if the package is named."""
    name = package.rpartition("@")[0]
    return f"run `npm install -g --allow-scripts={name} {package}`"
