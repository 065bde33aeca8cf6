"""The adapter for Gemini CLI. `interface.Agent` explains its public names."""

import json
import posixpath
import re
from collections.abc import Collection, Mapping

from headwater_gate.agents import common
from headwater_gate.agents.answer import LONGEST_LIST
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
    reported_usage,
    skill_call,
    unknown_tool,
)
from headwater_gate.models.config import AgentSettings, Arm, CloudName
from headwater_gate.shell.output import CallResult

PROGRAM = "gemini"
PACKAGE = "@google/gemini-cli@0.72.0"
SUGGESTED_MODEL: str | None = "pro"
NEEDS_RIPGREP = False
LOGIN_HELP = "set GEMINI_API_KEY to a key from Google AI Studio; a Google login cannot be used"
# It has a limit on turns, but the repository under test could raise it.
OWN_CAPS: frozenset[str] = frozenset()
CLOUDS: dict[CloudName, CloudVariables] = {
    "vertex": CloudVariables(
        switch="GOOGLE_GENAI_USE_VERTEXAI",
        base_url="GOOGLE_VERTEX_BASE_URL",
        model="GEMINI_MODEL",
        region=("GOOGLE_CLOUD_LOCATION",),
        project=("GOOGLE_CLOUD_PROJECT", "GOOGLE_CLOUD_PROJECT_ID"),
    ),
}
SIGTERM_STATUS = 143
LOADABLE: tuple[str, ...] = ("GEMINI.md", ".agents", ".gemini", "/.geminiignore")
PRIVATE: tuple[str, ...] = ("**/.gemini/.env",)
FILE_RULES = FileRules(
    # Other files in .gemini/ configure Gemini Code Assist, the review bot.
    signs=("/GEMINI.md", "/.gemini/settings.json", "/.gemini/skills/", "/.gemini/commands/"),
    instruction_names=("GEMINI.md",),
    main_files=("GEMINI.md",),
    usual_patterns=("GEMINI.md", ".gemini/"),
    settings_formats={".gemini/settings.json": SettingsFormat("mcpServers", comments=True)},
    importing_patterns=("GEMINI.md",),
    skill_folders=(".gemini",),
    importing_file="GEMINI.md",
    skill_needs_name=True,
    reads_skill_in_utf16=True,
    follows_import_after_bom=False,
    unreadable_with_bom=(".gemini/settings.json",),
)

_SETTINGS = ".gemini/settings.json"
_HARMLESS = re.compile(
    r"glob|list_directory|write_todos|update_topic|list_background_processes|\w*web_\w+|\w+_plan_mode"
)
STOPPED = re.compile(r"Command (?:was automatically cancelled|cancelled|terminated by signal)")
_LINES_READ = re.compile(r"Read lines (\d{1,9})-(\d{1,9}) of ")
IN_BACKGROUND = re.compile(r"Command (?:moved to|is running in) (?:the )?background")


def endpoint(settings: AgentSettings, environ: Mapping[str, str]) -> Endpoint:
    usual = "https://generativelanguage.googleapis.com"
    url = common.base_url(settings, environ, "GOOGLE_GEMINI_BASE_URL", usual)
    return Endpoint(url, "GEMINI_API_KEY")


def cannot_honour(settings: AgentSettings, arm: Arm) -> list[str]:
    return ["gemini has no setting for effort: remove `effort`."] if settings.effort else []


def build_command(options: LaunchOptions) -> AgentCommand:
    settings, arm = options.settings, options.arm
    # Both run at the provider, out of the sandbox's reach.
    web = [] if settings.web_search else ["google_web_search", "web_fetch"]
    config = {
        "security": {
            "auth": {"selectedType": "vertex-ai" if settings.provider else "gemini-api-key"}
        },
        "general": {"enableAutoUpdate": False},
        "privacy": {"usageStatisticsEnabled": False},
        "tools": {"exclude": [*arm.deny_tools, *web]},
        "mcpServers": {
            name: {"httpUrl": server.url} if server.url else server.model_dump(exclude={"url"})
            for name, server in arm.mcp.items()
        },
    }
    argv = (PROGRAM, "--output-format=stream-json", "--approval-mode=yolo")
    env = {
        **_connection(options),
        "GEMINI_CLI_TRUST_WORKSPACE": "true",
        # Saves starting Node a second time.
        "GEMINI_CLI_NO_RELAUNCH": "true",
    }
    files = {_SETTINGS: json.dumps(config)}
    return AgentCommand((*argv, *common.flag("--model", settings.model)), env, files)


def _connection(options: LaunchOptions) -> dict[str, str]:
    """Return the variables that send the CLI's requests to the proxy."""
    if cloud := options.settings.provider:
        # Given a key, the CLI looks for no login. The proxy adds the project and the real login.
        return {CLOUDS[cloud].base_url: options.proxy_url, "GOOGLE_API_KEY": options.placeholder}
    return {"GOOGLE_GEMINI_BASE_URL": options.proxy_url, "GEMINI_API_KEY": options.placeholder}


def auto_loaded_files(paths: Collection[str], read: ReadFile = no_text) -> AutoLoadedFiles:
    """AGENTS.md counts only where the repository's settings name it, as for its users."""
    settings = common.parse_json_settings(read(_SETTINGS)) if _SETTINGS in paths else None
    names = common.strings_at(settings, "context", "fileName")
    names = list(dict.fromkeys([*names, "GEMINI.md"]))
    nested = [f"*/**/{name}" for name in names]
    return AutoLoadedFiles(
        tuple(name for name in names if name in paths),
        common.matching(
            paths, *nested, *common.skill_patterns(".agents", ".gemini"), "/.gemini/agents/"
        ),
        common.matching(paths, f"/{_SETTINGS}", "/.gemini/policies/"),
        follows_imports=True,
    )


def reader(workspace: str | None) -> LogReader:
    return _Reader(workspace)


def tool_action(tool: str, arguments: Event) -> ToolAction:
    match tool:
        case "read_file":
            return ToolAction(
                "read", [arguments.get("file_path") or arguments.get("absolute_path", "")]
            )
        case "replace" | "write_file":
            return ToolAction(
                "edit", [arguments.get("file_path", "")], text=arguments.get("content")
            )
        case "run_shell_command":
            return ToolAction("shell", [arguments.get("command", "")], arguments.get("dir_path"))
        case "grep_search" | "search_file_content":
            return (
                HARMLESS
                if arguments.get("names_only")
                else ToolAction("search", [_searched(arguments)])
            )
        case "read_many_files":
            globs = arguments.get("include")
            return ToolAction("search", globs if isinstance(globs, list) else ["."])
        case "activate_skill":
            return skill_call(arguments.get("name", ""))
    if _HARMLESS.fullmatch(tool):
        return HARMLESS
    if tool.startswith("mcp_") or tool == "read_background_output":
        return unknown_tool(arguments)
    # A subagent can be a tool under any name.
    return SUBAGENT


def _searched(arguments: Event) -> str:
    """Return the folder or glob that a search covered. The log does not hold its matches."""
    folder, glob = (
        str(arguments.get("dir_path") or "."),
        str(arguments.get("include_pattern") or ""),
    )
    if not glob or re.search(r"[{!\[]", glob):
        return folder
    return posixpath.join(folder, "*" + posixpath.basename(glob).lstrip("*"))


def _result(action: ToolAction | None, event: Event) -> CallResult:
    text = event.get("output")
    if event["status"] != "success":
        kind = event.get("error", {}).get("type", "")
        return CallResult(False, ran=not re.search("not_registered|invalid_tool|policy", kind))
    if action and action.kind == "shell":
        # A command that fails is a `success` too.
        if text is None or IN_BACKGROUND.match(text):
            return CallResult()
        if re.fullmatch(r"Command exited with code: \d+", text):
            return CallResult(False, "")
        stopped = bool(STOPPED.search(text[:300]))
        return CallResult(None, text, partial=stopped, stopped=stopped)
    if action and action.kind == "read" and (lines := _LINES_READ.match(text or "")):
        # A range past the end of the file is a `success` that ends before it begins.
        return CallResult(int(lines[1]) <= int(lines[2]))
    # What the other tools log is a caption, and not what the model saw.
    return CallResult(True)


class _Reader(Reader):
    _looped = False
    _pieces = ""
    """The message under way, which the log holds in pieces."""

    def take(self, line: int, event: Event) -> None:
        match event["type"]:
            case "init":
                self.recognised, self.model = True, event.get("model")
            case "message" if event["role"] == "assistant":
                self._pieces = (self._pieces + event["content"])[: LONGEST_LIST + 1]
                self.say(self._pieces)
            case "tool_use":
                tool, arguments = event["tool_name"], event["parameters"]
                self.begin(line, event["tool_id"], tool, tool_action(tool, arguments), arguments)
                self._pieces = ""
                self.note_more_work(tool_action(tool, arguments))
            case "tool_result":
                self.end(event["tool_id"], _result(self.open_action(event["tool_id"]), event), line)
            case "error":
                self._looped |= bool(re.match("Loop detected|Maximum session", event["message"]))
            case "result":
                self._result(event)
            case kind:
                self.take_unhandled(line, kind)

    def _result(self, event: Event) -> None:
        error = event.get("error", {})
        if self._looped or error.get("type") == "FatalTurnLimitedError":
            self.ending = "capped"
        elif event["status"] == "success":
            self.ending = "completed"
        elif error.get("type") != "FatalCancellationError":
            self.fail(error.get("message", "the CLI reported an error"))
        if (stats := event.get("stats", {})).get("total_tokens"):
            # Only the total includes thinking.
            output = stats["total_tokens"] - stats["input_tokens"]
            self.usage = reported_usage(
                None, (stats["input_tokens"], stats.get("cached", 0), output)
            )
