"""Choose the shell lines that could matter to a rule or a document. Parsing all is too slow."""

import posixpath
import re
from collections.abc import Callable, Collection, Iterable

from headwater_gate.agents.saved.transcript import Interest
from headwater_gate.models.rules import Condition, Rule
from headwater_gate.obedience.matching import wanted_command

_GIT_QUERIES = ("status", "diff", "log", "show", "branch", "blame", "rev-parse", "ls-tree", "fetch")
# Unless their output is redirected, these edit no source file and run no script of the project.
_ONLY_LOOK = (
    *("go build", "go doc", "go test", "go vet", "cargo build", "cargo check", "cargo test"),
    *(
        "gh api",
        "gh pr view",
        "gh pr diff",
        "gh run",
        "find",
        "jq",
        "pytest",
        "sleep",
        "uniq",
        "which",
    ),
    *("cat", "cd", "echo", "grep", "head", "ls", "nl", "pwd", "rg", "sed -n", "tail", "true", "wc"),
    *(f"git {query}" for query in _GIT_QUERIES),
)
_HAVE_SUBCOMMANDS = ("git", "go")
_QUOTED_TEXT = re.compile(r"""'[^']*'|"(?:[^"\\$`]|\\.)*\"""")
_OF_NO_EFFECT = re.compile(r"2>&1|2> ?/dev/null|(?<=git) -C [\w./-]+")
_MAY_DO_MORE = re.compile(r"""[<>$`'"\\(){}]| -i| --in-place| -delete| -exec| -ok| -fprint""")
_SEPARATOR = re.compile(r"[|&;\n]+")


def interest_of(rules: Iterable[Rule], documents: Collection[str]) -> Interest:
    conditions = [one for rule in rules for one in (rule.when, rule.condition) if one]
    in_commands = _command_filter(conditions)
    if any(condition.opened for condition in conditions):
        return Interest(in_commands=in_commands)
    names = {posixpath.basename(path) for path in documents}
    any_name = re.compile("|".join(map(re.escape, names)) or "(?!)")
    return Interest(lambda text: bool(any_name.search(text)), in_commands)


def _command_filter(conditions: list[Condition]) -> Callable[[str], bool]:
    named = [text for condition in conditions for text in condition.command + condition.before]
    ignored = tuple(f"{start} " for start in _ONLY_LOOK if not _is_named(start, named))

    def could_matter(line: str) -> bool:
        bare = _OF_NO_EFFECT.sub("", _QUOTED_TEXT.sub("x", line))
        if _MAY_DO_MORE.search(bare):
            return True
        return not all(f"{part.strip()} ".startswith(ignored) for part in _SEPARATOR.split(bare))

    return could_matter


def _is_named(start: str, commands: list[str]) -> bool:
    """Say whether one of the rules' commands could match a command that starts like this."""
    program, subcommand, *_ = [*start.split(), ""]
    for wanted in map(wanted_command, commands):
        first = wanted.operands[0].text if wanted.operands else subcommand
        if wanted.program == program and (program not in _HAVE_SUBCOMMANDS or first == subcommand):
            return True
    return False
