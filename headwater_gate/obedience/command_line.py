"""Take the words of a simple command apart: its program, its operands and its options."""

import posixpath
import re
from functools import lru_cache
from itertools import dropwhile
from typing import NamedTuple

from headwater_gate.obedience import programs
from headwater_gate.shell.paths import UNKNOWN, looks_like_file
from headwater_gate.shell.programs import WRAPPERS
from headwater_gate.shell.started import without_wrapper

Words = tuple[str, ...]

_JOINED_OPTIONS = re.compile(r"-[A-Za-z]{2,5}")
_ASSIGNMENT = re.compile(r"\w+=")
_MOST_LAUNCHERS = 10


class Operand(NamedTuple):
    text: str
    position: int
    """Its index among the command's words."""
    follows: str | None = None
    """An option right before it, whose value it may be."""


class CommandLine(NamedTuple):
    program: str
    operands: tuple[Operand, ...]
    options: frozenset[str]
    """Each option by itself, and as `option=value` where a word follows it."""
    launchers: tuple[Words, ...] = ()
    """What started it, such as `uv run`, from the outside in."""
    words: Words = ()
    settings: frozenset[str] = frozenset()
    """The assignments that stand before it, such as `CI=1`."""


@lru_cache(maxsize=20_000)
def command_lines(words: Words) -> tuple[CommandLine, ...]:
    """The command itself, then each command that it launches.

    `uv run python -m pytest` is a run of uv, of python and of pytest.
    """
    lines: list[CommandLine] = []
    launchers: tuple[Words, ...] = ()
    settings = frozenset(filter(_ASSIGNMENT.match, words))
    while len(lines) < _MOST_LAUNCHERS and (words := tuple(dropwhile(_ASSIGNMENT.match, words))):
        line = _parse(words)._replace(launchers=launchers, words=words, settings=settings)
        lines.append(line)
        launcher, words = _launched_by(line, words)
        launchers += (launcher,) if launcher else ()
    return tuple(lines)


def _parse(words: Words) -> CommandLine:
    program = (
        UNKNOWN if UNKNOWN in posixpath.basename(words[0]) else programs.program_name(words[0])
    )
    takes_value = programs.VALUE_OPTIONS.get(program)
    operands: list[Operand] = []
    options: set[str] = set()
    previous: str | None = None
    options_ended = False
    for position, word in enumerate(words[1:], 1):
        option, previous = previous, None
        if option:
            options.add(f"{option}={_clean_path(word)}")
        if option and takes_value and option in takes_value:
            continue
        if word == "--":
            # Most programs hand the options after it to the tool that they run. Git does not.
            options_ended = program == "git"
        elif _is_option(program, word) and not options_ended:
            names = _option_names(program, word)
            options.update(names)
            previous = None if "=" in word + names[-1] else names[-1]
        elif not _is_setting(program, word, option):
            operands.append(Operand(_clean_path(word), position, option))
    operands = _with_usual_subcommand(program, operands)
    if operands:
        for option in list(options):
            options.add(programs.OPTION_ALIASES.get((program, operands[0].text, option), option))
    return CommandLine(program, tuple(operands), frozenset(options))


def _is_option(program: str, word: str) -> bool:
    chooses_toolchain = program == "cargo" and word.startswith("+")
    return chooses_toolchain or (word.startswith("-") and word != "-")


def _option_names(program: str, word: str) -> list[str]:
    if "=" in word:
        name, _, value = word.partition("=")
        return [f"{name}={_clean_path(value)}", name]
    if program not in programs.SINGLE_DASH_PROGRAMS and _JOINED_OPTIONS.fullmatch(word):
        names = [f"-{letter}" for letter in word[1:]]
        for index, name in enumerate(names[:-1]):
            if name in programs.VALUE_OPTIONS.get(program, ()):
                return [*names[: index + 1], f"{name}={word[index + 2 :]}"]
        return names
    return [word]


def _is_setting(program: str, word: str, option: str | None) -> bool:
    """`make -j 4 V=1 test` has one target."""
    return program == "make" and ("=" in word or (option == "-j" and word.isdigit()))


def _clean_path(word: str) -> str:
    if word.startswith("/"):
        return word.rstrip("/") or "/"
    return word.removeprefix("./").rstrip("/") or "."


def _with_usual_subcommand(program: str, operands: list[Operand]) -> list[Operand]:
    """Spell `npm t` as `npm run test`, and `pnpm lint` as `pnpm run lint`."""
    if not operands:
        return operands
    first, *rest = operands
    if alias := programs.SUBCOMMAND_ALIASES.get((program, first.text)):
        return [*(first._replace(text=word) for word in alias), *rest]
    own = programs.OWN_SUBCOMMANDS.get(program)
    if own and first.text not in own and UNKNOWN not in first.text:
        return [Operand("run", first.position), *operands]
    return operands


def _launched_by(line: CommandLine, words: Words) -> tuple[Words, Words]:
    """The launcher's name and the words of the command that it starts, if it starts one."""
    if line.program in WRAPPERS:
        return (line.program,), tuple(without_wrapper(line.program, words[1:])[1])
    if line.program in programs.INTERPRETERS:
        return _run_by_interpreter(line, words)
    texts = [operand.text for operand in line.operands]
    for length in range(min(len(texts), 3)):
        launcher = (line.program, *texts[:length])
        if launcher == ("mise", "exec") and "--" in words:
            return launcher, words[words.index("--") + 1 :]
        if launcher in programs.LAUNCHERS:
            return launcher, words[line.operands[length].position :]
    if line.program in ("pnpm", "yarn", "bun") and len(texts) > 1 and texts[0] == "run":
        # Where there is no script of that name, these run the installed program.
        return (line.program, "run"), words[line.operands[1].position :]
    return (), ()


def _run_by_interpreter(line: CommandLine, words: Words) -> tuple[Words, Words]:
    """`bash check.sh` is the same as `./check.sh`, so the interpreter is no launcher."""
    if not line.operands:
        return (), ()
    script = line.operands[0]
    if line.program == "python" and script.follows == "-m":
        return ("python", "-m"), words[script.position :]
    is_a_file = "/" in words[script.position] or looks_like_file(script.text)
    only_reads_it = script.follows in ("-n", "-c", "--check") or " " in script.text
    if is_a_file and not only_reads_it and UNKNOWN not in posixpath.basename(script.text):
        return (), words[script.position :]
    return (), ()
