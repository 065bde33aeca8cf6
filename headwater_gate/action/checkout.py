"""Fetch what actions/checkout leaves out: submodules, and the LFS files of earlier commits.

Its own options are not enough. `lfs` covers one commit, while probes start at many. `submodules`
fails the whole job over one private submodule that no test needs.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from headwater_gate.base.console import note
from headwater_gate.base.git import SUBMODULE, GitError, Repo
from headwater_gate.base.git_commands import Login, open_git


def complete_checkout(repo: Repo, commits: Iterable[str], login: Login | None = None) -> None:
    """Fetch every submodule, and the LFS files of `commits`.

    A failure is only logged. A probe whose tests need the missing files reports that itself.
    """
    git = open_git(repo, login)
    # One at a time, since git gives up on the rest after one that it cannot clone.
    for path in _submodules(repo):
        with _continuing_without(f"the submodule {path}"):
            git.submodule("update", "--init", "--recursive", "--", f":(literal){path}")
    with_lfs = [commit for commit in sorted(set(commits)) if _uses_lfs(repo, commit)]
    if with_lfs:
        with _continuing_without("some Git LFS files"):
            git.lfs("fetch", "origin", *with_lfs)


def _submodules(repo: Repo) -> list[str]:
    if not (repo.root / ".gitmodules").is_file():
        return []
    return [path for path, entry in repo.entries("HEAD").items() if entry.mode == SUBMODULE]


def _uses_lfs(repo: Repo, commit: str) -> bool:
    search = ("grep", "-l", "-F", "filter=lfs", commit, "--", "*.gitattributes")
    return bool(repo.commit(commit) and repo.run(*search, ok=(0, 1)))


@contextmanager
def _continuing_without(what: str) -> Iterator[None]:
    try:
        yield
    except GitError as error:
        note(f"Could not fetch {what}. Probes that need none of it still run. {error.cause}")
