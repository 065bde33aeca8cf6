"""The workspace that an agent starts from, and what it changed there."""

import os
import posixpath
import stat
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from headwater_gate.base.errors import CannotJudge
from headwater_gate.base.files import subfolder
from headwater_gate.base.git import Repo, split_paths
from headwater_gate.workspace.corpus import folders_of
from headwater_gate.workspace.trees import Change, File, copy_tree, lay, read_file

LARGEST_NEW_FILE = 16 << 20
LARGEST_CHANGE = 128 << 20
MOST_CHANGED_FILES = 20_000

_BY_PRODUCTS = (
    "__pycache__ *.pyc *.egg-info .pytest_cache .mypy_cache .ruff_cache .tox node_modules"
)
_GIT_FILES = {
    ".git/HEAD": "ref: refs/heads/main\n",
    ".git/config": "[core]\nfilemode = true\n[user]\nname = agent\nemail = agent@invalid\n",
    ".git/info/attributes": "* -text -filter -ident -working-tree-encoding\n",
    ".git/info/exclude": "\n".join([*_BY_PRODUCTS.split(), ".venv", ""]),
}


class Start:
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
        self._paths = dict.fromkeys(split_paths(self._git.run("ls-files", "-z")))
        self._folders = sorted(folders_of(self._paths))

    def copy_to(self, tree: Path) -> None:
        copy_tree(self.folder, tree)

    def original(self, path: str) -> File | None:
        return read_file(self.folder / path) if path in self._paths else None

    def new_paths(self, tree: Path) -> set[str]:
        """Untracked files that nothing ignores, by our index and not the one in the tree."""
        listed = self._git.run("--work-tree", str(tree), "ls-files", "-zo", "--exclude-standard")
        paths = {path for entry in split_paths(listed) for path in _files_at(tree, entry)}
        venvs = tuple(p.removesuffix("pyvenv.cfg") for p in paths if p.endswith("/pyvenv.cfg"))
        return {path for path in paths if not path.startswith(venvs)}

    def change_in(self, tree: Path, furnished: Collection[str]) -> Change:
        """Compare files, whatever became of HEAD. `furnished` were put there by the environment."""
        real = _real_folders(tree, self._folders)
        change: dict[str, File | None] = {}
        room = LARGEST_CHANGE
        new = self.new_paths(tree).difference(furnished)
        for path in (*self._paths, *sorted(new)):
            before = None if path in new else read_file(self.folder / path)
            # Behind a folder that became a link lie files of this machine, not of the agent.
            size = _size(tree / path) if path in new or posixpath.dirname(path) in real else None
            if path in new and (size or 0) > LARGEST_NEW_FILE:
                continue
            if (size or 0) > room + len(before.content if before else b""):
                raise CannotJudge(f"the agent's change is over {LARGEST_CHANGE >> 20} MB")
            after = None if size is None else read_file(tree / path)
            if after != before:
                change[path] = after
                room -= size or 0
        if len(change) > MOST_CHANGED_FILES:
            raise CannotJudge(f"the agent changed over {MOST_CHANGED_FILES:,} files")
        return change

    def diff(self, change: Change, scratch: Path) -> bytes:
        """For people: nothing is ever replayed from it."""
        if not change:
            return b""
        with subfolder(scratch) as folder:
            sides = {"a": {path: self.original(path) for path in change}, "b": change}
            for side, files in sides.items():
                (folder / side).mkdir()
                lay(files, folder / side)
            arguments = ("diff", "--no-index", "--no-prefix", "--no-ext-diff", "a", "b")
            return Repo.scratch(folder).run(*arguments, ok=(0, 1))


def _real_folders(tree: Path, outer_first: Iterable[str]) -> set[str]:
    """Those that are still folders, opened up in case the agent closed them."""
    real: set[str] = set()
    for name in ("", *outer_first):
        folder = tree / name
        reachable = not name or posixpath.dirname(name) in real
        if reachable and not folder.is_symlink() and folder.is_dir():
            folder.chmod(stat.S_IRWXU)
            real.add(name)
    return real


def _files_at(tree: Path, entry: str) -> Iterator[str]:
    """git lists a repository inside the tree as a folder."""
    if not entry.endswith("/"):
        yield entry
        return
    for parent, folders, names in os.walk(tree / entry):
        folders[:] = [name for name in folders if name != ".git"]
        yield from (
            Path(parent, name).relative_to(tree).as_posix() for name in names if name != ".git"
        )


def _size(path: Path) -> int | None:
    try:
        return path.lstat().st_size
    except FileNotFoundError:
        return None
