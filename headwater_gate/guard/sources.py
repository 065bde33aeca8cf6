"""The files that an arm's `add` copies. They lie outside probes/, yet define the arm."""

from headwater_gate.base.git import Repo
from headwater_gate.guard.changes import difference
from headwater_gate.models.config import Arm, GateConfig


def changed_sources(repo: Repo, gate: GateConfig, arm: Arm, old: str, new: str | None) -> list[str]:
    """The arm's sources that differ between a commit and another, or the index."""
    assert isinstance(arm.add, dict)
    if not arm.add:
        return []
    places = {*arm.add.values(), *(_behind_links(repo, source) for source in arm.add.values())}
    changed = difference(repo, old, new, *(f":(literal){place}" for place in sorted(places)))
    return [path for path in changed if not _is_under_test(path, gate)]


def _behind_links(repo: Repo, source: str) -> str:
    root, real = repo.root.resolve(), (repo.root / source).resolve()
    return real.relative_to(root).as_posix() if root in real.parents else source


def _is_under_test(path: str, gate: GateConfig) -> bool:
    """An arm may copy the project's own AGENTS.md, whose edits every arm is meant to follow.

    A variant such as variants/short/AGENTS.md matches `corpus` too, but belongs to its arm.
    """
    # Imported late: most edits of a probe need not wait for it.
    from headwater_gate.base.patterns import matcher

    is_at_the_top = "/" not in path or path.startswith(".")
    return is_at_the_top and matcher(gate.corpus)(path)
