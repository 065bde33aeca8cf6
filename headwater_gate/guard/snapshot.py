"""Some probes of the shelf at one moment. A broken file hides no other file's problems."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from headwater_gate.base.errors import BadInput
from headwater_gate.base.git import PROBES_DIR, Repo, in_probes_dir
from headwater_gate.guard.changes import difference, empty_tree
from headwater_gate.models.config import GateConfig
from headwater_gate.models.probe import Probe
from headwater_gate.models.transcript import Fixture
from headwater_gate.probe_files.error_messages import locate
from headwater_gate.probe_files.layout import (
    GATE_FILE,
    ProbeFiles,
    by_folder,
    gate_file,
    probe_files,
)
from headwater_gate.probe_files.load import (
    FileReader,
    find_gate,
    git_reader,
    read_fixture,
    read_gate,
    read_probe,
    working_reader,
)
from headwater_gate.probe_files.parse import clean_text

# With more, the whole shelf is listed: a command line is short on Windows.
_MOST_PATHSPECS = 100


@dataclass(frozen=True)
class LoadedProbe:
    probe: Probe
    files: ProbeFiles
    fixtures: dict[str, Fixture]


@dataclass
class Snapshot:
    read: FileReader
    commit: str | None = None
    gate_file: str | None = None
    gate: GateConfig | None = None
    probes: dict[str, LoadedProbe] = field(default_factory=dict)
    ids: set[str] = field(default_factory=set)
    """Of broken probes too."""
    errors: list[BadInput] = field(default_factory=list)

    def line(self, path: str, *keys: str) -> int:
        return locate(clean_text(self.read(path), path), keys).line

    @contextmanager
    def noting_errors(self) -> Iterator[None]:
        try:
            yield
        except BadInput as error:
            self.errors.append(error)


def git_snapshot(repo: Repo, commit: str | None, ids: Collection[str] | None) -> Snapshot:
    """Of a commit or, with None, the index; of the given probes or, with None, all."""
    pathspecs = [f"{PROBES_DIR}/"]
    if ids is not None and len(ids) <= _MOST_PATHSPECS:
        pathspecs = [f":(icase){PROBES_DIR}/gate.{ending}" for ending in ("yml", "yaml")]
        pathspecs += [f":(literal){PROBES_DIR}/{id}/" for id in ids]
    entries = difference(repo, empty_tree(repo), commit, *pathspecs)
    return replace(_snapshot(entries, git_reader(repo, entries), ids), commit=commit)


def working_snapshot(repo: Repo) -> Snapshot:
    find_gate(repo.root)
    return _snapshot(
        list(filter(in_probes_dir, repo.working_paths())), working_reader(repo.root), None
    )


def _snapshot(paths: Collection[str], read: FileReader, ids: Collection[str] | None) -> Snapshot:
    found = Snapshot(read, gate_file=GATE_FILE)
    with found.noting_errors():
        found.gate_file = gate_file(paths)
        found.gate = read_gate(found.gate_file, read) if found.gate_file else None
    for name, inside in by_folder(paths).items():
        if ids is None or name in ids:
            with found.noting_errors():
                _add_probe(found, name, inside)
    return found


def _add_probe(found: Snapshot, name: str, paths: list[str]) -> None:
    found.ids.add(name)
    if not (files := probe_files(name, paths)):
        found.ids.remove(name)
        return
    fixtures = {}
    for fixture, path in files.fixtures.items():
        with found.noting_errors():
            fixtures[fixture] = read_fixture(path, found.read)
    found.probes[name] = LoadedProbe(read_probe(files, found.read), files, fixtures)
