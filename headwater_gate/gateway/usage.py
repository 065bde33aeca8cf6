"""Read what a provider's response says of itself: its tokens, its model, and whether it failed.

It covers the Messages, Responses, Chat Completions and Gemini APIs, streamed or whole.
"""

import json
import re
from contextlib import suppress
from dataclasses import astuple, dataclass
from http import HTTPStatus
from typing import Any, Self

_PING = re.compile(rb'data: ?\{"type": ?"(?:ping|keepalive)"')
_ERRORS_OF_THE_REQUEST = (
    "context_length_exceeded",
    "invalid_prompt",
    "invalid_request_error",
    "request_too_large",
    HTTPStatus.BAD_REQUEST,
)


@dataclass(frozen=True)
class Tokens:
    input: int = 0
    """With those that were read from the cache or written to it."""
    cached: int = 0
    written: int = 0
    """To the cache, for any length of time."""
    written_for_an_hour: int = 0
    output: int = 0
    """With reasoning."""

    def updated(self, later: Self) -> Self:
        """Merge in a later event. A stream gives running totals, and may leave some of them out."""
        return type(self)(*map(max, astuple(self), astuple(later)))


class Reply:
    """A response with status 200, read as it passes."""

    def __init__(self) -> None:
        self.tokens = Tokens()
        self.model: str | None = None
        self.only_counts_tokens = False
        self.failed = False
        """It reports an error, as a stream must once its status has been sent."""
        self.provider_failed = False
        """The error is the provider's trouble, and not a fault in the request."""
        self._unfinished_line = b""
        self._other_lines: list[bytes] = []

    def feed(self, chunk: bytes) -> bool:
        """Returns whether the chunk held an event that does more than keep the connection open."""
        *lines, self._unfinished_line = (self._unfinished_line + chunk).split(b"\n")
        has_event = False
        for line in lines:
            if line.startswith(b"data:"):
                if not _PING.match(line):
                    self._take(line.removeprefix(b"data:"))
                    has_event = True
            elif not line.startswith((b"event:", b":")):
                self._other_lines.append(line)
        return has_event

    def finish(self) -> None:
        """Read what was not an event: a whole response, or the error that ends a Gemini stream."""
        self.feed(b"\n")
        self._take(b"".join(self._other_lines))

    def _take(self, text: bytes) -> None:
        with suppress(ValueError, TypeError, AttributeError):
            parsed = json.loads(text)
            for event in parsed if isinstance(parsed, list) else [parsed]:
                self._take_event(event)

    def _take_event(self, event: dict[str, Any]) -> None:
        self.only_counts_tokens |= "input_tokens" in event or "totalTokens" in event
        body = _body_of(event)
        self.model = body.get("model") or body.get("modelVersion") or self.model
        tokens = _tokens_in(body.get("usage") or body.get("usageMetadata") or {})
        if error := _error_in(event):
            self.failed = True
            codes = (error.get("code"), error.get("type"))
            self.provider_failed = not any(code in _ERRORS_OF_THE_REQUEST for code in codes)
            # A failed response is free, unless the provider gives its usage with the failure.
            self.tokens = tokens
        else:
            self.tokens = self.tokens.updated(tokens)


def _body_of(event: dict[str, Any]) -> dict[str, Any]:
    wrapped = event.get("message") or event.get("response")
    return wrapped if isinstance(wrapped, dict) else event


def _error_in(event: dict[str, Any]) -> dict[str, Any] | None:
    for part in (_body_of(event), *(event.get("choices") or [])):
        if error := part.get("error"):
            return error if isinstance(error, dict) else {"message": error}
        if part.get("finish_reason") == "error":
            return dict(part)
    return event if event.get("type") in ("error", "response.failed") else None


def _tokens_in(usage: dict[str, Any]) -> Tokens:
    details = usage.get("input_tokens_details") or usage.get("prompt_tokens_details") or {}
    counts = usage | details | (usage.get("cache_creation") or {})

    def total(*names: str) -> int:
        return sum(counts.get(name) or 0 for name in names)

    read, written = total("cache_read_input_tokens"), total("cache_creation_input_tokens")
    # Only the Messages API counts what it reads from the cache, or writes, apart from its input.
    apart = read + written if "input_tokens" in usage else 0
    return Tokens(
        input=total("input_tokens", "prompt_tokens", "promptTokenCount") + apart,
        cached=max(read, total("cached_tokens", "cachedContentTokenCount")),
        written=max(written, total("cache_write_tokens")),
        written_for_an_hour=total("ephemeral_1h_input_tokens"),
        output=total(
            "output_tokens", "completion_tokens", "candidatesTokenCount", "thoughtsTokenCount"
        ),
    )
