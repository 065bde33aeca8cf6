"""A probe's real fix taken apart, for the proof that its code alone passes the tests."""

from collections.abc import Callable, Collection
from functools import cached_property

from headwater_gate.base.git import Repo
from headwater_gate.environments.commit_files import CommitFiles
from headwater_gate.environments.runners.registry import RUNNERS
from headwater_gate.mine.derived import Derivation
from headwater_gate.models.config import GateConfig
from headwater_gate.models.probe import ProbeSettings
from headwater_gate.workspace.classify_paths import is_code, is_manifest, is_test
from headwater_gate.workspace.trees import Change, read_entries
from headwater_gate.workspace.usage import FileLoaders, split_fix


class RealFix:
    def __init__(
        self, repo: Repo, gate: GateConfig, probe: ProbeSettings, reference: Change
    ) -> None:
        self._probe, self._reference = probe, reference
        self._settings = gate.tests_with(probe.tests)
        self._fixed = CommitFiles(repo, repo.require_commit(str(probe.reference)))
        self._usage = FileLoaders.of(repo, self._fixed.commit, self._settings)
        found = split_fix(repo, str(probe.base), self._fixed.commit, reference, self._settings)
        self._sources = found.sources

    @property
    def code(self) -> Change:
        """Source and manifests. A probe whose author made a fix of neither keeps all of it."""
        if not self._sources:
            return self._reference
        return {p: f for p, f in self._reference.items() if p in self._sources or is_manifest(p)}

    @property
    def hidden_source(self) -> list[str]:
        """Hidden files that the product loads. Each trial would get them from the real fix."""
        present = filter(self._fixed.has, self._probe.hidden)
        return list(filter(self._usage.product_loads, present))

    def derived(
        self, before: Collection[str], after: Collection[str], function_of: Callable[[str], str]
    ) -> set[str]:
        files = {path: file for path in self._sources if (file := self._reference[path])}
        sources = {path: file.content.decode(errors="replace") for path, file in files.items()}
        return Derivation(sources, self._tests_of, function_of).derived(before, after)

    def _tests_of(self, unit: str) -> dict[str, str]:
        """A unit's own file with all helpers and data; every test where a unit is not one file."""
        if unit not in self._test_texts:
            return self._test_texts
        return self._support | {unit: self._test_texts[unit]}

    @cached_property
    def _support(self) -> dict[str, str]:
        runners = (RUNNERS["pytest"], RUNNERS["node"])
        return {
            path: text
            for path, text in self._test_texts.items()
            if not any(runner.unit(self._fixed, path) for runner in runners)
        }

    @cached_property
    def _test_texts(self) -> dict[str, str]:
        """Of data that the fix leaves as it is, only the names: there may be a great deal of it."""
        named, entries = is_test(self._settings), self._fixed.entries
        paths = [p for p in entries if named(p) or p in self._probe.hidden]
        paths = [path for path in paths if path not in self._sources]
        read = {p: entries[p] for p in paths if is_code(p) or p in self._probe.hidden}
        files = read_entries(self._fixed.repo, read)
        texts = {path: file.content.decode(errors="replace") for path, file in files.items()}
        return dict.fromkeys(paths, "") | texts
