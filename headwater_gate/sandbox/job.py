"""What a sandbox is asked to run, and what every sandbox offers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, Protocol

from headwater_gate.base.errors import CannotJudge


class Mount(NamedTuple):
    source: Path
    target: str | None = None
    """Where it appears; by default at its own path. Without isolation nothing is mounted."""
    writable: bool = False


@dataclass(frozen=True)
class JobResources:
    """What a job needs from this machine: a toolchain, an environment, a CLI."""

    mounts: tuple[Mount, ...] = ()
    masked: tuple[Path, ...] = ()
    """Folders inside a mount or the system's own that must look empty."""
    path: tuple[str, ...] = ()
    """Folders to put first on PATH."""
    env: Mapping[str, str] = field(default_factory=dict)

    def __add__(self, other: "JobResources") -> "JobResources":
        """Combine both. The left one comes first on PATH, and the right one's variables win."""
        return JobResources(
            self.mounts + other.mounts,
            self.masked + other.masked,
            self.path + other.path,
            {**self.env, **other.env},
        )


@dataclass(frozen=True)
class Job:
    """One command to run in a sandbox."""

    argv: Sequence[str]
    tree: Path
    """Writable; the job sees it at `Sandbox.tree_path`."""
    home: Path
    """Writable; the job sees it at `Sandbox.home_path`. Reports come back through it."""
    timeout: float
    directory: str = "."
    resources: JobResources = field(default_factory=JobResources)
    online: bool = False
    """Use this machine's network, with its proxy and certificate settings: for installs only."""
    stdin: bytes = b""

    @property
    def temporary(self) -> Path:
        return self.home / ".tmp"


class Wrapped(NamedTuple):
    """What to put before a job's command line."""

    argv: tuple[str, ...] = ()
    descriptors: tuple[int, ...] = ()
    """For the child to inherit; the caller closes them."""


class Sandbox(Protocol):
    isolates: bool
    system_path: str

    def problem(self) -> CannotJudge | None:
        """Say why the sandbox cannot work on this machine, or return None."""

    def hides(self, path: Path) -> bool:
        """Tell whether the path is in the checkout or in a run, which may hold the real fix."""

    def tree_path(self, tree: Path) -> str:
        """Return the path at which a job sees its tree."""

    def home_path(self, home: Path) -> str:
        """Return the path at which a job sees its home."""

    def wrap(self, job: Job) -> Wrapped:
        """Return the command that starts the job inside the sandbox."""
