"""The adapter for OpenCode. `interface.Agent` explains its public names."""

import json
import os
import posixpath
import re
from collections.abc import Collection, Mapping
from typing import NamedTuple

from headwater_gate.agents import common
from headwater_gate.agents.interface import (
    AgentCommand,
    AutoLoadedFiles,
    CloudVariables,
    Endpoint,
    FileRules,
    LaunchOptions,
    LogReader,
    ParsedLog,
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
    patch_call,
    reported_usage,
    skill_call,
    unknown_tool,
)
from headwater_gate.base.paths import join
from headwater_gate.models.config import AgentSettings, Arm, CloudName, McpServer
from headwater_gate.shell.output import CallResult

PROGRAM = "opencode"
PACKAGE = "opencode-ai@1.19.5"
# It has neither aliases nor a default model.
SUGGESTED_MODEL: str | None = "anthropic/claude-sonnet-5-5"
NEEDS_RIPGREP = True
LOGIN_HELP = (
    "set the key of the provider in `model`: ANTHROPIC_API_KEY, OPENAI_API_KEY, GEMINI_API_KEY or "
    "OPENROUTER_API_KEY; a subscription login cannot be used"
)
OWN_CAPS: frozenset[str] = frozenset()
CLOUDS: dict[CloudName, CloudVariables] = {}
SIGTERM_STATUS = 143
LOADABLE: tuple[str, ...] = (
    "AGENTS.md",
    "CLAUDE.md",
    "CONTEXT.md",
    ".agents",
    ".claude",
    ".opencode",
    "/opencode.json",
    "/opencode.jsonc",
)
PRIVATE: tuple[str, ...] = ()
FILE_RULES = FileRules(
    signs=("/opencode.json", "/opencode.jsonc", "/.opencode/"),
    instruction_names=("AGENTS.md", "CLAUDE.md", "CONTEXT.md"),
    main_files=("AGENTS.md",),
    rare_patterns=(".opencode/", "/opencode.json", "/opencode.jsonc"),
    settings_formats=dict.fromkeys(
        ("opencode.json", "opencode.jsonc"),
        SettingsFormat("mcp", comments=True, partial_servers=True, command_is_list=True),
    ),
    skill_folders=(".opencode",),
    skill_needs_name=True,
    forgives_unquoted_brackets=False,
)


class _Provider(NamedTuple):
    base_url: str
    key_variable: str
    version: str = ""
    """What OpenCode wants after the base URL as the provider's own CLI takes it."""


_PROVIDERS = {
    "anthropic": _Provider("https://api.anthropic.com", "ANTHROPIC_API_KEY", "/v1"),
    "openai": _Provider("https://api.openai.com/v1", "OPENAI_API_KEY"),
    "google": _Provider("https://generativelanguage.googleapis.com", "GEMINI_API_KEY", "/v1beta"),
    "openrouter": _Provider("https://openrouter.ai/api/v1", "OPENROUTER_API_KEY"),
}
_SETTINGS = (
    "opencode.json",
    "opencode.jsonc",
    ".opencode/opencode.json",
    ".opencode/opencode.jsonc",
)
_INCLUDED_FILE = re.compile(r"\{file:([^}]+)\}")
_LISTING = re.compile(r"<path>.*</path>\n<type>directory<")
_HARMLESS = re.compile(r"glob|list|todo\w+|web\w+|question|invalid")


def _variable(provider: str, ending: str) -> str:
    return re.sub(r"\W", "_", f"{provider}_{ending}").upper()


def endpoint(settings: AgentSettings, environ: Mapping[str, str]) -> Endpoint:
    name = (settings.model or "").partition("/")[0]
    provider = _PROVIDERS.get(name, _PROVIDERS["openai"])
    url = common.base_url(settings, environ, _variable(name, "BASE_URL"), provider.base_url)
    own_key = _variable(name, "API_KEY")
    key = own_key if environ.get(own_key) else provider.key_variable
    return Endpoint(url.removesuffix(provider.version), key)


def cannot_honour(settings: AgentSettings, arm: Arm) -> list[str]:
    provider, _, model = (settings.model or "").partition("/")
    if not model:
        return ["opencode needs `model`, written as PROVIDER/MODEL."]
    if provider in _PROVIDERS:
        return []
    if not common.base_url(settings, os.environ, _variable(provider, "BASE_URL"), ""):
        known = ", ".join(_PROVIDERS)
        return [f"opencode needs `base_url` for `{provider}`, or one of the providers {known}."]
    if settings.effort:
        return [f"opencode knows no effort for `{provider}`: remove `effort`."]
    return []


def build_command(options: LaunchOptions) -> AgentCommand:
    settings, arm = options.settings, options.arm
    name, _, model = (settings.model or "").partition("/")
    known = _PROVIDERS.get(name)
    url = options.proxy_url + (known.version if known else "")
    provider = {"options": {"baseURL": url, "apiKey": options.placeholder}, "models": {model: {}}}
    denied = [*arm.deny_tools, *([] if settings.web_search else ["websearch"])]
    config = {
        "provider": {name: provider | ({} if known else {"npm": "@ai-sdk/openai-compatible"})},
        "enabled_providers": [name],
        "share": "disabled",
        # Its undo history would copy the tree at every step.
        "snapshot": False,
        "permission": dict.fromkeys(denied, "deny"),
        "mcp": {name: _server_settings(server) for name, server in arm.mcp.items()},
    }
    # A title of our own saves a request to the model.
    argv = (PROGRAM, "run", "--format=json", "--auto", "--title=trial", f"--model={settings.model}")
    env = {
        "OPENCODE_CONFIG_CONTENT": json.dumps(config),
        "OPENCODE_DISABLE_MODELS_FETCH": "1",
        "OPENCODE_DISABLE_AUTOUPDATE": "1",
        "OPENCODE_DISABLE_LSP_DOWNLOAD": "1",
    }
    if settings.web_search:
        env["OPENCODE_ENABLE_EXA"] = "1"
    # At the start it installs a package there, which would be recorded as the agent's attempt.
    files = {".config/opencode/.npmrc": "offline=true\n"}
    return AgentCommand((*argv, *common.flag("--variant", settings.effort)), env, files)


def _server_settings(server: McpServer) -> dict[str, object]:
    if server.url:
        return {"type": "remote", "url": server.url}
    return {"type": "local", "command": [server.command, *server.args], "environment": server.env}


def auto_loaded_files(paths: Collection[str], read: ReadFile = no_text) -> AutoLoadedFiles:
    settings = [path for path in _SETTINGS if path in paths]
    globs: list[str] = []
    prompts: list[str] = []
    for path in settings:
        values = common.parse_json_settings(read(path))
        globs += common.strings_at(values, "instructions")
        prompts += [file for file in _prompt_files(path, values) if file in paths]
    listed = common.matching(paths, *(f"/{glob.removeprefix('./')}" for glob in globs))
    own = common.matching(paths, "/AGENTS.md", "/CLAUDE.md", "/CONTEXT.md")[:1]
    skills = (
        *common.skill_patterns(".agents", ".claude", ".opencode"),
        "/.opencode/skill/**/SKILL.md",
    )
    nested = ("*/**/AGENTS.md", "*/**/CLAUDE.md", "*/**/CONTEXT.md")
    later = (*common.matching(paths, *nested, *skills, "/.opencode/agent*/"), *prompts)
    return AutoLoadedFiles(
        tuple(dict.fromkeys(own + listed)),
        tuple(path for path in later if path not in listed),
        (*settings, *common.matching(paths, "/.opencode/plugin*/", "/.opencode/tool*/")),
    )


def _prompt_files(settings_path: str, settings: object) -> list[str]:
    """List the files that agents' prompts include with `{file:PATH}`, beside the settings file."""
    agents = common.value_at(settings, "agent")
    if not isinstance(agents, dict):
        return []
    folder = posixpath.dirname(settings_path)
    files = []
    for agent in agents.values():
        for prompt in common.strings_at(agent, "prompt"):
            files += [join(folder, name) for name in _INCLUDED_FILE.findall(prompt)]
    return files


def reader(workspace: str | None) -> LogReader:
    return _Reader(workspace)


def _action(tool: str, arguments: Event) -> ToolAction:
    match tool:
        case "read":
            return ToolAction("read", [arguments.get("filePath", "")])
        case "edit" | "multiedit" | "write":
            return ToolAction(
                "edit", [arguments.get("filePath", "")], text=arguments.get("content")
            )
        case "apply_patch":
            return patch_call(arguments.get("patchText", ""))
        case "bash":
            return ToolAction("shell", [arguments.get("command", "")], arguments.get("workdir"))
        case "grep":
            return ToolAction("search", [arguments.get("path") or "."])
        case "skill":
            return skill_call(arguments.get("name", ""))
        case "task":
            return SUBAGENT
    return HARMLESS if _HARMLESS.fullmatch(tool) else unknown_tool(arguments)


def action_of_part(part: Event) -> ToolAction:
    """Describe a tool's `part`. Only its output shows whether `read` was given a folder."""
    if part["tool"] == "read" and _LISTING.match(part["state"].get("output", "")):
        return HARMLESS
    return _action(part["tool"], part["state"]["input"])


def tool_result(tool: str, state: Event) -> CallResult:
    if state["status"] != "completed" or tool == "invalid":
        refused = re.search("rejected permission|prevents you from", state.get("error", ""))
        return CallResult(False, ran=not refused)
    text, details = state["output"], state.get("metadata", {})
    if tool != "bash":
        return CallResult(True, text)
    text = "" if text == "(no output)" else text
    return command_result(details.get("exit"), text, partial=bool(details.get("truncated")))


class _Reader(Reader):
    def __init__(self, workspace: str | None) -> None:
        super().__init__(workspace)
        self._open_step = 0
        """The line at which the step under way began."""
        self._step_had_call = False
        self._had_subagent = False
        self._steps, self._usd, self._tokens = 0, 0.0, [0, 0, 0]

    def take(self, line: int, event: Event) -> None:
        match event["type"]:
            case "step_start":
                self.recognised, self.ending = True, "cut_off"
                self._open_step, self._step_had_call = line, False
            case "text":
                self.say(event["part"]["text"])
            case "tool_use":
                self._call(line, event["part"])
            case "step_finish":
                self._finish(event["part"])
            case "error":
                error = event["error"]
                self.recognised = True
                self.fail(error.get("data", {}).get("message") or error["name"])
            case kind:
                self.take_unhandled(line, kind)

    def _call(self, line: int, part: Event) -> None:
        tool, arguments = part["tool"], part["state"]["input"]
        self.ending, self._step_had_call = "cut_off", True
        self._had_subagent |= tool == "task"
        self.begin(line, part["callID"], tool, action_of_part(part), arguments)
        self.note_more_work(_action(tool, arguments))
        self.end(part["callID"], tool_result(tool, part["state"]))

    def _finish(self, part: Event) -> None:
        """End a step. The log has no closing event, so a step without a call ends the run."""
        tokens, cache = part["tokens"], part["tokens"]["cache"]
        self._tokens[0] += tokens["input"] + cache["read"] + cache["write"]
        self._tokens[1] += cache["read"]
        self._tokens[2] += tokens["output"] + tokens["reasoning"]
        self._usd += part["cost"]
        self._steps += 1
        self._open_step = 0
        if self._step_had_call or part["reason"] not in ("stop", "length"):
            return
        self.ending = "completed" if part["reason"] == "stop" else "capped"
        if not self._had_subagent:
            self.usage = reported_usage(self._usd or None, self._tokens, self._steps)

    def finish(self) -> ParsedLog:
        # A call is logged only once it ends, so one may have been under way.
        if self._open_step and self.ending == "cut_off":
            self.take_unknown(self._open_step)
            self._open_step = 0
        return super().finish()
