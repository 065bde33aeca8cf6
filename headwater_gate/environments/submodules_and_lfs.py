"""Read submodules and LFS files from the user's clone, since a commit only points to them."""

import re
from dataclasses import dataclass, field

from headwater_gate.base.git import SUBMODULE, Repo
from headwater_gate.base.paths import join
from headwater_gate.environments.commit_files import CommitFiles
from headwater_gate.environments.errors import CannotTest
from headwater_gate.workspace.trees import File, read_entries

_POINTER = re.compile(r"version https://git-lfs\.github\.com/spec/v1\s+oid sha256:([0-9a-f]{64})")


@dataclass
class ExternalFiles:
    files: dict[str, File] = field(default_factory=dict)
    missing: dict[str, CannotTest] = field(default_factory=dict)
    """Each path that this clone cannot supply, with the error to report if tests need it."""


def external_files(project: CommitFiles) -> ExternalFiles:
    external = ExternalFiles()
    for path, entry in project.entries.items():
        if entry.mode == SUBMODULE:
            _add_submodule(project.repo, path, entry.oid, external)
    attributes = (path for path in project.entries if path.endswith(".gitattributes"))
    if any("filter=lfs" in project.text(path) for path in attributes):
        for path in project.mentioning(["https://git-lfs.github.com/spec/v1"]):
            _add_lfs_file(project, path, external)
    return external


def _add_submodule(repo: Repo, path: str, commit: str, external: ExternalFiles) -> None:
    module = Repo.scratch(repo.root / path)
    if (module.root / ".git").exists() and module.commit(commit):
        files = read_entries(module, module.entries(commit))
        external.files |= {join(path, name): file for name, file in files.items()}
    else:
        external.missing[path] = CannotTest(
            "submodule-missing",
            f"the tests need the submodule {path} at {commit[:12]}, and this clone lacks it",
            "run `git submodule update --init`, and `git fetch --unshallow` in it if it is shallow",
        )


def _add_lfs_file(project: CommitFiles, path: str, external: ExternalFiles) -> None:
    if not (pointer := _POINTER.match(project.text(path))):
        return
    oid, repo = pointer[1], project.repo
    objects = repo.shared_folder() / "lfs/objects"
    if (stored := objects / oid[:2] / oid[2:4] / oid).is_file():
        external.files[path] = File(stored.read_bytes(), project.entries[path].mode)
    else:
        external.missing[path] = CannotTest(
            "lfs-file-missing",
            f"the tests need the LFS file {path}, and this clone lacks it",
            "run `git lfs fetch --all`",
        )
