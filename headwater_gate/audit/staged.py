"""The files of the index: what the commit will hold, whatever else lies in the working tree."""

import os
from collections.abc import Collection

from headwater_gate.agents.registry import INSTRUCTION_NAMES
from headwater_gate.audit.checkout import LARGEST_TEXT, Checkout
from headwater_gate.base.git import SUBMODULE, SYMLINK, Repo, in_probes_dir
from headwater_gate.base.git_diff import all_entries
from headwater_gate.base.paths import join
from headwater_gate.models.config import GateConfig
from headwater_gate.probe_files.layout import gate_file
from headwater_gate.probe_files.load import RulesSource, git_reader, read_gate, rules_source_among

_MOST_LINKS = 40
_TEXT_SUFFIXES = (".md", ".mdc", ".json", ".jsonc", ".toml")


def _is_likely_read(path: str) -> bool:
    # A folder such as .yarn/ may hold thousands of archives, which the audit never reads.
    is_tool_text = path.startswith(".") and path.endswith(_TEXT_SUFFIXES)
    return is_tool_text or path.endswith(INSTRUCTION_NAMES)


class StagedCheckout(Checkout):
    def __init__(self, repo: Repo) -> None:
        self._entries = all_entries(repo, None)
        self._sizes: dict[str, int] = {}
        self._blobs: dict[str, bytes] = {}
        super().__init__(repo)
        # Loading the likely files together saves starting git twice for each.
        self._load([path for path in self.files if _is_likely_read(path)])

    def gate(self) -> GateConfig | None:
        if not (path := gate_file(filter(in_probes_dir, self.files))):
            return None
        return read_gate(path, git_reader(self.repo, {path: self._entries[path]}))

    def rules_source(self) -> RulesSource:
        entries = {path: self._entries[path] for path in filter(in_probes_dir, self.files)}
        return rules_source_among(self.repo, entries)

    def is_link(self, path: str) -> bool:
        return path in self._entries and self._entries[path].mode == SYMLINK

    def is_file(self, path: str) -> bool:
        entry = self._entries.get(self.real(path) or "")
        return entry is not None and entry.mode not in (SYMLINK, SUBMODULE)

    def real(self, path: str) -> str | None:
        """Follow the links in the index one part at a time, as the file system would."""
        resolved, pending, links = "", path.split("/"), 0
        while pending:
            current = join(resolved, pending.pop(0) or ".")
            if current.split("/")[0] == "..":
                return None
            if not self.is_link(current) or links == _MOST_LINKS:
                resolved = "" if current == "." else current
                continue
            target = os.fsdecode(self._blob(current))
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
