"""tests/release/test_install.py runs the demo in its sandbox."""

import re
import shutil


def test_the_demo_shows_each_finding_the_cost_and_a_blocked_pull_request(project, tmp_path):
    for folder in ("tmp", "bin"):
        (tmp_path / folder).mkdir()
    for program in ("git", "sh", "cp"):
        (tmp_path / "bin" / program).symlink_to(shutil.which(program))
    env = {"TMPDIR": str(tmp_path / "tmp"), "PATH": str(tmp_path / "bin")}
    said = project.gate("demo", env=env).stdout

    campaign, check = said.split("3. Check a pull request")
    assert re.search(r"git diff --check.* 12/12 +0/12 +works", campaign)
    assert re.search(r"run_tests.py.* 12/12 +12/12 +not needed", campaign)
    assert re.search(r"CHANGELOG.md.* 0/12 +0/12 +ignored", campaign)
    assert re.search(r"It\s+costs\s+\d+%\s+more", campaign)
    assert re.search(r"git diff --check.* 0/4 +4/4 +obeyed less", check)
    assert "exits with 1, so the pull request is blocked" in check
    assert "without a sandbox, since bubblewrap is not installed" in said

    reports = sorted(path for path in project.root.iterdir() if path.name != ".git")
    assert [path.name for path in reports] == [
        "headwater-gate-demo-pull-request.html",
        "headwater-gate-demo.html",
    ]
    for text in (said, *(path.read_text("utf-8") for path in reports)):
        assert "culprit" not in text
        assert "scripted-agent is a script, not a model, and its costs are made up" in text
    assert not any((tmp_path / "tmp").iterdir())
