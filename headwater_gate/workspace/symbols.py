"""Read what a source file defines and mentions from its syntax tree."""

import posixpath
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import tree_sitter_go
import tree_sitter_python
import tree_sitter_rust
import tree_sitter_typescript
from tree_sitter import Language, Node, Parser, Query, QueryCursor

SUFFIXES = {
    "Python": (".py", ".pyi"),
    "Go": (".go",),
    "JavaScript or TypeScript": (".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx", ".mts", ".cts"),
    "Rust": (".rs",),
}
_GRAMMARS = {
    **dict.fromkeys(SUFFIXES["Python"], tree_sitter_python.language),
    **dict.fromkeys((".js", ".jsx", ".mjs", ".cjs", ".tsx"), tree_sitter_typescript.language_tsx),
    **dict.fromkeys((".ts", ".mts", ".cts"), tree_sitter_typescript.language_typescript),
    ".go": tree_sitter_go.language,
    ".rs": tree_sitter_rust.language,
}

# Kinds of node, over all the grammars: those whose body holds members, other definitions, and
# those that may lie between a file or a body and its definitions.
_OWNERS = """class_definition type_spec class_declaration abstract_class_declaration
    interface_declaration enum_declaration internal_module struct_item enum_item union_item
    trait_item impl_item mod_item"""
_LEAVES = """function_definition assignment type_alias_statement function_declaration
    method_declaration method_elem const_spec var_spec type_alias field_declaration
    generator_function_declaration function_signature method_definition method_signature
    abstract_method_signature public_field_definition property_signature variable_declarator
    type_alias_declaration enum_assignment property_identifier function_item
    function_signature_item const_item static_item type_item associated_type enum_variant
    macro_definition"""
_WRAPPERS = """decorated_definition expression_statement if_statement elif_clause else_clause
    try_statement except_clause block type_declaration const_declaration var_declaration
    var_spec_list field_declaration_list export_statement ambient_declaration lexical_declaration
    variable_declaration"""
OWNERS, LEAVES, WRAPPERS = (frozenset(kinds.split()) for kinds in (_OWNERS, _LEAVES, _WRAPPERS))
_MODIFIERS = {"decorator", "export", "default", "declare", "const", "let", "var", "type"}


class Definition(NamedTuple):
    name: str
    """Without the name of its class or other owner."""
    signature: str
    """One line with no body, value or comment. A member's starts with its owner's."""
    line: int
    member: bool = False


def definitions(path: str, content: bytes) -> list[Definition]:
    """List functions, types, constants and members, but not local ones. Empty if unparsed."""
    root = syntax_tree(path, content)
    return list(_defined_in(root, content, "", "")) if root else []


def identifiers(path: str, content: bytes) -> set[str]:
    """Return every name in the code, and none from a comment or a string."""
    if not is_parsed(path):
        return set()
    kinds = tuple(kind for kind in _node_kinds(_suffix(path)) if "identifier" in kind)
    return {_text(node) for node in nodes_of_kind(path, content, kinds) if not node.child_count}


def is_parsed(path: str) -> bool:
    """Whether we have a grammar for the file's language."""
    return _suffix(path) in _GRAMMARS


def nodes_of_kind(path: str, content: bytes, kinds: tuple[str, ...]) -> list[Node]:
    """List the nodes of these kinds in the order of the file, an outer one before its inner."""
    if not (root := syntax_tree(path, content)):
        return []
    nodes = QueryCursor(_query(_suffix(path), kinds)).captures(root).get("node", [])
    return sorted(nodes, key=lambda node: (node.start_byte, -node.end_byte))


def _suffix(path: str) -> str:
    return posixpath.splitext(path)[1]


def syntax_tree(path: str, content: bytes) -> Node | None:
    grammar = _GRAMMARS.get(_suffix(path))
    return Parser(Language(grammar())).parse(content).root_node if grammar else None


@cache
def _node_kinds(suffix: str) -> frozenset[str]:
    language = Language(_GRAMMARS[suffix]())
    return frozenset(
        str(language.node_kind_for_id(kind))
        for kind in range(language.node_kind_count)
        if language.node_kind_is_visible(kind) and language.node_kind_is_named(kind)
    )


@cache
def _query(suffix: str, kinds: tuple[str, ...]) -> Query:
    patterns = [f"({kind}) @node" for kind in kinds if kind in _node_kinds(suffix)]
    return Query(Language(_GRAMMARS[suffix]()), " ".join(patterns))


def _defined_in(parent: Node, content: bytes, owner: str, modifiers: str) -> Iterator[Definition]:
    for node in parent.named_children:
        if node.type in WRAPPERS:
            words = "".join(f"{_text(word)} " for word in node.children if word.type in _MODIFIERS)
            yield from _defined_in(node, content, owner, modifiers + words)
        elif node.type in OWNERS or node.type in LEAVES:
            body = _body(node)
            signature = owner + " ".join((modifiers + _head(node, body, content)).split())
            member = bool(owner) or node.type == "method_declaration"
            for name in _names(node):
                yield Definition(_text(name), signature, name.start_point[0] + 1, member)
            if body and node.type in OWNERS:
                yield from _defined_in(body, content, f"{signature}: ", "")


def _names(node: Node) -> list[Node]:
    named = node.children_by_field_name("name") or node.children_by_field_name("left")
    if node.type == "type_alias_statement":
        named = [leaf for leaf in _below(named[0]) if leaf.type == "identifier"][:1]
    return [name for name in named or [node] if name.type.endswith("identifier")]


def _body(node: Node) -> Node | None:
    """Return what follows the signature: the implementation, the value or the members."""
    if node.type == "type_spec":
        kind = node.child_by_field_name("type")
        return kind if kind and kind.type in ("struct_type", "interface_type") else None
    if node.type == "macro_definition":
        return node.children[2]
    if node.type in ("type_alias_declaration", "type_alias_statement", "enum_variant"):
        return None
    value = node.child_by_field_name("value") or node.child_by_field_name("right")
    return (value or node).child_by_field_name("body") or value


def _head(node: Node, body: Node | None, content: bytes) -> str:
    """Return a definition's text up to its body, without comments."""
    end = body.start_byte if body else node.end_byte
    if body and node.type == "type_spec":
        end = body.children[0].end_byte
    head, position = b"", node.start_byte
    for inner in _below(node, end):
        if "comment" in inner.type and inner.start_byte >= position:
            head += content[position : inner.start_byte]
            position = inner.end_byte
    text = (head + content[position:end]).decode(errors="replace")
    return text.rstrip().removesuffix("=>").rstrip(" \t\r\n:;=")


def _below(node: Node, end: int | None = None) -> Iterator[Node]:
    waiting = [node]
    while waiting:
        node = waiting.pop()
        if end is None or node.start_byte < end:
            yield node
            waiting += reversed(node.named_children)


def _text(node: Node) -> str:
    return (node.text or b"").decode(errors="replace")
