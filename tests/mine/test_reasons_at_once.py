"""`mine` and `doctor` say early, and truly, why tests do not run."""

import json

import pytest

from headwater_gate.base.git import Repo
from headwater_gate.base.progress import ProgressDisplay
from headwater_gate.environments.commit_files import CommitFiles
from headwater_gate.mine.edited_tests import edited_tests
from headwater_gate.onboarding.doctor import diagnose
from tests.support.mining import gate_file, mined, probe_of, squash, start_shop
from tests.support.verifying import FIX, START


def test_mining_stops_when_the_same_install_keeps_failing(project):
    start_shop(project).commit({"probes/gate.yml": gate_file(setup="echo no luck; exit 1")})
    for number in range(1, 21):
        squash(project, number)
    results = mined(project)
    assert "no luck" in results[20].reason
    assert "not tried" in results[1].reason
    assert "no luck" in mined(project, prs=[1])[1].reason


def test_a_reason_is_shown_before_an_interruption(project):
    class Interrupted(ProgressDisplay):
        def note(self, text):
            if "passes-without-fix: no test fails" in text:
                raise KeyboardInterrupt

    squash(start_shop(project), 1, "def test_it(): pass")
    with pytest.raises(KeyboardInterrupt):
        mined(project, progress=Interrupted())
    assert "passes-without-fix" in (project.root / "probes/skipped.json").read_text()


def test_options_that_only_work_in_ci_are_dropped(project):
    workflow = json.dumps({"jobs": {"test": {"steps": [{"run": "pytest --needs-a-plugin"}]}}})
    gate = "format: 1\nversion: 1\ncorpus: []\nsandbox: none\ntests: {args: [--needs-a-plugin]}\n"
    project.commit(START | {"probes/gate.yml": gate, ".github/workflows/ci.yml": workflow})
    project.write(FIX)
    project.git("commit", "-qam", "Make add() return the sum of its two arguments (#1)")
    assert mined(project)[1].status == "valid"
    assert probe_of(project, 1).tests.model_fields_set >= {"args"}
    assert probe_of(project, 1).tests.args == ()


@pytest.mark.parametrize(
    ("tests", "status"), [("def test_it(): pass", "ok"), ("raise SystemExit('no db')", "fail")]
)
def test_doctor_runs_a_candidate_s_tests(project, tests, status):
    squash(start_shop(project), 1, tests)
    [check] = [each for each in diagnose(Repo.find(project.root)) if each.name == "environment"]
    assert check.status == status
    assert "pr-1" in check.message


@pytest.mark.parametrize(
    ("path", "test"),
    [
        ("test_a.py", "def test{}():\n    assert {}\n\n"),
        ("a_test.go", "func Test{}(t *testing.T) {{\n\tcheck({})\n}}\n"),
        ("a.rs", "#[test]\n#[ignore]\nfn test{}() {{\n    check({});\n}}\n"),
        ("a.test.ts", "it.skip('test{}', () => {{\n  check({});\n}});\n"),
    ],
)
def test_new_and_edited_tests_are_found(project, path, test):
    repo, kept = Repo.find(project.root), test.format("Kept", 1)
    before = project.commit({path: test.format("Edited", 1) + kept})
    after = project.commit({path: test.format("Edited", 2) + kept + test.format("New", 1)})
    names = edited_tests(CommitFiles(repo, before), CommitFiles(repo, after), [path])
    assert {name[4:] for name in names} == {"Edited", "New"}
