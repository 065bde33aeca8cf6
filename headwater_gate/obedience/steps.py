"""An agent's work as one list of steps in order, which the rules about time and order read."""

import shlex
from collections.abc import Iterable
from typing import NamedTuple

from headwater_gate.models.transcript import Call, ShellCommand
from headwater_gate.shell.paths import UNKNOWN

_LONGEST_QUOTE = 200


class Step(NamedTuple):
    """One command of a call, or a call that runs no command."""

    call: Call
    command: ShellCommand | None = None

    @property
    def edited(self) -> tuple[str, ...]:
        return self.command.edited if self.command else self.call.edited

    @property
    def maybe_edited(self) -> tuple[str, ...]:
        if self.command:
            return self.command.maybe_edited
        return ()

    @property
    def description(self) -> str:
        if not self.command:
            return f"a call of {self.call.tool}"
        if self.command.words == (UNKNOWN,):
            return f"a call of {self.call.tool} whose commands the log does not show"
        return quote(shlex.join(self.command.wrappers + self.command.words))


def steps_of(calls: Iterable[Call]) -> list[Step]:
    steps = []
    for call in calls:
        if call.commands:
            steps += [Step(call, command) for command in call.commands]
        else:
            steps.append(Step(call))
    return steps


def quote(text: str) -> str:
    """The first line of a command or of code, short enough for a report."""
    first_line, more, _ = text.strip().partition("\n")
    if more or len(first_line) > _LONGEST_QUOTE:
        return f"`{first_line[:_LONGEST_QUOTE]}…`"
    return f"`{first_line}`"
