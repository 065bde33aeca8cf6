"""Who serves a model: where a request goes, and how the credentials get onto it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Protocol

import httpx

from headwater_gate.base.errors import BadInput


class LoginFailed(Exception):
    """A cloud's credentials could not be renewed. The text is fit for the agent to see."""


class Provider(Protocol):
    """Threads may share one."""

    def url_for(self, method: str, path: str) -> str | None:
        """Return where a CLI's request goes, or None if it must not be passed on."""

    def headers_for(self, request: httpx.Request, placeholder: str) -> Mapping[str, str]:
        """Return the headers to send, with the credentials. It is called anew for each try."""

    def secrets(self) -> list[str]:
        """Return the credentials that requests have carried, which the agent must never see."""


@dataclass(frozen=True)
class KeyProvider:
    """An API that takes one fixed key."""

    base_url: str
    key: str = field(repr=False)

    def url_for(self, method: str, path: str) -> str:
        return self.base_url.rstrip("/") + path

    def headers_for(self, request: httpx.Request, placeholder: str) -> dict[str, str]:
        headers = dict(request.headers)
        for name, value in headers.items():
            if name.endswith(("authorization", "api-key")):
                headers[name] = value.replace(placeholder, self.key)
        return headers

    def secrets(self) -> list[str]:
        return [self.key]


def require_base_url(agent: str, url: str) -> None:
    if not re.fullmatch(r"https?://[^\s/?#]+[^\s?#]*", url):
        raise BadInput(
            f"the base URL of the agent `{agent}` is not a valid web address",
            "write `base_url`, or the CLI's own variable for it, as http(s)://HOST[:PORT][/PATH]",
            code="bad-base-url",
        )


def model_call_headers(request: httpx.Request, *own_prefixes: str) -> dict[str, str]:
    """Keep the headers that a model call needs. Others can change which API a cloud calls."""
    kept = ("accept", "anthropic-", "content-type", "user-agent", *own_prefixes)
    return {name: value for name, value in request.headers.items() if name.startswith(kept)}
