"""Separate a source file's comments and strings from its code."""

import re
from typing import NamedTuple

from tree_sitter import Node

from headwater_gate.workspace.mentions import strings, without_comments
from headwater_gate.workspace.symbols import is_parsed, nodes_of_kind

_COMMENTS = ("comment", "line_comment", "block_comment")
_STRINGS = (
    "string",
    "template_string",
    "regex",
    "string_literal",
    "raw_string_literal",
    "interpreted_string_literal",
)
_BETWEEN_PARTS_OF_A_STRING = re.compile(rb"\s*\+?\s*")
_WHOLE_LINE_COMMENT = re.compile(r"^[ \t]*(?://|/?\*+(?: |/|$)|# ).*", re.MULTILINE)


class Lexed(NamedTuple):
    code: str
    """The file without its comments and docstrings."""
    texts: list[str]
    """Its strings as written, without quotes. One that is written in several parts is joined."""


def lex(path: str, text: str) -> Lexed:
    if not is_parsed(path):
        return Lexed(without_comments(path, text), [literal for literal, _ in strings(path, text)])
    content = text.encode()
    code: list[bytes] = []
    texts: list[bytes] = []
    end = 0
    follows_string = False
    for node in nodes_of_kind(path, content, _COMMENTS + _STRINGS):
        if node.start_byte < end:
            continue  # It is inside an f-string or a template.
        between = content[end : node.start_byte]
        code.append(between)
        end = node.end_byte
        if node.type in _COMMENTS or _is_docstring(node):
            follows_string = False
            continue
        code.append(content[node.start_byte : end])
        if follows_string and _BETWEEN_PARTS_OF_A_STRING.fullmatch(between):
            texts[-1] += _inside_quotes(node, content)
        else:
            texts.append(_inside_quotes(node, content))
        follows_string = True
    code.append(content[end:])
    return Lexed(
        code=b"".join(code).decode(errors="replace"),
        texts=[each.decode(errors="replace") for each in texts],
    )


def _is_docstring(node: Node) -> bool:
    """Whether the string is a statement of its own."""
    parent = node.parent
    return bool(parent and parent.type == "expression_statement" and parent.named_child_count == 1)


def _inside_quotes(node: Node, content: bytes) -> bytes:
    delimiters = ("string_start", "string_end", "regex_flags")
    parts = [child for child in node.named_children if child.type not in delimiters]
    return content[parts[0].start_byte : parts[-1].end_byte] if parts else b""


def lines_without_comments(path: str, text: str) -> dict[int, str]:
    """Map line numbers, from 0, to their code. Lines that held only a comment are left out."""
    if is_parsed(path):
        content = bytearray(text.encode())
        for node in nodes_of_kind(path, bytes(content), (*_COMMENTS, "string")):
            if _is_docstring(node) or (node.type in _COMMENTS and not _is_in_go_example(node)):
                span = slice(node.start_byte, node.end_byte)
                content[span] = re.sub(rb"[^\n]", b"\0", content[span])
        marked = content.decode(errors="replace")
    else:
        marked = _WHOLE_LINE_COMMENT.sub("\0", text)
    lines = {}
    for number, line in enumerate(marked.split("\n")):
        code = line.replace("\0", "").rstrip()
        follows_comment = number - 1 not in lines
        if code or ("\0" not in line and not follows_comment):
            lines[number] = code
    return lines


def _is_in_go_example(comment: Node) -> bool:
    """Whether the comment is in a Go example, where it holds the output that is expected."""
    outer = comment.parent
    while outer and outer.type != "function_declaration":
        outer = outer.parent
    return bool(outer and (outer.text or b"").startswith(b"func Example"))
