"""A probe's installed dependencies: built once, cached, and mounted read-only in each job."""

import shutil
from collections.abc import Collection
from pathlib import Path

from headwater_gate.base.git import Repo
from headwater_gate.environments.commit_files import CommitFiles
from headwater_gate.environments.detect import complete, toolchain_for
from headwater_gate.environments.submodules_and_lfs import external_files
from headwater_gate.environments.toolchains.context import BuildContext
from headwater_gate.models.config import GateConfig, TestSettings, argv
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
    start = CommitFiles(repo, repo.require_commit(probe.base or "HEAD"))
    real_fix = CommitFiles(repo, repo.require_commit(probe.reference)) if probe.reference else start
    settings = complete(gate.tests_with(probe.tests), real_fix, probe.hidden)
    if not settings:
        return None
    is_excluded = excluded_paths_check(repo, gate.corpus, start.commit)
    external = {
        path: file for path, file in external_files(start).files.items() if not is_excluded(path)
    }
    programs = _mounts_for_commands(gate, settings)
    return Environment(
        BuildContext(start, real_fix, settings, gate.corpus, external, programs, sandbox, scratch)
    )


def _mounts_for_commands(gate: GateConfig, settings: TestSettings) -> JobResources:
    """Mounts for the programs that the user's commands start, outside the system's folders."""
    commands = [settings.setup, settings.build, settings.command]
    commands += [check.command for check in gate.checks.values()]
    resources = JobResources()
    names = []
    for command in filter(None, commands):
        names += [words[0] for words in commands_in(argv(command))]
    for name in dict.fromkeys(names):
        # A relative path names a file of the project.
        if "/" in name and not Path(name).is_absolute():
            continue
        found = shutil.which(name)
        if found and Path(found).parent.name != "shims":
            resources += mounts_for_program(name) or JobResources()
    return resources
