"""The real search on simulated trials. benchmarks/trim.py has the same cases with more runs."""

import random
from dataclasses import replace
from statistics import fmean

import pytest

from headwater_gate.trim.culprit import CulpritSearch
from headwater_gate.trim.findings import Findings
from headwater_gate.trim.harm import Harm, harms_of
from headwater_gate.trim.trials import TrialLog, replay
from tests.support.simulation import PULL_REQUESTS, pull_request_plan, simulate_run
from tests.support.trials import marked
from tests.support.trimming import (
    IGNORED,
    NOT_NEEDED,
    TWO_RULES,
    TWO_RULES_AND_A_PROBE,
    Files,
    SectionReader,
    keeps_what_is_needed,
    simulate_culprit,
    simulate_trim,
    trim_search,
)


def test_the_three_sections_that_matter_are_kept_in_few_trials():
    chance, files = random.Random(1), TWO_RULES_AND_A_PROBE
    runs = [simulate_trim(files, chance) for _ in range(20)]
    assert fmean(keeps_what_is_needed(files, trimmed) for trimmed, _ in runs) >= 0.9
    assert fmean(len(trimmed.removed - {0, 1, 2}) for trimmed, _ in runs) >= 7
    assert fmean(trials for _, trials in runs) <= 160


@pytest.mark.parametrize(
    ("files", "kind"),
    [
        (Files(needs=[{2, 3}]), "probe"),
        (Files(needs=[{2}, {3}]), "probe"),
        (Files(TWO_RULES, rule_needs={0: 2}), "rule"),
        (Files(halves_cost=2), "cost"),
    ],
)
def test_what_is_needed_is_put_back_with_its_reason(files, kind):
    trimmed, _ = simulate_trim(files, random.Random(1))
    assert keeps_what_is_needed(files, trimmed)
    assert len(trimmed.removed) == 12 - len(files.needed)
    assert {need.harm.kind for need in trimmed.needed.values()} == {kind}


def test_a_section_with_rules_goes_only_if_the_agent_obeys_them_anyway():
    files = Files({0: IGNORED, 1: (1, 1), 2: (0.6, 0.6)})
    trimmed, _ = simulate_trim(files, random.Random(1))
    assert list(trimmed.findings.rules.values()) == ["ignored", "not_needed", "unclear"]
    assert trimmed.removed & {0, 1, 2} == {1}


def test_replaying_stored_trials_gives_the_same_search_and_never_asks_twice():
    search = trim_search(TWO_RULES_AND_A_PROBE, random.Random(1), probes=4)
    log = TrialLog(SectionReader(search.plan, TWO_RULES_AND_A_PROBE, random.Random(2)).run_trials)
    expected, stored = search(log), {}
    while due := replay(search, stored.values()).due:
        assert not stored.keys() & due
        # A run can be stopped in the middle of a request.
        stored.update({key: log.seen[key] for key in due[-5:]})
    assert stored == log.seen and replay(search, stored.values()).result == expected


def test_a_campaign_takes_the_place_of_the_trials_without_instructions():
    files, chance = Files({0: NOT_NEEDED, 1: NOT_NEEDED}), random.Random(1)
    search = replace(trim_search(files, chance), known=Findings({"r00": "not_needed"}))
    log = TrialLog(SectionReader(search.plan, files, chance).run_trials)
    assert search(log).removed & {0, 1} == {0}
    assert all(key.arm != "absent" for key in log.seen)


@pytest.mark.parametrize(
    ("unscored", "gives_up"), [(["p00"], False), (["p00", "p01", "p02"], True)]
)
def test_probes_that_cannot_be_scored_are_left_out_unless_they_are_many(unscored, gives_up):
    search = trim_search(Files(), random.Random(1))
    log = TrialLog(lambda keys: [marked(key, "1?"[key.probe in unscored]) for key in keys])
    trimmed = search(log)
    assert (trimmed.unusable_probes, trimmed.lacks_probes) == (unscored, gives_up)
    assert [one.decision for one in trimmed.confirmation] == ([] if gives_up else ["inconclusive"])


def test_a_variant_that_keeps_going_unscored_is_not_confirmed():
    def outcome(key):
        return marked(key, "?" if key.probe == "p00" and key.arm != "present" else "1")

    trimmed = trim_search(Files(), random.Random(1))(TrialLog(lambda keys: map(outcome, keys)))
    assert [one.decision for one in trimmed.confirmation] == ["no_verdict"]


@pytest.mark.parametrize(
    ("files", "blamed", "why_none"),
    [
        (Files(needs=[{7}]), [7], None),
        (Files(needs=[{7}], needed_rates=(0.97, 0.97)), [], "unharmed"),
        (Files(needs=[{7}], needed_rates=(0.03, 0.03)), [], "harmed-unedited"),
    ],
)
def test_a_culprit_is_named_only_if_new_trials_show_it(files, blamed, why_none):
    bisection, _ = simulate_culprit(files, random.Random(1))
    assert [one.edit for one in bisection.blamed] == blamed
    assert bisection.why_none == why_none


def test_trials_that_are_not_scored_blame_no_section():
    log = TrialLog(lambda keys: [marked(key, "?") for key in keys])
    harm = Harm("probe", "p00", "sonnet", ("p00",), 0.9, 0.1)
    assert CulpritSearch([harm], edits=2)(log) == [([], "unclear")]


@pytest.mark.parametrize("screen", [True, False])
@pytest.mark.parametrize(
    ("change", "harm"),
    [
        ("takes one rule from 0.9 to 0.1", ("rule", "r00")),
        ("takes one probe from 0.97 to 0.03", ("probe", "p07")),
        ("doubles the cost", ("cost", "usd")),
    ],
)
def test_each_way_of_being_blocked_gives_a_harm_to_search_for(change, harm, screen):
    plan = pull_request_plan(screen=screen).model_copy(update={"repetitions": 1 if screen else 6})
    comparison, graded = simulate_run(plan, PULL_REQUESTS[change], random.Random(1))
    [found] = harms_of(plan, comparison, graded)
    assert (found.kind, found.name) == harm and found.usual_rate - found.harmed_rate > 0.4
