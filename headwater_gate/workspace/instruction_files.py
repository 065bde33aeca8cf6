"""The instruction files of the working tree or of a commit, ready to add to an older commit."""

import os
import posixpath
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from headwater_gate.agents.instructions import Instructions, find_instructions, is_private
from headwater_gate.agents.registry import INSTRUCTION_NAMES
from headwater_gate.base.errors import BadInput
from headwater_gate.base.git import SUBMODULE, SYMLINK, Entry, Repo, in_probes_dir
from headwater_gate.base.paths import folders_of, join
from headwater_gate.workspace.trees import File, read_entries, read_file

_DEEPEST_LINK = 8


@dataclass(frozen=True)
class FileSource:
    """The files of the working tree or of a commit, read when asked for."""

    paths: Collection[str]
    read: Callable[[Iterable[str]], dict[str, File]]

    def instructions(self, patterns: tuple[str, ...]) -> Instructions:
        return find_instructions(self.paths, self.read, patterns)

    def with_files(self, files: Mapping[str, File]) -> "FileSource":
        def read(paths: Iterable[str]) -> dict[str, File]:
            wanted = list(paths)
            given = {path: files[path] for path in wanted if path in files}
            return self.read(path for path in wanted if path not in files) | given

        return FileSource({*self.paths, *files}, read)


def working_source(repo: Repo) -> FileSource:
    def read(paths: Iterable[str]) -> dict[str, File]:
        return {path: file for path in paths if (file := read_file(repo.root / path))}

    return FileSource(set(repo.working_paths()), read)


def commit_source(repo: Repo, commit: str) -> FileSource:
    return entries_source(repo, repo.entries(commit))


def entries_source(repo: Repo, listed: Mapping[str, Entry]) -> FileSource:
    entries = {path: entry for path, entry in listed.items() if entry.mode != SUBMODULE}
    return FileSource(entries, lambda paths: read_entries(repo, {p: entries[p] for p in paths}))


def link_target(path: str, link: File) -> str:
    return join(posixpath.dirname(path), os.fsdecode(link.content))


@dataclass(frozen=True)
class InstructionFiles:
    """The instruction files of one tree, with their content."""

    files: dict[str, File] = field(default_factory=dict)
    scopes: dict[str, str] = field(default_factory=dict)
    """For each nested instruction file, the folder of code that it applies to."""
    members: Collection[str] = ()
    """The instruction files by their paths in `source`, before links became copies."""
    source: FileSource = FileSource((), lambda paths: {})

    def over(self, start_paths: Iterable[str]) -> dict[str, File]:
        """Return the files for one starting commit, less nested ones whose code it lacks."""
        folders = folders_of(start_paths) if self.scopes else set()
        return {
            path: file
            for path, file in self.files.items()
            if path not in self.scopes or self.scopes[path] in folders
        }


def read_instruction_files(source: FileSource, patterns: tuple[str, ...]) -> InstructionFiles:
    """Read the instruction files of a tree. `patterns` is `corpus` in gate.yml."""
    found = source.instructions(patterns)
    members = found.own | found.shared
    files: dict[str, File] = {}
    for path, file in source.read(sorted(members)).items():
        files |= _without_outward_links(source, members, path, path, file, _DEEPEST_LINK)
    code = folders_of(path for path in source.paths if path not in members)
    scopes = {path: scope for path in files if (scope := _scope(path)) in code}
    shareable = {path: file for path, file in files.items() if not is_private(path)}
    return InstructionFiles(shareable, scopes, members, source)


def _without_outward_links(
    source: FileSource, members: set[str], name: str, path: str, file: File, depth: int
) -> dict[str, File]:
    """Return the file under `name`, or copies of its targets if it links to other kinds of file.

    An older commit may lack those targets. A link between instruction files stays a link.
    """
    if file.mode != SYMLINK:
        return {name: file}
    target = link_target(path, file)
    if target.startswith(("/", "../")) or in_probes_dir(f"{target}/") or not depth:
        raise BadInput(
            "this instruction file links out of the repository, into probes/ or in a circle",
            "replace the link with the file, or leave it out with a `!` pattern in `corpus`",
            file=name,
        )
    behind = [other for other in source.paths if other == target or other.startswith(f"{target}/")]
    behind = [other for other in behind if not is_private(other)]
    if name == path and members.issuperset(behind):
        return {name: file}
    copies: dict[str, File] = {}
    for other, found in source.read(behind).items():
        copy = name + other.removeprefix(target)
        copies |= _without_outward_links(source, members, copy, other, found, depth - 1)
    return copies


def _scope(path: str) -> str:
    """Return the folder that a nested instruction file applies to, or "" for any other file.

    That is `web` for web/AGENTS.md, and also for a file in a CLI's dot folder inside web/.
    """
    *folders, name = PurePosixPath(path).parts
    for index, folder in enumerate(folders):
        if folder.startswith("."):
            return "/".join(folders[:index])
    return "/".join(folders) if name in INSTRUCTION_NAMES else ""
