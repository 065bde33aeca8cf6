"""What the check does about a lost rule, and about a rise in cost."""

import json
import random
import shlex

import pytest

from headwater_gate.action import harm
from headwater_gate.action.comment import CommentCache, result_key
from headwater_gate.action.result import ActionResult
from headwater_gate.base.finding import Finding
from headwater_gate.models.rules import Condition, Rule
from headwater_gate.probe_files.load import RulesSource
from tests.support.actions import AGENT, GATE, GOOD, RULE, RULE_FILES, WAIVER
from tests.support.findings import judged, plan_of
from tests.support.simulation import (
    UNCHANGED_RULES,
    Scenario,
    obeying,
    pull_request_plan,
    simulate_run,
)
from tests.support.trials import graded_from

UV = Rule(version=1, says="Use uv.", never=Condition(command="pip"))
BEFORE = "# Rules\n\n- One.\n- Use uv.\n- Three.\n"


@pytest.mark.parametrize(
    ("after", "place"),
    [
        ("# Rules\n\n- One.\n- Three.\n", ("AGENTS.md", 4)),
        ("# Rules\r\n\r\n- Zero.\r\n- One.\r\n- Use a tool.\r\n- Three.\r\n", ("AGENTS.md", 5)),
        ("# Rules\n\n- One.\n", ("AGENTS.md", 3)),
        ("- Use uv.\n- Or pip.\n", ("AGENTS.md", 1)),
        ("", ("probes/rules.yml", 3)),
    ],
)
def test_a_lost_rule_is_annotated_at_a_line_that_exists(after, place):
    plan = plan_of(24, {"baseline": BEFORE, "present": after}, rules={"uv": UV})
    graded = obeying(graded_from(*"B" * 24, control="baseline"), "uv", "0" * 24, "1" * 24)
    (row,) = harm.lost_rules(judged(plan, graded))
    found = harm.annotation(row, plan, RulesSource(text="format: 1\nrules:\n  uv: {}\n"))
    assert (found.file, found.line) == place
    assert "in 0/24 trials, against 24/24 before" in found.message
    assert ("was at AGENTS.md:4" in found.message) == ("Use uv" not in after)


def simulated(scenario, keep=lambda one: True, **run):
    plan = pull_request_plan()
    _, graded = simulate_run(plan, scenario, random.Random(1))
    return judged(plan, list(filter(keep, graded)), **run)


@pytest.mark.parametrize(
    ("scenario", "only_cost"),
    [
        (Scenario(UNCHANGED_RULES, cost_ratio=4), True),
        (Scenario([(1, 0), *UNCHANGED_RULES[1:]], cost_ratio=4), False),
        (Scenario(UNCHANGED_RULES, {7: (1, 0)}, cost_ratio=4), False),
    ],
)
def test_the_cost_can_be_accepted_only_if_nothing_else_got_worse(scenario, only_cost):
    results = simulated(scenario)
    assert "cost-rose" in results.leading.harms
    assert harm.cost_is_the_only_harm(results) == only_cost
    assert harm.offending_trial(results).arm == "present"


def test_the_cost_cannot_be_accepted_while_a_retest_is_missing():
    scenario = Scenario(UNCHANGED_RULES, {7: (1, 0)}, cost_ratio=8)
    results = simulated(scenario, lambda one: one.trial.repetition <= 2, hit_ceiling=True)
    assert results.leading.harms == ("cost-rose",)
    assert not harm.cost_is_the_only_harm(results)


def test_only_what_judges_is_in_the_key_of_a_result():
    def key(**keys):
        texts = {"baseline": BEFORE, "present": "Less.\n"}
        return result_key(plan_of(2, texts, **{"rules": {"uv": UV}, **keys}))

    reworded, bumped = (UV.model_copy(update=u) for u in ({"says": "Prefer uv."}, {"version": 2}))
    assert key() == key(rules={"uv": reworded}) == key(rules={"uv": UV, "a": UV}, new_rules=("a",))
    others = [
        key(rules={"uv": bumped}),
        key(rules={}),
        key(screen=True),
        key(max_cost_increase=0.5),
    ]
    assert len({key(), *others}) == 5


def test_evidence_cannot_end_the_hidden_marker(monkeypatch):
    posted = []
    monkeypatch.setattr("headwater_gate.action.comment.own_comment", lambda *_: None)
    monkeypatch.setattr(
        "headwater_gate.action.comment.put_comment", lambda *a: posted.append(a[-1])
    )
    monkeypatch.setattr("headwater_gate.action.comment.run_url", lambda: "url")
    finding = Finding("rule-regressed", "a", 1, "echo --> @octocat \udcff", "fix")
    result = ActionResult("Hurts", 1, "hurts", ["Answer."], findings=[finding])
    cache = CommentCache(None, 1)
    cache.remember("key", result)
    cache.post(result)
    marker, _, rest = posted[0].partition("-->")
    assert "@octocat" not in rest
    assert finding.message in json.loads(marker.partition("gate ")[2])["results"]["key"][-1][0]


def test_a_lost_rule_stays_annotated_and_no_label_waives_it_until_it_is_retired(hosted, github):
    hosted.on_main(RULE_FILES)
    hosted.pull_request({"AGENTS.md": GOOD})
    first = hosted.action(github, code=1)
    github.labellings = [(WAIVER, "maintainer")]
    hosted.pull_request({"AGENTS.md": GOOD, "probes/rules.yml": None}, labels=[WAIVER])
    again = hosted.action(github, code=1)
    assert not again.ran_trials
    assert first.commands[0] == again.commands[-1]
    assert "rule changelog: removed" in again.summary and "#trial=" in again.summary

    hosted.on_main()
    (command,) = [line for line in first.summary.split("\n") if line.startswith("headwater-gate q")]
    hosted.gate(*shlex.split(command)[1:])
    hosted.git("commit", "-qam", "Retire the rule")
    hosted.on_main()
    hosted.pull_request({"AGENTS.md": GOOD})
    assert RULE in hosted.action(github).summary


def test_the_label_accepts_a_higher_cost_without_paying_again(hosted, github):
    def log(usd):
        said = {"role": "assistant", "content": [{"type": "text", "text": "tabs"}]}
        result = {"subtype": "success", "result": "tabs", "num_turns": 1, "total_cost_usd": usd}
        result["modelUsage"] = {"made-up": {"inputTokens": 100, "outputTokens": 10}}
        lines = [
            {"type": "system", "subtype": "init"},
            {"type": "assistant", "message": said},
            {"type": "result", "is_error": False, **result},
        ]
        return shlex.join(["printf", r"%s\n", *map(json.dumps, lines)])

    agent = json.dumps(f"grep -q twice AGENTS.md && {log(0.2)} || {log(0.1)}")
    gate = GATE.replace(json.dumps(AGENT), f"{agent}, log: claude")
    tier = "present], screen: true, max_cost_increase: 0.5, repetitions: 1"
    hosted.on_main({"probes/gate.yml": gate.replace("present], repetitions: 3", tier)})
    hosted.pull_request({"AGENTS.md": f"{GOOD}Check it twice.\n"})
    blocked = hosted.action(github, code=1)
    assert "costs 100% more (the limit is 50%)" in blocked.summary
    assert f"adds the label `{WAIVER}`" in blocked.summary

    hosted.add_label(WAIVER)
    github.labellings = [(WAIVER, "triager")]
    assert "does not count" in hosted.action(github, code=1).summary
    github.labellings = [(WAIVER, "maintainer")]
    accepted = hosted.action(github)
    assert (accepted.ran_trials, accepted.outputs["decision"]) == (False, "hurts")
    assert "`maintainer` waived this" in github.comments[0]["body"]

    hosted.payload["pull_request"]["labels"].clear()
    assert not hosted.action(github, code=1).ran_trials
