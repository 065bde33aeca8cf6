"""The requirement that published probes and rules stay, since stored results refer to them."""

from collections.abc import Iterator

from headwater_gate.base.finding import Finding
from headwater_gate.base.git import PROBES_DIR, Repo
from headwater_gate.guard.changes import possible_default_branches
from headwater_gate.guard.comparison import SnapshotComparison
from headwater_gate.guard.published import past_versions
from headwater_gate.probe_files.layout import GATE_FILE, RULE_PREFIX


def deleted_gate(comparison: SnapshotComparison) -> Iterator[Finding]:
    """Given that there is no gate.yml now, yield a finding if every parent had one."""
    parents = comparison.parents
    if not all(parent.gate_file for parent in parents):
        return
    if not _was_published(comparison.repo, f"{PROBES_DIR}/"):
        return
    # Restoring more than is gone would undo edits to the probes that are left.
    are_probes_gone_too = bool(parents[0].ids - comparison.new.ids)
    path = f"{PROBES_DIR}/" if are_probes_gone_too else str(parents[0].gate_file)
    message = f"{path} was deleted or moved, so later runs could not measure anything"
    yield Finding("shelf-deleted", GATE_FILE, 1, message, _restore_command(comparison, path))


def deleted_probes(comparison: SnapshotComparison) -> Iterator[Finding]:
    for id in comparison.changed_ids:
        folder = f"{PROBES_DIR}/{id}/"
        existed = all(parent.gate_file and id in parent.ids for parent in comparison.parents)
        if id in comparison.new.ids or not existed or not _was_published(comparison.repo, folder):
            continue
        new_id = _renamed_to(comparison, id)
        what_happened = f"renamed to {new_id}" if new_id else "deleted or moved"
        message = f"probe {id} was {what_happened}, but stored results may still refer to it"
        fix = (
            f"{_restore_command(comparison, folder)}\n"
            f'  to stop running it: headwater-gate quarantine {id} --reason "..."'
        )
        yield Finding("probe-deleted", f"{folder}probe.yml", 1, message, fix)


def deleted_rules(comparison: SnapshotComparison) -> Iterator[Finding]:
    path = comparison.parents[0].rules_source.path
    for name in _published_rules(comparison.repo, comparison.deleted_rules):
        message = f"rule {name} was deleted or renamed, but stored results may still refer to it"
        # Restoring the whole file would undo the edits to other rules.
        fix = (
            f"copy it back from `git show {comparison.change_set.parents[0][:12]}:{path}`\n"
            f'  to stop checking it: headwater-gate quarantine {RULE_PREFIX}{name} --reason "..."'
        )
        yield Finding("rule-deleted", path, 1, message, fix)


def _published_rules(repo: Repo, names: list[str]) -> list[str]:
    """Leave out the rules that the remote's default branch is known never to have held."""
    if not names:
        return []
    branches = possible_default_branches(repo)
    if not branches or repo.is_shallow():
        return names
    history = past_versions(repo, branches, [RULE_PREFIX + name for name in names])
    published = {past.id for past in history}
    return [name for name in names if RULE_PREFIX + name in published]


def _renamed_to(comparison: SnapshotComparison, id: str) -> str | None:
    """Return the id of a new probe that has the deleted probe's prompts."""
    parent = comparison.parents[0]
    if id not in parent.probes:
        return None
    for new_id, loaded in comparison.new.probes.items():
        if new_id not in parent.ids and loaded.probe.prompts == parent.probes[id].probe.prompts:
            return new_id
    return None


def _was_published(repo: Repo, folder: str) -> bool:
    """Return True unless the remote's default branch is known never to have held the folder."""
    branches = possible_default_branches(repo)
    if not branches or repo.is_shallow():
        return True
    search = ("rev-list", "-1", "--full-history", "--stdin", "--", folder)
    return bool(repo.text(*search, stdin="\n".join(branches).encode()))


def _restore_command(comparison: SnapshotComparison, path: str) -> str:
    return f"git checkout {comparison.change_set.parents[0][:12]} -- :/{path}"
