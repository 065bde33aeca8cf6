"""What some files held when a conversation started, and when a sentence came into them."""

import os
import re
from collections.abc import Collection, Iterable
from functools import cached_property
from typing import NamedTuple

from headwater_gate.base.git import Repo

_MERGED_BRANCH = re.compile(r"Merge (?:pull request #\d+ from [^/\s]+/(\S+)|branch '([^']+)')")
_MOST_COMMITS = 100_000
_MOST_VERSIONS = 1000


class Commit(NamedTuple):
    id: str
    time: int


class History:
    def __init__(self, repo: Repo, files: Collection[str]) -> None:
        self._repo = repo
        self._files = sorted(file for file in files if "\n" not in file)
        self._times: dict[str, int] = {}
        self._first_parents: dict[str, str] = {}
        self._tips: dict[str, str] = {}
        self._head = repo.commit("HEAD")
        if self._head:
            self._read_commits()

    def _read_commits(self) -> None:
        log = self._repo.text(
            *("log", f"--max-count={_MOST_COMMITS}", "--format=%H %ct %P%x00%s"),
            *("HEAD", "--branches", "--remotes", "--"),
        )
        for line in log.split("\n"):
            header, _, subject = line.partition("\0")
            commit, time, *parents = header.split()
            self._times[commit] = int(time)
            if parents:
                self._first_parents[commit] = parents[0]
            # A branch that was merged and deleted lives on as the merge's second parent.
            if len(parents) > 1 and (merged := _MERGED_BRANCH.match(subject)):
                self._tips.setdefault(merged[1] or merged[2], parents[1])
        listing = ("for-each-ref", "--format=%(objectname) %(refname)")
        for folder, depth in (("refs/remotes", 3), ("refs/heads", 2)):
            for line in self._repo.text(*listing, folder).splitlines():
                commit, name = line.split(" ", 1)
                self._tips[name.split("/", depth)[-1]] = commit

    def commit_at(self, time: float, branch: str | None, recorded: str | None) -> str | None:
        """Return the commit that was checked out, as far as this clone can tell."""
        if recorded in self._times:
            return recorded
        commit = self._tips.get(branch or "", self._head)
        while commit and self._times.get(commit, 0) > time:
            commit = self._first_parents.get(commit)
        return commit

    @cached_property
    def changes(self) -> list[Commit]:
        """The commits of the current branch that changed one of the files, newest first."""
        if not self._head or not self._files:
            return []
        options = ("--first-parent", f"--max-count={_MOST_VERSIONS}", "--format=%H %ct")
        log = self._repo.text("--literal-pathspecs", "log", *options, "--", *self._files)
        return [Commit(line.split()[0], int(line.split()[1])) for line in log.splitlines()]

    def versions(self, commits: Iterable[str]) -> dict[str, dict[str, str]]:
        """Return, for each commit, the id of the content of each file that it has."""
        versions: dict[str, dict[str, str]] = {commit: {} for commit in commits}
        pairs = [(commit, file) for commit in versions for file in self._files]
        question = os.fsencode("".join(f"{commit}:{file}\n" for commit, file in pairs))
        check = ("cat-file", "--batch-check=%(objecttype) %(objectname)")
        answers = self._repo.run(*check, stdin=question).split(b"\n")
        for (commit, file), answer in zip(pairs, answers, strict=False):
            if answer.startswith(b"blob ") and not answer.endswith(b" missing"):
                versions[commit][file] = answer.split()[1].decode()
        return versions
