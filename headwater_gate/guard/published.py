"""The versions that gate.yml, probes and rules have had, so that none is given out twice."""

from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

from headwater_gate.base.errors import BadInput
from headwater_gate.base.git import PROBES_DIR, REGULAR, Entry, Repo, nul_fields
from headwater_gate.base.git_diff import ALLOW_PATHSPEC_MAGIC
from headwater_gate.probe_files.layout import RULE_PREFIX, is_gate, is_rules_file, probe_of
from headwater_gate.probe_files.load import FileReader, git_reader
from headwater_gate.probe_files.parse import clean_text, load_yaml

GATE = ""
"""Stands for gate.yml where a probe's id is expected."""
RULES = RULE_PREFIX
"""Stands for all of rules.yml there. One rule is `rule:ID`."""
_MOST_NAMED_PROBES = 50


def is_rule(id: str) -> bool:
    return id.startswith(RULE_PREFIX)


def rule_name(id: str) -> str:
    return id.removeprefix(RULE_PREFIX)


def owner_of(path: str) -> str:
    """Return what a path in probes/ belongs to: a probe's id, RULES or GATE."""
    return RULES if is_rules_file(path) else probe_of(path)


class PastVersion(NamedTuple):
    id: str
    version: int
    commit: str


def past_versions(repo: Repo, tips: Collection[str], ids: Collection[str]) -> list[PastVersion]:
    """Return the version set by each commit that edited these files, in the history of `tips`."""
    owners = {RULES if is_rule(id) else id for id in ids}
    edits = [edit for edit in _edits(repo, tips, owners) if owner_of(edit.path) in owners]
    read = git_reader(repo, {edit.blob: Entry(REGULAR, edit.blob) for edit in edits})
    contents = {blob: _content_of(blob, read) for blob in {edit.blob for edit in edits}}
    history = []
    for edit in edits:
        for id, settings in _versioned_parts(edit.path, contents[edit.blob]).items():
            version = _mapping(settings).get("version")
            if id in ids and isinstance(version, int):
                history.append(PastVersion(id, version, edit.commit))
    return history


def highest_version(repo: Repo, parents: Collection[str], id: str) -> int:
    """Return the highest version in the history of `parents` or of any fetched branch, or 0."""
    fetched = repo.text("rev-parse", "--remotes").split()
    history = past_versions(repo, [*parents, *fetched], [id])
    return max((past.version for past in history), default=0)


class _Edit(NamedTuple):
    commit: str
    path: str
    blob: str


def _pathspecs(owners: Collection[str]) -> list[str]:
    """Name the owners' settings files, so that git need not look into every probe's folder."""
    magic, folders = "literal", sorted(set(owners) - {GATE, RULES})
    if len(folders) > _MOST_NAMED_PROBES:
        magic, folders = "glob", ["*"]
    pathspecs = []
    for name in ("gate", "rules", *(f"{folder}/probe" for folder in folders)):
        pathspecs += [f":({magic},icase){PROBES_DIR}/{name}.{ending}" for ending in ("yml", "yaml")]
    return pathspecs


def _edits(repo: Repo, tips: Collection[str], owners: Collection[str]) -> Iterator[_Edit]:
    """Yield every edit of the owners' settings files, even one that a merge discarded."""
    if not tips:
        return
    pathspecs = _pathspecs(owners)
    search = ("rev-list", "--full-history", "--stdin", "--", *pathspecs)
    commits = repo.run(*search, stdin="\n".join(tips).encode(), env=ALLOW_PATHSPEC_MAGIC)
    compare = ("diff-tree", "--stdin", "--root", "-m", "-r", "-z", "--diff-filter=d")
    output = repo.run(*compare, "--", *pathspecs, stdin=commits, env=ALLOW_PATHSPEC_MAGIC)
    # Each commit's hash is followed by two fields for each file: `:modes hashes status`, and path.
    fields = iter(nul_fields(output))
    commit = ""
    for field in fields:
        if not field.startswith(":"):
            commit = field
            continue
        path = next(fields)
        if owner_of(path) or is_gate(path):
            yield _Edit(commit, path, blob=field.split()[3])


def _content_of(blob: str, read: FileReader) -> object:
    """Return None for a file that does not load, since no run can have used it."""
    try:
        return load_yaml(clean_text(read(blob), blob), blob)
    except BadInput:
        return None


def _versioned_parts(path: str, content: object) -> dict[str, object]:
    """Return each part of a file that has a version of its own, by its id."""
    if not is_rules_file(path):
        return {probe_of(path): content}
    rules = _mapping(_mapping(content).get("rules"))
    return {f"{RULE_PREFIX}{name}": rule for name, rule in rules.items()}


def _mapping(value: object) -> dict[Any, object]:
    return value if isinstance(value, dict) else {}
