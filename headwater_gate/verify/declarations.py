"""Find where a test is declared, and which other statements of its file it uses."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise

from tree_sitter import Node

from headwater_gate.base.paths import folder_of
from headwater_gate.shell.syntax import text_of
from headwater_gate.workspace.classify_paths import is_code
from headwater_gate.workspace.lexing import lex, lines_without_comments
from headwater_gate.workspace.mentions import JAVASCRIPT
from headwater_gate.workspace.symbols import WRAPPERS, syntax_tree

_IMPORTS = ("import_statement", "import_from_statement", "import_declaration", "use_declaration")
_FUNCTIONS = ("function_definition", "function_declaration", "method_declaration", "function_item")
_TABLES = ("list", "array", "literal_value", "array_expression")
_JAVASCRIPT_TEST = re.compile(r"(?:it|test|specify)\b(?!\.(?:describe|before|after|use|extend))")
_JAVASCRIPT_GROUP = re.compile(r"(?:test\.)?(?:describe|suite|context)\b")
_COMPUTED_PART = re.compile(r"\$\{.*?\}|\$[\w.]+|%[a-zA-Z#]|\\.")
_SETUP = re.compile(r"set_?up|init$|TestMain$|pytestmark$", re.IGNORECASE)
# How tests are declared in languages that we have no grammar for. One group is the name.
_OTHER_TEST = re.compile(
    r"(?:@\w*Test|\[(?:Fact|Theory|Test\w*))\b(?s:.*?)\b(?:void|fun|def|func|Task) `?([\w ]+)"
    r"|(?:\w+ )*(?:void|fun|def|func|function) (test\w*)"
    r"""|(?:it|test|specify)[ (]["'](.+?)["']"""
)


@dataclass(eq=False)
class Statement:
    """A test, a group of tests, or anything else that stands beside them. Lines count from 0."""

    file: "TestFile"
    span: range
    parent: "Statement | None"
    title: str = ""
    is_test: bool = False
    is_import: bool = False
    defines: frozenset[str] = frozenset()
    children: list["Statement"] = field(default_factory=list)
    """Only a group of tests has any."""
    rows: Sequence[range] = ()
    """The entries of its longest table, where each has lines of its own."""

    @cached_property
    def lines(self) -> list[int]:
        """Its lines of code. Those of a group are only its opening and closing lines."""
        inner = range(0)
        if self.children:
            inner = range(self.children[0].span.start, self.children[-1].span.stop)
        return [line for line in self.span if line in self.file.code and line not in inner]

    @cached_property
    def text(self) -> str:
        return "\n".join(self.file.code[line] for line in self.lines)

    @cached_property
    def words(self) -> frozenset[str]:
        return frozenset(re.findall(r"\w+", self.text))

    @cached_property
    def strings(self) -> list[str]:
        return [] if self.is_import else lex(self.file.path, self.text).texts

    @property
    def groups(self) -> list["Statement"]:
        """The groups around it, outermost first."""
        return [*self.parent.groups, self.parent] if self.parent else []

    @property
    def full_title(self) -> str:
        return " > ".join(each.title for each in (*self.groups, self) if each.title)

    @property
    def is_setup(self) -> bool:
        """Whether it runs before the tests beside it, although they do not name it."""
        return not self.is_import and all(map(_SETUP.match, self.defines))

    def used(self, elsewhere: Iterable["Statement"] = ()) -> list["Statement"]:
        """The test with its groups, its setup, and every definition that those lead to."""
        visible = [*self.file.statements, *elsewhere]
        for group in self.groups:
            visible += group.children
        unused = [each for each in visible if not each.is_test and not each.children]
        found = [self, *self.groups]
        found += [each for each in unused if each.is_setup and each.file is self.file]
        for user in found:
            if not user.is_import:
                named = [each for each in unused if each.defines & user.words]
                found += [each for each in named if each not in found]
        return found


class TestFile:
    """A file of tests or their helpers. A file of data is one statement."""

    __test__ = False

    def __init__(self, path: str, text: str) -> None:
        self.path = path
        self.statements: list[Statement]
        if is_code(path):
            self.code = lines_without_comments(path, text)
        else:
            self.code = dict(enumerate(map(str.rstrip, text.split("\n"))))
        self.whole = Statement(self, range(text.count("\n") + 1), None)
        if root := syntax_tree(path, text.encode()):
            self.statements = self._from_syntax(root.named_children, None)
        elif is_code(path):
            self.statements = self._from_indentation(list(self.code), None)
        else:
            self.statements = [self.whole]

    @cached_property
    def all_statements(self) -> list[Statement]:
        found = list(self.statements)
        for statement in found:
            found += statement.children
        return sorted(found, key=lambda statement: statement.span.start)

    @cached_property
    def tests(self) -> list[Statement]:
        return [statement for statement in self.all_statements if statement.is_test]

    def _from_syntax(self, nodes: Sequence[Node], parent: Statement | None) -> list[Statement]:
        statements = []
        attributes: list[Node] = []
        for node in nodes:
            if node.type == "attribute_item":
                attributes.append(node)
            elif "comment" not in node.type:
                span = range(_lines([*attributes, node][0]).start, _lines(node).stop)
                statement = Statement(self, span, parent)
                self._describe(statement, node, " ".join(map(text_of, attributes)))
                statements.append(statement)
                attributes = []
        return statements

    def _describe(self, statement: Statement, node: Node, attributes: str) -> None:
        inner = node.child_by_field_name("definition") or node
        if self.path.endswith(JAVASCRIPT):
            code = text_of(node).removeprefix("await ")
            title = _javascript_title(node)
            statement.is_test = title is not None and bool(_JAVASCRIPT_TEST.match(code))
            if statement.is_test or _JAVASCRIPT_GROUP.match(code):
                statement.title = title or ""
            body = next(_outermost(node, ("statement_block",)), None)
        else:
            statement.title = text_of(inner.child_by_field_name("name"))
            is_function = inner.type in _FUNCTIONS
            if self.path.endswith(".rs"):
                statement.is_test = is_function and "test" in attributes
            else:
                prefix = "Test(?!Main$)|Example|Fuzz" if self.path.endswith(".go") else "test"
                is_named_so = re.match(prefix, statement.title)
                is_fixture = bool(re.search(r"\bfixture\b", _decorators(node)))
                statement.is_test = is_function and bool(is_named_so) and not is_fixture
            body = None if is_function else inner.child_by_field_name("body")
        if body and not statement.is_test:
            children = self._from_syntax(body.named_children, statement)
            if any(child.is_test or child.children for child in children):
                statement.children = children
        statement.is_import = node.type in _IMPORTS
        statement.defines = frozenset(_defined_names(node))
        statement.rows = max(map(_rows, _outermost(node, _TABLES)), key=len, default=())

    def _from_indentation(self, lines: list[int], parent: Statement | None) -> list[Statement]:
        """Split lines at those that are indented least, where a language has no grammar."""
        lines = [line for line in lines if self.code[line]]
        depths = {line: len(self.code[line]) - len(self.code[line].lstrip()) for line in lines}
        least = min(depths.values(), default=0)
        blocks: list[list[int]] = []
        for line in lines:
            follows_annotation = blocks and re.match(r"\s*[@\[]", self.code[blocks[-1][-1]])
            is_bracket = re.match(r"\s*(?:[{})]|end\b)", self.code[line])
            if not blocks or (depths[line] == least and not follows_annotation and not is_bracket):
                blocks.append([])
            blocks[-1].append(line)
        statements = []
        for block in blocks:
            statement = Statement(self, range(block[0], block[-1] + 1), parent)
            code = "\n".join(self.code[line] for line in block).lstrip()
            if test := _OTHER_TEST.match(code):
                statement.is_test, statement.title = True, test[test.lastindex or 0].strip()
            else:
                body = [line for line in block if depths[line] > least]
                children = self._from_indentation(body, statement)
                if any(child.is_test or child.children for child in children):
                    statement.children = children
            statements.append(statement)
        return statements


def declaration_of(test: str, files: Sequence[TestFile]) -> Statement | None:
    """Find the test with this id. Its target is a file, a Go package, or another unit."""
    target, _, name = test.partition("::")
    own = [file for file in files if file.path == target]
    if target.endswith(".rs"):
        # A target's tests may lie in any of its modules.
        own += [file for file in files if file.path.endswith(".rs") and file not in own]
    elif not own and not is_code(target):
        own = [file for file in files if target.endswith(folder_of(file.path))] or list(files)
    fits = {declared: _fit(declared, name) for file in own for declared in file.tests}
    best = max(fits, key=fits.__getitem__, default=None)
    return best if best and fits[best] else None


def _fit(declared: Statement, name: str) -> int:
    """How well a declaration explains a test's name: 0 for not at all, and more for better."""
    if declared.file.path.endswith(JAVASCRIPT) or " " in declared.title:
        parts = []
        for statement in (*declared.groups, declared):
            parts += _COMPUTED_PART.split(statement.title)
        position = 0
        for part in parts:
            if (position := name.find(part, position)) < 0:
                return 0
            position += len(part)
        return 1 + sum(map(len, parts))
    parts = re.findall(r"\w+", name.partition("[")[0])
    if declared.title not in parts:
        return 0
    return 1 + parts.index(declared.title) + sum(each.title in parts for each in declared.groups)


def _javascript_title(node: Node) -> str | None:
    """The first argument of the statement's call, or None if it is no call."""
    call = next(_outermost(node, ("call_expression",)), None)
    arguments = call.child_by_field_name("arguments") if call else None
    if node.type != "expression_statement" or not arguments or not arguments.named_children:
        return None
    first = arguments.named_children[0]
    if first.type in ("string", "template_string"):
        return text_of(first)[1:-1]
    return "${...}"


def _decorators(node: Node) -> str:
    return " ".join(text_of(child) for child in node.named_children if child.type == "decorator")


def _defined_names(node: Node) -> Iterator[str]:
    if node.type in _IMPORTS:
        yield from re.findall(r"\w+", text_of(node))
    elif node.type in WRAPPERS:
        for child in node.named_children:
            yield from _defined_names(child)
    else:
        # A method is needed wherever its type is.
        fields = ("type",) if node.type == "impl_item" else ("name", "left", "receiver")
        for name in filter(None, map(node.child_by_field_name, fields)):
            yield from (word for word in re.findall(r"\w+", text_of(name)) if len(word) > 1)


def _rows(table: Node) -> list[range]:
    rows = [_lines(entry) for entry in table.named_children if "comment" not in entry.type]
    opening, closing = _lines(table)[0], _lines(table)[-1]
    spans = [range(opening, opening + 1), *rows, range(closing, closing + 1)]
    on_own_lines = all(above.stop <= below.start for above, below in pairwise(spans))
    return rows if on_own_lines and _holds_cases(table) else []


def _holds_cases(table: Node) -> bool:
    """Whether each entry is a case of a test, and not a part of one input or expected value."""
    outer = table.parent
    while outer and outer.type not in _FUNCTIONS and "statement" not in outer.type:
        head = text_of(outer)[: table.start_byte - outer.start_byte]
        if re.search(r"parametrize\(|\.each\b|(?i:cases|tests)\b.{0,80}=|\[\]struct", head):
            return True
        outer = outer.parent
    return False


def _outermost(node: Node, kinds: Sequence[str]) -> Iterator[Node]:
    waiting = [node]
    while waiting:
        node = waiting.pop()
        if node.type in kinds:
            yield node
        else:
            waiting += reversed(node.named_children)


def _lines(node: Node) -> range:
    return range(node.start_point[0], node.end_point[0] + 1)
