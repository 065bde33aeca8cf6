import json
import random
from pathlib import Path

import pytest
from scipy.stats import fisher_exact

from headwater_gate.base.git import Repo
from headwater_gate.compare.fisher import fisher_tails
from headwater_gate.probe_files.load import load_shelf
from headwater_gate.report.history import describe, trend
from headwater_gate.store.ledger import BRANCH, RunSummary, Tally
from tests.support.actions import KEY, PROBE, RULE_FILES

FORMAT_1 = Path(__file__).with_name("ledger-format-1")
NAMES = ("one", "two", "three")
GATE = (
    "format: 1\nversion: 1\ncorpus: [AGENTS.md]\nagents: {main: {kind: claude, model: made-up}}\n"
)


@pytest.fixture
def probe_set(project):
    project.commit({file.name: file.read_bytes() for file in FORMAT_1.iterdir()})
    project.git("branch", "-m", BRANCH)
    project.git("switch", "-q", "--orphan", "main")
    project.commit(
        {
            "AGENTS.md": "Use tabs.\n",
            "probes/gate.yml": GATE,
            **{f"probes/{name}/probe.yml": PROBE for name in NAMES},
            **{f"probes/{name}/prompt.md": "Tabs or spaces?\n" for name in NAMES},
        }
    )
    return project


def campaign(present, absent=(2, 2, 2), *, of=8, result=None, **changes):
    stored = json.loads((FORMAT_1 / "a1.json").read_bytes()) | changes
    for arm, passes in (("present", present), ("absent", absent)):
        stored["agents"]["main"][arm] = {k: (n, of) for k, n in zip(NAMES, passes, strict=True)}
    stored["agents"]["main"] |= result or {}
    return RunSummary.model_validate(stored)


def last(project, *campaigns):
    return trend(Repo.find(project.root), load_shelf(project.root), campaigns)[-1]


def test_a_format_1_ledger_reads_as_it_always_did(probe_set):
    assert probe_set.gate("history").stdout.splitlines() == [
        "2026-01-01  main (made-up-1)  helps: present 88% (21/24), absent 29% (7/24), $9.60",
        "2026-02-01  main (made-up-1)  helps: present 83% (20/24), absent 29% (7/24), $9.60",
        "  -4 points on the same probes, within noise; no recorded input changed",
        "2026-03-01  main (made-up-2)  helps: present 50% (12/24), absent 17% (4/24), $9.60",
        "  -35 points on the same probes, more than noise; changed: model",
        "  broken by the new model: one",
    ]
    rows = probe_set.gate_json("history")["campaigns"]
    assert [(row["reading"], row["changed"], row["broken"]) for row in rows] == [
        ("first", [], []),
        ("noise", [], []),
        ("moved", ["model"], ["one"]),
    ]


@pytest.mark.parametrize(
    ("files", "stale"),
    [
        ({"AGENTS.md": "Use spaces.\n"}, ["corpus"]),
        ({"probes/gate.yml": GATE.replace("made-up", "other")}, ["settings"]),
        ({"probes/gate.yml": GATE.replace("version: 1", "version: 2")}, ["shelf"]),
        ({"probes/two/probe.yml": PROBE.replace("version: 1", "version: 2")}, ["probes"]),
        ({"probes/new/probe.yml": PROBE, "probes/new/prompt.md": "New?", "app.py": ""}, []),
    ],
)
def test_a_result_is_stale_once_one_of_its_inputs_changed(probe_set, files, stale):
    probe_set.write(files)
    assert last(probe_set, campaign((8, 8, 8))).stale == stale


def test_a_changed_probe_is_left_out_of_the_trend(probe_set):
    versions = {"one": 2, "two": 1, "three": 1}
    row = last(probe_set, campaign((8, 6, 6)), campaign((0, 6, 6), probe_versions=versions))
    assert (row.changed, row.reading, row.shift) == (["probes"], "noise", 0)
    row = last(probe_set, campaign((8, 6, 6)), campaign((0, 6, 6), shelf_version=2))
    assert (row.changed, row.reading) == (["shelf"], "not_comparable")


def test_a_new_model_is_not_blamed_for_a_new_instructions(probe_set):
    after = campaign((0, 0, 8), (8, 0, 8), corpus="other", result={"models": ["newer"]})
    row = last(probe_set, campaign((8, 8, 8), (8, 8, 8)), after)
    assert (row.changed, row.reading, row.broken) == (["model", "corpus"], "moved", ["two"])


def test_few_trials_give_a_suspect_and_a_campaign_without_a_verdict_is_passed_over(probe_set):
    lost = campaign((0, 0, 0), of=1, result={"decision": "no_verdict"})
    after = campaign((0, 3, 3), of=3, result={"models": ["newer"]})
    row = last(probe_set, campaign((3, 3, 3), of=3), lost, after)
    assert (row.broken, row.suspect) == ([], ["one"])


WORKS, ANYWAY = ("works", 23, 2), ("not_needed", 24, 23)


def with_rule(finding, present, absent, *, model="made-up-1", version=1, **changes):
    rule = {"version": version, "finding": finding}
    rule |= {"present": (present, 24), "absent": (absent, 24)}
    return campaign((8, 8, 8), result={"models": [model], "rules": {"uv": rule}}, **changes)


@pytest.mark.parametrize(
    ("before", "after", "changes", "said"),
    [
        (WORKS, ANYWAY, {}, "no longer needs the rule uv (obeyed without it: 23/24, before 2/24)"),
        (WORKS, ANYWAY, {"corpus": "other"}, "no longer needs the rule uv"),
        (ANYWAY, WORKS, {}, "needs the rule uv (obeyed without it: 2/24, before 23/24)"),
        (WORKS, ("ignored", 3, 2), {}, "obeys the rule uv less (3/24, before 23/24)"),
        (WORKS, ("works", 20, 2), {}, None),
        (WORKS, ("ignored", 3, 2), {"corpus": "other"}, None),
        (WORKS, ANYWAY, {"version": 2}, None),
        (WORKS, ANYWAY, {"model": "made-up-1"}, None),
    ],
)
def test_what_a_new_model_changes_about_a_rule(probe_set, before, after, changes, said):
    row = last(probe_set, with_rule(*before), with_rule(*after, **{"model": "new", **changes}))
    assert len(row.rule_changes) == bool(said)
    assert not said or f"  the new model {said}" in "\n".join(describe(row))
    assert "rules" in row.stale


def test_the_test_is_fishers_and_calls_noise_a_move_at_most_one_time_in_twenty():
    ours = fisher_tails([(Tally(7, 8), Tally(3, 12))])
    assert ours[0] == pytest.approx(fisher_exact([[3, 9], [7, 1]], "less").pvalue)
    assert ours[1] == pytest.approx(fisher_exact([[3, 9], [7, 1]], "greater").pvalue)
    chance = random.Random(1).random

    def tally(rate):
        return Tally(sum(chance() < rate for _ in range(6)), 6)

    runs = ([(tally(n / 9), tally(n / 9)) for n in range(1, 9)] for _ in range(1000))
    assert 10 < sum(2 * min(fisher_tails(tables)) <= 0.05 for tables in runs) <= 50


def test_a_local_run_is_added_once_and_shared(hosted, tmp_path):
    assert "has no campaign results" in hosted.gate("history").stderr
    hosted.on_main(RULE_FILES)
    hosted.gate("run", "--tier", "campaign", "--out", tmp_path / "run", env=KEY)
    hosted.gate("history", "--add", tmp_path / "run")
    (row,) = hosted.gate_json("history", "--add", tmp_path / "run", "--sync")["campaigns"]
    assert (row["decision"], row["stale"]) == ("helps", [])
    assert row["rules"] == {"changelog": "works"}
    assert hosted.in_origin("ls-tree", "--name-only", BRANCH) == f"{row['campaign']}.json"
    assert "not a run" in hosted.gate("history", "--add", tmp_path, code=2).stderr
