"""The parents that a hook sees for the commit under way, asked from inside real git commands."""

import sys

import pytest

from tests.support.shelves import REWORDED, WIDER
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
def test_only_an_amend_that_changes_files_answers_to_the_parent(shelf, monkeypatch, options, back):
    need("ps")
    monkeypatch.setenv("GIT_AUTHOR_DATE", "2024-01-01T00:00:00Z")
    shelf.commit(WIDER)
    expected = shelf.git("rev-parse", f"HEAD~{back}")
    shelf.write(REWORDED)
    assert seen_by_the_hook(shelf, "commit", *options) == [expected]


@pytest.mark.parametrize("is_shallow", [False, True])
def test_an_amend_with_no_parent_in_the_clone(shelf, is_shallow):
    need("ps")
    head = shelf.git("rev-parse", "HEAD")
    shelf.write(REWORDED | {".git/shallow": f"{head}\n" if is_shallow else None})
    assert seen_by_the_hook(shelf, "commit", "-a", "--amend") == ([head] if is_shallow else [])


def test_a_clean_merge_has_both_parents(shelf):
    shelf.git("branch", "topic")
    theirs = shelf.commit(WIDER)
    shelf.git("checkout", "-q", "topic")
    ours = shelf.commit({"code.py": ""})
    assert seen_by_the_hook(shelf, "merge", "main") == [ours, theirs]
