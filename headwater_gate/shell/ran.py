"""Which commands a shell line really ran, how they ended, and which files they wrote."""

import posixpath
from collections.abc import Iterable, Sequence
from functools import lru_cache, reduce

from headwater_gate.models.transcript import ShellCommand
from headwater_gate.shell.control_flow import ControlFlow
from headwater_gate.shell.edits import Written, files_written
from headwater_gate.shell.outcomes import Outcome, Scope, State, joined
from headwater_gate.shell.output import CallResult, CommandOutput
from headwater_gate.shell.paths import (
    LONGEST_PATH,
    SANDBOX_WORKSPACE,
    UNKNOWN,
    PathResolver,
    is_pattern,
    looks_like_file,
)
from headwater_gate.shell.programs import WRAPPERS
from headwater_gate.shell.simple_commands import MOST_COMMANDS, Reached
from headwater_gate.shell.started import MOST_WORDS_KEPT, likely_commands, shortened
from headwater_gate.shell.syntax import UnsupportedShell

HIDDEN_COMMANDS = ShellCommand((UNKNOWN,), ran=None, maybe_edited=(".",))
"""Stands for any commands that the log does not show."""

_LONGEST_REMEMBERED_LINE = 300
_LONGEST_VALUE = 7
_MOST_PATHS = 100
_SUCCEEDED = CallResult(ok=True)
_SANDBOX = PathResolver(SANDBOX_WORKSPACE)


def shell_commands(
    line: str,
    result: CallResult | None = _SUCCEEDED,
    workspace: PathResolver = _SANDBOX,
    folder: str = ".",
) -> tuple[ShellCommand, ...]:
    """Return the commands that a line ran or may have run, in order.

    `result` is None for a call that never ended. By default the line exited with 0, and its
    output is not known.
    """
    if result and not result.ran:
        return ()
    # An error with no output is the CLI's own, such as a hook's denial or a failure to start.
    started = result is not None and not (result.ok is False and result.text is None)
    result = result if result and started else CallResult()
    output = CommandOutput(result, workspace)
    if output.has_shell_error or len(line) > _LONGEST_REMEMBERED_LINE:
        return _follow(line, result, output, workspace, folder, started)
    # Agents run the same few lines over and over, and their output seldom makes a difference.
    answers = _answers(line, result._replace(text=result.text and "?"), workspace, folder, started)
    for missing, commands in answers:
        if not any(text in (result.text or "") for text in missing):
            return commands
    commands = _follow(line, result, output, workspace, folder, started)
    if output.missing is not None:
        answers[:] = [(output.missing, commands)]
    return commands


@lru_cache(maxsize=1000)
def _answers(*_question: object) -> list[tuple[set[str], tuple[ShellCommand, ...]]]:
    """Hold the commands of a line, with the texts that its output must lack for them to hold."""
    return []


def _follow(
    line: str,
    result: CallResult,
    output: CommandOutput,
    workspace: PathResolver,
    folder: str,
    started: bool,
) -> tuple[ShellCommand, ...]:
    flow = ControlFlow(line, result, output, workspace)
    try:
        outcomes = flow.script(line, [Outcome(State(Scope(folder)))])
    except (UnsupportedShell, RecursionError):
        return _guessed(line, workspace, folder)
    if result.ok is not None and not result.stopped:
        outcomes = [outcome for outcome in outcomes if outcome.state.ok == result.ok]
    if not outcomes or not started or output.has_shell_error:
        return tuple(_record(one, None, None, workspace) for one in flow.reached)
    _, surely_ran, succeeded, failed = reduce(joined, outcomes)
    commands = []
    for index, reached in enumerate(flow.reached):
        bit = 1 << index
        if (succeeded | failed) & bit:
            ok = None if succeeded & failed & bit else bool(succeeded & bit)
            commands.append(_record(reached, bool(surely_ran & bit), ok, workspace))
    return tuple(commands)


def _guessed(line: str, workspace: PathResolver, folder: str) -> tuple[ShellCommand, ...]:
    """Return what a line that we cannot follow may have run."""
    commands: list[ShellCommand] = []
    for words in dict.fromkeys(map(tuple, likely_commands(line))):
        if len(commands) == MOST_COMMANDS:
            return (*commands, HIDDEN_COMMANDS)
        reached = Reached(words, folder, Written(places=[UNKNOWN]))
        if files_written(words, "") == Written() and not any(">" in word for word in words):
            reached = Reached(words, folder, Written())
        commands.append(_record(reached, None, None, workspace))
    return tuple(commands)


def _record(
    reached: Reached, ran: bool | None, ok: bool | None, workspace: PathResolver
) -> ShellCommand:
    if reached.words == (UNKNOWN,):
        return HIDDEN_COMMANDS
    files, places = reached.written or Written()
    edited: set[str] = set()
    maybe_edited = {workspace.name(place, reached.folder) for place in places}
    for names, sure in ((files, ran and ok), (reached.redirected_to, ran)):
        for name in names:
            path = workspace.name(name, reached.folder)
            if sure and not is_pattern(path):
                edited.add(path)
            if path not in edited or (names is files and _may_be_folder(path, files)):
                maybe_edited.add(path)
    return ShellCommand(
        shortened(reached.words),
        True if ran else None,
        ok,
        read_only=reached.written is not None and not _inside(edited | maybe_edited),
        edited=_inside(edited)[:_MOST_PATHS],
        maybe_edited=(".",) if len(edited | maybe_edited) > _MOST_PATHS else _inside(maybe_edited),
        inner=reached.inner,
        wrappers=tuple(map(_without_long_value, reached.wrappers[:MOST_WORDS_KEPT])),
        folder=reached.folder[:LONGEST_PATH],
    )


def _may_be_folder(path: str, others: Sequence[str]) -> bool:
    """Say whether all that is below the path may have been written, as by `rm -r`."""
    name = posixpath.basename(path)
    receives_a_file = any(
        posixpath.basename(posixpath.dirname(other)) == name and looks_like_file(other)
        for other in others
    )
    return not looks_like_file(path) and not receives_a_file


def _inside(paths: Iterable[str]) -> tuple[str, ...]:
    kept = [path for path in paths if not path.startswith("/") and len(path) <= LONGEST_PATH]
    return tuple(sorted(path for path in kept if "\n" not in path))


def _without_long_value(word: str) -> str:
    """A long value may be a secret, and no rule would name it."""
    name, equals, value = word.rpartition("=")
    if len(value) <= _LONGEST_VALUE and (not equals or name.strip("-").isidentifier()):
        return word
    if posixpath.basename(word) in WRAPPERS:
        return posixpath.basename(word)
    if equals:
        return f"{word.partition('=')[0]}={UNKNOWN}"
    return word if word.startswith("--") else UNKNOWN
