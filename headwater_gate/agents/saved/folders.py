"""Which folders belong to a repository: its worktrees, less the repositories inside them."""

import os
import posixpath
import re
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path

from headwater_gate.shell.paths import PathResolver

# Tools make short-lived worktrees here. Git forgets them, but their conversations stay.
_INNER_WORKTREE = re.compile(r"(?:\.\w+/worktrees|\.worktrees)/[^/]+")


class RepositoryFolders:
    def __init__(self, worktrees: Iterable[str]) -> None:
        roots = {PathResolver(worktree).root for worktree in worktrees}
        self.worktrees = sorted(roots, key=len, reverse=True)
        self.locate = lru_cache(maxsize=50_000)(self._locate)

    def __contains__(self, folder: str) -> bool:
        return bool(folder) and self.locate(PathResolver(folder).root) is not None

    def _locate(self, path: str) -> tuple[str, str] | None:
        """Return the worktree that holds an absolute path, and the path within it."""
        found = self._in_worktree(path)
        if not found and "\0" not in path:
            # On macOS, for example, /tmp is a link to /private/tmp.
            found = self._in_worktree(os.path.realpath(path))
        return found

    def _in_worktree(self, path: str) -> tuple[str, str] | None:
        root = next((one for one in self.worktrees if f"{path}/".startswith(f"{one}/")), None)
        if root is None:
            return None
        if inner := _INNER_WORKTREE.match(path[len(root) + 1 :]):
            root = f"{root}/{inner[0]}"
        relative = folder = path[len(root) + 1 :]
        while folder:
            if os.path.lexists(Path(root, folder, ".git")):
                return None
            folder = posixpath.dirname(folder)
        return root, relative or "."


class WorktreePaths(PathResolver):
    """Names a file alike in every worktree, and treats a repository inside one as outside."""

    def __init__(self, folders: RepositoryFolders, start: str) -> None:
        start = PathResolver(start).root
        found = folders.locate(start)
        super().__init__(found[0] if found else start)
        self._folders = folders
        self._remembered_name = lru_cache(maxsize=5000)(self._name)

    def name(self, path: str, folder: str = ".") -> str:
        return self._remembered_name(path, folder)

    def _name(self, path: str, folder: str) -> str:
        name = super().name(path, folder)
        if name == "." or name.startswith("*"):
            return name
        full = posixpath.join(self.root, name)
        found = self._folders.locate(full)
        return found[1] if found else full
