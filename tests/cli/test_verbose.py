import pytest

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
