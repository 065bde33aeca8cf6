"""What a source file defines and mentions, read from its syntax tree."""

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
    """Bare, also for a member."""
    signature: str
    """One line with no body, value or comment. A member's starts with its owner's."""
    line: int
    member: bool = False


def definitions(path: str, content: bytes) -> list[Definition]:
    """Functions, types, constants and members, without local ones. Empty for other languages."""
    root = _parse(path, content)
    return list(_defined_in(root, content, "", "")) if root else []


def identifiers(path: str, content: bytes) -> set[str]:
    """Every name in the code, and none from a comment or a string."""
    if not (root := _parse(path, content)):
        return set()
    found = QueryCursor(_names_query(posixpath.splitext(path)[1])).captures(root)
    return {_text(node) for node in found.get("name", ()) if not node.child_count}


def _parse(path: str, content: bytes) -> Node | None:
    grammar = _GRAMMARS.get(posixpath.splitext(path)[1])
    return Parser(Language(grammar())).parse(content).root_node if grammar else None


@cache
def _names_query(suffix: str) -> Query:
    language = Language(_GRAMMARS[suffix]())
    shown = filter(language.node_kind_is_visible, range(language.node_kind_count))
    kinds = {str(language.node_kind_for_id(i)) for i in shown if language.node_kind_is_named(i)}
    return Query(language, " ".join(f"({kind}) @name" for kind in kinds if "identifier" in kind))


def _defined_in(parent: Node, content: bytes, owner: str, lead: str) -> Iterator[Definition]:
    for node in parent.named_children:
        if node.type in WRAPPERS:
            words = "".join(f"{_text(word)} " for word in node.children if word.type in _MODIFIERS)
            yield from _defined_in(node, content, owner, lead + words)
        elif node.type in OWNERS or node.type in LEAVES:
            body = _body(node)
            signature = owner + " ".join((lead + _head(node, body, content)).split())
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
    """Where the signature ends and the implementation or the list of members begins."""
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
    end = body.start_byte if body else node.end_byte
    if body and node.type == "type_spec":
        end = body.children[0].end_byte
    head, at = b"", node.start_byte
    for comment in _below(node, end):
        if "comment" in comment.type and comment.start_byte >= at:
            head, at = head + content[at : comment.start_byte], comment.end_byte
    return (
        (head + content[at:end])
        .decode(errors="replace")
        .rstrip()
        .removesuffix("=>")
        .rstrip(" \t\r\n:;=")
    )


def _below(node: Node, end: int | None = None) -> Iterator[Node]:
    waiting = [node]
    while waiting:
        node = waiting.pop()
        if end is None or node.start_byte < end:
            yield node
            waiting += reversed(node.named_children)


def _text(node: Node) -> str:
    return (node.text or b"").decode(errors="replace")
