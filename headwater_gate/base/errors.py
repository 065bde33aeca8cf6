"""Expected failures. Each says its cause and its fix, and carries the exit code."""


class GateError(Exception):
    exit_code = 2

    def __init__(
        self, cause: str, fix: str = "", *, file: object = None, line: int | None = None
    ) -> None:
        super().__init__(cause)
        self.cause = cause
        self.fix = fix
        self.file = None if file is None else str(file)
        self.line = line

    def __str__(self) -> str:
        place = ":".join(str(part) for part in (self.file, self.line) if part)
        message = f"{place}: {self.cause}" if place else self.cause
        return f"{message}\n  fix: {self.fix}" if self.fix else message


class CheckFailed(GateError):
    """We understood the request and say no."""

    exit_code = 1


class BadInput(GateError):
    """A flag or a file cannot be used as it is."""

    exit_code = 2


class CannotJudge(GateError):
    """Something that a verdict would rest on is missing or broken."""

    exit_code = 3
