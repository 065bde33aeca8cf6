"""Take a probe's real fix apart, to find what its tests may fairly require of another fix."""

from collections.abc import Callable, Collection
from functools import cached_property

from headwater_gate.base.git import Repo
from headwater_gate.environments.commit_files import CommitFiles
from headwater_gate.environments.runners.registry import RUNNERS
from headwater_gate.mine.derived import DerivedTests
from headwater_gate.mine.edited_tests import edited_tests
from headwater_gate.models.config import GateConfig
from headwater_gate.models.probe import ProbeSettings
from headwater_gate.workspace.classify_paths import is_code, is_manifest, is_test
from headwater_gate.workspace.trees import Change, read_entries
from headwater_gate.workspace.usage import FileLoaders, split_fix


class RealFix:
    def __init__(self, repo: Repo, gate: GateConfig, probe: ProbeSettings, files: Change) -> None:
        self._probe = probe
        self._files = files
        self._settings = gate.tests_with(probe.tests)
        self._fixed = CommitFiles(repo, repo.require_commit(str(probe.reference)))
        self._loaders = FileLoaders.of(repo, self._fixed.commit, self._settings)
        split = split_fix(repo, str(probe.base), self._fixed.commit, files, self._settings)
        self._sources = split.sources

    @cached_property
    def code(self) -> Change:
        """The part of the fix that an agent can be expected to write: source and manifests.

        Data that only tests read is left out, even if it looks like shipped settings. A fix that
        has no source at all is kept whole.
        """
        if not self._sources:
            return self._files
        sources = {
            path
            for path in self._sources
            if is_code(path) or not self._loaders.only_tests_read(path)
        }
        sources = sources or set(self._sources)
        return {
            path: file for path, file in self._files.items() if path in sources or is_manifest(path)
        }

    @property
    def hidden_source(self) -> list[str]:
        """Hidden files that the product loads. Each trial would get them from the real fix."""
        present = filter(self._fixed.has, self._probe.hidden)
        return list(filter(self._loaders.product_loads, present))

    @property
    def edited_tests(self) -> set[str]:
        """The names of the tests that the pull request adds or edits."""
        repo = self._fixed.repo
        start = CommitFiles(repo, repo.require_commit(str(self._probe.base)))
        runners = RUNNERS.values()
        tests = [
            path
            for path in self._probe.hidden
            if any(runner.test_target(self._fixed, path) for runner in runners)
        ]
        return edited_tests(start, self._fixed, tests)

    def derived_tests(
        self, before: Collection[str], after: Collection[str], function_of: Callable[[str], str]
    ) -> set[str]:
        """Return the test ids in `after` that come from the source that the fix changes."""
        sources = {}
        for path in self._sources:
            if file := self._files[path]:
                sources[path] = file.content.decode(errors="replace")
        return DerivedTests(sources, self._texts_of, function_of).find(before, after)

    def _texts_of(self, unit: str) -> dict[str, str]:
        """Return a test file with all helpers and data. For a package, return every test."""
        if unit not in self._test_texts:
            return self._test_texts
        return self._helper_texts | {unit: self._test_texts[unit]}

    @cached_property
    def _helper_texts(self) -> dict[str, str]:
        runners = (RUNNERS["pytest"], RUNNERS["node"])
        return {
            path: text
            for path, text in self._test_texts.items()
            if not any(runner.test_target(self._fixed, path) for runner in runners)
        }

    @cached_property
    def _test_texts(self) -> dict[str, str]:
        """The text of each test file. Unchanged data is left empty, since there may be a lot."""
        named_like_test = is_test(self._settings)
        texts, to_read = {}, {}
        for path, entry in self._fixed.entries.items():
            is_hidden = path in self._probe.hidden
            if (is_hidden or named_like_test(path)) and path not in self._sources:
                texts[path] = ""
                if is_hidden or is_code(path):
                    to_read[path] = entry
        for path, file in read_entries(self._fixed.repo, to_read).items():
            texts[path] = file.content.decode(errors="replace")
        return texts
