"""Tests and source told apart by who loads a file. Its name decides only where nobody does."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from fnmatch import fnmatchcase
from functools import cached_property, lru_cache
from typing import NamedTuple, Self

from headwater_gate.base.git import SUBMODULE, SYMLINK, Repo, in_probes_dir
from headwater_gate.base.paths import folder_of, folders_of, inside, join
from headwater_gate.models.config import TestSettings
from headwater_gate.workspace import classify_paths
from headwater_gate.workspace.mentions import SCRIPTS, Mention, mentions
from headwater_gate.workspace.trees import Change

_LARGEST_READ = 1 << 20
_FILES_AT_ONCE = 500
_LANGUAGES = ((".py",), SCRIPTS, (".go",), (".rs",))


class Split(NamedTuple):
    tests: tuple[str, ...]
    sources: tuple[str, ...]
    other: tuple[str, ...]


class FileLoaders:
    """One tree's files, and what its code says about them."""

    def __init__(
        self, paths: Collection[str], said: Mapping[str, set[Mention]], settings: TestSettings
    ) -> None:
        self._paths, self._said, self._settings = paths, said, settings
        self._named_test, self._marked = (
            classify_paths.is_test(settings),
            classify_paths.is_marked(settings),
        )
        self._folders = folders_of(paths)

    @classmethod
    def of(cls, repo: Repo, commit: str, settings: TestSettings) -> Self:
        return cls(*_read_commit(repo, repo.require_commit(commit)), settings)

    def within(self, change: Change) -> "FileLoaders":
        """The same tree, where only the files of this change have a say."""
        said = {p: _mentions(p, file.content) for p, file in change.items() if file and _is_read(p)}
        return FileLoaders({*self._paths, *change}, said, self._settings)

    def split(self, paths: Iterable[str]) -> Split:
        """Tests with their data; the product's code and data; documents, manifests and the like."""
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
        """Whether it is a test, or data that only tests read. `tests.paths` has the last word."""
        if self._marked(path):
            return self._named_test(path)
        if self._named_test(path):
            return not self.product_loads(path)
        if not classify_paths.may_be_test_data(path) or self._product_may_read(path):
            return False
        return bool(self.test_readers(path))

    def product_loads(self, path: str) -> bool:
        """On firm evidence only, since this overrules the name of a test or a runner's file."""
        return self._loads(self._product, path)

    def test_readers(self, path: str) -> set[str]:
        """The tests and their helpers that import the file, or name it or its folder."""
        found = {*self._importers(path), *self._namers(path)}
        return {reader for reader in found if self._named_test(reader)} - self._product - {path}

    def _is_source(self, path: str) -> bool:
        if self._marked(path) or self._named_test(path):
            return True
        if classify_paths.is_neither(path):
            return not classify_paths.is_about_project(path) and self.product_loads(path)
        # A framework may load data that lies with the code, though no line names it.
        beside_code = "/" not in path or self._lies_with_code(path)
        is_code = classify_paths.is_code(path) or not posixpath.splitext(path)[1]
        return (
            is_code or beside_code or self._product_may_read(path) or bool(self.test_readers(path))
        )

    @cached_property
    def _product(self) -> set[str]:
        """The product's code: what is named like it, and all that this imports in turn."""
        product = {
            p for p in self._said if not (self._named_test(p) or classify_paths.is_tooling(p))
        }
        doubtful = set(filter(self._named_test, self._said))
        while loaded := {path for path in doubtful if self._loads(product, path)}:
            product |= loaded
            doubtful -= loaded
        return product

    @cached_property
    def _code_folders(self) -> set[str]:
        return folders_of(p for p in self._product if not classify_paths.is_sample(p))

    def _lies_with_code(self, path: str) -> bool:
        return path.partition("/")[0] in self._code_folders

    def _loads(self, product: set[str], path: str) -> bool:
        if classify_paths.runner_loads(path) or (self._marked(path) and self._named_test(path)):
            return False
        if not product.isdisjoint(self._importers(path)):
            return True
        if classify_paths.is_code(path):
            return False
        return any(
            reader in product and self._leads_to(reader, mention, path)
            for reader, mention in self._candidates(path)
        )

    def _product_may_read(self, path: str) -> bool:
        readers = {*self._importers(path), *self._namers(path)}
        if self._lies_with_code(path):
            name = posixpath.basename(path)
            for word in (name, name.partition(".")[0]):
                readers.update(
                    r for r, mention in self._index.get(word, ()) if not mention.parts[1:]
                )
        return any(
            reader in self._product and not classify_paths.is_sample(reader) for reader in readers
        )

    @cached_property
    def _index(self) -> dict[str, list[tuple[str, Mention]]]:
        """Each mention under its last part that is spelled out, or else its reader's folder."""
        index = defaultdict(list)
        for reader, said in self._said.items():
            for mention in said:
                spelled = [part for part in mention.parts if "*" not in part]
                index[spelled[-1] if spelled else f"{folder_of(reader)}/"].append((reader, mention))
        return dict(index)

    def _candidates(self, path: str) -> Iterator[tuple[str, Mention]]:
        for key in {*path.split("/"), f"{folder_of(path)}/"}:
            yield from (found for found in self._index.get(key, ()) if found[1].kind != "module")

    def _importers(self, path: str) -> Iterator[str]:
        language = next((suffixes for suffixes in _LANGUAGES if path.endswith(suffixes)), SCRIPTS)
        for parts in _module_names(path):
            for reader, mention in self._index.get(parts[-1], ()):
                if mention.kind != "module" or not reader.endswith(language) or reader == path:
                    continue
                above, tail = parts[: -len(mention.parts)], parts[-len(mention.parts) :]
                if tail == mention.parts and (not above or self._is_root(above, reader, mention)):
                    yield reader

    def _is_root(self, above: tuple[str, ...], reader: str, mention: Mention) -> bool:
        """Whether an import of this reader's may start in that folder."""
        folder = "/".join(above)
        if mention.from_top or join(folder, "__init__.py") in self._paths:
            return False
        if reader.endswith(".go"):
            return join(folder, "go.mod") in self._paths
        return inside(reader, folder) or not self._named_test(f"{folder}/_")

    def _leads_to(self, reader: str, mention: Mention, path: str) -> bool:
        """Whether the mention, followed from its reader or from the top, ends at the file."""
        if mention.kind == "word":
            return False
        parts = tuple(path.split("/"))
        home = () if mention.from_top else tuple(reader.split("/")[:-1])
        for depth in range(len(home), -1, -1):
            wanted = (*home[:depth], *mention.parts)
            # Much code says "tests" or "*.md" without meaning this repository's own.
            exact = len(wanted) == len(parts) and "*" not in wanted[-1]
            local = mention.from_top or (depth > 0 and "*" not in mention.parts[0])
            if (exact or local) and _fits(parts[: len(wanted)], wanted):
                return not self._names_code_folder(parts, len(wanted), mention)
        return False

    def _names_code_folder(self, parts: tuple[str, ...], end: int, mention: Mention) -> bool:
        """A package's name says nothing about the data somewhere inside it."""
        folder = "/".join(parts[:end])
        return not mention.from_top and end < len(parts) and folder in self._folders_with_code

    @cached_property
    def _folders_with_code(self) -> set[str]:
        return folders_of(
            p for p in self._paths if classify_paths.is_code(p) and not classify_paths.is_sample(p)
        )

    def _namers(self, path: str) -> Iterator[str]:
        parts = tuple(path.split("/"))
        for reader, mention in self._candidates(path):
            size = len(mention.parts)
            for start in range(1 if mention.from_top else len(parts) - size + 1):
                fits = _fits(parts[start : start + size], mention.parts)
                if fits and self._means(reader, mention, parts, start):
                    yield reader

    def _means(self, reader: str, mention: Mention, parts: tuple[str, ...], start: int) -> bool:
        """Whether a mention that fits these parts of a path is about that file."""
        if mention.from_top:
            return True
        end = start + len(mention.parts)
        beside = join(folder_of(reader), *mention.parts)
        if beside in self._paths or beside in self._folders:
            if beside == "/".join(parts[:end]):
                return not self._names_code_folder(parts, end, mention)
            if start:
                return False
        if end < len(parts):
            return mention.kind == "path" and not self._names_code_folder(parts, end, mention)
        if mention.parts[1:]:
            return True
        if folder_of("/".join(parts)) == folder_of(reader):
            return bool(re.search(r"\w", mention.parts[0]))
        return not start or any(other.parts[-1] == parts[-2] for other in self._said[reader])


def split_fix(
    repo: Repo, base: str, reference: str, paths: Collection[str], settings: TestSettings
) -> Split:
    """By the code after the fix; a file that the fix deletes, by the code before it."""
    deleted = set(paths) - repo.entries(reference).keys()
    found = FileLoaders.of(repo, reference, settings).split(set(paths) - deleted)
    if not deleted:
        return found
    gone = FileLoaders.of(repo, base, settings).split(deleted)
    return Split(*(tuple(sorted(a + b)) for a, b in zip(found, gone, strict=True)))


# Mining, selecting tests and restoring all ask about the same few commits.
@lru_cache(maxsize=8)
def _read_commit(repo: Repo, commit: str) -> tuple[Collection[str], dict[str, set[Mention]]]:
    entries = {
        path: entry for path, entry in repo.entries(commit).items() if not in_probes_dir(path)
    }
    code = [p for p, e in entries.items() if _is_read(p) and e.mode not in (SUBMODULE, SYMLINK)]
    said: dict[str, set[Mention]] = {}
    for at in range(0, len(code), _FILES_AT_ONCE):
        batch = code[at : at + _FILES_AT_ONCE]
        blobs = repo.blobs(entries[path].oid for path in batch)
        said |= {path: _mentions(path, blobs[entries[path].oid]) for path in batch}
    return set(entries), said


def _is_read(path: str) -> bool:
    return classify_paths.is_code(path) and not path.startswith(("node_modules/", "vendor/"))


def _mentions(path: str, content: bytes) -> set[Mention]:
    return mentions(path, content[:_LARGEST_READ].decode("utf-8-sig", errors="replace"))


def _fits(parts: tuple[str, ...], patterns: tuple[str, ...]) -> bool:
    return len(parts) == len(patterns) and all(
        fnmatchcase(part, pattern.replace("[", "[[]")) if "*" in pattern else part == pattern
        for part, pattern in zip(parts, patterns, strict=True)
    )


def _module_names(path: str) -> list[tuple[str, ...]]:
    """The parts by which an import can name the file."""
    *folders, name = path.split("/")
    stem = posixpath.splitext(name)[0]
    if name.endswith(".go"):
        names = [tuple(folders)]
    elif stem in ("__init__", "index", "mod"):
        names = [tuple(folders), (*folders, stem)]
    else:
        names = [(*folders, stem), (*folders, name)]
    return [parts for parts in names if parts]
