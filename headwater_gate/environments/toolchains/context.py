"""What a toolchain is given to build an environment from."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from headwater_gate.base.files import cache_folder, subfolder
from headwater_gate.base.git import Repo
from headwater_gate.base.paths import join
from headwater_gate.environments import cache as shared_folders
from headwater_gate.environments.commit_files import CommitFiles
from headwater_gate.environments.toolchains.commands import as_line, only_installs
from headwater_gate.environments.toolchains.installer import InstallDir
from headwater_gate.environments.toolchains.registries import pass_on_registries
from headwater_gate.models.config import TestSettings
from headwater_gate.models.record import digest
from headwater_gate.sandbox.job import JobResources, Mount, Sandbox
from headwater_gate.workspace.classify_paths import is_test
from headwater_gate.workspace.trees import Change, write_files, write_starting_commit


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
    missing_tools: list[str] = field(default_factory=list)
    """A sentence for each tool that the project pins and that another version stands in for."""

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
        if self.settings.setup and not only_installs(self.settings.setup):
            self.keep_to_these_commits()
        return install_steps

    def keep_to_these_commits(self) -> None:
        """Share the environment with no other commit, as it may hold built project code."""
        self.identity.append([self.start.commit, self.real_fix.commit])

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
            write_starting_commit(project.repo, project.commit, self.instruction_files, tree)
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
                    # The audit is a slow request whose answer nobody would read.
                    "npm_config_audit": "false",
                    "PNPM_HOME": str(downloads / "pnpm"),
                },
            )
            where = directory or self.directory
            resources += self.programs
            yield InstallDir(self.sandbox, tree, home, where, resources, self.missing_tools)


def _copy_release_tag(project: CommitFiles, checkout: Repo) -> None:
    """Give the checkout the project's latest tag, from which builds take their version."""
    tag = project.tag
    checkout.run("init", "-q", "--template=")
    checkout.run("commit", "-q", "--allow-empty", "-m", project.commit)
    checkout.run("tag", "-a", "-m", tag, tag)
