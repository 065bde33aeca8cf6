import json

import pytest

from headwater_gate.agents.interface import ParsedLog
from headwater_gate.models.transcript import Answer, Call
from headwater_gate.models.trial import Usage
from headwater_gate.run.agent import classify_ending
from headwater_gate.sandbox.process import Exit
from tests.support.calc import Calc
from tests.support.metering import PING, WORD, Clock, Session

CALLS = (Call(line=1, tool="read"),)


def ending_of(session, logged="cut_off", calls=CALLS, cap="time"):
    return ending(logged, calls, cap, session.meter)


def ending(logged, calls, cap, meter=None):
    reading = ParsedLog(logged, calls, Answer(), Usage())
    transcript = classify_ending(reading, Exit(137, cap == "time", ""), cap, meter, 1800)
    assert bool(transcript.fault) == (transcript.ending not in ("completed", "capped"))
    return transcript.ending


@pytest.fixture
def session(monkeypatch):
    session = Session(Clock(monkeypatch))
    session.turn()
    return session


def test_time_spent_in_commands_or_long_answers_is_the_agents(session):
    session.clock.now += 900
    session.turn(*[WORD] * 80)
    session.hang()
    session.clock.now += 20
    assert ending_of(session) == "capped"


def test_an_error_that_a_retry_cures_does_not_excuse_the_agent(session):
    session.turn(status=429)
    session.turn()
    session.clock.now += 1700
    assert ending_of(session) == "capped"


def test_a_provider_that_hangs_after_a_good_turn_is_not_the_agents_time_out(session):
    session.hang()
    session.clock.now += 1700
    assert ending_of(session) == "api_error"


@pytest.mark.parametrize("stall", ["pings", "pause"])
def test_a_long_stall_counts_though_the_model_came_back(session, stall):
    session.turn(*[PING] * 40) if stall == "pings" else session.turn(pause=400)
    session.turn()
    assert ending_of(session) == "api_error"
    assert ending_of(session, cap="turns") == "capped"
    assert ending_of(session, "completed") == "completed"


def test_one_request_that_hangs_is_not_hidden_by_another_that_ends(session):
    session.hang()
    session.turn()
    session.clock.now += 1700
    assert ending_of(session) == "api_error"


def test_an_outage_excuses_the_agent_only_where_it_outlasts_the_extra_time(session):
    session.turn(status=529)
    session.clock.now += 400
    session.turn()
    assert ending_of(session) == "capped"
    session.turn(status=529)
    session.clock.now += 1700
    assert ending_of(session) == "api_error"
    session.turn(status=529)
    assert ending_of(session, cap=None) == "api_error"


def test_a_cli_that_never_reaches_its_model_is_not_scored(session):
    fresh = Session(session.clock)
    assert ending_of(fresh, calls=()) == "api_error"
    assert ending_of(fresh, "unreadable", None) == "api_error"
    assert ending_of(fresh, "completed", (), None) == "cut_off"
    assert ending("cut_off", (), "time") == "api_error"


@pytest.mark.parametrize("cap", ["time", "turns", "cost", "output"])
def test_a_limit_does_not_make_an_unreadable_log_count(session, cap):
    assert ending_of(session, "unreadable", None, cap) == "unreadable"


def test_a_command_without_a_log_is_graded_at_its_limit():
    assert ending("cut_off", None, "time") == "capped"
    assert ending("cut_off", None, None) == "cut_off"


def test_a_loop_that_is_stopped_in_the_middle_of_a_call_gets_no_retry(project, tmp_path):
    item = {"type": "command_execution", "command": "ls", "aggregated_output": "", "exit_code": 0}
    events = [
        {"type": "turn.started"},
        *({"type": "item.completed", "item": {"id": str(n), **item}} for n in range(9)),
        {"type": "item.started", "item": {"id": "last", **item}},
    ]
    (tmp_path / "log").write_text("".join(json.dumps(event) + "\n" for event in events))
    calc = Calc(project)
    calc.configure(f"cat {tmp_path}/log; sleep 600", agent={"log": "codex"})
    calc.run(code=3)  # Every trial met a limit, so the run has no verdict.
    assert calc.verdicts() == {"present": ["fail"], "absent": ["fail"]}
    assert len(calc.attempts()) == 2
