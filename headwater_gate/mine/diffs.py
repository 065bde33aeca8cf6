"""Compare many pairs of commits at once."""

from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor

from headwater_gate.base.git import SUBMODULE, Repo, nul_fields
from headwater_gate.mine.history import MergedChange

_MOST_PROCESSES = 4
_FEWEST_PAIRS_PER_PROCESS = 500

Blobs = dict[str, tuple[str | None, str | None]]
"""Each changed path, with its object before and after."""


def changed_blobs(repo: Repo, pairs: Sequence[tuple[str, str]]) -> list[Blobs]:
    """List what differs between each base and merge. Submodules are left out."""
    changes: list[Blobs] = []
    fields = iter(_diff_trees(repo, pairs, "--raw", "--no-abbrev"))
    for field in fields:
        if not field.startswith(":"):
            changes.append({})
            continue
        old_mode, new_mode, old, new, _ = field[1:].split()
        path = next(fields)
        if SUBMODULE not in (old_mode, new_mode):
            changes[-1][path] = (old if int(old_mode) else None, new if int(new_mode) else None)
    return changes


def adding_rust_tests(repo: Repo, changes: Collection[MergedChange]) -> set[str]:
    """Return the merges that add or remove a test inside a Rust file."""
    pairs = [(change.base, change.merge) for change in changes]
    search = ("--raw", "--pickaxe-regex", r"-S#\[([a-z_]+::)?test", "--", "*.rs")
    found, merge = set(), ""
    fields = iter(_diff_trees(repo, pairs, *search))
    for field in fields:
        if field.startswith(":"):
            found.add(merge)
            next(fields)
        else:
            merge = field
    return found


def _diff_trees(repo: Repo, pairs: Sequence[tuple[str, str]], *options: str) -> list[str]:
    """Run `git diff-tree` in a few processes, since it is the slowest step of a dry run."""
    lines = [f"{merge} {base}\n".encode() for base, merge in pairs]
    size = max(_FEWEST_PAIRS_PER_PROCESS, len(lines) // _MOST_PROCESSES + 1)
    shares = [b"".join(lines[at : at + size]) for at in range(0, len(lines), size)]
    arguments = ("diff-tree", "--stdin", "--always", "-r", "-z", "--no-renames", *options)
    with ThreadPoolExecutor(_MOST_PROCESSES) as pool:
        return nul_fields(b"".join(pool.map(lambda part: repo.run(*arguments, stdin=part), shares)))
