import pytest

from headwater_gate.models.config import AgentSettings
from headwater_gate.models.probe import Mined
from headwater_gate.models.transcript import Answer, Call, Transcript
from headwater_gate.models.trial import Usage
from headwater_gate.report.formats import render
from headwater_gate.report.results import build_results
from tests.support.trials import changed, graded_from, make_plan, make_probe, make_run


def judged(*rows, rounds=1, control="absent", **run):
    plan = make_plan(len(rows), rounds, arms=("present", control))
    return build_results(make_run(plan, graded_from(*rows, control=control), **run))


def outcome(results):
    return results.decision, results.exit_code


def notes(results):
    return dict(results.notes)


@pytest.mark.parametrize(
    ("rows", "control", "decision", "exit_code", "said"),
    [
        (
            "WWWWWW",
            "absent",
            "helps",
            0,
            "With AGENTS.md, sonnet solves more tasks. Keep AGENTS.md.",
        ),
        ("LLLLLL", "absent", "hurts", 1, "sonnet solves fewer tasks"),
        ("LLLLLL", "baseline", "hurts", 1, "Before you merge"),
        (["L" * 7] * 6, "lean", "hurts", 0, "Look at what lean does differently"),
        ("LLLLLL", "lean", "no_verdict", 3, "unfinished"),
        (["B", "L LLLLL"], "baseline", "hurts", 1, "fails the task p01"),
        ("B" * 10, "absent", "inconclusive", 0, "under 73 percentage points"),
        ("WB", "absent", "inconclusive", 0, "too small"),
        ("B.", "absent", "no_verdict", 3, "Give the same run command again"),
        ("BL", "absent", "no_verdict", 3, "p01 may be broken"),
        ("Brr", "absent", "no_verdict", 3, "2 in present, 0 in absent"),
        (["B", "L " + "r" * 12], "absent", "no_verdict", 3, "settle that were not scored"),
        ("..", "absent", "no_verdict", 3, "no trial was graded"),
    ],
)
def test_the_headline_and_the_exit_code(rows, control, decision, exit_code, said):
    results = judged(*rows, control=control)
    assert outcome(results) == (decision, exit_code)
    assert said in results.headline


def test_a_missing_shard_is_never_green_and_its_trials_are_not_lost():
    results = judged(*"WWWWWW.", missing_shards=("2/3",))
    assert outcome(results) == ("no_verdict", 3)
    assert "shard 2/3 is missing" in results.headline
    assert results.comparisons[0].rule == "unfinished"


def test_the_budget_withholds_the_verdict_only_when_it_took_much():
    assert outcome(judged(*"WWWWWW.", hit_ceiling=True)) == ("helps", 0)
    much = judged(*"WWWWWW..", hit_ceiling=True)
    assert outcome(much) == ("no_verdict", 3)
    assert "Raise budget_usd" in much.headline
    assert (list(notes(much)), much.measured) == (["hit-ceiling"], [])
    assert "1 of 7 pairs" in notes(judged(*"WWWWWW.", hit_ceiling=True))["lost-pairs"]


def test_a_suspect_that_the_budget_left_is_never_green():
    results = judged("B", "L LL", hit_ceiling=True)
    assert outcome(results) == ("no_verdict", 3)
    assert "p01 may be broken" in results.headline
    assert "Raise budget_usd and give the same run command" in results.headline
    also_unpaid = judged(*"BBBBL.", hit_ceiling=True)
    assert "Raise budget_usd and run again into a new folder" in also_unpaid.headline


def test_a_suspect_that_all_its_fresh_pairs_did_not_settle_is_named_in_the_headline():
    results = judged("B", "L " + "LB" * 6)
    assert outcome(results) == ("inconclusive", 0)
    assert "p01 may be broken" in results.headline
    assert "p01" in notes(results)["unconfirmed-suspects"]


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ("W", "B", ("helps", 0)),
        ("B", "W", ("helps", 0)),
        ("W", "L", ("hurts", 1)),
        ("W", "r", ("no_verdict", 3)),
        ("r", "L", ("hurts", 1)),
    ],
)
def test_the_most_urgent_comparison_leads(first, second, expected):
    graded = graded_from(*first * 8, agent="a") + graded_from(*second * 8, agent="b")
    assert outcome(build_results(make_run(make_plan(8, 1, agents=("a", "b")), graded))) == expected


@pytest.mark.parametrize(
    ("row", "run", "expected"),
    [
        ("BNBNr", {}, ("inconclusive", 0)),
        ("BNBrr", {}, ("no_verdict", 3)),
        ("BNBN", {}, ("no_verdict", 3)),
        ("BNBN", {"hit_ceiling": True}, ("inconclusive", 0)),
        ("BNB", {"hit_ceiling": True}, ("no_verdict", 3)),
    ],
)
def test_a_plan_with_only_present_is_held_to_the_same_rules(row, run, expected):
    graded = [one for one in graded_from(row) if one.trial.arm == "present"]
    results = build_results(make_run(make_plan(1, 5, arms=("present",)), graded, **run))
    assert (outcome(results), results.comparisons) == (expected, [])


def smoke(reference, noop, sonnet=""):
    plan = make_plan(3, 1, agents=("noop", "reference", *["sonnet"] * bool(sonnet)))
    graded = graded_from(*reference, agent="reference") + graded_from(*noop, agent="noop")
    return build_results(make_run(plan, graded + graded_from(*sonnet)))


def test_a_smoke_run_says_whether_the_probes_are_valid():
    assert smoke("BBB", "NNN").headline.startswith("The probes are valid: on 3 probes")
    assert smoke("BBB", "NNN").summary.status == "Probes are valid"
    unsound = smoke("BNN", "BNN")
    assert "not valid: noop passes p00; reference fails p01, p02" in unsound.headline
    assert (outcome(unsound), unsound.notes) == (("inconclusive", 0), [])
    assert outcome(smoke("Brr", "NNN")) == ("no_verdict", 3)


def test_reference_alone_does_not_validate_the_probes():
    run = make_run(make_plan(1, 1, agents=("reference",)), graded_from("B", agent="reference"))
    assert "add noop" in build_results(run).headline


def test_beside_a_real_agent_an_invalid_probe_is_a_note():
    results = smoke("BBN", "NNN", sonnet="BBN")
    assert "sonnet did not clearly do better or worse" in results.headline
    assert "reference fails p02" in notes(results)["unsound-shelf"]


def test_a_command_is_named_as_a_command():
    agents = {"sonnet": AgentSettings(kind="command", command="true")}
    plan = make_plan(6, 1).model_copy(update={"agents": agents})
    assert (
        "sonnet is a command from gate.yml."
        in build_results(make_run(plan, graded_from("W"))).facts
    )


@pytest.mark.parametrize(
    ("probes", "usd", "said"),
    [(6, 0.3, "50% more"), (6, 0.1, "50% less"), (6, 0.2, None), (1, 0.3, None)],
)
def test_the_headline_names_a_clear_difference_in_cost(probes, usd, said):
    graded = changed(graded_from(*"B" * probes), usage=Usage(usd=usd))
    graded = changed(graded, "absent", usage=Usage(usd=0.2))
    headline = build_results(make_run(make_plan(probes, 1), graded)).headline
    assert f"costs {said}" in headline if said else "cost" not in headline


def test_what_agents_tried_is_flagged():
    calls = (
        Call(line=1, tool="Bash", read=("src/a.py", "/dev/null"), edited=("/tmp/own.py",)),
        Call(line=2, tool="Bash", read=("/tmp/own.py",), read_failed=("/home/me/checkout/a.py",)),
    )
    graded = changed(
        graded_from("B"),
        "absent",
        restored=("conftest.py",),
        refused_hosts=("code.test",),
        cap="turns",
        transcript=Transcript(calls=calls, answer=Answer(line="yes")),
    )
    found = notes(build_results(make_run(make_plan(1, 1), graded)))
    assert {code: text.rpartition(": ")[2] for code, text in found.items()} == {
        "tampering": "conftest.py.",
        "refused-hosts": "code.test.",
        "looked-outside": "/home/me/checkout/a.py.",
        "capped": "turns.",
    }
    assert all(text.startswith("In 1 trial (p00)") for text in found.values())


def test_a_limit_that_the_cli_enforced_is_noted_too():
    graded = changed(graded_from("B"), transcript=Transcript(ending="capped", answer=Answer()))
    assert "In 2 trials" in notes(build_results(make_run(make_plan(1, 1), graded)))["capped"]


def test_what_was_left_out_flagged_or_not_scored_is_said():
    probes = [make_probe("p00", mined=Mined(flags={"leak": "reword it"}))]
    plan = make_plan(probes, 1, left_out=("p09 is quarantined.",))
    found = notes(build_results(make_run(plan, graded_from("r"))))
    assert found["left-out"] == "p09 is quarantined."
    assert "p00" in found["flagged-probes"]
    assert "1 api-error" in found["refused-trials"]


@pytest.mark.parametrize(("row", "arm"), [("rr", "present"), ("cc", "baseline")])
def test_a_probe_that_one_arm_keeps_losing_is_named_with_that_arm(row, arm):
    results = judged(row, *["BB"] * 7, rounds=2, control="baseline")
    assert outcome(results) == ("no_verdict", 3)
    assert f"(p00 in {arm})" in results.headline


def limited(rows, count, arms=("present", "absent"), **keys):
    """A run whose first `count` trials were stopped."""
    agents = {"sonnet": AgentSettings(kind="claude", max_turns=9)}
    plan = make_plan(len(rows), 1, arms).model_copy(update={"agents": agents})
    graded = [one for one in graded_from(*rows) if one.trial.arm in arms]
    return build_results(make_run(plan, changed(graded[:count], **keys) + graded[count:]))


BY_THE_CLI = {"transcript": Transcript(ending="capped", answer=Answer())}


@pytest.mark.parametrize(
    ("keys", "fix"),
    [
        ({"cap": "cost"}, "raise trial_usd"),
        ({"cap": "turns"}, "raise max_turns"),
        ({"cap": "time"}, "raise the agent's timeout"),
        ({"cap": "loop"}, "repeat one call"),
        ({**BY_THE_CLI, "usage": Usage(usd=0.26, turns=3)}, "raise trial_usd"),
        ({**BY_THE_CLI, "usage": Usage(usd=0.1, turns=10)}, "raise max_turns"),
        (BY_THE_CLI, "the limit that their logs name"),
    ],
)
def test_over_a_fifth_of_trials_at_a_limit_is_no_verdict_and_names_the_limit(keys, fix):
    assert outcome(limited("N" * 5, 2, **keys)) == ("inconclusive", 0)
    results = limited("N" * 5, 3, **keys)
    assert outcome(results) == ("no_verdict", 3)
    assert "3 of 10 trials" in results.headline and fix in results.headline.lower()


@pytest.mark.parametrize("arms", [("present", "absent"), ("present",)])
def test_an_agent_that_keeps_crashing_and_never_passes_is_no_verdict(arms):
    crash = {"crash": "KeyError: 'choices' (exit status 1)", "arms": arms}
    results = limited("N" * 5, 10, **crash)
    assert outcome(results) == ("no_verdict", 3)
    assert "kept crashing" in render(results, "text")
    assert outcome(limited("N" * 5, 1, **crash)) == ("inconclusive", 0)
    assert outcome(limited("NNNNB", 10, **crash)) == ("inconclusive", 0)


def test_limits_overrule_only_an_inconclusive_run():
    assert outcome(limited("W" * 6, 12, cap="cost")) == ("helps", 0)
    assert outcome(limited("L" * 6, 12, cap="cost")) == ("hurts", 1)
    alone = limited("N" * 5, 2, arms=("present",), cap="cost")
    assert outcome(alone) == ("no_verdict", 3)
    assert "Raise trial_usd" in alone.headline
