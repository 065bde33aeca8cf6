"""Count turns and tokens as they pass the proxy, the same way for every CLI, and hold the caps."""

import json
import re
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from http import HTTPStatus
from typing import Any, Literal

from headwater_gate.base.settings import ASSUMED_PRICE, AgentSettings, Price
from headwater_gate.base.trial import Usage

_WEB_TOOL = re.compile(r"web_search|web_fetch|google_?search|url_?context", re.IGNORECASE)
_PING = re.compile(rb'data: ?\{"type": ?"(?:ping|keepalive)"')
_BYTES_PER_TOKEN = 4


@dataclass
class _Exchange:
    is_turn: bool
    request_bytes: int
    input: int = 0
    cached: int = 0
    output: int = 0
    model: str | None = None

    def take(self, text: bytes) -> None:
        """An event or a whole response of the Messages, Responses, Chat or Gemini API."""
        with suppress(ValueError, TypeError, AttributeError):
            event = json.loads(text)
            # A request that only counts tokens offers the tools too.
            self.is_turn &= not ("input_tokens" in event or "totalTokens" in event)
            event = event.get("message") or event.get("response") or event
            self.model = event.get("model") or event.get("modelVersion") or self.model
            self._count(event.get("usage") or event.get("usageMetadata") or {})

    def _count(self, usage: dict[str, Any]) -> None:
        details = usage.get("input_tokens_details") or usage.get("prompt_tokens_details") or {}

        def total(*names: str) -> int:
            return sum((usage | details).get(name) or 0 for name in names)

        # Only the Messages API counts cached tokens apart from its input.
        apart = ("cache_read_input_tokens", "cache_creation_input_tokens")
        taken = total("input_tokens", "prompt_tokens", "promptTokenCount")
        self.input = max(self.input, taken + (total(*apart) if "input_tokens" in usage else 0))
        cached = (total(apart[0]), total("cached_tokens", "cachedContentTokenCount"))
        self.cached = max(self.cached, *cached)
        made = ("output_tokens", "completion_tokens", "candidatesTokenCount", "thoughtsTokenCount")
        self.output = max(self.output, total(*made))


def _tools_offered(request: bytes) -> list[Any]:
    with suppress(ValueError, TypeError, AttributeError):
        body = json.loads(request)
        items = body.get("input") if isinstance(body.get("input"), list) else []
        later = [tool for item in items for tool in item.get("tools") or []]
        return [*(body.get("tools") or []), *later]
    return []


def _reaches_the_web(tool: object) -> bool:
    """A provider's own tool is known by its type or its key; a CLI's function only has a name."""
    return isinstance(tool, dict) and any(
        _WEB_TOOL.match(str(w)) for w in (tool.get("type"), *tool)
    )


class _Silence:
    """The longest time for which a turn was asked for, and the model said nothing."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._waiting = 0
        self._since: float | None = None
        self._longest = 0.0

    @property
    def longest(self) -> float:
        since = self._since
        return max(self._longest, time.monotonic() - since if since else 0)

    def asked(self) -> None:
        with self._lock:
            self._waiting += 1
            self._since = self._since or time.monotonic()

    def heard(self) -> None:
        with self._lock:
            self._longest, self._since = self.longest, time.monotonic()

    def ended(self, *, answered: bool) -> None:
        """After an error the clock runs on, through the CLI's pauses and retries."""
        with self._lock:
            self._waiting -= 1
            if answered and not self._waiting:
                self._longest, self._since = self.longest, None


class Meter:
    """A turn is an answered request that offered tools, a subagent's too."""

    def __init__(self, settings: AgentSettings, own_caps: frozenset[str], trial_usd: float) -> None:
        self.cap: Literal["turns", "cost"] | None = None
        self.ended = threading.Event()
        self._settings = settings
        self._max_turns = None if "turns" in own_caps else settings.max_turns
        self._max_usd = None if "cost" in own_caps and not settings.price else trial_usd
        self._exchanges: list[_Exchange] = []
        self._silence = _Silence()

    def objection(self, request: bytes) -> str | None:
        tools = _tools_offered(request)
        if not self._settings.web_search and any(map(_reaches_the_web, tools)):
            return "the provider's web search is off; `web_search: true` allows it"
        if tools and self._max_turns and self._turns() >= self._max_turns:
            self.cap = "turns"
        elif self._max_usd and self.estimated_usd() >= self._max_usd:
            self.cap = "cost"
        if not self.cap:
            if tools:
                self._silence.asked()
            return None
        # An answer now would reach the log as an API error; the trial is about to be ended.
        self.ended.wait()
        return "the trial has reached its cap"

    def watch(self, request: bytes, status: int, response: Iterator[bytes]) -> Iterator[bytes]:
        is_turn, answered = bool(_tools_offered(request)), False
        try:
            if status == HTTPStatus.OK and request:
                yield from self._count(_Exchange(is_turn, len(request)), response)
                answered = True
            else:
                yield from response
        finally:
            if is_turn:
                self._silence.ended(answered=answered)

    def _count(self, exchange: _Exchange, response: Iterator[bytes]) -> Iterator[bytes]:
        self._exchanges.append(exchange)
        pending, plain = b"", []
        for chunk in response:
            *lines, pending = (pending + chunk).split(b"\n")
            for line in lines:
                if not line.startswith(b"data:"):
                    plain.append(line)
                elif not _PING.match(line):
                    exchange.take(line.removeprefix(b"data:"))
                    if exchange.is_turn:
                        self._silence.heard()
            yield chunk
        exchange.take(b"".join(plain) + pending)

    @property
    def was_answered(self) -> bool:
        return bool(self._exchanges)

    @property
    def longest_silence(self) -> float:
        return self._silence.longest

    @property
    def model(self) -> str | None:
        """Of the first turn: subagents and side requests may use another."""
        return next((str(e.model) for e in self._exchanges if e.is_turn and e.model), None)

    def estimated_usd(self) -> float:
        """For the cap, which must hold even where a server reports no usage."""
        price = self._settings.price or Price(**ASSUMED_PRICE)
        uncounted = sum(e.request_bytes for e in self._exchanges if e.is_turn and not e.input)
        return self._usd(price) + uncounted / _BYTES_PER_TOKEN * price.input / 1e6

    def complete(self, reported: Usage) -> Usage:
        """The CLI's account, with what we saw where that is missing or leaves subagents out."""
        if not self._exchanges:
            nothing = Usage(usd=0, usd_source="computed", turns=0)
            return reported if reported.output_tokens else nothing
        tokens = self._tokens()
        update: dict[str, object] = {"turns": self._turns()}
        if all(exchange.output for exchange in self._exchanges if exchange.is_turn):
            update |= {f"{name}_tokens": tokens[name] for name in ("input", "cached", "output")}
            update["tokens_source"] = "metered"
            if price := self._settings.price:
                update |= {"usd": self._usd(price), "usd_source": "computed"}
        return reported.model_copy(update=update)

    def _turns(self) -> int:
        return sum(exchange.is_turn for exchange in self._exchanges)

    def _tokens(self) -> Counter[str]:
        tokens: Counter[str] = Counter()
        for e in self._exchanges:
            tokens.update(input=e.input, cached=e.cached, output=e.output)
        return tokens

    def _usd(self, price: Price) -> float:
        tokens = self._tokens()
        fresh = tokens["input"] - tokens["cached"]
        total = fresh * price.input + tokens["cached"] * price.cached
        return (total + tokens["output"] * price.output) / 1e6
