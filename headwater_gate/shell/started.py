"""The commands that a command line starts, read from its text without running it."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress

from tree_sitter import Node

from headwater_gate.shell.paths import UNKNOWN
from headwater_gate.shell.programs import SHELLS, WRAPPERS, Arguments, split
from headwater_gate.shell.syntax import MOST_WORDS, UnsupportedShell, parse, words

MOST_WORDS_KEPT = 60
_LONGEST_WORD = 200
_LONG_OPTION = re.compile(r"--[\w-]{1,40}=")
_BEFORE_A_PROGRAM = re.compile(r"-.*|\w+=.*|[\d.]+[smh]?")
_HERE_DOCUMENT = re.compile(
    r"""(?ms)(?P<shell>\b(?:ba|z)?sh (?:-s? )?)?<<-? ?(?P<quote>['"\\]?)(?P<end>\w+)['"]?"""
    r"(?P<rest>[^\n]*)(?P<body>.*?)(?:^\t*(?P=end)$|\Z)"
)
_PIPE_TO_A_SHELL = re.compile(r"\| *(?:sudo )?(?:ba|z)?sh\b(?! +(?:-c|[\w./]))")
_KEYWORD = re.compile(r"[!{}]|if|then|elif|else|fi|while|until|do|done|esac|eval|(?:ba|z)?sh")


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


def likely_commands(line: str) -> Iterator[Sequence[str]]:
    """Yield what looks like a command in a line that cannot be parsed. It errs on the high side."""
    text = _HERE_DOCUMENT.sub(_commands_of_here_document, line).replace("\\\n", " ")
    text = re.sub(r"(?m)^[ \t]*#.*|\d?[<>]&\d|\d?> ?/dev/null", "", text)
    if _PIPE_TO_A_SHELL.search(text):
        yield [UNKNOWN]
    for piece in re.split(r"[;&|\n()`]| -exec(?:dir)? ", text):
        command: Sequence[str] = re.sub(r"\$[^\s/]*", UNKNOWN, re.sub("['\"]", "", piece)).split()[
            :MOST_WORDS
        ]
        while (command := _unwrapped(command)) and _KEYWORD.fullmatch(
            posixpath.basename(command[0])
        ):
            command = command[1:]
        if command and set(command) != {UNKNOWN} and not command[0].startswith("#"):
            yield command


def _commands_of_here_document(match: re.Match[str]) -> str:
    """A here-document is text, but for its substitutions, unless a shell reads it."""
    if match["shell"]:
        return match["rest"] + match["body"]
    substitutions = [] if match["quote"] else re.findall(r"\$\(.*|`.*", match["body"])
    return "\n".join([match["rest"], *substitutions])


def without_wrapper(program: str, rest: Sequence[str]) -> tuple[Arguments, list[str]]:
    """Return the options of a program such as `env`, and the command that it starts, if any."""
    arguments = split(rest, WRAPPERS[program], stop=True)
    command = arguments.operands
    if program == "timeout":
        command = command[1:]  # The first operand is the duration.
    while command and re.match(r"\w+=", command[0]):
        command = command[1:]
    only_asks = program in ("command", "sudo") and arguments.has("-v", "-V", "-l")
    return arguments, [] if only_asks else command


def shortened(words: Sequence[str]) -> tuple[str, ...]:
    """Put `**` in place of long words and of the end of a long list, to keep transcripts small."""
    kept = []
    for word in words[:MOST_WORDS_KEPT]:
        if len(word) <= _LONGEST_WORD and "\n" not in word:
            kept.append(word)
        else:
            option = _LONG_OPTION.match(word)
            kept.append(option[0] + UNKNOWN if option else UNKNOWN)
    return (*kept, UNKNOWN) if len(words) > MOST_WORDS_KEPT else tuple(kept)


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
