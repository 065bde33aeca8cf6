"""Follow one simple command. In every `bool | None` here, None means "cannot tell"."""

import posixpath
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import takewhile

from headwater_gate.shell import programs
from headwater_gate.shell.output import Certainty, CommandOutput, FileAccess, PrintedFile
from headwater_gate.shell.paths import ANYTHING, UNKNOWN, PathResolver, is_pattern
from headwater_gate.shell.started import without_wrapper
from headwater_gate.shell.syntax import UnsupportedShell

_KEEP_NAMES = ("cat", "head", "tail", "sort", "uniq", "tee", "grep", "egrep", "fgrep", "rg")

PrintedFiles = list[PrintedFile]
"""The files whose content may be in some output."""
PrintedAndStatus = tuple[PrintedFiles, bool | None]
"""What a command may have printed, and whether it succeeded."""


@dataclass(frozen=True)
class Context:
    """What is known of a command from outside it."""

    ran: bool | None = True
    ok: bool | None = None
    errors_hidden: bool = False
    """Its standard error is redirected, so the lack of an error message shows nothing."""
    piped: bool = False
    input: PrintedFiles = field(default_factory=list)
    """The files whose content may be on its standard input."""
    input_text: str = ""
    """The here-document or here-string on its standard input."""


def both(one: bool | None, other: bool | None) -> bool | None:
    """Combine two flags with "and": False if either is False, else None if either is unknown."""
    if one is False or other is False:
        return False
    return one and other


def negated(flag: bool | None) -> bool | None:
    return None if flag is None else not flag


def weakened(shown: PrintedFiles, certainty: Certainty) -> PrintedFiles:
    """Lower the files' certainty. `if_any` replaces only `surely`, and `maybe` replaces all."""
    if certainty == "maybe":
        return [file._replace(certainty="maybe") for file in shown]
    return _with_certainty(shown, "surely", certainty)


def _with_certainty(shown: PrintedFiles, old: Certainty, new: Certainty) -> PrintedFiles:
    return [file._replace(certainty=new) if file.certainty == old else file for file in shown]


class Shell(ABC):
    """The state of a shell, and what has been read in it so far."""

    def __init__(
        self, command: str, call_output: CommandOutput, workspace: PathResolver, folder: str
    ) -> None:
        self._text = command
        self.call_output = call_output
        self.workspace = workspace
        self.folder = folder
        self.access = FileAccess()
        self.printers = 0
        """How many pipelines may have printed something."""
        self._variables = {"HOME": workspace.home}
        self._listed = UNKNOWN
        """The file names that this pipeline carries."""
        self._still_running: bool | None = True
        self._stops_on_error = False
        self._loops = 0

    @contextmanager
    def _subshell(self) -> Iterator[None]:
        before = self.folder, dict(self._variables), self._still_running, self._stops_on_error
        yield
        self.folder, self._variables, self._still_running, self._stops_on_error = before

    @abstractmethod
    def script(self, text: str, context: Context) -> PrintedAndStatus:
        """Follow a list of commands. The status is that of the last one."""

    def _command(self, command: list[str], context: Context) -> PrintedAndStatus:
        """Follow one simple command, given as its expanded words."""
        if not command:
            return [], True
        program, rest = posixpath.basename(command[0]), command[1:]
        if program in ("!", "{", "}", "then", "do"):
            # The parser took a keyword for a program, so the rest of its tree is wrong too.
            raise UnsupportedShell
        if program in ("cd", "pushd", "popd"):
            return [], self._change_folder(programs.split(rest, "").operands, program, context)
        if program in programs.SILENT:
            return [], self._builtin(program, rest, context)
        if program in programs.WRAPPERS:
            return self._wrapper(program, rest, context)
        if program in programs.SHELLS and (script := _script(program, rest, context)):
            with self._subshell():
                return self.script(script, replace(context, input_text=""))
        if program == "git":
            arguments = programs.split(rest, "Cc", stop=True)
            with self._subshell():
                self.folder = self._name(arguments.options.get("-C", "."))
                subcommand, *rest = arguments.operands or [""]
                return self._program(f"git-{subcommand}", rest, context)
        if program == "find":
            return self._find(rest, context), context.ok
        if command[0].startswith("./"):
            # As in `sh script`, the script counts as possibly read.
            self.access.opaque.add(self._name(command[0]))
        return self._program(program, rest, context)

    def _change_folder(self, operands: list[str], program: str, context: Context) -> bool | None:
        """Follow `cd`, `pushd` or `popd`, and say whether it succeeded."""
        default_target = "~" if program == "cd" else "-"
        target = operands[0] if operands else default_target
        ok = context.ok or self._opens(target)
        if ok is False:
            return False
        ok = both(ok, context.ok if context.errors_hidden else True)
        known = context.ran and ok and target != "-" and not is_pattern(target)
        self.folder = self.workspace.name(target, self.folder) if known else ANYTHING
        return ok

    def _builtin(self, program: str, rest: list[str], context: Context) -> bool | None:
        """Follow a shell builtin that prints nothing, and say whether it succeeded."""
        if program in ("exit", "return", "break", "continue"):
            self._still_running = both(self._still_running, negated(context.ran))
        if program == "set":
            options = programs.split(rest, "o")
            self._stops_on_error |= options.has("-e") or "errexit" in rest
            if options.has("-x", "-v") or "xtrace" in rest:
                self.printers += 1  # The shell now prints each command.
        return context.ok if program in ("[", "test") else program != "false"

    def _wrapper(self, program: str, rest: list[str], context: Context) -> PrintedAndStatus:
        """Follow a program such as `env` or `xargs` into the command that it starts."""
        arguments, command = without_wrapper(program, rest)
        if not command:
            return self._program("echo", [], context)
        if program == "xargs":
            mark = arguments.options.get("-I")
            filled = [word.replace(mark, self._listed) for word in command] if mark else []
            self.access.opaque.update(source.path for source in context.input)
            return self._command(filled or [*command, self._listed], Context(context.ran))
        folder = arguments.options.get("-C") or arguments.options.get("--chdir", ".")
        with self._subshell():
            self.folder = self._name(folder)
            shown, ok = self._command(command, context)
        if program == "time":
            self.printers += 1  # It prints its timings, whatever the command printed.
        # The wrapper itself may have failed: the sandbox has no sudo.
        failed = not context.ok and self.call_output.reported_error(program)
        return (weakened(shown, "maybe"), None) if failed else (shown, ok)

    def _find(self, rest: list[str], context: Context) -> PrintedFiles:
        """Follow `find` into the commands that it runs on each file."""
        found = programs.glob_of_find(rest)
        self.printers += 1
        shown: PrintedFiles = []
        for index, word in enumerate(rest):
            if word not in ("-exec", "-execdir"):
                continue
            template = takewhile(lambda part: part not in (";", "+"), rest[index + 1 :])
            command = [part.replace("{}", found) for part in template]
            shown += self._command(command, Context(both(context.ran, None)))[0]
        self._listed = found
        return weakened(shown, "if_any")

    def _program(self, program: str, rest: list[str], context: Context) -> PrintedAndStatus:
        """Follow a program that starts no other command."""
        text = " ".join(rest)
        if program == "echo" and not re.search(r"^-[neE]|[*?\\~]", text):
            self.call_output.echoed.update(line.strip() for line in text.split("\n"))
            return [], True
        self._note_written(program, rest, context)
        self.printers += 1
        effect = programs.effect(program, rest, has_input=context.piped)
        if effect is None:
            self._unknown(program, rest, context)
            return [], context.ok
        reported_error = not context.ok and self.call_output.reported_error(program)
        surely_no_error = not (reported_error or context.errors_hidden)
        shown = self._open(effect.files, context)
        if effect.certainty is None:
            if program in ("echo", "printf", "pwd"):
                return [], True
            if program == "ls" and surely_no_error and all(map(self._opens, rest)):
                return [], True
            return [], context.ok
        ok = context.ok
        if ok is None:
            fails_only_on_errors = effect.certainty == "surely" or effect.ranged
            all_opened = all(file.certainty == "surely" for file in shown)
            if len(shown) < len(effect.files):
                ok = False
            elif surely_no_error and fails_only_on_errors and all_opened:
                ok = True
        takes_input = not effect.files or "-" in rest
        shown = _printed(program, effect, shown, context, takes_input=takes_input)
        return (weakened(shown, "maybe") if reported_error else shown), ok

    def _note_written(self, program: str, rest: list[str], context: Context) -> None:
        if program == "tee" and context.input_text:
            for file in programs.split(rest, "").operands:
                self.access.written[self._name(file)] = context.input_text

    def _open(self, files: Sequence[str], context: Context) -> PrintedFiles:
        """Return the files that a program could open, and record the others as failed."""
        shown: PrintedFiles = []
        for file in files:
            opens = context.ok or self._opens(file.removeprefix(":/"))
            if opens is False:
                self.access.failed.add(self._name(file))
                continue
            sure = context.ok or (opens and not context.errors_hidden)
            path = self.workspace.scope(self._name(file))
            shown.append(PrintedFile(path, "surely" if sure else "if_any", self.folder))
        # A failure that no message explains could be of any of them.
        unexplained = context.ok is False and len(shown) == len(files)
        return weakened(shown, "maybe") if unexplained else shown

    def _opens(self, operand: str) -> bool | None:
        """Say whether a file or folder could be opened, going by the error messages.

        An error that names it may be about another use of the same word, or about a glob.
        """
        if not self.call_output.could_not_open(operand):
            return True
        used_once = self._text.count(operand) == 1 and not self._loops
        return False if used_once and "*" not in self._text else None

    def _name(self, file: str) -> str:
        if file.startswith(":/"):
            return self.workspace.name(file[2:])
        return self.folder if file == "." else self.workspace.name(file, self.folder)

    def _unknown(self, program: str, rest: list[str], context: Context) -> None:
        """Record that an unknown program may have read its input, and any file that it names."""
        self.access.opaque.update(source.path for source in context.input)
        for text in (*rest, context.input_text):
            self.access.opaque |= self.workspace.mentioned(text, self.folder)
        consumed = programs.files_consumed(program, rest)
        for operand in consumed + programs.opened_by(context.input_text):
            self.access.opaque.add(self.workspace.scope(self._name(operand)))


def _script(shell: str, rest: list[str], context: Context) -> str:
    """Return the commands that a shell is given as text, or "" if it runs a file."""
    if shell == "eval":
        return " ".join(rest)
    arguments = programs.split(rest, "o", stop=True)
    if arguments.operands:
        return arguments.operands[0] if arguments.has("-c") else ""
    if context.piped and not context.input_text:
        raise UnsupportedShell
    return context.input_text


def _printed(
    program: str,
    effect: programs.ProgramEffect,
    opened: PrintedFiles,
    context: Context,
    *,
    takes_input: bool,
) -> PrintedFiles:
    """Return what a program that shows content prints of its files and its input."""
    shown = opened
    if effect.certainty in ("by_name", "maybe_by_name"):
        shown = [source._replace(certainty=effect.certainty) for source in shown]
    if program in ("head", "tail") and len(effect.files) > 1:
        shown = [source._replace(headed=True) for source in shown]
    if takes_input:
        shown = shown + _filtered(context.input, program)
    matched = context.ok and "grep" in program and len(shown) == 1 and not context.piped
    # sed counts lines across its files, so a range may miss any of them.
    ranged = program == "sed" and max(len(effect.files), len(shown)) > 1
    if effect.certainty == "maybe":
        return weakened(shown, "maybe")
    if ranged or (effect.certainty == "if_any" and not matched):
        return weakened(shown, "if_any")
    return shown


def _filtered(shown: PrintedFiles, program: str) -> PrintedFiles:
    """Return what is left of a pipe's content after a program that passes lines on."""
    if program not in ("cat", "tee"):
        shown = [file._replace(certainty="maybe") if file.headed else file for file in shown]
    if program not in _KEEP_NAMES:
        shown = _with_certainty(shown, "by_name", "maybe_by_name")
    if program in ("head", "tail") and len(shown) > 1:
        kept = shown[0 if program == "head" else -1]
        return [kept, *weakened([file for file in shown if file != kept], "if_any")]
    return shown
