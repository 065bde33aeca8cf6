"""The files of the working tree, as an agent that follows links would find them."""

import io
import os
import posixpath
from collections.abc import Collection, Iterator
from functools import cached_property

from headwater_gate.base.git import PROBES_DIR, Repo, in_probes_dir, nul_fields
from headwater_gate.models.config import GateConfig
from headwater_gate.probe_files.layout import gate_file
from headwater_gate.probe_files.load import load_gate

LARGEST_TEXT = 1 << 20


def parents(path: str) -> Iterator[str]:
    """The folders above a path, nearest first, ending with the root, which is ""."""
    while path:
        yield (path := path.rpartition("/")[0])


def gate_on_disk(repo: Repo) -> str | None:
    return gate_file(f"{PROBES_DIR}/{path.name}" for path in (repo.root / PROBES_DIR).glob("*"))


class Checkout:
    def __init__(self, repo: Repo) -> None:
        self.repo = repo
        self._root = os.path.realpath(repo.root)
        self.files = self._list_files()
        self._texts: dict[str, str] = {}

    def _list_files(self) -> set[str]:
        """Not a walk of the disk: what a sparse checkout leaves out still exists."""
        listed = nul_fields(self.repo.run("ls-files", "-z", "-co", "--exclude-standard"))
        deleted = nul_fields(self.repo.run("ls-files", "-z", "--deleted"))
        return {path.rstrip("/") for path in listed}.difference(deleted)

    def gate(self) -> GateConfig | None:
        return load_gate(self.repo.root) if gate_on_disk(self.repo) else None

    @cached_property
    def folders(self) -> set[str]:
        direct = {path.rpartition("/")[0] for path in self.files}
        return direct.union(*map(parents, direct), [""])

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for path in sorted(self.files | self.folders):
            found.setdefault(path.rpartition("/")[2].lower(), []).append(path)
        return found

    def named(self, name: str) -> list[str]:
        """Files and folders with this last part, in any letter case."""
        return self._by_name.get(name.lower(), [])

    def is_link(self, path: str) -> bool:
        return (self.repo.root / path).is_symlink()

    def is_file(self, path: str) -> bool:
        """Whether the path leads to a file whose content is at hand."""
        return (self.repo.root / path).is_file()

    def real(self, path: str) -> str | None:
        """Where a path leads after all links; None if that is outside the repository."""
        target = os.path.realpath(self.repo.root / path)
        if not f"{target}{os.sep}".startswith(f"{self._root}{os.sep}"):
            return None
        return target[len(self._root) + 1 :].replace(os.sep, "/")

    def exists(self, path: str) -> bool:
        """Anything inside a submodule may: this clone need not hold its files."""
        real = self.real(path)
        if real is None or (real in self.files and self.is_link(real)):
            return False
        if real in self.files or real in self.folders:
            return True
        return any(p in self.files and not self.is_file(p) for p in parents(real))

    def expand_link(self, path: str) -> list[str]:
        """The path itself, or for a link to a folder, each file under the link's name."""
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
        """Empty for anything but a file of the repository of at most LARGEST_TEXT bytes."""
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
        """Those that git would ignore, as a file or as a folder: build output, local settings."""
        reals = {path: real for path in paths if (real := self.real(path))}
        forms = (f"./{real}{end}\0" for real in reals.values() for end in ("", "/"))
        question = os.fsencode("".join(forms))
        answer = self.repo.run(
            "check-ignore", "-z", "--stdin", "--no-index", stdin=question, ok=(0, 1, 128)
        )
        hits = {posixpath.normpath(path) for path in nul_fields(answer)}
        return {path for path, real in reals.items() if real in hits}
