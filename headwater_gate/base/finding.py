"""A problem at a line of a file, as the guard, the audit and the Action report it."""

from typing import NamedTuple


class Finding(NamedTuple):
    code: str
    """The kind of problem, such as `needs-bump`. Codes are documented, and never change."""
    file: str
    line: int
    message: str
    fix: str

    def as_json(self) -> dict[str, object]:
        """Return the documented JSON form, in which the code is called `name`."""
        return {
            "name": self.code,
            "file": self.file,
            "line": self.line,
            "message": self.message,
            "fix": self.fix,
        }

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {self.code}: {self.message}\n  fix: {self.fix}"
