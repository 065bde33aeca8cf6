import inspect
import re

import pytest

from headwater_gate.grade import probe_types
from headwater_gate.grade.attribution import attribute
from headwater_gate.grade.grader import grade_trials
from headwater_gate.grade.verdicts import refused
from headwater_gate.models.probe import Mined
from headwater_gate.models.transcript import Fault, Transcript
from headwater_gate.models.trial import TrialKey
from tests.support.stored_runs import made_trial, patched_probe
from tests.support.trials import changed, graded_from, make_plan, make_probe

FIRST = TrialKey("p00", "sonnet", "present", 1)


def cause(graded, key=FIRST, **probe):
    layer, confidence, evidence = attribute({"p00": make_probe("p00", **probe)}, graded)[key]
    assert evidence
    return layer, confidence


def test_only_trials_that_did_not_pass_get_a_cause():
    found = attribute({"p00": make_probe("p00")}, graded_from("BWr"))
    assert sorted((key.arm, key.repetition) for key in found) == [("absent", 2), ("present", 3)]


@pytest.mark.parametrize(
    ("pairs", "expected"),
    [
        ("N", ("unknown", "low")),
        ("LL", ("corpus", "low")),
        ("LN", ("unknown", "low")),
        ("L", ("unknown", "low")),
        ("LLL", ("corpus", "medium")),
        ("LLBB", ("corpus", "medium")),
        ("LLBBB", ("model", "medium")),
        ("LLLLL", ("corpus", "medium")),
        ("LLLLLL", ("corpus", "high")),
        ("LLLLLN", ("corpus", "medium")),
        ("LLLLLB", ("corpus", "medium")),
        ("NN", ("unknown", "low")),
        ("NNN", ("probe", "low")),
        ("NNL", ("unknown", "low")),
        ("r", ("environment", "high")),
    ],
)
def test_the_other_trials_of_the_probe_point_to_a_layer(pairs, expected):
    assert cause(graded_from(pairs)) == expected


def test_the_arm_that_differs_most_clearly_is_the_evidence():
    lean = [one for one in graded_from("LLLLLL", control="lean") if one.trial.arm == "lean"]
    assert cause(graded_from("LLLNNN") + lean) == ("corpus", "high")


def test_another_agents_arms_say_nothing_about_this_ones():
    assert cause(graded_from("NNN") + graded_from("BBB", agent="other")) == ("unknown", "low")


@pytest.mark.parametrize("layer", ["probe", "environment", "adapter"])
def test_an_infrastructure_error_keeps_its_own_layer_and_cause(layer):
    broken = Transcript(fault=Fault(layer=layer, cause="disk full"))
    found = attribute({"p00": make_probe("p00")}, changed(graded_from("r"), transcript=broken))
    assert found[FIRST] == (layer, "high", "disk full")


def test_every_unscored_code_of_the_grader_has_a_layer():
    codes = set(re.findall(r'refused\(\s*"([a-z-]+)"', inspect.getsource(probe_types)))
    assert len(codes) > 5
    for code in codes | {"api-error", "cut-off", "unreadable-log"}:
        graded = graded_from("N")[0]._replace(verdict=refused(code, "why"))
        assert cause([graded])[0] != "unknown", code


def test_a_probe_that_the_real_fix_fails_is_to_blame_unless_its_environment_drifted():
    graded = changed(graded_from("LLL") + graded_from("N", agent="reference"), environment="new")
    assert cause(graded) == cause(graded, mined=Mined(environment="new")) == ("probe", "high")
    assert cause(graded, mined=Mined(environment="old")) == ("environment", "high")


def test_noop_is_meant_to_fail_and_does_not_count_against_the_probe():
    graded = graded_from("N") + graded_from("NNN", agent="noop")
    assert cause(graded, FIRST._replace(agent="noop")) == ("model", "high")
    assert cause(graded) == ("unknown", "low")


def test_a_limit_a_blocked_host_and_a_flag_are_evidence():
    assert cause(changed(graded_from("N"), cap="turns")) == ("model", "medium")
    by_the_cli = changed(graded_from("N"), transcript=Transcript(ending="capped"))
    assert cause(by_the_cli) == ("model", "medium")
    assert cause(changed(graded_from("N"), refused_hosts=("a.test",))) == ("environment", "low")
    flagged = Mined(flags={"unfair-names": "name them"})
    assert cause(graded_from("N"), mined=flagged) == ("probe", "medium")
    assert cause(graded_from("L"), mined=flagged) == ("unknown", "low")


def test_an_agent_that_changed_nothing_failed_a_patch_by_itself():
    plan = make_plan([patched_probe("p00")], 1)
    trial = made_trial(plan, FIRST, passes=False)
    idle = trial.model_copy(
        update={"transcript": trial.transcript.model_copy(update={"produced": {}})}
    )
    assert attribute(plan.probes, grade_trials(plan, [idle]))[FIRST].layer == "model"
    assert attribute(plan.probes, grade_trials(plan, [trial]))[FIRST].layer == "unknown"
