"""Tell which of the changed files are instruction files."""

from headwater_gate.base.git import Repo
from headwater_gate.base.git_diff import all_entries
from headwater_gate.models.config import GateConfig
from headwater_gate.workspace.instruction_files import entries_source
from headwater_gate.workspace.trees import File


def instruction_files_among(
    paths: list[str], gates: list[GateConfig], repo: Repo, commit: str | None
) -> list[str]:
    """Return the paths that are instruction files under the `corpus` of any of the gates."""
    after = entries_source(repo, all_entries(repo, commit))
    # A deleted file counts if it would be an instruction file, were it still there.
    tree = after.with_files({path: File(b"") for path in paths if path not in after.paths})
    found: set[str] = set()
    for patterns in {gate.corpus for gate in gates}:
        found |= tree.instructions(patterns).paths
    return [path for path in paths if path in found]
