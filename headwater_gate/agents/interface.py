"""What every agent CLI offers: how to start it, what it loads, and how to read its log."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

from headwater_gate.models.config import AgentSettings, Arm, CloudName
from headwater_gate.models.transcript import Answer, Call, Ending
from headwater_gate.models.trial import Usage

ReadFile = Callable[[str], str]
"""Gives the text of a file of the workspace."""


def no_text(path: str) -> str:
    """Stand in for `ReadFile` where only the names of files are known."""
    return ""


class Endpoint(NamedTuple):
    """Where the model is served, and how the CLI logs in there."""

    base_url: str
    key_variable: str
    """The variable of ours that holds the key or the subscription token."""
    direct_hosts: tuple[str, ...] = ()
    """For a login that the proxy cannot complete: the CLI gets the real token, and these hosts."""


class CloudVariables(NamedTuple):
    """The variables with which a CLI's own users point it at a cloud."""

    switch: str
    base_url: str
    model: str
    region: tuple[str, ...]
    project: tuple[str, ...] = ()

    def region_in(self, environ: Mapping[str, str]) -> str:
        return _first_value(environ, self.region)

    def project_in(self, environ: Mapping[str, str]) -> str:
        return _first_value(environ, self.project)


def _first_value(environ: Mapping[str, str], names: tuple[str, ...]) -> str:
    return next((environ[name].strip() for name in names if environ.get(name)), "")


@dataclass(frozen=True)
class LaunchOptions:
    """All that an adapter needs to build the command for one trial."""

    settings: AgentSettings
    arm: Arm
    trial_usd: float
    endpoint: Endpoint
    proxy_url: str
    """Stands for `endpoint.base_url`: the proxy appends the rest of each request's path."""
    placeholder: str
    """Stands for the key: the proxy swaps it in the header that carries one."""
    region: str = ""
    """The cloud's region, if the agent has a `provider`."""


@dataclass(frozen=True)
class AgentCommand:
    """How to start a CLI. The prompt always goes to standard input."""

    argv: tuple[str, ...]
    env: Mapping[str, str] = field(default_factory=dict)
    home_files: Mapping[str, str] = field(default_factory=dict)
    """Files to write first, by their path in the agent's empty home folder."""


@dataclass(frozen=True)
class AutoLoadedFiles:
    """The files of a workspace that a CLI loads by itself."""

    always: tuple[str, ...] = ()
    """Instruction files in every request, before their `@` imports."""
    on_demand: tuple[str, ...] = ()
    """Loaded without a read of their own: nested instructions, scoped rules, skills."""
    settings: tuple[str, ...] = ()
    """MCP servers, hooks and other settings that it obeys."""
    follows_imports: bool = False
    max_bytes: int | None = None
    """It drops any instructions beyond this size."""


class SettingsFormat(NamedTuple):
    """How one settings file of a CLI is written."""

    servers: str | None
    """The key that holds the MCP servers. None if the CLI reads no servers from this file."""
    comments: bool = False
    """It is JSON that may hold comments and trailing commas."""
    typed_urls: bool = False
    """A remote server must state its `type`."""
    partial_servers: bool = False
    """An entry may be incomplete, because the CLI merges it with the user's own settings."""
    command_is_list: bool = False
    """A server's `command` holds the arguments too."""


@dataclass(frozen=True)
class FileRules:
    """Which files are a CLI's own, and which ways of writing them it does not forgive.

    Each rule comes from what the real CLI sent to a scripted model.
    """

    signs: tuple[str, ...]
    """Patterns for the files that show that a repository is set up for this CLI."""
    skill_folders: tuple[str, ...]
    """A skill below one of these is meant for this CLI."""
    instruction_names: tuple[str, ...]
    """The names of the instruction files that apply to the folder they are in."""
    main_files: tuple[str, ...]
    """Where a repository usually keeps its top-level instructions for this CLI."""
    usual_patterns: tuple[str, ...] = ()
    """Patterns that `init` always lists under `corpus`."""
    rare_patterns: tuple[str, ...] = ()
    """Patterns that `init` lists only if the repository has such files, or once had."""
    settings_formats: Mapping[str, SettingsFormat] = field(default_factory=dict)
    """The settings files that `audit` checks, by the end of their path."""
    importing_patterns: tuple[str, ...] = ()
    """Patterns for the files in which it replaces `@path` with that file's text."""
    importing_file: str | None = None
    """Its own instruction file, if that can import another."""
    skill_needs_name: bool = False
    longest_skill_values: Mapping[str, int] = field(default_factory=dict)
    """By key of the front matter. It drops a skill with a longer value."""
    forgives_unquoted_colon: bool = True
    forgives_unquoted_brackets: bool = True
    reads_skill_with_bom: bool = True
    reads_skill_in_utf16: bool = False
    follows_import_after_bom: bool = True
    unreadable_with_bom: tuple[str, ...] = ()
    """The settings files that it cannot parse if they start with a byte order mark."""


@dataclass(frozen=True)
class ParsedLog:
    """What a log says."""

    ending: Ending
    calls: tuple[Call, ...] | None
    answer: Answer | None
    usage: Usage
    cli_version: str | None = None
    model: str | None = None
    error: str = ""
    has_commands: bool = False
    """Whether `calls` hold the commands that they ran."""
    """The CLI's words for an `api_error`, or ours for an `unreadable` log."""
    message: str = ""
    """The final message. Only the judge's is ever read: a transcript keeps no prose."""


class LogReader(Protocol):
    """Takes a log one event at a time, so that its size does not matter."""

    repeats: int
    """How many times in a row the latest call was made with the same input and result."""

    def take(self, line: int, event: Mapping[str, Any]) -> None: ...

    def take_unknown(self, line: int) -> None:
        """Record something that is no known event, and so could have been any call."""

    def finish(self) -> ParsedLog: ...


class Agent(Protocol):
    """An adapter: a module of this package that holds all we know about one agent CLI."""

    PROGRAM: str
    PACKAGE: str
    """The npm package, at the version that the tests run."""
    LOGIN_HELP: str
    """How to get a key, or a subscription token where the CLI takes one."""
    SUGGESTED_MODEL: str | None
    """What `init` writes. Prefer an alias, or None for the default: dated models get retired."""
    NEEDS_RIPGREP: bool
    """Its search tool fails unless `rg` is installed."""
    OWN_CAPS: frozenset[str]
    """Which of `turns` and `cost` the CLI enforces itself; we enforce the rest."""
    SIGTERM_STATUS: int
    """Its exit status when `kill` or `pkill` ends it in mid-turn."""
    LOADABLE: tuple[str, ...]
    """Patterns for all that it could load by name, also where another file takes precedence."""
    PRIVATE: tuple[str, ...]
    """Patterns for the files that hold one person's settings, notes or secrets."""
    FILE_RULES: FileRules
    CLOUDS: dict[CloudName, CloudVariables]
    """The values of `provider` that it supports."""

    def endpoint(self, settings: AgentSettings, environ: Mapping[str, str]) -> Endpoint:
        """Say where the model is served, for an agent that has no `provider`.

        If no key is set, name the usual variable for one.
        """

    def cannot_honour(self, settings: AgentSettings, arm: Arm) -> list[str]:
        """Return a sentence, with the fix, for each setting that the CLI would ignore."""

    def build_command(self, options: LaunchOptions) -> AgentCommand:
        """Build the command that runs one trial."""

    def auto_loaded_files(
        self, paths: Collection[str], read: ReadFile = no_text
    ) -> AutoLoadedFiles:
        """Say which of these files it loads. Without `read`, their content is ignored."""

    def reader(self, workspace: str | None) -> LogReader:
        """Make a log reader. The default workspace is the one in the log, else the sandbox's."""
