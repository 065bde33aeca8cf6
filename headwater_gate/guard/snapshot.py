"""gate.yml, some probes and the rules as they are in a commit, the index or the working tree.

Errors are collected, not raised, so that a broken file hides no other file's problems.
"""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from headwater_gate.base.errors import BadInput
from headwater_gate.base.git import PROBES_DIR, Repo, in_probes_dir
from headwater_gate.base.git_diff import all_entries
from headwater_gate.guard.published import is_rule
from headwater_gate.models.config import GateConfig
from headwater_gate.models.probe import Probe
from headwater_gate.models.rules import Rule
from headwater_gate.models.transcript import Fixture
from headwater_gate.probe_files.error_messages import locate
from headwater_gate.probe_files.layout import (
    GATE_FILE,
    ProbeFiles,
    by_folder,
    gate_file,
    probe_files,
    rules_file,
)
from headwater_gate.probe_files.load import (
    FileReader,
    RulesSource,
    find_gate,
    git_reader,
    read_fixture,
    read_gate,
    read_probe,
    read_rules_source,
    working_reader,
)
from headwater_gate.probe_files.parse import clean_text

# With more probes than this, all of probes/ is listed, since a command line is short on Windows.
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
    """The ids of all probes, including those that do not load."""
    rules: dict[str, Rule] | None = None
    """None if rules.yml was not asked for, or does not load. Empty if there is no such file."""
    rules_source: RulesSource = field(default_factory=RulesSource)
    errors: list[BadInput] = field(default_factory=list)

    def line(self, path: str, *keys: str) -> int:
        """Return the line of a key, or of its nearest parent key that the file has."""
        return locate(clean_text(self.read(path), path), keys).line

    @contextmanager
    def collecting_errors(self) -> Iterator[None]:
        try:
            yield
        except BadInput as error:
            self.errors.append(error)


def git_snapshot(repo: Repo, commit: str | None, ids: Collection[str] | None) -> Snapshot:
    """Load the given probes, or all if `ids` is None. A `commit` of None stands for the index.

    The rules are loaded too if `ids` is None or names any of them.
    """
    pathspecs = [f"{PROBES_DIR}/"]
    if ids is not None and len(ids) <= _MOST_PATHSPECS:
        pathspecs = [f":(icase){PROBES_DIR}/gate.{ending}" for ending in ("yml", "yaml")]
        pathspecs += [f":(literal){PROBES_DIR}/{id}/" for id in ids if not is_rule(id)]
        if _wants_rules(ids):
            pathspecs += [f":(icase){PROBES_DIR}/rules.{ending}" for ending in ("yml", "yaml")]
    entries = all_entries(repo, commit, *pathspecs)
    return replace(_snapshot(entries, git_reader(repo, entries), ids), commit=commit)


def working_snapshot(repo: Repo) -> Snapshot:
    find_gate(repo.root)  # Without a gate.yml, this raises an error that says what to do.
    paths = [path for path in repo.working_paths() if in_probes_dir(path)]
    return _snapshot(paths, working_reader(repo.root), None)


def _snapshot(paths: Collection[str], read: FileReader, ids: Collection[str] | None) -> Snapshot:
    snapshot = Snapshot(read, gate_file=GATE_FILE)
    with snapshot.collecting_errors():
        snapshot.gate_file = gate_file(paths)
        snapshot.gate = read_gate(snapshot.gate_file, read) if snapshot.gate_file else None
    if _wants_rules(ids):
        with snapshot.collecting_errors():
            snapshot.rules_source = read_rules_source(rules_file(paths), read)
            snapshot.rules = snapshot.rules_source.parse()
    for name, folder_paths in by_folder(paths).items():
        if ids is None or name in ids:
            with snapshot.collecting_errors():
                _add_probe(snapshot, name, folder_paths)
    return snapshot


def _wants_rules(ids: Collection[str] | None) -> bool:
    return ids is None or any(map(is_rule, ids))


def _add_probe(snapshot: Snapshot, name: str, paths: list[str]) -> None:
    snapshot.ids.add(name)  # This comes first, so that a broken probe does not count as deleted.
    if not (files := probe_files(name, paths)):
        snapshot.ids.remove(name)
        return
    fixtures = {}
    for fixture, path in files.fixtures.items():
        with snapshot.collecting_errors():
            fixtures[fixture] = read_fixture(path, snapshot.read)
    snapshot.probes[name] = LoadedProbe(read_probe(files, snapshot.read), files, fixtures)
