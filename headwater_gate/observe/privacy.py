"""Keep secrets and the model's prose out of the evidence that is shown."""

import posixpath
import re
import shlex
from collections.abc import Iterable
from dataclasses import replace
from functools import lru_cache

from headwater_gate.models.rules import Rule
from headwater_gate.models.transcript import Call, ShellCommand
from headwater_gate.shell.paths import UNKNOWN

REDACTED = "[redacted]"

_SECRET_WORD = r"token|secret|pass(?:w(?:or)?d|phrase|(?![a-z]))|pwd|key|credentials?|auth"
_SECRET_NAME = rf"[\w-]{{0,40}}(?:{_SECRET_WORD})[\w-]{{0,40}}"
_SECRET_OPTION = re.compile(rf"(?i)--?{_SECRET_NAME}|--user")
# The first group of each is kept, and the rest of the match is the secret.
_SECRETS = [
    re.compile(expression)
    for expression in (
        # In code, a type, an arrow or a bracket can stand between the name and its value.
        rf"""(?i)(\b{_SECRET_NAME}["']?[^"'`]{{0,30}}[=>(,:] ?[a-z]?["'])[^"'`]+""",
        rf"""(?i)(\b{_SECRET_NAME}["']?\s*(?::=|=|:)\s*["']?)(?:(?<=["'])[^"']+|[^\s"'`&]+)""",
        r"(://)[^/\s]+(?=@)",
        r"(?i)(\b(?:bearer|basic) )[\w.~+/=-]{8,}",
        r"()\b(?:sk-|[sr]k_live_|gh[pousr]_|github_pat_|glpat-|xox\w-|npm_|pypi-|hf_)[\w-]{8,}",
        r"()\b(?:AKIA|ASIA|AIza|eyJ)[\w.-]{12,}",
        r"()(?<![\w+-])(?=[A-Za-z+_-]{0,99}\d[A-Za-z+_-]{0,99}\d)[A-Za-z0-9+]{24,}=*",
    )
]
_LONG_OPTION = re.compile(r"--[\w-]+=")
_SETTING = re.compile(r"\w+=(?!=)")
_MESSAGE_OPTION = re.compile(r"-[a-z]*m|--(?:message|title|body|notes)")
_TAKE_A_PASSWORD = (
    *("az", "curl", "docker", "helm", "mariadb", "mongosh", "mysql", "mysqldump", "podman"),
    *("redis-cli", "sshpass", "twine"),
)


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
        commands = tuple(map(self._clean_command, call.commands))
        return call if commands == call.commands else replace(call, commands=commands)

    def _clean_command(self, command: ShellCommand) -> ShellCommand:
        wrappers, words = self._clean_words(command.wrappers), self._clean_words(command.words)
        if (wrappers, words) == (command.wrappers, command.words):
            return command
        return replace(command, wrappers=wrappers, words=words)

    def _clean(self, words: tuple[str, ...]) -> tuple[str, ...]:
        # A launcher may stand before the program, so any word can be its name.
        programs = set(map(posixpath.basename, words))
        cleaned = []
        for index, word in enumerate(words):
            is_kept = word in self._named or (index == 0 and not _SETTING.match(word))
            cleaned.append(word if is_kept else _clean_word(programs, words[:index], word))
        return tuple(cleaned)


def _clean_word(programs: set[str], earlier: tuple[str, ...], word: str) -> str:
    if setting := _SETTING.match(word):
        # A variable of any name can hold a secret.
        return setting[0] + (UNKNOWN if UNKNOWN in word else "…")
    is_login = not programs.isdisjoint(_TAKE_A_PASSWORD)
    if not word.startswith("-") and _password_follows(earlier, is_login=is_login):
        return REDACTED
    if is_login and word.startswith("-p") and word != "-p":
        return f"-p{REDACTED}"
    option = _LONG_OPTION.match(word)
    before = option[0][:-1] if option else earlier[-1]
    is_message = _MESSAGE_OPTION.fullmatch(before) and not programs.isdisjoint(("git", "gh"))
    if not is_message and not re.search(r"\s", word):
        return word
    free_text = UNKNOWN if UNKNOWN in word else "…"
    return option[0] + free_text if option else free_text


def _password_follows(earlier: tuple[str, ...], *, is_login: bool) -> bool:
    previous = earlier[-1]
    if previous in ("-a", "-p", "-u"):
        return is_login
    if previous.startswith("-"):
        return bool(_SECRET_OPTION.fullmatch(previous))
    # This is how a setting is stored, as in `npm config set NAME VALUE`.
    is_stored = not {"set", "config"}.isdisjoint(earlier)
    return is_stored and bool(re.search(_SECRET_WORD, previous, re.IGNORECASE))
