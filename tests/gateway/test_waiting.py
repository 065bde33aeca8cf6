import threading

import httpx
import pytest
from httpx import Response

from headwater_gate.gateway.waiting import LONGEST_HOLD, LONGEST_OUTAGE, Backoff
from headwater_gate.models.trial import Usage
from tests.support.metering import TURN, WORD, Clock, Session

OK = Response(200)


@pytest.fixture
def session(monkeypatch):
    return Session(Clock(monkeypatch))


@pytest.mark.parametrize("status", [408, 429, 500, 502, 503, 504, 529])
def test_a_busy_provider_is_asked_again_after_growing_pauses(session, status):
    assert session.ask(*[Response(status)] * 4, OK) == 200
    assert session.sent_at == [1, 2, 4, 8, 16]
    assert session.meter.delays.seconds() == 15


@pytest.mark.parametrize(
    "headers",
    [
        {"retry-after": "20"},
        {"retry-after-ms": "20000"},
        {"retry-after": "Thu, 01 Jan 1970 00:00:21 GMT"},
    ],
)
def test_the_pause_is_as_long_as_the_provider_asks(session, headers):
    assert session.ask(Response(429, headers=headers), OK) == 200
    assert session.sent_at == [1, 21]


@pytest.mark.parametrize(
    "response",
    [
        Response(400),
        Response(401),
        Response(429, json={"error": {"code": "insufficient_quota"}}),
        Response(429, headers={"retry-after": "3600"}),
        Response(529, headers={"x-should-retry": "false"}),
    ],
)
def test_an_error_that_no_short_wait_cures_goes_to_the_cli_at_once(session, response):
    assert session.ask(response, OK) == response.status_code
    assert session.clock.now == 1


def test_the_cli_gets_the_error_before_it_would_time_the_request_out(session):
    assert session.ask(Response(529)) == 529
    assert LONGEST_HOLD / 2 < session.clock.now <= LONGEST_HOLD


def test_one_trials_rate_limit_holds_the_others_back_at_no_cost_to_their_time(session):
    backoff = Backoff()
    limited, other = Session(session.clock, backoff), Session(session.clock, backoff)
    limited.ask(Response(429, headers={"retry-after": "50"}))
    other.turn()
    assert other.sent_at == [1 + LONGEST_HOLD]
    assert other.meter.delays.seconds() == LONGEST_HOLD


def test_the_clis_own_pauses_are_not_the_agents_time_but_the_answer_is(session):
    session.turn(status=529)
    session.clock.now += 100
    waited = session.clock.now - 1
    session.turn(pause=50)
    session.clock.now += 500
    assert session.meter.delays.seconds() == waited


def test_a_failed_request_for_a_title_does_not_stop_the_agents_clock(session):
    session.ask(Response(529), request=b"{}")
    held = session.meter.delays.seconds()
    session.clock.now += 500
    assert session.meter.delays.seconds() == held


def test_an_endless_outage_is_given_up_after_ten_minutes(session):
    while not session.meter.gave_up:
        session.turn(status=529)
    assert LONGEST_OUTAGE <= session.clock.now < LONGEST_OUTAGE + 2 * LONGEST_HOLD
    assert "status 529" in session.meter.gave_up


@pytest.mark.parametrize(
    ("status", "answered_before", "gives_up"),
    [(401, False, True), (403, True, True), (502, False, True), (502, True, False)],
)
def test_a_wrong_key_or_address_is_not_waited_out(session, status, answered_before, gives_up):
    if answered_before:
        session.turn()
    for _ in range(4):
        list(session.meter.watch(TURN, status, iter([b"no"])))
    assert bool(session.meter.gave_up) == gives_up


def test_nothing_is_sent_again_for_a_trial_that_has_ended(session):
    session.meter.ended = threading.Event()
    session.meter.ended.set()
    with pytest.raises(ConnectionAbortedError):
        session.ask(Response(529), OK)
    assert len(session.sent_at) == 1


@pytest.mark.parametrize(("trial_has_ended", "turns"), [(False, 1), (True, 2)])
def test_an_answer_that_the_provider_breaks_off_is_no_turn(monkeypatch, trial_has_ended, turns):
    session = Session(Clock(monkeypatch))
    session.turn()
    session.clock.is_set = lambda: trial_has_ended

    def broken():
        yield WORD
        raise httpx.ReadError("reset")

    with pytest.raises(httpx.ReadError):
        list(session.meter.watch(TURN, 200, broken()))
    assert session.meter.complete(Usage()).turns == turns
