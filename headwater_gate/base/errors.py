"""Expected failures. Each says its cause and its fix, and carries a code and an exit code."""


class GateError(Exception):
    """People read `cause` and `fix`, which may be reworded. Programs go by `code`."""

    exit_code = 2
    code = "error"

    def __init__(
        self,
        cause: str,
        fix: str = "",
        *,
        code: str | None = None,
        file: object = None,
        line: int | None = None,
    ) -> None:
        super().__init__(cause)
        self.cause = cause
        self.fix = fix
        self.code = code or self.code
        self.file = None if file is None else str(file)
        self.line = line

    def __str__(self) -> str:
        place = ":".join(str(part) for part in (self.file, self.line) if part)
        message = f"{place}: {self.cause}" if place else self.cause
        return f"{message}\n  fix: {self.fix}" if self.fix else message


class CheckFailed(GateError):
    """The request was understood, and a check rejected it."""

    exit_code = 1
    code = "check-failed"


class BadInput(GateError):
    """A flag or a file cannot be used as it is."""

    exit_code = 2
    code = "bad-input"


class CannotJudge(GateError):
    """Something that a verdict would rest on is missing or broken."""

    exit_code = 3
    code = "cannot-judge"
