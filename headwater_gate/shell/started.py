"""The commands that a command line starts, read from its text without running it."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress

from tree_sitter import Node

from headwater_gate.shell.programs import SHELLS, WRAPPERS, split
from headwater_gate.shell.syntax import UnsupportedShell, parse, words

_BEFORE_A_PROGRAM = re.compile(r"-.*|\w+=.*|[\d.]+[smh]?")


def commands_in(argv: Sequence[str]) -> Iterator[Sequence[str]]:
    """Yield the command behind any `env` or `timeout`, and all that a shell or `find` runs."""
    command = _unwrapped(argv)
    if not command:
        return
    yield command
    if command[0] == "find":
        for index, word in enumerate(command):
            if word in ("-exec", "-execdir"):
                yield from commands_in(command[index + 1 :])
    with suppress(UnsupportedShell):
        for node in _command_nodes(parse(shell_text(command))):
            parts = [*node.children_by_field_name("name"), *node.children_by_field_name("argument")]
            inner: list[str] = []
            for part in parts:
                inner += words(part, lambda _: "$")
            yield from commands_in(inner)


def shell_text(command: Sequence[str]) -> str:
    """Return the script that `sh -c` is given, or "" for any other command."""
    arguments = split(command[1:], "o", stop=True)
    is_shell = posixpath.basename(command[0]) in SHELLS and arguments.has("-c")
    return arguments.operands[0] if is_shell and arguments.operands else ""


def _unwrapped(command: Sequence[str]) -> Sequence[str]:
    while command:
        if command[0] in WRAPPERS:
            command = split(command[1:], WRAPPERS[command[0]], stop=True).operands
        elif _BEFORE_A_PROGRAM.fullmatch(command[0]):
            command = command[1:]
        else:
            break
    return command


def _command_nodes(node: Node) -> Iterator[Node]:
    if node.type == "command":
        yield node
    for child in node.named_children:
        yield from _command_nodes(child)
