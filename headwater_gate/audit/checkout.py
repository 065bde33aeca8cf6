"""The files of the working tree, as an agent that follows links would find them."""

import io
import os
import posixpath
from collections.abc import Collection, Iterator
from functools import cached_property

from headwater_gate.base.git import PROBES_DIR, Repo, in_probes_dir, nul_fields
from headwater_gate.base.paths import folders_of
from headwater_gate.models.config import GateConfig
from headwater_gate.probe_files.layout import gate_file, is_rules_file
from headwater_gate.probe_files.load import RulesSource, load_gate, working_rules_source

LARGEST_TEXT = 1 << 20


def parents(path: str) -> Iterator[str]:
    """Yield the folders above a path, nearest first. The last is the root, which is ""."""
    while path:
        path = path.rpartition("/")[0]
        yield path


def gate_on_disk(repo: Repo) -> str | None:
    return gate_file(f"{PROBES_DIR}/{path.name}" for path in (repo.root / PROBES_DIR).glob("*"))


class Checkout:
    def __init__(self, repo: Repo) -> None:
        self.repo = repo
        self._root = os.path.realpath(repo.root)
        self.files = self._list_files()
        self._texts: dict[str, str] = {}

    def _list_files(self) -> set[str]:
        """Ask git instead of walking the disk, so that files outside a sparse checkout count."""
        listed = nul_fields(self.repo.run("ls-files", "-z", "-co", "--exclude-standard"))
        deleted = nul_fields(self.repo.run("ls-files", "-z", "--deleted"))
        return {path.rstrip("/") for path in listed}.difference(deleted)

    def gate(self) -> GateConfig | None:
        return load_gate(self.repo.root) if gate_on_disk(self.repo) else None

    def rules_source(self) -> RulesSource:
        # Without rules, probes/ may be a folder that has nothing to do with us.
        has_rules = any(map(is_rules_file, self.files))
        return working_rules_source(self.repo.root) if has_rules else RulesSource()

    @cached_property
    def folders(self) -> set[str]:
        return folders_of(self.files) | {""}

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for path in sorted(self.files | self.folders):
            found.setdefault(path.rpartition("/")[2].lower(), []).append(path)
        return found

    def named(self, name: str) -> list[str]:
        """Return the files and folders with this name, in any letter case."""
        return self._by_name.get(name.lower(), [])

    def is_link(self, path: str) -> bool:
        return (self.repo.root / path).is_symlink()

    def is_file(self, path: str) -> bool:
        """Return whether the path leads to a file whose content can be read."""
        return (self.repo.root / path).is_file()

    def real(self, path: str) -> str | None:
        """Follow all symbolic links. Return None if they lead out of the repository."""
        target = os.path.realpath(self.repo.root / path)
        if not f"{target}{os.sep}".startswith(f"{self._root}{os.sep}"):
            return None
        return target[len(self._root) + 1 :].replace(os.sep, "/")

    def exists(self, path: str) -> bool:
        """Return whether a path exists. Any path in a submodule counts, since it may be absent."""
        real = self.real(path)
        if real is None or (real in self.files and self.is_link(real)):
            return False
        if real in self.files or real in self.folders:
            return True
        return any(above in self.files and not self.is_file(above) for above in parents(real))

    def expand_link(self, path: str) -> list[str]:
        """For a link to a folder, return each file under the link's name. Else return the path."""
        real = self.real(path) if self.is_link(path) else None
        if not real or real not in self.folders:
            return [path]
        inside = (other for other in self.files if other.startswith(f"{real}/"))
        return sorted(path + other.removeprefix(real) for other in inside)

    def size(self, path: str) -> int:
        real = self.real(path)
        file = self.repo.root / path
        return file.stat().st_size if real in self.files and file.is_file() else 0

    def content(self, path: str) -> bytes:
        """Return a file's bytes, or none if it is missing, too large or in probes/."""
        readable = 0 < self.size(path) <= LARGEST_TEXT and not in_probes_dir(path)
        return self._read(path) if readable else b""

    def _read(self, path: str) -> bytes:
        return (self.repo.root / path).read_bytes()

    def text(self, path: str) -> str:
        if path not in self._texts:
            stream = io.TextIOWrapper(io.BytesIO(self.content(path)), "utf-8-sig", "replace")
            self._texts[path] = stream.read()
        return self._texts[path]

    def ignored(self, paths: Collection[str]) -> set[str]:
        """Return the paths that git ignores as a file or as a folder, such as build output."""
        reals = {path: real for path in paths if (real := self.real(path))}
        question = os.fsencode("".join(f"./{real}\0./{real}/\0" for real in reals.values()))
        answer = self.repo.run(
            "check-ignore", "-z", "--stdin", "--no-index", stdin=question, ok=(0, 1, 128)
        )
        hits = {posixpath.normpath(path) for path in nul_fields(answer)}
        return {path for path, real in reals.items() if real in hits}
