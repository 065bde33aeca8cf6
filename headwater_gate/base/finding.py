"""A problem at a place in a file. The guard, the audit and the Action all speak in these."""

from typing import NamedTuple


class Finding(NamedTuple):
    name: str
    """Stable, and listed in the docs."""
    file: str
    line: int
    message: str
    fix: str

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {self.name}: {self.message}\n  fix: {self.fix}"
