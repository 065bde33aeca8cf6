"""Bash as tree-sitter parses it, put into the shape in which bash runs it."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import islice

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

from headwater_gate.shell.paths import LONGEST_PATH

LONGEST_COMMAND = 256 << 10
MOST_WORDS = 1000
MOST_PIPES = 2000

_BASH = Language(tree_sitter_bash.language())
_HEREDOC_FIRST = re.compile(r"""(<<-? ?['"]?\w+['"]?) (\d?>[>&]? ?[^\s|&;]+)""")
_BRACES = re.compile(r"\{([^{},]*(?:,[^{},]*)+)\}")


class UnsupportedShell(Exception):
    """The command is not valid bash, or too large to follow."""


@dataclass
class PipelineCommand:
    """One command of a pipeline."""

    node: Node
    redirects: list[Node] = field(default_factory=list)


@dataclass
class Pipeline:
    """One pipeline of a statement."""

    operator: str
    """The `&&` or `||` before it; the first pipeline has `&&`."""
    commands: list[PipelineCommand] = field(default_factory=list)
    negated: bool = False


def text_of(node: Node | None) -> str:
    return (node.text or b"").decode(errors="replace") if node else ""


@lru_cache(maxsize=8)  # Each line is followed twice: for what it read, and for what it ran.
def parse(command: str) -> Node:
    # The time to parse a pipeline grows with the square of its length.
    if len(command) > LONGEST_COMMAND or command.count("|") > MOST_PIPES:
        raise UnsupportedShell
    # The grammar fails on `<<END 2>&1 | tail`, but takes the same redirects in the other order.
    for text in (command, _HEREDOC_FIRST.sub(r"\2 \1", command)):
        root = Parser(_BASH).parse(text.encode(errors="replace")).root_node
        if not root.has_error:
            return root
    raise UnsupportedShell


def is_word(node: Node) -> bool:
    return node.type != "variable_assignment" and not node.type.endswith("_redirect")


def chain(statement: Node) -> list[Pipeline]:
    """Split a statement into the pipelines that `&&` and `||` join."""
    pipelines = [Pipeline("&&")]
    for item in _flatten(statement):
        if isinstance(item, PipelineCommand):
            pipelines[-1].commands.append(item)
        elif item in ("&&", "||"):
            pipelines.append(Pipeline(item))
        elif item == "!":
            pipelines[-1].negated = True
    return pipelines


def _flatten(node: Node) -> list[PipelineCommand | str]:
    """List a statement's commands and operators in order, each command with its redirects.

    The parser binds a redirect to the whole list before it, but bash only to the last command.
    """
    if node.type in ("list", "pipeline", "negated_command"):
        flat: list[PipelineCommand | str] = []
        for child in node.children:
            flat += _flatten(child)
        return flat
    if not node.is_named or node.type == "comment":
        return [node.type]
    body = node.child_by_field_name("body") if node.type == "redirected_statement" else None
    redirects = [child for child in node.children if child.type.endswith("_redirect")]
    items: list[PipelineCommand | str] = _flatten(body) if body else [PipelineCommand(node)]
    last = next(item for item in reversed(items) if isinstance(item, PipelineCommand))
    for redirect in redirects:
        last.redirects += [redirect, *redirect.children_by_field_name("redirect")]
        # What follows a here-document's marker on its line is parsed as part of the redirect.
        right = redirect.child_by_field_name("right")
        for child in redirect.children:
            if child.type in ("pipeline", "&&", "||") or child == right:
                items += _flatten(child)
    return items


def words(node: Node, expand: Callable[[Node], str]) -> list[str]:
    """Expand one word as bash would. `expand` gives the value of a variable or a substitution."""
    word = _joined(node, expand)
    if node.type in ("simple_expansion", "expansion"):
        return word.split()
    if node.type != "concatenation" or "{" not in map(text_of, node.children):
        return [word]
    if len(word) > LONGEST_PATH * 10:
        raise UnsupportedShell
    alternatives = list(islice(_alternatives(word), MOST_WORDS + 1))
    if len(alternatives) > MOST_WORDS:
        raise UnsupportedShell
    return alternatives


def _joined(node: Node, expand: Callable[[Node], str]) -> str:
    text = text_of(node)
    match node.type:
        case "word" | "number" | "$":
            return re.sub(r"\\(.)", r"\1", text)
        case "subshell":
            raise UnsupportedShell
        case "raw_string":
            return text[1:-1]
        case "ansi_c_string":
            return text[2:-1].replace("\\n", "\n")
        case "string":
            return _quoted(node, expand)
        case "concatenation" | "command_name":
            # A class such as [ab] in a glob becomes `*`. A NUL marks where it opens.
            parts = ("\0" if text_of(c) == "[" else _joined(c, expand) for c in node.children)
            return re.sub(r"\0[^\]]*\]?", "*", "".join(parts))
    return expand(node)


def _quoted(node: Node, expand: Callable[[Node], str]) -> str:
    """Expand a string in double quotes.

    The parser leaves line breaks out of its parts, so this takes the text between expansions.
    """
    source, position, parts = node.text or b"", 1, []
    for child in node.named_children:
        if child.type != "string_content":
            start = child.end_byte - node.start_byte - len((child.text or b"").lstrip())
            parts += [_unescaped(source[position:start]), expand(child)]
            position = child.end_byte - node.start_byte
    return "".join(parts) + _unescaped(source[position:-1])


def _unescaped(quoted: bytes) -> str:
    return re.sub(r'\\(?:([$`"\\])|\n)', r"\1", quoted.decode(errors="replace"))


def _alternatives(word: str) -> Iterator[str]:
    if not (braces := _BRACES.search(word)):
        yield word
        return
    for choice in braces[1].split(","):
        yield from _alternatives(word[: braces.start()] + choice + word[braces.end() :])
