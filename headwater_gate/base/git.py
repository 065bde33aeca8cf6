"""Read a repository with plain git. Each call is a short-lived child, so threads may share a Repo.

Branches, remotes and commits go through `git_commands` instead.

Paths are `str` as `os.fsdecode` gives them, which keeps bytes that are not UTF-8.
The commit hook imports this module: keep its imports light.
"""

import os
import subprocess
from collections.abc import Iterable, Mapping
from functools import lru_cache
from itertools import chain
from pathlib import Path
from typing import NamedTuple, Self

from headwater_gate.base.debug_log import debug
from headwater_gate.base.errors import BadInput, CannotJudge

PROBES_DIR = "probes"
REGULAR, EXECUTABLE, SYMLINK, SUBMODULE = "100644", "100755", "120000", "160000"

# Settings that would otherwise make git's output differ between users.
_FIXED_SETTINGS = (
    "color.ui=false",
    "core.fsmonitor=false",
    "core.quotePath=false",
    "diff.mnemonicPrefix=false",
    "diff.noprefix=false",
    "diff.relative=false",
    "diff.renames=false",
    "gc.auto=0",
    "i18n.logOutputEncoding=UTF-8",
    "log.showSignature=false",
    "maintenance.auto=false",
)
FIXED_OPTIONS = tuple(chain.from_iterable(("-c", setting) for setting in _FIXED_SETTINGS))
_SCRATCH_VARIABLES = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_ATTR_NOSYSTEM": "1",
    "HOME": os.devnull,
    "XDG_CONFIG_HOME": os.devnull,
    "GIT_AUTHOR_NAME": "headwater-gate",
    "GIT_AUTHOR_EMAIL": "headwater-gate@invalid",
    "GIT_AUTHOR_DATE": "2020-01-01T00:00:00Z",
    "GIT_COMMITTER_NAME": "headwater-gate",
    "GIT_COMMITTER_EMAIL": "headwater-gate@invalid",
    "GIT_COMMITTER_DATE": "2020-01-01T00:00:00Z",
}


class GitError(CannotJudge):
    pass


class Entry(NamedTuple):
    mode: str
    oid: str


def nul_fields(output: bytes) -> list[str]:
    """The fields of git's `-z` output."""
    return [field for field in os.fsdecode(output).split("\0") if field]


def in_probes_dir(path: str) -> bool:
    return path.startswith(f"{PROBES_DIR}/")


class Repo:
    def __init__(self, root: Path, env: Mapping[str, str]) -> None:
        self.root = root
        self.env = {**env, "LC_ALL": "C", "GIT_TERMINAL_PROMPT": "0", "GIT_OPTIONAL_LOCKS": "0"}
        # A name may move, but a full hash that was found once stays what it is.
        self._found_commits: set[str] = set()

    @classmethod
    def find(cls, folder: Path | None = None) -> Self:
        """Open the user's repository. A hook's variables are kept: they name the index in use."""
        folder = folder or Path.cwd()
        try:
            top = cls(folder, os.environ).run("rev-parse", "--show-toplevel")
        except GitError as error:
            raise BadInput(error.cause, "run this inside a git checkout", file=folder) from None
        return cls(Path(os.fsdecode(top.rstrip(b"\r\n"))), os.environ)

    @classmethod
    def scratch(cls, root: Path) -> Self:
        """Open a repository of ours, with no hook variables or user settings and a fixed author."""
        env = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
        return cls(root, env | _SCRATCH_VARIABLES)

    def run(
        self,
        *args: str,
        stdin: bytes = b"",
        ok: tuple[int, ...] = (0,),
        env: Mapping[str, str] | None = None,
    ) -> bytes:
        """Run git and return its output. An exit code that is not in `ok` raises GitError."""
        try:
            done = subprocess.run(
                ["git", *FIXED_OPTIONS, *args],
                cwd=self.root,
                env={**self.env, **(env or {})},
                input=stdin,
                capture_output=True,
            )
        except FileNotFoundError as error:
            raise GitError(f"cannot start git: {error}", "install git") from None
        debug(f"git {' '.join(args)} in {self.root}: exit {done.returncode}")
        if done.returncode not in ok:
            raise GitError(f"git {args[0]}: {done.stderr.decode(errors='replace').strip()}")
        return done.stdout

    def text(self, *args: str, stdin: bytes = b"", ok: tuple[int, ...] = (0,)) -> str:
        return self.run(*args, stdin=stdin, ok=ok).decode(errors="replace").strip()

    def commit(self, ref: str) -> str | None:
        """The full hash of a commit, or None where this clone lacks it."""
        if ref in self._found_commits:
            return ref
        args = ("rev-parse", "--verify", "--quiet", "--end-of-options", f"{ref}^{{commit}}")
        commit = self.text(*args, ok=(0, 1, 128))
        if not commit:
            return None
        self._found_commits.add(commit)
        return commit

    def require_commit(self, ref: str) -> str:
        if commit := self.commit(ref):
            return commit
        raise CannotJudge(
            f"this clone has no commit {ref}",
            "check the name, and fetch it: `git fetch --unshallow`, or `fetch-depth: 0` in Actions",
        )

    def is_shallow(self) -> bool:
        return self.text("rev-parse", "--is-shallow-repository") == "true"

    def committed_at(self, commit: str) -> int:
        return int(self.text("show", "-s", "--format=%ct", commit, "--"))

    def shared_folder(self) -> Path:
        """The .git that holds the objects, also from a linked worktree."""
        return self.root / self.text("rev-parse", "--git-common-dir")

    def entries(self, commit: str, *paths: str) -> dict[str, Entry]:
        """Every file of a commit, or those at or below the given literal paths."""
        args = ("ls-tree", "-rz", "--full-tree", commit, "--", *paths)
        listing = _run_once(self, args) if commit in self._found_commits else self.run(*args)
        found = {}
        for record in nul_fields(listing):
            head, _, path = record.partition("\t")
            mode, _, oid = head.split()
            found[path] = Entry(mode, oid)
        return found

    def sizes(self, oids: Iterable[str]) -> dict[str, int]:
        """The size of each object that this clone has, without loading any."""
        wanted = "\n".join(oids).encode()
        if not wanted:
            return {}
        output = self.text("cat-file", "--batch-check=%(objectname) %(objectsize)", stdin=wanted)
        sizes = {}
        for line in output.splitlines():
            oid, size = line.split()
            if size.isdigit():  # Otherwise it is the word "missing".
                sizes[oid] = int(size)
        return sizes

    def blobs(self, oids: Iterable[str]) -> dict[str, bytes]:
        """The content of many objects, through one child."""
        wanted = list(dict.fromkeys(oids))
        if not wanted:
            return {}
        output = self.run("cat-file", "--batch", stdin="\n".join(wanted).encode() + b"\n")
        found, at = {}, 0
        for oid in wanted:
            start = output.index(b"\n", at) + 1
            size = output[at:start].split()[-1]
            if not size.isdigit():
                raise GitError(f"this clone lacks the object {oid}", "run `git fetch --refetch`")
            found[oid] = output[start : start + int(size)]
            at = start + int(size) + 1
        return found

    def working_paths(self) -> list[str]:
        """Files in the working tree that git tracks or would offer to track."""
        listed = nul_fields(self.run("ls-files", "-z", "-co", "--exclude-standard"))
        paths = []
        for path in dict.fromkeys(listed):
            file = self.root / path
            if file.is_symlink() or file.is_file():
                paths.append(path)
        return paths


@lru_cache(maxsize=16)
def _run_once(repo: Repo, args: tuple[str, ...]) -> bytes:
    """Run a git command whose output can never change, or give its output from the last time."""
    return repo.run(*args)
