"""Read a Python test file for the names that its parametrised cases are made from."""

import ast
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)


class CaseSources(NamedTuple):
    function: str
    counted_from: set[str]
    """The names that decide how many cases the function has."""
    valued_from: set[str]
    """Every name in its cases' values. A value may end up in a case's id."""


def case_sources(text: str) -> Iterator[CaseSources]:
    """Yield each parametrised function. A variable of the file stands for what it was set to."""
    try:
        module = ast.parse(text)
    except (SyntaxError, ValueError, RecursionError):
        return
    variables = _variables(module)
    file_marks = _value_lists(variables.get("pytestmark", []))
    functions = list(_functions(module, file_marks))
    # A test that asks for a parametrised fixture gets one case for each of its values.
    by_name = {function.name: lists for function, lists in functions}
    for function, own_lists in functions:
        lists = list(own_lists)
        for argument in function.args.args:
            lists += by_name.get(argument.arg, [])
        if lists:
            counted_from = _resolve(lists, _names_that_count, variables)
            yield CaseSources(function.name, counted_from, _resolve(lists, _all_names, variables))


def _variables(module: ast.Module) -> dict[str, list[ast.expr]]:
    variables = defaultdict(list)
    for statement in module.body:
        if isinstance(statement, ast.Assign):
            for target in statement.targets:
                variables[ast.unparse(target)].append(statement.value)
        elif isinstance(statement, ast.AnnAssign | ast.AugAssign) and statement.value:
            variables[ast.unparse(statement.target)].append(statement.value)
    return dict(variables)


def _functions(
    parent: ast.AST, inherited: list[ast.expr]
) -> Iterator[tuple[ast.FunctionDef | ast.AsyncFunctionDef, list[ast.expr]]]:
    """Yield each function with its lists of values, its classes' lists included."""
    for node in ast.iter_child_nodes(parent):
        if isinstance(node, _FUNCTIONS):
            yield node, inherited + _value_lists(node.decorator_list)
        elif isinstance(node, ast.ClassDef):
            yield from _functions(node, inherited + _value_lists(node.decorator_list))
        elif isinstance(node, ast.stmt):
            yield from _functions(node, inherited)


def _value_lists(marks: Iterable[ast.expr]) -> list[ast.expr]:
    """Find the values that `parametrize` and `fixture` are given."""
    lists = []
    for mark in marks:
        if isinstance(mark, ast.List):
            lists += _value_lists(mark.elts)
        elif isinstance(mark, ast.Call):
            if ast.unparse(mark.func).endswith("parametrize"):
                lists += mark.args[1:2]
            lists += [each.value for each in mark.keywords if each.arg in ("argvalues", "params")]
    return lists


def _resolve(
    expressions: list[ast.expr],
    names_in: Callable[[ast.expr], Iterable[str]],
    variables: dict[str, list[ast.expr]],
) -> set[str]:
    names: set[str] = set()
    waiting = list(expressions)
    while waiting:
        for name in set(names_in(waiting.pop())) - names:
            names.add(name)
            waiting += variables.get(name, [])
    return names


def _all_names(values: ast.expr) -> Iterator[str]:
    for node in ast.walk(values):
        if isinstance(node, ast.Name):
            yield node.id
        elif isinstance(node, ast.Attribute):
            yield node.attr


def _names_that_count(values: ast.expr) -> Iterator[str]:
    """Yield the names that decide a list's length. One that is written out has its own length."""
    children: Iterable[ast.AST] = ast.iter_child_nodes(values)
    if isinstance(values, ast.List | ast.Tuple | ast.Set):
        children = [item for item in values.elts if isinstance(item, ast.Starred)]
    elif isinstance(values, ast.Dict):
        pairs = zip(values.keys, values.values, strict=True)
        children = [value for key, value in pairs if key is None]
    elif isinstance(values, ast.ListComp | ast.GeneratorExp):
        children = [loop.iter for loop in values.generators]
    elif isinstance(values, ast.Name):
        yield values.id
    elif isinstance(values, ast.Attribute):
        yield values.attr
    for child in children:
        if isinstance(child, ast.expr):
            yield from _names_that_count(child)
