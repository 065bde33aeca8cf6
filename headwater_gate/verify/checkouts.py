"""Fresh copies of a probe's starting tree, each with a change applied and ready to run in."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from headwater_gate.base.errors import CannotJudge
from headwater_gate.base.files import is_full, subfolder
from headwater_gate.base.git import Repo
from headwater_gate.environments.environment import Environment
from headwater_gate.environments.toolchains.interface import BuildFailed
from headwater_gate.models.config import Command, argv
from headwater_gate.sandbox.job import Job, JobResources
from headwater_gate.sandbox.process import Exit, execute
from headwater_gate.sandbox.programs import mounts_for_program
from headwater_gate.verify.exclusive import shared_run
from headwater_gate.workspace.starting_repo import StartingRepo
from headwater_gate.workspace.trees import Change, File, copy_tree, stripped_at, write_files

_SPECIAL_IN_PATTERN = re.compile(rb"[\\*?\[ ]")


@dataclass(frozen=True)
class Checkouts:
    environment: Environment
    start: Path
    """The starting commit's files, as `export_start` writes them."""

    @contextmanager
    def tree(
        self, *changes: Change, git: bool = False
    ) -> Iterator[tuple[Path, Path, JobResources]]:
        """A tree with the changes applied in order, a home, and what a job in them needs.

        With `git` it is a repository: HEAD is the starting tree, and the changes are uncommitted.
        Raises `BuildFailed` if the changes keep the project from compiling.
        """
        context = self.environment.context
        with subfolder(context.scratch) as folder:
            tree, home = folder / "tree", folder / "home"
            home.mkdir()
            copy_tree(self.start, tree)
            provision = (
                self._attach_in_repository(tree, home)
                if git
                else self.environment.attach(tree, home)
            )
            changed: dict[str, File | None] = {}
            for change in changes:
                write_files(change, tree)
                changed |= change
            if git:
                _announce(tree, [path for path, file in changed.items() if file])
            job = Job((), tree, home, context.settings.timeout, provision=provision)
            try:
                self.environment.adapt(job, changed)
                yield tree, home, provision
            finally:
                if is_full(folder):
                    raise CannotJudge(
                        f"disk-full: no space is left in {context.scratch}", "free some"
                    )

    def run(self, command: Command, change: Change) -> Exit:
        """Run a command on the tree as the agent left it: with its own tests, and no hidden one."""
        context = self.environment.context
        left_out = stripped_at(
            context.start.repo,
            context.instruction_files,
            context.start.commit,
            context.real_fix.commit,
        )
        kept = {path: file for path, file in change.items() if not left_out(path)}
        try:
            with shared_run(), self.tree(kept, git=True) as (tree, home, provision):
                job = Job(argv(command), tree, home, context.settings.timeout, provision=provision)
                return execute(context.sandbox, job)
        except BuildFailed as failure:
            return failure.done

    def _attach_in_repository(self, tree: Path, home: Path) -> JobResources:
        """What the environment adds to the tree must not look like a part of the change."""
        write_files(self.environment.context.external, tree)
        StartingRepo(tree)
        provision = self.environment.attach(tree, home)
        added = Repo.scratch(tree).run("ls-files", "-zo", "--exclude-standard")
        with (tree / ".git/info/exclude").open("ab") as patterns:
            for path in filter(None, added.split(b"\0")):
                patterns.write(b"/" + _SPECIAL_IN_PATTERN.sub(rb"\\\g<0>", path) + b"\n")
        return provision + (mounts_for_program("git") or JobResources())


def _announce(tree: Path, paths: Sequence[str]) -> None:
    """`git diff` shows a new file only once the index knows of it."""
    if paths:
        add = ("--literal-pathspecs", "add", "--intent-to-add", "--force")
        listed = b"\0".join(map(os.fsencode, paths))
        Repo.scratch(tree).run(*add, "--pathspec-from-file=-", "--pathspec-file-nul", stdin=listed)
