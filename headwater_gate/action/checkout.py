"""Fetch what actions/checkout leaves out: submodules, and the LFS files of earlier commits.

Its own options will not do. `lfs` covers one commit, while probes start at many, and `submodules`
fails the whole job over one private submodule that no test needs.
"""

from collections.abc import Iterable

from headwater_gate.base.console import note
from headwater_gate.base.git import SUBMODULE, GitError, Repo


def complete_checkout(repo: Repo, commits: Iterable[str]) -> None:
    """A failure is only noted here. A probe whose tests need the missing files reports it."""
    if (repo.root / ".gitmodules").is_file():
        # One at a time, since git gives up on the rest after one that it cannot clone.
        for path in _submodules(repo):
            _try(repo, "submodule", "update", "--init", "--recursive", "--", f":(literal){path}")
    if with_lfs := [commit for commit in sorted(set(commits)) if _uses_lfs(repo, commit)]:
        _try(repo, "lfs", "fetch", "origin", *with_lfs)


def _submodules(repo: Repo) -> list[str]:
    return [path for path, entry in repo.entries("HEAD").items() if entry.mode == SUBMODULE]


def _uses_lfs(repo: Repo, commit: str) -> bool:
    search = ("grep", "-l", "-F", "filter=lfs", commit, "--", "*.gitattributes")
    return bool(repo.commit(commit) and repo.run(*search, ok=(0, 1)))


def _try(repo: Repo, *args: str) -> None:
    try:
        repo.run(*args)
    except GitError as error:
        note(f"Going on without some of the checkout's files: {error.cause}")
