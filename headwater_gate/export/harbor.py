"""Harbor task folders. Each carries a copy of this package, whose verifier gives the reward."""

import json
import platform
import re
import shutil
from collections.abc import Sequence
from importlib.metadata import requires, version
from pathlib import Path

from packaging.requirements import Requirement

import headwater_gate
from headwater_gate.base.errors import BadInput, CannotJudge
from headwater_gate.base.files import scratch_folder, subfolder
from headwater_gate.base.git import EXECUTABLE, Repo
from headwater_gate.environments.commit_files import CommitFiles
from headwater_gate.environments.detect import complete, group_tests, toolchain_for
from headwater_gate.environments.submodules_and_lfs import external_files
from headwater_gate.environments.toolchains import go, node, python, rust
from headwater_gate.environments.toolchains.interface import INSTALL_SECONDS, ask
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
    read_entries,
    split_change,
    stripped_at,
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
_SETTINGS = """\
schema_version = "1.4"
artifacts = [{{ source = "/app", exclude = {bulky} }}]

[metadata]
base_commit = "{base}"
probe_version = {version}

[agent]
timeout_sec = {agent}

[verifier]
environment_mode = "separate"
timeout_sec = {verifier}

[environment]
build_timeout_sec = {build}
"""


def write_harbor(repo: Repo, gate: GateConfig, probes: Sequence[Probe], output: Path) -> None:
    for path in (output / probe.id if output.is_dir() else output for probe in probes):
        if path.exists():
            raise BadInput("output-exists: this is in the way", "remove it first", file=path)
    corpus = read_instruction_files(working_source(repo), gate.corpus)
    output.mkdir(parents=True, exist_ok=True)
    # Nothing appears under a task's name until all of them are whole.
    with scratch_folder() as scratch, subfolder(output) as staging:
        for probe in probes:
            with subfolder(scratch) as folder:
                _write_task(repo, gate, probe, corpus, Commits(folder), staging / probe.id)
        for probe in probes:
            (staging / probe.id).rename(output / probe.id)


def _write_task(
    repo: Repo,
    gate: GateConfig,
    probe: Probe,
    corpus: InstructionFiles,
    commits: Commits,
    folder: Path,
) -> None:
    fixed = CommitFiles(repo, repo.require_commit(str(probe.reference)))
    settings = complete(gate.tests_with(probe.tests), fixed, probe.hidden)
    if not settings:
        raise CannotJudge(
            f"no-runner: no test runner that we know runs the tests of {probe.id}",
            "set `tests.runner` in probes/gate.yml",
        )
    parts = group_tests(settings, fixed, probe.hidden)
    if len({toolchain_for(fixed, part) for part in (settings, *parts)}) > 1:
        raise CannotJudge(
            f"not-exportable: {probe.id} has tests in two languages, and a task's image has one",
            "name the other probes to export",
        )
    pins, patch = _rebuild_commits(repo, gate, probe, corpus, commits)
    image, interpreter = _image(fixed, settings)
    # The agent's tree travels to the verifier, where a tracked file left behind would seem deleted.
    tracked = {part for path in fixed.entries for part in path.split("/")}
    harbor_settings = _SETTINGS.format(
        bulky=json.dumps([name for name in _BULKY if name.removeprefix("./") not in tracked]),
        base=repo.require_commit(str(probe.base)),
        version=probe.version,
        agent=AgentSettings.model_fields["timeout"].default,
        # A build and a run, three times for the agent's change and as often for the reference,
        # and as much again for the wider run.
        verifier=(24 + 2 * len(gate.checks)) * settings.timeout,
        build=2 * INSTALL_SECONDS,
    )
    dockerfile = _DOCKERFILE.format(image=image, python=interpreter)
    files = {
        "instruction.md": File(f"{probe.prompts[0]}\n".encode()),
        "task.toml": File(harbor_settings.encode()),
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
        "probe": probe.model_copy(update={**pins, "tests": settings}).as_json(),
    }
    package, skipped = Path(headwater_gate.__file__).parent, shutil.ignore_patterns("__pycache__")
    for target in (folder / "environment/task", folder / "tests"):
        (target / TASK).write_bytes(json.dumps(task, indent=2).encode())
        commits.repo.run("bundle", "create", str(target.absolute() / BUNDLE), "--all")
        shutil.copytree(package, target / package.name, ignore=skipped)


def _rebuild_commits(
    repo: Repo, gate: GateConfig, probe: Probe, corpus: InstructionFiles, commits: Commits
) -> tuple[dict[str, str], str]:
    """Make the two commits anew, with nothing before or after; give their hashes and the fix."""
    fix, tests = split_change(repo, probe, gate.corpus)
    base, reference = (repo.require_commit(str(c)) for c in (probe.base, probe.reference))
    left_out = stripped_at(repo, gate.corpus, base, reference)
    external, external_after = (
        external_files(CommitFiles(repo, commit)).files for commit in (base, reference)
    )
    tree = {
        p: f
        for p, f in (read_entries(repo, repo.entries(base)) | external).items()
        if not left_out(p)
    }
    arm_files = ArmFiles(corpus).over(commit_source(repo, base), tree)
    # Dependencies go by the dates, and a build may take its version from the latest tag.
    start = commits.commit("start", {**tree, **arm_files}, "", repo.committed_at(base))
    commits.repo.run("tag", CommitFiles(repo, base).tag, start)
    whole = {**fix, **tests, **external_after}
    end = commits.commit("reference", whole, start, repo.committed_at(reference))
    solved = commits.commit("fix", {path: whole[path] for path in fix}, start)
    return {"base": start, "reference": end}, commits.patch(start, solved)


def _image(project: CommitFiles, settings: TestSettings) -> tuple[str, str]:
    """The official image of the toolchain that this machine uses, and a Python in it for us."""
    toolchain = toolchain_for(project, settings)
    name, release = "python", platform.python_version()
    if toolchain is python:
        release = interpreter_for(project, settings.directory or ".").version
    elif toolchain in _IMAGES:
        name, *question = _IMAGES[toolchain]
        release = ask(*question)
    major, minor = re.findall(r"(\d+)\.(\d+)", release)[0]
    recent = name == "python" and int(minor) >= 11
    return f"{name}:{major}.{minor}", "python3" if recent else "/usr/bin/python3"


def _requirements() -> str:
    needed = (Requirement(line) for line in requires("headwater-gate") or ())
    return "".join(f"{each.name}=={version(each.name)}\n" for each in needed if not each.marker)
