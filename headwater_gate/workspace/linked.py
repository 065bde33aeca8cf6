"""The documents that an arm needs beside its instruction files, so that their links work."""

from collections.abc import Collection

from headwater_gate.agents.documents import documents_named_in, is_data, is_document, shipped_in
from headwater_gate.agents.imports import imports_in
from headwater_gate.agents.instructions import is_private, may_import
from headwater_gate.base.git import SYMLINK, in_probes_dir
from headwater_gate.workspace.instruction_files import FileSource, InstructionFiles, link_target
from headwater_gate.workspace.trees import Change, File


def linked_documents(
    instructions: InstructionFiles, arm_files: Change, start: FileSource, kept: Collection[str]
) -> dict[str, File]:
    """Return the documents to add to a starting commit, so that an arm's links lead somewhere.

    A document is the starting commit's version if there is one, because a later version could
    describe the real fix. Otherwise it is the arm's own version. `start` is the whole starting
    commit, and `kept` the paths that every arm has from it.
    """
    arm_source = instructions.source

    def is_ordinary(path: str) -> bool:
        is_instruction_file = path in instructions.members or path in arm_files
        return path in arm_source.paths and not is_instruction_file and _may_share(path)

    def is_missing(path: str) -> bool:
        if path in start.paths or path in found:
            return False
        return is_ordinary(path) and not shipped_in(path, arm_source.paths)

    # The starting commit loaded these as instructions. In this arm they are plain documents.
    found = start.read(path for path in start.paths if path not in kept and is_ordinary(path))
    pending = {path: file for path, file in arm_files.items() if file}
    while pending:
        targets: set[str] = set()
        for path, file in pending.items():
            targets |= _targets(path, file, arm_source)
        pending = _read_through_links(arm_source, sorted(filter(is_missing, targets)))
        found |= pending
    return found


def _may_share(path: str) -> bool:
    return not in_probes_dir(path) and not is_private(path)


def _targets(path: str, file: File, source: FileSource) -> set[str]:
    """Return the documents that a file names, and the data files that it imports."""
    if file.mode == SYMLINK or not (is_document(path) or may_import(path)):
        return set()
    text = file.content.decode(errors="replace")
    imported = {target for _, target in imports_in(path, text) if is_data(target)}
    return documents_named_in(path, text, source.paths) | imported


def _read_through_links(source: FileSource, paths: list[str]) -> dict[str, File]:
    """Read files, and put a copy of its document in the place of each symbolic link.

    The starting commit may lack the link's target too.
    """
    files = source.read(paths)
    for path, file in files.items():
        if file.mode != SYMLINK:
            continue
        target = link_target(path, file)
        if target in source.paths and is_document(target) and _may_share(target):
            files[path] = source.read([target]).get(target, file)
    return {path: file for path, file in files.items() if file.mode != SYMLINK}
