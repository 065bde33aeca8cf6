"""Load gate.yml, the rules, the probes and their fixtures, from the working tree or from git."""

import os
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import NamedTuple

from headwater_gate.base.errors import BadInput
from headwater_gate.base.git import PROBES_DIR, SUBMODULE, SYMLINK, Entry, Repo
from headwater_gate.models.config import GateConfig
from headwater_gate.models.probe import Probe, ProbeSettings
from headwater_gate.models.rules import Rule, RulesFile
from headwater_gate.models.transcript import Fixture
from headwater_gate.probe_files.error_messages import locate, nearest
from headwater_gate.probe_files.layout import (
    GATE_FILE,
    RULE_PREFIX,
    RULES_FILE,
    ProbeFiles,
    by_folder,
    gate_file,
    probe_files,
    rules_file,
)
from headwater_gate.probe_files.parse import (
    LARGEST_FILE,
    clean_text,
    from_json,
    from_yaml,
    require_size,
)
from headwater_gate.probe_files.validate import (
    ConfigProblem,
    gate_problems,
    probe_problems,
    rule_problems,
)

FileReader = Callable[[str], bytes]


class RulesSource(NamedTuple):
    """The file that rules were loaded from, so that a later message can name a line in it."""

    path: str = RULES_FILE
    text: str = ""

    def line(self, rule: str, *keys: str) -> int:
        return locate(self.text, ("rules", rule, *keys)).line

    def parse(self) -> dict[str, Rule]:
        if not self.text:
            return {}
        rules = from_yaml(RulesFile, self.text, self.path).rules
        _raise_first(rule_problems(rules), self.text, self.path)
        return rules


@dataclass(frozen=True)
class ProbeSet:
    gate: GateConfig
    probes: dict[str, Probe]
    rules: dict[str, Rule] = field(default_factory=dict)
    """In the order of rules.yml, including those in quarantine."""
    rules_source: RulesSource = field(default_factory=RulesSource, compare=False)


def load_gate(root: Path) -> GateConfig:
    return read_gate(find_gate(root), working_reader(root))


def load_shelf(root: Path) -> ProbeSet:
    """Load gate.yml, the probes and the rules from the working tree whose top folder is `root`."""
    root = Path(root)
    gate = load_gate(root)
    found = _all_probes(_paths_below(root, PROBES_DIR))
    probes = {files.id: read_probe(files, working_reader(root)) for files in found}
    source = working_rules_source(root)
    return ProbeSet(gate, probes, source.parse(), source)


def load_shelf_at(repo: Repo, commit: str) -> ProbeSet | None:
    """Load gate.yml, the probes and the rules from a commit. Return None without a gate.yml."""
    entries = repo.entries(commit, f"{PROBES_DIR}/")
    with _naming_commit(commit):
        if not (gate := gate_file(entries)):
            return None
        probes = _all_probes(list(entries))
        wanted = [gate]
        for files in probes:
            wanted += [files.settings, *files.prompts]
        read = git_reader(repo, {path: entries[path] for path in wanted})
        source = rules_source_among(repo, entries)
        return ProbeSet(
            read_gate(gate, read),
            {files.id: read_probe(files, read) for files in probes},
            source.parse(),
            source,
        )


def load_rules(root: Path) -> dict[str, Rule]:
    """Load the working tree's rules, which need no gate.yml. Without a rules.yml there are none."""
    return working_rules_source(root).parse()


def load_rules_at(repo: Repo, commit: str) -> dict[str, Rule]:
    with _naming_commit(commit):
        return rules_source_among(repo, repo.entries(commit, f"{PROBES_DIR}/")).parse()


def load_rules_file(file: Path) -> dict[str, Rule]:
    return named_rules_source(file).parse()


def named_rules_source(file: Path) -> RulesSource:
    """Read a rules file that the user names. It may be anywhere, or be a link."""
    try:
        with file.open("rb") as stream:
            content = stream.read(LARGEST_FILE + 1)
    except OSError as error:
        cause = f"cannot read this file: {error.strerror}"
        raise BadInput(cause, "give the path of a rules.yml", file=file) from None
    return read_rules_source(str(file), lambda _: content)


def load_probe(root: Path, probe_id: str) -> Probe:
    return read_probe(find_probe(root, probe_id), working_reader(root))


def load_fixtures(root: Path, probe_id: str) -> dict[str, Fixture]:
    files = find_probe(root, probe_id).fixtures
    return {name: read_fixture(path, working_reader(root)) for name, path in files.items()}


def find_gate(root: Path) -> str:
    if path := gate_file(f"{PROBES_DIR}/{name}" for name in _names_in_probes_dir(root)):
        return path
    raise BadInput(
        "this repository has no gate.yml yet", "run `headwater-gate init`", file=GATE_FILE
    )


def find_rules(root: Path) -> str | None:
    return rules_file(f"{PROBES_DIR}/{name}" for name in _names_in_probes_dir(root))


def find_probe(root: Path, probe_id: str) -> ProbeFiles:
    names = _names_in_probes_dir(root)
    paths = _paths_below(root, f"{PROBES_DIR}/{probe_id}") if probe_id in names else []
    if files := probe_files(probe_id, paths):
        return files
    raise BadInput(f"there is no probe `{probe_id}`", _id_hint(probe_id, names))


def find_rule(root: Path, id: str) -> str | None:
    """Return the rule that an id on the command line names, or None if it is meant for a probe.

    A plain id names a rule only if no probe has it. `rule:ID` always names the rule.
    """
    names = _names_in_probes_dir(root)
    if id in names:
        return None
    rules = load_rules(root)
    name = id.removeprefix(RULE_PREFIX)
    if name in rules:
        return name
    if name != id:
        raise BadInput(f"there is no rule `{name}`", _id_hint(name, rules))
    if rules:
        raise BadInput(f"there is no probe or rule `{id}`", _id_hint(id, [*names, *rules]))
    return None


def read_gate(path: str, read: FileReader) -> GateConfig:
    text = clean_text(read(path), path)
    gate = from_yaml(GateConfig, text, path)
    _raise_first(gate_problems(gate), text, path)
    return gate


def read_rules(path: str, read: FileReader) -> dict[str, Rule]:
    return read_rules_source(path, read).parse()


def read_rules_source(path: str | None, read: FileReader) -> RulesSource:
    return RulesSource(path, clean_text(read(path), path)) if path else RulesSource()


def working_rules_source(root: Path) -> RulesSource:
    return read_rules_source(find_rules(root), working_reader(root))


def rules_source_among(repo: Repo, entries: Mapping[str, Entry]) -> RulesSource:
    if path := rules_file(entries):
        return read_rules_source(path, git_reader(repo, {path: entries[path]}))
    return RulesSource()


def read_probe(files: ProbeFiles, read: FileReader) -> Probe:
    text = clean_text(read(files.settings), files.settings)
    settings = from_yaml(ProbeSettings, text, files.settings)
    _raise_first(probe_problems(settings), text, files.settings)
    prompts = tuple(clean_text(read(path), path).strip("\n") for path in files.prompts)
    if "" in prompts:
        empty = files.prompts[prompts.index("")]
        raise BadInput("this prompt is empty", "write the agent's task in it", file=empty)
    return Probe.model_construct(id=files.id, prompts=prompts, **dict(settings))


def read_fixture(path: str, read: FileReader) -> Fixture:
    return from_json(Fixture, clean_text(read(path), path), path)


def working_reader(root: Path) -> FileReader:
    return partial(_read_working, root)


def git_reader(repo: Repo, entries: Mapping[str, Entry]) -> FileReader:
    """Load all the files in one batch, except those over the size limit, and return a reader."""
    oids = [entry.oid for entry in entries.values() if entry.mode != SUBMODULE]
    sizes = repo.sizes(oids)
    blobs = repo.blobs(oid for oid in oids if sizes.get(oid, 0) <= LARGEST_FILE)

    def read(path: str) -> bytes:
        if entries[path].mode in (SYMLINK, SUBMODULE):
            raise _link_error(path)
        require_size(sizes[entries[path].oid], path)
        return blobs[entries[path].oid]

    return read


@contextmanager
def _naming_commit(commit: str) -> Iterator[None]:
    try:
        yield
    except BadInput as error:
        error.cause += f" (in commit {commit[:12]})"
        raise


def _id_hint(id: str, known: Collection[str]) -> str:
    hint = nearest(Path(id).name, known)
    # If no id is close, they are not listed: there may be hundreds.
    return hint if hint.endswith("?") else "`headwater-gate list` shows the ids"


def _read_working(root: Path, path: str) -> bytes:
    if (root / path).is_symlink():
        raise _link_error(path)
    with (root / path).open("rb") as file:
        size = os.fstat(file.fileno()).st_size
        require_size(size, path)
        return file.read(size)


def _link_error(path: str) -> BadInput:
    cause = "this is a link, so what it holds could change without the guard seeing it"
    return BadInput(cause, "replace it with what it points to", file=path)


def _names_in_probes_dir(root: Path) -> list[str]:
    folder = root / PROBES_DIR
    if folder.is_symlink():
        raise _link_error(PROBES_DIR)
    if not folder.is_dir():
        return []
    return [path.name for path in folder.iterdir()]


def _paths_below(root: Path, folder: str) -> list[str]:
    paths = []
    for parent, children, names in os.walk(root / folder):
        prefix = Path(parent).relative_to(root).as_posix()
        if links := [child for child in children if Path(parent, child).is_symlink()]:
            raise _link_error(f"{prefix}/{links[0]}")
        paths += [f"{prefix}/{name}" for name in names]
    return paths


def _all_probes(paths: Collection[str]) -> list[ProbeFiles]:
    found = (probe_files(name, inside) for name, inside in sorted(by_folder(paths).items()))
    return [files for files in found if files]


def _raise_first(problems: Iterator[ConfigProblem], text: str, path: str) -> None:
    for location, cause, fix in problems:
        raise BadInput(cause, fix, file=path, line=locate(text, location).line)
