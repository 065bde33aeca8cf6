"""The sentences and the command lines of a Markdown file, each with the text that introduces it."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from markdown_it.token import Token

from headwater_gate.base.markdown import parse, with_plain_line_ends
from headwater_gate.base.sections import NO_BREAK_SPACE
from headwater_gate.base.sentences import split_paragraph

_MOST_NEIGHBOURS = 8
_SHELL_LANGUAGES = ("", "bash", "sh", "shell", "zsh", "console")
_INTRODUCTION = re.compile(r":[*_]*$|^\*\*[^*.]+\*\*$|\b(?:run these|the following)\b", re.I)
_EXCEPTION = re.compile(
    r"\W*(?:(?:the |one |only )*exceptions?\b(?! handling| class| type)|except\b|unless\b"
    r"|(?:you (?:can|may) )?skip (?:this|these|it|them)\b)",
    re.IGNORECASE,
)
_COMMENT = re.compile(r"(?:^|\s)#+\s*")


class Statement(NamedTuple):
    text: str
    line: int
    kind: Literal["prose", "item", "step", "command"]
    """A `step` opens a numbered item, an `item` any other. A `command` is a line of a fence."""
    headings: tuple[str, ...]
    """The headings above it, outermost first."""
    leads: tuple[str, ...]
    """The sentences that introduce its list or fence, outermost first."""
    earlier: str = ""
    """What comes before it in its paragraph. For a command, the comments about it."""
    later: str = ""
    """The rest of its paragraph, the items under it, and any exception that its section makes."""
    has_sample: bool = False
    """Whether a block of source code follows, so that a closing colon introduces no condition."""


def statements(text: str) -> list[Statement]:
    reader = _Reader()
    for token in parse(with_plain_line_ends(text).replace(NO_BREAK_SPACE, " ")):
        reader.read(token)
    return reader.found


class _Reader:
    def __init__(self) -> None:
        self.found: list[Statement] = []
        self._headings: dict[str, str] = {}
        self._section_start = 0
        # The latest sentence at the top level, and then in each list item that is open.
        self._latest = [""]
        self._opening = Token("", "", 0)
        self._kind: Literal["prose", "item", "step"] = "prose"
        self._line = 1

    def read(self, token: Token) -> None:
        if token.map:
            self._line = token.map[0] + 1
        if token.type == "list_item_open":
            self._latest.append("")
            self._kind = "step" if token.info else "item"
        elif token.type == "list_item_close":
            self._latest.pop()
        elif token.type == "fence" and token.info.strip().lower() in _SHELL_LANGUAGES:
            self.found += self._commands(token.content)
        elif token.type == "fence" and self.found and self._opening.type == "paragraph_close":
            self.found[-1] = self.found[-1]._replace(has_sample=True)
        elif token.type == "inline" and self._opening.type == "heading_open":
            self._start_section(self._opening.tag, token.content)
        elif token.type == "inline" and self._opening.type == "paragraph_open":
            self._read_paragraph(token.content)
        self._opening = token

    def _start_section(self, tag: str, heading: str) -> None:
        outer = {level: text for level, text in self._headings.items() if level < tag}
        self._headings = outer | {tag: heading}
        self._latest[-1] = ""
        self._section_start = len(self.found)

    def _read_paragraph(self, paragraph: str) -> None:
        is_exception = _EXCEPTION.match(paragraph)
        parents = [text for text in self._latest[:-1] if text]
        start = self._section_start
        if not is_exception:
            start = max(start, len(self.found) - _MOST_NEIGHBOURS)
        for index, statement in enumerate(self.found[start:], start):
            if is_exception or statement.text in parents:
                self.found[index] = statement._replace(later=f"{statement.later} {paragraph}")
        sentences = list(split_paragraph(paragraph, self._line))
        texts = [sentence.text for sentence in sentences]
        for index, (text, line) in enumerate(sentences):
            kind = "prose" if index else self._kind
            earlier = " ".join(texts[: min(index, _MOST_NEIGHBOURS)])
            later = " ".join(texts[index + 1 : index + 1 + _MOST_NEIGHBOURS])
            self.found.append(
                Statement(text, line, kind, *self._context(self._latest[:-1]), earlier, later)
            )
        self._kind = "prose"
        introduces = texts and (len(self._latest) > 1 or _INTRODUCTION.search(texts[-1]))
        self._latest[-1] = texts[-1] if introduces else ""

    def _commands(self, fence: str) -> Iterator[Statement]:
        comment_above = ""
        for line, written in enumerate(fence.split("\n"), self._line + 1):
            command, comment = (*_COMMENT.split(written, maxsplit=1), "")[:2]
            if command.strip():
                context = self._context(self._latest)
                comments = f"{comment_above} {comment}".strip()
                yield Statement(" ".join(written.split()), line, "command", *context, comments)
            else:
                comment_above = comment

    def _context(self, leads: list[str]) -> tuple[tuple[str, ...], tuple[str, ...]]:
        return tuple(self._headings.values()), tuple(filter(None, leads))


def without_comment(command_line: str) -> str:
    return _COMMENT.split(command_line)[0].removeprefix("$ ").strip()
