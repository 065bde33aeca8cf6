"""Export probes as Harbor tasks. Each has a copy of this package, which grades the agent."""

import json
import platform
import re
import shutil
from collections.abc import Sequence
from importlib.metadata import requires, version
from pathlib import Path

import tomlkit
from packaging.requirements import Requirement

import headwater_gate
from headwater_gate.base.errors import BadInput, CannotJudge
from headwater_gate.base.files import scratch_folder, subfolder
from headwater_gate.base.git import EXECUTABLE, Repo
from headwater_gate.environments.commit_files import CommitFiles
from headwater_gate.environments.detect import complete, group_tests, toolchain_for
from headwater_gate.environments.submodules_and_lfs import external_files
from headwater_gate.environments.toolchains import go, node, python, rust
from headwater_gate.environments.toolchains.commands import tool_output
from headwater_gate.environments.toolchains.installer import INSTALL_SECONDS
from headwater_gate.environments.toolchains.python_installs import interpreter_for
from headwater_gate.export.commits import Commits
from headwater_gate.export.container import BUNDLE, TASK
from headwater_gate.models.config import AgentSettings, GateConfig, TestSettings
from headwater_gate.models.probe import Probe
from headwater_gate.models.record import PROBES_FORMAT
from headwater_gate.workspace.arms import ArmFiles
from headwater_gate.workspace.instruction_files import (
    InstructionFiles,
    commit_source,
    read_instruction_files,
    working_source,
)
from headwater_gate.workspace.trees import (
    File,
    excluded_paths_check,
    read_checked_out,
    split_change,
    write_files,
)

_IMAGES: dict[object, tuple[str, ...]] = {
    go: ("golang", "go", "version"),
    node: ("node", "node", "--version"),
    rust: ("rust", "rustc", "--version"),
}
_BULKY = ("./.git", "./target", "node_modules")
_DOCKERFILE = """\
FROM {image} AS tools
# Add here whatever else the project needs from the system.
RUN apt-get update && apt-get install -y --no-install-recommends git python3-venv

# Only this stage sees the fix, which may bring dependencies of its own.
FROM tools AS build
COPY task /task
RUN {python} -m venv /gate/venv && /gate/venv/bin/pip install -r /task/requirements.txt
RUN cd /task && /gate/venv/bin/python -E -m headwater_gate.export.container prepare

FROM tools
COPY --from=build /gate /gate
COPY --from=build /app /app
RUN ln -s /gate/env.sh /etc/profile.d/gate.sh
ENV BASH_ENV=/gate/env.sh
WORKDIR /app
"""
_TEST = """\
#!/bin/sh
cd /tests && exec /gate/venv/bin/python -E -m headwater_gate.export.container verify
"""
_SOLVE = """\
#!/bin/sh
cd /app && exec git apply --whitespace=nowarn /solution/fix.patch
"""


def write_harbor(repo: Repo, gate: GateConfig, probes: Sequence[Probe], output: Path) -> None:
    targets = [output / probe.id for probe in probes] if output.is_dir() else [output]
    for path in targets:
        if path.exists():
            raise BadInput(
                "output-exists: this already exists",
                "remove it, or choose another --output",
                code="output-exists",
                file=path,
            )
    instructions = read_instruction_files(working_source(repo), gate.corpus)
    output.mkdir(parents=True, exist_ok=True)
    # Nothing appears under a task's name until all tasks are complete.
    with scratch_folder() as scratch, subfolder(output) as staging:
        for probe in probes:
            with subfolder(scratch) as folder:
                _write_task(repo, gate, probe, instructions, Commits(folder), staging / probe.id)
        for probe in probes:
            (staging / probe.id).rename(output / probe.id)


def _write_task(
    repo: Repo,
    gate: GateConfig,
    probe: Probe,
    instructions: InstructionFiles,
    commits: Commits,
    folder: Path,
) -> None:
    fixed = CommitFiles(repo, repo.require_commit(str(probe.reference)))
    settings = complete(gate.tests_with(probe.tests), fixed, probe.hidden)
    if not settings:
        raise CannotJudge(
            f"no-runner: no supported test runner runs the tests of {probe.id}",
            "set `tests.runner` in probes/gate.yml",
            code="no-runner",
        )
    parts = group_tests(settings, fixed, probe.hidden)
    if len({toolchain_for(fixed, part) for part in (settings, *parts)}) > 1:
        raise CannotJudge(
            f"not-exportable: {probe.id} has tests in two languages, but an image has one",
            "export the other probes by their IDs",
            code="not-exportable",
        )
    new_commits, patch = _rebuild_commits(repo, gate, probe, instructions, commits)
    image, interpreter = _image(fixed, settings)
    dockerfile = _DOCKERFILE.format(image=image, python=interpreter)
    files = {
        "instruction.md": File(f"{probe.prompts[0]}\n".encode()),
        "task.toml": File(_task_toml(gate, probe, fixed, settings).encode()),
        "environment/Dockerfile": File(dockerfile.encode()),
        "environment/task/requirements.txt": File(_requirements().encode()),
        "solution/fix.patch": File(patch.encode()),
        "solution/solve.sh": File(_SOLVE.encode(), EXECUTABLE),
        "tests/test.sh": File(_TEST.encode(), EXECUTABLE),
    }
    folder.mkdir()
    write_files(files, folder)
    task = {
        "format": PROBES_FORMAT,
        "gate": gate.model_dump(include={"format", "version", "corpus", "checks"}),
        "probe": probe.model_copy(update={**new_commits, "tests": settings}).as_json(),
    }
    package, skipped = Path(headwater_gate.__file__).parent, shutil.ignore_patterns("__pycache__")
    for target in (folder / "environment/task", folder / "tests"):
        (target / TASK).write_bytes(json.dumps(task, indent=2).encode())
        commits.repo.run("bundle", "create", str(target.absolute() / BUNDLE), "--all")
        shutil.copytree(package, target / package.name, ignore=skipped)


def _task_toml(gate: GateConfig, probe: Probe, fixed: CommitFiles, settings: TestSettings) -> str:
    # The agent's files are copied to the verifier, where a missing tracked file seems deleted.
    tracked_names: set[str] = set()
    for path in fixed.entries:
        tracked_names.update(path.split("/"))
    not_copied = [name for name in _BULKY if name.removeprefix("./") not in tracked_names]
    # A build and a run, three times for the agent's change and three for the real fix, make 12
    # steps. The wider run takes as many again.
    verifier_steps = 24 + 2 * len(gate.checks)
    task = {
        "schema_version": "1.4",
        "artifacts": [{"source": "/app", "exclude": not_copied}],
        "metadata": {
            "base_commit": fixed.repo.require_commit(str(probe.base)),
            "probe_version": probe.version,
        },
        "agent": {"timeout_sec": AgentSettings.model_fields["timeout"].default},
        "verifier": {
            "environment_mode": "separate",
            "timeout_sec": verifier_steps * settings.timeout,
        },
        "environment": {"build_timeout_sec": 2 * INSTALL_SECONDS},
    }
    return tomlkit.dumps(task)


def _rebuild_commits(
    repo: Repo, gate: GateConfig, probe: Probe, instructions: InstructionFiles, commits: Commits
) -> tuple[dict[str, str], str]:
    """Copy the probe's two commits with no other history. Return their hashes, and the fix."""
    fix, tests = split_change(repo, probe, gate.corpus)
    base, reference = (repo.require_commit(str(c)) for c in (probe.base, probe.reference))
    is_excluded = excluded_paths_check(repo, gate.corpus, base, reference)
    files = read_checked_out(repo, base, repo.entries(base))
    files |= external_files(CommitFiles(repo, base)).files
    tree = {path: file for path, file in files.items() if not is_excluded(path)}
    external_after = external_files(CommitFiles(repo, reference)).files
    arm_files = ArmFiles(instructions).over(commit_source(repo, base), tree)
    # Dependencies are chosen by the commit's date, and a build may read its version from a tag.
    start = commits.commit("start", {**tree, **arm_files}, "", repo.committed_at(base))
    commits.repo.run("tag", CommitFiles(repo, base).tag, start)
    whole = {**fix, **tests, **external_after}
    end = commits.commit("reference", whole, start, repo.committed_at(reference))
    solved = commits.commit("fix", {path: whole[path] for path in fix}, start)
    return {"base": start, "reference": end}, commits.patch(start, solved)


def _image(project: CommitFiles, settings: TestSettings) -> tuple[str, str]:
    """Return the official image for this machine's toolchain, and the Python in it to run us."""
    toolchain = toolchain_for(project, settings)
    name, release = "python", platform.python_version()
    if toolchain is python:
        release = interpreter_for(project, settings.directory or ".").version
    elif toolchain in _IMAGES:
        name, *question = _IMAGES[toolchain]
        release = tool_output(*question)
    major, minor = re.findall(r"(\d+)\.(\d+)", release)[0]
    recent = name == "python" and int(minor) >= 11
    return f"{name}:{major}.{minor}", "python3" if recent else "/usr/bin/python3"


def _requirements() -> str:
    needed = (Requirement(line) for line in requires("headwater-gate") or ())
    return "".join(f"{each.name}=={version(each.name)}\n" for each in needed if not each.marker)
