"""Everything that the guard requires, in the order in which problems are reported."""

from collections.abc import Iterator

from headwater_gate.base.finding import Finding
from headwater_gate.base.git import PROBES_DIR, Repo, in_probes_dir
from headwater_gate.grade.verdicts import GRADER_VERSION
from headwater_gate.guard.changes import UNREADABLE, ChangeSet
from headwater_gate.guard.comparison import SnapshotComparison
from headwater_gate.guard.deletions import deleted_gate, deleted_probes, deleted_rules
from headwater_gate.guard.flips import fixture_flips
from headwater_gate.guard.mixed import mixed_with_instructions
from headwater_gate.guard.published import GATE, owner_of
from headwater_gate.guard.snapshot import Snapshot, git_snapshot, working_snapshot
from headwater_gate.guard.versions import bump_command, version_problems
from headwater_gate.models.probe import Probe

_ACCEPT_GRADER = f"headwater-gate bump && git add -u :/{PROBES_DIR}/"


def find_problems(repo: Repo, change_set: ChangeSet) -> list[Finding]:
    comparison = _load_comparison(repo, change_set)
    findings = list(_snapshot_problems(comparison.new))
    if comparison.new.gate_file:
        findings += version_problems(comparison)
        findings += deleted_probes(comparison)
        findings += deleted_rules(comparison)
        findings += mixed_with_instructions(comparison)
    else:
        findings += deleted_gate(comparison)
    if change_set.on_disk:
        findings += _snapshot_problems(working_snapshot(repo))
    return list(dict.fromkeys(findings))


def _load_comparison(repo: Repo, change_set: ChangeSet) -> SnapshotComparison:
    """Load gate.yml and the changed probes and rules, as they are now and in each parent."""
    ids = _changed_ids(change_set)
    new = git_snapshot(repo, change_set.commit, None if change_set.regrade else ids)
    parents = [git_snapshot(repo, commit, ids) for commit in change_set.parents]
    graders = {snapshot.gate.grader for snapshot in (new, *parents) if snapshot.gate}
    if graders - {GRADER_VERSION} and not change_set.regrade:
        # Another grader can flip the fixtures of any probe.
        new = git_snapshot(repo, change_set.commit, None)
    return SnapshotComparison(repo, change_set, new, parents, sorted(ids))


def _changed_ids(change_set: ChangeSet) -> set[str]:
    """Return the probes that differ from every parent, though perhaps in different files.

    If rules.yml differs from every parent, RULES is among them.
    """
    ids_by_parent = []
    for paths in change_set.changed_paths:
        ids_by_parent.append({owner_of(path) for path in paths if in_probes_dir(path)})
    return set.intersection(*ids_by_parent) - {GATE}


def _snapshot_problems(snapshot: Snapshot) -> Iterator[Finding]:
    """Yield the problems that do not depend on earlier commits."""
    for error in snapshot.errors:
        yield Finding(UNREADABLE, error.file or PROBES_DIR, error.line or 1, error.cause, error.fix)
    grader = snapshot.gate.grader if snapshot.gate else GRADER_VERSION
    if grader != GRADER_VERSION and (path := snapshot.gate_file):
        line = snapshot.line(path, "grader")
        message = (
            f"gate.yml is set to grader {grader}, but this release has grader {GRADER_VERSION}"
        )
        if grader > GRADER_VERSION:
            yield Finding("grader-too-old", path, line, message, "upgrade headwater-gate")
            return
        yield Finding("grader-changed", path, line, message, _ACCEPT_GRADER)
    for loaded in snapshot.probes.values():
        fix = _fix_for_flip(loaded.probe) if grader == GRADER_VERSION else _ACCEPT_GRADER
        for flip in fixture_flips(loaded.probe, loaded.fixtures):
            path = loaded.files.fixtures[flip.fixture]
            yield Finding("fixture-flips", path, snapshot.line(path, "verdict"), str(flip), fix)
    if snapshot.rules:
        # Imported late: an edit of a probe need not wait for the shell parser.
        from headwater_gate.probe_files.check_rules import check_rules

        yield from check_rules(snapshot.rules, snapshot.rules_source)


def _fix_for_flip(probe: Probe) -> str:
    if probe.expect.form != "patched":
        return bump_command(probe.id)
    return (
        f"record the fixture again with `headwater-gate validate {probe.id}`, "
        f"or accept its new verdict: {bump_command(probe.id)}"
    )
