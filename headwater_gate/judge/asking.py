"""Put questions to the judge within the money and the time that are left, and each only once."""

import time
from collections.abc import Callable, Iterable
from concurrent.futures import Executor
from pathlib import Path
from typing import NamedTuple

from headwater_gate.base.errors import GateError
from headwater_gate.models.judge_plan import JudgePlan
from headwater_gate.models.opinions import Reply
from headwater_gate.models.record import digest
from headwater_gate.store.opinions import judge_charges, last_reply, new_attempt, save_reply

MOST_FAILURES_IN_A_ROW = 3
# These settings decide what a judge answers. After a change to another, its answers still stand.
_IDENTITY = {"kind", "model", "effort", "provider", "command"}

Launch = Callable[[str, Path], Reply]
"""Starts the judge with a prompt, and stores its log in a folder."""


class Question(NamedTuple):
    prompt: str
    repetition: int = 1


class Allowance(NamedTuple):
    usd: float
    """What the trials have left of the run budget."""
    deadline: float
    """No question is asked after this value of `time.monotonic`."""
    jobs: int


class Asker:
    """`set_up` is called before the first new question, so stored answers need no key or CLI."""

    def __init__(
        self,
        plan: JudgePlan,
        run: Path,
        set_up: Callable[[], Launch],
        allowance: Allowance,
        pool: Executor,
    ) -> None:
        assert plan.settings
        self._identity = plan.settings.model_dump(include=_IDENTITY)
        self._run, self._set_up, self._allowance, self._pool = run, set_up, allowance, pool
        self._launch: Launch | None = None
        self._usd_left = allowance.usd - judge_charges(run)
        # A CLI stops only after the turn that crosses its limit, so a question can cost more.
        self._reserved_usd = plan.question_usd
        self._failures = 0
        self.obstacle = ""
        """The latest reason why a question got no answer."""

    def answers(self, questions: Iterable[Question]) -> dict[Question, str]:
        """Return the text of each answer, stored or new. A question without one is left out."""
        answers, waiting = {}, []
        for question in dict.fromkeys(questions):
            stored = last_reply(self._run, self._name(question))
            if stored and not stored.error:
                answers[question] = stored.text
            else:
                waiting.append(question)
        while waiting and (count := self._how_many_may_start()) and self._is_set_up():
            batch, waiting = waiting[:count], waiting[count:]
            for question, reply in zip(batch, list(self._pool.map(self._ask, batch)), strict=True):
                self._usd_left -= reply.charged_usd
                self._reserved_usd = max(self._reserved_usd, reply.charged_usd)
                self._failures = self._failures + 1 if reply.error else 0
                if reply.error:
                    self.obstacle = f"the judge failed: {reply.error}"
                else:
                    answers[question] = reply.text
        return answers

    def _is_set_up(self) -> bool:
        try:
            self._launch = self._launch or self._set_up()
        except GateError as error:
            self.obstacle = f"the judge cannot start: {error.cause}; {error.fix}"
            self._failures = MOST_FAILURES_IN_A_ROW
        return self._launch is not None

    def _how_many_may_start(self) -> int:
        if self._failures >= MOST_FAILURES_IN_A_ROW:
            return 0
        if time.monotonic() > self._allowance.deadline:
            self.obstacle = "the run's time was up"
            return 0
        for count in range(self._allowance.jobs, 0, -1):
            if round(count * self._reserved_usd - self._usd_left, 6) <= 0:
                return count
        self.obstacle = "too little of the run budget was left for the judge; raise `budget_usd`"
        return 0

    def _ask(self, question: Question) -> Reply:
        assert self._launch
        folder = new_attempt(self._run, self._name(question), self._reserved_usd)
        reply = self._launch(question.prompt, folder)
        save_reply(folder, reply)
        return reply

    def _name(self, question: Question) -> str:
        return digest([self._identity, *question])
