import os
import signal
import subprocess
import time

import pytest

from headwater_gate.base.errors import BadInput
from headwater_gate.base.git import Repo
from headwater_gate.grade.grader import grade_transcript
from headwater_gate.guard.check import check
from headwater_gate.mine.mining import lock_probes_dir
from headwater_gate.probe_files.load import load_fixtures, load_shelf
from tests.support.mining import COMMAND, gate_file, mined, probe_of, squash, start_shop
from tests.support.repos import GATE
from tests.support.tools import need_bubblewrap

RED_TO_GREEN = "def test_it(): assert shop.total >= {n}\n"
SEED = 'int(os.environ["PYTHONHASHSEED"])'


@pytest.fixture
def shop(project):
    return start_shop(project)


def counting(shop, tmp_path, **settings):
    """Makes each run of the tests add a line to a file, and gives a way to count them."""
    runs = tmp_path / "runs"
    runs.touch()
    shop.write({"probes/gate.yml": gate_file(build=f"echo >> {runs}", **settings)})
    return lambda: len(runs.read_text())


def test_a_fix_becomes_a_probe_with_two_fixtures_that_the_guard_accepts(shop, tmp_path):
    base = shop.git("rev-parse", "HEAD")
    merge = squash(shop, 1)
    runs = counting(shop, tmp_path)
    assert shop.gate_json("mine", cwd="src")["pull_requests"] == [
        {
            "pr": 1,
            "base": base,
            "merge": merge,
            "status": "valid",
            "reason": None,
            "probe": "pr-1",
            "test_files": ["tests/test_1.py"],
            "source_files": ["src/shop.py"],
            "fail_to_pass": ["tests/test_1.py::test_it"],
        }
    ]
    assert runs() == 2 + 4 + 2
    probe, fixtures = probe_of(shop, 1), load_fixtures(shop.root, "pr-1")
    assert probe.expect.pass_to_pass == ("tests/test_old.py::test_old",)
    graded = {name: grade_transcript(f.transcript, probe).verdict for name, f in fixtures.items()}
    assert graded == {"start": "fail", "reference": "pass"}
    shop.git("add", "probes/pr-1")
    assert check(Repo.find(shop.root), everything=True) == []


@pytest.mark.parametrize(
    ("tests", "name"),
    [
        ("def test_it(): pass", "passes-without-fix"),
        ("def test_it(): return 'skip'", "tests-not-run"),
        ("def test_it(): pass\ndel test_it\ntest_other = lambda: None", "tests-not-run"),
        ("def test_it(): assert False", "fails-with-fix"),
        ("def test_it(): assert shop.total; return 'skip'", "fails-with-fix"),
    ],
)
def test_a_test_must_go_from_red_to_a_real_pass(shop, tests, name):
    squash(shop, 1, tests)
    outcome = mined(shop)[1]
    assert (outcome.status, outcome.code) == ("skipped", name)
    assert load_shelf(shop.root).probes == {}


def test_odd_paths_and_content_reach_the_tests_and_the_probe(shop):
    odd = os.fsdecode(b"tests/caf\xe9 au lait.bin")
    test = f"def test_it(): assert shop.total and open({odd!a}, 'rb').read() == b'\\xff'"
    squash(shop, 1, test, files={odd: b"\xff"})
    assert mined(shop)[1].status == "valid"
    assert odd in probe_of(shop, 1).hidden


def test_a_file_that_cannot_be_imported_on_the_starting_commit_is_red(shop):
    squash(shop, 1, "import tax\ndef test_it(): pass", files={"src/tax.py": ""})
    assert mined(shop)[1].fail_to_pass == ("tests/test_1.py::test_it",)
    start = load_fixtures(shop.root, "pr-1")["start"]
    assert grade_transcript(start.transcript, probe_of(shop, 1)).verdict == "fail"


@pytest.mark.parametrize(
    "unstable",
    [
        f"def test_x__a(): assert shop.total\ndef test_x__b(): assert shop.total or {SEED} == 3",
        f"def test_x(): assert shop.total and {SEED} != 6",
        f"def test_x(): assert {SEED} != 5",
        "globals()[f'test_x__{os.urandom(8).hex()}'] = lambda: None",
    ],
    ids=["sibling on red", "target on green", "older test", "random id"],
)
def test_one_unstable_case_drops_its_function(shop, unstable):
    squash(shop, 1, RED_TO_GREEN + unstable)
    assert mined(shop)[1].status == "valid"
    probe = probe_of(shop, 1)
    assert probe.expect.fail_to_pass == ("tests/test_1.py::test_it",)
    assert probe.expect.pass_to_pass == ("tests/test_old.py::test_old",)
    assert "test_x" in probe.notes


def test_a_flaky_test_is_not_required_among_many_others(shop, tmp_path):
    many = "".join(f"def test_{number}(): pass\n" for number in range(60))
    count = f"'{tmp_path}/count'"
    flaky = f"def test_x(): open({count}, 'a').write('x'); assert os.path.getsize({count}) != 10"
    squash(shop, 1, f"{many}{flaky}\n{RED_TO_GREEN}")
    assert mined(shop)[1].status == "valid"
    assert probe_of(shop, 1).notes == "Left out as unstable: tests/test_1.py::test_x"


def test_a_probe_with_no_stable_target_is_quarantined(shop):
    squash(shop, 1, f"def test_x(): assert shop.total or {SEED} == 2")
    outcome = mined(shop)[1]
    assert outcome.status == "quarantined"
    assert outcome.reason.startswith("unstable: ")
    assert "tests/test_1.py::test_x" in probe_of(shop, 1).quarantined


def test_a_failure_under_our_own_load_does_not_decide(shop, tmp_path, monkeypatch):
    monkeypatch.setattr(os, "cpu_count", lambda: 2)
    # Each one's test fails with its fix the first time, which is beside the other's.
    for number in (1, 2):
        once = f"import pathlib; seen = pathlib.Path('{tmp_path}/{number}')"
        test = "def test_it():\n if shop.total == {n} and not seen.exists(): seen.touch(); 1 / 0"
        squash(shop, number, f"{once}\n{test}\n assert shop.total >= {{n}}")
    assert [outcome.status for outcome in mined(shop).values()] == ["valid", "valid"]


def test_a_fix_that_fails_a_required_check_is_no_probe(shop):
    squash(shop, 1)
    squash(shop, 2, files={"src/frozen.py": ""})
    shop.write({"probes/gate.yml": gate_file("checks: {frozen: {unchanged: [frozen.py]}}")})
    found = mined(shop)
    assert (found[1].status, found[2].code) == ("valid", "fails-check")


def test_tests_that_hang_are_a_timeout(shop):
    squash(shop, 1, "import time; time.sleep(60)")
    shop.write({"probes/gate.yml": gate_file(timeout=1)})
    assert mined(shop)[1].reason.startswith("timeout: ")


def test_mining_again_adds_only_what_is_new_and_keeps_edits(shop, tmp_path):
    runs = counting(shop, tmp_path)
    squash(shop, 1)
    squash(shop, 2, "def test_it(): pass")
    first = mined(shop)
    shop.write({"probes/pr-1/prompt.md": "My own words.\n"})
    (shop.root / "probes/pr-1").rename(shop.root / "probes/totals")
    before = runs()
    again = mined(shop)
    assert runs() == before
    assert (again[1].probe, again[1].new, again[2]) == ("totals", False, first[2])
    squash(shop, 3)
    assert [pr for pr, outcome in mined(shop).items() if outcome.new] == [3]
    assert (shop.root / "probes/totals/prompt.md").read_text() == "My own words.\n"


def test_a_mined_fix_that_is_reverted_and_lands_again_stays_one_probe(shop):
    first = squash(shop, 1)
    mined(shop)
    shop.git("revert", "--no-edit", first)
    shop.git("cherry-pick", "--no-commit", first)
    shop.git("commit", "-qm", "Second try (#3)")
    found = mined(shop)
    assert (found[1].status, found[3].reason) == ("valid", "duplicate: pr-1 is the same change")


def test_a_rejection_travels_with_the_probes_until_the_settings_change(shop, tmp_path):
    runs = counting(shop, tmp_path)
    squash(shop, 1, "def test_it(): assert shop.total and os.environ['RATE']")
    assert mined(shop)[1].reason.startswith("fails-with-fix")
    shop.commit()
    shop.git("clone", "-q", ".", tmp_path / "ci")
    ci, before = type(shop)(tmp_path / "ci"), runs()
    assert (mined(ci)[1].status, runs()) == ("skipped", before)
    assert (mined(ci, prs=[1])[1].status, runs()) == ("skipped", before + 2)
    ci.write({"probes/gate.yml": gate_file(command=["env", "RATE=1", *COMMAND])})
    assert mined(ci)[1].status == "valid"
    assert "pr-1" not in (ci.root / "probes/skipped.json").read_text()


def test_a_damaged_list_of_rejections_says_how_to_go_on(shop):
    shop.write({"probes/skipped.json": "<<<<<<< HEAD\n"})
    with pytest.raises(BadInput, match=r"(?s)probes/skipped\.json.*delete the file"):
        mined(shop)


@pytest.mark.parametrize("step", ["setup", "build"])
def test_a_broken_environment_is_no_verdict_on_a_pull_request(shop, tmp_path, step):
    squash(shop, 1)
    shop.write({"probes/gate.yml": gate_file(**{step: f"cat {tmp_path}/compiler"})})
    done = shop.gate("mine", code=3)
    assert "broken-environment" in done.stdout
    assert "compiler" in done.stdout
    (tmp_path / "compiler").touch()
    assert mined(shop)[1].status == "valid"


@pytest.mark.parametrize("after_runs", [1, 9, 20])
def test_a_kill_loses_nothing(shop, tmp_path, after_runs):
    runs = counting(shop, tmp_path)
    for number in (1, 2, 3):
        squash(shop, number)
    child = subprocess.Popen([*GATE, "mine"], cwd=shop.root, stderr=subprocess.DEVNULL)
    while runs() < after_runs and child.poll() is None:
        time.sleep(0.005)
    child.send_signal(signal.SIGKILL)
    child.wait()
    kept = set(load_shelf(shop.root).probes)
    assert kept or after_runs < 20
    shop.write({"probes/.torn.partial/probe.yml": "", "probes/.file.partial": ""})
    found = mined(shop).values()
    assert {outcome.probe for outcome in found if not outcome.new} == kept
    assert sorted(path.name for path in (shop.root / "probes").iterdir()) == [
        "gate.yml",
        "pr-1",
        "pr-2",
        "pr-3",
    ]
    assert all(len(load_fixtures(shop.root, outcome.probe)) == 2 for outcome in found)


def test_two_miners_do_not_run_at_once(shop):
    with lock_probes_dir(shop.root), pytest.raises(BadInput, match="is running here"):
        mined(shop)


def test_a_limited_run_says_how_to_get_more(shop):
    squash(shop, 1)
    squash(shop, 2)
    done = shop.gate("mine", "--limit", 1)
    assert "1 valid; 1 new probe." in done.stdout
    assert "--limit 2" in done.stderr
    assert list(load_shelf(shop.root).probes) == ["pr-2"]


def test_a_plain_commit_becomes_a_probe_on_request(shop):
    squash(shop, 1)
    shop.git("commit", "--amend", "-qm", "Add up totals")
    assert mined(shop) == {}
    assert mined(shop, commits=True)[None].probe == f"commit-{shop.git('rev-parse', 'HEAD')[:10]}"


def test_questions_about_the_code_are_mined_once(shop):
    users = {f"src/{name}.py": "from rates import tax_rate\ntax_rate()\n" for name in "abcd"}
    shop.commit({"src/rates.py": "def tax_rate():\n    return 1\n", **users})
    statuses = [
        [row["status"] for row in shop.gate_json("mine", "--form", "located", *flags)["probes"]]
        for flags in (["--dry-run"], [], ["--dry-run"])
    ]
    assert statuses == [["candidate"], ["valid"], ["valid"]]
    assert list(load_shelf(shop.root).probes) == ["located-tax_rate"]


def test_a_test_file_that_cannot_load_with_the_fix_is_named(project):
    need_bubblewrap()
    project.commit({"probes/gate.yml": "format: 1\nversion: 1\ncorpus: []\n", "shop.py": ""})
    tests = {"tests/test_old.py": "def test_old(): pass", "tests/test_new.py": "import nowhere"}
    project.merge_pr(1, "Add a rate", {"shop.py": "rate = 1", **tests})
    reason = mined(project)[1].reason
    assert reason.startswith("fails-with-fix: with the fix, no test runs in tests/test_new.py:")
    assert "nowhere" in reason


def test_an_id_that_holds_todays_date_is_never_named(shop):
    dated = 'import time\nglobals()[time.strftime("test_day__%m-%d-%Y")] = lambda: 1 / shop.total\n'
    squash(shop, 1, dated + RED_TO_GREEN)
    assert mined(shop)[1].fail_to_pass == ("tests/test_1.py::test_it",)
    assert probe_of(shop, 1).notes == "Left out as unstable: tests/test_1.py::test_day"


def test_the_first_error_is_shown_above_a_runners_summary(shop):
    squash(shop, 1)
    script = r"printf '\033[31mTypeError: too old\033[0m\n'; seq 20; false"
    shop.write({"probes/gate.yml": gate_file(command=script)})
    assert "\n    TypeError: too old\n    15\n" in mined(shop)[1].reason


def test_real_pytest_in_a_subfolder(project):
    need_bubblewrap()
    manifest = '[project]\nname = "shop"\nversion = "1"\n'
    cases = "import pytest, shop\n@pytest.mark.parametrize('n', ['ab', 'ba'])\n"
    project.commit(
        {
            "probes/gate.yml": "format: 1\nversion: 1\ncorpus: []\ntests: {runner: pytest}\n",
            "api/pyproject.toml": manifest,
            "api/src/shop/__init__.py": "def once(names):\n    return list(set(names))\n",
            "api/tests/test_once.py": "def test_old(): pass\n",
        }
    )
    project.merge_pr(
        1,
        "Keep the order of names",
        {
            "api/src/shop/__init__.py": "def once(names):\n    return [*dict.fromkeys(names)]\n",
            "api/src/shop/tax.py": "def tax_rate(day):\n    return 7\n",
            "api/tests/test_tax.py": "from shop.tax import tax_rate\ndef test_tax(): tax_rate(1)\n",
            "api/tests/test_once.py": f"{cases}def test_order(n): assert shop.once(n) == list(n)\n"
            "def test_old(): pass\n",
        },
    )
    assert mined(project)[1].fail_to_pass == ("api/tests/test_tax.py::test_tax",)
    probe = probe_of(project, 1)
    assert probe.expect.pass_to_pass == ("api/tests/test_once.py::test_old",)
    assert probe.tests.model_dump(exclude_unset=True) == {"directory": "api"}
