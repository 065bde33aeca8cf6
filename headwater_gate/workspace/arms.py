"""What each arm lays over a start tree."""

import hashlib
import stat
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from headwater_gate.agents.instructions import is_private
from headwater_gate.base.errors import BadInput
from headwater_gate.base.git import EXECUTABLE, PROBES_DIR, REGULAR, Repo, in_probes_dir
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
from headwater_gate.workspace.trees import Change, File


@dataclass(frozen=True)
class ArmFiles:
    corpus: InstructionFiles = field(default_factory=InstructionFiles)
    settings: Arm = field(default_factory=Arm)
    added: Mapping[str, File] = field(default_factory=dict)

    def files(self) -> dict[str, File]:
        """The arm's instruction files, after its own changes. Everything else builds on this."""
        removed = matcher(self.settings.remove)
        kept = {path: file for path, file in self.corpus.files.items() if not removed(path)}
        return {**kept, **self.added}

    def over(self, start: FileSource, kept: Collection[str]) -> Change:
        """What the arm changes in one starting commit, of which every arm has the paths `kept`."""
        removed = matcher(self.settings.remove)
        in_scope = {*self.corpus.over(kept), *self.added}
        written = {path: file for path, file in self.files().items() if path in in_scope}
        linked = linked_documents(self.corpus, written, start, kept)
        documents = {path: file for path, file in linked.items() if not removed(path)}
        return {**dict.fromkeys(filter(removed, kept)), **documents, **written}

    def planned(self, written: Iterable[Change] = ()) -> PlannedArm:
        """`laid` is what `over` gave for each of the plan's probes."""
        files = self.files()
        linked = {
            path: _digest(file)
            for change in written
            for path, file in sorted(change.items())
            if file and path not in files
        }
        digests = {path: _digest(file) for path, file in sorted(files.items())}
        return PlannedArm(settings=self.settings, files=digests, linked=linked)


def _digest(file: File) -> str:
    return hashlib.sha256(file.mode.encode() + file.content).hexdigest()[:16]


def read_arm_files(
    repo: Repo, gate: GateConfig, names: Collection[str], base: str | None
) -> dict[str, ArmFiles]:
    """Each arm from its own files: `baseline` from the commit, others from the working tree."""
    today = working_source(repo)

    def read_arm(name: str) -> ArmFiles:
        if name == ABSENT:
            return ArmFiles()
        if name != BASELINE:
            arm = gate.arms.get(name, Arm())
            added = _added_files(repo, name, arm)
            # An added file can import documents that the file it replaces does not.
            return ArmFiles(
                read_instruction_files(today.with_files(added), gate.corpus), arm, added
            )
        if not base:
            raise BadInput(
                "the arm `baseline` needs a commit", "add `--base origin/main`, or alike"
            )
        return ArmFiles(read_instruction_files(commit_source(repo, base), gate.corpus))

    return {name: read_arm(name) for name in names}


def _added_files(repo: Repo, name: str, arm: Arm) -> dict[str, File]:
    assert isinstance(arm.add, dict)
    files = {}
    for target, source in arm.add.items():
        origin = (repo.root / source).resolve()
        found = sorted(path for path in (origin, *origin.rglob("*")) if path.is_file())
        if (
            not found
            or in_probes_dir(f"{target}/")
            or not all(_may_add(repo, path) for path in found)
        ):
            raise BadInput(
                f"the arm `{name}` cannot add {source} as {target}",
                "name a file or folder of this repository; neither it nor its place may hold the "
                "shelf or .git",
                file=GATE_FILE,
            )
        for path in found:
            place = target if path == origin else f"{target}/{path.relative_to(origin).as_posix()}"
            mode = EXECUTABLE if path.stat().st_mode & stat.S_IXUSR else REGULAR
            files[place] = File(path.read_bytes(), mode)
    return {place: file for place, file in files.items() if not is_private(place)}


def _may_add(repo: Repo, path: Path) -> bool:
    """The shelf and the history hold the answers."""
    real, root = path.resolve(), repo.root.resolve()
    answers = (root / PROBES_DIR, root / ".git")
    return real.is_relative_to(root) and not any(map(real.is_relative_to, answers))
