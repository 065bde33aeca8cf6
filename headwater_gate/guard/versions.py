"""The requirement that one version of gate.yml, a probe or a rule always grades in one way."""

from collections.abc import Iterable, Iterator

from headwater_gate.base.finding import Finding
from headwater_gate.base.git import PROBES_DIR
from headwater_gate.guard.changes import ChangeSet, possible_default_branches
from headwater_gate.guard.comparison import EarlierVersion, SnapshotComparison, VersionedFile
from headwater_gate.guard.published import GATE, PastVersion, is_rule, past_versions
from headwater_gate.guard.snapshot import git_snapshot
from headwater_gate.probe_files.layout import RULE_PREFIX

_KEYS_THAT_AFFECT_TESTS = {"base", "reference", "hidden", "tests", "checks"}


def version_problems(comparison: SnapshotComparison) -> Iterator[Finding]:
    for file in comparison.versioned_files:
        if not _has_valid_version(file):
            yield _wrong_version(comparison, file)
    if comparison.parents_with_gate:
        yield from _reused_versions(comparison)


def bump_command(probe_id: str) -> str:
    return f"headwater-gate bump {probe_id} && git add -u :/{PROBES_DIR}/{probe_id}"


def _has_valid_version(file: VersionedFile) -> bool:
    """Return whether the version is above all the parents', or grading is the same as in one."""
    if file.has_new_version:
        return True
    return any(not old.changes and file.version >= old.version for old in file.earlier)


def _wrong_version(comparison: SnapshotComparison, file: VersionedFile) -> Finding:
    # This is the parent that the version fails to exceed. Of several, take the lowest.
    old = min(
        (old for old in file.earlier if old.version >= file.version), key=lambda old: old.version
    )
    keys: tuple[str, ...] = ("version",)
    if any(file.version > other.version for other in file.earlier):
        code = "version-taken"
        where = "the remote" if comparison.change_set.is_push else "the other branch"
        message = f"{file.name} is already at version {old.version} on {where}, with other content"
    elif file.version < old.version:
        code = "version-lowered"
        message = f"{file.name} went down from version {old.version} to {file.version}"
    else:
        code, keys = "needs-bump", old.changes[0].keys
        message = f"{file.name} changed in a way that affects grading, but is still version "
        message += str(file.version)
    message += _indented([*old.changes, *old.example_flips])
    fix = _how_to_raise_version(comparison.change_set, file)
    if _needs_validating(comparison, file, old):
        fix += f"\n  then check that the tests still work: headwater-gate validate {file.id}"
    line = comparison.new.line(file.path, *file.keys, *keys)
    return Finding(code, file.path, line, message, fix.rstrip())


def _how_to_raise_version(change_set: ChangeSet, file: VersionedFile) -> str:
    command = _bump_and_stage(file)
    if not change_set.commit:
        return command
    if change_set.is_push:
        return f"{command}\n  then commit that, and push again"
    # `bump` knows this branch and the remotes, but not the target of `--base`.
    versions = {old.version for old in file.earlier}
    if len(versions) > 1:
        command = f"merge the target into this branch, then: {command}"
    elif file.version < max(versions):
        command = f"set `version: {max(versions) + 1}` in {file.path}"
    return f"{command}\n  then commit that"


def _needs_validating(
    comparison: SnapshotComparison, file: VersionedFile, old: EarlierVersion
) -> bool:
    """Return whether the change affects which tests run, or how they run."""
    if is_rule(file.id):
        return False
    changed_keys = {change.keys[0] for change in old.changes}
    if file.id == GATE:
        return bool(changed_keys & _KEYS_THAT_AFFECT_TESTS)
    runs_tests = comparison.new.probes[file.id].probe.expect.form == "patched"
    return runs_tests and bool(changed_keys & {*_KEYS_THAT_AFFECT_TESTS, "expect"})


def _reused_versions(comparison: SnapshotComparison) -> Iterator[Finding]:
    """Yield the new versions that were used before, as after a revert, or on the remote."""
    raised = {file.id: file for file in comparison.versioned_files if file.has_new_version}
    commits_by_id: dict[str, list[str]] = {}
    for past in dict.fromkeys(_version_history(comparison, set(raised))):
        if past.version == raised[past.id].version:
            commits_by_id.setdefault(past.id, []).append(past.commit)
    for id, commits in commits_by_id.items():
        yield from _reused_version(comparison, raised[id], commits)


def _reused_version(
    comparison: SnapshotComparison, file: VersionedFile, commits: list[str]
) -> Iterator[Finding]:
    """Yield a finding, unless the file grades as it did in one of these commits."""
    differing = []
    for commit in commits:
        snapshot = git_snapshot(comparison.repo, commit, {file.id} - {GATE})
        if old := comparison.earlier_version(snapshot, file.id):
            if not old.changes:
                return
            differing.append((commit, old.changes))
    if not differing:
        return
    commit, changes = differing[0]
    message = (
        f"{file.name} already had version {file.version} in commit {commit[:12]}, "
        f"with other content{_indented(changes)}"
    )
    fix = _bump_and_stage(file)
    if comparison.change_set.commit:
        fix += "\n  then commit that"
    line = comparison.new.line(file.path, *file.keys, "version")
    yield Finding("version-taken", file.path, line, message, fix)


def _version_history(comparison: SnapshotComparison, ids: set[str]) -> list[PastVersion]:
    """Return the versions that these files may not be given again."""
    if not ids:
        return []
    repo, change_set = comparison.repo, comparison.change_set
    if change_set.is_push:
        return past_versions(repo, [*possible_default_branches(repo), *change_set.parents], ids)
    if change_set.commit:
        # A pull request is compared with its target alone, whatever else the runner has fetched.
        return past_versions(repo, change_set.parents, ids)
    history = past_versions(repo, possible_default_branches(repo), ids)
    # A probe or rule that was never published may be deleted, and its id used again.
    existing_ids = {GATE}
    for parent in comparison.parents:
        existing_ids.update(parent.ids, (RULE_PREFIX + name for name in parent.rules or ()))
    if kept_ids := ids & existing_ids:
        history += past_versions(repo, change_set.parents, kept_ids)
    return history


def _bump_and_stage(file: VersionedFile) -> str:
    if file.id == GATE:
        return f"headwater-gate bump && git add :/{file.path}"
    if is_rule(file.id):
        return f"headwater-gate bump {file.id} && git add :/{file.path}"
    return bump_command(file.id)


def _indented(lines: Iterable[object]) -> str:
    return "".join(f"\n    {line}" for line in lines)
