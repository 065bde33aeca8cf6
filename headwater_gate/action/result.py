"""What a task comes to: a result to publish, paid work still to do, or a reason not to start."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple, Self

from headwater_gate.action.runner import quoted
from headwater_gate.base.errors import CannotJudge, GateError
from headwater_gate.base.finding import Finding
from headwater_gate.models.config import SandboxName
from headwater_gate.models.trial import Plan

NOT_MEASURED = "not_measured"
NO_VERDICT = "no_verdict"


class Blocker(NamedTuple):
    """Why no run can start, and what would let one start."""

    cause: str
    fix: str


@dataclass
class ActionResult:
    """Everything that the job summary, the comment, the annotations and the outputs show."""

    title: str
    exit_code: int = 0
    decision: str = NOT_MEASURED
    sections: list[str] = field(default_factory=list)
    """Paragraphs of Markdown. After trials, the first is the report's answer."""
    report: str = ""
    """The report's tables and notes, which come last."""
    findings: list[Finding] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    only_costs_more: bool = False
    """The check fails for the cost alone, which the waiver label can accept."""

    @classmethod
    def of_error(cls, error: GateError) -> Self:
        title = "could not decide" if isinstance(error, CannotJudge) else "cannot start"
        finding = Finding(
            "headwater-gate", error.file or "", error.line or 0, error.cause, error.fix
        )
        return cls(title, error.exit_code, NO_VERDICT, [quoted(error)], findings=[finding])

    @classmethod
    def unmeasured(cls, why: str) -> Self:
        """Pass with a warning."""
        sentence = f"Nothing was measured: {why}."
        return cls("nothing was measured", sections=[sentence], warnings=[sentence])

    @classmethod
    def unmeasured_and_failing(cls, why: str, fix: str) -> Self:
        sentence = f"Nothing was measured: {why}."
        return cls(
            "nothing was measured",
            CannotJudge.exit_code,
            sections=[sentence, fix],
            findings=[Finding("headwater-gate", "", 0, sentence, fix)],
        )

    @property
    def markdown(self) -> str:
        return "\n\n".join([f"## headwater-gate: {self.title}", *self.sections, self.report])


@dataclass(frozen=True)
class PendingWork:
    """The part of a task that has to wait until action.yml has fetched the sandbox and caches."""

    sandbox: SandboxName
    do: Callable[[], ActionResult | None]
    plan: Plan | None = None
    """Set if the work is to run trials."""
    shard: tuple[int, int] | None = None
