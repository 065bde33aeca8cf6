"""Read files from git and write them to folders, as exact bytes and modes and with no patch."""

import os
import stat
import subprocess
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from headwater_gate.agents.instructions import find_instructions, is_private
from headwater_gate.base.errors import CannotJudge
from headwater_gate.base.files import remove_tree
from headwater_gate.base.git import (
    EXECUTABLE,
    REGULAR,
    SUBMODULE,
    SYMLINK,
    Entry,
    Repo,
    in_probes_dir,
)
from headwater_gate.base.patterns import matcher
from headwater_gate.models.probe import ProbeSettings
from headwater_gate.workspace.conversions import converted_files


class File(NamedTuple):
    content: bytes
    """For a link, its target."""
    mode: str = REGULAR


Change = Mapping[str, File | None]
"""The new content of each changed path. None means that the file is deleted."""


def excluded_paths_check(
    repo: Repo, corpus: tuple[str, ...], *commits: str | None
) -> Callable[[str], bool]:
    """Return a check for the paths that are left out of starting commits, fixes and hidden tests.

    They are the probes, private files, and the instruction files of any of these commits.
    """
    listed = matcher(corpus)
    found: set[str] = set()
    for commit in filter(None, commits):
        found |= _instruction_files(repo, repo.require_commit(commit), corpus)
    return lambda path: in_probes_dir(path) or path in found or is_private(path) or listed(path)


@lru_cache(maxsize=256)
def _instruction_files(repo: Repo, commit: str, corpus: tuple[str, ...]) -> frozenset[str]:
    entries = {path: e for path, e in repo.entries(commit).items() if e.mode != SUBMODULE}

    def read(paths: Iterable[str]) -> dict[str, File]:
        return read_entries(repo, {path: entries[path] for path in paths})

    return frozenset(find_instructions(entries, read, corpus).own)


def read_entries(repo: Repo, entries: Mapping[str, Entry]) -> dict[str, File]:
    files = {path: entry for path, entry in entries.items() if entry.mode != SUBMODULE}
    blobs = repo.blobs(entry.oid for entry in files.values())
    return {path: File(blobs[entry.oid], entry.mode) for path, entry in files.items()}


def read_checked_out(repo: Repo, commit: str, entries: Mapping[str, Entry]) -> dict[str, File]:
    """Read entries as a checkout has them, after any conversion by git. `commit` is a hash."""
    files = read_entries(repo, entries)
    converted = converted_files(repo, commit)
    for path in converted.keys() & files.keys():
        files[path] = files[path]._replace(content=converted[path])
    return files


def read_file(path: Path) -> File | None:
    """Read a file or a link, without following it. Return None for what git could not store."""
    try:
        mode = path.lstat().st_mode
    except (FileNotFoundError, NotADirectoryError):
        return None
    if stat.S_ISLNK(mode):
        return File(os.fsencode(os.readlink(path)), SYMLINK)  # noqa: PTH115 (Path would tidy it)
    if not stat.S_ISREG(mode):
        return None
    if not mode & stat.S_IRUSR:
        path.chmod(mode | stat.S_IRUSR)
    return File(path.read_bytes(), EXECUTABLE if mode & stat.S_IXUSR else REGULAR)


def write_starting_commit(
    repo: Repo, commit: str, corpus: tuple[str, ...], folder: Path
) -> set[str]:
    """Write a commit's files, except instruction files and probes, and return their paths."""
    is_excluded = excluded_paths_check(repo, corpus, commit)
    entries = {path: entry for path, entry in repo.entries(commit).items() if not is_excluded(path)}
    folder.mkdir(parents=True, exist_ok=True)
    files = read_checked_out(repo, repo.require_commit(commit), entries)
    write_files(files, folder)
    return set(files)


def split_change(
    repo: Repo, probe: ProbeSettings, corpus: tuple[str, ...]
) -> tuple[Change, Change]:
    """Return the real fix and the hidden tests of a `patched` probe."""
    before = repo.entries(repo.require_commit(str(probe.base)))
    fixed = repo.require_commit(str(probe.reference))
    after = repo.entries(fixed)
    is_excluded = excluded_paths_check(repo, corpus, probe.base, probe.reference)
    differing = {path for path in before | after if before.get(path) != after.get(path)}

    def change(paths: set[str]) -> Change:
        kept = sorted(path for path in paths if not is_excluded(path))
        entries = {path: after[path] for path in kept if path in after}
        files = read_checked_out(repo, fixed, entries)
        return {path: files.get(path) for path in kept}

    return change(differing - set(probe.hidden)), change(set(probe.hidden))


def write_files(change: Change, root: Path) -> None:
    """Apply a change to a folder. What is in the way is removed, and no link is followed."""
    for path, file in change.items():
        if file is None and not _is_behind_link(root, path):
            _clear(root / path)
    real_folders = {Path()}
    for path, file in change.items():
        if file is None:
            continue
        if {"..", ".git", "/"} & set(Path(path.lower()).parts):
            raise CannotJudge(f"the path {path!r} leads out of the tree")
        for parent in reversed(Path(path).parents):
            if parent not in real_folders:
                _make_real_folder(root / parent)
                real_folders.add(parent)
        _write(root / path, file)
        real_folders.discard(Path(path))


def _is_behind_link(root: Path, path: str) -> bool:
    return any((root / parent).is_symlink() for parent in Path(path).parents)


def _make_real_folder(folder: Path) -> None:
    if folder.is_symlink() or not folder.is_dir():
        folder.unlink(missing_ok=True)
        folder.mkdir()


def _clear(target: Path) -> None:
    if target.is_dir() and not target.is_symlink():
        remove_tree(target)
    elif os.path.lexists(target):
        target.unlink()


def _write(target: Path, file: File) -> None:
    _clear(target)
    if file.mode == SYMLINK:
        target.symlink_to(os.fsdecode(file.content))
    else:
        target.write_bytes(file.content)
        target.chmod(0o755 if file.mode == EXECUTABLE else 0o644)


def copy_tree(source: Path, target: Path) -> None:
    """Copy a folder to a new place. `cp` is faster than shutil, and does not hold the GIL."""
    done = subprocess.run(["cp", "-RP", source, target], capture_output=True)
    if done.returncode:
        raise OSError(done.stderr.decode(errors="replace").splitlines()[0])
