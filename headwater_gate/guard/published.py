"""The versions that gate.yml and each probe have had, so that none is given out twice."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from headwater_gate.base.errors import BadInput
from headwater_gate.base.git import PROBES_DIR, REGULAR, Entry, Repo, nul_fields
from headwater_gate.base.git_diff import ALLOW_PATHSPEC_MAGIC
from headwater_gate.probe_files.layout import is_gate, probe_of
from headwater_gate.probe_files.load import FileReader, git_reader
from headwater_gate.probe_files.parse import clean_text, load_yaml

GATE = ""
"""Stands for gate.yml where a probe's id is expected."""


class PastVersion(NamedTuple):
    id: str
    version: int
    commit: str


def past_versions(repo: Repo, tips: Collection[str], ids: Collection[str]) -> list[PastVersion]:
    """Return the version set by each commit that edited these files, in the history of `tips`."""
    edits = [edit for edit in _edits(repo, tips) if probe_of(edit.path) in ids]
    read = git_reader(repo, {edit.blob: Entry(REGULAR, edit.blob) for edit in edits})
    versions = {blob: _version_in(blob, read) for blob in {edit.blob for edit in edits}}
    return [PastVersion(probe_of(edit.path), versions[edit.blob], edit.commit) for edit in edits]


def highest_version(repo: Repo, parents: Collection[str], id: str) -> int:
    """Return the highest version in the history of `parents` or of any fetched branch, or 0."""
    fetched = repo.text("rev-parse", "--remotes").split()
    history = past_versions(repo, [*parents, *fetched], [id])
    return max((past.version for past in history), default=0)


class _Edit(NamedTuple):
    commit: str
    path: str
    blob: str


def _edits(repo: Repo, tips: Collection[str]) -> Iterator[_Edit]:
    """Yield every edit of gate.yml or a probe.yml, even one that a merge later discarded."""
    if not tips:
        return
    names = ("gate.yml", "gate.yaml", "*/probe.yml", "*/probe.yaml")
    pathspecs = [f":(glob,icase){PROBES_DIR}/{name}" for name in names]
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
        if probe_of(path) or is_gate(path):
            yield _Edit(commit, path, blob=field.split()[3])


def _version_in(blob: str, read: FileReader) -> int:
    """Return 0 for a file that does not load, since no run can have used it."""
    try:
        settings = load_yaml(clean_text(read(blob), blob), blob)
    except BadInput:
        return 0
    version = settings.get("version") if isinstance(settings, dict) else None
    return version if isinstance(version, int) else 0
