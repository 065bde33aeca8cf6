"""Create the repository that an agent starts from, and find what the agent changed in it."""

import os
import posixpath
import stat
from collections import Counter
from collections.abc import Collection
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from headwater_gate.base.files import subfolder
from headwater_gate.base.git import GitError, Repo, nul_fields
from headwater_gate.base.paths import folders_of
from headwater_gate.base.patterns import matcher
from headwater_gate.workspace.trees import Change, File, copy_tree, read_file, write_files

LARGEST_NEW_FILE = 16 << 20
LARGEST_CHANGE = 128 << 20
MOST_NEW_FILES = 20_000
LONGEST_PATH = 800

_BY_PRODUCTS = (
    "__pycache__ *.pyc *.egg-info .pytest_cache .mypy_cache .ruff_cache .tox node_modules"
)
NO_CONVERSIONS = "* -text -filter -ident -working-tree-encoding\n"
"""Attributes under which git stores files, and checks them out, exactly as they are."""
_GIT_FILES = {
    ".git/HEAD": "ref: refs/heads/main\n",
    ".git/config": "[core]\nfilemode = true\n[user]\nname = agent\nemail = agent@invalid\n",
    ".git/info/attributes": NO_CONVERSIONS,
    ".git/info/exclude": "\n".join([*_BY_PRODUCTS.split(), ".venv", ""]),
}


class StartingRepo:
    """A tree made into a new repository with one commit. Trials work on copies of it."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._git = Repo.scratch(folder)
        for name in ("objects", "refs", "info"):
            (folder / ".git" / name).mkdir(parents=True)
        for name, text in _GIT_FILES.items():
            (folder / name).write_text(text, encoding="utf-8")
        # One pack is quicker to copy than an object for each file.
        packed = ("-c", "core.bigFileThreshold=0", "-c", "pack.compression=1")
        self._git.run(*packed, "add", "--all", "--force")
        self._git.run("commit", "--quiet", "--allow-empty", "--message", "Start")
        self._paths = set(nul_fields(self._git.run("ls-files", "-z")))
        self._folders = folders_of(self._paths)

    def copy_to(self, tree: Path) -> None:
        copy_tree(self.folder, tree)

    def original(self, path: str) -> File | None:
        return read_file(self.folder / path) if path in self._paths else None

    def holds(self, content: bytes) -> bool:
        """Whether one of its files has exactly this content."""
        files = map(self.original, self._by_size.get(len(content), ()))
        return any(file and file.content == content for file in files)

    @cached_property
    def _by_size(self) -> dict[int, list[str]]:
        sizes: dict[int, list[str]] = {}
        for path in self._paths:
            sizes.setdefault((self.folder / path).lstat().st_size, []).append(path)
        return sizes

    @cached_property
    def links(self) -> dict[str, str]:
        """Each symbolic link that stays inside the tree, with its final target."""
        top = self.folder.resolve()
        links = (path for path in self._paths if (top / path).is_symlink())
        ends = {link: Path(os.path.realpath(top / link)) for link in links}
        return {
            link: end.relative_to(top).as_posix()
            for link, end in ends.items()
            if top in end.parents
        }

    def new_paths(self, tree: Path) -> set[str]:
        """Return the untracked files that git does not ignore. The tree's own index is not used."""
        return self._new_among(_files_in(tree), tree)

    def change_in(
        self, tree: Path, installed: Collection[str], wanted: Collection[str] = ()
    ) -> Change:
        """Return how the files in `tree` differ from the starting commit, wherever HEAD is now.

        Files in `installed` were installed by the environment, and are left out. An ignored file
        counts if it is in `wanted`, or if the agent staged or committed it. A file beyond the
        size limits counts as absent.
        """
        files = _files_in(tree)
        new = self._new_among(files, tree)
        new |= files & {*wanted, *self._added_in(tree)}
        new = new.difference(self._paths, installed)
        sizes = {path: (tree / path).lstat().st_size for path in (files & self._paths) | new}
        new = {path for path in new if sizes[path] <= LARGEST_NEW_FILE or path in wanted}
        change: dict[str, File | None] = {}
        room = LARGEST_CHANGE
        for path in (*sorted(self._paths), *self._largest_folders_last(new)[:MOST_NEW_FILES]):
            before = self.original(path)
            size_before = len(before.content) if before else 0
            fits = path in sizes and sizes[path] <= max(room, size_before)
            after = read_file(tree / path) if fits else None
            if after != before:
                change[path] = after
                room -= len(after.content if after else "")
        return change

    def _added_in(self, tree: Path) -> set[str]:
        """The new paths in the agent's index, read with our git settings and not the agent's."""
        index = tree / ".git" / "index"
        with suppress(OSError, GitError):
            if not index.parent.is_symlink() and stat.S_ISREG(index.lstat().st_mode):
                listed = self._git.run("ls-files", "-z", env={"GIT_INDEX_FILE": str(index)})
                by_product = matcher((*_BY_PRODUCTS.split(), ".venv"))
                return {p for p in set(nul_fields(listed)) - self._paths if not by_product(p)}
        return set()

    def _new_among(self, files: set[str], tree: Path) -> set[str]:
        listed = self._git.run("--work-tree", str(tree), "ls-files", "-zo", "--exclude-standard")
        paths = set(nul_fields(listed))
        # git lists a repository inside the tree as a folder.
        nested = tuple(path for path in paths if path.endswith("/"))
        paths = {path for path in files if path in paths or path.startswith(nested)}
        venvs = tuple(p.removesuffix("pyvenv.cfg") for p in paths if p.endswith("/pyvenv.cfg"))
        return {path for path in paths if not path.startswith(venvs)}

    def _largest_folders_last(self, new: Collection[str]) -> list[str]:
        """Order new files so that a folder of downloads cannot crowd out what the agent wrote."""
        folder_of = {}
        for path in new:
            new_folders = folders_of([path]) - self._folders
            folder_of[path] = min(new_folders, default=posixpath.dirname(path))
        file_counts = Counter(folder_of.values())
        return sorted(new, key=lambda path: (file_counts[folder_of[path]], path))

    def diff(self, change: Change, scratch: Path) -> bytes:
        """Render a change as a diff for people to read. Nothing is ever replayed from it."""
        return diff_files({path: self.original(path) for path in change}, change, scratch)


def diff_files(before: Change, after: Change, scratch: Path) -> bytes:
    """Return git's diff of two versions of some files."""
    if not after:
        return b""
    with subfolder(scratch) as folder:
        for side, files in (("a", before), ("b", after)):
            (folder / side).mkdir()
            write_files(files, folder / side)
        arguments = ("diff", "--no-index", "--no-prefix", "--no-ext-diff", "a", "b")
        return Repo.scratch(folder).run(*arguments, ok=(0, 1))


def _files_in(tree: Path) -> set[str]:
    """List files and links, following none. Repair whatever would stop or hang the listing."""
    if tree.is_symlink() or not tree.is_dir():
        tree.unlink(missing_ok=True)
        tree.mkdir()
    files, folders = set(), [""]
    while folders:
        folder = folders.pop()
        if not os.access(tree / folder, os.R_OK | os.W_OK | os.X_OK):
            (tree / folder).chmod(stat.S_IRWXU)
        for entry in list(os.scandir(tree / folder)):
            path = folder + entry.name
            if path == ".git" or len(os.fsencode(path)) > LONGEST_PATH:
                continue
            if entry.is_dir(follow_symlinks=False):
                folders.append(f"{path}/")
            elif not (entry.is_symlink() or entry.is_file()):
                # git would wait for ever on a FIFO named .gitignore.
                (tree / path).unlink()
            elif "/.git/" not in f"/{path.lower()}/":
                files.add(path)
    return files
