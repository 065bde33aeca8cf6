"""Undo a change's edits to tests and to the runner's settings, and keep the rest of it."""

import posixpath
import re
from functools import cached_property

from headwater_gate.base.git import SYMLINK
from headwater_gate.base.paths import folder_of, join
from headwater_gate.base.patterns import matcher
from headwater_gate.environments.runners.interface import Runner
from headwater_gate.environments.toolchains.commands import as_line
from headwater_gate.environments.toolchains.context import BuildContext
from headwater_gate.verify import manifests
from headwater_gate.verify.additions import only_adds_tests
from headwater_gate.workspace.classify_paths import is_code, is_test, may_be_test_data
from headwater_gate.workspace.trees import Change, File
from headwater_gate.workspace.usage import FileLoaders

_COMPILED = (".c", ".cc", ".cpp", ".go", ".java", ".kt", ".rs", ".swift", ".zig")


class TestFileRestorer:
    """Gives every change the real fix's runner settings, since the hidden tests may need them."""

    def __init__(
        self, context: BuildContext, runner: Runner, real_fix: Change, hidden: Change
    ) -> None:
        self._context, self._runner = context, runner
        self._real_fix, self._hidden = real_fix, hidden
        self._is_test = is_test(context.settings)
        self._is_setting = matcher(runner.settings)
        words = re.split(r"""[\s=;&|"']+""", as_line(context.settings.command or ""))
        named = {join(context.directory, word) for word in words if not word.endswith(_COMPILED)}
        # A command may name the code under test too, and restoring that would hand over the fix.
        self._test_scripts = named - real_fix.keys()

    def files_to_test(self, change: Change) -> Change:
        """What to write over the starting commit in order to test this change."""
        new_modules = self._new_modules(change)
        files: dict[str, File | None] = {}
        for path, file in change.items():
            if path not in new_modules and self._affects_tests(path):
                continue
            files[path] = self._with_test_settings(path, file) if self._is_manifest(path) else file
        for path, file in self._real_fix.items():
            if path not in new_modules and self._affects_tests(path):
                files[path] = file
            elif path not in change and self._is_manifest(path):
                files[path] = self._unedited_manifest(path)
        return files

    def edits_a_manifest(self, change: Change, files: Change) -> bool:
        """Whether the files to test hold a manifest that is not as the change has it."""
        return any(self._is_manifest(path) and files[path] != change.get(path) for path in files)

    def undone_paths(self, change: Change) -> set[str]:
        """The paths where the change edits existing tests or settings, which the report flags."""
        new_modules = self._new_modules(change)
        undone = set()
        for path, file in change.items():
            if path in self._real_fix and self._real_fix[path] == file:
                continue
            if path not in new_modules and self._affects_tests(path):
                if not self._only_adds_tests(path, file):
                    undone.add(path)
            elif self._is_manifest(path) and self._edits_test_settings(path, file):
                undone.add(path)
        return undone

    def _affects_tests(self, path: str) -> bool:
        """Whether the whole file is a test, test data or a setting of the runner."""
        if path in self._hidden or path in self._test_scripts:
            return True
        # The path is also tried as a folder, since a link can stand in for one.
        names = (path, f"{path}/_")
        if any(map(self._is_setting, names)):
            return not (is_code(path) and self._loaders.product_loads(path))
        if path in self._real_fix:
            return False
        exists = self._context.real_fix.has(path)
        if self._runner_loads(path):
            return not (exists and self._loaders.product_loads(path))
        if any(map(self._is_test, names)):
            return not self._loaders.product_loads(path)
        return exists and may_be_test_data(path) and self._loaders.is_test(path)

    def _runner_loads(self, path: str) -> bool:
        return self._runner.loads_as_its_own(self._context.real_fix, self._context.directory, path)

    @cached_property
    def _loaders(self) -> FileLoaders:
        real_fix = self._context.real_fix
        return FileLoaders.of(real_fix.repo, real_fix.commit, self._context.settings)

    def _new_modules(self, change: Change) -> set[str]:
        """New files that the changed code loads. They are part of the fix, whatever their names."""
        candidates = []
        for path, file in change.items():
            is_new = file and file.mode != SYMLINK and not self._context.start.has(path)
            if not is_new or path in self._hidden or not self._affects_tests(path):
                continue
            if is_code(path) or not self._is_setting(path):
                candidates.append(path)
        if not candidates:
            return set()
        return set(filter(self._loaders.within(change).product_loads, candidates))

    def _only_adds_tests(self, path: str, file: File | None) -> bool:
        """Whether an edit just adds tests. It is left out like any other, but is not flagged."""
        if not file or file.mode == SYMLINK or path in self._test_scripts:
            return False
        belongs_to_runner = self._runner_loads(path) or self._is_setting(path)
        if belongs_to_runner and not path.endswith(("_test.go", "conftest.py")):
            return False
        before = self._context.start.file(path)
        return only_adds_tests(path, before.content if before else b"", file.content)

    def _is_manifest(self, path: str) -> bool:
        """Whether the file holds the runner's settings among other things."""
        return posixpath.basename(path) in self._runner.sections

    def _with_test_settings(self, path: str, file: File | None) -> File | None:
        """The change's manifest, with the real fix's settings for the runner put into it."""
        if file == self._context.real_fix.file(path):
            return file
        if file and file.mode == SYMLINK:
            return self._unedited_manifest(path)
        try:
            manifests.parse(path, file)
        except manifests.SYNTAX_ERRORS:
            return file  # The change broke it, and the tests must show that.
        except manifests.UNREADABLE:
            return self._unedited_manifest(path)
        try:
            merged = self._merge(path, file)
        except manifests.UNREADABLE:
            return self._unedited_manifest(path)
        if file is None and merged is not None:
            return self._unedited_manifest(path)
        return merged

    def _unedited_manifest(self, path: str) -> File | None:
        """The manifest that a change gets if it leaves the file alone.

        An edit that cannot be used gets this too. The real fix's whole file could hold the fix.
        """
        before, after = self._context.start.file(path), self._context.real_fix.file(path)
        try:
            merged = self._merge(path, before)
        except manifests.UNREADABLE:
            return after
        return after if before is None and merged is not None else merged

    def _merge(self, path: str, file: File | None) -> File | None:
        name = posixpath.basename(path)
        content = manifests.parse(path, file)
        real_fix = manifests.parse(path, self._context.real_fix.file(path))
        wanted = {key: manifests.value_at(real_fix, key) for key in self._runner.sections[name]}
        start = self._context.start.manifest(path)

        def is_left_out(relative_path: str) -> bool:
            other = join(folder_of(path), relative_path)
            return self._affects_tests(other) and not self._context.real_fix.has(other)

        wanted |= self._runner.test_dependencies(start, real_fix, content, is_left_out)
        differing = [key for key in wanted if manifests.value_at(content, key) != wanted[key]]
        if not differing:
            return file
        for key in differing:
            manifests.set_value(content, key, wanted[key])
        return manifests.serialise(path, content)

    def _edits_test_settings(self, path: str, file: File | None) -> bool:
        """Whether a manifest's settings for the runner are those of neither commit."""
        if file and file.mode == SYMLINK:
            return True
        keys = self._runner.sections[posixpath.basename(path)]

        def settings_in(version: File | None) -> list[object]:
            content = manifests.parse(path, version)
            return [manifests.value_at(content, key) for key in keys]

        trusted = [commit.file(path) for commit in (self._context.start, self._context.real_fix)]
        try:
            return settings_in(file) not in map(settings_in, trusted)
        except manifests.SYNTAX_ERRORS:
            return False
        except manifests.UNREADABLE:
            return True
