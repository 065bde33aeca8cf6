"""What every toolchain offers."""

from collections.abc import Callable, Collection
from pathlib import Path
from typing import NamedTuple, Protocol

from headwater_gate.environments.commit_files import CommitFiles
from headwater_gate.environments.toolchains.context import BuildContext
from headwater_gate.sandbox.job import Job, JobResources
from headwater_gate.sandbox.process import Exit

Attach = Callable[[Path, Path], JobResources]
"""Sets up a tree and a home for one job, and returns what the job must mount."""


class BuildFailed(Exception):
    """The project does not compile with a change applied. That is the change's own failure."""

    def __init__(self, done: Exit) -> None:
        super().__init__(done.output)
        self.done = done


class Prepared(NamedTuple):
    """Installed dependencies, ready to be used by jobs."""

    attach: Attach
    adapt: Callable[[Job, Collection[str]], None] | None = None
    """Updates a job for the paths that changed after `attach`. May raise `BuildFailed`."""


class Toolchain(Protocol):
    def installs(self, project: CommitFiles, directory: str) -> list[str]:
        """Shell commands that install the dependencies; each is tried if the one before fails."""

    def prepare(self, context: BuildContext) -> Prepared:
        """Install whatever is not cached yet."""
