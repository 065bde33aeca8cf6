"""A probe's installed dependencies: built once, cached, and mounted read-only in each job."""

import shutil
from collections.abc import Collection, Iterable
from pathlib import Path

from headwater_gate.base.git import Repo
from headwater_gate.environments.commit_files import CommitFiles
from headwater_gate.environments.detect import complete, toolchain_for
from headwater_gate.environments.submodules_and_lfs import external_files
from headwater_gate.environments.toolchains.context import BuildContext
from headwater_gate.models.config import Command, GateConfig, TestSettings, argv
from headwater_gate.models.probe import ProbeSettings
from headwater_gate.models.record import digest
from headwater_gate.sandbox.job import Job, JobResources, Sandbox
from headwater_gate.sandbox.programs import mounts_for_program
from headwater_gate.shell.started import commands_in
from headwater_gate.workspace.trees import excluded_paths_check, write_files


class Environment:
    def __init__(self, context: BuildContext) -> None:
        self.context = context
        try:
            self._prepared = toolchain_for(context.start, context.settings).prepare(context)
        except BaseException:
            self.close()
            raise
        self.digest = digest(context.identity)

    def attach(self, tree: Path, home: Path) -> JobResources:
        """Set up a fresh tree and an empty home for one job, and return what it must mount."""
        write_files(self.context.external, tree)
        return self._prepared.attach(tree, home) + self.context.programs

    def adapt(self, job: Job, changed: Collection[str]) -> None:
        """Update a job's environment for the paths that changed after `attach`."""
        if self._prepared.adapt:
            self._prepared.adapt(job, changed)

    def close(self) -> None:
        self.context.held.close()


def environment_for(
    repo: Repo, gate: GateConfig, probe: ProbeSettings, sandbox: Sandbox, scratch: Path
) -> Environment | None:
    """Build the environment for a probe of any type. None if no known runner fits its project."""
    start, real_fix = _commits_of(repo, probe)
    settings = complete(gate.tests_with(probe.tests), real_fix, probe.hidden)
    return _build(gate, start, real_fix, settings, sandbox, scratch) if settings else None


def plain_environment(
    repo: Repo, gate: GateConfig, probe: ProbeSettings, sandbox: Sandbox, scratch: Path
) -> Environment:
    """Build an environment for a project with no known runner: the system, and `tests.setup`."""
    settings = gate.tests_with(probe.tests).model_copy(update={"runner": "junit"})
    return _build(gate, *_commits_of(repo, probe), settings, sandbox, scratch)


def _commits_of(repo: Repo, probe: ProbeSettings) -> tuple[CommitFiles, CommitFiles]:
    start = CommitFiles(repo, repo.require_commit(probe.base or "HEAD"))
    real_fix = CommitFiles(repo, repo.require_commit(probe.reference)) if probe.reference else start
    return start, real_fix


def _build(
    gate: GateConfig,
    start: CommitFiles,
    real_fix: CommitFiles,
    settings: TestSettings,
    sandbox: Sandbox,
    scratch: Path,
) -> Environment:
    is_excluded = excluded_paths_check(start.repo, gate.corpus, start.commit)
    external = {
        path: file for path, file in external_files(start).files.items() if not is_excluded(path)
    }
    commands = [settings.setup, settings.build, settings.command]
    commands += [check.command for check in gate.checks.values()]
    programs = mounts_for_commands(filter(None, commands))
    return Environment(
        BuildContext(start, real_fix, settings, gate.corpus, external, programs, sandbox, scratch)
    )


def mounts_for_commands(commands: Iterable[Command]) -> JobResources:
    """Mounts for the programs that the user's commands start, outside the system's folders."""
    resources = JobResources()
    names = []
    for command in commands:
        names += [words[0] for words in commands_in(argv(command))]
    for name in dict.fromkeys(names):
        # A relative path names a file of the project.
        if "/" in name and not Path(name).is_absolute():
            continue
        found = shutil.which(name)
        if found and Path(found).parent.name != "shims":
            resources += mounts_for_program(name) or JobResources()
    return resources
