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
    """Each at the starting commit's version if it has one, else at the arm's own.

    A later version could describe the real fix. `start` is the whole starting commit, `kept` the
    paths that every arm has from it, and `laid` the arm's instruction files.
    """
    own = instructions.source

    def is_ordinary(path: str) -> bool:
        is_instruction = path in instructions.members or path in arm_files
        return path in own.paths and not (is_instruction or in_probes_dir(path) or is_private(path))

    # The starting commit loaded these as instructions. In this arm they are plain documents.
    found = start.read(p for p in start.paths if p not in kept and is_ordinary(p))
    pending = {path: file for path, file in arm_files.items() if file}
    while pending:
        named = {target for path, file in pending.items() for target in _targets(path, file, own)}
        lacking = (p for p in named if p not in start.paths and p not in found and is_ordinary(p))
        pending = _read_through_links(own, [p for p in lacking if not shipped_in(p, own.paths)])
        found |= pending
    return found


def _targets(path: str, file: File, source: FileSource) -> set[str]:
    if file.mode == SYMLINK or not (is_document(path) or may_import(path)):
        return set()
    text = file.content.decode(errors="replace")
    imported = {target for _, target in imports_in(path, text) if is_data(target)}
    return documents_named_in(path, text, source.paths) | imported


def _read_through_links(source: FileSource, paths: list[str]) -> dict[str, File]:
    """A symbolic link becomes a copy of the document behind it, which the start may lack too."""
    files = source.read(sorted(paths))
    for path, file in files.items():
        target = link_target(path, file) if file.mode == SYMLINK else ""
        if target in source.paths and is_document(target) and not in_probes_dir(target):
            files[path] = source.read([target]).get(target, file)
    return {path: file for path, file in files.items() if file.mode != SYMLINK}
