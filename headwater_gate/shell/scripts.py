"""The commands that a script names, whether it is written for a shell or in another language."""

import posixpath
import re
from collections.abc import Iterator
from itertools import islice

from headwater_gate.shell.paths import UNKNOWN
from headwater_gate.shell.started import likely_commands, shortened

MOST_INNER_COMMANDS = 300

_IS_CODE = re.compile(r"\.(?:py|[cm]?[jt]s|rb)$")
_STARTS_PROGRAMS = re.compile(r"subprocess|child_process|execa|\bsystem\(|\bspawn|\$`")
_STRINGS_IN_A_ROW = re.compile(r"""(?:["'`][^"'`\n]{1,300}["'`][\s,\[]{0,100})+""")
_SHELL_WORDS = {"[", "[[", "case", "cd", "echo", "exit", "export", "for", "local", "printf", "set"}


def commands_named(script: str) -> tuple[tuple[str, ...], ...]:
    """Return the commands of a shell script. If there are too many, it may run any."""
    commands = tuple(islice(_programs(script), MOST_INNER_COMMANDS + 1))
    return ((UNKNOWN,),) if len(commands) > MOST_INNER_COMMANDS else commands


def _programs(script: str) -> Iterator[tuple[str, ...]]:
    seen = set()
    for words in map(shortened, likely_commands(script)):
        says_nothing = len(words) == 1 and UNKNOWN in posixpath.basename(words[0])
        if not says_nothing and words[0] not in _SHELL_WORDS and words not in seen:
            seen.add(words)
            yield words


def as_shell_script(path: str, text: str) -> str:
    """Return a shell script as it is, and for other code the commands that it may start."""
    is_code = _IS_CODE.search(path) or re.match(r"#!.*(?:python|node|ruby)", text)
    return started_by_code(text) if is_code else text


def started_by_code(code: str) -> str:
    return strings_as_lines(code) if _STARTS_PROGRAMS.search(code) else ""


def strings_as_lines(code: str) -> str:
    """Return the strings of a program as lines, so that `["ruff", "check"]` is `ruff check`."""
    rows = _STRINGS_IN_A_ROW.findall(code)
    return "\n".join(" ".join(re.findall(r"""["'`]([^"'`\n]+)["'`]""", row)) for row in rows)
