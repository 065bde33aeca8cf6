"""What one simple command does to the ways in which a line may have gone."""

import posixpath
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import takewhile
from typing import Any, NamedTuple

from headwater_gate.shell import programs
from headwater_gate.shell.edits import Written, files_written, inline_code
from headwater_gate.shell.outcomes import (
    Jump,
    Outcome,
    Outcomes,
    Scope,
    entered_subshell,
    going_on,
    left_subshell,
    merged,
    with_jump,
    with_scope,
    with_state,
    with_status,
)
from headwater_gate.shell.output import CallResult, CommandOutput
from headwater_gate.shell.paths import ANYTHING, UNKNOWN, PathResolver, is_pattern
from headwater_gate.shell.scripts import commands_named, started_by_code
from headwater_gate.shell.started import without_wrapper
from headwater_gate.shell.syntax import UnsupportedShell

MOST_COMMANDS = 300
STATUS = "\x01"
"""In a word: the value of `$?`."""

_FIXED_STATUS = {"true": True, ":": True, "false": False, "echo": True, "printf": True, "pwd": True}
_JUMPS: dict[str, Jump] = {
    "exit": "exit",
    "return": "return",
    "break": "break",
    "continue": "continue",
}
# These finish at once, and say so under their own name when they fail.
_REPORT_ERRORS = {"cat", "chmod", "cp", "ls", "mkdir", "mv", "rm", "sed", "tee", "touch"}
_SET_VARIABLES = {"read", "mapfile", "readarray", "getopts", "let", "source", "."}
_KEYWORDS = {"!", "{", "}", "then", "do", "done", "fi", "else", "if", "for", "while", "coproc"}


class Reached(NamedTuple):
    """A command that the line reaches in at least one of the ways that it may have gone."""

    words: tuple[str, ...]
    folder: str
    written: Written | None
    redirected_to: tuple[str, ...] = ()
    wrappers: tuple[str, ...] = ()
    inner: tuple[tuple[str, ...], ...] = ()


class Surroundings(NamedTuple):
    """What holds for a command because of the place where it stands."""

    output_hidden: bool = False
    errors_hidden: bool = False
    tested: bool = False
    """Its status is tested, so `set -e` does not apply."""
    interruptible: bool = False
    """Its subshell may be ended after any command, as by `timeout` or by a closed pipe."""
    repeated: bool = False
    input_text: str | None = ""
    """The here-document on its standard input. None for a pipe or a file."""
    wrappers: tuple[str, ...] = ()
    redirected_to: tuple[str, ...] = ()


class SimpleCommands(ABC):
    """Each method takes the outcomes that reach a command, and returns those after it."""

    def __init__(
        self, line: str, result: CallResult, output: CommandOutput, workspace: PathResolver
    ) -> None:
        self._line = line
        self._output = output
        self._workspace = workspace
        self._may_be_unfinished = result.stopped or (result.ok is None and result.text is None)
        self._around = Surroundings(errors_hidden=result.text is None)
        self._streams_moved = False
        """After `exec > file`, the log no longer shows what commands print."""
        self.reached: list[Reached] = []

    @abstractmethod
    def script(self, text: str, outcomes: Outcomes) -> Outcomes:
        """Follow a list of commands."""

    @contextmanager
    def _where(self, **changes: Any) -> Iterator[None]:
        before = self._around
        self._change(**changes)
        yield
        self._around = before

    def _change(self, **changes: Any) -> None:
        self._around = self._around._replace(**changes)

    @property
    def _errors_are_shown(self) -> bool:
        return not (self._around.errors_hidden or self._streams_moved)

    def _command(self, words: list[str], outcomes: Outcomes) -> Outcomes:
        """Follow one simple command, given as its expanded words."""
        program, rest = posixpath.basename(words[0]), words[1:]
        if words[0] in _KEYWORDS:
            # The parser took a keyword for a program, so the rest of its tree is wrong too.
            raise UnsupportedShell
        if program in programs.WRAPPERS:
            return self._wrapper(program, words, outcomes)
        if program in programs.SHELLS:
            return self._shell(program, words, outcomes)
        if program == "find":
            outcomes = self._find(rest, outcomes)
        return self._plain_command(program, words, outcomes)

    def _plain_command(self, program: str, words: list[str], outcomes: Outcomes) -> Outcomes:
        """Follow a builtin or a program."""
        rest = words[1:]
        if program in ("cd", "pushd", "popd"):
            return self._change_folder(words, outcomes)
        if program in _JUMPS:
            return self._jump(_JUMPS[program], rest, outcomes)
        if program == "set":
            return merged(_with_options(one, rest) for one in with_status(outcomes, True))
        if program == "trap" and rest:
            return self._perhaps(self._in_subshell(rest[0], outcomes), outcomes, True)
        if program == "echo":
            outcomes = [one for one in outcomes if self._may_have_echoed(rest, one)]
        if program in _SET_VARIABLES or (program == "printf" and "-v" in rest):
            outcomes = without_variables(outcomes)
        return self._run(words, outcomes, self._known_status(program, rest))

    def _run(self, words: Sequence[str], outcomes: Outcomes, ok: bool | None = None) -> Outcomes:
        """Record a command that starts no other one that we can see."""
        if not outcomes:
            return []
        if len(self.reached) >= MOST_COMMANDS:
            raise UnsupportedShell
        around, bit = self._around, 1 << len(self.reached)
        words = tuple(word.replace(STATUS, UNKNOWN) for word in words)
        written = files_written(words, around.input_text or "")
        code = started_by_code(inline_code(words, around.input_text or ""))
        inner = commands_named(code) if code else ()
        self.reached.append(
            Reached(
                words, folder_of(outcomes), written, around.redirected_to, around.wrappers, inner
            )
        )
        after = with_status(outcomes, ok, bit)
        if around.interruptible:
            after += with_jump(with_status(outcomes, False, bit), "exit")
        if self._may_be_unfinished and ok is None:
            after += with_jump(with_status(outcomes, None, bit), "killed")
        return after

    def _known_status(self, program: str, rest: list[str]) -> bool | None:
        if program in _FIXED_STATUS:
            return _FIXED_STATUS[program]
        if not self._errors_are_shown:
            return None
        if program in _REPORT_ERRORS:
            return None if self._output.mentions(f"{program}: ", "sage: ") else True
        if program == "git" and rest[:1] == ["add"]:
            return None if self._output.mentions("fatal: ", "error: ", "ignored by") else True
        if program in ("source", ".") and rest and rest[0].endswith("/activate"):
            return None if self._output.mentions(rest[0]) else True
        return None

    def _may_have_echoed(self, words: list[str], outcome: Outcome) -> bool:
        """An `echo` whose text is missing from the output did not run, or had another `$?`.

        Text that is there shows nothing, since any program could have printed it.
        """
        text = " ".join(words).strip()
        if self._around.output_hidden or self._streams_moved or re.search(r"^-|[*?\\~{\n]", text):
            return True
        status = "0" if outcome.state.ok else "[1-9][0-9]*"
        return self._output.may_hold(status.join(map(re.escape, text.split(STATUS))))

    def _change_folder(self, words: list[str], outcomes: Outcomes) -> Outcomes:
        operands = programs.split(words[1:], "").operands
        target = operands[0] if operands else {"cd": "~"}.get(words[0], "-")
        ok = None
        if self._errors_are_shown and not self._output.mentions(f"{words[0]}:"):
            ok = True
        elif self._output.mentions(f"cd: {target}: No such") and not self._around.repeated:
            ok = False if self._line.count(f"cd {target}") == 1 else None
        moved, others = going_on(self._run(words, outcomes, ok), ok=True)
        for outcome in moved:
            scope = outcome.state.scope
            folder = self._workspace.name(target, scope.folder)
            known = target != "-" and not is_pattern(folder)
            others += with_scope([outcome], scope._replace(folder=folder if known else ANYTHING))
        return merged(others)

    def _jump(self, jump: Jump, rest: list[str], outcomes: Outcomes) -> Outcomes:
        if jump in ("break", "continue"):
            if rest or not self._around.repeated:
                raise UnsupportedShell
            outcomes = with_status(outcomes, True)
        elif rest and rest[0] != STATUS:
            outcomes = with_status(outcomes, rest[0] == "0" if rest[0].isdecimal() else None)
        return with_jump(outcomes, jump)

    def _wrapper(self, program: str, words: list[str], outcomes: Outcomes) -> Outcomes:
        """Follow a program such as `env` or `xargs` into the command that it starts."""
        arguments, command = without_wrapper(program, words[1:])
        if not command:
            self._streams_moved |= program == "exec"
            return self._run(words, outcomes)
        with self._where(wrappers=(*self._around.wrappers, *words[: -len(command)])):
            return self._wrapped(program, arguments, command, outcomes)

    def _wrapped(
        self, program: str, arguments: programs.Arguments, command: list[str], outcomes: Outcomes
    ) -> Outcomes:
        if program == "xargs":
            return self._xargs(arguments, command, outcomes)
        if program in ("command", "builtin", "time"):
            return self._command(command, outcomes)
        inner = entered_subshell(outcomes)
        if chosen := arguments.options.get("-C") or arguments.options.get("--chdir"):
            inner = with_scope(inner, Scope(self._workspace.name(chosen, folder_of(inner))))
        with self._where(interruptible=self._around.interruptible or program == "timeout"):
            after = left_subshell(self._command(command, inner))
        if self._output.mentions(f"{program}: "):
            # The wrapper itself may have failed: the sandbox has no sudo.
            after += with_status(outcomes, False)
        if program == "exec":
            running, killed = going_on(after)
            return killed + with_jump(running, "exit")
        return after

    def _xargs(
        self, arguments: programs.Arguments, command: list[str], outcomes: Outcomes
    ) -> Outcomes:
        mark = arguments.options.get("-I")
        filled = [word.replace(mark, UNKNOWN) for word in command] if mark else [*command, UNKNOWN]
        first = len(self.reached)
        with self._where(input_text="", repeated=True):
            after = left_subshell(self._command(filled, entered_subshell(outcomes)))
        if arguments.has("-r", "--no-run-if-empty", "-I", "-i"):
            return self._perhaps(self._after_repeats(after, first), outcomes, None)
        return after

    def _find(self, rest: list[str], outcomes: Outcomes) -> Outcomes:
        for index, word in enumerate(rest):
            if word not in ("-exec", "-execdir"):
                continue
            template = takewhile(lambda part: part not in (";", "+"), rest[index + 1 :])
            if command := [part.replace("{}", programs.glob_of_find(rest)) for part in template]:
                after = left_subshell(self._command(command, entered_subshell(outcomes)))
                outcomes, _ = going_on(self._perhaps(after, outcomes, None))
        return outcomes

    def _shell(self, program: str, words: list[str], outcomes: Outcomes) -> Outcomes:
        if program == "eval":
            return self.script(" ".join(words[1:]), outcomes)
        arguments = programs.split(words[1:], "oO", stop=True)
        runs_a_file = arguments.operands and not arguments.has("-c", "-s")
        if runs_a_file or arguments.has("-n", "--version"):
            return self._run(words, outcomes)
        text = self._around.input_text
        if arguments.has("-c"):
            text = "".join(arguments.operands[:1])
        if text is None:
            return self._run([UNKNOWN], outcomes)
        options = list(takewhile(lambda word: word != text, words[1:]))
        inner = with_scope(entered_subshell(outcomes), Scope(folder_of(outcomes)))
        with self._where(tested=False):
            return left_subshell(self.script(text, [_with_options(one, options) for one in inner]))

    def _in_subshell(self, text: str, outcomes: Outcomes) -> Outcomes:
        return left_subshell(self.script(text, without_variables(entered_subshell(outcomes))))

    def _perhaps(self, after: Outcomes, before: Outcomes, ok: bool | None) -> Outcomes:
        """Join the outcomes of running something with those of skipping it."""
        return with_status(after + before, ok)

    def _after_repeats(self, outcomes: Outcomes, first: int) -> Outcomes:
        """Allow that the commands from index `first` on also ran in earlier rounds, either way."""
        bits = (1 << len(self.reached)) - (1 << first)
        return [Outcome(state, ran, ok | bits, bad | bits) for state, ran, ok, bad in outcomes]


def folder_of(outcomes: Outcomes) -> str:
    folders = {outcome.state.scope.folder for outcome in outcomes}
    return folders.pop() if len(folders) == 1 else ANYTHING


def without_variables(outcomes: Outcomes) -> Outcomes:
    result = []
    for outcome in outcomes:
        result += with_scope([outcome], outcome.state.scope._replace(variables=frozenset()))
    return merged(result)


def _with_options(outcome: Outcome, words: Sequence[str]) -> Outcome:
    """Apply the options of `set` or of a shell, such as `-euo pipefail` and `+e`."""
    options = set(outcome.state.scope.options)
    turn_on = True
    for word in words:
        named = {word} & {"errexit", "pipefail"}
        if re.fullmatch(r"[-+][A-Za-z]+", word):
            turn_on = word[0] == "-"
            named = {"errexit"} if "e" in word else set()
        options = options | named if turn_on else options - named
    scope = outcome.state.scope._replace(options=frozenset(options))
    return with_state(outcome, outcome.state._replace(scope=scope))
