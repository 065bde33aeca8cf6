import json
import shutil
from pathlib import Path

import pytest

from headwater_gate.base.errors import BadInput, CheckFailed
from headwater_gate.models.trial import Plan, Trial, TrialKey
from headwater_gate.report.results import build_results
from headwater_gate.store import runs
from headwater_gate.store.checksummed_json import read_checksummed, write_checksummed
from headwater_gate.store.recorder import recording
from headwater_gate.store.runs import load_run, merge_runs, trial_diff
from headwater_gate.store.summaries import summarise
from tests.support.stored_runs import store, varied_run

# Written by the first release. Every later one must open it, so it is never written again.
FROZEN = Path(__file__).parents[1] / "samples/run-format-1"


def test_a_run_of_format_1_opens_and_grades_as_it_did():
    run = load_run([FROZEN])
    assert {(t.probe, t.arm): verdict.verdict for t, verdict, _ in build_results(run).graded} == {
        ("p1", "present"): "pass",
        ("p1", "absent"): "fail",
        ("q", "present"): "refused",
        ("q", "absent"): "refused",
    }
    assert (run.charged_usd, run.missing_shards) == (4, ())
    assert "+    return a + b" in trial_diff(FROZEN / "trials/p1/own/present/1")


@pytest.mark.parametrize(
    "file", ["plan.json", "status/whole.json", "tests/*.json", "trials/p1/own/absent/1/trial.json"]
)
def test_a_file_of_a_newer_format_asks_for_an_upgrade(tmp_path, file):
    [path] = shutil.copytree(FROZEN, tmp_path / "run").glob(file)
    path.write_bytes(path.read_bytes().replace(b'"format":1', b'"format":3', 1))
    with pytest.raises(BadInput, match="upgrade"):
        load_run([tmp_path / "run"])


class LaterPlan(Plan):
    novelty: int | None = None


class LaterTrial(Trial):
    novelty: int | None = None


def upgrade(monkeypatch):
    monkeypatch.setattr(runs, "Plan", LaterPlan)
    monkeypatch.setattr(runs, "Trial", LaterTrial)


def test_new_fields_leave_a_run_its_name_in_the_ledger(monkeypatch):
    upgrade(monkeypatch)
    assert summarise(load_run([FROZEN])).id == "6ef2a49771d401cc"


def test_a_run_of_format_1_resumes_while_new_fields_keep_their_defaults(tmp_path, monkeypatch):
    upgrade(monkeypatch)
    folder = shutil.copytree(FROZEN, tmp_path / "run")
    before = load_run([folder])
    with recording(folder, before.plan, None) as recorder:
        recorder.save_status()
    assert json.loads((folder / "status/whole.json").read_bytes())["format"] == 2
    assert load_run([folder]).trials == before.trials
    changed = before.plan.model_copy(update={"novelty": 1})
    with pytest.raises(CheckFailed, match="novelty"), recording(folder, changed, None):
        pass


def test_shards_from_before_and_after_a_new_field_are_one_run(tmp_path, monkeypatch):
    plan, trials = varied_run()
    old = store(tmp_path / "old", plan, trials[:2], (1, 2))
    upgrade(monkeypatch)
    new = store(tmp_path / "new", LaterPlan(**dict(plan)), trials[2:4], (2, 2))
    merge_runs([old, new], tmp_path / "merged")
    for folders in ([old, new], [tmp_path / "merged"]):
        run = load_run(folders)
        assert (len(run.trials), run.missing_shards) == (4, ())


@pytest.mark.parametrize(
    "file", ["plan.json", "status/whole.json", "trials/p1/own/absent/1/trial.json"]
)
def test_an_unknown_key_is_named_with_its_file(tmp_path, file):
    path = shutil.copytree(FROZEN, tmp_path / "run") / file
    write_checksummed(path, read_checksummed(path) | {"novelty": 1})
    with pytest.raises(BadInput, match="the key `novelty`") as raised:
        load_run([tmp_path / "run"])
    assert raised.value.file == str(path)


def test_a_copy_of_a_run_keeps_its_date(tmp_path):
    plan, trials = varied_run()
    january = trials[0].model_copy(update={"finished": "2026-01-05T10:00:00+00:00"})
    copy = shutil.copytree(store(tmp_path / "run", plan, [january]), tmp_path / "copy")
    assert summarise(load_run([copy])).finished.isoformat() == january.finished


def test_paid_work_of_format_1_is_reused(tmp_path):
    folder = shutil.copytree(FROZEN, tmp_path / "run")
    with recording(folder, load_run([folder]).plan, None) as recorder:
        attempt = recorder.reusable_attempt(TrialKey("p1", "own", "present", 1))
    assert attempt.result.charged_usd == 1
    assert b"return a + b" in attempt.change["calc.py"][0]
