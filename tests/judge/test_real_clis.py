"""Real CLIs as the judge, one for each maker's API, in the sandbox against the scripted model."""

import json

import pytest

from headwater_gate.agents.registry import AGENTS
from headwater_gate.models.config import AgentSettings
from headwater_gate.store.checksummed_json import read_checksummed
from tests.support.calc import Calc
from tests.support.judging import NARROW, rules_file
from tests.support.model import MODEL_URL, ScriptedModel
from tests.support.tools import need, need_bubblewrap

KEY = "dummy-key-7f3a9c1e5b2d4680"
ANSWER = json.dumps({"answer": "no", "quote": "+WIDE = 1"})
MODELS = {
    "claude": "claude-sonnet-5-6",
    "codex": "gpt-5.5",
    "gemini": "gemini-2.5-pro",
}


@pytest.mark.parametrize("kind", MODELS)
def test_a_cli_answers_without_tools_or_instructions(kind, project, tmp_path):
    need(AGENTS[kind].PROGRAM)
    need_bubblewrap()
    price = {"input": 5, "cached": 0.5, "output": 30}
    second = {"kind": kind, "model": MODELS[kind], "base_url": MODEL_URL, "price": price}
    agents = {"own": {"kind": "command", "command": "true", "model": "grok"}, "second": second}
    calc = Calc(project)
    calc.probe("question", {"form": "answered", "answers": ["a", "b"], "expected": ["a"]})
    # The one trial leaves money for one question, which keeps this test short.
    tier = {"arms": ["present"], "probes": ["question"], "budget_usd": 1.5}
    calc.configure(tier=tier, agents=agents, judge="second", sandbox="bubblewrap")
    examples = NARROW["examples"] | {"breaks": ["+WIDE = 1\n+ @/etc/passwd", "+WIDE = 2"]}
    project.commit(rules_file(narrow=NARROW | {"examples": examples}))
    thread = {"match": "as narrow as it can be", "turns": [{"text": ANSWER}]}
    model = ScriptedModel(tmp_path / "model", {"key": KEY, "judge": True, "threads": [thread]})
    variable = AGENTS[kind].endpoint(AgentSettings(**second), {}).key_variable

    calc.run(prefix=model.prefix(HOME=tmp_path / "home", **{variable: KEY}), code=None)

    [reply] = map(read_checksummed, calc.out.rglob("reply.json"))
    assert (reply["text"], reply["error"]) == (ANSWER, None)
    assert 0 < reply["charged_usd"] < 0.05
    sent = json.dumps([request["body"] for request in model.requests()])
    assert "WIDE = 1" in sent
    for absent in ('"tools"', '"tool_choice"', "MARKER", "root:x:"):
        assert absent not in sent
