import os
import shutil
import signal
import subprocess
import time
from functools import partial
from pathlib import Path

import pytest

from tests.support.calc import BREAKS_P1, FIX, FIX_IF_TOLD, PYTHON, TEST, Calc
from tests.support.repos import GATE

LOGS = Path(__file__).parents[1] / "samples/agent-logs/claude"


@pytest.fixture
def calc(project):
    return Calc(project)


@pytest.fixture
def temporary(tmp_path, monkeypatch):
    (tmp_path / "tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "tmp"))
    return tmp_path / "tmp"


def start(calc, until):
    command = [*GATE, "run", "--tier", "t", "--out", calc.out, "--jobs", "2"]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    # Where the tests run in the background, children would inherit an ignored Ctrl-C.
    heed = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    child = subprocess.Popen(command, cwd=calc.project.root, preexec_fn=heed, **quiet)
    while not until() and child.poll() is None:
        time.sleep(0.01)
    return child


def finished(calc):
    return {path: path.read_bytes() for path in calc.out.glob("trials/*/*/*/*/trial.json")}


def test_kills_at_many_points_lose_no_finished_work_and_repeat_none(project, temporary):
    calc = Calc(project, probes=6)
    calc.configure(FIX_IF_TOLD, tier={"repetitions": 2})
    kept, paid_for = {}, set()
    points = [("plan.json", 1), ("**/attempt-1", 1), ("**/agent.json", 3), ("**/trial.json", 6)]
    for pattern, count in [*points, ("**/log.jsonl", 13), ("**/tests.txt", 17)]:
        child = start(calc, lambda p=pattern, n=count: len(list(calc.out.glob(p))) >= n)
        child.kill()
        child.wait()
        assert kept.items() <= finished(calc).items()
        kept = finished(calc)
        paid_for |= {path.parent for path in calc.out.glob("**/agent.json")}
    assert 0 < len(kept) < 24
    assert calc.graded()["comparisons"][0]["decision"] == "no_verdict"
    calc.run()
    assert kept.items() <= finished(calc).items()
    assert all(attempt == max(attempt.parent.glob("attempt-*")) for attempt in paid_for)
    assert calc.verdicts() == {"present": ["pass"] * 12, "absent": ["fail"] * 12}
    assert list(temporary.iterdir()) == []


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_ends_the_agents_and_their_money_stays_spent(calc, tmp_path, temporary, how):
    script = f"test -f {tmp_path}/go || {{ echo $$ >> {tmp_path}/pids; exec sleep 600; }}"
    calc.configure(script, tier={"budget_usd": 3})
    pids = tmp_path / "pids"
    child = start(calc, lambda: pids.exists() and len(pids.read_text().split()) == 2)
    assert "another run is using this folder" in calc.run(code=2).stderr
    child.send_signal(how)
    assert child.wait() == 130
    for pid in pids.read_text().split():
        with pytest.raises(ProcessLookupError):
            os.kill(int(pid), 0)
    assert list(temporary.iterdir()) == []
    (tmp_path / "go").touch()
    calc.run(code=3)
    assert len(calc.attempts()) == 2


def test_a_resumed_run_with_another_plan_is_rejected(calc):
    calc.configure()
    calc.run()
    calc.project.write({"AGENTS.md": "Other."})
    assert "what differs: arms" in calc.run(code=1).stderr


def test_a_folder_with_other_files_is_not_taken_over(calc):
    calc.configure()
    said = calc.project.gate("run", "--tier", "t", "--out", "docs", code=2).stderr
    assert "holds other files" in said


def test_a_bad_key_halts_the_run_unscored_and_the_same_command_resumes(project, tmp_path):
    calc = Calc(project, probes=3)
    calc.configure(f"{FIX}; cat {tmp_path}/log", agent={"log": "claude"})
    shutil.copy(LOGS / "api-error-401.jsonl", tmp_path / "log")
    assert "check the key and the quota" in calc.run("--jobs", "1", code=3).stderr
    assert calc.verdicts() == {"present": ["refused"]}
    (tmp_path / "log").unlink()
    shutil.copy(LOGS / "read-edit.jsonl", tmp_path / "log")
    calc.run()
    assert calc.verdicts() == {"present": ["pass"] * 3, "absent": ["pass"] * 3}


def test_a_passing_fault_is_retried_and_each_attempt_is_charged(calc, tmp_path):
    calc.configure(f"mkdir {tmp_path}/once && exit 75; {FIX}")
    assert "$3.00 charged" in calc.run("--jobs", "1").stderr
    assert calc.verdicts() == {"present": ["pass"], "absent": ["pass"]}


def test_a_fault_on_one_probe_loses_it_and_one_on_all_halts(project):
    calc = Calc(project, probes=6)
    calc.configure(f"grep -q 'task 2' && kill -9 $$; {FIX}")
    calc.run("--jobs", "1")
    assert calc.verdicts()["present"] == ["pass", "refused", *["pass"] * 4]
    shutil.rmtree(calc.out)
    calc.configure("no-such-program")
    assert "no-such-program" in calc.run("--jobs", "1", code=3).stderr
    assert len(finished(calc)) == 3


def test_a_decision_that_has_fallen_stays_when_the_command_is_run_again(project, tmp_path):
    calc = Calc(project, probes=5)
    calc.configure(f"grep -q 'task 2' && test ! -f {tmp_path}/mended && exit 75; {FIX}")
    first = calc.run("--json").stdout
    assert calc.verdicts()["present"].count("refused") == 1
    (tmp_path / "mended").touch()
    assert calc.run("--json").stdout == first


def test_too_many_trials_at_a_limit_are_not_paid_for_again_on_a_resume(project):
    calc = Calc(project, probes=5)
    script = "case $(cat) in *'task 1'*) exit 75;; *'task '[23]*) sleep 600;; esac"
    calc.configure(f"{FIX}; {script}", agent={"timeout": 1})
    first = calc.run("--json", code=3).stdout
    assert calc.graded()["comparisons"][0]["rule"] == "too-many-at-limit"
    attempts = calc.attempts()
    assert calc.run("--json", code=3).stdout == first
    assert calc.attempts() == attempts


def test_a_quota_that_ends_in_the_last_group_has_decided_nothing(project, tmp_path):
    calc = Calc(project, probes=5)
    last = f"grep -q 'task 5' && test ! -f AGENTS.md && test ! -f {tmp_path}/paid"
    logs = f"if {last}; then cat {LOGS}/api-error-401.jsonl; else cat {LOGS}/read-edit.jsonl; fi"
    calc.configure(f"{FIX}; {logs}", agent={"log": "claude"})
    calc.run("--jobs", "1", code=3)
    (tmp_path / "paid").touch()
    calc.run()
    assert calc.verdicts() == {"present": ["pass"] * 5, "absent": ["pass"] * 5}


def test_a_verifier_that_breaks_in_mid_run_is_retried_without_paying_again(calc, tmp_path):
    tests = f"test ! -f {tmp_path}/broken && {PYTHON} run_tests.py"
    calc.configure(f"{FIX}; touch {tmp_path}/broken", tests={"runner": "junit", "command": tests})
    calc.run(code=3)
    assert calc.verdicts() == {"present": ["refused"], "absent": ["refused"]}
    (tmp_path / "broken").unlink()
    calc.run()
    assert calc.verdicts() == {"present": ["pass"], "absent": ["pass"]}
    assert len(calc.attempts()) == 2


def add_invalid_probe(calc, name):
    pinned = {"base": calc.base, "reference": calc.reference, "hidden": [TEST]}
    calc.probe(name, {"form": "patched", "fail_to_pass": [f"{TEST}::gone"]}, **pinned)


def test_nobody_is_paid_for_a_probe_whose_reference_fails(project):
    calc = Calc(project, probes=4)
    add_invalid_probe(calc, "bad1")
    add_invalid_probe(calc, "bad2")
    calc.configure(FIX)
    assert "tests of bad1, bad2 do not work" in calc.run(code=3).stderr
    assert calc.attempts() == []
    shutil.rmtree(project.root / "probes/bad2")
    calc.run()
    assert calc.verdicts()["present"] == ["refused", *["pass"] * 4]
    assert len(calc.attempts()) == 8


def test_one_environment_that_cannot_be_built_loses_only_its_probe(project):
    calc = Calc(project, probes=4)
    pinned = {"base": calc.base, "reference": calc.reference, "hidden": [TEST]}
    expect = {"form": "patched", "fail_to_pass": [f"{TEST}::add"]}
    calc.probe("bad", expect, tests={"setup": "echo no such release; false"}, **pinned)
    calc.configure(FIX)
    calc.run()
    assert calc.verdicts()["present"] == ["refused", *["pass"] * 4]
    assert "no such release" in calc.graded()["trials"][0]["reason"]
    assert len(calc.attempts()) == 8


def needs_to_be_up(calc, name, down):
    pinned = {"base": calc.base, "reference": calc.reference, "hidden": [TEST]}
    expect = {"form": "patched", "fail_to_pass": [f"{TEST}::add"]}
    calc.probe(name, expect, f"Do task {name[1:]}.", tests={"setup": f"test ! -e {down}"}, **pinned)


def test_a_suspect_that_cannot_be_verified_halts_the_run_and_is_not_let_off(project, tmp_path):
    calc, down = Calc(project, probes=5), tmp_path / "down"
    needs_to_be_up(calc, "p1", down)
    calc.configure(BREAKS_P1)
    for shard in ("1/2", "2/2"):
        calc.run("--shard", shard)
    down.touch()
    cold = {"XDG_CACHE_HOME": str(tmp_path / "cold")}
    assert "tests of p1 do not work" in calc.run(code=3, env=cold).stderr
    down.unlink()
    assert "fails the task p1" in calc.run(code=1).stdout


def test_more_money_confirms_a_suspect_and_reopens_no_lost_pair(project, tmp_path):
    calc, down = Calc(project, probes=6), tmp_path / "down"
    needs_to_be_up(calc, "p6", down)
    down.touch()
    calc.configure(BREAKS_P1, tier={"budget_usd": 12})
    assert "the run budget ran out" in " ".join(calc.run(code=3).stdout.split())
    down.unlink()
    calc.configure(BREAKS_P1, tier={"budget_usd": 40})
    assert "fails the task p1" in calc.run(code=1).stdout
    assert calc.graded()["comparisons"][0]["lost"] == {"refused": 1}


def test_a_smoke_run_that_could_not_try_one_probe_is_not_green(project):
    calc = Calc(project, probes=5)
    needs_to_be_up(calc, "p5", "/")
    calc.configure(tier={"agents": ["reference", "noop"]})
    assert "probes are not valid" in calc.run(code=3).stdout


def test_with_no_environment_at_all_the_run_halts_before_anyone_is_paid(calc):
    calc.configure(FIX, tests={"runner": "junit", "command": "true", "setup": "false"})
    assert "setup-failed" in calc.run(code=3).stderr
    assert calc.attempts() == []


@pytest.mark.parametrize("trial_usd", [1, 0])
def test_no_agent_gets_a_probe_whose_starting_commit_passes(calc, trial_usd):
    later = calc.project.commit({TEST: "pass\n"})
    expect = {"form": "patched", "fail_to_pass": [f"{TEST}::add"]}
    calc.probe("p1", expect, base=calc.base, reference=later, hidden=[TEST])
    calc.configure(FIX, tier={"trial_usd": trial_usd})
    assert "start-passes" in calc.run(code=3).stderr
    assert calc.attempts() == []


def test_free_agents_go_on_past_an_invalid_probe(calc):
    add_invalid_probe(calc, "bad")
    calc.configure(tier={"agents": ["reference", "noop"]})
    assert "halted" not in calc.run("--jobs", "1", code=3).stderr
    assert calc.verdicts()["present"] == ["refused", "refused", "fail", "pass"]


def test_an_agent_that_wrecks_its_workspace_is_graded_without_a_retry(calc):
    calc.configure(f'test -f AGENTS.md || rm -rf "$PWD"; {FIX}; mkfifo .gitignore; true')
    calc.run()
    assert calc.verdicts() == {"present": ["pass"], "absent": ["fail"]}
    assert len(calc.attempts()) == 2


def test_a_trial_that_cannot_be_stored_does_not_end_the_one_beside_it(calc):
    blocker = calc.out / "trials/p1/own/present/1/trial.json"
    wait = f"until test -f {blocker.parent}/attempt-1/tests.txt; do sleep 0.05; done; sleep 0.5"
    calc.configure(f"if test -f AGENTS.md; then mkdir {blocker}; else {wait}; fi; {FIX}")
    assert "trial.json" in calc.run(code=3).stderr
    blocker.rmdir()
    assert calc.verdicts() == {"absent": ["pass"]}


def test_work_that_is_paid_for_is_verified_even_when_the_money_is_gone(project):
    calc = Calc(project, probes=2)
    calc.configure(FIX, tier={"budget_usd": 4})
    calc.run()
    for path in [*finished(calc), *calc.out.glob("trials/p1/**/agent.json")]:
        path.unlink()
    calc.run(code=3)
    assert [trial["probe"] for trial in calc.graded()["trials"]] == ["p2", "p2"]


def test_a_run_comes_through_an_archive_and_other_line_ends(calc):
    calc.configure(FIX_IF_TOLD)
    calc.run()
    before = calc.graded()
    # As if killed before its first launch and in its second; archives drop the empty folder.
    place = calc.out / "trials/p1/own/absent/1"
    (place / "attempt-1").rename(place / "attempt-2")
    (calc.out / ".gitignore").unlink()
    for path in list(calc.out.rglob("*.json")):
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
        path.with_name(f"._{path.name}").write_bytes(b"\0\5\26\7")
    assert calc.graded() == before
    for name in ("trial.json", "attempt-2/agent.json"):
        (place / name).unlink()
    calc.run()
    assert calc.graded()["trials"] == before["trials"]


@pytest.mark.parametrize(
    ("file", "damage"),
    [
        ("trials/p1/own/absent/1/trial.json", lambda raw: raw[: len(raw) // 2]),
        ("trials/p1/own/absent/1/trial.json", lambda raw: raw.replace(b"failed", b"passed")),
        ("tests/*.json", lambda raw: b""),
    ],
)
def test_a_damaged_trial_is_not_scored_and_is_restored_at_no_cost(calc, file, damage):
    calc.configure(FIX_IF_TOLD, tier={"budget_usd": 2})
    calc.run()
    [path] = calc.out.glob(file)
    path.write_bytes(damage(path.read_bytes()))
    [trial] = (trial for trial in calc.graded()["trials"] if trial["arm"] == "absent")
    assert trial["verdict"] == "refused" and f"{path.name}: this file was cut" in trial["reason"]
    calc.run()
    assert calc.verdicts() == {"present": ["pass"], "absent": ["fail"]}
    assert len(calc.attempts()) == 2


def test_a_flood_of_output_ends_the_agent_and_is_graded(calc):
    calc.configure(f"{FIX}; yes", tier={"arms": ["present"]})
    calc.run(code=3)
    assert calc.verdicts() == {"present": ["pass"]}
    [log] = calc.out.glob("**/log.jsonl")
    assert log.stat().st_size < 260 << 20
    log.unlink()


def test_without_a_sandbox_instructions_above_the_workspace_are_rejected(calc, tmp_path, temporary):
    calc.configure()
    (tmp_path / "CLAUDE.md").touch()
    assert "would load this file in every arm" in calc.run(code=3).stderr
