import logging

import pytest

from headwater_gate.base import debug_log
from headwater_gate.sandbox.job import Job
from headwater_gate.sandbox.no_sandbox import NoSandbox
from headwater_gate.sandbox.process import execute

KEY = "dummy-key-for-the-log"


@pytest.mark.parametrize("words", [("--verbose", "guard"), ("guard", "--verbose")])
def test_verbose_logs_git_calls_and_no_secret(project, tmp_path, words):
    env = {"XDG_CACHE_HOME": str(tmp_path), "MODEL_KEY": KEY}
    done = project.gate(*words, "--base", f"https://me:hunter2@invalid/{KEY}", env=env, code=3)
    [log] = tmp_path.glob("headwater-gate/logs/debug-*.log")
    assert str(log) in done.stderr
    text = log.read_text()
    assert "git rev-parse --show-toplevel" in text
    assert KEY not in text and "hunter2" not in text
    assert log.stat().st_mode & 0o077 == 0


def test_jobs_are_logged_with_their_exit_code(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(debug_log, "_logger", logging.getLogger("headwater_gate"))
    monkeypatch.setenv("MODEL_KEY", KEY)
    caplog.set_level(logging.DEBUG, "headwater_gate")
    home = tmp_path / "home"
    home.mkdir()
    execute(NoSandbox([]), Job(["sh", "-c", "exit 7", KEY], tmp_path, home, 60))
    assert caplog.messages == [
        f"job in {tmp_path}: sh -c 'exit 7' <MODEL_KEY>",
        f"job in {tmp_path}: exit 7",
    ]
