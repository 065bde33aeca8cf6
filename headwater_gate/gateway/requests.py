"""Read what a request to a model asks for: a turn, or the provider's own access to the web."""

import json
import re
from typing import Any

_WEB_TOOL = re.compile(
    r"(?:\w+:)?(?:web_?(?:search|fetch)|x_search|browser_search|enterprise_?web_?search"
    r"|google_?(?:search|maps)|url_?context|mcp|retrieval|(?:exa|parallel)_?ai_?search)",
    re.IGNORECASE,
)
_WEB_OPTIONS = ("web_search_options", "search_parameters")
_TOOL_KEYS = ("tools", "tool_choice", "toolConfig", "parallel_tool_calls")
_WEB_MODEL = re.compile(r":online\b|-search-(?:preview|api)|(?:^|/)sonar\b")


class ModelRequest:
    def __init__(self, raw: bytes) -> None:
        try:
            body = json.loads(raw)
        except (ValueError, RecursionError):
            body = None
        self._body: dict[str, Any] = body if isinstance(body, dict) else {}
        self._tools = _objects(self._body.get("tools"))
        # The Responses API also takes tools among the items of a conversation.
        for item in _objects(self._body.get("input")):
            self._tools += _objects(item.get("tools"))

    @property
    def offers_tools(self) -> bool:
        return bool(self._tools)

    def web_access(self) -> str | None:
        """Name the part that would let the provider reach the web, where the real fix may be."""
        return self._web_tool() or self._web_option() or self._linked_file()

    def _web_tool(self) -> str | None:
        for tool in self._tools:
            # A provider's own tool is known by its type or its key. A CLI's function has a name.
            for word in (str(tool.get("type")), *tool):
                if _WEB_TOOL.match(word):
                    return word
            if _has_network(tool.get("container") or tool.get("environment")):
                return "network_policy"
        return None

    def _web_option(self) -> str | None:
        body = self._body
        for option in _WEB_OPTIONS:
            # An empty object switches the search on, with its defaults.
            if isinstance(body.get(option), dict) and body[option].get("mode") != "off":
                return option
        if body.get("mcp_servers"):
            return "mcp_servers"
        for plugin in _objects(body.get("plugins")):
            if plugin.get("id") == "web" and plugin.get("enabled") is not False:
                return "plugins"
        for key in ("model", "models"):
            if _WEB_MODEL.search(str(body.get(key))):
                return str(body[key])
        return None

    def _linked_file(self) -> str | None:
        """Vertex AI fetches a file that a message links to, from the web or from Cloud Storage."""
        for message in _objects(self._body.get("contents")):
            for part in _objects(message.get("parts")):
                if part.get("fileData") or part.get("file_data"):
                    return "fileData"
        return None


def without_tools(raw: bytes) -> bytes:
    """Take the tools out of a request. Raises ValueError if it is not a JSON object."""
    if not raw:
        return raw
    body = json.loads(raw)
    if not isinstance(body, dict):
        raise ValueError("the request is not an object")
    for key in _TOOL_KEYS:
        body.pop(key, None)
    if isinstance(body.get("input"), list):
        body["input"] = [item for item in _objects(body["input"]) if "tools" not in item]
    return json.dumps(body).encode()


def _has_network(container: object) -> bool:
    policy = container.get("network_policy") if isinstance(container, dict) else None
    return isinstance(policy, dict) and policy.get("type") != "disabled"


def _objects(value: object) -> list[dict[str, Any]]:
    items = value if isinstance(value, list) else [value]
    return [item for item in items if isinstance(item, dict)]
