"""Keep secrets and the model's prose out of the evidence that is shown."""

import re
import shlex
from collections.abc import Iterable
from dataclasses import replace
from functools import lru_cache
from itertools import pairwise

from headwater_gate.models.rules import Rule
from headwater_gate.models.transcript import Call
from headwater_gate.shell.paths import UNKNOWN

REDACTED = "[redacted]"

_SECRET_NAME = r"[\w-]{0,40}(?:token|secret|passw(?:or)?d|pwd|key|credentials?|auth)[\w-]{0,40}"
_SECRET_OPTION = re.compile(rf"(?i)--?{_SECRET_NAME}|--user|-u")
# The first group of each is kept, and the rest of the match is the secret.
_SECRETS = [
    re.compile(expression)
    for expression in (
        rf"""(?i)(\b{_SECRET_NAME}["']?\s*(?::=|=|:)\s*["']?)(?:(?<=["'])[^"']+|[^\s"'`&]+)""",
        r"(://)[^/\s@]+(?=@)",
        r"(?i)(\b(?:bearer|basic) )[\w.~+/=-]{8,}",
        r"()\b(?:sk-|[sr]k_live_|gh[pousr]_|github_pat_|glpat-|xox\w-|npm_|pypi-|hf_)[\w-]{8,}",
        r"()\b(?:AKIA|ASIA|AIza|eyJ)[\w.-]{12,}",
        r"()(?<![\w+-])(?=[A-Za-z+_-]{0,99}\d[A-Za-z+_-]{0,99}\d)[A-Za-z0-9+]{24,}=*",
    )
]
_LONG_OPTION = re.compile(r"--[\w-]+=")


def redact(text: str) -> str:
    """Replace what looks like a secret: by its name, its place in a URL, or its form."""
    for secret in _SECRETS:
        text = secret.sub(rf"\1{REDACTED}", text)
    return text


def shown(evidence: str) -> str:
    return redact(evidence.replace(shlex.quote(UNKNOWN), "…").replace(f"'{REDACTED}'", REDACTED))


class CommandCleaner:
    """Takes commit messages, other free text and passwords out of commands before grading.

    Evidence quotes commands, and afterwards it is no longer known where a word begins and ends.
    """

    def __init__(self, rules: Iterable[Rule]) -> None:
        self._named: set[str] = set()
        """The words that rules compare commands with. They must stay as they are."""
        for rule in rules:
            for one in filter(None, (rule.when, rule.condition)):
                for command in (*one.command, *one.before, *(one.command and one.exceptions)):
                    self._named.update(shlex.split(command))
        self._clean_words = lru_cache(maxsize=5000)(self._clean)

    def clean(self, call: Call) -> Call:
        commands = []
        for command in call.commands:
            words = self._clean_words(command.words)
            commands.append(command if words == command.words else replace(command, words=words))
        return call if tuple(commands) == call.commands else replace(call, commands=tuple(commands))

    def _clean(self, words: tuple[str, ...]) -> tuple[str, ...]:
        cleaned = [words[0]]
        for previous, word in pairwise(words):
            cleaned.append(word if word in self._named else _clean_word(words[0], previous, word))
        return tuple(cleaned)


def _clean_word(program: str, previous: str, word: str) -> str:
    is_login = program in ("curl", "docker", "helm", "mariadb", "mysql", "redis-cli", "sshpass")
    if previous.startswith("-") and not word.startswith("-"):
        is_password = _SECRET_OPTION.fullmatch(previous) and (is_login or previous != "-u")
        if is_password or (is_login and previous in ("-p", "-a")):
            return REDACTED
    if is_login and word.startswith("-p") and word != "-p":
        return f"-p{REDACTED}"
    if " " not in word:
        return word
    free_text = UNKNOWN if UNKNOWN in word else "…"
    option = _LONG_OPTION.match(word)
    return option[0] + free_text if option else free_text
