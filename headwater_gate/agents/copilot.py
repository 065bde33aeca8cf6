"""The adapter for Copilot CLI. `interface.Agent` explains its public names."""

import json
import os
import re
from collections.abc import Collection, Mapping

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
    Event,
    Reader,
    ToolAction,
    command_result,
    patch_call,
    skill_call,
    unknown_tool,
)
from headwater_gate.models.config import AgentSettings, Arm, CloudName, McpServer
from headwater_gate.models.trial import Usage
from headwater_gate.shell.output import CallResult

PROGRAM = "copilot"
PACKAGE = "@github/copilot@1.0.102"
SUGGESTED_MODEL: str | None = None
NEEDS_RIPGREP = False
LOGIN_HELP = (
    "set COPILOT_GITHUB_TOKEN to a fine-grained token with only the Copilot Requests permission, "
    "or set `base_url` and COPILOT_PROVIDER_API_KEY for a provider of your own"
)
OWN_CAPS: frozenset[str] = frozenset()
CLOUDS: dict[CloudName, CloudVariables] = {}
SIGTERM_STATUS = 143
# It finds these three names in any letter case.
_NAMES = (
    "[Aa][Gg][Ee][Nn][Tt][Ss].md",
    "[Cc][Ll][Aa][Uu][Dd][Ee].md",
    "[Gg][Ee][Mm][Ii][Nn][Ii].md",
)
_SETTINGS = ("/.mcp.json", "/.github/mcp.json", "/.github/hooks/*.json", "/.github/copilot/")
LOADABLE: tuple[str, ...] = (
    *_NAMES,
    *_SETTINGS,
    ".agents",
    ".claude",
    "**/.github/copilot-instructions.md",
    "**/.github/instructions",
    "**/.github/agents",
    "**/.github/skills",
)
PRIVATE: tuple[str, ...] = ("**/.github/copilot/settings.local.json",)
FILE_RULES = FileRules(
    signs=("/.github/copilot-instructions.md", "/.github/instructions/", "/.github/skills/"),
    instruction_names=("AGENTS.md", "CLAUDE.md", "GEMINI.md", "agents.md", "claude.md"),
    main_files=("AGENTS.md", ".github/copilot-instructions.md"),
    usual_patterns=(".github/copilot-instructions.md", ".github/instructions/"),
    rare_patterns=(
        ".github/agents/",
        ".github/chatmodes/",
        ".github/hooks/*.json",
        ".github/mcp.json",
        ".github/prompts/",
        ".github/skills/",
    ),
    settings_formats={".github/mcp.json": SettingsFormat("mcpServers")},
    skill_folders=(".github",),
    longest_skill_values={"name": 64, "description": 1024},
    forgives_unquoted_colon=False,
    forgives_unquoted_brackets=False,
    unreadable_with_bom=(".mcp.json", ".claude/settings.json"),
)

_GITHUB_HOSTS = ("api.github.com", "*.githubcopilot.com")
_HARMLESS = re.compile(r"task|glob|report_intent|update_todo|\w*sql|web_\w+|\w+_agents?|\w+_bash")
_SHELL_FOOTER = re.compile(r"<(?:shellId: \S+ completed|exited) with exit code \d+>$")
_TOO_LARGE = re.compile(r"(?:File|Output) too large to read at once")


def endpoint(settings: AgentSettings, environ: Mapping[str, str]) -> Endpoint:
    if url := common.base_url(settings, environ, "COPILOT_PROVIDER_BASE_URL", ""):
        return Endpoint(url, "COPILOT_PROVIDER_API_KEY")
    return Endpoint("https://api.githubcopilot.com", "COPILOT_GITHUB_TOKEN", _GITHUB_HOSTS)


def cannot_honour(settings: AgentSettings, arm: Arm) -> list[str]:
    problems = common.unknown_effort(settings, "none, minimal, low, medium, high, xhigh, max")
    own_provider = not endpoint(settings, os.environ).direct_hosts
    if own_provider and not settings.model:
        problems.append("copilot has no default model at a `base_url`: set `model`.")
    if own_provider and settings.web_search:
        problems.append("copilot has no web search at a `base_url`: remove `web_search`.")
    return problems


def build_command(options: LaunchOptions) -> AgentCommand:
    settings, arm = options.settings, options.arm
    denied = [*arm.deny_tools, *([] if settings.web_search else ["web_search"])]
    servers = {name: _server_settings(server) for name, server in arm.mcp.items()}
    argv = (
        *(PROGRAM, "--output-format=json", "--allow-all", "--trust-folder", "--no-ask-user"),
        *("--no-auto-update", "--disable-client-telemetry", "--no-remote-export"),
        # GitHub's own MCP server would fetch the fix.
        "--disable-builtin-mcps",
        *common.flag("--model", settings.model),
        *common.flag("--reasoning-effort", settings.effort),
        *map(_deny_flag, denied),
        *common.flag("--additional-mcp-config", servers and json.dumps({"mcpServers": servers})),
    )
    env = {options.endpoint.key_variable: options.placeholder}
    if not options.endpoint.direct_hosts:
        env |= {"COPILOT_PROVIDER_BASE_URL": options.proxy_url, "COPILOT_OFFLINE": "true"}
        if "anthropic" in options.endpoint.base_url:
            env["COPILOT_PROVIDER_TYPE"] = "anthropic"
        elif re.match(r"gpt-[5-9]", settings.model or ""):
            env["COPILOT_PROVIDER_WIRE_API"] = "responses"
    return AgentCommand(argv, env)


def _server_settings(server: McpServer) -> dict[str, object]:
    if server.url:
        return {"type": "http", "tools": ["*"], "url": server.url}
    return {"type": "local", "tools": ["*"], **server.model_dump(exclude={"url"})}


def _deny_flag(tool: str) -> str:
    """A rule such as `shell(git push)` is denied. A plain name is hidden from the model."""
    return f"--deny-tool={tool}" if "(" in tool else f"--excluded-tools={tool}"


def auto_loaded_files(paths: Collection[str], read: ReadFile = no_text) -> AutoLoadedFiles:
    # Of the spellings of one name it loads only the first, and capitals sort first.
    agents_md, claude_md, gemini_md = (common.matching(paths, f"/{name}")[:1] for name in _NAMES)
    claude_md = claude_md or (".claude/CLAUDE.md",)
    fixed = (*agents_md, *claude_md, *gemini_md, ".github/copilot-instructions.md")
    rules = common.matching(
        paths, "/.github/instructions/**/*.instructions.md", "/.claude/rules/**/*.md"
    )
    scope = r"""^paths:|^applyTo:(?!\s*["']?\*\*(?:/\*)?["']?\s*$)"""
    scoped = [rule for rule in rules if common.front_matter_has(read(rule), scope)]
    unscoped = [rule for rule in rules if rule not in scoped]
    always = (*(name for name in fixed if name in paths), *unscoped)
    in_github = (".github/copilot-instructions.md", ".github/instructions/**/*.instructions.md")
    nested = [f"*/**/{name}" for name in (*_NAMES, *in_github, ".claude/rules/**/*.md")]
    helpers = ("/.github/agents/", "/.claude/agents/", "/.claude/commands/")
    skills = common.skill_patterns(".agents", ".claude", ".github")
    later = (*scoped, *common.matching(paths, *nested, *skills, *helpers))
    return AutoLoadedFiles(
        always,
        tuple(path for path in later if path not in always),
        common.matching(paths, *_SETTINGS, "/.claude/settings*.json"),
        follows_imports=True,
    )


def reader(workspace: str | None) -> LogReader:
    return _Reader(workspace)


def _action(tool: str, arguments: Event | str) -> ToolAction:
    if isinstance(arguments, str):
        return patch_call(arguments) if tool == "apply_patch" else unknown_tool(arguments)
    match tool:
        case "view":
            return ToolAction("read", [arguments.get("path", "")])
        case "edit" | "create":
            return ToolAction("edit", [arguments.get("path", "")], text=arguments.get("file_text"))
        case "bash":
            return ToolAction("shell", [arguments.get("command", "")])
        case "grep" | "rg":
            paths = arguments.get("paths") or arguments.get("path") or "."
            searched = ToolAction("search", paths if isinstance(paths, list) else [paths])
            return searched if arguments.get("output_mode") == "content" else HARMLESS
        case "skill":
            return skill_call(arguments.get("skill", ""))
    return HARMLESS if _HARMLESS.fullmatch(tool) else unknown_tool(arguments)


def _result(action: ToolAction | None, data: Event) -> CallResult:
    if not data["success"]:
        return CallResult(False, ran=data.get("error", {}).get("code") != "denied")
    text = data.get("result", {}).get("content", "")
    too_large = bool(_TOO_LARGE.match(text))
    if action and action.kind == "shell":
        code = data.get("shellExecution", {}).get("exitCode")
        return command_result(code, _SHELL_FOOTER.sub("", text), partial=too_large)
    if action and action.kind == "read":
        shown = data.get("toolTelemetry", {}).get("properties", {}).get("viewType")
        return CallResult(not too_large and shown != "directory", text)
    return CallResult(True, text, too_large)


class _Reader(Reader):
    def take(self, line: int, event: Event) -> None:
        data, main = event.get("data", {}), "agentId" not in event
        match event["type"]:
            case _ if event.get("ephemeral"):
                pass
            case "assistant.turn_start" | "user.message":
                self.recognised = True
            case "assistant.message":
                self.usage = Usage(turns=(self.usage.turns or 0) + 1)
                if main:
                    self.model = data.get("model")
                    self.say(data.get("content") or "")
            case "tool.execution_start":
                self._start(line, data, main=main)
            case "tool.execution_complete":
                key = data["toolCallId"]
                self.end(key, _result(self.open_action(key), data), line)
            case "session.error":
                self.recognised, self.error = True, str(data["message"])
            case "result" if event["exitCode"] == 0:
                self.ending = "completed"
            case "result":
                self.fail(self.error or "the CLI reported an error")
            case kind:
                self.take_unhandled(line, kind)

    def _start(self, line: int, data: Event, *, main: bool) -> None:
        tool, arguments = data["toolName"], data.get("arguments", {})
        action = _action(tool, arguments)
        self.begin(line, data["toolCallId"], tool, action, arguments)
        if main:
            self.note_more_work(action)
