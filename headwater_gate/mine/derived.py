"""Tests that another correct fix might not have, because they come from the source it changes."""

import ast
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping

from headwater_gate.mine.symbols import definitions, identifiers
from headwater_gate.workspace.mentions import strings

_GO_FUNCTION = re.compile(r"^func (\w+)\(.*?^\}", re.MULTILINE | re.DOTALL)
_GO_RANGE = re.compile(r"\brange (?:\w+\.)?(\w+)")


class Derivation:
    """`sources` are the files that the real fix changes, by path, as it leaves them.

    `tests_of` gives the texts that a unit's tests are made from: its files, helpers and data.
    """

    def __init__(
        self,
        sources: Mapping[str, str],
        tests_of: Callable[[str], Mapping[str, str]],
        function_of: Callable[[str], str],
    ) -> None:
        self._sources, self._tests_of, self._function_of = sources, tests_of, function_of
        self._spellings: set[str] = set()
        self._defined: set[str] = set()
        for path, text in sources.items():
            self._spellings.update(literal for literal, _ in strings(path, text))
            self._spellings.update(identifiers(path, text.encode()))
            self._defined.update(each.name for each in definitions(path, text.encode()))
        self._spellings = {_plain(word) for word in self._spellings if len(word.strip()) > 1}

    def derived(self, before: Collection[str], after: Collection[str]) -> set[str]:
        """Those of the ids with the real fix that no probe may require."""
        found = set()
        earlier = _grouped(before, _unit)
        for unit, tests in _grouped(after, _unit).items():
            found |= self._in_unit(unit, earlier.get(unit, set()), tests)
        return found

    def _in_unit(self, unit: str, before: set[str], after: set[str]) -> set[str]:
        files = self._tests_of(unit)
        written = _plain("\n".join([*files, *files.values()]))
        # Words of the source that no test spells can reach an id only through the source.
        names = "\n".join(map(_name, after))
        foreign = [word for word in self._spellings if word in names and word not in written]
        looping = {name for path, text in files.items() for name in self._looping(path, text)}
        earlier = _grouped(before, self._function_of)
        found = set()
        for function, cases in _grouped(after, self._function_of).items():
            own = _name(function).rpartition("::")[2]
            if self._holds_source(unit) and own not in written:
                found |= cases
                continue
            # Where the function is a test itself, as in Go, it fails with any of its cases.
            whole = {function} & cases if not _has_word(_name(function), foreign) else set()
            was = earlier.get(function, set())
            # Cases that start inside a running test may be missing just because it broke off.
            changed = was - cases if whole else was and was ^ cases
            if changed or own in looping or any(_has_word(_name(c), foreign) for c in cases):
                found |= cases - whole
            elif not was and _is_new_row(function, before, after, written):
                found |= cases
        return found

    def _holds_source(self, unit: str) -> bool:
        """As with a doctest. A JUnit report may give a Python file as its module's name."""
        modules = (re.sub(r"(/__init__)?\.py$", "", p).replace("/", ".") for p in self._sources)
        return unit in self._sources or any(f".{m}".endswith(f".{unit}") for m in modules)

    def _looping(self, path: str, text: str) -> Iterator[str]:
        """The test functions that have a case for each item of something in the source."""
        if path.endswith(".go"):
            for function in _GO_FUNCTION.finditer(text):
                tables = self._defined.intersection(_GO_RANGE.findall(function[0]))
                if any(not re.search(rf"\b{table} :=", function[0]) for table in tables):
                    yield function[1]
        elif path.endswith(".py") and "parametrize" in text:
            tables = self._defined - {each.name for each in definitions(path, text.encode())}
            yield from (name for name, used in _parametrised(text) if used & tables)


def _is_new_row(test: str, before: set[str], after: set[str], written: str) -> bool:
    """Whether the fix added a case to a JavaScript table, where each case is a title of its own.

    The test files are the same on both sides, so only the source can have added it.
    """
    parent, _, title = test.rpartition(" > ")
    # Below a test that is reported itself, it may be a step that was not reached.
    if test in before or parent in after or _plain(title.rpartition("::")[2]) in written:
        return False
    pattern = re.sub(r"\d+", "", test)
    return any(re.sub(r"\d+", "", other) == pattern for other in before)


def _parametrised(text: str) -> Iterator[tuple[str, set[str]]]:
    """Each Python test function with the names that decide how many cases it has."""
    try:
        tree = ast.parse(text)
    except (SyntaxError, ValueError, RecursionError):
        return
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            used: set[str] = set()
            for call in node.decorator_list:
                if isinstance(call, ast.Call) and ast.unparse(call.func).endswith("parametrize"):
                    for values in call.args[1:2]:
                        used.update(_counted_by(values))
            for member in [node, *node.body] if isinstance(node, ast.ClassDef) else [node]:
                yield getattr(member, "name", ""), used


def _counted_by(values: ast.expr) -> Iterator[str]:
    """A list that is written out has its own length, whatever its items name."""
    inner: Iterable[ast.AST] = ast.iter_child_nodes(values)
    if isinstance(values, ast.List | ast.Tuple | ast.Set):
        inner = [item for item in values.elts if isinstance(item, ast.Starred)]
    elif isinstance(values, ast.ListComp | ast.GeneratorExp):
        inner = [loop.iter for loop in values.generators]
    elif isinstance(values, ast.Name):
        yield values.id
    elif isinstance(values, ast.Attribute):
        yield values.attr
    for child in inner:
        if isinstance(child, ast.expr):
            yield from _counted_by(child)


def _has_word(name: str, words: Iterable[str]) -> bool:
    found = (word for word in words if word in name)
    return any(re.search(rf"(?<![^\W_]){re.escape(word)}(?![^\W_])", name) for word in found)


def _plain(text: str) -> str:
    """Runners escape backslashes in ids, and Go turns spaces into underscores."""
    return text.replace("\\", "").replace(" ", "_")


def _unit(test: str) -> str:
    return test.partition("::")[0]


def _name(test: str) -> str:
    return _plain(test.partition("::")[2])


def _grouped(tests: Iterable[str], key: Callable[[str], str]) -> dict[str, set[str]]:
    groups = defaultdict(set)
    for test in tests:
        groups[key(test)].add(test)
    return groups
