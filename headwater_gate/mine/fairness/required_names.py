"""The new names and exact texts that hidden tests rely on, which no agent could guess."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cached_property
from itertools import pairwise
from pathlib import PurePosixPath
from typing import Literal, NamedTuple

from headwater_gate.mine.symbols import SUFFIXES, Definition, definitions, identifiers
from headwater_gate.models.transcript import identifiers_in

_PARSED = tuple(suffix for suffixes in SUFFIXES.values() for suffix in suffixes)
_INDEX_FILES = re.compile(r"(?:__init__\.py|index\.[cm]?[jt]s|lib\.rs)$")
_QUOTED = r'"(?:\\.|[^"\\\n])*"'
_SINGLE = r"'(?:\\.|[^'\\\n])*'"
_TRIPLE = r'""".*?"""|' + r"'''.*?'''"
_SLASHES = r"//[^\n]*|/\*.*?\*/"
# For each family of languages: what is comment, and what is text.
_LEXERS = {
    suffixes: re.compile(rf"(?P<comment>{comment})|(?P<text>{text})", re.DOTALL)
    for suffixes, comment, text in (
        (
            (".py", ".pyi", ".rb", ".sh", ".toml"),
            rf"#[^\n]*|(?:\A|(?<![(,=\\\s]))\s*\n[ \t]*r?(?:{_TRIPLE})|\Ar?(?:{_TRIPLE})",
            rf"{_TRIPLE}|{_QUOTED}|{_SINGLE}",
        ),
        ((".go", ".rs"), rf"{_SLASHES}|'\\?[\"`]'", r'#".*?"#|"(?:\\.|[^"\\])*"|`[^`]*`'),
        (("",), _SLASHES, rf"{_QUOTED}|{_SINGLE}|`[^`]*`|(?<=[(, ])/[^\s/*][^/\n]*/(?=[a-z]*[),])"),
    )
}
_BETWEEN_PARTS = re.compile(r"\s*\+?\s*[frb]{0,2}")
_PLACEHOLDER = re.compile(r"\$?\{[^{}\n]*\}|%(?:\(\w+\))?[-+#.\d]*[a-zA-Z]")
_OWNER = re.compile(
    r"(?:\b(?:class|interface|struct|enum|trait|type|mod|impl(?:<.*?>)?(?: \S+ for)?) "
    r"|^func \((?:\w+ )?\*?)(\w+)"
)
_CONSTRUCTORS = ("__init__", "constructor")
_LONGEST_MESSAGE = 300
_LONG_WORD = 12
_MOST_WORDS = 2_000

_Words = tuple[str, ...]
_ByMark = dict[_Words, set[_Words]]


class RequiredName(NamedTuple):
    key: str
    """The name or the words that a fair prompt holds."""
    kind: Literal["signature", "export", "name", "text", "private"]
    """`private` is the fix's inner state: to give that away would dictate the fix."""
    spelled: str
    path: str = ""


class Lexed(NamedTuple):
    code: str
    """Without comments and docstrings."""
    texts: list[str]


@dataclass
class Edit:
    """One file before and after the change."""

    path: str
    before: str
    after: str

    @cached_property
    def lexed(self) -> tuple[Lexed, Lexed]:
        return _lex(self.path, self.before), _lex(self.path, self.after)

    @cached_property
    def added_code(self) -> list[str]:
        old, new = ([line.strip() for line in side.code.splitlines()] for side in self.lexed)
        known = set(old)
        return [line for line in new if line not in known]

    @property
    def added_texts(self) -> list[str]:
        known = set(self.lexed[0].texts)
        return [text for text in dict.fromkeys(self.lexed[1].texts) if text not in known]


def words(text: str) -> list[str]:
    return re.findall(r"\w+", re.sub(r"\\[nrtsdwb]|\\x\w\w", " ", text))


def spaced(text: str) -> str:
    """For finding whole words in a row, whatever stands between them."""
    return f" {' '.join(words(text))} "


def required_names(sources: Sequence[Edit], tests: Sequence[Edit]) -> list[RequiredName]:
    used = "\n".join(line for test in tests for line in test.added_code)
    expected = [text for test in tests for text in _expected_texts(test)]
    mentioned = {word for text in expected if " " not in text for word in words(text)}
    for test in tests:
        content = test.after.encode()
        own = {found.name for found in definitions(test.path, content) if not found.member}
        names = identifiers(test.path, content) or set(words(test.after))
        mentioned |= names.intersection(words("\n".join(test.added_code))) - own
        if test.path.endswith(".rs") and not test.before:
            # A new file of Rust tests runs only once a source file declares it as a module.
            mentioned.add(PurePosixPath(test.path.removesuffix("/mod.rs")).stem)
    old_texts = spaced("\n".join(text for source in sources for text in source.lexed[0].texts))
    known = {word for edit in (*sources, *tests) for word in words(edit.lexed[0].code)}
    found = [required for source in sources for required in _signatures(source, mentioned, known)]
    named = {required.key for required in found}
    wanted = _by_mark(expected)
    unexplained = (
        mentioned - known - {word for required in found for word in words(required.spelled)}
    )
    for source in sources:
        added = set(words("\n".join(source.added_code)))
        if _INDEX_FILES.search(source.path):
            exported = (named & added) - known - {n.key for n in found if n.path == source.path}
            found += [RequiredName(name, "export", name, source.path) for name in sorted(exported)]
        found += _bare_names(source, unexplained & added, used)
        found += (n for n in _messages(source, wanted, old_texts) if n.key not in named)
    return list(dict.fromkeys(found))


def _lex(path: str, content: str) -> Lexed:
    lexer = next(lexer for suffixes, lexer in _LEXERS.items() if path.endswith(suffixes))
    texts: list[str] = []
    end = None
    for found in lexer.finditer(content):
        if quoted := found["text"]:
            text = quoted[3:-3] if quoted.startswith(('"""', "'''")) else quoted.strip("#")[1:-1]
            if end and _BETWEEN_PARTS.fullmatch(content, end, found.start()):
                text = texts.pop() + text
            texts.append(text)
            end = found.end()
    return Lexed(lexer.sub(lambda found: found["text"] or "", content), texts)


def _expected_texts(test: Edit) -> list[str]:
    """A test's strings; of a snapshot or other data, also its lines."""
    return test.added_texts if test.path.endswith(_PARSED) else test.added_texts + test.added_code


def _signatures(source: Edit, mentioned: set[str], known: set[str]) -> Iterator[RequiredName]:
    """New definitions that the tests name, and old ones whose new parameters they use."""
    old, new = (definitions(source.path, side.encode()) for side in (source.before, source.after))
    overloads = defaultdict(list)
    for found in old:
        overloads[_owner(found), found.name].append(_parameters(found.signature))
    old_names = {found.name for found in old}
    for found in new:
        owner, parameters = _owner(found), _parameters(found.signature)
        builds = found.name in _CONSTRUCTORS
        called = found.name in mentioned or (builds and owner in mentioned)
        signature = re.sub(r"(?<=\() |,? (?=\))", "", found.signature)
        if was := overloads.get((owner, found.name)):
            added = parameters.difference(*was)
            named = (added & mentioned) - known
            more = len(parameters) > max(map(len, was))
            if named or (called and added and (more or added & mentioned)):
                yield RequiredName(min(named or added), "signature", signature, source.path)
        elif called:
            # A new class may have a `close` like any other: it counts if the tests name the class.
            usual = owner and owner not in old_names and (builds or found.name in known)
            if not usual or owner in mentioned:
                yield RequiredName(
                    owner if usual else found.name, "signature", signature, source.path
                )


def _owner(found: Definition) -> str:
    owner = _OWNER.search(found.signature) if found.member else None
    return owner[1] if owner else ""


def _parameters(signature: str) -> set[str]:
    return set(
        re.findall(
            r"[(,] ?[*.]*(?:mut )?(\w+)(?=\??[:=,)]| [\w*\[=])",
            re.sub(r"\[[^()]*?\]", "[", signature),
        )
    )


def _bare_names(source: Edit, names: set[str], used: str) -> Iterator[RequiredName]:
    """Attributes and option keys, which have no signature; any new name in other languages."""
    code = "\n".join(source.added_code)
    for name in sorted(names):
        is_set = (
            re.search(rf"\b(?:self|this)\.{name}\b(?::[^=\n]+)? ?=", code) and f".{name}" in used
        )
        is_read = re.search(rf"\.{name}\b(?!\()", code) and re.search(rf"[{{,\n] ?{name}:", used)
        unparsed = not source.path.endswith(_PARSED) and identifiers_in(name)
        if is_set or is_read or unparsed:
            yield RequiredName(name, "private" if name.startswith("_") else "name", name)


def _messages(source: Edit, wanted: _ByMark, old_texts: str) -> Iterator[RequiredName]:
    """New strings of the fix that share with a test's all of either, or three words in a row."""
    for text in source.added_texts:
        runs = {
            _shared(part, test)
            for part in (tuple(words(part)[:_MOST_WORDS]) for part in _PLACEHOLDER.split(text))
            for test in {test for mark in _marks(part) for test in wanted.get(mark, ())}
        }
        new = sorted(run for run in runs if run and f" {run} " not in old_texts)
        if len(text) <= _LONGEST_MESSAGE and "\n" not in text and new:
            yield RequiredName(max(new, key=len), "text", text)
        else:
            yield from (RequiredName(run, "text", _spelled(run, text)) for run in new)


def _marks(text: _Words) -> set[_Words]:
    """Two texts that share none of these share too little to be compared."""
    return {*pairwise(text), *((w,) for w in text if len(text) == 1 or len(w) >= _LONG_WORD)}


def _by_mark(texts: Iterable[str]) -> _ByMark:
    found: _ByMark = defaultdict(set)
    for text in (tuple(words(text)[:_MOST_WORDS]) for text in texts):
        for mark in _marks(text):
            found[mark].add(text)
    return found


def _shared(ours: _Words, theirs: _Words) -> str:
    start, _, size = SequenceMatcher(None, ours, theirs, autojunk=False).find_longest_match()
    run = " ".join(ours[start : start + size])
    whole = size in (len(ours), len(theirs)) and (size > 1 or len(run) >= _LONG_WORD)
    telling = len(run) > 3 and re.search("[A-Za-z]{3}", run)
    return run if telling and (ours == theirs or whole or size > 2) else ""


def _spelled(run: str, text: str) -> str:
    found = re.search(r"\W+".join(run.split()), text)
    return " ".join(found[0].split()) if found else run
