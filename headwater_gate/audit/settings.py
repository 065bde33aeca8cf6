"""Check that the agents' own settings files parse, and that each MCP server could start."""

import json
import re
import tomllib
from collections.abc import Iterator
from typing import Any

from headwater_gate.agents.interface import SettingsFormat
from headwater_gate.agents.registry import SETTINGS_FORMATS
from headwater_gate.base.finding import Finding

# The editors named here have no adapter, since we cannot run them.
_FORMATS = SETTINGS_FORMATS | {
    ".cursor/mcp.json": SettingsFormat("mcpServers", comments=True),
    ".vscode/mcp.json": SettingsFormat("servers", comments=True),
}
_SERVER_KEYS = ("mcpServers", "mcp_servers", "servers")
_STRING = r'("(?:\\.|[^"\\\n])*")'
# A JSON5 parser would also accept unquoted keys and single quotes, which the CLIs reject.
_COMMENTS_AND_TRAILING_COMMAS = (
    rf"{_STRING}|//[^\n]*|/\*(?s:.*?)\*/",
    rf"{_STRING}|,(?=\s*[}}\]])",
)


def _format_of(path: str) -> SettingsFormat | None:
    for name, file_format in _FORMATS.items():
        if f"/{path}".endswith(f"/{name}"):
            return file_format
    return None


def is_settings(path: str) -> bool:
    return _format_of(path) is not None


def _parse(path: str, text: str, file_format: SettingsFormat) -> Any:
    if path.endswith(".toml"):
        return tomllib.loads(text)
    if file_format.comments:
        for pattern in _COMMENTS_AND_TRAILING_COMMAS:
            # Strings stay. Anything else leaves only its line breaks, to keep line numbers.
            text = re.sub(pattern, lambda found: found[1] or "\n" * found[0].count("\n"), text)
    return json.loads(text)


def settings_findings(path: str, text: str) -> Iterator[Finding]:
    if not (file_format := _format_of(path)) or not text.strip():
        return
    code = "invalid-mcp" if path.endswith("mcp.json") else "invalid-settings"
    try:
        content = _parse(path, text, file_format)
    except (ValueError, RecursionError) as error:
        line = re.search(r"line (\d+)", str(error))
        fix = "correct the syntax; until then the agent cannot use this file"
        yield Finding(
            code, path, int(line[1]) if line else 1, f"this file does not parse: {error}", fix
        )
        return
    if not isinstance(content, dict):
        yield Finding(
            code, path, 1, "this file is not a JSON object", "put the settings between { and }"
        )
        return
    if path == ".mcp.json" and content and content.keys().isdisjoint(_SERVER_KEYS):
        yield Finding(
            code, path, 1, "this file has no `mcpServers`", "put the servers under that key"
        )
    for key, problem, fix in _server_problems(content, file_format):
        place = re.search(rf"""["'.]{re.escape(key)}("\s*:|['"]?\])""", text)
        line_number = text.count("\n", 0, place.start() if place else 0) + 1
        yield Finding("invalid-mcp", path, line_number, problem, fix)


def _server_problems(
    content: dict[str, Any], file_format: SettingsFormat
) -> Iterator[tuple[str, str, str]]:
    wanted = file_format.servers
    if wanted is None:
        if content.get("mcpServers"):
            yield "mcpServers", "Claude Code reads no servers from here", "move them to .mcp.json"
        return
    for key in _SERVER_KEYS:
        if wanted not in content and content.get(key):
            yield key, f"servers under `{key}` are not read", f"rename the key to `{wanted}`"
    servers = content.get(wanted, {})
    if not isinstance(servers, dict):
        yield wanted, f"`{wanted}` is not a table of servers", "give each server a name as its key"
        return
    for name, server in servers.items():
        if problem := _server_problem(server, file_format):
            yield name, f"the server `{name}` {problem[0]}", problem[1]


def _server_problem(server: object, file_format: SettingsFormat) -> tuple[str, str] | None:
    if not isinstance(server, dict):
        return "is not an object", "give it a `command` or a `url`"
    command = server.get("command")
    remote = any(server.get(key) for key in ("url", "httpUrl", "serverUrl", "tcp"))
    if not (command or remote) and not file_format.partial_servers:
        return "has neither `command` nor `url`", "add one"
    if file_format.typed_urls and not command and server.get("type") in (None, "stdio"):
        return "has a `url`, but not the `type` of a remote server", 'write `"type": "http"`'
    if not command and server.get("type") == "stdio":
        return "is of type `stdio`, but has no `command`", "add one, or change `type`"
    if not remote and server.get("type") in ("http", "sse"):
        return f"is of type `{server['type']}`, but has no `url`", "add one, or remove `type`"
    if command and not isinstance(command, list if file_format.command_is_list else str):
        form = (
            "a list" if file_format.command_is_list else "the program alone, with `args` beside it"
        )
        return "has a `command` of the wrong type", f"write it as {form}"
    args = server.get("args", [])
    if not isinstance(args, list) or not all(isinstance(arg, str) for arg in args):
        return "has `args` that are not a list of strings", 'write them as ["one", "two"]'
    if not isinstance(server.get("env", {}), dict):
        return "has an `env` that is not a table", 'write it as {"NAME": "value"}'
    return None
