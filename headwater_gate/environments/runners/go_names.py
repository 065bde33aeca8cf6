"""Rename the helpers in Go tests whose names a change has taken too.

A package shares its names with its tests, so such a change would not compile with them. The agent
cannot know the names in the hidden tests, so it is the tests that give way.
"""

import re
from collections.abc import Iterator, Mapping

import tree_sitter_go
from tree_sitter import Language, Node, Parser

from headwater_gate.base.git import SYMLINK
from headwater_gate.base.paths import folder_of
from headwater_gate.environments.commit_files import CommitFiles
from headwater_gate.workspace.trees import Change, File

_SUFFIX = b"_ofTests"
_DECLARATIONS = ("function_declaration", "type_spec", "type_alias", "const_spec", "var_spec")
_GROUPS = ("type_declaration", "const_declaration", "var_declaration", "var_spec_list")
_FOUND_BY_NAME = re.compile(rb"_|init|main|(Test|Benchmark|Example|Fuzz).*")


def tests_without_clashes(real_fix: CommitFiles, files: Change) -> Change:
    """The test files to write over a tree that holds `files`, so that no name is declared twice."""
    renamed: dict[str, File | None] = {}
    for folder in {folder_of(path) for path in files if path.endswith(".go")}:
        package = [p for p in real_fix.entries if folder_of(p) == folder and p.endswith(".go")]
        taken: set[bytes] = set()
        for path, file in files.items():
            if file and folder_of(path) == folder and _is_source(path):
                taken.update(_declared(_parse(file.content)))
        for path in filter(_is_source, package):
            if taken:
                taken.difference_update(_declared(_parse(real_fix.text(path).encode())))
        if taken:
            tests = {p: files.get(p) or real_fix.file(p) for p in package if not _is_source(p)}
            readable = {p: file for p, file in tests.items() if file and file.mode != SYMLINK}
            renamed |= _renamed_tests(readable, taken)
    return renamed


def _renamed_tests(tests: Mapping[str, File], taken: set[bytes]) -> Change:
    roots = {path: _parse(file.content) for path, file in tests.items()}
    internal = {path for path, root in roots.items() if not _package(root).endswith(b"_test")}
    clashing: set[bytes] = set()
    for path in internal:
        clashing |= taken.intersection(_declared(roots[path]))
    methods = {name.partition(b".")[2] for name in clashing if b"." in name}
    renamed = {}
    for path, root in roots.items():
        if path in internal:
            imports = {spec: name for spec, name in _imports(root) if name in taken}
            names = clashing | set(imports.values())
            insertions = [(node.end_byte, _SUFFIX) for node in _uses(root, names)]
            for spec, name in imports.items():
                if not spec.child_by_field_name("name"):
                    insertions.append((spec.start_byte, name + _SUFFIX + b" "))
        else:
            package = _package(root).removesuffix(b"_test")
            qualified = {package + b"." + name for name in clashing}
            insertions = [(n.end_byte, _SUFFIX) for n in _walk(root) if _is_qualified(n, qualified)]
        for node in _walk(root):
            if node.type == "field_identifier" and node.text in methods:
                insertions.append((node.end_byte, _SUFFIX))
        content = tests[path].content
        for position, text in sorted(set(insertions), reverse=True):
            content = content[:position] + text + content[position:]
        if insertions:
            renamed[path] = tests[path]._replace(content=content)
    return renamed


def _is_source(path: str) -> bool:
    return path.endswith(".go") and not path.endswith("_test.go")


def _parse(content: bytes) -> Node:
    return Parser(Language(tree_sitter_go.language())).parse(content).root_node


def _text(node: Node | None) -> bytes:
    return (node and node.text) or b""


def _walk(root: Node) -> Iterator[Node]:
    waiting = [root]
    while waiting:
        node = waiting.pop()
        yield node
        waiting += node.named_children


def _package(root: Node) -> bytes:
    clauses = (node for node in root.named_children if node.type == "package_clause")
    return _text(next(clauses, None)).removeprefix(b"package").strip()


def _declared(parent: Node) -> Iterator[bytes]:
    """The names that a file adds to its package. A method's is `Type.name`."""
    for node in parent.named_children:
        names = [_text(name) for name in node.children_by_field_name("name") if name.is_named]
        if node.type in _GROUPS:
            yield from _declared(node)
        elif node.type in _DECLARATIONS:
            yield from (name for name in names if not _FOUND_BY_NAME.fullmatch(name))
        elif node.type == "method_declaration":
            receiver = _text(node.child_by_field_name("receiver")).partition(b"[")[0]
            owner = b"".join(re.findall(rb"\w+", receiver)[-1:])
            yield from (owner + b"." + name for name in names)


def _imports(root: Node) -> Iterator[tuple[Node, bytes]]:
    """Each import, with the name that it goes by."""
    for node in _walk(root):
        if node.type == "import_spec":
            path = _text(node.child_by_field_name("path")).strip(b'"`')
            yield node, _text(node.child_by_field_name("name")) or path.rpartition(b"/")[2]


def _uses(root: Node, names: set[bytes]) -> Iterator[Node]:
    """Where these names stand for themselves, and not for a field or another package's type."""
    for node in _walk(root):
        parent = node.parent
        if not parent or not node.type.endswith("identifier") or node.text not in names:
            continue
        is_foreign = node.type == "type_identifier" and parent.type == "qualified_type"
        is_field = node.type == "field_identifier" or _is_field_key(parent)
        if not (is_foreign or is_field or parent.type == "package_clause"):
            yield node


def _is_field_key(element: Node) -> bool:
    """Whether this is the `name` in `Struct{name: value}`."""
    pair = element.parent
    if not pair or pair.type != "keyed_element" or pair.named_children[0] != element:
        return False
    literal = pair.parent and pair.parent.parent
    return not _text(literal and literal.child_by_field_name("type")).startswith((b"map[", b"["))


def _is_qualified(node: Node, names: set[bytes]) -> bool:
    return node.type in ("selector_expression", "qualified_type") and node.text in names
