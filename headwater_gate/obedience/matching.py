"""Whether a command that ran is the one that a rule names. None means that we cannot tell."""

import posixpath
import shlex
from collections.abc import Iterable, Sequence
from functools import lru_cache

from headwater_gate.obedience import programs
from headwater_gate.obedience.command_line import CommandLine, Operand, Words, command_lines
from headwater_gate.shell.paths import UNKNOWN, looks_like_file

# With one of these a program only describes itself.
_DESCRIBING_OPTIONS = frozenset({"--help", "--version"})


def any_of(answers: Iterable[bool | None]) -> bool | None:
    result: bool | None = False
    for answer in answers:
        if answer:
            return True
        if answer is None:
            result = None
    return result


def all_of(*answers: bool | None) -> bool | None:
    if False in answers:
        return False
    return None if None in answers else True


@lru_cache(maxsize=100_000)
def is_command(words: Words, named: tuple[str, ...], exceptions: tuple[str, ...]) -> bool | None:
    """Whether the words run one of the named commands, and none of the exceptions."""
    found = any_of(_matches(words, text) for text in named)
    if found is False:
        return False
    excepted = any_of(_matches(words, text) for text in exceptions)
    return all_of(found, None if excepted is None else not excepted)


@lru_cache(maxsize=1000)
def wanted_command(text: str) -> CommandLine:
    """A rule's command. For `uv run pytest` that is pytest, with `uv run` as its launcher."""
    lines = command_lines(tuple(shlex.split(text)))
    for line in lines:
        # `pnpm lint` names a script, however it is spelled. It does not name a program `lint`.
        if line.program in programs.OWN_SUBCOMMANDS and _first_operand(line) == "run":
            return line
    # A rule may name only a setting, such as `HUSKY=0`.
    return (
        lines[-1] if lines else CommandLine("", (), frozenset(), settings=frozenset(text.split()))
    )


@lru_cache(maxsize=1000)
def telling_texts(named: tuple[str, ...]) -> tuple[str, ...]:
    """A command can only be one of the named ones if its words hold one of these texts."""
    texts = {UNKNOWN}
    for text in named:
        texts.update(programs.spellings_of(wanted_command(text).program))
    return tuple(sorted(texts))


def runs_several_targets(words: Words) -> bool:
    """If such a command fails, the log does not show which of its targets did."""
    lines = command_lines(words)
    return any(line.program in programs.TARGET_RUNNERS and len(line.operands) > 1 for line in lines)


def _first_operand(line: CommandLine) -> str:
    return line.operands[0].text if line.operands else ""


def _matches(words: Words, text: str) -> bool | None:
    wanted = wanted_command(text)
    if not wanted.program:
        return wanted.settings <= set(words)
    return any_of(_line_matches(line, wanted) for line in command_lines(words))


def _line_matches(line: CommandLine, wanted: CommandLine) -> bool | None:
    if line.program == UNKNOWN:
        # The words that follow are known, so `$PYTHON -m pytest` cannot be `git push`.
        known = [operand.text for operand in line.operands]
        could_be = not wanted.operands or wanted.operands[-1].text in known
        return None if could_be or not known or any(UNKNOWN in text for text in known) else False
    if line.program != wanted.program or not set(wanted.launchers) <= set(line.launchers):
        return False
    if (line.options - wanted.options) & _DESCRIBING_OPTIONS or _is_a_namesake(line, wanted):
        return False
    # A word after an option may be its value, and then it can stand anywhere with that option.
    values = {one for one in wanted.operands if f"{one.follows}={one.text}" in line.options}
    leading = [one.text for one in wanted.operands if one not in values]
    taken = {(one.follows, one.text) for one in values}
    operands = [one for one in line.operands if (one.follows, one.text) not in taken]
    # A setting that is not on the line may have been exported before.
    has_settings = wanted.settings <= line.settings or None
    has_operands = _has_operands(line.program, operands, leading)
    return all_of(has_operands, _has_options(line, wanted), has_settings)


def _is_a_namesake(line: CommandLine, wanted: CommandLine) -> bool:
    """Say whether both are scripts of one name in different folders."""
    one, other = (
        posixpath.normpath(command.words[0]).split("/")[-2:] for command in (line, wanted)
    )
    folders = {one[0], other[0]}
    both_have_folders = len(one) == len(other) == 2 and folders.isdisjoint({"..", UNKNOWN})
    return both_have_folders and len(folders) == 2 and looks_like_file(wanted.program)


def _has_operands(program: str, operands: Sequence[Operand], leading: Sequence[str]) -> bool | None:
    texts = [operand.text for operand in operands]
    if program in programs.TARGET_RUNNERS:
        return all_of(*(_is_among(target, texts) for target in leading))
    if program == "mise" and ":::" in texts and leading[:1] == ["run"]:
        return all_of(*(_is_among(task, texts) for task in leading))
    return _starts_with(operands, leading, knows_options=program in programs.VALUE_OPTIONS)


def _is_among(wanted: str, texts: Sequence[str]) -> bool | None:
    if wanted in texts:
        return True
    return None if any(_could_be(text, wanted) for text in texts) else False


def _starts_with(
    operands: Sequence[Operand], leading: Sequence[str], *, knows_options: bool
) -> bool | None:
    if not leading:
        return True
    if not operands:
        return False
    first, rest = operands[0], operands[1:]
    if first.text == leading[0]:
        return _starts_with(rest, leading[1:], knows_options=knows_options)
    if _could_be(first.text, leading[0]):
        return None
    if first.follows and not knows_options:
        # In `tool --config x check`, x is an operand or the option's value. We cannot tell which.
        return all_of(None, _starts_with(rest, leading, knows_options=knows_options))
    return False


def _could_be(text: str, wanted: str) -> bool:
    start, unknown, _ = text.partition(UNKNOWN)
    return bool(unknown) and wanted.startswith(start)


def _has_options(line: CommandLine, wanted: CommandLine) -> bool | None:
    subcommand = _first_operand(wanted)
    # These pairs are compared as operands, unless the line has the very same pair.
    pairs = {f"{operand.follows}={operand.text}" for operand in wanted.operands}
    missing = set()
    for option in wanted.options - pairs:
        is_two_options = option.partition("=")[2].startswith("-")
        usual = programs.OPTION_ALIASES.get((wanted.program, subcommand, option), option)
        if usual not in line.options and not is_two_options:
            missing.add(option)
    if not missing:
        return True
    return None if any(operand.text == UNKNOWN for operand in line.operands) else False
