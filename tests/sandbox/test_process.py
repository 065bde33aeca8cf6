import os
import time
from pathlib import Path

import pytest

from headwater_gate.sandbox.job import Job, JobResources, Mount
from headwater_gate.sandbox.process import KEPT_OUTPUT, execute, workers
from headwater_gate.sandbox.programs import mounts_for_program, own_python
from headwater_gate.sandbox.registry import SANDBOXES
from tests.support.tools import need_bubblewrap


@pytest.fixture(params=SANDBOXES)
def kind(request):
    if request.param == "bubblewrap":
        need_bubblewrap()
    return request.param


@pytest.fixture
def run(tmp_path):
    def run(kind, script, *, hidden=(), timeout=60, on_output=None, **keys):
        for name in ("tree", "home"):
            (tmp_path / name).mkdir(exist_ok=True)
        job = Job(["sh", "-c", script], tmp_path / "tree", tmp_path / "home", timeout, **keys)
        return execute(SANDBOXES[kind](hidden), job, on_output=on_output)

    return run


def test_a_job_gets_its_input_a_fresh_home_and_none_of_our_variables(run, kind, monkeypatch):
    monkeypatch.setenv("SOME_API_KEY", "secret-value")
    end = run(kind, 'cat; env; touch "$HOME/x" y; echo said > /dev/stderr; exit 3', stdin=b"hello")
    assert (end.code, end.ok) == (3, False)
    assert "hello" in end.output and "said" in end.output
    assert "secret-value" not in end.output
    assert f"HOME={Path.home()}\n" not in end.output


@pytest.mark.parametrize("then", ["sleep 600", "exit 0"])
def test_children_end_with_the_job(run, kind, tmp_path, then):
    script = (
        f"(while :; do echo . >> beat; sleep 0.01; done) & until [ -s beat ]; do :; done; {then}"
    )
    end = run(kind, script, timeout=1.5 if "sleep" in then else 60)
    assert end.timed_out == ("sleep" in then)
    size = (tmp_path / "tree/beat").stat().st_size
    time.sleep(0.2)
    assert (tmp_path / "tree/beat").stat().st_size == size


def test_a_child_that_leaves_its_group_ends_with_the_sandbox(run, tmp_path):
    need_bubblewrap()
    beat = "while :; do echo . >> beat; sleep 0.01; done"
    run("bubblewrap", f"setsid sh -c '{beat}' & until [ -s beat ]; do :; done")
    size = (tmp_path / "tree/beat").stat().st_size
    time.sleep(0.2)
    assert (tmp_path / "tree/beat").stat().st_size == size


def test_an_error_in_the_caller_ends_running_jobs(run, kind, tmp_path):
    with pytest.raises(KeyboardInterrupt), workers(1) as pool:
        future = pool.submit(run, kind, "touch started; sleep 600", timeout=600)
        while not (tmp_path / "tree/started").exists():
            time.sleep(0.01)
        raise KeyboardInterrupt
    assert type(future.exception()).__name__ == "Cancelled"
    assert run(kind, "true").ok


def test_a_flood_of_output_keeps_only_its_end(run, kind):
    end = run(kind, "head -c 20000000 /dev/zero; echo last")
    assert len(end.output) == KEPT_OUTPUT and end.output.endswith("last\n")


def test_a_command_cannot_write_to_its_parents_log(run, tmp_path):
    need_bubblewrap()
    python, resources = own_python()
    (tmp_path / "tree").mkdir()
    (tmp_path / "tree/child.py").write_text(
        "import ctypes, os\n"
        "parent, libc = os.getppid(), ctypes.CDLL(None)\n"
        "for path in f'/proc/{parent}/fd/1', '/proc/1/fd/1', f'/proc/{parent}/mem':\n"
        "    try: open(path, 'wb'); print('opened', path)\n"
        "    except OSError: print('closed')\n"
        "print(libc.syscall(438, os.pidfd_open(parent), 1, 0), libc.ptrace(0x4206, parent, 0, 0))\n"
    )
    log = []
    end = run(
        "bubblewrap",
        f"echo real; ({python} child.py >&2) & wait",
        resources=resources,
        on_output=log.append,
    )
    assert b"".join(log) == b"real\n"
    assert end.output.split() == ["closed", "closed", "closed", "-1", "-1"]


def test_hidden_folders_stay_hidden_inside_a_mount_and_mounts_are_read_only(run, tmp_path):
    need_bubblewrap()
    tools = tmp_path / "tools"
    for name in ("visible", "checkout/answer", "checkout/.venv/program"):
        (tools / name).parent.mkdir(parents=True, exist_ok=True)
        (tools / name).touch()
    resources = JobResources((Mount(tools / "checkout/.venv"), Mount(tools)))
    script = f"touch {tools}/new 2>/dev/null; cd {tools}; find . -type f"
    end = run("bubblewrap", script, hidden=[tools / "checkout"], resources=resources)
    assert sorted(end.output.split()) == ["./checkout/.venv/program", "./visible"]


def test_a_linked_script_comes_with_its_package_and_interpreter(run, tmp_path, monkeypatch):
    need_bubblewrap()
    files = {
        "lib/node_modules/cli/main": "#!/usr/bin/env lang\ncat $(dirname $(realpath $0))/data",
        "lib/node_modules/cli/data": "found",
        "lang/bin/lang": '#!/bin/sh\nexec sh "$@"',
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
        (tmp_path / name).chmod(0o755)
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/cli").symlink_to("../lib/node_modules/cli/main")
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:{tmp_path}/lang/bin:{os.environ['PATH']}")
    assert run("bubblewrap", "cli", resources=mounts_for_program("cli")).output == "found"
    assert mounts_for_program("no-such-program") is None


def test_missing_bubblewrap_names_both_fixes(monkeypatch):
    monkeypatch.setenv("PATH", "")
    problem = SANDBOXES["bubblewrap"]([]).problem()
    assert "apt-get install bubblewrap" in problem.fix and "sandbox: none" in problem.fix


def test_a_job_s_loader_variables_hold_only_inside_the_sandbox(run):
    need_bubblewrap()
    end = run("bubblewrap", "echo set=$LD_DEBUG", resources=JobResources(env={"LD_DEBUG": "libs"}))
    assert "set=libs" in end.output
    assert "bwrap" not in end.output
