import shutil
from pathlib import Path

import pytest

from headwater_gate.base.errors import BadInput
from headwater_gate.report.results import judge
from headwater_gate.store.runs import load_run, trial_diff

# Written by the first release. Every later one must open it, so it is never written again.
FROZEN = Path(__file__).parents[1] / "samples/run-format-1"


def test_a_run_of_format_1_opens_and_grades_as_it_did():
    run = load_run([FROZEN])
    assert {(t.probe, t.arm): verdict.verdict for t, verdict in judge(run).graded} == {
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
    path.write_bytes(path.read_bytes().replace(b'"format":1', b'"format":2', 1))
    with pytest.raises(BadInput, match="upgrade"):
        load_run([tmp_path / "run"])
