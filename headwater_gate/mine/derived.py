"""Find the tests that come from the source that a fix changes.

A doctest is one, and so is a case for each row of a table in the source. Another correct fix might
not have them, so no probe may require them.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping

from headwater_gate.mine.parametrised import case_sources
from headwater_gate.workspace.mentions import strings
from headwater_gate.workspace.symbols import definitions, identifiers

_GO_FUNCTION = re.compile(r"^func (\w+)\(.*?^\}", re.MULTILINE | re.DOTALL)
_GO_RANGE = re.compile(r"\brange (?:\w+\.)?(\w+)")
_RUST_TEST = re.compile(r"#\[(?:\w+::)*(?:rs)?test\b[^{]*?\bfn\s+(\w+)")
_NUMBER = re.compile(r"(?<![\w.])\d+(?:\.\d+)?(?!\w)")


class DerivedTests:
    """A test id is `UNIT::NAME`, where the unit is the file or package that the runner starts.

    `sources` has the text of each source file that the real fix changes, after the fix.
    `texts_of` gives the test files, helpers and data of a unit, by path.
    """

    def __init__(
        self,
        sources: Mapping[str, str],
        texts_of: Callable[[str], Mapping[str, str]],
        function_of: Callable[[str], str],
    ) -> None:
        self._sources = sources
        self._texts_of = texts_of
        self._function_of = function_of
        self._defined: set[str] = set()
        self._inline_rust_tests: set[str] = set()
        words: set[str] = set()
        for path, text in sources.items():
            words.update(literal for literal, _ in strings(path, text))
            words.update(identifiers(path, text.encode()))
            self._defined.update(each.name for each in definitions(path, text.encode()))
            if path.endswith(".rs"):
                self._inline_rust_tests.update(_RUST_TEST.findall(text))
        self._source_words = {_as_in_ids(word) for word in words if len(word.strip()) > 1}

    def find(self, before: Collection[str], after: Collection[str]) -> set[str]:
        """Return the derived ids in `after`. `before` has the ids that exist without the fix."""
        derived = set()
        units_before = _grouped(before, _unit)
        for unit, tests in _grouped(after, _unit).items():
            derived |= self._find_in_unit(unit, units_before.get(unit, set()), tests)
        return derived

    def _find_in_unit(self, unit: str, before: set[str], after: set[str]) -> set[str]:
        texts = self._texts_of(unit)
        test_text = _as_in_ids("\n".join([*texts, *texts.values()]))
        # A word of the source that no test spells out can reach an id only through the source.
        names = "\n".join(map(_name, after))
        source_words = [
            word for word in self._source_words if word in names and word not in test_text
        ]
        functions = _grouped(after, self._function_of)
        functions_before = _grouped(before, self._function_of)
        table_driven: set[str] = set()
        for path, text in texts.items():
            table_driven.update(self._table_driven(path, text, functions))

        derived = set()
        for function, cases in functions.items():
            if self._is_written_in_source(function, test_text):
                derived |= cases
                continue
            # In Go the function is a test itself, which fails with any of its cases. That stays.
            keeps_parent = function in cases and not _has_word(_name(function), source_words)
            cases_before = functions_before.get(function, set())
            if keeps_parent:
                # Cases that start inside a running test may be new just because it broke off.
                cases_changed = bool(cases_before - cases)
            else:
                cases_changed = bool(cases_before) and cases_before != cases
            named_by_source = any(_has_word(_name(case), source_words) for case in cases)
            if cases_changed or named_by_source or _bare_name(function) in table_driven:
                derived |= cases - {function} if keeps_parent else cases
            elif not cases_before and _is_new_row(function, before, after, test_text):
                derived |= cases
        return derived

    def _is_written_in_source(self, function: str, test_text: str) -> bool:
        """Whether the test's body is in a changed source file, as a doctest's is."""
        unit, name = _unit(function), _bare_name(function)
        if not unit.endswith(".rs"):
            return self._is_source(unit)
        # A crate's root is the unit of its inline tests, and of those in files of their own.
        if name in self._inline_rust_tests:
            return True
        return self._is_source(unit) and name not in test_text

    def _is_source(self, unit: str) -> bool:
        if unit in self._sources:
            return True
        # A JUnit report may give a Python file as its module's name.
        for path in self._sources:
            module = re.sub(r"(/__init__)?\.py$", "", path).replace("/", ".")
            if f".{module}".endswith(f".{unit}"):
                return True
        return False

    def _table_driven(
        self, path: str, text: str, functions: Mapping[str, set[str]]
    ) -> Iterator[str]:
        """Yield the test functions of a file whose cases come from data in the source."""
        if path.endswith(".go"):
            for function in _GO_FUNCTION.finditer(text):
                tables = self._defined.intersection(_GO_RANGE.findall(function[0]))
                if any(not re.search(rf"\b{table} :=", function[0]) for table in tables):
                    yield function[1]
        elif path.endswith(".py") and ("parametrize" in text or "params" in text):
            tables = self._defined - {each.name for each in definitions(path, text.encode())}
            for each in case_sources(text):
                if each.counted_from & tables:
                    yield each.function
                elif each.valued_from & tables:
                    numbers = _numbers_in_ids(each.function, functions)
                    if not numbers.issubset(_NUMBER.findall(text)):
                        yield each.function


def _numbers_in_ids(name: str, functions: Mapping[str, set[str]]) -> set[str]:
    numbers = set()
    for function, cases in functions.items():
        if _bare_name(function) == name:
            numbers.update(_NUMBER.findall(" ".join(map(_name, cases))))
    return numbers


def _is_new_row(test: str, before: set[str], after: set[str], test_text: str) -> bool:
    """Whether the fix added a case to a JavaScript table, where each case is a title of its own.

    The test files are the same on both sides, so only the source can have added it.
    """
    parent, _, title = test.rpartition(" > ")
    # Below a test that is reported itself, it may be a step that was not reached.
    if test in before or parent in after or _as_in_ids(title.rpartition("::")[2]) in test_text:
        return False
    without_numbers = re.sub(r"\d+", "", test)
    return any(re.sub(r"\d+", "", other) == without_numbers for other in before)


def _has_word(name: str, words: Iterable[str]) -> bool:
    present = (word for word in words if word in name)
    return any(re.search(rf"(?<![^\W_]){re.escape(word)}(?![^\W_])", name) for word in present)


def _as_in_ids(text: str) -> str:
    """Make text comparable with ids: runners escape backslashes, and Go writes a space as `_`."""
    return text.replace("\\", "").replace(" ", "_")


def _unit(test: str) -> str:
    return test.partition("::")[0]


def _name(test: str) -> str:
    return _as_in_ids(test.partition("::")[2])


def _bare_name(function: str) -> str:
    """Return a function's name without its class or module."""
    return _name(function).rpartition("::")[2]


def _grouped(tests: Iterable[str], key: Callable[[str], str]) -> dict[str, set[str]]:
    groups = defaultdict(set)
    for test in tests:
        groups[key(test)].add(test)
    return groups
