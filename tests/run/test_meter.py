import json

import pytest

from headwater_gate.base.settings import AgentSettings
from headwater_gate.base.trial import Usage
from headwater_gate.run.meter import Meter
from headwater_gate.run.redact import Redactor
from headwater_gate.workspace.trees import File
from tests.support import scripted_model

TURN = json.dumps({"tools": [{"name": "web_search"}]}).encode()
PRICE = {"input": 10, "cached": 1, "output": 100}
APIS = [getattr(scripted_model, name) for name in ("anthropic", "responses", "chat", "gemini")]


def meter(own_caps=(), trial_usd=1.0, **settings):
    made = Meter(AgentSettings(kind="codex", **settings), frozenset(own_caps), trial_usd)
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
def test_caps_stop_the_request_after_the_last_allowed_turn(settings, cap):
    counting = meter(**settings)
    for _ in range(2):
        assert counting.objection(TURN) is None
        exchange(counting)
    assert bool(counting.objection(TURN)) == bool(cap)
    assert counting.cap == cap


def test_the_cost_cap_holds_where_a_server_reports_no_usage():
    counting = meter(price=PRICE, trial_usd=0.01)
    exchange(counting, scripted_model.chat, request=TURN + b" " * 4000, cut=200)
    assert counting.objection(TURN) and counting.cap == "cost"


def test_counting_tokens_is_no_turn():
    counting = meter()
    exchange(counting)
    list(counting.watch(TURN, 200, iter([b'{"input_tokens": 9}'])))
    usage = counting.complete(Usage())
    assert (usage.turns, usage.input_tokens) == (1, 1000)


def test_a_cost_that_went_past_the_proxy_is_not_taken_for_zero():
    reported = Usage(usd=0.5, usd_source="reported", output_tokens=50, turns=1)
    assert meter().complete(reported) == reported


@pytest.mark.parametrize("tool", [{"type": "web_search_20250305"}, {"googleSearch": {}}])
def test_the_providers_web_search_needs_permission(tool):
    request = json.dumps({"tools": [tool]}).encode()
    assert "web_search: true" in meter().objection(request)
    assert meter(web_search=True).objection(request) is None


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
