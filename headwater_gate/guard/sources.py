"""The files that an arm's `add` copies. They may lie outside probes/, yet they define the arm."""

import posixpath

from headwater_gate.base.git import Repo
from headwater_gate.base.git_diff import changed_entries
from headwater_gate.models.config import Arm, GateConfig


def changed_sources(repo: Repo, gate: GateConfig, arm: Arm, old: str, new: str | None) -> list[str]:
    """Return the arm's sources that differ between two commits. None stands for the index."""
    assert isinstance(arm.add, dict)
    if not arm.add:
        return []
    sources = set(arm.add.values())
    sources |= {_link_target(repo, source) for source in sources}
    changed = changed_entries(repo, old, new, *(f":(literal){path}" for path in sorted(sources)))
    return [path for path in changed if not _is_own_instruction_file(path, gate)]


def _link_target(repo: Repo, source: str) -> str:
    root, target = repo.root.resolve(), (repo.root / source).resolve()
    return target.relative_to(root).as_posix() if root in target.parents else source


def _is_own_instruction_file(path: str, gate: GateConfig) -> bool:
    """Return whether a source is one of the instruction files that are being measured.

    An arm may copy the project's own AGENTS.md, and is then meant to follow its edits. A variant
    such as .github/variants/AGENTS.md matches `corpus` by its name alone, and belongs to its arm.
    """
    # Imported late: most edits of a probe need not wait for it.
    from headwater_gate.base.patterns import matcher

    is_listed = matcher(gate.corpus)
    folder, name = posixpath.split(path)
    if not folder:
        return is_listed(path)
    is_listed_by_name_alone = is_listed(f"any-folder/{name}") and not is_listed(
        f"{folder}/any-file"
    )
    return folder.startswith(".") and is_listed(path) and not is_listed_by_name_alone
