"""The guard's entry point, and the quick test that lets most commits skip it."""

import re
from contextlib import suppress

from headwater_gate.base.finding import Finding
from headwater_gate.base.git import PROBES_DIR, Repo, in_probes_dir
from headwater_gate.base.git_diff import ALLOW_PATHSPEC_MAGIC
from headwater_gate.guard.changes import ChangeSet, find_changes

_ADD_KEY = r"""(^|[ {,"'])add["']? *:"""
_YAML_WORD = r"""[^\s,:[\]{}"'\0]+"""
_LARGEST_SCANNED = 16 << 20


def check(repo: Repo, base: str | None = None, everything: bool = False) -> list[Finding]:
    """Return every problem in the staged changes, or in HEAD against `base`. Changes no file."""
    return check_changes(repo, find_changes(repo, base, everything))


def check_changes(repo: Repo, change_set: ChangeSet) -> list[Finding]:
    if not needs_checking(repo, change_set):
        return []
    # Most commits end above, and need not wait for pydantic and YAML to load.
    from headwater_gate.guard.requirements import find_problems

    return find_problems(repo, change_set)


def needs_checking(repo: Repo, change_set: ChangeSet) -> bool:
    """Return whether the changes could affect grading, without parsing any file."""
    if change_set.regrade:
        return True
    if all(any(map(in_probes_dir, paths)) for paths in change_set.changed_paths):
        return True
    return all(change_set.changed_paths) and _may_change_an_arm(repo, change_set)


def _may_change_an_arm(repo: Repo, change_set: ChangeSet) -> bool:
    """Return whether a changed file may be one that an arm's `add` copies.

    Every commit asks this, so for the index it searches gate.yml's text and starts no process.
    """
    if change_set.commit:
        gate = f":(icase,glob){PROBES_DIR}/gate.y*ml"
        search = ("grep", "-lE", _ADD_KEY, change_set.commit, "--", gate)
        return bool(repo.run(*search, ok=(0, 1), env=ALLOW_PATHSPEC_MAGIC))
    text = _gate_text(repo)
    if not re.search(_ADD_KEY, text):
        return False
    mentioned = _file_names_in(repo, text)
    changed = frozenset().union(*change_set.changed_paths)
    return any(mentioned.intersection(re.split(r"[/\s]", path)) for path in changed)


def _file_names_in(repo: Repo, text: str) -> set[str]:
    """Return the last part of each word, and of its target if the word names a symbolic link."""
    names = set()
    for word in set(re.findall(_YAML_WORD, text)):
        path = word.rstrip("/")
        names.add(path.rpartition("/")[2])
        with suppress(OSError, RuntimeError):  # A word may be too long for a path, or a loop.
            if (repo.root / path).is_symlink():
                names.update((repo.root / path).resolve().name.split())
    return names


def _gate_text(repo: Repo) -> str:
    for path in (repo.root / PROBES_DIR).glob("[gG][aA][tT][eE].*"):
        if path.suffix.lower() in (".yml", ".yaml") and path.is_file():
            with path.open(encoding="utf-8", errors="replace") as file:
                return file.read(_LARGEST_SCANNED)
    return ""
