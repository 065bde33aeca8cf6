"""Who answers for an agent that crashes, is killed or runs out of disk."""

import json
import shutil
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from headwater_gate.run.disk import Disk
from headwater_gate.run.kills import Kills, out_of_memory_kills
from headwater_gate.sandbox.process import Cancelled, Exit, workers
from tests.support.calc import FIX, Calc
from tests.support.tools import need, need_bubblewrap

MB = 1 << 20


def test_an_agent_that_always_crashes_halts_the_run_and_is_tried_again_once_mended(
    project, tmp_path
):
    calc = Calc(project, probes=4)
    crash = "echo hello > .history; echo 401 invalid key >&2; exit 1"
    calc.configure(f"test -f {tmp_path}/key || {{ {crash}; }}; {FIX}")
    assert "401 invalid key" in calc.run("--jobs", "1", code=3).stderr
    assert calc.verdicts() == {"present": ["refused"] * 2, "absent": ["refused"] * 2}
    assert len(calc.attempts()) == 4
    (tmp_path / "key").touch()
    calc.run()
    assert calc.verdicts() == {"present": ["pass"] * 4, "absent": ["pass"] * 4}


@pytest.mark.parametrize(
    ("script", "present", "absent"),
    [
        (f"test -f AGENTS.md || exit 1; {FIX}", "pass", "fail"),
        (f"test -f AGENTS.md || kill -TERM $$; {FIX}", "pass", "fail"),
        (
            f"echo '# I tried.' >> calc.py; test -f AGENTS.md && {{ {FIX}; }}; exit 1",
            "pass",
            "fail",
        ),
    ],
)
def test_a_crash_in_one_arm_or_after_some_work_is_graded_once(project, script, present, absent):
    calc = Calc(project)
    calc.configure(script)
    calc.run(code=None)
    assert calc.verdicts() == {"present": [present], "absent": [absent]}
    assert len(calc.attempts()) == 2


def test_an_agent_that_writes_files_and_then_always_crashes_is_never_green(project, tmp_path):
    calc = Calc(project, probes=2)
    crash = "echo hello > history.md; echo quota used up >&2; exit 1"
    calc.configure(f"test -f {tmp_path}/key || {{ {crash}; }}; {FIX}")
    assert "quota used up" in calc.run(code=3).stderr
    assert calc.verdicts() == {"present": ["refused"] * 2, "absent": ["refused"] * 2}
    assert calc.graded()["decision"] == "no_verdict"
    (tmp_path / "key").touch()
    calc.run()
    assert calc.verdicts() == {"present": ["pass"] * 2, "absent": ["pass"] * 2}


def test_giving_up_on_one_probe_in_every_arm_is_graded(project):
    calc = Calc(project, probes=2)
    calc.configure(f"grep -q 'task 1' && echo '# I tried.' >> calc.py && exit 1; {FIX}")
    calc.run()
    assert calc.verdicts() == {"present": ["fail", "pass"], "absent": ["fail", "pass"]}


def test_a_crash_after_a_retry_charges_each_attempt_once(project, tmp_path):
    calc = Calc(project)
    calc.configure(f"mkdir {tmp_path}/once && exit 75; exit 1")
    calc.run("--jobs", "1", code=3)
    assert calc.graded()["charged_usd"] == len(calc.attempts()) == 3


def test_an_agent_that_a_shutdown_reaches_before_us_is_not_blamed():
    kills, started = Kills(isolated=True), threading.Event()

    def judge():
        started.set()
        return kills.is_own_doing(killed_by(signal.SIGTERM), out_of_memory_kills())

    with pytest.raises(KeyboardInterrupt), workers(1) as pool:
        blamed = pool.submit(judge)
        started.wait()
        raise KeyboardInterrupt
    assert isinstance(blamed.exception(), Cancelled)


def killed_by(number):
    return Exit(128 + number, False, "")


def test_a_crash_or_a_lack_of_memory_is_not_taken_for_the_agents_own_kill():
    kills, before = Kills(isolated=True), out_of_memory_kills()
    assert kills.is_own_doing(killed_by(signal.SIGKILL), before)
    assert not kills.is_own_doing(killed_by(signal.SIGKILL), before - 1)
    assert not kills.is_own_doing(killed_by(signal.SIGSEGV), before)
    assert not kills.is_own_doing(Exit(9, False, ""), before)


@pytest.mark.parametrize("isolated", [True, False])
def test_agents_that_die_together_are_blamed_only_where_they_cannot_reach_each_other(isolated):
    kills, end = Kills(isolated=isolated), killed_by(signal.SIGTERM)
    with ThreadPoolExecutor(2) as pool:
        blamed = pool.map(kills.is_own_doing, [end] * 2, [out_of_memory_kills()] * 2)
    assert list(blamed) == [isolated] * 2


def on_a_small_disk(folder):
    need_bubblewrap()
    folder.mkdir(exist_ok=True)
    return [need("bwrap"), "--dev-bind", "/", "/", "--size", str(64 * MB), "--tmpfs", str(folder)]


def test_an_agent_that_fills_the_disk_is_graded_once_and_its_neighbour_is_not_blamed(
    project, tmp_path
):
    calc, small = Calc(project), tmp_path / "small"
    started, filled = tmp_path / "started", tmp_path / "filled"
    fill = f"until test -f {started}; do sleep 0.05; done; touch {filled}; cat /dev/zero > big"
    suffer = f"test -f {filled} || {{ touch {started}; sleep 600; }}; {FIX}"
    calc.configure(f"if test ! -f AGENTS.md; then {fill}; sleep 600; else {suffer}; fi")
    calc.run("--jobs", "2", prefix=on_a_small_disk(small), env={"TMPDIR": str(small)}, code=None)
    assert calc.verdicts() == {"present": ["pass"], "absent": ["fail"]}
    assert [attempt.parts[-3] for attempt in calc.attempts()] == ["absent", "present", "present"]


def test_the_work_and_the_log_survive_where_the_run_folder_is_on_the_filled_disk(project, tmp_path):
    calc, small = Calc(project), tmp_path / "small"
    calc.out = small / "run"
    script = f"{FIX}; cat /dev/zero > $HOME/big; seq 20000; echo done >&2"
    calc.configure(script, tier={"arms": ["present"]})
    done = calc.run("--json", prefix=on_a_small_disk(small), env={"TMPDIR": str(small)})
    assert [trial["verdict"] for trial in json.loads(done.stdout)["trials"]] == ["pass"]


@pytest.mark.parametrize("full", ["temporary", "out"])
def test_a_disk_that_is_full_for_another_reason_is_named_and_never_scored(project, tmp_path, full):
    calc, temporary = Calc(project), tmp_path / "temporary"
    temporary.mkdir()
    fill = "head -c 70000000 /dev/zero" + (f" > {temporary}/other" if full == "temporary" else "")
    calc.configure(f"{fill}; {FIX}", tier={"arms": ["present"], "repetitions": 3})
    mount = on_a_small_disk(temporary if full == "temporary" else calc.out)
    said = calc.run("--jobs", "1", prefix=mount, env={"TMPDIR": str(temporary)}, code=3).stderr
    assert "is full" in said or "No space left on device" in said
    assert ": fail" not in said


@pytest.mark.parametrize(
    ("total", "free", "written", "blamed"),
    [(24, 20, 19, True), (24, 24, 13, False), (1000, 20, 19, False)],
    ids=["alone", "with-other-builds", "nearly-full-before"],
)
def test_only_an_agent_that_took_most_of_a_roomy_disk_is_blamed(
    tmp_path, monkeypatch, total, free, written, blamed
):
    usage = SimpleNamespace(total=total * MB, free=free * MB)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(**vars(usage)))
    disk = Disk(tmp_path)
    with disk.space() as space, disk.space() as neighbour:
        time.sleep(0.02)  # The times of files are coarser than the clock.
        (space.folder / "big").write_bytes(b"x" * written * MB)
        usage.free = 0
        assert space.must_stop() != blamed
        (space.folder / "big").unlink()
        usage.free = free * MB
        assert (space.filled_by_agent, bool(space.fault)) == (blamed, not blamed)
        assert neighbour.must_stop() and "is full" in neighbour.fault.cause
    with disk.space() as later:
        assert not later.must_stop() and not later.fault
