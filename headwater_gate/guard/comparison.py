"""How gate.yml and the probes differ from the same files in earlier commits."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from headwater_gate.base.git import Repo
from headwater_gate.guard.changes import ChangeSet
from headwater_gate.guard.flips import example_flips
from headwater_gate.guard.published import GATE, RULES, is_rule, rule_name
from headwater_gate.guard.semantic_diff import Difference, gate_changes, probe_changes, rule_changes
from headwater_gate.guard.snapshot import Snapshot
from headwater_gate.guard.sources import changed_sources
from headwater_gate.probe_files.layout import RULE_PREFIX


class EarlierVersion(NamedTuple):
    """gate.yml, a probe or a rule as it was in an earlier commit."""

    version: int
    changes: list[Difference]
    """What has changed since then and affects grading."""
    example_flips: list[str]


class VersionedFile(NamedTuple):
    """gate.yml, a probe.yml or one rule of rules.yml, as it is now."""

    id: str
    """The probe's id, `rule:ID` or GATE."""
    path: str
    version: int
    earlier: list[EarlierVersion]
    """One for each parent in which the file exists and loads."""

    @property
    def name(self) -> str:
        if is_rule(self.id):
            return f"rule {rule_name(self.id)}"
        return "gate.yml" if self.id == GATE else f"probe {self.id}"

    @property
    def keys(self) -> tuple[str, ...]:
        """The keys that lead to it in its file."""
        return ("rules", rule_name(self.id)) if is_rule(self.id) else ()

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
    """The probes that differ from every parent, and RULES if rules.yml does."""

    @property
    def parents_with_gate(self) -> list[Snapshot]:
        """The parents that have a gate.yml. In the others, probes/ was not yet ours to guard."""
        return [parent for parent in self.parents if parent.gate_file]

    @cached_property
    def versioned_files(self) -> list[VersionedFile]:
        """gate.yml and each changed probe or rule, as far as they load."""
        files = []
        if self.new.gate and self.new.gate_file:
            files.append(self._versioned(GATE, self.new.gate_file, self.new.gate.version))
        for id in self.changed_ids:
            if loaded := self.new.probes.get(id):
                files.append(self._versioned(id, loaded.files.settings, loaded.probe.version))
        rules = self.new.rules if RULES in self.changed_ids else None
        for name, rule in (rules or {}).items():
            if all((parent.rules or {}).get(name) != rule for parent in self.parents):
                path = self.new.rules_source.path
                files.append(self._versioned(RULE_PREFIX + name, path, rule.version))
        return files

    @cached_property
    def deleted_rules(self) -> list[str]:
        """The rules that every parent has, and that are gone now."""
        if self.new.rules is None or not all(parent.gate_file for parent in self.parents):
            return []
        in_every_parent = set.intersection(*(set(parent.rules or ()) for parent in self.parents))
        return sorted(in_every_parent.difference(self.new.rules))

    def earlier_version(self, old: Snapshot, id: str) -> EarlierVersion | None:
        """Compare gate.yml, a probe or a rule with `old`. Return None if it did not load there."""
        if is_rule(id):
            return self._earlier_rule(old, rule_name(id))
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

    def _earlier_rule(self, old: Snapshot, name: str) -> EarlierVersion | None:
        if not (self.new.rules and old.rules and name in old.rules):
            return None
        before = old.rules[name]
        return EarlierVersion(before.version, rule_changes(before, self.new.rules[name]), [])

    def _earlier_probe(self, old: Snapshot, id: str) -> EarlierVersion | None:
        if id not in old.probes:
            return None
        before, now, gate = old.probes[id], self.new.probes[id], self.new.gate
        has_new_grader = bool(old.gate and gate and old.gate.grader != gate.grader)
        changes = probe_changes(before, now, gate, has_new_grader)
        flips = example_flips(before.probe.expect, now.probe)
        return EarlierVersion(before.probe.version, changes, flips)
