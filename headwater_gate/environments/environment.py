"""What a probe's trials run in: built once, cached, and lent read-only to each job."""

import shutil
from collections.abc import Collection
from pathlib import Path

from headwater_gate.base.git import Repo
from headwater_gate.environments.commit_files import CommitFiles
from headwater_gate.environments.detect import complete, toolchain_for
from headwater_gate.environments.submodules_and_lfs import external_files
from headwater_gate.environments.toolchains.interface import BuildContext
from headwater_gate.models.config import GateConfig, TestSettings, argv
from headwater_gate.models.probe import ProbeSettings
from headwater_gate.models.record import digest
from headwater_gate.sandbox.job import Job, JobResources, Sandbox
from headwater_gate.sandbox.programs import mounts_for_program
from headwater_gate.shell.started import commands_in
from headwater_gate.workspace.trees import stripped_at, write_files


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
        """Ready a fresh start tree and an empty home for one job."""
        write_files(self.context.external, tree)
        return self._prepared.attach(tree, home) + self.context.programs

    def adapt(self, job: Job, changed: Collection[str]) -> None:
        """Fit an attached job to the paths that have changed in its tree since."""
        if self._prepared.adapt:
            self._prepared.adapt(job, changed)

    def close(self) -> None:
        self.context.held.close()


def environment_for(
    repo: Repo, gate: GateConfig, probe: ProbeSettings, sandbox: Sandbox, scratch: Path
) -> Environment | None:
    """For a probe of any form; None where its start tree holds no project that we know."""
    start = CommitFiles(repo, repo.require_commit(probe.base or "HEAD"))
    fixed = CommitFiles(repo, repo.require_commit(probe.reference)) if probe.reference else start
    settings = complete(gate.tests_with(probe.tests), fixed, probe.hidden)
    if not settings:
        return None
    left_out = stripped_at(repo, gate.corpus, start.commit)
    external = {
        path: file for path, file in external_files(start).files.items() if not left_out(path)
    }
    programs = _programs(gate, settings)
    return Environment(
        BuildContext(start, fixed, settings, gate.corpus, external, programs, sandbox, scratch)
    )


def _programs(gate: GateConfig, settings: TestSettings) -> JobResources:
    """The programs that the user's commands start, where they lie outside the system's folders."""
    commands = [settings.setup, settings.build, settings.command]
    commands += [check.command for check in gate.checks.values()]
    provision = JobResources()
    started = (each for command in commands if command for each in commands_in(argv(command)))
    for name in dict.fromkeys(command[0] for command in started):
        found = shutil.which(name) if Path(name).is_absolute() or "/" not in name else None
        if found and Path(found).parent.name != "shims":
            provision += mounts_for_program(name) or JobResources()
    return provision
