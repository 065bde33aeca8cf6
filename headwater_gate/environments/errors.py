"""The error that says why tests cannot be set up or run here."""

from headwater_gate.base.errors import CannotJudge


class CannotTest(CannotJudge):
    """Its message begins with its code, under which the manual explains it."""

    def __init__(self, code: str, cause: str, fix: str) -> None:
        super().__init__(f"{code}: {cause}", fix, code=code)
