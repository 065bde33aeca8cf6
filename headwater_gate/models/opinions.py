"""What the judge said. Nothing that grades or decides may import this module."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, Self

from headwater_gate.models.record import Record
from headwater_gate.models.rules import Obedience, Rule
from headwater_gate.models.trial import TrialKey

RuleStatus = Literal["judged", "incomplete", "withheld", "not_checked"]


class Reply(Record):
    """What came of asking the judge once."""

    text: str = ""
    error: str | None = None
    """Why there is no answer. A resumed run asks again."""
    charged_usd: float = 0


class Opinion(Record):
    result: Obedience
    quote: str | None = None
    """For `obeyed` and `broken`: the line of the diff that the judge pointed to."""
    reason: str | None = None
    """For the other results: why."""


class JudgedRule(Record):
    question: str
    status: RuleStatus
    reason: str | None = None

    @classmethod
    def of(cls, rule: Rule, status: RuleStatus, reason: str | None = None) -> Self:
        return cls(question=rule.condition.judged or "", status=status, reason=reason)

    @property
    def has_opinions(self) -> bool:
        return self.status in ("judged", "incomplete")


class JudgeStatus(Record):
    """How far the judge got with each rule of a run."""

    judge: str | None
    rules: dict[str, JudgedRule]


@dataclass(frozen=True)
class Opinions:
    """All that a run's folders hold from the judge."""

    judge: str | None
    rules: Mapping[str, JudgedRule]
    trials: Mapping[TrialKey, Mapping[str, Opinion]]
    charged_usd: float
