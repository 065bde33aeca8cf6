"""`sandbox: none`: a fresh tree and home, and the whole machine in reach."""

import os
from collections.abc import Sequence
from pathlib import Path

from headwater_gate.base.errors import CannotJudge
from headwater_gate.sandbox.job import Job, Wrapped


class NoSandbox:
    isolates = False

    def __init__(self, hidden: Sequence[Path]) -> None:
        self.system_path = os.environ.get("PATH", os.defpath)

    def problem(self) -> CannotJudge | None:
        if os.name == "posix":
            return None
        return CannotJudge(
            "agents and tests run on Linux and macOS only",
            "on Windows, run headwater-gate inside WSL",
            code="sandbox-unsupported",
        )

    def hides(self, path: Path) -> bool:
        return False

    def tree_path(self, tree: Path) -> str:
        return str(tree)

    def home_path(self, home: Path) -> str:
        return str(home)

    def wrap(self, job: Job) -> Wrapped:
        return Wrapped()
