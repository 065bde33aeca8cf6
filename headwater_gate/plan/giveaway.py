"""Whether an arm's instructions give away the real fix of a `patched` probe.

Today's instructions were written after the fix. Where they describe it, a pass shows that the
agent can copy, and says nothing of whether they will help with the next task.
"""

import re
from collections.abc import Iterable, Mapping
from functools import cached_property, lru_cache

from headwater_gate.agents.documents import is_document
from headwater_gate.base.git import Repo
from headwater_gate.models.config import GateConfig
from headwater_gate.models.probe import Probe
from headwater_gate.workspace.classify_paths import split_paths
from headwater_gate.workspace.instruction_files import commit_source, read_instruction_files
from headwater_gate.workspace.trees import Change, File, split_change

# Quoting this much of a fix's new lines, or half of a shorter fix, gives it away.
_ENOUGH_QUOTED_CHARACTERS = 60
_SHORTEST_LINE = 8
# Two texts do not share this many words in a row by chance.
_PHRASE_WORDS = 8
# A name that prose would not hold, such as `splitRoute` or `max_retries`.
_CODE_NAME = re.compile(r"\b(?=\w*(?:[a-z][A-Z]|[A-Za-z0-9]_[A-Za-z]))[A-Za-z_]\w{5,}", re.ASCII)
_DEFINED = re.compile(
    r"\b(?:def|class|function|const|let|var|type|interface|enum|struct|trait|fn|func(?: \(.*?\))?)"
    r" +(\w+)|^[ \t]*(?:self\.|this\.)?(\w+)(?:\?? *:| *=(?!=)|\(.*\{$)",
    re.MULTILINE,
)
_COMMENT_LINE = re.compile(r"\s*(#|//|/?\*)")
_END_COMMENT = re.compile(r"\s(#|//)\s.*")

Phrase = tuple[str, ...]


class FixFingerprint:
    """What a probe's real fix brought into the repository: lines, names and a description."""

    def __init__(self, repo: Repo, gate: GateConfig, probe: Probe) -> None:
        self._repo, self._gate, self._probe = repo, gate, probe
        self._base = repo.require_commit(str(probe.base))
        self._start = commit_source(repo, self._base)
        self._change = split_change(repo, probe, gate.corpus)[0]
        code = split_paths(self._change, gate.tests_with(probe.tests))[1]
        self._code_after = _text_of(self._change[path] for path in code)
        self._code_before = self._text_at_start(code)

    def given_away_by(self, arm_change: Change, preamble: str) -> str | None:
        """Say which of an arm's files gives the fix away and how, or return None."""
        texts = {path: _text_of([file]) for path, file in sorted(arm_change.items()) if file}
        if hidden := sorted(texts.keys() & self._probe.hidden):
            return f"{hidden[0]} is one of the hidden tests"
        texts["the preamble"] = preamble
        return self._quoted(texts) or self._described(texts) or self._named(texts)

    def _quoted(self, texts: Mapping[str, str]) -> str | None:
        enough = min(_ENOUGH_QUOTED_CHARACTERS, sum(map(len, self._new_lines)) / 2)
        for path, text in texts.items():
            compact = _without_spaces(text)
            quoted = sum(len(self._quoted_part(line, compact)) for line in self._new_lines)
            if quoted and quoted >= enough:
                return f"{path} quotes the real fix"
        return None

    def _quoted_part(self, line: str, text: str) -> str:
        """Return what the text quotes: the whole line, the new value in it, or nothing."""
        if line in text:
            return line
        value = re.sub(r"^return|^[^=(]*=(?!=)", "", line)
        is_quoted = len(value) >= _SHORTEST_LINE and value in text
        return value if is_quoted and value not in self._compact_known else ""

    def _described(self, texts: Mapping[str, str]) -> str | None:
        for path, text in texts.items():
            shared = self._new_phrases & _phrases_of_instructions(text)
            if shared and not shared <= self._earlier_phrases:
                return f"{path} holds text that was written with the real fix"
        return None

    def _named(self, texts: Mapping[str, str]) -> str | None:
        for path, text in texts.items():
            for name in sorted(self._new_names):
                is_named = name in text and re.search(rf"\b{name}\b", text)
                if is_named and not self._start_mentions(name):
                    return f"{path} names `{name}`, which the real fix adds"
        return None

    @cached_property
    def _already_known(self) -> str:
        """What the agent has in every arm, and the instructions from before the fix."""
        earlier = read_instruction_files(self._start, self._gate.corpus).files.values()
        return "\n".join([self._code_before, *self._probe.prompts, _text_of(earlier)])

    @cached_property
    def _compact_known(self) -> str:
        return _without_spaces(self._already_known)

    @cached_property
    def _code_lines(self) -> list[str]:
        lines = self._code_after.splitlines()
        return [_END_COMMENT.sub("", line) for line in lines if not _COMMENT_LINE.match(line)]

    @cached_property
    def _new_lines(self) -> set[str]:
        lines = {_without_spaces(line).rstrip(",;:{") for line in self._code_lines}
        return {
            line
            for line in lines
            if len(line) >= _SHORTEST_LINE and line not in self._compact_known
        }

    @cached_property
    def _new_names(self) -> set[str]:
        """The names that the fix defines. A library's name is no secret, even if it is new here."""
        found = _DEFINED.finditer("\n".join(self._code_lines))
        names = {definition[1] or definition[2] for definition in found}
        known = set(re.findall(r"\w+", self._already_known))
        return set(filter(_CODE_NAME.fullmatch, names - known))

    @cached_property
    def _text_before(self) -> str:
        documents = self._text_at_start(filter(is_document, self._change))
        return f"{self._already_known}\n{documents}"

    @cached_property
    def _new_phrases(self) -> set[Phrase]:
        """From the lines that the same change added to instructions, documents and code."""
        reference = commit_source(self._repo, self._repo.require_commit(str(self._probe.reference)))
        instructions = read_instruction_files(reference, self._gate.corpus).files.values()
        documents = [file for path, file in self._change.items() if is_document(path)]
        after = f"{_text_of([*instructions, *documents])}\n{self._code_after}"
        return _phrases(set(after.splitlines()).difference(self._text_before.splitlines()))

    @cached_property
    def _earlier_phrases(self) -> set[Phrase]:
        return _phrases(self._text_before.splitlines())

    def _text_at_start(self, paths: Iterable[str]) -> str:
        return _text_of(self._start.read(p for p in paths if p in self._start.paths).values())

    def _start_mentions(self, name: str) -> bool:
        return bool(self._repo.run("grep", "-lwFI", "-e", name, self._base, "--", ok=(0, 1)))


def _text_of(files: Iterable[File | None]) -> str:
    texts = (file.content for file in files if file and b"\0" not in file.content)
    return b"\n".join(texts).decode(errors="replace")


def _without_spaces(text: str) -> str:
    return "".join(text.split())


@lru_cache(maxsize=256)
def _phrases_of_instructions(text: str) -> set[Phrase]:
    """Cache the phrases, since every probe is checked against the same files."""
    return _phrases(text.splitlines())


def _phrases(lines: Iterable[str]) -> set[Phrase]:
    """Collect each run of words within a line. Runs across lines would change when text moves."""
    found: set[Phrase] = set()
    for line in lines:
        words = re.findall(r"\w+", line.casefold())
        found.update(zip(*(words[at:] for at in range(_PHRASE_WORDS)), strict=False))
    return found
