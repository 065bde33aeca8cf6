"""The parents that a hook sees for the commit under way, asked from inside real git commands."""

import sys

import pytest

from tests.support.sample_probes import REWORDED, WIDER
from tests.support.tools import need

ASK = f"""#!{sys.executable}
from pathlib import Path
from headwater_gate.base.git import Repo
from headwater_gate.guard.changes import next_parents
Path(".git/parents").write_text(" ".join(next_parents(Repo.find())))
"""


def seen_by_the_hook(project, *command):
    # Another program between git and the guard, whose arguments could be taken for git's.
    wrapper = "#!/bin/sh\nsh -c '.git/ask; exit' commit\n"
    scripts = {f".git/hooks/{name}": wrapper for name in ("pre-commit", "pre-merge-commit")}
    for path, script in (scripts | {".git/ask": ASK}).items():
        project.write({path: script})
        (project.root / path).chmod(0o755)
    project.git(*command, "-m", "Change")
    return (project.root / ".git/parents").read_text().split()


@pytest.mark.parametrize(
    "options, back",
    [
        (["-a"], 0),
        (["-a", "--amend"], 1),
        (["--amend"], 0),
        (["-a", "--amend", "--date=2020-01-01T00:00:00Z"], 0),
    ],
)
def test_only_an_amend_that_changes_files_answers_to_the_parent(
    probe_repo, monkeypatch, options, back
):
    need("ps")
    monkeypatch.setenv("GIT_AUTHOR_DATE", "2024-01-01T00:00:00Z")
    probe_repo.commit(WIDER)
    expected = probe_repo.git("rev-parse", f"HEAD~{back}")
    probe_repo.write(REWORDED)
    assert seen_by_the_hook(probe_repo, "commit", *options) == [expected]


@pytest.mark.parametrize("is_shallow", [False, True])
def test_an_amend_with_no_parent_in_the_clone(probe_repo, is_shallow):
    need("ps")
    head = probe_repo.git("rev-parse", "HEAD")
    probe_repo.write(REWORDED | {".git/shallow": f"{head}\n" if is_shallow else None})
    assert seen_by_the_hook(probe_repo, "commit", "-a", "--amend") == ([head] if is_shallow else [])


def test_a_clean_merge_has_both_parents(probe_repo):
    probe_repo.git("branch", "topic")
    theirs = probe_repo.commit(WIDER)
    probe_repo.git("checkout", "-q", "topic")
    ours = probe_repo.commit({"code.py": ""})
    assert seen_by_the_hook(probe_repo, "merge", "main") == [ours, theirs]
