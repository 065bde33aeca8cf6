"""Split an instruction file into sections, find one by its heading, and remove some.

To keep every byte of a file, decode and encode it with `errors="surrogateescape"`.
"""

import math
import re
import textwrap
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from headwater_gate.base.errors import BadInput
from headwater_gate.base.markdown import BYTE_ORDER_MARK, LINE_END, parse, with_plain_line_ends

BYTES_PER_TOKEN = 4
NO_BREAK_SPACE = "\xa0"
"""Some keyboards type it after `#` or `-`. It hides the mark from Markdown, not from an agent."""
_LONGEST_OPENING = 60
_LONE_TAG = re.compile(r"^( *)</?(?!(?:pre|script|style|textarea)\b)[\w-]+(?: [^<>\n]*)?> *$", re.M)


class Section(NamedTuple):
    """`text[start:end]` is the section, with its heading and the blank lines that follow it."""

    heading: str
    """The heading without its marks. Text that has no heading goes by its opening words."""
    name: str
    """The heading, with ` (2)` or the like where the file repeats it. It is unique in the file."""
    level: int
    """1 to 6, or 0 for text that has no heading."""
    line: int
    start: int
    end: int
    tokens: int


class _Opening(NamedTuple):
    row: int
    heading: str
    level: int


def estimate_tokens(text: str) -> int:
    """Estimate the tokens of a text. Each model counts differently, and we ask none."""
    return math.ceil(len(text.encode(errors="surrogateescape")) / BYTES_PER_TOKEN)


@lru_cache(maxsize=256)
def split_sections(text: str) -> tuple[Section, ...]:
    """Return a file's sections. Each ends at the next heading of any level.

    A file without headings is split by top-level list item or paragraph. Front matter and a
    byte order mark belong to no section, so they are never removed.
    """
    plain = with_plain_line_ends(text).replace(NO_BREAK_SPACE, " ")
    # In Markdown, a tag such as `<rules>` hides all up to the next blank line. An agent reads on.
    # So each is replaced by the one kind of HTML that ends on its own line and closes no comment.
    outline = _LONE_TAG.sub(r"\1<??>", plain)
    openings = _headings(outline) or _items_and_paragraphs(outline)
    first_row = next((token.map[0] for token in parse(plain) if token.map), None)
    if first_row is not None and (not openings or first_row < openings[0].row):
        openings.insert(0, _Opening(first_row, _opening_words(plain.split("\n")[first_row]), 0))

    first_offset = 1 if text.startswith(BYTE_ORDER_MARK) else 0
    row_offsets = [first_offset, *(found.end() for found in LINE_END.finditer(text))]
    limits = pairwise([*(row_offsets[opening.row] for opening in openings), len(text)])
    names = _unique_names([opening.heading for opening in openings])
    sections = []
    for (row, heading, level), name, (start, end) in zip(openings, names, limits, strict=True):
        tokens = estimate_tokens(text[start:end])
        sections.append(Section(heading, name, level, row + 1, start, end, tokens))
    return tuple(sections)


def _headings(text: str) -> list[_Opening]:
    """Return the headings, but for those inside a quotation or a list item."""
    return [
        _Opening(token.map[0], " ".join(inline.content.split()), int(token.tag[1]))
        for token, inline in pairwise(parse(text))
        if token.type == "heading_open" and token.level == 0 and token.map
    ]


def _items_and_paragraphs(text: str) -> list[_Opening]:
    """Return where items and paragraphs begin. Code and tables stay with the text above them."""
    lines = text.split("\n")
    tokens = parse(text)
    # A comment directly above a paragraph is about that paragraph.
    comment_above = {t.map[1]: t.map[0] for t in tokens if t.type == "html_block" and t.map}
    openings = []
    for token in tokens:
        if (token.type, token.level) in (("paragraph_open", 0), ("list_item_open", 1)):
            assert token.map
            row = token.map[0]
            words = lines[row]
            if token.type == "list_item_open":
                words = words.partition(token.markup)[2]
            openings.append(_Opening(comment_above.get(row, row), _opening_words(words), 0))
    return openings


def _opening_words(line: str) -> str:
    return next(iter(textwrap.wrap(" ".join(line.split()), _LONGEST_OPENING)), "")


def _unique_names(headings: list[str]) -> list[str]:
    counts = Counter(headings)
    last_number: Counter[str] = Counter()
    names = []
    for heading in headings:
        name = heading
        while counts[heading] > 1 and name in counts:
            last_number[heading] += 1
            name = f"{heading} ({last_number[heading]})".strip()
        names.append(name)
    return names


def section_at(text: str, line: int) -> Section | None:
    """Return the section that holds a line, or None for a line of the front matter."""
    return next((found for found in reversed(split_sections(text)) if found.line <= line), None)


def without_sections(text: str, removed: Iterable[Section]) -> str:
    """Return the text less these sections of it. Nothing else changes."""
    for section in sorted(set(removed), key=lambda section: section.start, reverse=True):
        text = text[: section.start] + text[section.end :]
    return text


def resolve_section(reference: str, texts: Mapping[str, str]) -> tuple[str, Section]:
    """Return the file and the section that `AGENTS.md#Project layout` names."""
    # Both a path and a heading can hold a `#`.
    reference = reference.removeprefix("./")
    paths = [path for path in texts if reference.startswith(f"{path}#")]
    if not paths:
        raise BadInput(
            f"`{reference}` does not name a section of an instruction file",
            f"write FILE#HEADING, where FILE is one of: {', '.join(sorted(texts)) or '(none)'}",
            code="no-such-section",
        )
    path = max(paths, key=len)
    wanted = reference.removeprefix(f"{path}#")
    sections = split_sections(texts[path])
    found = [section for section in sections if section.name == wanted]
    found = found or [
        section
        for section in sections
        if _loosely(wanted) in (_loosely(section.name), _loosely(section.heading))
    ]
    if len(found) == 1:
        return path, found[0]
    listed = "".join(
        f"\n    {path}#{section.name}  (line {section.line})" for section in found or sections
    )
    if found:
        cause, code = f"{path} has {len(found)} sections called `{wanted}`", "ambiguous-section"
    else:
        cause, code = f"{path} has no section called `{wanted}`", "no-such-section"
    raise BadInput(cause, f"name one of these:{listed}" if listed else "", code=code)


def _loosely(heading: str) -> str:
    """Keep only a heading's words, so that `#project-layout` finds "**Project layout:**"."""
    text = unicodedata.normalize("NFC", heading).casefold()
    return " ".join(re.findall(r"\w[\w+#]*", text)) or text
