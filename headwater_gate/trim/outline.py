"""How sections nest, and what a file looks like without some of them."""

import re
from collections.abc import Collection, Iterable

from headwater_gate.base.markdown import BYTE_ORDER_MARK
from headwater_gate.base.sections import Section, split_sections

_LINE = r"[^\r\n]*(?:\r\n|\r|\n|\Z)"
_BLANK_LINES = r"(?:[ \t]*(?:\r\n|\r|\n))*"
_HEADING = re.compile(
    rf"(?: {{0,3}}#{{1,6}}(?!\S){_LINE}"
    rf"|(?:{_LINE})+? {{0,3}}(?:=+|-+)[ \t]*(?![^\r\n])){_BLANK_LINES}"
)
_LIST_ITEM = re.compile(r"(?:<!--.*?-->\s*)? {0,3}(?:[-*+]|\d+[.)])\s", re.DOTALL)
_LAST_LINE_END = re.compile(r"(\r\n|\r|\n)\s*\Z")
_ENDS_WITH_BLANK_LINE = re.compile(r"(?:\n[ \t]*\r?\n|\r[ \t]*\r)\Z")


def ancestors(text: str, section: Section) -> list[Section]:
    """Return the sections that this one stands under, nearest first.

    In a file without headings, a list item stands under the sentence that introduces its list.
    """
    earlier = [one for one in reversed(split_sections(text)) if one.start < section.start]
    if not section.level:
        paragraphs = [one for one in earlier if not _is_item(text, one)]
        is_introduced = _is_item(text, section) and paragraphs and _introduces(text, paragraphs[0])
        return paragraphs[:1] if is_introduced else []
    found, level = [], section.level
    for one in earlier:
        if 0 < one.level < level:
            found.append(one)
            level = one.level
    return found


def has_own_text(text: str, section: Section) -> bool:
    """Tell whether a section is more than the heading of others."""
    is_parent = any(section in ancestors(text, other) for other in _next_one(text, section))
    return not is_parent or bool(text[_end_of_heading(text, section) : section.end].strip())


def headings_above(text: str, sections: Iterable[Section]) -> set[Section]:
    """Return the sections that any of these stands under."""
    return {parent for section in sections for parent in ancestors(text, section)}


def shortened(text: str, removed: Collection[Section]) -> str:
    """Return the text without these sections.

    A heading stays for as long as a section below it does, which would otherwise come to stand
    under the wrong heading.
    """
    if not removed:
        return text
    sections = split_sections(text)
    still_parents = headings_above(text, set(sections).difference(removed))
    result = text[: sections[0].start]
    for section in sections:
        own = text[section.start : section.end]
        if section not in removed:
            result += own
        elif section in still_parents:
            result += text[section.start : _end_of_heading(text, section)]
        elif _ENDS_WITH_BLANK_LINE.search(own) and _lacks_blank_line(result):
            # The next section would otherwise become part of the last paragraph.
            result += "\r\n" if own.endswith("\r\n") else own[-1]
    return _LAST_LINE_END.sub(r"\1", result) if sections[-1] in removed else result


def _lacks_blank_line(text: str) -> bool:
    return bool(text.lstrip(BYTE_ORDER_MARK).strip()) and not _ENDS_WITH_BLANK_LINE.search(text)


def _next_one(text: str, section: Section) -> list[Section]:
    return [one for one in split_sections(text) if one.start == section.end]


def _is_item(text: str, section: Section) -> bool:
    return bool(_LIST_ITEM.match(text, section.start, section.end))


def _introduces(text: str, section: Section) -> bool:
    return text[section.start : section.end].rstrip("*_ \t\r\n").endswith(":")


def _end_of_heading(text: str, section: Section) -> int:
    heading = _HEADING.match(text, section.start, section.end) if section.level else None
    return heading.end() if heading else section.end
