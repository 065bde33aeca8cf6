"""What the saved conversations show, as the text, the JSON and the page all present it."""

import shlex
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import date
from typing import Any, NamedTuple, get_args

from headwater_gate.agents.saved.registry import FORMATS
from headwater_gate.models.config import CliKind
from headwater_gate.models.rules import Obedience, Rule
from headwater_gate.observe.conversations import Skipped
from headwater_gate.observe.grading import Result
from headwater_gate.observe.instructions_of_the_day import Sentence

BREACHES_SHOWN = 3


class Rate(NamedTuple):
    obeyed: int
    broken: int

    @property
    def judged(self) -> int:
        return self.obeyed + self.broken

    @property
    def share(self) -> float:
        return self.obeyed / self.judged

    def __str__(self) -> str:
        return f"{self.obeyed:,} of {self.judged:,} ({self.share:.0%})" if self.judged else "none"


class Observed(NamedTuple):
    """A rule's result, with the conversation that it comes from."""

    result: Result
    kind: CliKind
    conversation: str
    folder: str | None
    """Where the conversation started, unless that is the top of this clone."""
    was_told: bool
    """The rule's sentence was among the agent's instructions when the conversation started."""

    @property
    def day(self) -> date:
        return date.fromtimestamp(self.result.time)

    @property
    def place(self) -> str:
        log, line = self.result.log, self.result.line
        return f"{log}:{line}" if line and log.suffix == ".jsonl" else str(log)

    @property
    def resume(self) -> str:
        command = FORMATS[self.kind].RESUME.format(shlex.quote(self.conversation))
        return f"cd {shlex.quote(self.folder)} && {command}" if self.folder else command

    def as_json(self) -> dict[str, object]:
        return {
            "date": self.day.isoformat(),
            "agent": self.kind,
            "evidence": self.result.evidence,
            "log": self.place,
            "resume": self.resume,
        }


def rate_of(observed: Iterable[Observed]) -> Rate:
    counts = Counter(one.result.obedience for one in observed)
    return Rate(counts["obeyed"], counts["broken"])


@dataclass
class RuleFindings:
    name: str
    rule: Rule
    sentence: Sentence
    observed: list[Observed] = field(default_factory=list)

    @property
    def with_sentence(self) -> Rate:
        return rate_of(one for one in self.observed if one.was_told)

    @property
    def without_sentence(self) -> Rate:
        return rate_of(one for one in self.observed if not one.was_told)

    @property
    def unknown(self) -> int:
        return sum(one.was_told and one.result.obedience == "unknown" for one in self.observed)

    @property
    def added_on(self) -> date | None:
        return date.fromtimestamp(self.sentence.added.time) if self.sentence.added else None

    @property
    def breaches(self) -> list[Observed]:
        """The latest come first. Nobody is blamed for a rule that they had not been told."""
        found = [one for one in self.observed if one.was_told and one.result.obedience == "broken"]
        return sorted(found, key=lambda one: one.result.time, reverse=True)

    def counts_as_json(self) -> dict[str, object]:
        counts = Counter(one.result.obedience for one in self.observed)
        return {"rule": self.name, **{result: counts[result] for result in get_args(Obedience)}}

    def as_json(self) -> dict[str, object]:
        added = self.sentence.added
        return {
            "rule": self.name,
            "says": self.rule.says,
            "place": self.sentence.place,
            "added": added and {"commit": added.id, "date": str(self.added_on)},
            "with_sentence": self.with_sentence._asdict(),
            "without_sentence": self.without_sentence._asdict(),
            "breaches": [breach.as_json() for breach in self.breaches],
        }


@dataclass
class Findings:
    rules: list[RuleFindings]
    not_checked: list[str]
    """The judged rules. They need a model, and `observe` sends nothing to one."""
    rules_are_drafted: bool
    conversations: Counter[CliKind]
    period: tuple[date, date] | None
    skipped: list[Skipped]
    documents: dict[str, int]
    """For each linked document and skill, the number of conversations that opened it."""
    instructions_share: float | None
    """Of all spend, as an estimate."""

    @property
    def by_breaches(self) -> list[RuleFindings]:
        """The rules, with those first that most need attention."""
        return sorted(
            self.rules, key=lambda one: (-one.with_sentence.broken, -one.with_sentence.judged)
        )

    def as_json(self) -> dict[str, Any]:
        share = self.instructions_share
        return {
            "conversations": self.conversations.total(),
            "skipped": [{"file": str(file), "reason": reason} for file, reason in self.skipped],
            "obedience": [rule.counts_as_json() for rule in self.rules],
            "not_checked": self.not_checked,
            "agents": dict(self.conversations),
            "drafted": self.rules_are_drafted,
            "rules": [rule.as_json() for rule in self.rules],
            "documents": [{"file": file, "opened": n} for file, n in self.documents.items()],
            "instructions_share_of_spend": None if share is None else round(share, 4),
        }
