"""How gate.yml and the probes differ from the same files in earlier commits."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from headwater_gate.base.git import Repo
from headwater_gate.guard.changes import ChangeSet
from headwater_gate.guard.flips import example_flips
from headwater_gate.guard.published import GATE
from headwater_gate.guard.semantic_diff import Difference, gate_changes, probe_changes
from headwater_gate.guard.snapshot import Snapshot
from headwater_gate.guard.sources import changed_sources


class EarlierVersion(NamedTuple):
    """gate.yml or a probe as it was in an earlier commit."""

    version: int
    changes: list[Difference]
    """What has changed since then and affects grading."""
    example_flips: list[str]


class VersionedFile(NamedTuple):
    """gate.yml or a probe.yml as it is now."""

    id: str
    """The probe's id, or GATE."""
    path: str
    version: int
    earlier: list[EarlierVersion]
    """One for each parent in which the file exists and loads."""

    @property
    def name(self) -> str:
        return "gate.yml" if self.id == GATE else f"probe {self.id}"

    @property
    def affects_grading(self) -> bool:
        """Whether it grades differently from every parent. A new file does not."""
        return bool(self.earlier) and all(old.changes for old in self.earlier)

    @property
    def has_new_version(self) -> bool:
        return all(self.version > old.version for old in self.earlier)


@dataclass
class SnapshotComparison:
    repo: Repo
    change_set: ChangeSet
    new: Snapshot
    parents: list[Snapshot]
    changed_ids: list[str]

    @property
    def parents_with_gate(self) -> list[Snapshot]:
        """The parents that have a gate.yml. In the others, probes/ was not yet ours to guard."""
        return [parent for parent in self.parents if parent.gate_file]

    @cached_property
    def versioned_files(self) -> list[VersionedFile]:
        """gate.yml and each changed probe, as far as they load."""
        files = []
        if self.new.gate and self.new.gate_file:
            files.append(self._versioned(GATE, self.new.gate_file, self.new.gate.version))
        for id in self.changed_ids:
            if loaded := self.new.probes.get(id):
                files.append(self._versioned(id, loaded.files.settings, loaded.probe.version))
        return files

    def earlier_version(self, old: Snapshot, id: str) -> EarlierVersion | None:
        """Compare gate.yml or a probe with `old`. Return None if it did not load there."""
        return self._earlier_gate(old) if id == GATE else self._earlier_probe(old, id)

    def changed_arm_sources(self, old: Snapshot) -> dict[str, str]:
        """Map each changed file that an arm copies to that arm's name. New arms are left out."""
        gate = self.new.gate
        if not (gate and old.gate and old.commit):
            return {}
        arm_by_path = {}
        for name in sorted(gate.arms.keys() & old.gate.arms):
            arm = gate.arms[name]
            for path in changed_sources(self.repo, gate, arm, old.commit, self.change_set.commit):
                arm_by_path[path] = name
        return arm_by_path

    def _versioned(self, id: str, path: str, version: int) -> VersionedFile:
        earlier = [self.earlier_version(parent, id) for parent in self.parents_with_gate]
        return VersionedFile(id, path, version, [old for old in earlier if old])

    def _earlier_gate(self, old: Snapshot) -> EarlierVersion | None:
        if not (old.gate and self.new.gate):
            return None
        changes = gate_changes(old.gate, self.new.gate)
        for path, arm in self.changed_arm_sources(old).items():
            changes.append(Difference(("arms", arm, "add"), f"its source {path} changed"))
        return EarlierVersion(old.gate.version, changes, [])

    def _earlier_probe(self, old: Snapshot, id: str) -> EarlierVersion | None:
        if id not in old.probes:
            return None
        before, now, gate = old.probes[id], self.new.probes[id], self.new.gate
        has_new_grader = bool(old.gate and gate and old.gate.grader != gate.grader)
        changes = probe_changes(before, now, gate, has_new_grader)
        flips = example_flips(before.probe.expect, now.probe)
        return EarlierVersion(before.probe.version, changes, flips)
