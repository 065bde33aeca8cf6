import json

import pytest

from headwater_gate.gateway.meter import Meter
from headwater_gate.gateway.waiting import Backoff
from headwater_gate.models.config import AgentSettings
from headwater_gate.models.trial import Usage
from headwater_gate.run.redact import Redactor
from headwater_gate.workspace.trees import File
from tests.support import scripted_model

TURN = json.dumps({"tools": [{"name": "web_search"}]}).encode()
PRICE = {"input": 10, "cached": 1, "output": 100}
APIS = [getattr(scripted_model, name) for name in ("anthropic", "responses", "chat", "gemini")]


def meter(own_caps=(), trial_usd=1.0, **settings):
    made = Meter(AgentSettings(kind="codex", **settings), frozenset(own_caps), trial_usd, Backoff())
    made.ended.set()
    return made


def exchange(meter, api=scripted_model.anthropic, *, request=TURN, status=200, cut=None):
    events = api({"text": "Done."}, 1, "served")
    stream = "".join(f"data: {json.dumps(event)}\r\n\r\n" for event in events).encode()[:cut]
    chunks = [stream[at : at + 7] for at in range(0, len(stream), 7)]
    assert b"".join(meter.watch(request, status, iter(chunks))) == stream


@pytest.mark.parametrize("api", APIS)
def test_every_wire_format_gives_the_same_tokens_and_cost(api):
    counting = meter(price=PRICE)
    exchange(counting, api)
    exchange(counting, api, request=b"{}")
    exchange(counting, api, status=500)
    assert counting.complete(Usage()) == Usage(
        usd=0.0264,
        usd_source="computed",
        input_tokens=2000,
        cached_tokens=400,
        output_tokens=100,
        tokens_source="metered",
        turns=1,
    )


def test_without_a_price_the_cost_is_the_clis_or_unknown():
    counting = meter()
    exchange(counting)
    assert counting.model == "served"
    assert counting.complete(Usage()).usd is None
    assert counting.complete(Usage(usd=0.5, usd_source="reported")).usd == 0.5


def test_a_response_without_usage_leaves_the_cost_unknown_and_none_at_all_is_free():
    counting = meter(price=PRICE)
    assert counting.complete(Usage()).usd == 0
    exchange(counting, scripted_model.chat, cut=200)
    assert counting.complete(Usage()).usd is None


@pytest.mark.parametrize(
    ("settings", "cap"),
    [
        ({"max_turns": 2}, "turns"),
        ({"max_turns": 2, "own_caps": ["turns"]}, None),
        ({"price": PRICE, "trial_usd": 0.02}, "cost"),
        ({"trial_usd": 0.01}, "cost"),
        ({"trial_usd": 0.01, "own_caps": ["cost"]}, None),
    ],
)
def test_limits_stop_the_request_after_the_last_allowed_turn(settings, cap):
    counting = meter(**settings)
    for _ in range(2):
        assert counting.reject_reason(TURN) is None
        exchange(counting)
    assert bool(counting.reject_reason(TURN)) == bool(cap)
    assert counting.limit == cap


def test_the_cost_limit_holds_where_a_server_reports_no_usage():
    counting = meter(price=PRICE, trial_usd=0.01)
    exchange(counting, scripted_model.chat, request=TURN + b" " * 4000, cut=200)
    assert counting.reject_reason(TURN) and counting.limit == "cost"


def test_counting_tokens_is_no_turn():
    counting = meter()
    exchange(counting)
    list(counting.watch(TURN, 200, iter([b'{"input_tokens": 9}'])))
    usage = counting.complete(Usage())
    assert (usage.turns, usage.input_tokens) == (1, 1000)


def test_a_cost_that_went_past_the_proxy_is_not_taken_for_zero():
    reported = Usage(usd=0.5, usd_source="reported", output_tokens=50, turns=1)
    assert meter().complete(reported) == reported


def stream(meter, *events):
    lines = [e if isinstance(e, bytes) else f"data: {json.dumps(e)}\n\n".encode() for e in events]
    list(meter.watch(TURN, 200, iter(lines)))


STARTED = {"type": "message_start", "message": {"usage": {"input_tokens": 900, "output_tokens": 1}}}
LIMIT = {"code": "rate_limit_exceeded", "message": "Try again."}
GEMINI_LIMIT = {"error": {"code": 429, "status": "RESOURCE_EXHAUSTED"}}
FAILED_STREAMS = {
    "messages": [STARTED, {"type": "error", "error": {"type": "overloaded_error"}}],
    "responses": [{"type": "response.failed", "response": {"error": LIMIT, "usage": None}}],
    "responses, error event": [{"type": "error", **LIMIT}],
    "chat": [{"choices": [{"delta": {"content": "I"}}]}, {"error": LIMIT}, b"data: [DONE]\n"],
    "chat, in a choice": [{"choices": [{"finish_reason": "error", "error": {"code": 429}}]}],
    "chat, whole": [b": PROCESSING\n\n", json.dumps({"error": LIMIT}).encode()],
    "gemini": [GEMINI_LIMIT],
    "gemini, bare": [
        {"usageMetadata": {"promptTokenCount": 9}},
        json.dumps(GEMINI_LIMIT, indent=1).encode(),
    ],
    "gemini, list": [json.dumps([GEMINI_LIMIT]).encode()],
}


@pytest.mark.parametrize("failure", FAILED_STREAMS)
def test_a_limit_inside_a_stream_is_no_turn_and_costs_nothing(failure):
    counting = meter(price=PRICE, max_turns=1)
    stream(counting, *FAILED_STREAMS[failure])
    assert counting.reject_reason(TURN) is None and not counting.was_answered
    assert (counting.estimated_usd(), counting.complete(Usage()).usd) == (0, 0)
    assert counting.delays.outage_seconds > 0
    exchange(counting)
    usage = counting.complete(Usage())
    assert (usage.turns, usage.input_tokens, usage.usd) == (1, 1000, 0.0132)


def test_a_failure_that_the_provider_bills_is_charged_and_a_bad_request_is_no_outage():
    counting = meter(price=PRICE)
    failed = {"error": {"code": "context_length_exceeded"}, "usage": {"input_tokens": 1000}}
    stream(counting, {"type": "response.failed", "response": failed})
    usage = counting.complete(Usage())
    assert (usage.turns, usage.usd, counting.delays.outage_seconds) == (0, 0.01, 0)


WRITES = {"input_tokens": 0, "cache_creation_input_tokens": 100_000, "output_tokens": 1000}
LONG = {"prompt_tokens": 300_000, "completion_tokens": 1000}


@pytest.mark.parametrize(
    ("model", "usage", "price", "usd"),
    [
        ("m", WRITES, {}, 1.35),
        ("m", WRITES, {"cache_write": 11}, 1.2),
        ("m", WRITES | {"cache_creation": {"ephemeral_1h_input_tokens": 40_000}}, {}, 1.65),
        ("m", LONG | {"prompt_tokens_details": {"cache_write_tokens": 100_000}}, {}, 3.35),
        ("m", LONG, {"long_context": {"above": 1000, "input_factor": 3}}, 9.15),
        ("gpt-5.5", LONG, {}, 6.15),
        ("gpt-5.5", LONG | {"prompt_tokens": 272_000}, {}, 2.82),
        ("gpt-5.5", LONG | {"prompt_tokens_details": {"cached_tokens": 300_000}}, {}, 0.75),
        ("gemini-3.1-pro-preview", LONG, {}, 6.15),
        ("gemini-3-flash", LONG, {}, 3.1),
        ("claude-sonnet-4-5-20250929", LONG, {}, 6.15),
        ("claude-sonnet-5-6", LONG, {}, 3.1),
    ],
)
def test_cache_writes_and_long_contexts_cost_more(model, usage, price, usd):
    counting = meter(price=PRICE | price)
    for _ in range(2):
        stream(counting, {"model": model, "usage": usage})
    assert counting.complete(Usage()).usd == pytest.approx(2 * usd)


@pytest.mark.parametrize(
    ("usd", "output_tokens", "expected"),
    [(0.5, 100, 0.5), (0.001, 100, 0.001), (0.5, 50, 0.5), (0.001, 50, 0.0264)],
)
def test_the_clis_own_cost_stands_unless_it_leaves_turns_out(usd, output_tokens, expected):
    counting = meter(price=PRICE)
    exchange(counting)
    exchange(counting)
    usage = counting.complete(Usage(usd=usd, usd_source="reported", output_tokens=output_tokens))
    assert usage.usd == expected
    assert usage.usd_source == ("reported" if expected == usd else "computed")


@pytest.mark.parametrize(
    "body",
    [
        {"tools": [{"type": "function", "name": "mcp__docs__web_search"}], "mcp_servers": []},
        {"tools": [{"functionDeclarations": [{"name": "google_web_search"}]}]},
        {"plugins": [{"id": "web", "enabled": False}, {"id": "file-parser"}]},
        {"web_search_options": None, "search_parameters": {"mode": "off"}},
        {"tools": [{"type": "shell", "environment": {"network_policy": {"type": "disabled"}}}]},
        ["not", "a", "request"],
    ],
)
def test_the_clis_own_tools_are_not_taken_for_the_providers(body):
    assert meter().reject_reason(json.dumps(body).encode()) is None


@pytest.mark.parametrize(
    "body",
    [
        {"tools": [{"type": "web_search_20250305"}]},
        {"tools": [{"googleSearch": {}}]},
        {"tools": {"enterpriseWebSearch": {}}},
        {"tools": [{"type": "openrouter:web_search"}]},
        {"tools": [{"type": "openrouter:web_fetch"}]},
        {"tools": [{"type": "mcp", "server_label": "docs"}]},
        {"tools": [{"type": "shell", "environment": {"network_policy": {"type": "allowlist"}}}]},
        {"input": ["text", {"tools": [{"type": "web_search"}]}]},
        {"tools": [{"retrieval": {"externalApi": {}}}]},
        {"tools": [{"parallelAiSearch": {}}]},
        {"contents": [{"parts": [{"fileData": {"fileUri": "gs://bucket/file"}}]}]},
        {"web_search_options": {}},
        {"search_parameters": {"mode": "auto"}},
        {"mcp_servers": [{"type": "url", "name": "docs"}]},
        {"plugins": [{"id": "web"}]},
        {"model": "openai/gpt-5.5:online"},
        {"model": "gpt-4o-search-preview"},
    ],
)
def test_the_providers_access_to_the_web_needs_permission(body):
    request = json.dumps(body).encode()
    assert "web_search: true" in meter().reject_reason(request)
    assert meter(web_search=True).reject_reason(request) is None


@pytest.mark.parametrize("size", range(1, 30))
def test_a_key_is_redacted_wherever_the_stream_is_cut(size):
    text, redactor = b"a sk-0123456789 b sk-0123456789", Redactor(["sk-0123456789", "a"])
    chunks = [text[at : at + size] for at in range(0, len(text), size)]
    assert b"".join(map(redactor.clean_stream, [*chunks, b""])) == b"a [redacted] b [redacted]"


def test_a_value_that_the_file_already_held_is_no_secret():
    redactor, start = Redactor(["eu-central-1"]), {"old": File(b"eu-central-1")}
    change = dict.fromkeys(["old", "eu-central-1"], File(b"eu-central-1!"))
    assert redactor.clean_change(change, start.get) == {
        "old": File(b"eu-central-1!"),
        "[redacted]": File(b"[redacted]!"),
    }
