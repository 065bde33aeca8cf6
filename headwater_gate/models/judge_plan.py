"""The judged rules of a run, and who answers them."""

from dataclasses import dataclass, field

from headwater_gate.models.config import AgentSettings
from headwater_gate.models.rules import Rule

EXAMPLE_REPETITIONS = 2


@dataclass(frozen=True)
class JudgePlan:
    """It is no part of `Plan`, so no verdict, decision or resumed run can depend on it."""

    rules: dict[str, Rule] = field(default_factory=dict)
    name: str | None = None
    settings: AgentSettings | None = None
    """None if nobody is asked, because there is no judge or no paid agent."""
    question_usd: float = 0
    """The limit on one question, reserved before it is asked."""
    questions: int = 0
    """The most that are asked, the examples included."""

    @property
    def reserved_usd(self) -> float:
        return round(self.questions * self.question_usd, 6)
