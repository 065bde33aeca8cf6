"""The adapter for Claude Code. `interface.Agent` explains its public names."""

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
    SUBAGENT,
    Event,
    Reader,
    ToolAction,
    command_result,
    reported_usage,
    skill_call,
    unknown_tool,
)
from headwater_gate.models.config import AgentSettings, Arm, CloudName
from headwater_gate.models.trial import Usage
from headwater_gate.shell.output import CallResult
from headwater_gate.shell.paths import PathResolver

PROGRAM = "claude"
PACKAGE = "@anthropic-ai/claude-code@2.1.358"
SUGGESTED_MODEL: str | None = "sonnet"
NEEDS_RIPGREP = False
LOGIN_HELP = (
    "set ANTHROPIC_API_KEY to a key from the Claude Console, or for a subscription run "
    "`claude setup-token` and set CLAUDE_CODE_OAUTH_TOKEN"
)
OWN_CAPS = frozenset({"turns", "cost"})
CLOUDS: dict[CloudName, CloudVariables] = {
    "bedrock": CloudVariables(
        switch="CLAUDE_CODE_USE_BEDROCK",
        base_url="ANTHROPIC_BEDROCK_BASE_URL",
        model="ANTHROPIC_MODEL",
        region=("AWS_REGION",),
    ),
    "vertex": CloudVariables(
        switch="CLAUDE_CODE_USE_VERTEX",
        base_url="ANTHROPIC_VERTEX_BASE_URL",
        model="ANTHROPIC_MODEL",
        region=("CLOUD_ML_REGION",),
        project=("ANTHROPIC_VERTEX_PROJECT_ID",),
    ),
}
SIGTERM_STATUS = 143
LOADABLE: tuple[str, ...] = ("CLAUDE.md", "AGENTS.md", ".claude", "/.mcp.json")
PRIVATE: tuple[str, ...] = (
    "CLAUDE.local.md",
    "**/.claude/settings.local.json",
    "**/.claude/agent-memory-local/",
    "**/.claude/worktrees/",
)
FILE_RULES = FileRules(
    signs=("/CLAUDE.md", "/.claude/"),
    instruction_names=("CLAUDE.md", "CLAUDE.local.md", "AGENTS.md"),
    main_files=("CLAUDE.md",),
    usual_patterns=("CLAUDE.md", ".claude/", ".mcp.json"),
    settings_formats={
        ".mcp.json": SettingsFormat("mcpServers", typed_urls=True),
        ".claude/settings.json": SettingsFormat(None),
    },
    importing_patterns=("CLAUDE.md", "CLAUDE.local.md", "**/.claude/rules/"),
    skill_folders=(".claude",),
    importing_file="CLAUDE.md",
)

# With these, an account says which of its models an alias such as `haiku` stands for.
_CLOUD_MODEL_IDS = tuple(
    f"ANTHROPIC_DEFAULT_{name}_MODEL" for name in ("FABLE", "OPUS", "SONNET", "HAIKU")
)
_HARMLESS = re.compile(r"Agent|Task\w*|Glob|LS|Todo\w+|ToolSearch|SendMessage|Web\w+|\w+PlanMode")
_HARMLESS_EVENTS = ("tool_progress", "tool_use_summary", "command_lifecycle")
_LIMIT_REACHED = re.compile(r"max_turns|budget|prompt_too_long|blocking_limit|rapid_refill")
_NEVER_RAN = ("The user doesn't want to", "Permission to use")
_PAST_THE_END = re.compile(r"<system-reminder>Warning: the file exists but is shorter than")
_FOLDER_RESET = re.compile(r"(?:^|\n)Shell cwd was reset to .*\s*$")
_STILL_RUNNING = re.compile(r"^Command (?:running in|.{0,80}moved to the) background", re.M)


def endpoint(settings: AgentSettings, environ: Mapping[str, str]) -> Endpoint:
    keys = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN")
    url = common.base_url(settings, environ, "ANTHROPIC_BASE_URL", "https://api.anthropic.com")
    return Endpoint(url, common.first_set(environ, *keys))


def cannot_honour(settings: AgentSettings, arm: Arm) -> list[str]:
    return common.unknown_effort(settings, "low, medium, high, xhigh, max")


def build_command(options: LaunchOptions) -> AgentCommand:
    settings, arm = options.settings, options.arm
    denied = [*arm.deny_tools, *([] if settings.web_search else ["WebSearch"])]
    servers = {
        name: {"type": "http", "url": server.url}
        if server.url
        else server.model_dump(exclude={"url"})
        for name, server in arm.mcp.items()
    }
    argv = (
        *(PROGRAM, "--print", "--output-format=stream-json", "--verbose"),
        "--dangerously-skip-permissions",
        "--setting-sources=project,local",
        *common.flag("--model", settings.model),
        *common.flag("--effort", settings.effort),
        *common.flag("--max-turns", settings.max_turns),
        *common.flag("--max-budget-usd", options.trial_usd),
        *common.flag("--disallowedTools", ",".join(denied)),
        *common.flag("--mcp-config", servers and json.dumps({"mcpServers": servers})),
    )
    env = {
        **_connection(options),
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        # Without it, the CLI refuses to skip permissions for root.
        "IS_SANDBOX": "1",
    }
    return AgentCommand(argv, env)


def _connection(options: LaunchOptions) -> dict[str, str]:
    """Return the variables that send the CLI's requests to the proxy."""
    cloud = options.settings.provider
    if not cloud:
        key_variable = options.endpoint.key_variable
        return {"ANTHROPIC_BASE_URL": options.proxy_url, key_variable: options.placeholder}
    variables = CLOUDS[cloud]
    return {
        variables.switch: "1",
        variables.base_url: options.proxy_url,
        variables.region[0]: options.region,
        # The proxy puts in the real project, and logs in.
        **dict.fromkeys(variables.project, options.placeholder),
        f"CLAUDE_CODE_SKIP_{cloud.upper()}_AUTH": "1",
        # After a refusal the CLI would switch to an older model, and the trial would measure that.
        "CLAUDE_CODE_DISABLE_MODEL_ACCESS_FALLBACK": "1",
        **{name: os.environ[name] for name in _CLOUD_MODEL_IDS if os.environ.get(name)},
    }


def auto_loaded_files(paths: Collection[str], read: ReadFile = no_text) -> AutoLoadedFiles:
    own = common.matching(paths, "/CLAUDE.md", "/CLAUDE.local.md", "/.claude/CLAUDE.md")
    nested = ["*/**/CLAUDE.md", "*/**/CLAUDE.local.md"]
    if not own:
        # It falls back on AGENTS.md only where there is no CLAUDE.md.
        own = common.matching(paths, "/AGENTS.md", "/.claude/AGENTS.md")
        nested.append("*/**/AGENTS.md")
    rules = common.matching(paths, "/.claude/rules/**/*.md")
    unscoped = [rule for rule in rules if not common.front_matter_has(read(rule), r"^paths:")]
    always = (*own, *unscoped)
    parts = [f"**/.claude/{part}/**/*.md" for part in ("rules", "agents", "commands")]
    later = common.matching(paths, *nested, *parts, "**/.claude/skills/**/SKILL.md")
    return AutoLoadedFiles(
        always,
        tuple(path for path in later if path not in always),
        common.matching(paths, "/.mcp.json", "/.claude/settings*.json"),
        follows_imports=True,
    )


def reader(workspace: str | None) -> LogReader:
    return _Reader(workspace)


def tool_action(tool: str, arguments: Event) -> ToolAction:
    match tool:
        case "Read":
            return ToolAction("read", [arguments.get("file_path", "")])
        case "Edit" | "MultiEdit" | "Write" | "NotebookEdit":
            path = arguments.get("file_path") or arguments.get("notebook_path", "")
            return ToolAction("edit", [path], text=arguments.get("content"))
        case "Bash":
            return ToolAction("shell", [arguments.get("command", "")])
        case "Grep":
            shows_lines = arguments.get("output_mode") == "content"
            return ToolAction("search", [arguments.get("path") or "."]) if shows_lines else HARMLESS
        case "Skill":
            return skill_call(arguments.get("skill", ""))
        case "Workflow":
            return SUBAGENT
    return HARMLESS if _HARMLESS.fullmatch(tool) else unknown_tool(arguments)


def tool_result(action: ToolAction | None, block: Event, details: object) -> CallResult:
    """Say how a call ended, given its `tool_result` block and the details beside the message."""
    text, failed = block.get("content", ""), bool(block.get("is_error"))
    if not isinstance(text, str):
        text = "\n".join(part.get("text", "") for part in text)
    if failed and text.startswith(_NEVER_RAN):
        return CallResult(False, ran=False)
    if action and action.kind == "shell":
        return _shell_result(text, failed, details)
    ran = not text.startswith("<tool_use_error>")
    failed = failed or bool(_PAST_THE_END.match(text))
    return CallResult(not failed, text, text.startswith("<persisted-output>"), ran)


def _shell_result(text: str, failed: bool, details: object) -> CallResult:
    # This note is the CLI's own, and must not pass for something that the command printed.
    text = _FOLDER_RESET.sub("", text)
    if failed:
        code = re.match(r"Exit code (\d+)\n?", text)
        if code:
            return command_result(int(code[1]), text[code.end() :], partial="truncated]" in text)
        refused = text.startswith("<tool_use_error>") or "ermission" in text[:200]
        return CallResult(False, ran=not refused)
    if _STILL_RUNNING.search(text):
        return CallResult()
    # A search without a match exits 1, which the CLI does not call an error.
    excused = isinstance(details, dict) and "returnCodeInterpretation" in details
    blank = text in ("(Bash completed with no output)", "No matches found")
    return CallResult(not excused, "" if blank else text, text.startswith("<persisted-output>"))


class _Reader(Reader):
    def __init__(self, workspace: str | None) -> None:
        super().__init__(workspace)
        self._turns = 0
        self._message_ids: dict[object, object] = {}
        self._background_agents = False
        self._notified = False
        self._results_due = 1

    def take(self, line: int, event: Event) -> None:
        match event["type"]:
            case "system":
                self._system(event)
            case "assistant":
                self._assistant(line, event)
            case "user":
                self._user(line, event)
            case "result":
                self._result(event)
            case kind if kind not in _HARMLESS_EVENTS:
                self.take_unhandled(line, kind)

    def _system(self, event: Event) -> None:
        match event["subtype"]:
            case "init":
                if not self.workspace_known and "cwd" in event:
                    self.workspace, self.workspace_known = PathResolver(event["cwd"]), True
                self.recognised, self.ending = True, "cut_off"
                self.cli_version, self.model = event.get("claude_code_version"), event.get("model")
                # A finished background task wakes the model again, for a result of its own.
                self._results_due += self._notified
                self._notified = False
            case "task_notification":
                self._notified = True
            case "background_tasks_changed":
                kinds = [task.get("task_type") for task in event["tasks"]]
                self._background_agents = "local_agent" in kinds

    def _assistant(self, line: int, event: Event) -> None:
        message, parent = event["message"], event.get("parent_tool_use_id")
        self.recognised, self.ending = True, "cut_off"
        if self._message_ids.get(parent) != message.get("id") and "error" not in event:
            self._message_ids[parent] = message.get("id")
            self._turns += 1
        for block in message["content"]:
            if block["type"] == "tool_use":
                action = tool_action(block["name"], block["input"])
                self.begin(line, block["id"], block["name"], action, block["input"])
                if not parent:
                    self.note_more_work(action)
            elif block["type"] == "text" and not parent:
                self.say(block["text"])
            elif not block["type"].startswith(("server_", "web_", "tool_search")):
                self.take_unhandled(line, block["type"])

    def _user(self, line: int, event: Event) -> None:
        content = event["message"]["content"]
        for block in [] if isinstance(content, str) else content:
            if block["type"] != "tool_result":
                continue
            key = block["tool_use_id"]
            result = tool_result(self.open_action(key), block, event.get("tool_use_result"))
            folder = self.end(key, result, line)
            # The main thread's shell stays where a successful command left it, inside the tree.
            if result.ok and not event.get("parent_tool_use_id"):
                self.folder = "." if folder.startswith("/") else folder

    def _result(self, event: Event) -> None:
        subtype = event["subtype"]
        reason = event.get("terminal_reason") or subtype
        self.recognised = True
        self._results_due -= 1
        self.say(event.get("result") or "")
        if _LIMIT_REACHED.search(reason):
            self.ending = "capped"
        elif reason.startswith("aborted"):
            self.ending = "cut_off"
        elif event.get("is_error") or subtype != "success":
            self.fail(event.get("result") or event.get("errors") or reason)
        else:
            self.ending = "cut_off" if self._background_agents else "completed"
        if self._results_due > 0:
            self.ending = "cut_off"
        if models := list(event.get("modelUsage", {}).values()):
            self._take_usage(models, event.get("total_cost_usd"))
        elif "modelUsage" not in event and (usd := event.get("total_cost_usd")):
            # An agent that only borrows this format may give its cost without the tokens by model.
            self.usage = Usage(usd=usd, usd_source="reported", turns=self._turns)

    def _take_usage(self, models: list[Event], usd: float | None) -> None:
        def total(key: str) -> int:
            return sum(model.get(key, 0) for model in models)

        cached = total("cacheReadInputTokens")
        all_input = total("inputTokens") + total("cacheCreationInputTokens") + cached
        if any(model.get("costBasis") == "unknown" for model in models):
            usd = None  # The CLI only guessed the price.
        self.usage = reported_usage(usd, (all_input, cached, total("outputTokens")), self._turns)
