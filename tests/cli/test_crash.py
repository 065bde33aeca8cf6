import os
import subprocess
import sys

import pytest

BREAK = """
import {module} as module
from headwater_gate.__main__ import main

def broken(*args, **keys):
    raise ZeroDivisionError("made up")

assert hasattr(module, "{function}"), "the function to break has moved"
module.{function} = broken
main()
"""


def crash(project, cache, module, function, *arguments):
    program = BREAK.format(module=f"headwater_gate.{module}", function=function)
    return subprocess.run(
        [sys.executable, "-c", program, *arguments],
        cwd=project.root,
        env=os.environ | {"XDG_CACHE_HOME": str(cache)},
        capture_output=True,
        text=True,
        check=False,
    )


@pytest.mark.parametrize(
    "where",
    [("cli.grade", "load_results", "grade", "run"), ("guard.changes", "find_changes", "guard")],
)
def test_a_crash_exits_3_and_names_its_log(project, tmp_path, where):
    done = crash(project, tmp_path, *where)
    [log] = tmp_path.glob("headwater-gate/logs/*.log")
    assert (done.returncode, done.stdout) == (3, "")
    assert str(log) in done.stderr and "Traceback" not in done.stderr
    assert "ZeroDivisionError: made up" in log.read_text()


def test_a_log_that_cannot_be_written_is_printed(project, tmp_path):
    (tmp_path / "file").touch()
    done = crash(project, tmp_path / "file", "cli.grade", "load_results", "grade", "run")
    assert done.returncode == 3 and "ZeroDivisionError: made up" in done.stderr
