"""Tell tests from source by which code loads a file. Its name decides only if nothing does."""

import posixpath
from collections.abc import Collection, Iterable, Mapping
from functools import cached_property, lru_cache
from typing import NamedTuple, Self

from headwater_gate.base.git import SUBMODULE, SYMLINK, Repo, in_probes_dir
from headwater_gate.base.paths import folders_of
from headwater_gate.models.config import TestSettings
from headwater_gate.workspace import classify_paths
from headwater_gate.workspace.mentions import ScannedFile, scan
from headwater_gate.workspace.references import References
from headwater_gate.workspace.trees import Change

_LARGEST_READ = 1 << 20
_FILES_AT_ONCE = 500


class Split(NamedTuple):
    tests: tuple[str, ...]
    """Tests, with the data and helpers that only they use."""
    sources: tuple[str, ...]
    """The product's code and data."""
    other: tuple[str, ...]
    """Documents, manifests and the like."""


class FileLoaders:
    """Answers, for each file of one tree, whether the product loads it or only tests do."""

    def __init__(
        self, paths: Collection[str], scanned: Mapping[str, ScannedFile], settings: TestSettings
    ) -> None:
        self._paths = paths
        self._scanned = scanned
        self._settings = settings
        self._named_like_test = classify_paths.is_test(settings)
        self._marked_by_user = classify_paths.is_marked(settings)
        self._references = References(paths, scanned, self._named_like_test)

    @classmethod
    def of(cls, repo: Repo, commit: str, settings: TestSettings) -> Self:
        return cls(*_scan_commit(repo, repo.require_commit(commit)), settings)

    def within(self, change: Change) -> "FileLoaders":
        """Return the tree with a change applied, counting only what the changed files load."""
        scanned = {}
        for path, file in change.items():
            if file and _is_scanned(path):
                scanned[path] = _scan_bytes(path, file.content)
        return FileLoaders({*self._paths, *change}, scanned, self._settings)

    def split(self, paths: Iterable[str]) -> Split:
        tests, sources, other = [], [], []
        for path in sorted(set(paths)):
            if self.is_test(path):
                tests.append(path)
            elif self._is_source(path):
                sources.append(path)
            else:
                other.append(path)
        return Split(tuple(tests), tuple(sources), tuple(other))

    def is_test(self, path: str) -> bool:
        """Whether it is a test, or data that only tests read. `tests.paths` overrules the code."""
        if self._marked_by_user(path):
            return self._named_like_test(path)
        if self._named_like_test(path):
            return not self.product_loads(path)
        return classify_paths.may_be_test_data(path) and self.only_tests_read(path)

    def only_tests_read(self, path: str) -> bool:
        """Whether a test reads the file, and there is no sign that the product does."""
        if self._marked_by_user(path):
            return self._named_like_test(path)
        return not self._product_may_read(path) and bool(self.test_readers(path))

    def product_loads(self, path: str) -> bool:
        """Whether the product loads the file. Only firm evidence counts: this overrules a name."""
        return self._is_loaded_by(self._product, path)

    def test_readers(self, path: str) -> set[str]:
        """Return the tests and helpers that import the file, or name it or its folder."""
        tests = set(filter(self._named_like_test, self._readers(path)))
        return tests - self._product - {path}

    def _readers(self, path: str) -> set[str]:
        return {*self._references.importers(path), *self._references.namers(path)}

    def _is_source(self, path: str) -> bool:
        """Whether a file that is not a test is a part of the product."""
        if self._marked_by_user(path) or self._named_like_test(path):
            return True
        if classify_paths.is_neither(path):
            return not classify_paths.is_about_project(path) and self.product_loads(path)
        if classify_paths.is_code(path) or not posixpath.splitext(path)[1]:
            return True
        # A framework may load data that is stored with the code, though no line names it.
        if "/" not in path or self._is_stored_with_code(path):
            return True
        return self._product_may_read(path) or bool(self.test_readers(path))

    @cached_property
    def _product(self) -> set[str]:
        """The product's code: files that are not named like tests or tools, and their imports."""
        doubtful = set()
        for path in self._scanned:
            if self._named_like_test(path) or classify_paths.is_tooling(path, self._paths):
                doubtful.add(path)
        product = self._scanned.keys() - doubtful
        while loaded := {path for path in doubtful if self._is_loaded_by(product, path)}:
            product |= loaded
            doubtful -= loaded
        return product

    @cached_property
    def _product_folders(self) -> set[str]:
        return folders_of(path for path in self._product if not classify_paths.is_sample(path))

    def _is_stored_with_code(self, path: str) -> bool:
        return path.partition("/")[0] in self._product_folders

    def _is_loaded_by(self, files: set[str], path: str) -> bool:
        if classify_paths.runner_loads(path):
            return False
        if self._marked_by_user(path) and self._named_like_test(path):
            return False
        loaders = set(self._references.importers(path))
        if not classify_paths.is_code(path):
            loaders.update(self._references.openers(path))
        return any(
            loader in files and not classify_paths.is_test_helper(loader) for loader in loaders
        )

    def _product_may_read(self, path: str) -> bool:
        """Whether anything suggests that the product reads the file. Weak evidence counts."""
        readers = self._readers(path)
        name = posixpath.basename(path)
        if self._is_stored_with_code(path):
            readers.update(self._references.users_of_name(name))
            readers.update(self._references.users_of_name(name.partition(".")[0]))
        elif "." in name and not classify_paths.is_sample(path):
            # A framework may know the folder, as Flask knows templates/.
            readers.update(self._references.users_of_name(name))
        return any(map(self._is_code_under_test, readers))

    def _is_code_under_test(self, path: str) -> bool:
        """Whether it is the product's code. A script is, once a test imports it."""
        if classify_paths.is_sample(path):
            return False
        if path in self._product:
            return True
        if self._named_like_test(path):
            return False
        return any(map(self._named_like_test, self._references.importers(path)))


def split_fix(
    repo: Repo, base: str, reference: str, paths: Collection[str], settings: TestSettings
) -> Split:
    """Split the paths that a fix changes. A deleted file is judged by the code before the fix."""
    deleted = set(paths) - repo.entries(reference).keys()
    kept = FileLoaders.of(repo, reference, settings).split(set(paths) - deleted)
    if not deleted:
        return kept
    gone = FileLoaders.of(repo, base, settings).split(deleted)
    return Split(
        tests=tuple(sorted(kept.tests + gone.tests)),
        sources=tuple(sorted(kept.sources + gone.sources)),
        other=tuple(sorted(kept.other + gone.other)),
    )


# Mining, selecting tests and restoring them all ask about the same few commits.
@lru_cache(maxsize=8)
def _scan_commit(repo: Repo, commit: str) -> tuple[Collection[str], dict[str, ScannedFile]]:
    """Return a commit's paths, and what each of its code files mentions."""
    entries = repo.entries(commit)
    paths = {path for path in entries if not in_probes_dir(path)}
    code = [
        path
        for path in sorted(paths)
        if _is_scanned(path) and entries[path].mode not in (SUBMODULE, SYMLINK)
    ]
    scanned = {}
    for index in range(0, len(code), _FILES_AT_ONCE):
        batch = code[index : index + _FILES_AT_ONCE]
        blobs = repo.blobs(entries[path].oid for path in batch)
        for path in batch:
            scanned[path] = _scan_bytes(path, blobs[entries[path].oid])
    return paths, scanned


def _is_scanned(path: str) -> bool:
    return classify_paths.is_code(path) and not path.startswith(("node_modules/", "vendor/"))


def _scan_bytes(path: str, content: bytes) -> ScannedFile:
    return scan(path, content[:_LARGEST_READ].decode("utf-8-sig", errors="replace"))
