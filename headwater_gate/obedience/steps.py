"""An agent's work as one list of steps in order, which the rules about time and order read."""

import shlex
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from headwater_gate.models.transcript import Call, ShellCommand
from headwater_gate.shell.paths import UNKNOWN

_LONGEST_QUOTE = 200


class Step(NamedTuple):
    """One command of a call, or a call that runs no command."""

    call: Call
    command: ShellCommand | None
    edited: tuple[str, ...]
    maybe_edited: tuple[str, ...]

    @property
    def description(self) -> str:
        if not self.command:
            return f"a call of {self.call.tool}"
        if self.command.words == (UNKNOWN,):
            return f"a call of {self.call.tool} whose commands the log does not show"
        return _quote_words(self.command.wrappers + self.command.words)


@lru_cache(maxsize=1000)
def _quote_words(words: tuple[str, ...]) -> str:
    return quote(shlex.join(words))


def steps_of(calls: Iterable[Call]) -> list[Step]:
    steps = []
    for call in calls:
        if call.commands:
            steps += [Step(call, one, one.edited, one.maybe_edited) for one in call.commands]
        else:
            steps.append(Step(call, None, call.edited, ()))
    return steps


def quote(text: str) -> str:
    """The first line of a command or of code, short enough for a report."""
    first_line, more, _ = text.strip().partition("\n")
    if more or len(first_line) > _LONGEST_QUOTE:
        return f"`{first_line[:_LONGEST_QUOTE]}…`"
    return f"`{first_line}`"
