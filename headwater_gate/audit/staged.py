"""The files of the index: what the commit will hold, whatever else lies in the working tree."""

import os
from collections.abc import Collection

from headwater_gate.audit.checkout import LARGEST_TEXT, Checkout
from headwater_gate.base.git import SUBMODULE, SYMLINK, Entry, Repo, in_probes_dir, nul_fields
from headwater_gate.base.paths import join
from headwater_gate.models.config import GateConfig
from headwater_gate.probe_files.layout import gate_file
from headwater_gate.probe_files.load import git_reader, read_gate

_MOST_LINKS = 40
_USUAL_NAMES = ("AGENTS.md", "CLAUDE.md", "GEMINI.md")


class StagedCheckout(Checkout):
    def __init__(self, repo: Repo) -> None:
        self._entries = _index_entries(repo)
        self._sizes: dict[str, int] = {}
        self._blobs: dict[str, bytes] = {}
        super().__init__(repo)
        # Loading the likely files together saves starting git twice for each.
        self._load([p for p in self.files if p.startswith(".") or p.endswith(_USUAL_NAMES)])

    def gate(self) -> GateConfig | None:
        if not (path := gate_file(filter(in_probes_dir, self.files))):
            return None
        return read_gate(path, git_reader(self.repo, {path: self._entries[path]}))

    def is_link(self, path: str) -> bool:
        return path in self._entries and self._entries[path].mode == SYMLINK

    def is_file(self, path: str) -> bool:
        entry = self._entries.get(self.real(path) or "")
        return entry is not None and entry.mode not in (SYMLINK, SUBMODULE)

    def real(self, path: str) -> str | None:
        resolved, pending, links = "", path.split("/"), 0
        while pending:
            step = join(resolved, pending.pop(0) or ".")
            if step.split("/")[0] == "..":
                return None
            if not self.is_link(step) or links == _MOST_LINKS:
                resolved = "" if step == "." else step
                continue
            target = os.fsdecode(self._blob(step))
            if target.startswith("/"):
                return None
            pending, links = target.split("/") + pending, links + 1
        return resolved

    def size(self, path: str) -> int:
        if not self.is_file(path):
            return 0
        real = str(self.real(path))
        self._load([real])
        return self._sizes[self._entries[real].oid]

    def _list_files(self) -> set[str]:
        return set(self._entries)

    def _read(self, path: str) -> bytes:
        return self._blob(str(self.real(path)))

    def _blob(self, path: str) -> bytes:
        self._load([path])
        return self._blobs.get(self._entries[path].oid, b"")

    def _load(self, paths: Collection[str]) -> None:
        oids = {self._entries[path].oid for path in paths}.difference(self._sizes)
        sizes = self.repo.sizes(oids)
        self._sizes |= dict.fromkeys(oids, 0) | sizes
        self._blobs |= self.repo.blobs(oid for oid in sizes if sizes[oid] <= LARGEST_TEXT)


def _index_entries(repo: Repo) -> dict[str, Entry]:
    """Without the files that `git add -N` only announced, which `ls-files` would list."""
    empty = repo.text("hash-object", "-t", "tree", "--stdin")
    fields = nul_fields(repo.run("diff-index", "--cached", "--ita-invisible-in-index", "-z", empty))
    entries = {}
    for record, path in zip(fields[::2], fields[1::2], strict=True):
        _, mode, _, oid, _ = record.split()
        entries[path] = Entry(mode, oid)
    return entries
