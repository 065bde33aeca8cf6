"""Enforce a trial's limits on the requests that pass the proxy, the same way for every CLI."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from http import HTTPStatus
from typing import Literal

import httpx

from headwater_gate.gateway import waiting
from headwater_gate.gateway.prices import cost_usd
from headwater_gate.gateway.requests import ModelRequest
from headwater_gate.gateway.usage import Reply
from headwater_gate.models.config import ASSUMED_PRICE, AgentSettings, Price
from headwater_gate.models.trial import Usage

_BYTES_PER_TOKEN = 4
_MOST_REJECTIONS = 4


@dataclass(frozen=True)
class _Exchange:
    offers_tools: bool
    request_bytes: int
    reply: Reply

    @property
    def is_turn(self) -> bool:
        return self.offers_tools and not self.reply.failed and not self.reply.only_counts_tokens


def _reply_for(content_type: str) -> Reply:
    if not content_type.startswith("application/vnd.amazon.eventstream"):
        return Reply()
    # Imported here because it needs botocore, which is an extra.
    from headwater_gate.gateway.bedrock import EventStreamReply

    return EventStreamReply()


class Meter:
    """Counts the turns and the cost of one trial.

    A turn is an answered request that offered tools, also one from a subagent. `own_limits` names
    the limits that the CLI enforces itself.
    """

    def __init__(
        self,
        settings: AgentSettings,
        own_limits: frozenset[str],
        trial_usd: float,
        backoff: waiting.Backoff,
    ) -> None:
        self.limit: Literal["turns", "cost"] | None = None
        self.gave_up: str | None = None
        """Why there is no point in waiting any longer for the provider."""
        self.ended = threading.Event()
        self.delays = waiting.Delays()
        self._settings, self._backoff = settings, backoff
        self._max_turns = None if "turns" in own_limits else settings.max_turns
        self._max_usd = None if "cost" in own_limits and not settings.price else trial_usd
        self._exchanges: list[_Exchange] = []
        self._silence = waiting.Silence()
        self._rejections = 0

    def reject_reason(self, request: bytes) -> str | None:
        """Say why a request must be blocked: it asks for the web, or the trial is at a limit."""
        asked = ModelRequest(request)
        if not self._settings.web_search and (part := asked.web_access()):
            return (
                f"the request is blocked, since `{part}` lets the provider reach the web; "
                "to allow that, set `web_search: true` for this agent in probes/gate.yml"
            )
        if asked.offers_tools and self._max_turns and len(self._turns()) >= self._max_turns:
            self.limit = "turns"
        elif self._max_usd and self.estimated_usd() >= self._max_usd:
            self.limit = "cost"
        if not self.limit:
            return None
        # An answer now would reach the log as an API error; the trial is about to be ended.
        self.ended.wait()
        return "the trial has reached its limit"

    def ask(self, request: bytes, send: Callable[[], httpx.Response]) -> httpx.Response:
        """Send the request once the back-off allows, and again while the provider is busy.

        Not every CLI retries a rate limit. What the proxy cannot wait out is left to the CLI.
        """
        is_turn = ModelRequest(request).offers_tools
        deadline = time.monotonic() + waiting.LONGEST_HOLD
        pause = min(self._backoff.seconds_left(), waiting.LONGEST_HOLD)
        while True:
            self._hold(pause)
            sent = time.monotonic()
            with self._listening(is_turn):
                response = send()
            if not waiting.is_worth_retrying(response):
                return response
            self._backoff.turned_away(waiting.retry_after(response))
            if is_turn:
                self.delays.turn_failed(sent)
            pause = self._backoff.seconds_left()
            if time.monotonic() + pause > deadline:
                return response

    def _hold(self, seconds: float) -> None:
        if seconds:
            with self.delays.holding():
                if self.ended.wait(seconds):
                    raise ConnectionAbortedError("the trial has ended")

    def _listening(self, is_turn: bool) -> AbstractContextManager[None]:
        return self._silence.listening() if is_turn else nullcontext()

    def watch(
        self, request: bytes, status: int, response: Iterator[bytes], content_type: str = ""
    ) -> Iterator[bytes]:
        """Pass a response on, and count it."""
        exchange = _Exchange(
            ModelRequest(request).offers_tools, len(request), _reply_for(content_type)
        )
        if status == HTTPStatus.OK and request:
            yield from self._count(exchange, response)
            return
        error = b""
        for chunk in response:
            error = error or chunk
            yield chunk
        if exchange.offers_tools:
            self._turn_rejected(status, error)

    def _count(self, exchange: _Exchange, response: Iterator[bytes]) -> Iterator[bytes]:
        self._exchanges.append(exchange)
        reply, began = exchange.reply, time.monotonic()
        broke_off = False
        try:
            with self._listening(exchange.offers_tools):
                for chunk in response:
                    if reply.feed(chunk) and exchange.offers_tools:
                        self._silence.heard()
                    yield chunk
        except httpx.TransportError:
            # When the trial ends, we break its connections off ourselves.
            broke_off = not self.ended.is_set()
            raise
        finally:
            # A CLI may hang up as soon as it has the last event, or the error.
            reply.finish()
            # The CLI asks again for an answer that broke off, and that must not use up a turn.
            reply.failed |= broke_off
            if reply.provider_failed:
                self._backoff.turned_away()
            if exchange.offers_tools and (reply.provider_failed or broke_off):
                self._turn_failed(began, "its answers failed after they had begun")
            elif exchange.is_turn:
                self._rejections = 0
                self._backoff.answered()
                self.delays.turn_answered(began)

    def _turn_rejected(self, status: int, error: bytes) -> None:
        said = f"status {status}: {' '.join(error.decode(errors='replace').split())[:300]}"
        if waiting.is_busy(status):
            self._turn_failed(time.monotonic(), said)
        # A CLI would retry a wrong key or a wrong address for minutes.
        bad_key = status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN)
        bad_address = status == HTTPStatus.BAD_GATEWAY and not self._backoff.was_ever_answered
        if bad_key or bad_address:
            self._rejections += 1
            if self._rejections >= _MOST_REJECTIONS:
                self.gave_up = f"{self._rejections} requests to the model failed with {said}"

    def _turn_failed(self, since: float, said: str) -> None:
        self.delays.turn_failed(since)
        if (seconds := self.delays.outage_seconds) >= waiting.LONGEST_OUTAGE:
            self.gave_up = f"the provider was unavailable for {seconds:.0f} s; {said}"

    @property
    def was_answered(self) -> bool:
        return any(not exchange.reply.failed for exchange in self._exchanges)

    @property
    def longest_silence(self) -> float:
        """The longest wait for the model. An outage counts only once its extra time is used up."""
        outage = self.delays.outage_seconds
        return max(self._silence.longest, outage if outage > waiting.LONGEST_OUTAGE else 0)

    @property
    def model(self) -> str | None:
        """The model of the first turn. Subagents and side requests may use another."""
        return next((str(turn.reply.model) for turn in self._turns() if turn.reply.model), None)

    def estimated_usd(self) -> float:
        """Estimate the cost so far. The trial limit must hold even if a server reports no usage."""
        price = self._settings.price or Price.model_validate(ASSUMED_PRICE)
        uncounted = sum(turn.request_bytes for turn in self._turns() if not turn.reply.tokens.input)
        return self._usd(price) + uncounted / _BYTES_PER_TOKEN * price.input / 1e6

    def complete(self, reported: Usage) -> Usage:
        """Complete the CLI's own figures where they are missing or leave subagents out."""
        if not self._exchanges:
            nothing = Usage(usd=0, usd_source="computed", turns=0)
            return reported if reported.output_tokens else nothing
        turns = self._turns()
        update: dict[str, object] = {"turns": len(turns)}
        if all(turn.reply.tokens.output for turn in turns):
            tokens = [exchange.reply.tokens for exchange in self._exchanges]
            update |= {
                "input_tokens": sum(each.input for each in tokens),
                "cached_tokens": sum(each.cached for each in tokens),
                "output_tokens": sum(each.output for each in tokens),
                "tokens_source": "metered",
            }
            if (usd := self._computed_cost_if_better(reported)) is not None:
                update |= {"usd": usd, "usd_source": "computed"}
        return reported.model_copy(update=update)

    def _computed_cost_if_better(self, reported: Usage) -> float | None:
        """Return the cost at the agent's `price`, or None to keep the CLI's figure.

        A CLI knows the price of each model that it uses, so its figure stands if it is complete.
        """
        if not any(exchange.reply.tokens.input for exchange in self._exchanges):
            return None if self._turns() else 0
        if not self._settings.price:
            return None
        usd = self._usd(self._settings.price)
        if reported.usd is None:
            return usd
        output = sum(turn.reply.tokens.output for turn in self._turns())
        leaves_turns_out = reported.output_tokens is not None and reported.output_tokens < output
        return usd if leaves_turns_out and usd > reported.usd else None

    def _turns(self) -> list[_Exchange]:
        return [exchange for exchange in self._exchanges if exchange.is_turn]

    def _usd(self, price: Price) -> float:
        total = 0.0
        for exchange in self._exchanges:
            model = exchange.reply.model or self._settings.model
            total += cost_usd(exchange.reply.tokens, price, model)
        return total
