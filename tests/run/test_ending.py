import json
from types import SimpleNamespace

import pytest

from headwater_gate.agents.interface import Reading
from headwater_gate.base.settings import AgentSettings
from headwater_gate.base.transcript import Answer, Call
from headwater_gate.base.trial import Usage
from headwater_gate.run.ending import transcript_of
from headwater_gate.run.meter import Meter
from headwater_gate.sandbox.process import Exit
from tests.support.calc import Calc

TURN = b'{"tools": [{"name": "read"}]}'
WORD, PING = b'data: {"type": "delta"}\n', b'data: {"type": "ping"}\n'
CALLS = (Call(line=1, tool="read"),)


class Session:
    """A meter on a clock that only the test moves."""

    def __init__(self):
        self.now = 1
        self.meter = Meter(AgentSettings(kind="codex"), frozenset(), 99)

    def ask(self):
        assert self.meter.objection(TURN) is None

    def turn(self, *chunks, status=200, pause=10):
        def slowly():
            for chunk in chunks or [WORD]:
                self.now += pause
                yield chunk

        self.ask()
        list(self.meter.watch(TURN, status, slowly()))

    def ending(self, logged="cut_off", calls=CALLS, cap="time"):
        return ending(logged, calls, cap, self.meter)


def ending(logged, calls, cap, meter=None):
    reading = Reading(logged, calls, Answer(), Usage())
    transcript = transcript_of(reading, Exit(137, cap == "time", ""), cap, meter, 1800)
    assert bool(transcript.fault) == (transcript.ending not in ("completed", "capped"))
    return transcript.ending


@pytest.fixture
def session(monkeypatch):
    session = Session()
    clock = SimpleNamespace(monotonic=lambda: session.now)
    monkeypatch.setattr("headwater_gate.run.meter.time", clock)
    session.turn()
    return session


def test_time_spent_in_commands_or_long_answers_is_the_agents(session):
    session.now += 900
    session.turn(*[WORD] * 80)
    session.ask()
    session.now += 20
    assert session.ending() == "capped"


def test_an_error_that_a_retry_cures_does_not_excuse_the_agent(session):
    session.turn(status=429)
    session.turn()
    session.now += 1700
    assert session.ending() == "capped"


def test_a_provider_that_hangs_after_a_good_turn_is_not_the_agents_time_out(session):
    session.ask()
    session.now += 1700
    assert session.ending() == "api_error"


@pytest.mark.parametrize("stall", ["pings", "errors", "pause"])
def test_a_long_stall_counts_though_the_model_came_back(session, stall):
    if stall == "errors":
        for _ in range(40):
            session.turn(status=529)
    else:
        session.turn(*[PING] * 40) if stall == "pings" else session.turn(pause=400)
    session.turn()
    assert session.ending() == "api_error"
    assert session.ending(cap="turns") == "capped"
    assert session.ending("completed") == "completed"


def test_one_request_that_hangs_is_not_hidden_by_another_that_ends(session):
    session.ask()
    session.turn()
    session.now += 1700
    assert session.ending() == "api_error"


def test_a_cli_that_never_reaches_its_model_is_not_scored():
    assert Session().ending(calls=()) == "api_error"
    assert Session().ending("unreadable", None) == "api_error"
    assert Session().ending("completed", (), None) == "cut_off"
    assert ending("cut_off", (), "time") == "api_error"


@pytest.mark.parametrize("cap", ["time", "turns", "cost", "output"])
def test_a_cap_does_not_make_an_unreadable_log_count(session, cap):
    assert session.ending("unreadable", None, cap) == "unreadable"


def test_a_command_without_a_log_is_graded_at_its_cap():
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
    calc.run()
    assert calc.verdicts() == {"present": ["fail"], "absent": ["fail"]}
    assert len(calc.attempts()) == 2
