"""The requirement that one change does not edit both the instructions and how they are tested."""

import shlex
from collections.abc import Iterator

from headwater_gate.base.finding import Finding
from headwater_gate.base.git import PROBES_DIR, in_probes_dir
from headwater_gate.grade.verdicts import abbreviate
from headwater_gate.guard.changes import MIXED, ChangeSet
from headwater_gate.guard.comparison import SnapshotComparison
from headwater_gate.guard.published import is_rule
from headwater_gate.guard.tiers import narrowed_tiers
from headwater_gate.probe_files.layout import by_folder


def mixed_with_instructions(comparison: SnapshotComparison) -> Iterator[Finding]:
    test_changes = []
    if changed := [file for file in comparison.versioned_files if file.affects_grading]:
        names = [file.name if is_rule(file.id) else file.path for file in changed]
        test_changes.append(abbreviate(names))
    if deleted := comparison.deleted_rules:
        test_changes.append(f"rule {abbreviate(deleted)} was deleted")
    if tiers := _narrowed_tiers(comparison):
        test_changes.append(f"tier {abbreviate(tiers)} runs fewer probes")
    if not test_changes:
        return
    instruction_files = _changed_instruction_files(comparison)
    if not instruction_files:
        return
    message = (
        f"this changes both the instruction files ({abbreviate(instruction_files)}) "
        f"and how they are tested ({'; '.join(test_changes)})"
    )
    fix = _how_to_split(comparison.change_set, instruction_files)
    yield Finding(MIXED, instruction_files[0], 1, message, fix)


def _how_to_split(change_set: ChangeSet, instruction_files: list[str]) -> str:
    if change_set.commit:
        return "split it into two pull requests"
    pathspecs = shlex.join(f":/{path}" for path in instruction_files)
    unstage = f"git restore --staged --source {change_set.parents[0][:12]} -- {pathspecs}"
    return f"make two commits. Unstage the instruction files with `{unstage}`, and commit the rest"


def _narrowed_tiers(comparison: SnapshotComparison) -> list[str]:
    """Return the tiers that run fewer probes than in every parent. That alone needs no bump."""
    gate = comparison.new.gate
    narrowed_by_parent = []
    for parent in comparison.parents:
        if not (gate and parent.gate and parent.commit) or parent.gate.tiers == gate.tiers:
            return []
        ids = by_folder(comparison.repo.entries(parent.commit, f"{PROBES_DIR}/"))
        narrowed_by_parent.append(set(narrowed_tiers(parent.gate, gate, ids)))
    return sorted(set.intersection(*narrowed_by_parent))


def _changed_instruction_files(comparison: SnapshotComparison) -> list[str]:
    paths = {path for path in comparison.change_set.own_paths if not in_probes_dir(path)}
    if not paths:
        return []
    for parent in comparison.parents:
        paths.difference_update(comparison.changed_arm_sources(parent))
    # Imported late: most edits of a probe end above, and need not wait for it.
    from headwater_gate.guard.instruction_files import instruction_files_among

    gates = [snapshot.gate for snapshot in (comparison.new, *comparison.parents) if snapshot.gate]
    commit = comparison.change_set.commit
    return instruction_files_among(sorted(paths), gates, comparison.repo, commit)
