"""The guard: no change of meaning on the shelf without a higher version."""

import re

from headwater_gate.base.finding import Finding
from headwater_gate.base.git import PROBES_DIR, Repo, in_probes_dir
from headwater_gate.guard.changes import ChangeSet, find_changes

_ADD_KEY = r"""(^|[ {,"'])add["']? *:"""
_LARGEST_SCANNED = 16 << 20


def check(repo: Repo, base: str | None = None, everything: bool = False) -> list[Finding]:
    """Every problem of the index against HEAD, or of HEAD against `base`. Changes no file."""
    return check_changes(repo, find_changes(repo, base, everything))


def needs_checking(repo: Repo, change_set: ChangeSet) -> bool:
    if change_set.regrade or all(
        any(map(in_probes_dir, paths)) for paths in change_set.changed_paths
    ):
        return True
    return all(change_set.changed_paths) and _may_change_an_arm(repo, change_set)


def check_changes(repo: Repo, change_set: ChangeSet) -> list[Finding]:
    if not needs_checking(repo, change_set):
        return []
    # Most commits end above, and need not wait for pydantic and YAML to load.
    from headwater_gate.guard.requirements import find_problems

    return find_problems(repo, change_set)


def _may_change_an_arm(repo: Repo, change_set: ChangeSet) -> bool:
    """Whether a changed file may be the source of an arm's `add`.

    Every commit asks this, so for the index it searches gate.yml's text and starts no process.
    """
    if change_set.commit:
        search = (
            "grep",
            "-lE",
            _ADD_KEY,
            change_set.commit,
            "--",
            f":(icase,glob){PROBES_DIR}/gate.y*ml",
        )
        return bool(repo.run(*search, ok=(0, 1), env={"GIT_LITERAL_PATHSPECS": "0"}))
    text = _gate_text(repo)
    if not re.search(_ADD_KEY, text):
        return False
    words = re.findall(r"""[^\s,:[\]{}"']+""", text)
    names = {word.rstrip("/").rpartition("/")[2] for word in words}
    changed = frozenset().union(*change_set.changed_paths)
    return any(not names.isdisjoint(re.split(r"[/\s]", path)) for path in changed)


def _gate_text(repo: Repo) -> str:
    for path in (repo.root / PROBES_DIR).glob("[gG][aA][tT][eE].*"):
        if path.suffix.lower() in (".yml", ".yaml") and path.is_file():
            with path.open(encoding="utf-8", errors="replace") as file:
                return file.read(_LARGEST_SCANNED)
    return ""
