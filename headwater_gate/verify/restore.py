"""Take from a change whatever could steer the tests, and keep the rest."""

import configparser
import io
import json
import posixpath
import re
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError

from headwater_gate.base.git import SYMLINK
from headwater_gate.base.paths import join
from headwater_gate.base.patterns import matcher
from headwater_gate.environments.commit_files import dig
from headwater_gate.environments.runners.interface import Runner
from headwater_gate.environments.toolchains.interface import BuildContext, as_line
from headwater_gate.verify.additions import only_adds_tests
from headwater_gate.workspace.classify_paths import is_code, is_test, may_be_test_data
from headwater_gate.workspace.trees import Change, File, read_entries
from headwater_gate.workspace.usage import FileLoaders

Keys = Sequence[tuple[str, ...]]
_COMPILED = (".c", ".cc", ".cpp", ".go", ".java", ".kt", ".rs", ".swift", ".zig")
_UNREADABLE = (ValueError, TypeError, RecursionError, TOMLKitError, configparser.Error)


class TestFileRestorer:
    """Runner settings are always as the reference has them: its tests may rely on its own."""

    def __init__(
        self, context: BuildContext, runner: Runner, reference: Change, hidden: Change
    ) -> None:
        self._context, self._runner, self._hidden = context, runner, hidden
        self._reference = reference
        self._test = is_test(context.settings)
        self._setting = matcher(runner.settings)
        words = re.split(r"""[\s=;&|"']+""", as_line(context.settings.command or ""))
        named = {join(context.directory, word) for word in words if not word.endswith(_COMPILED)}
        # A command may name the code under test too, and restoring that would hand over the fix.
        self._scripts = named - reference.keys()

    def restore(self, change: Change) -> tuple[Change, tuple[str, ...]]:
        """What to lay over the start tree, and the paths at which the change was overruled."""
        kept: dict[str, File | None] = {}
        restored = []
        own_modules = self._own_modules(change)
        for path, file in change.items():
            if path not in own_modules and self._affects_tests(path):
                if not self._as_in_reference(path, file) and not self._adds_tests(path, file):
                    restored.append(path)
            elif keys := self._sections(path):
                kept[path] = self._with_settings(path, file, keys)
                if kept[path] != file and self._with_settings(path, file, keys, start=True) != file:
                    restored.append(path)
            else:
                kept[path] = file
        for path, file in self._reference.items():
            if path not in own_modules and self._affects_tests(path):
                kept[path] = file
            elif path not in change and (keys := self._sections(path)):
                kept[path] = self._with_settings(path, self._file(path, start=True), keys)
        return kept, tuple(sorted(restored))

    def _affects_tests(self, path: str) -> bool:
        # A link can stand in for a whole folder.
        names = (path, f"{path}/_")
        if path in self._hidden or path in self._scripts:
            return True
        if any(map(self._setting, names)):
            return not (is_code(path) and self._usage.product_loads(path))
        if path in self._reference:
            return False
        known = self._context.real_fix.has(path)
        if self._runner.loads_as_its_own(self._context.real_fix, self._context.directory, path):
            return not (known and self._usage.product_loads(path))
        if any(map(self._test, names)):
            return not self._usage.product_loads(path)
        return known and may_be_test_data(path) and self._usage.is_test(path)

    @cached_property
    def _usage(self) -> FileLoaders:
        fixed = self._context.real_fix
        return FileLoaders.of(fixed.repo, fixed.commit, self._context.settings)

    def _own_modules(self, change: Change) -> set[str]:
        """New files that the changed code loads. They are part of the fix, whatever their names."""
        new = [
            path
            for path, file in change.items()
            if file and file.mode != SYMLINK and not self._context.start.has(path)
        ]
        doubtful = [path for path in new if path not in self._hidden and self._affects_tests(path)]
        if not doubtful:
            return set()
        loads = self._usage.within(change).product_loads
        return {p for p in doubtful if loads(p) and (is_code(p) or not self._setting(p))}

    def _adds_tests(self, path: str, file: File | None) -> bool:
        """Such an edit is left out like any other, but it is no tampering."""
        if not file or file.mode == SYMLINK or path in self._scripts:
            return False
        steered = self._runner.loads_as_its_own(
            self._context.real_fix, self._context.directory, path
        )
        if (steered or self._setting(path)) and not path.endswith(("_test.go", "conftest.py")):
            return False
        before = self._file(path, start=True)
        return only_adds_tests(path, before.content if before else b"", file.content)

    def _as_in_reference(self, path: str, file: File | None) -> bool:
        return path in self._reference and self._reference[path] == file

    def _sections(self, path: str) -> Keys:
        return self._runner.sections.get(posixpath.basename(path), ())

    def _file(self, path: str, *, start: bool) -> File | None:
        project = self._context.start if start else self._context.real_fix
        entries = {path: project.entries[path]} if project.has(path) else {}
        return read_entries(project.repo, entries).get(path)

    def _with_settings(
        self, path: str, file: File | None, keys: Keys, *, start: bool = False
    ) -> File | None:
        """The file, but with those keys as the reference (or the start tree) has them."""
        trusted = self._file(path, start=start)
        if file == trusted or (file and file.mode == SYMLINK):
            return trusted
        load, dump = _FORMATS[path.rpartition(".")[2]]
        try:
            content, wanted = load(file), load(trusted)
            differing = [key for key in keys if _at(content, key) != _at(wanted, key)]
            if not differing:
                return file
            for key in differing:
                _put(content, key, _at(wanted, key))
            return File(dump(content).encode()) if file else trusted
        except _UNREADABLE:
            return trusted


def _at(content: Any, key: tuple[str, ...]) -> Any:
    table = dig(content, *key[:-1])
    return table.get(key[-1]) if isinstance(table, dict) else None


def _put(content: Any, key: tuple[str, ...], value: Any) -> None:
    for part in key[:-1]:
        if part not in content:
            content[part] = {}
        content = content[part]
    if value is None:
        del content[key[-1]]
    else:
        content[key[-1]] = value


def _text(file: File | None) -> str:
    return file.content.decode("utf-8-sig") if file else ""


def _load_ini(file: File | None) -> dict[str, dict[str, str]]:
    parser = configparser.RawConfigParser()
    parser.optionxform = str  # type: ignore[assignment, method-assign]
    parser.read_string(_text(file))
    return {name: dict(parser[name]) for name in parser.sections()}


def _dump_ini(content: dict[str, dict[str, str]]) -> str:
    parser, text = configparser.RawConfigParser(), io.StringIO()
    parser.optionxform = str  # type: ignore[assignment, method-assign]
    parser.read_dict(content)
    parser.write(text)
    return text.getvalue()


_FORMATS: dict[str, tuple[Callable[[File | None], Any], Callable[[Any], str]]] = {
    "toml": (lambda file: tomlkit.parse(_text(file)).unwrap(), tomlkit.dumps),
    "json": (lambda file: json.loads(_text(file) or "{}"), json.dumps),
    "cfg": (_load_ini, _dump_ini),
    "ini": (_load_ini, _dump_ini),
}
