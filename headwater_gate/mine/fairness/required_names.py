"""Find the new names and exact texts that hidden tests rely on, which no agent could guess."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cached_property
from itertools import pairwise
from pathlib import PurePosixPath
from typing import Literal, NamedTuple

from headwater_gate.models.transcript import identifiers_in
from headwater_gate.workspace.lexing import Lexed, lex
from headwater_gate.workspace.symbols import Definition, definitions, identifiers, is_parsed

_INDEX_FILES = re.compile(r"(?:__init__\.py|index\.[cm]?[jt]s|lib\.rs)$")
_PLACEHOLDER = re.compile(r"\$?\{[^{}\n]*\}|%(?:\(\w+\))?[-+#.\d]*[a-zA-Z]")
_OWNER = re.compile(
    r"(?:\b(?:class|interface|struct|enum|trait|type|mod|impl(?:<.*?>)?(?: \S+ for)?) "
    r"|^func \((?:\w+ )?\*?)(\w+)"
)
_PARAMETER = re.compile(r"[(,] ?[*.]*(?:mut )?(\w+)(?=\??[:=,)]| [\w*\[=])")
_CONSTRUCTORS = ("__init__", "constructor")
_LONGEST_MESSAGE = 300
_LONG_WORD = 12
_MOST_WORDS = 2_000

_Words = tuple[str, ...]
_TextIndex = dict[_Words, set[_Words]]


class RequiredName(NamedTuple):
    key: str
    """The name or the words that a fair prompt must contain."""
    kind: Literal["signature", "export", "name", "text", "private"]
    """`private` is internal state of the fix. It gets no hint, which would dictate the fix."""
    spelled: str
    path: str = ""


@dataclass
class Edit:
    """One file before and after the change."""

    path: str
    before: str
    after: str

    @cached_property
    def lexed_before(self) -> Lexed:
        return lex(self.path, self.before)

    @cached_property
    def lexed_after(self) -> Lexed:
        return lex(self.path, self.after)

    @cached_property
    def added_code(self) -> list[str]:
        old_lines = set(map(str.strip, self.lexed_before.code.splitlines()))
        lines = map(str.strip, self.lexed_after.code.splitlines())
        return [line for line in lines if line not in old_lines]

    @property
    def added_texts(self) -> list[str]:
        old_texts = set(self.lexed_before.texts)
        return [text for text in dict.fromkeys(self.lexed_after.texts) if text not in old_texts]


def words(text: str) -> list[str]:
    return re.findall(r"\w+", re.sub(r"\\[nrtsdwb]|\\x\w\w", " ", text))


def spaced(text: str) -> str:
    """Reduce text to words between single spaces, so that `in` finds whole words in a row."""
    return f" {' '.join(words(text))} "


def required_names(sources: Sequence[Edit], tests: Sequence[Edit]) -> list[RequiredName]:
    """List what the fix (`sources`) introduces and the changed `tests` rely on."""
    test_lines, expected_texts, mentioned = [], [], set()
    for test in tests:
        test_lines += test.added_code
        expected_texts += _expected_texts(test)
        mentioned |= _mentioned_names(test)
    old_words: set[str] = set()
    for edit in (*sources, *tests):
        old_words.update(words(edit.lexed_before.code))
    old_texts = []
    signatures: list[RequiredName] = []
    for source in sources:
        old_texts += source.lexed_before.texts
        signatures += _signatures(source, mentioned, old_words)

    with_signature = {signature.key for signature in signatures}
    unexplained = mentioned - old_words - set(words(" ".join(each.spelled for each in signatures)))
    test_code = "\n".join(test_lines)
    expected = _index_texts(expected_texts)
    old_text = spaced("\n".join(old_texts))
    found = list(signatures)
    for source in sources:
        added_words = set(words("\n".join(source.added_code)))
        if _INDEX_FILES.search(source.path):
            defined_here = {each.key for each in signatures if each.path == source.path}
            for name in sorted((with_signature & added_words) - old_words - defined_here):
                found.append(RequiredName(name, "export", name, source.path))
        found += _bare_names(source, unexplained & added_words, test_code)
        for message in _messages(source, expected, old_text):
            if message.key not in with_signature:
                found.append(message)
    return list(dict.fromkeys(found))


def _expected_texts(test: Edit) -> list[str]:
    """List a test's new strings. In a snapshot or other data, each new line is one too."""
    return test.added_texts if is_parsed(test.path) else test.added_texts + test.added_code


def _mentioned_names(test: Edit) -> set[str]:
    """Return the names that a test's new lines use and that it does not define itself."""
    content = test.after.encode()
    own = {each.name for each in definitions(test.path, content) if not each.member}
    in_file = identifiers(test.path, content) or set(words(test.after))
    names = in_file.intersection(words("\n".join(test.added_code))) - own
    for text in _expected_texts(test):
        if " " not in text:  # As in `patch("shop.fetch_rate")`.
            names.update(words(text))
    if test.path.endswith(".rs") and not test.before:
        # A new file of Rust tests runs only once a source file declares it as a module.
        names.add(PurePosixPath(test.path.removesuffix("/mod.rs")).stem)
    return names


def _signatures(source: Edit, mentioned: set[str], old_words: set[str]) -> Iterator[RequiredName]:
    """Yield new definitions that the tests name, and old ones whose new parameters they use."""
    old_parameters = defaultdict(list)
    for old in definitions(source.path, source.before.encode()):
        old_parameters[_owner(old), old.name].append(_parameters(old.signature))
    old_names = {name for _, name in old_parameters}
    for new in definitions(source.path, source.after.encode()):
        owner, parameters = _owner(new), _parameters(new.signature)
        is_constructor = new.name in _CONSTRUCTORS
        is_called = new.name in mentioned or (is_constructor and owner in mentioned)
        signature = re.sub(r"(?<=\() |,? (?=\))", "", new.signature)
        if overloads := old_parameters.get((owner, new.name)):
            added = parameters.difference(*overloads)
            named = (added & mentioned) - old_words
            takes_more = len(parameters) > max(map(len, overloads))
            if named or (is_called and added and (takes_more or added & mentioned)):
                yield RequiredName(min(named or added), "signature", signature, source.path)
        elif is_called:
            # A new class may have a `close` like any other. That counts if a test names the class.
            in_new_class = owner and owner not in old_names
            if not (in_new_class and (is_constructor or new.name in old_words)):
                yield RequiredName(new.name, "signature", signature, source.path)
            elif owner in mentioned:
                yield RequiredName(owner, "signature", signature, source.path)


def _owner(found: Definition) -> str:
    owner = _OWNER.search(found.signature) if found.member else None
    return owner[1] if owner else ""


def _parameters(signature: str) -> set[str]:
    without_type_arguments = re.sub(r"\[[^()]*?\]", "[", signature)
    return set(_PARAMETER.findall(without_type_arguments))


def _bare_names(source: Edit, names: set[str], test_code: str) -> Iterator[RequiredName]:
    """Yield attributes and option keys, which have no signature. Without a grammar, any name."""
    code = "\n".join(source.added_code)
    for name in sorted(names):
        fix_sets_it = re.search(rf"\b(?:self|this)\.{name}\b(?::[^=\n]+)? ?=", code)
        fix_reads_it = re.search(rf"\.{name}\b(?!\()", code)
        is_attribute = fix_sets_it and f".{name}" in test_code
        is_option = fix_reads_it and re.search(rf"[{{,\n] ?{name}:", test_code)
        if is_attribute or is_option or (not is_parsed(source.path) and identifiers_in(name)):
            yield RequiredName(name, "private" if name.startswith("_") else "name", name)


def _messages(source: Edit, expected: _TextIndex, old_text: str) -> Iterator[RequiredName]:
    """Yield the fix's new strings that share a phrase with a string that a test expects."""
    for text in source.added_texts:
        phrases = set()
        for fixed_part in _PLACEHOLDER.split(text):
            phrases |= _shared_phrases(_as_words(fixed_part), expected)
        new = sorted(phrase for phrase in phrases if f" {phrase} " not in old_text)
        if new and len(text) <= _LONGEST_MESSAGE and "\n" not in text:
            yield RequiredName(max(new, key=len), "text", text)
        else:
            for phrase in new:
                yield RequiredName(phrase, "text", _as_written(phrase, text))


def _as_words(text: str) -> _Words:
    return tuple(words(text)[:_MOST_WORDS])


def _index_keys(text: _Words) -> set[_Words]:
    """Return word pairs and long words. Texts with none in common need not be compared."""
    single_words = {(word,) for word in text if len(text) == 1 or len(word) >= _LONG_WORD}
    return {*pairwise(text), *single_words}


def _index_texts(texts: Iterable[str]) -> _TextIndex:
    index: _TextIndex = defaultdict(set)
    for text in map(_as_words, texts):
        for key in _index_keys(text):
            index[key].add(text)
    return index


def _shared_phrases(text: _Words, expected: _TextIndex) -> set[str]:
    similar: set[_Words] = set()
    for key in _index_keys(text):
        similar.update(expected.get(key, ()))
    return {_shared_phrase(text, other) for other in similar} - {""}


def _shared_phrase(first: _Words, second: _Words) -> str:
    """Return the longest shared phrase, if it is all of either text or three words in a row."""
    start, _, size = SequenceMatcher(None, first, second, autojunk=False).find_longest_match()
    phrase = " ".join(first[start : start + size])
    if len(phrase) <= 3 or not re.search("[A-Za-z]{3}", phrase):
        return ""
    is_whole = size in (len(first), len(second)) and (size > 1 or len(phrase) >= _LONG_WORD)
    return phrase if first == second or is_whole or size > 2 else ""


def _as_written(phrase: str, text: str) -> str:
    """Put back the punctuation that `text` has between the phrase's words."""
    found = re.search(r"\W+".join(phrase.split()), text)
    return " ".join(found[0].split()) if found else phrase
