"""Find the commands that a script, a target or a git hook of the project names.

They only ever turn `broken` into `unknown`, so in doubt a command is included.
"""

import re
import shlex
from collections.abc import Iterable, Iterator
from dataclasses import replace

from headwater_gate.models.transcript import Call, ShellCommand
from headwater_gate.obedience import programs
from headwater_gate.obedience.command_line import CommandLine, Words, command_lines
from headwater_gate.obedience.matching import is_command
from headwater_gate.obedience.project import (
    Project,
    ReadFile,
    folder_chosen,
    runs_in_other_packages,
    targets_named,
)
from headwater_gate.shell.paths import UNKNOWN, looks_like_file
from headwater_gate.shell.scripts import MOST_INNER_COMMANDS, as_shell_script, commands_named
from headwater_gate.shell.started import shell_text

_MOST_LEVELS = 6
_MOST_IN_A_TRANSCRIPT = 20_000
_INSTALL_HOOKS = (
    *("pre-commit install", "prek install", "lefthook install", "husky", "simple-git-hooks"),
    "git config core.hooksPath",
)


def with_inner_commands(
    calls: Iterable[Call], read: ReadFile, *, hooks_installed: bool = False
) -> tuple[Call, ...]:
    """Return the calls with `inner` filled in.

    A trial starts without git hooks, so they count once the agent installs them. For work in a
    developer's own clone, pass `hooks_installed`.
    """
    return InnerCommands(read, hooks_installed=hooks_installed).add_to(calls)


class InnerCommands:
    """Remembers what it has looked up, for use on many transcripts of one project."""

    def __init__(self, read: ReadFile, *, hooks_installed: bool) -> None:
        self._project = Project(read)
        self._starts_with_hooks = hooks_installed
        self._hooks_installed = hooks_installed
        self._found: dict[tuple[ShellCommand, bool], tuple[Words, ...]] = {}
        self._total = 0

    def add_to(self, calls: Iterable[Call]) -> tuple[Call, ...]:
        self._hooks_installed, self._total = self._starts_with_hooks, 0
        result = []
        for call in calls:
            commands = tuple(map(self._with_inner, call.commands))
            result.append(call if commands == call.commands else replace(call, commands=commands))
        return tuple(result)

    def _with_inner(self, command: ShellCommand) -> ShellCommand:
        if command.read_only and not command.words[0].endswith("git"):
            return command
        key = (command, self._hooks_installed)
        if key not in self._found:
            self._found[key] = self._follow(command)
        inner = self._found[key]
        for words in (command.words, *inner):
            if not self._hooks_installed:
                self._hooks_installed = bool(is_command(words, _INSTALL_HOOKS, ()))
        self._total += len(inner)
        if inner and self._total > _MOST_IN_A_TRANSCRIPT:
            inner = ((UNKNOWN,),)
        return replace(command, inner=inner) if inner else command

    def _follow(self, command: ShellCommand) -> tuple[Words, ...]:
        # The log has already shown what inline code and the agent's own scripts name.
        found = dict.fromkeys(command.inner)
        level = [(words, command.folder) for words in (command.words, *command.inner)]
        for _ in range(_MOST_LEVELS):
            below = []
            for outer, outer_folder in level:
                for inner, inner_folder in self._named_by(outer, outer_folder):
                    if inner not in found:
                        found[inner] = None
                        below.append((inner, inner_folder))
                if len(found) > MOST_INNER_COMMANDS:
                    return ((UNKNOWN,),)
            level = below
        return tuple(found)

    def _named_by(self, words: Words, folder: str) -> Iterator[tuple[Words, str]]:
        for line in command_lines(words):
            folder = folder_chosen(line, folder)
            if runs_in_other_packages(line):
                yield (UNKNOWN,), folder
            for script in self._scripts(line, folder):
                yield from ((command, folder) for command in commands_named(script))

    def _scripts(self, line: CommandLine, folder: str) -> Iterator[str]:
        """Yield the text of each script that the command may run."""
        arguments = line.words[1:]
        for target in targets_named(line):
            yield self._project.script(line.program, target, folder) or ""
        if "/" in line.words[0] or looks_like_file(line.words[0]):
            yield self._script_file(line, folder)
        if line.program in ("source", ".") and arguments:
            yield self._project.text(arguments[0], folder) or ""
        if line.program in programs.MAY_LAUNCH:
            # We cannot tell where their own arguments end and the command begins.
            yield from (shlex.join(arguments[start:]) for start in range(len(arguments)))
        if line.program in programs.RUN_PACKAGE_SCRIPTS:
            names = [operand.text.removeprefix("npm:") for operand in line.operands]
            yield from (f"npm run {name}" for name in names)
        if line.program == "lint-staged":
            yield self._project.script("simple-git-hooks", "lint-staged", folder) or ""
        if line.program == "git" and self._hooks_installed:
            yield from self._hooks(line)
        yield shell_text(line.words)

    def _script_file(self, line: CommandLine, folder: str) -> str:
        path = line.words[0]
        text = self._project.text(path, folder) or self._project.text(path) or ""
        text = as_shell_script(path, text)
        # A script finds its neighbours through its own folder, or through the project's root.
        own_folder = path.rpartition("/")[0] or "."
        text = re.sub(r"\$\(dirname [^()]*\)|\$\{?\w*SCRIPTS?_?DIR\}?", lambda _: own_folder, text)
        return re.sub(r'"?\$\{?[@*]\}?"?', lambda _: shlex.join(line.words[1:]), text)

    def _hooks(self, line: CommandLine) -> Iterator[str]:
        subcommand = line.operands[0].text if line.operands else ""
        if subcommand not in ("commit", "push") or "--no-verify" in line.options:
            return
        hook = f"pre-{subcommand}"
        for folder in (".husky", ".githooks", ".hooks"):
            yield self._project.text(hook, folder) or ""
        for program in ("lefthook", "simple-git-hooks"):
            yield self._project.script(program, hook) or ""
        if self._project.text(".pre-commit-config.yaml"):
            yield "pre-commit run"
