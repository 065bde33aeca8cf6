"""The agents' own settings files: do they parse, and could each MCP server start?"""

import json
import re
import tomllib
from collections.abc import Iterator
from typing import Any, NamedTuple

from headwater_gate.base.finding import Finding


class Dialect(NamedTuple):
    servers: str | None
    """The key that holds the MCP servers."""
    comments: bool = False
    typed_urls: bool = False
    """A remote server must say its `type`."""


_DIALECTS = {
    ".mcp.json": Dialect("mcpServers", typed_urls=True),
    ".claude/settings.json": Dialect(None),
    ".codex/config.toml": Dialect("mcp_servers"),
    ".cursor/mcp.json": Dialect("mcpServers", comments=True),
    ".gemini/settings.json": Dialect("mcpServers", comments=True),
    ".github/mcp.json": Dialect("mcpServers"),
    ".vscode/mcp.json": Dialect("servers", comments=True),
    "opencode.json": Dialect("mcp", comments=True),
    "opencode.jsonc": Dialect("mcp", comments=True),
}
_SERVER_KEYS = ("mcpServers", "mcp_servers", "servers")
_STRING = r'("(?:\\.|[^"\\\n])*")'
_LENIENCIES = (rf"{_STRING}|//[^\n]*|/\*(?s:.*?)\*/", rf"{_STRING}|,(?=\s*[}}\]])")


def _dialect(path: str) -> Dialect | None:
    return next((d for name, d in _DIALECTS.items() if f"/{path}".endswith(f"/{name}")), None)


def is_settings(path: str) -> bool:
    return _dialect(path) is not None


def _parse(path: str, text: str, dialect: Dialect) -> Any:
    if path.endswith(".toml"):
        return tomllib.loads(text)
    for extra in _LENIENCIES if dialect.comments else ():
        text = re.sub(extra, lambda found: found[1] or "\n" * found[0].count("\n"), text)
    return json.loads(text)


def settings_findings(path: str, text: str) -> Iterator[Finding]:
    if not (dialect := _dialect(path)) or not text.strip():
        return
    name = "invalid-mcp" if path.endswith("mcp.json") else "invalid-settings"
    try:
        content = _parse(path, text, dialect)
    except (ValueError, RecursionError) as error:
        line = re.search(r"line (\d+)", str(error))
        fix = "correct the syntax; until then the agent cannot use this file"
        yield Finding(name, path, int(line[1]) if line else 1, f"does not parse: {error}", fix)
        return
    if not isinstance(content, dict):
        yield Finding(name, path, 1, "is not a JSON object", "put the settings between { and }")
        return
    if path == ".mcp.json" and content and content.keys().isdisjoint(_SERVER_KEYS):
        yield Finding(name, path, 1, "has no `mcpServers`", "put the servers under that key")
    for key, problem, fix in _server_problems(content, dialect):
        place = re.search(rf"""["'.]{re.escape(key)}("\s*:|['"]?\])""", text)
        line_number = text.count("\n", 0, place.start() if place else 0) + 1
        yield Finding("invalid-mcp", path, line_number, problem, fix)


def _server_problems(content: dict[str, Any], dialect: Dialect) -> Iterator[tuple[str, str, str]]:
    wanted = dialect.servers
    if wanted is None:
        if content.get("mcpServers"):
            yield "mcpServers", "Claude Code reads no servers from here", "move them to .mcp.json"
        return
    for key in _SERVER_KEYS if wanted not in content else ():
        if content.get(key):
            yield key, f"servers under `{key}` are not read", f"rename the key to `{wanted}`"
    servers = content.get(wanted, {})
    if not isinstance(servers, dict):
        yield wanted, f"`{wanted}` is not a table of servers", "give each server a name as its key"
        return
    for name, server in servers.items():
        if problem := _server_problem(server, dialect):
            yield name, f"the server `{name}` {problem[0]}", problem[1]


def _server_problem(server: object, dialect: Dialect) -> tuple[str, str] | None:
    if not isinstance(server, dict):
        return "is not an object", "give it a `command` or a `url`"
    command = server.get("command")
    remote = any(server.get(key) for key in ("url", "httpUrl", "serverUrl", "tcp"))
    # OpenCode and Codex merge with the user's own settings, so there an entry may be partial.
    if not (command or remote) and dialect.servers not in ("mcp", "mcp_servers"):
        return "has neither `command` nor `url`", "add one"
    if dialect.typed_urls and not command and server.get("type") in (None, "stdio"):
        return "has a `url`, but not the `type` of a remote server", 'write `"type": "http"`'
    if not command and server.get("type") == "stdio":
        return "is of type `stdio`, but has no `command`", "add one, or change `type`"
    if not remote and server.get("type") in ("http", "sse"):
        return f"is of type `{server['type']}`, but has no `url`", "add one, or remove `type`"
    if command and not isinstance(command, list if dialect.servers == "mcp" else str):
        form = "a list" if dialect.servers == "mcp" else "the program alone, with `args` beside it"
        return "has a `command` of the wrong type", f"write it as {form}"
    args = server.get("args", [])
    if not isinstance(args, list) or not all(isinstance(arg, str) for arg in args):
        return "has `args` that are not a list of strings", 'write them as ["one", "two"]'
    if not isinstance(server.get("env", {}), dict):
        return "has an `env` that is not a table", 'write it as {"NAME": "value"}'
    return None
