"""Fresh copies of a probe's starting commit, each with a change applied and ready to run in."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from headwater_gate.base.files import is_full, subfolder
from headwater_gate.base.git import Repo
from headwater_gate.environments.environment import Environment, mounts_for_commands
from headwater_gate.environments.errors import CannotTest
from headwater_gate.environments.toolchains.interface import BuildFailed
from headwater_gate.models.config import Command, argv
from headwater_gate.sandbox.job import Job, JobResources
from headwater_gate.sandbox.process import Exit, execute
from headwater_gate.sandbox.programs import mounts_for_program
from headwater_gate.verify.exclusive import shared_run
from headwater_gate.workspace.starting_repo import StartingRepo
from headwater_gate.workspace.trees import (
    Change,
    File,
    copy_tree,
    excluded_paths_check,
    write_files,
)

_SPECIAL_IN_PATTERN = re.compile(rb"[\\*?\[ ]")


@dataclass(frozen=True)
class Checkouts:
    environment: Environment
    start: Path
    """The starting commit's files, as `write_starting_commit` writes them."""

    @contextmanager
    def job(self, *changes: Change, git: bool = False) -> Iterator[Job]:
        """A job with no command yet, in a fresh tree that has the changes applied in order.

        With `git` the tree is a repository: HEAD is the starting commit, and the changes are
        uncommitted. Raises `BuildFailed` if the changes keep the project from compiling.
        """
        context = self.environment.context
        with subfolder(context.scratch) as folder:
            tree, home = folder / "tree", folder / "home"
            home.mkdir()
            copy_tree(self.start, tree)
            if git:
                resources = self._attach_in_repository(tree, home)
            else:
                resources = self.environment.attach(tree, home)
            changed: dict[str, File | None] = {}
            for change in changes:
                write_files(change, tree)
                changed |= change
            if git:
                _add_to_index(tree, [path for path, file in changed.items() if file])
            job = Job((), tree, home, context.settings.timeout, resources=resources)
            try:
                self.environment.adapt(job, changed)
                yield job
            finally:
                if is_full(folder):
                    raise CannotTest(
                        "disk-full",
                        f"no space is left in {context.scratch}",
                        "free some space there, then try again",
                    )

    def run(self, command: Command, change: Change) -> Exit:
        """Run a command on the tree as the agent left it: with its own tests, and no hidden one."""
        context = self.environment.context
        commits = (context.start.commit, context.real_fix.commit)
        is_excluded = excluded_paths_check(context.start.repo, context.instruction_files, *commits)
        kept = {path: file for path, file in change.items() if not is_excluded(path)}
        try:
            with shared_run(), self.job(kept, git=True) as job:
                resources = job.resources + mounts_for_commands([command])
                job = replace(job, argv=argv(command), resources=resources)
                return execute(context.sandbox, job)
        except BuildFailed as failure:
            return failure.done

    def _attach_in_repository(self, tree: Path, home: Path) -> JobResources:
        """Make the tree a repository, and attach the environment to it.

        Git is told to ignore what the environment adds, or that would look like part of the change.
        """
        write_files(self.environment.context.external, tree)
        StartingRepo(tree)
        resources = self.environment.attach(tree, home)
        added = Repo.scratch(tree).run("ls-files", "-zo", "--exclude-standard")
        with (tree / ".git/info/exclude").open("ab") as patterns:
            for path in filter(None, added.split(b"\0")):
                patterns.write(b"/" + _SPECIAL_IN_PATTERN.sub(rb"\\\g<0>", path) + b"\n")
        return resources + (mounts_for_program("git") or JobResources())


def _add_to_index(tree: Path, paths: Sequence[str]) -> None:
    """Tell the index of these paths, since `git diff` leaves out new files until then."""
    if paths:
        add = ("--literal-pathspecs", "add", "--intent-to-add", "--force")
        listed = b"\0".join(map(os.fsencode, paths))
        Repo.scratch(tree).run(*add, "--pathspec-from-file=-", "--pathspec-file-nul", stdin=listed)
