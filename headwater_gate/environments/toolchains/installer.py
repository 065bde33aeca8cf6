"""Run installers in a throwaway checkout, and put what they leave in its place."""

import os
import shutil
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from headwater_gate.environments.commit_files import CommitFiles
from headwater_gate.environments.errors import InstallFailed
from headwater_gate.sandbox.job import Job, JobResources, Sandbox
from headwater_gate.sandbox.process import Exit, execute
from headwater_gate.workspace.trees import read_file, write_files

INSTALL_SECONDS = 1800


@dataclass(frozen=True)
class InstallDir:
    """A throwaway checkout in which installers run: in the sandbox, online, without keys."""

    sandbox: Sandbox
    tree: Path
    home: Path
    directory: str
    resources: JobResources
    missing_tools: Sequence[str]

    def execute(self, command: str, resources: JobResources) -> Exit:
        """Run one shell command, whether or not it succeeds."""
        resources += self.resources
        argv = ("sh", "-c", command)
        job = Job(
            argv, self.tree, self.home, INSTALL_SECONDS, self.directory, resources, online=True
        )
        return execute(self.sandbox, job)

    def run(self, attempts: Sequence[str], resources: JobResources) -> None:
        """Try the commands in turn until one succeeds. If none does, raise `InstallFailed`."""
        failures = []
        for attempt in attempts:
            done = self.execute(attempt, resources)
            if done.ok:
                return
            failures.append((attempt, done.output))
        raise InstallFailed(failures, self.missing_tools)

    def keep_new_files(self, project: CommitFiles, target: Path) -> None:
        """Copy out what the installer wrote into the tree, such as a version file."""
        target.mkdir()
        for parent, folders, names in os.walk(self.tree):
            links = [name for name in folders if Path(parent, name).is_symlink()]
            folders[:] = [
                f for f in folders if not f.endswith((".git", "__pycache__", ".egg-info"))
            ]
            for file in (Path(parent, name) for name in names + links):
                if (path := file.relative_to(self.tree).as_posix()) not in project.entries:
                    write_files({path: read_file(file)}, target)


def copy_into(source: Path, target: Path) -> None:
    shutil.copytree(source, target, symlinks=True, dirs_exist_ok=True)


def link_all(sources: Iterable[Path], folder: Path) -> None:
    for source in sources:
        (folder / source.name).symlink_to(source)
