"""The files that each arm adds to a starting commit, or removes from it."""

import hashlib
import stat
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from headwater_gate.agents.documents import is_document
from headwater_gate.agents.instructions import is_private
from headwater_gate.base.errors import BadInput
from headwater_gate.base.git import EXECUTABLE, PROBES_DIR, REGULAR, SYMLINK, Repo, in_probes_dir
from headwater_gate.base.markdown import is_markdown
from headwater_gate.base.patterns import matcher
from headwater_gate.models.config import ABSENT, BASELINE, Arm, GateConfig
from headwater_gate.models.trial import PlannedArm
from headwater_gate.probe_files.layout import GATE_FILE
from headwater_gate.workspace.instruction_files import (
    FileSource,
    InstructionFiles,
    commit_source,
    read_instruction_files,
    working_source,
)
from headwater_gate.workspace.linked import linked_documents
from headwater_gate.workspace.remove_sections import files_without_sections
from headwater_gate.workspace.trees import Change, File


@dataclass(frozen=True)
class ArmFiles:
    """One arm's instruction files, with the changes that gate.yml makes to them."""

    instructions: InstructionFiles = field(default_factory=InstructionFiles)
    settings: Arm = field(default_factory=Arm)
    added: Mapping[str, File] = field(default_factory=dict)

    def files(self) -> dict[str, File]:
        """Return the arm's instruction files, after the changes that gate.yml lists."""
        removed = matcher(self.settings.remove)
        kept = {path: file for path, file in self.instructions.files.items() if not removed(path)}
        return {**kept, **self.added}

    def texts(self) -> dict[str, str]:
        """Return the text of each file that holds prose. Settings, which may hold keys, do not."""
        texts = {}
        for path, file in sorted(self.files().items()):
            if file.mode != SYMLINK and (is_document(path) or is_markdown(path)):
                texts[path] = file.content.decode(errors="replace")
        return texts

    def over(self, start: FileSource, kept: Collection[str]) -> Change:
        """Return what the arm changes in one starting commit.

        `kept` holds the paths that every arm has from that commit.
        """
        removed = matcher(self.settings.remove)
        in_scope = {*self.instructions.over(kept), *self.added}
        written = {path: file for path, file in self.files().items() if path in in_scope}
        linked = linked_documents(self.instructions, written, start, kept)
        documents = {path: file for path, file in linked.items() if not removed(path)}
        return {**dict.fromkeys(filter(removed, kept)), **documents, **written}

    def planned(self, changes: Iterable[Change] = ()) -> PlannedArm:
        """Describe the arm for the plan. `changes` is what `over` gave for each probe."""
        files = self.files()
        linked = {}
        for change in changes:
            for path, file in sorted(change.items()):
                if file and path not in files:
                    linked[path] = _digest(file)
        digests = {path: _digest(file) for path, file in sorted(files.items())}
        return PlannedArm(settings=self.settings, files=digests, linked=linked)


def _digest(file: File) -> str:
    return hashlib.sha256(file.mode.encode() + file.content).hexdigest()[:16]


def read_arm_files(
    repo: Repo, gate: GateConfig, names: Collection[str], base: str | None
) -> dict[str, ArmFiles]:
    """Read each arm's files: `baseline` from the base commit, others from the working tree."""
    today = working_source(repo)

    def read_arm(name: str) -> ArmFiles:
        if name == ABSENT:
            return ArmFiles()
        if name != BASELINE:
            return _variant(repo, today, gate, name)
        if not base:
            raise BadInput(
                "the arm `baseline` needs a commit",
                "name one with `--base`, such as `--base origin/main`",
            )
        return ArmFiles(read_instruction_files(commit_source(repo, base), gate.corpus))

    return {name: read_arm(name) for name in names}


def _variant(repo: Repo, today: FileSource, gate: GateConfig, name: str) -> ArmFiles:
    """Read an arm that starts from the working tree, with the changes that gate.yml lists."""
    arm = gate.arms.get(name, Arm())
    added = _added_files(repo, name, arm)
    # An added file can import documents that the file it replaces does not.
    source = today.with_files(added)
    whole = ArmFiles(read_instruction_files(source, gate.corpus), arm, added)
    if not arm.remove_sections:
        return whole
    try:
        shortened = files_without_sections(source, whole.files(), arm.remove_sections)
    except BadInput as error:
        cause = f"the arm `{name}` cannot remove a section: {error.cause}"
        raise BadInput(cause, error.fix, code=error.code, file=GATE_FILE) from None
    # The files are found again, since a section takes its imports with it.
    instructions = read_instruction_files(source.with_files(shortened), gate.corpus)
    return ArmFiles(instructions, arm, {path: shortened.get(path, added[path]) for path in added})


def _added_files(repo: Repo, name: str, arm: Arm) -> dict[str, File]:
    """Read the files that an arm's `add` names, each by the path that it gets."""
    assert isinstance(arm.add, dict)
    files = {}
    for target, source in arm.add.items():
        origin = (repo.root / source).resolve()
        found = sorted(path for path in (origin, *origin.rglob("*")) if path.is_file())
        is_allowed = not in_probes_dir(f"{target}/") and all(_may_add(repo, path) for path in found)
        if not found or not is_allowed:
            raise BadInput(
                f"the arm `{name}` cannot add {source} as {target}",
                "name a file or folder that exists in this repository, outside probes/ and .git, "
                "and add it outside probes/",
                file=GATE_FILE,
            )
        for path in found:
            place = target if path == origin else f"{target}/{path.relative_to(origin).as_posix()}"
            mode = EXECUTABLE if path.stat().st_mode & stat.S_IXUSR else REGULAR
            files[place] = File(path.read_bytes(), mode)
    return {place: file for place, file in files.items() if not is_private(place)}


def _may_add(repo: Repo, path: Path) -> bool:
    """Say whether an arm may copy this file. The probes and the history hold the real fixes."""
    real, root = path.resolve(), repo.root.resolve()
    forbidden = (root / PROBES_DIR, root / ".git")
    return real.is_relative_to(root) and not any(map(real.is_relative_to, forbidden))
