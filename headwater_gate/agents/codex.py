"""The adapter for Codex. `interface.Agent` explains its public names."""

import posixpath
import tomllib
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

from headwater_gate.agents import common
from headwater_gate.agents.interface import (
    AgentCommand,
    AutoLoadedFiles,
    CloudVariables,
    Endpoint,
    FileRules,
    LaunchOptions,
    LogReader,
    ReadFile,
    SettingsFormat,
    no_text,
)
from headwater_gate.agents.reader import (
    HARMLESS,
    SUBAGENT,
    Event,
    Reader,
    ToolAction,
    command_result,
    reported_usage,
    unknown_tool,
)
from headwater_gate.base.paths import join
from headwater_gate.models.config import AgentSettings, Arm, CloudName
from headwater_gate.models.transcript import ShellCommand
from headwater_gate.shell.output import CallResult, FileAccess

PROGRAM = "codex"
PACKAGE = "@openai/codex@0.177.3"
# Its other models call tools in a way that the log does not show.
SUGGESTED_MODEL: str | None = "gpt-5.5"
NEEDS_RIPGREP = False
LOGIN_HELP = "set OPENAI_API_KEY to a key from the OpenAI platform; a ChatGPT login cannot be used"
OWN_CAPS: frozenset[str] = frozenset()
CLOUDS: dict[CloudName, CloudVariables] = {}
SIGTERM_STATUS = 1  # It catches the signal, and exits without logging an error.
LOADABLE: tuple[str, ...] = ("AGENTS.md", "AGENTS.override.md", ".agents", ".codex")
PRIVATE: tuple[str, ...] = ("**/.codex/auth.json",)
FILE_RULES = FileRules(
    # Only Codex reads a skill's agents/openai.yaml.
    signs=("/.codex/", "/AGENTS.override.md", "/.agents/skills/*/agents/openai.yaml"),
    instruction_names=("AGENTS.md", "AGENTS.override.md"),
    main_files=("AGENTS.md",),
    usual_patterns=("AGENTS.md", ".agents/", ".codex/"),
    rare_patterns=("AGENTS.override.md",),
    settings_formats={".codex/config.toml": SettingsFormat("mcp_servers", partial_servers=True)},
    skill_folders=(".agents", ".codex"),
    longest_skill_values={"name": 64},
    reads_skill_with_bom=False,
)

_KEY_VARIABLE = "HEADWATER_GATE_KEY"
_SETTINGS = ".codex/config.toml"
_SWITCHES = {"exec_command": "--disable=shell_tool", "spawn_agent": "--config=agents.enabled=false"}
_NOT_CALLS = ("reasoning", "todo_list", "error")
_INSTRUCTION_BYTES = 32 << 10


def endpoint(settings: AgentSettings, environ: Mapping[str, str]) -> Endpoint:
    url = common.base_url(settings, environ, "OPENAI_BASE_URL", "https://api.openai.com/v1")
    return Endpoint(url, common.first_set(environ, "OPENAI_API_KEY", "CODEX_API_KEY"))


def cannot_honour(settings: AgentSettings, arm: Arm) -> list[str]:
    known = (*_SWITCHES, "web_search")
    return [
        f"codex cannot switch off `{tool}`: `deny_tools` may hold {', '.join(known)}."
        for tool in arm.deny_tools
        if tool not in known
    ]


def build_command(options: LaunchOptions) -> AgentCommand:
    settings, arm = options.settings, options.arm
    provider = {
        "name": "headwater-gate",
        "base_url": options.proxy_url,
        "env_key": _KEY_VARIABLE,
        "wire_api": "responses",
    }
    config = {
        "model_provider": "gate",
        "model_providers": {"gate": provider},
        "check_for_update_on_startup": False,
        "analytics": {"enabled": False},
        # Both call out at the start, which would be recorded as the agent's own attempts.
        "features": {"plugins": False, "apps": False},
        "mcp_servers": {
            name: server.model_dump(mode="json", exclude_defaults=True)
            for name, server in arm.mcp.items()
        },
    }
    searches = settings.web_search and "web_search" not in arm.deny_tools
    # On the command line, because the repository's own config.toml outranks the one in the home.
    argv = (
        *(PROGRAM, "exec", "--json", "--trust", "--dangerously-bypass-hook-trust"),
        "--dangerously-bypass-approvals-and-sandbox",
        f"--config=web_search={'live' if searches else 'disabled'}",
        *common.flag("--config=model_reasoning_effort", settings.effort),
        *common.flag("--model", settings.model),
        *(_SWITCHES[tool] for tool in arm.deny_tools if tool in _SWITCHES),
    )
    # Imported here because the guard loads this module, and never starts an agent.
    import tomlkit

    text = tomlkit.dumps(config)
    return AgentCommand(argv, {_KEY_VARIABLE: options.placeholder}, {_SETTINGS: text})


def auto_loaded_files(paths: Collection[str], read: ReadFile = no_text) -> AutoLoadedFiles:
    settings = _parsed(read(_SETTINGS)) if _SETTINGS in paths else {}
    fallbacks = common.strings_at(settings, "project_doc_fallback_filenames")
    # This file replaces the system prompt. Its path starts at the folder of the settings.
    prompts = [
        join(".codex", name) for name in common.strings_at(settings, "model_instructions_file")
    ]
    skills = common.matching(paths, *common.skill_patterns(".agents", ".codex"))
    limit = settings.get("project_doc_max_bytes")
    names = [name for name in ("AGENTS.override.md", "AGENTS.md", *fallbacks) if name in paths]
    return AutoLoadedFiles(
        tuple(names[:1]),
        (*skills, *(path for path in prompts if path in paths)),
        common.matching(paths, f"/{_SETTINGS}", "/.codex/hooks.json", "/.codex/rules/"),
        max_bytes=limit if isinstance(limit, int) and limit >= 0 else _INSTRUCTION_BYTES,
    )


def _parsed(settings: str) -> dict[str, Any]:
    """Parse config.toml. Give no settings if it is invalid, which `audit` reports."""
    try:
        return tomllib.loads(settings.removeprefix("\ufeff"))
    except (tomllib.TOMLDecodeError, RecursionError):
        return {}


def reader(workspace: str | None) -> LogReader:
    return _Reader(workspace)


def _action(item: Event) -> ToolAction:
    match item["type"]:
        case "command_execution":
            return ToolAction("shell", [item["command"]])
        case "file_change":
            return ToolAction("edit", [change["path"] for change in item["changes"]])
        case "mcp_tool_call":
            return unknown_tool(item.get("arguments"))
        case "web_search":
            return HARMLESS
    return SUBAGENT


def _result(item: Event) -> CallResult:
    if item.get("status") == "declined":
        return CallResult(False, ran=False)
    if item["type"] == "command_execution":
        return command_result(item["exit_code"], item["aggregated_output"])
    return CallResult(item.get("status") != "failed", repr(item.get("result")))


class _Reader(Reader):
    def __init__(self, workspace: str | None) -> None:
        super().__init__(workspace)
        self._had_subagent = False
        self._read: set[str] = set()
        self._path_endings: set[str] = set()

    def take(self, line: int, event: Event) -> None:
        match event["type"]:
            case "thread.started" | "turn.started":
                self.recognised, self.ending = True, "cut_off"
            case "item.started" | "item.completed":
                self._item(line, event["item"], done=event["type"] == "item.completed")
            case "turn.completed":
                self.ending = "completed"
                kinds = ("input", "cached_input", "output")
                if "usage" in event and not self._had_subagent:
                    self.usage = reported_usage(
                        None, [event["usage"][f"{k}_tokens"] for k in kinds]
                    )
            case "turn.failed" if event["error"]["message"] == "budget reached":
                self.ending = "capped"
            case "turn.failed":
                self.fail(event["error"]["message"])
            case kind:
                self.take_unhandled(line, kind)

    def _item(self, line: int, item: Event, *, done: bool) -> None:
        kind = item["type"]
        if kind == "agent_message":
            self.say(item["text"])
        elif kind not in _NOT_CALLS:
            if not self.open_action(item["id"]):
                self._had_subagent |= kind == "collab_tool_call"
                # The log omits a patch's text, so two patches never count as the same call.
                arguments = item.get("command") or item.get("arguments") or item["id"]
                self.begin(line, item["id"], kind, _action(item), arguments)
                self.note_more_work(_action(item))
            if done:
                self.end(item["id"], _result(item), line)

    def commands_run(
        self, tool: str, action: ToolAction, result: CallResult | None
    ) -> tuple[ShellCommand, ...]:
        """A file that a command wrote may lie in any folder, since the log omits where it ran."""
        commands = []
        for command in super().commands_run(tool, action, result):
            paths = command.edited + command.maybe_edited
            elsewhere = [f"*/{path}" for path in paths if path != "." and "*" not in path]
            commands.append(replace(command, maybe_edited=(*command.maybe_edited, *elsewhere)))
        return tuple(commands)

    def files_accessed(self, action: ToolAction, result: CallResult) -> tuple[FileAccess, str]:
        """Widen a command's relative paths to any folder, since the log omits where it ran."""
        access, folder = super().files_accessed(action, result)
        if action.kind != "shell":
            return access, folder
        command, root = action.subjects[0], self.workspace.root
        loose: set[str] = set()
        if f"cd {root}" not in command:
            loose = {
                path for path in access.read | access.opaque if f"{root}/{path}" not in command
            }
        for path in loose:
            if not path.startswith(("/", "*")):
                access.opaque.add(posixpath.normpath(f"*/{path}"))
            elif path.startswith("/") and "../" in command:
                access.opaque.add(f"*{posixpath.basename(path)}")
        # `contract.md` after `docs/contract.md` is as likely that file as one at the root.
        doubtful = (access.read & loose & self._path_endings) - self._read
        access.read -= doubtful
        access.opaque |= doubtful
        for path in access.read - self._read:
            self._read.add(path)
            self._path_endings.update(path.split("/", n)[-1] for n in range(1, path.count("/") + 1))
        return access, folder
