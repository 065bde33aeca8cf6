import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest

from tests.support.calc import FIX, FIX_IF_TOLD, PYTHON, Calc
from tests.support.repos import GATE
from tests.support.tools import need, need_bubblewrap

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
    child = subprocess.Popen(command, cwd=calc.project.root, **quiet)
    while not until() and child.poll() is None:
        time.sleep(0.002)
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
def test_an_interrupt_ends_the_agents_and_their_reserve_stays_spent(calc, tmp_path, temporary, how):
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


def test_a_resumed_run_with_another_plan_is_refused(calc):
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


def test_a_broken_verifier_is_retried_without_paying_again(calc, tmp_path):
    tests = f"test ! -f {tmp_path}/broken && {PYTHON} run_tests.py"
    calc.configure(FIX, tests={"runner": "junit", "command": tests})
    (tmp_path / "broken").touch()
    calc.run(code=3)
    assert calc.verdicts() == {"present": ["refused"], "absent": ["refused"]}
    (tmp_path / "broken").unlink()
    calc.run()
    assert calc.verdicts() == {"present": ["pass"], "absent": ["pass"]}
    assert len(calc.attempts()) == 2


@pytest.mark.parametrize(
    ("file", "damage"),
    [
        ("trials/p1/own/absent/1/trial.json", lambda raw: raw[: len(raw) // 2]),
        ("trials/p1/own/absent/1/trial.json", lambda raw: raw.replace(b"failed", b"passed")),
        ("tests/*.json", lambda raw: b""),
    ],
)
def test_a_damaged_trial_is_not_scored_and_is_restored_for_nothing(calc, file, damage):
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
    calc.run()
    assert calc.verdicts() == {"present": ["pass"]}
    [log] = calc.out.glob("**/log.jsonl")
    assert log.stat().st_size < 260 << 20
    log.unlink()


@pytest.mark.parametrize("full", ["temporary", "out"])
def test_a_full_disk_is_named_and_never_scored(calc, temporary, full):
    need_bubblewrap()
    small = temporary if full == "temporary" else calc.out
    small.mkdir(exist_ok=True)
    fill = "cat /dev/zero > $HOME/fill" if full == "temporary" else "head -c 30000000 /dev/zero"
    calc.configure(f"{fill}; {FIX}", tier={"arms": ["present"], "repetitions": 3})
    mount = [need("bwrap"), "--dev-bind", "/", "/", "--size", str(20 << 20), "--tmpfs", str(small)]
    said = calc.run("--jobs", "1", prefix=mount, code=3).stderr
    assert "is full" in said or "No space left on device" in said
    assert ": fail" not in said


def test_without_a_sandbox_instructions_above_the_workspace_are_refused(calc, tmp_path, temporary):
    calc.configure()
    (tmp_path / "CLAUDE.md").touch()
    assert "would load this file in every arm" in calc.run(code=3).stderr
