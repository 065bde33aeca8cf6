"""What a toolchain offers, and what it is given to work with."""

import os
import shutil
import subprocess
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from shlex import join as shell_line
from typing import NamedTuple, Protocol

from headwater_gate.base.files import cache_folder, subfolder
from headwater_gate.base.git import Repo
from headwater_gate.base.paths import join
from headwater_gate.base.text import printable
from headwater_gate.environments import cache as shared_folders
from headwater_gate.environments.commit_files import CommitFiles
from headwater_gate.environments.errors import CannotTest
from headwater_gate.environments.toolchains.registries import pass_on_registries
from headwater_gate.models.config import Command, TestSettings
from headwater_gate.models.record import digest
from headwater_gate.sandbox.job import Job, JobResources, Mount, Sandbox
from headwater_gate.sandbox.process import Exit, execute
from headwater_gate.workspace.classify_paths import is_test
from headwater_gate.workspace.trees import Change, export_start, read_file, write_files

INSTALL_SECONDS = 1800
_LINES_SHOWN = 15

Attach = Callable[[Path, Path], JobResources]
"""Sets up a tree and a home for one job, and returns what the job must mount."""


class BuildFailed(Exception):
    """The project does not compile with a change applied. That is the change's own failure."""

    def __init__(self, done: Exit) -> None:
        super().__init__(done.output)
        self.done = done


class Prepared(NamedTuple):
    """Installed dependencies, ready to be used by jobs."""

    attach: Attach
    adapt: Callable[[Job, Collection[str]], None] | None = None
    """Updates a job for the paths that changed after `attach`. May raise `BuildFailed`."""


class Toolchain(Protocol):
    def installs(self, project: CommitFiles, directory: str) -> list[str]:
        """Shell commands that install the dependencies; each is tried if the one before fails."""

    def prepare(self, context: "BuildContext") -> Prepared:
        """Install whatever is not cached yet."""


@dataclass(frozen=True)
class InstallDir:
    """A throwaway checkout in which installers run: in the sandbox, online, without keys."""

    sandbox: Sandbox
    tree: Path
    home: Path
    directory: str
    resources: JobResources

    def execute(self, command: str, resources: JobResources) -> Exit:
        """Run one shell command, whether or not it succeeds."""
        resources += self.resources
        argv = ("sh", "-c", command)
        job = Job(
            argv, self.tree, self.home, INSTALL_SECONDS, self.directory, resources, online=True
        )
        return execute(self.sandbox, job)

    def run(self, attempts: Sequence[str], resources: JobResources) -> None:
        """Try the commands in turn until one succeeds. If none does, report the first failure."""
        outputs = []
        for attempt in attempts:
            done = self.execute(attempt, resources)
            if done.ok:
                return
            outputs.append(done.output)
        last_lines = "\n".join(outputs[0].strip().splitlines()[-_LINES_SHOWN:])
        raise CannotTest(
            "setup-failed",
            printable(f"the install step `{attempts[0]}` failed:\n{last_lines}"),
            "check the network, or give the install step as `tests.setup` in probes/gate.yml",
        )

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


@dataclass(frozen=True)
class BuildContext:
    """What an environment is built from: a probe's two commits, and its settings."""

    start: CommitFiles
    real_fix: CommitFiles
    settings: TestSettings
    instruction_files: tuple[str, ...]
    external: Change
    """Submodules and LFS files of the starting commit."""
    programs: JobResources
    """Mounts for the programs that the user's own commands start."""
    sandbox: Sandbox
    scratch: Path
    held: ExitStack = field(default_factory=ExitStack)
    """Locks on the cached folders in use, which keep them from being evicted."""
    identity: list[object] = field(default_factory=list)
    """What the environment's digest is made of: nothing that is particular to this machine."""

    @property
    def directory(self) -> str:
        return self.settings.directory or "."

    @property
    def own_setup(self) -> list[str]:
        return [as_line(self.settings.setup)] if self.settings.setup else []

    def install_steps(
        self, installs: Callable[[CommitFiles, str], list[str]], manifests: Sequence[str], root: str
    ) -> list[tuple[CommitFiles, list[str]]]:
        """The starting commit's install step, then the real fix's if its manifests differ."""
        install_steps: list[tuple[CommitFiles, list[str]]] = []
        seen = None
        test = is_test(self.settings)
        for project in (self.start, self.real_fix):
            attempts = self.own_setup or installs(project, self.directory)
            named = [join(self.directory, word) for word in attempts[0].split()]
            paths = [path for path in project.matching(manifests, root) if not test(path)] + named
            files = {path: project.entries[path].oid for path in paths if project.has(path)}
            if files != seen:
                install_steps.append((project, attempts))
                self.identity.append([self.directory, files, attempts])
            seen = files
        return install_steps

    def cached(self, local: object, build: Callable[[Path], None]) -> Path:
        """A cached folder. Its key is `identity` so far, and `local` for this machine's part."""
        name = digest([self.identity, local, self.sandbox.isolates, str(cache_folder())])
        return shared_folders.get_or_build(name, build, self.held)

    @contextmanager
    def install_dir(
        self, project: CommitFiles, target: Path, directory: str = ""
    ) -> Iterator[InstallDir]:
        """A checkout to install from, with `target` writable."""
        with subfolder(self.scratch) as folder, ExitStack() as held:
            tree, home = folder / "tree", folder / "home"
            home.mkdir()
            export_start(project.repo, project.commit, self.instruction_files, tree)
            write_files(self.external, tree)
            (tree / self.directory).mkdir(parents=True, exist_ok=True)
            _copy_release_tag(project, Repo.scratch(tree))
            # Only installers see the downloads, which may hold any release of the project.
            downloads = shared_folders.hold("downloads", held)
            resources = JobResources(
                (Mount(downloads, writable=True), Mount(target, writable=True)),
                env={
                    **pass_on_registries(home),
                    "CI": "true",
                    "UV_CACHE_DIR": str(downloads / "uv"),
                    "npm_config_cache": str(downloads / "npm"),
                    "PNPM_HOME": str(downloads / "pnpm"),
                },
            )
            where = directory or self.directory
            yield InstallDir(self.sandbox, tree, home, where, resources + self.programs)


def _copy_release_tag(project: CommitFiles, checkout: Repo) -> None:
    """Give the checkout the project's latest tag, from which builds take their version."""
    tag = project.tag
    checkout.run("init", "-q", "--template=")
    checkout.run("commit", "-q", "--allow-empty", "-m", project.commit)
    checkout.run("tag", "-a", "-m", tag, tag)


def as_line(command: Command) -> str:
    return command if isinstance(command, str) else shell_line(command)


def copy_into(source: Path, target: Path) -> None:
    shutil.copytree(source, target, symlinks=True, dirs_exist_ok=True)


def link_all(sources: Iterable[Path], folder: Path) -> None:
    for source in sources:
        (folder / source.name).symlink_to(source)


@cache
def ask(*argv: str) -> str:
    """Run a tool and return its output. It runs outside the sandbox, where shims work."""
    try:
        done = subprocess.run(argv, cwd=Path.home().anchor, capture_output=True, check=True)
    except (OSError, subprocess.CalledProcessError):
        raise CannotTest(
            "toolchain-missing",
            f"the tests need `{argv[0]}`, but `{shell_line(argv)}` failed",
            f"install {argv[0]} and put it on PATH",
        ) from None
    return os.fsdecode(done.stdout).strip()
