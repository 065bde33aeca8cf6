"""Find the files of a tree that import, or name, a given file."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping
from fnmatch import fnmatchcase
from functools import cached_property

from headwater_gate.base.paths import folder_of, folders_of, inside, join
from headwater_gate.workspace.classify_paths import is_code, is_sample
from headwater_gate.workspace.mentions import JAVASCRIPT, Mention, ScannedFile

_LANGUAGES = ((".py",), JAVASCRIPT, (".go",), (".rs",))
_Parts = tuple[str, ...]


class References:
    """Matches what code mentions against the paths of its tree.

    Each public method yields the files that refer to a path, from the firmest evidence
    (`importers`) to the weakest (`users_of_name`).
    """

    def __init__(
        self,
        paths: Collection[str],
        scanned: Mapping[str, ScannedFile],
        named_like_test: Callable[[str], bool],
    ) -> None:
        self._paths = paths
        self._folders = folders_of(paths)
        self._scanned = scanned
        self._named_like_test = named_like_test

    def importers(self, path: str) -> Iterator[str]:
        """Yield the files that import this one, by its own name or as one of their plugins."""
        for module in _module_names(path):
            yield from self._importers_of(path, module, "module")
        # A folder of plugins may hold their tests too, and no loader means those.
        if path in self._scanned and not self._scanned[path].declares_tests:
            package = tuple(path.split("/")[:-1])
            if package and not path.endswith("/__init__.py"):
                yield from self._importers_of(path, package, "plugins")

    def openers(self, path: str) -> Iterator[str]:
        """Yield the files with a path that leads here from their own folder, or from the top."""
        for reader, mention in self._mentions_near(path):
            if mention.kind == "path" and self._leads_to(reader, mention, path):
                yield reader

    def namers(self, path: str) -> Iterator[str]:
        """Yield the files with a string that probably means this file, or a folder above it."""
        parts = tuple(path.split("/"))
        for reader, mention in self._mentions_near(path):
            length = len(mention.parts)
            last_offset = 0 if mention.from_top else len(parts) - length
            for offset in range(last_offset + 1):
                matches = _matches(parts[offset : offset + length], mention.parts)
                if matches and self._means(reader, mention, parts, offset):
                    yield reader

    def users_of_name(self, name: str) -> Iterator[str]:
        """Yield the files that mention this bare name, as in `render("cart.html")`."""
        for reader, mention in self._index.get(name, ()):
            if len(mention.parts) == 1:
                yield reader

    @cached_property
    def _index(self) -> dict[str, list[tuple[str, Mention]]]:
        """Each mention under its last part that is not computed, or else its reader's folder."""
        index = defaultdict(list)
        for reader, scanned in self._scanned.items():
            for mention in scanned.mentions:
                fixed_parts = [part for part in mention.parts if "*" not in part]
                key = fixed_parts[-1] if fixed_parts else f"{folder_of(reader)}/"
                index[key].append((reader, mention))
        return dict(index)

    def _mentions_near(self, path: str) -> Iterator[tuple[str, Mention]]:
        """Yield the strings that share a part with the path, each with its reader."""
        for key in {*path.split("/"), f"{folder_of(path)}/"}:
            for reader, mention in self._index.get(key, ()):
                if mention.kind in ("path", "word"):
                    yield reader, mention

    def _importers_of(self, path: str, module: _Parts, kind: str) -> Iterator[str]:
        language = next((endings for endings in _LANGUAGES if path.endswith(endings)), JAVASCRIPT)
        for reader, mention in self._index.get(module[-1], ()):
            if mention.kind != kind or not reader.endswith(language) or reader == path:
                continue
            length = len(mention.parts)
            if module[-length:] != mention.parts:
                continue
            root = "/".join(module[:-length])
            if not root or self._imports_start_in(root, reader, mention):
                yield reader

    def _imports_start_in(self, folder: str, reader: str, mention: Mention) -> bool:
        if mention.from_top or join(folder, "__init__.py") in self._paths:
            return False
        if reader.endswith(".go"):
            return join(folder, "go.mod") in self._paths
        return inside(reader, folder) or not self._named_like_test(f"{folder}/_")

    def _leads_to(self, reader: str, mention: Mention, path: str) -> bool:
        parts = tuple(path.split("/"))
        reader_folder = () if mention.from_top else tuple(reader.split("/")[:-1])
        for depth in range(len(reader_folder), -1, -1):
            target = (*reader_folder[:depth], *mention.parts)
            # Much code says "tests" or "*.md" without meaning this repository's own.
            names_the_file = len(target) == len(parts) and "*" not in target[-1]
            is_local = mention.from_top or (depth > 0 and "*" not in mention.parts[0])
            if (names_the_file or is_local) and _matches(parts[: len(target)], target):
                return not self._names_code_folder(parts, len(target), mention)
        return False

    def _means(self, reader: str, mention: Mention, parts: _Parts, offset: int) -> bool:
        """Whether a mention that matches a path's parts from `offset` on is about that file."""
        if mention.from_top:
            return True
        end = offset + len(mention.parts)
        # If the reader has a file or folder of that name next to it, it means that one.
        neighbour = join(folder_of(reader), *mention.parts)
        if neighbour in self._paths or neighbour in self._folders:
            if neighbour == "/".join(parts[:end]):
                return not self._names_code_folder(parts, end, mention)
            if offset:
                return False
        names_a_folder = end < len(parts)
        if names_a_folder:
            return mention.kind == "path" and not self._names_code_folder(parts, end, mention)
        if len(mention.parts) > 1:
            return True
        if folder_of("/".join(parts)) == folder_of(reader):
            return bool(re.search(r"\w", mention.parts[0]))
        if not offset:
            return True
        # A bare file name counts if the reader names the file's folder somewhere else.
        return any(other.parts[-1] == parts[-2] for other in self._scanned[reader].mentions)

    def _names_code_folder(self, parts: _Parts, end: int, mention: Mention) -> bool:
        """Whether the mention stops at a package, which says nothing about the data inside it."""
        folder = "/".join(parts[:end])
        return not mention.from_top and end < len(parts) and folder in self._code_folders

    @cached_property
    def _code_folders(self) -> set[str]:
        return folders_of(path for path in self._paths if is_code(path) and not is_sample(path))


def _matches(parts: _Parts, patterns: _Parts) -> bool:
    return len(parts) == len(patterns) and all(map(_part_matches, parts, patterns))


def _part_matches(part: str, pattern: str) -> bool:
    if "*" not in pattern:
        return part == pattern
    return fnmatchcase(part, pattern.replace("[", "[[]"))


def _module_names(path: str) -> list[_Parts]:
    """List the names under which an import can reach the file."""
    *folders, name = path.split("/")
    stem = posixpath.splitext(name)[0]
    if name.endswith(".go"):
        names = [tuple(folders)]
    elif stem in ("__init__", "index", "mod"):
        names = [tuple(folders), (*folders, stem)]
    else:
        names = [(*folders, stem), (*folders, name)]
    return [parts for parts in names if parts]
