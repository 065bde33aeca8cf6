"""What the judge may see of a trial: nothing of the instruction files, nor the agent's account.

The same things are hidden in every arm, so that what is missing does not give the arm away.
"""

import posixpath
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from headwater_gate.agents.registry import INSTRUCTION_NAMES, LOADABLE_PATTERNS, PRIVATE_PATTERNS
from headwater_gate.base.git_diff import path_in_header
from headwater_gate.base.patterns import matcher
from headwater_gate.base.sentences import sentences
from headwater_gate.models.transcript import ShellCommand
from headwater_gate.models.trial import Plan, Trial

HIDDEN = "[...]"
# A line repeats the instructions if it is one of their sentences, or shares this many words in a
# row with one. Fewer words than the minimum are common to any two texts.
_WORDS_IN_A_ROW = 6
_FEWEST_WORDS = 3
_FILE_START = re.compile(r"^(?=diff --git )", re.MULTILINE)
_EXAMPLE_DIFF_START = re.compile(r"^(?:diff --git |@@ |[+-])", re.MULTILINE)
_MESSAGE_OPTION = re.compile(r"(-[a-z]*m|--message|--title|--body)(?:=.*)?")


class Material(NamedTuple):
    task: str
    diff: tuple[str, ...]
    commands: tuple[str, ...] | None = None
    """None if they were not recorded."""


def example_material(example: str) -> Material:
    """Any text above an example's diff is its task."""
    found = _EXAMPLE_DIFF_START.search(example)
    start = found.start() if found else 0
    return Material(example[:start].strip(), tuple(example[start:].splitlines()))


class TrialMaterial:
    """Knows the instruction files of all the arms of a plan, and takes them out of a trial."""

    def __init__(self, plan: Plan) -> None:
        self._probes = plan.probes
        self._paths: set[str] = set()
        texts = []
        for name, arm in plan.arms.items():
            self._paths.update(arm.files, arm.linked)
            texts += [arm.settings.preamble, *plan.instructions.get(name, {}).values()]
        self._is_listed = matcher((*plan.corpus, *LOADABLE_PATTERNS, *PRIVATE_PATTERNS))
        names = sorted({*self._paths, *INSTRUCTION_NAMES}, key=len, reverse=True)
        self._names = re.compile(rf"(?<!\w)(?:{'|'.join(map(re.escape, names))})(?!\w)", re.I)
        self._lines: set[str] = set()
        self._phrases: set[tuple[str, ...]] = set()
        for text in set(texts):
            self._lines.update(line.strip() for line in text.splitlines())
            for sentence in sentences(text):
                self._phrases.update(_phrases_in(sentence.text))

    def of(self, trial: Trial, diff: str) -> Material:
        task = self._probes[trial.probe].prompts[trial.wording]
        lines: list[str] = []
        for file in _FILE_START.split(diff):
            lines += self._visible_lines(file.removesuffix("\n").split("\n") if file else [])
        if not trial.transcript.has_commands:
            return Material(task, tuple(lines))
        commands: list[str] = []
        for call in trial.transcript.calls or ():
            commands += self._visible_commands(call.commands)
        return Material(task, tuple(lines), tuple(commands))

    def _visible_lines(self, file: list[str]) -> list[str]:
        """Return what may be shown of one file's diff."""
        start = next((n for n, line in enumerate(file) if line.startswith("@@")), len(file))
        header, body = file[:start], file[start:]
        paths = [path_in_header(line) for line in header if line.startswith(("--- ", "+++ "))]
        if not paths and header:
            paths = [word.strip('"')[2:] for word in header[0].split()[2:]]
        if any(map(self._is_instruction_file, paths)) or self._is_copy(body):
            return []
        shown = [line for line in header if not line.startswith("index ")]
        for line in body:
            if not self._repeats_instructions(line[1:]):
                shown.append(self._names.sub(HIDDEN, line))
            elif not line.startswith("@@"):
                shown.append(line[0] + HIDDEN)
        return shown

    def _is_copy(self, body: list[str]) -> bool:
        """Tell whether a new file is mostly lines of the instruction files, prose among them."""
        added = [line[1:].strip() for line in body if line.startswith("+") and line[1:].strip()]
        is_new = bool(body) and body[0].startswith("@@ -0,0 ")
        copied = [line for line in added if line in self._lines]
        has_prose = any(map(self._repeats_instructions, copied))
        return is_new and has_prose and len(copied) > len(added) / 2

    def _repeats_instructions(self, line: str) -> bool:
        words = _words_in(line)
        for length in range(_FEWEST_WORDS, _WORDS_IN_A_ROW + 1):
            if not self._phrases.isdisjoint(_runs_of(words, length)):
                return True
        return False

    def _visible_commands(self, commands: Iterable[ShellCommand]) -> Iterator[str]:
        for command in commands:
            named = [*command.edited, *command.maybe_edited]
            for word in command.words:
                if not _is_text(word):
                    named += [word, posixpath.join(command.folder, word)]
            if command.ran and not any(map(self._names_instructions, named)):
                yield " ".join(_without_text(command.words))

    def _names_instructions(self, word: str) -> bool:
        """A word may hold a path behind an option, a commit, or the workspace's own path."""
        parts = posixpath.normpath(re.split("[=:]", word)[-1]).split("/")
        endings = ("/".join(parts[start:]) for start in range(len(parts)))
        is_path = any(
            self._is_instruction_file(one) or self._is_listed(f"{one}/") for one in endings
        )
        return is_path or bool(self._names.search(word))

    def _is_instruction_file(self, path: str) -> bool:
        return path in self._paths or self._is_listed(path)


def _without_text(words: tuple[str, ...]) -> list[str]:
    """Hide the arguments in which an agent can describe its own work, or quote its instructions."""
    program = posixpath.basename(words[0])
    if program in ("echo", "printf"):
        return [program, HIDDEN]
    shown, message_follows = [], False
    for word in words:
        option = _MESSAGE_OPTION.fullmatch(word) if program in ("git", "gh") else None
        is_message = message_follows or bool(option and "=" in word)
        shown.append(HIDDEN if is_message or _is_text(word) else word)
        message_follows = bool(option) and not is_message
    return shown


def _is_text(word: str) -> bool:
    return bool(re.search(r"\s", word))


def _phrases_in(sentence: str) -> list[tuple[str, ...]]:
    """A sentence that is only code, such as an import to use, may rightly stand in a diff."""
    if len(_words_in(re.sub(r"`[^`]*`", "", sentence))) < 2:
        return []
    words = _words_in(sentence)
    if len(words) < _FEWEST_WORDS:
        return []
    return _runs_of(words, min(len(words), _WORDS_IN_A_ROW))


def _words_in(text: str) -> list[str]:
    """Split at spaces only, so that a line of code does not fall apart into a sentence."""
    return [word for part in text.lower().split() if (word := re.sub(r"[\W_]", "", part))]


def _runs_of(words: list[str], length: int) -> list[tuple[str, ...]]:
    return [tuple(words[start : start + length]) for start in range(len(words) - length + 1)]
