"""The links, code spans, prose and code blocks of a Markdown file, each with its line."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise
from typing import Literal, NamedTuple
from urllib.parse import unquote

from markdown_it import MarkdownIt
from markdown_it.token import Token

SUFFIXES = (".md", ".mdc", ".mdx", ".markdown", "rules")
FRONT_MATTER = re.compile(r"---[ \t]*\n(.*?)^---[ \t]*$", re.DOTALL | re.MULTILINE)
LINE_END = re.compile(r"\r\n|\r|\n")
BYTE_ORDER_MARK = "\ufeff"
_SENTENCE_END = re.compile(r"(?<=[.!?])(?<!e\.g\.)\s+(?=[A-Z])")
_NOT_A_FILE = re.compile(r"[A-Za-z][A-Za-z0-9+.-]*:|//|~|www\.|.*([<>{}$*|\0]|\.\.\.|…)")


class Piece(NamedTuple):
    kind: Literal["link", "code", "prose"]
    text: str
    line: int
    context: str
    """The heading above it, the line that introduces its list or table, and its sentence."""


class Block(NamedTuple):
    language: str
    text: str
    line: int
    """The number of the first line inside the fence."""
    context: str
    """The heading above it, and the paragraph just before it."""


class Passage(NamedTuple):
    """A heading, a paragraph or a table row."""

    line: int
    is_heading: bool
    links: list[str]
    spans: list[str]
    """Its runs of prose and its code spans, the text of links included."""


class _Parser(MarkdownIt):
    """Leaves links as they are written, so that they can be found in their line."""

    def normalizeLink(self, url: str) -> str:
        return url


_PARSER = _Parser("commonmark").enable("table")


def is_markdown(path: str) -> bool:
    return path.lower().endswith(SUFFIXES)


def linked_path(href: str) -> str | None:
    """Return the file that a link names, or None for a URL, an anchor or a pattern."""
    path = re.sub(r":\d+([-:]\d+)?$", "", unquote(re.split(r"[#?]", href)[0]))
    return path if path and not _NOT_A_FILE.match(path) else None


def with_plain_line_ends(text: str) -> str:
    """Drop a byte order mark, and end every line with a line feed. Line numbers stay the same."""
    return LINE_END.sub("\n", text.removeprefix(BYTE_ORDER_MARK))


@lru_cache(maxsize=1024)
def parse(text: str) -> list[Token]:
    """Return the tokens of a text with plain line ends. Front matter counts as blank lines."""
    if front := FRONT_MATTER.match(text):
        text = "\n" * front[0].count("\n") + text[front.end() :]
    return _PARSER.parse(text)


def blocks(text: str) -> Iterator[Block]:
    """Yield the fenced code blocks."""
    heading = lead = previous = ""
    for token in parse(text):
        if token.type == "inline" and previous == "heading_open":
            heading, lead = token.content, ""
        elif token.type == "inline":
            lead = token.content
        elif token.type == "fence" and token.map:
            language = token.info.strip().lower().partition(" ")[0]
            yield Block(language, token.content, token.map[0] + 2, f"{heading}\n{lead}")
        previous = token.type


def passages(text: str) -> Iterator[Passage]:
    line = 0
    children: list[Token] = []
    for token in parse(text):
        if token.map:
            line = token.map[0] + 1
        children += token.children or []
        if token.type in ("heading_close", "paragraph_close", "tr_close"):
            links = [str(child.attrs["href"]) for child in children if "href" in child.attrs]
            spans = [child.content for child in children if child.content]
            yield Passage(line, token.type == "heading_close", links, spans)
            children = []


@lru_cache(maxsize=1024)
def pieces(text: str) -> list[Piece]:
    """Return the links, code spans and prose that are outside code blocks."""
    lines = text.split("\n")
    tokens = parse(text)
    found, heading, lead = [], "", ""
    for opening, block in pairwise(tokens):
        if block.type != "inline" or not block.map:
            continue
        if opening.type == "heading_open":
            heading, lead = block.content, ""
        elif opening.level == 0:
            lead = ""
        at, end = block.map
        sentences = [lines[at]] if opening.type == "td_open" else _SENTENCE_END.split(block.content)
        for kind, content in _contents(block):
            at = next((row for row in range(at, end) if content in lines[row]), at)
            own = next((sentence for sentence in sentences if content in sentence), block.content)
            found.append(Piece(kind, content, at + 1, f"{heading}\n{lead}\n{own}"))
        if block.content.rstrip("*_").endswith(":"):
            lead = block.content
    return found


def _contents(block: Token) -> Iterator[tuple[Literal["link", "code", "prose"], str]]:
    in_link = False
    for token in block.children or ():
        if token.type in ("link_open", "image"):
            yield "link", str(token.attrGet("href") or token.attrGet("src") or "")
        if token.type in ("link_open", "link_close"):
            in_link = token.type == "link_open"
        elif token.type == "code_inline" and not in_link:
            yield "code", token.content
        elif token.type in ("text", "html_inline") and not in_link:
            yield "prose", token.content
