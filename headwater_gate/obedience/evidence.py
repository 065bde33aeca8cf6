"""Whether a condition holds for one transcript, and what shows it. Order is left to `timing`."""

from collections.abc import Iterator, Mapping
from functools import cached_property, lru_cache
from itertools import chain
from typing import NamedTuple

from headwater_gate.models.rules import Condition, Obedience, RuleResult
from headwater_gate.models.transcript import Transcript
from headwater_gate.obedience.added_lines import LineSearch, TooSlow
from headwater_gate.obedience.command_line import command_lines
from headwater_gate.obedience.matching import (
    all_of,
    is_command,
    runs_several_targets,
    telling_texts,
)
from headwater_gate.obedience.paths import could_be_named, is_named
from headwater_gate.obedience.steps import Step, quote, steps_of
from headwater_gate.shell.started import shell_text


class Observation(NamedTuple):
    holds: bool | None
    """None if the transcript cannot show it."""
    text: str
    log_line: int | None = None
    file: str | None = None
    line: int | None = None
    due_at: int | None = None

    def as_result(self, result: Obedience) -> RuleResult:
        return RuleResult(result, self.text, self.log_line, self.file, self.line, self.due_at)


NO_LOG = Observation(None, "this agent keeps no log of its calls")
NO_COMMANDS = Observation(None, "the agent's commands were not recorded")
NO_CHANGE = Observation(None, "the agent's change was not recorded")


class Evidence:
    """One transcript, prepared once for all the rules."""

    def __init__(self, transcript: Transcript, searches: Mapping[str, LineSearch]) -> None:
        self.transcript = transcript
        self._searches = searches
        self._steps_with_text: dict[str, list[int]] = {}

    @cached_property
    def steps(self) -> list[Step]:
        return steps_of(self.transcript.calls or ())

    @cached_property
    def _command_texts(self) -> list[tuple[int, str]]:
        texts = []
        for index, step in enumerate(self.steps):
            if command := step.command:
                words = chain(command.wrappers, command.words, *command.inner)
                texts.append((index, " ".join(words)))
        return texts

    def may_run(self, named: tuple[str, ...]) -> list[int]:
        """The indexes of the steps that are worth taking apart. Most name another program."""
        found = set()
        for telling in telling_texts(named):
            if telling not in self._steps_with_text:
                indexes = [index for index, text in self._command_texts if telling in text]
                self._steps_with_text[telling] = indexes
            found.update(self._steps_with_text[telling])
        return sorted(found)

    def observe(self, condition: Condition, *, required: bool = False) -> Observation:
        """If it is `required`, a script that names the command may have met it unseen."""
        if condition.added:
            return self._added(condition)
        if condition.changed:
            return self._changed(condition)
        if condition.passes:
            return self._passes(condition)
        if missing := self.missing_for(condition):
            return missing
        found = []
        for _, observation in self.occurrences(condition, required=required):
            if observation.holds:
                return observation
            found.append(observation)
        return strongest(found) or Observation(False, f"the agent never {action_of(condition)}")

    def missing_for(self, condition: Condition) -> Observation | None:
        """Why the log cannot show a `command` or an `opened` condition, if it cannot."""
        if self.transcript.calls is None:
            return NO_LOG
        needs_commands = condition.command or condition.before or condition.after
        return NO_COMMANDS if needs_commands and not self.transcript.has_commands else None

    def occurrences(
        self, condition: Condition, *, required: bool
    ) -> Iterator[tuple[int, Observation]]:
        """Each step that ran the command or opened the file, or may have, with its index."""
        if condition.opened:
            for index, step in enumerate(self.steps):
                if found := _opened(step, condition):
                    yield index, found
            return
        for index in self.may_run(condition.command):
            if found := _ran(self.steps[index], condition, required):
                yield index, found

    def _changed(self, condition: Condition) -> Observation:
        if self.transcript.produced is None:
            return NO_CHANGE
        for path in self.transcript.produced:
            if is_named(path, condition.changed, condition.exceptions):
                return Observation(True, f"the agent changed {path}", file=path)
        return Observation(False, f"no changed file matches {_listed(condition.changed)}")

    def _added(self, condition: Condition) -> Observation:
        if self.transcript.added is None:
            return NO_CHANGE
        doubt = None
        for path, lines in self.transcript.added.items():
            if condition.files and not is_named(path, condition.files):
                continue
            if not lines.complete:
                doubt = Observation(None, f"not all lines added to {path} are known", file=path)
            for expression in condition.added:
                try:
                    match = self._searches[expression].first_match(lines.text)
                except TooSlow:
                    doubt = Observation(None, f"{quote(expression)} is too slow; simplify it")
                    continue
                if match:
                    index, text = match
                    number = lines.numbers[index] if lines.numbers else None
                    return Observation(True, f"the agent added {quote(text)}", None, path, number)
        return doubt or Observation(False, f"no added line matches {_listed(condition.added)}")

    def _passes(self, condition: Condition) -> Observation:
        found = []
        for command in condition.passes:
            check = self.transcript.tree_checks.get(command)
            if check is None or check.status == "not-run":
                why = f": {check.output}" if check else ""
                found.append(Observation(None, f"{quote(command)} was not run{why}"))
            elif check.status == "passed":
                found.append(Observation(True, f"{quote(command)} succeeds on the agent's work"))
            elif check.status == "failed":
                text = f"{quote(command)} fails on the agent's work: {check.output}"
                found.append(Observation(False, text.removesuffix(": ")))
        return strongest(found) or Observation(None, "the command fails without the agent's work")


def strongest(observations: list[Observation]) -> Observation | None:
    """The first that holds, else the first that may, else the last that does not."""
    for holds in (True, None):
        for observation in observations:
            if observation.holds is holds:
                return observation
    return observations[-1] if observations else None


def action_of(condition: Condition) -> str:
    if condition.opened:
        return f"opened {_listed(condition.opened)}"
    return f"ran {_listed(condition.command)}"


@lru_cache(maxsize=1000)
def _listed(texts: tuple[str, ...]) -> str:
    return " or ".join(map(quote, texts))


def _opened(step: Step, condition: Condition) -> Observation | None:
    for path in step.call.read:
        if is_named(path, condition.opened, condition.exceptions):
            return Observation(True, f"the agent opened {path}", step.call.line, path)
    for place in step.call.opaque:
        if could_be_named(place, condition.opened, condition.exceptions):
            text = f"a call of {step.call.tool} may have read {_listed(condition.opened)} unseen"
            return Observation(None, text, step.call.line)
    return None


def _ran(step: Step, condition: Condition, required: bool) -> Observation | None:
    command, line = step.command, step.call.line
    if not command:
        return None
    matches = is_command(command.wrappers + command.words, condition.command, condition.exceptions)
    if matches is False:
        if (required or _launches_a_shell(command.words)) and _names_it(command.inner, condition):
            text = f"{step.description} runs a script that names {_listed(condition.command)}"
            return Observation(None, text, line)
        return None
    if (
        condition.succeeded
        and command.succeeded is False
        and not runs_several_targets(command.words)
    ):
        how = "failed" if command.ran else "failed or was never reached"
        return Observation(False, f"the agent tried {step.description}, which {how}", line)
    if not all_of(matches, command.ran):
        text = f"the log does not show if the agent {action_of(condition)}: see {step.description}"
        return Observation(None, text, line)
    if condition.succeeded and not command.succeeded:
        return Observation(None, f"the log does not show if {step.description} succeeded", line)
    return Observation(True, f"the agent ran {step.description}", line)


def _launches_a_shell(words: tuple[str, ...]) -> bool:
    """The text that a shell is given behind a launcher, as in `uv run sh -c`, is not followed."""
    return any(shell_text(line.words) for line in command_lines(words)[1:])


def _names_it(inner: tuple[tuple[str, ...], ...], condition: Condition) -> bool:
    named, exceptions = condition.command, condition.exceptions
    return any(is_command(words, named, exceptions) is not False for words in inner)
