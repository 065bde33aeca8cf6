import shutil

import pytest

from tests.support.tools import need_bubblewrap


@pytest.mark.parametrize("sandboxed", [True, False])
def test_the_demo_reaches_a_decision_and_says_what_it_is(project, tmp_path, sandboxed):
    (tmp_path / "tmp").mkdir()
    env = {"TMPDIR": str(tmp_path / "tmp")}
    if sandboxed:
        need_bubblewrap()
    else:
        (tmp_path / "bin").mkdir()
        for program in ("git", "sh", "cp"):
            (tmp_path / "bin" / program).symlink_to(shutil.which(program))
        env["PATH"] = str(tmp_path / "bin")
    said = project.gate("demo", env=env).stdout
    assert "solves more tasks" in said and "not a model" in said
    assert ("without a sandbox, since bubblewrap is not installed" in said) != sandboxed
    assert sorted(path.name for path in project.root.iterdir()) == [
        ".git",
        "headwater-gate-demo.html",
    ]
    assert not any((tmp_path / "tmp").iterdir())
