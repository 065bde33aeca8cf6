"""The sentences of an instruction file, and where a quoted one stands."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import NamedTuple

from headwater_gate.base.markdown import parse, with_plain_line_ends
from headwater_gate.base.sections import Section, section_at

CODE_SPAN = re.compile(r"(?<!`)(`+)(?!`)(.+?)(?<!`)\1(?!`)", re.DOTALL)
_SENTENCE_END = re.compile(
    r"(?<!\be\.g)(?<!\bi\.e)(?<!\bvs)(?<!\bcf)[.!?][*_)\"”]*(\s+)(?=[*_(\[\"“]*[A-Z`])"
)
_LINE_MARKERS = re.compile(r"^(?:\s*(?:>|(?:[-*+]|\d+[.)]|#{1,6}|\[[ xX]\])(?=\s)))*")
_MARKUP = re.compile(r"\]\([^)\s]*\)|[*_`~\[\]\\]")
_STRAIGHT_QUOTES = str.maketrans("\u2018\u2019\u201c\u201d", "''\"\"")


class Sentence(NamedTuple):
    text: str
    """As it is written, with its Markdown, on one line."""
    line: int


class Place(NamedTuple):
    """Where a quotation begins. `section` is None in front matter."""

    file: str
    line: int
    section: Section | None


def sentences(text: str) -> list[Sentence]:
    """Return the sentences of a file's paragraphs, list items and table cells."""
    found: list[Sentence] = []
    line, previous = 1, ""
    for token in parse(with_plain_line_ends(text)):
        if token.map:
            line = token.map[0] + 1
        if token.type == "inline" and previous != "heading_open":
            found += split_paragraph(token.content, line)
        previous = token.type
    return found


def split_paragraph(paragraph: str, first_line: int) -> Iterator[Sentence]:
    """Yield the sentences of one paragraph. A full stop inside a code span ends none."""
    masked = CODE_SPAN.sub(lambda span: "`" * len(span[0]), paragraph)
    gaps = [found.span(1) for found in _SENTENCE_END.finditer(masked)]
    start = 0
    for end, next_start in (*gaps, (len(paragraph), 0)):
        if words := paragraph[start:end].split():
            yield Sentence(" ".join(words), first_line + paragraph.count("\n", 0, start))
        start = next_start


def find_quotation(quotation: str, texts: Mapping[str, str]) -> list[Place]:
    """Return every place where a rule's `says` stands, in the order of `texts`.

    Line breaks, white space, letter case, Markdown and the closing punctuation do not matter.
    """
    whole_words = _pattern_for(quotation)
    places = []
    for path, text in texts.items():
        words, line_starts = _searchable(text)
        for found in whole_words.finditer(words):
            line = bisect_right(line_starts, found.start())
            places.append(Place(path, line, section_at(text, line)))
    return places


def has_quotation(quotation: str, text: str) -> bool:
    """Say whether `find_quotation` would find it. This is quicker: it seeks no section."""
    return bool(_pattern_for(quotation).search(_searchable(text)[0]))


def _pattern_for(quotation: str) -> re.Pattern[str]:
    wanted = re.escape(plain_words(quotation).rstrip(".!:;, "))
    # A pattern that starts with plain text is searched for many times faster.
    return re.compile(rf"{wanted}(?<!\w{wanted})(?!\w)" if wanted else "(?!)")


def plain_words(text: str) -> str:
    """Return a text's words in lower case, without Markdown, so that two texts can be compared."""
    return _searchable(text)[0].strip()


@lru_cache(maxsize=1024)
def _searchable(text: str) -> tuple[str, list[int]]:
    """Return the plain words of a text, and where each of its lines begins among them."""
    parts, line_starts, length = [], [], 0
    for line in with_plain_line_ends(text).split("\n"):
        line_starts.append(length)
        bare = _MARKUP.sub("", _LINE_MARKERS.sub("", line))
        if words := bare.translate(_STRAIGHT_QUOTES).casefold().split():
            parts.append(" ".join(words) + " ")
            length += len(parts[-1])
    return "".join(parts), line_starts
