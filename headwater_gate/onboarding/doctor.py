"""Everything that a run needs from this clone and this machine, checked one thing at a time."""

import os
import re
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple

from headwater_gate.agents.registry import cli_of, cloud_advice, install_advice, secrets_of
from headwater_gate.audit.checkout import Checkout
from headwater_gate.audit.discovery import discover, uncovered
from headwater_gate.base.errors import GateError
from headwater_gate.base.files import scratch_folder
from headwater_gate.base.git import Repo
from headwater_gate.base.text import pluralize
from headwater_gate.environments.detect import describe_setup
from headwater_gate.environments.environment import environment_for
from headwater_gate.environments.errors import INSTALL_MISSING_TOOLS
from headwater_gate.gateway.clouds import open_cloud
from headwater_gate.github.client import connect
from headwater_gate.grade.verdicts import abbreviate
from headwater_gate.guard.changes import git_path
from headwater_gate.mine.preview import preview_mining
from headwater_gate.models.config import AgentSettings, GateConfig
from headwater_gate.models.probe import Patched, ProbeSettings
from headwater_gate.probe_files.check_rules import check_rules
from headwater_gate.probe_files.load import ProbeSet, load_gate, load_shelf
from headwater_gate.run.agent import ask_version, command_of, require_program, resources_for_agent
from headwater_gate.sandbox.job import Sandbox
from headwater_gate.sandbox.registry import open_sandbox
from headwater_gate.workspace.instruction_files import read_instruction_files, working_source

# Text that gives away a hook manager's script, and the file in which that manager lists its hooks.
_HOOK_FRAMEWORKS = {
    b"hook-impl": ".pre-commit-config.yaml",
    b"lefthook": "lefthook.yml",
    b".husky": ".husky/pre-commit",
}


# These two checks keep their documented names in JSON, and get plainer ones in text.
_LABELS = {"shelf": "probes", "corpus": "instruction files"}


class DoctorCheck(NamedTuple):
    name: str
    status: Literal["ok", "warn", "fail"]
    message: str
    fix: str = ""

    def __str__(self) -> str:
        text = f"{self.status:<4}  {_LABELS.get(self.name, self.name)}: {self.message}"
        if self.fix:
            text += f"\nfix: {self.fix}"
        return text.replace("\n", "\n      ")


def diagnose(repo: Repo) -> Iterator[DoctorCheck]:
    """Yield each check as it finishes. One that fails does not stop the others."""
    yield _history(repo)
    yield from check_probes(repo)
    try:
        gate = load_gate(repo.root)
    except GateError:
        gate = GateConfig(format=1, version=1, corpus=())  # Reported above; check the defaults.
    else:
        yield _attempt("corpus", partial(_instruction_files, repo, gate))
    sandbox = None
    try:
        sandbox = open_sandbox(gate.sandbox, repo)
        yield _isolation(gate, sandbox)
    except GateError as error:
        yield _failure("sandbox", error)
    with scratch_folder() as scratch:
        for name, settings in gate.agents.items():
            yield _attempt("agent", partial(_program, name, settings, sandbox, scratch))
            yield from _keys(name, settings)
        yield _attempt("environment", partial(_environment, repo, gate, sandbox, scratch))
    yield _github(repo)
    yield _hooks(repo)


def check_probes(repo: Repo) -> Iterator[DoctorCheck]:
    """Check the probes, and the rules if there are any."""
    try:
        probe_set = load_shelf(repo.root)
    except GateError as error:
        yield _failure("shelf", error)
        return
    yield _probes(probe_set)
    if probe_set.rules:
        yield from _rules(probe_set)


def _attempt(name: str, check: Callable[[], DoctorCheck]) -> DoctorCheck:
    try:
        return check()
    except GateError as error:
        return _failure(name, error)


def _failure(name: str, error: GateError) -> DoctorCheck:
    cause = GateError(error.cause, file=error.file, line=error.line)
    return DoctorCheck(name, "fail", str(cause), error.fix)


def _history(repo: Repo) -> DoctorCheck:
    if not repo.commit("HEAD"):
        return DoctorCheck("history", "fail", "there is no commit yet", "commit the project")
    if repo.is_shallow():
        fix = "run `git fetch --unshallow`; in Actions, check out with `fetch-depth: 0`"
        return DoctorCheck("history", "fail", "this clone is shallow", fix)
    commits = int(repo.text("rev-list", "--count", "HEAD", "--"))
    return DoctorCheck("history", "ok", pluralize(commits, "commit"))


def _isolation(gate: GateConfig, sandbox: Sandbox) -> DoctorCheck:
    if sandbox.isolates:
        return DoctorCheck("sandbox", "ok", gate.sandbox)
    message = "there is none, so agents can read your files and find the real fix"
    return DoctorCheck("sandbox", "warn", message, "set `sandbox: bubblewrap` in probes/gate.yml")


def _probes(probe_set: ProbeSet) -> DoctorCheck:
    probes = probe_set.probes.values()
    usable = sum(not probe.quarantined for probe in probes)
    if not usable:
        return DoctorCheck("shelf", "warn", "there is no probe to run", "run `headwater-gate mine`")
    message = f"{usable} in use, {len(probes) - usable} quarantined"
    return DoctorCheck("shelf", "ok", message)


def _rules(probe_set: ProbeSet) -> Iterator[DoctorCheck]:
    findings = check_rules(probe_set.rules, probe_set.rules_source)
    for finding in findings:
        message = f"{finding.file}:{finding.line}: {finding.message}"
        yield DoctorCheck("rules", "fail", message, finding.fix)
    if not findings:
        retired = sum(bool(rule.quarantined) for rule in probe_set.rules.values())
        message = f"{len(probe_set.rules) - retired} in use, {retired} quarantined"
        yield DoctorCheck("rules", "ok", message)


def _instruction_files(repo: Repo, gate: GateConfig) -> DoctorCheck:
    files = read_instruction_files(working_source(repo), gate.corpus).files
    checkout = Checkout(repo)
    if missing := uncovered(checkout, discover(checkout), gate.corpus):
        fix = "to measure them, add them to `corpus` in probes/gate.yml"
        message = f"`corpus` does not cover {abbreviate(missing)}, so every arm keeps them"
        return DoctorCheck("corpus", "warn", message, fix)
    if not files:
        return DoctorCheck("corpus", "warn", "no file matches `corpus`", "write an AGENTS.md")
    return DoctorCheck("corpus", "ok", pluralize(len(files), "file"))


def _program(
    name: str, settings: AgentSettings, sandbox: Sandbox | None, scratch: Path
) -> DoctorCheck:
    require_program(name, settings)
    cli, program = cli_of(settings), command_of(settings)[0]
    # Outside a sandbox a CLI may contact its maker, even for its version.
    if not (cli and sandbox and sandbox.isolates):
        message = f"{name}: {program} is installed (version not checked)"
        return DoctorCheck("agent", "ok", message)
    version = ask_version(cli, sandbox, resources_for_agent(name, settings, sandbox), scratch)
    if version != (tested := cli.PACKAGE.rpartition("@")[2]):
        fix = install_advice(cli.PACKAGE)
        message = f"{name}: {program} is at {version}, but headwater-gate is tested with {tested}"
        return DoctorCheck("agent", "warn", message, fix)
    return DoctorCheck("agent", "ok", f"{name}: {program} {tested}")


def _keys(name: str, settings: AgentSettings) -> Iterator[DoctorCheck]:
    cli = cli_of(settings)
    if settings.provider:
        yield _attempt("key", partial(_cloud_login, name, settings))
    elif cli and (fix := cloud_advice(cli, os.environ)):
        message = f"{name}: {cli.PROGRAM} is set up for a cloud here, but trials would not use it"
        yield DoctorCheck("key", "warn", message, fix)
    for variable, fix in secrets_of(settings, os.environ).items():
        if os.environ.get(variable, "").strip():
            yield DoctorCheck("key", "ok", f"{name}: {variable} is set (not tried)")
        else:
            yield DoctorCheck("key", "fail", f"{name}: {variable} is not set", fix)


def _cloud_login(name: str, settings: AgentSettings) -> DoctorCheck:
    region = open_cloud(name, settings).region
    message = f"{name}: found credentials for {settings.provider} in {region} (no model was called)"
    return DoctorCheck("key", "ok", message)


def _environment(
    repo: Repo, gate: GateConfig, sandbox: Sandbox | None, scratch: Path
) -> DoctorCheck:
    head = repo.commit("HEAD")
    if not (sandbox and head):
        return DoctorCheck("environment", "warn", "not built", "fix the failures above first")
    if not repo.is_shallow() and (preview := preview_mining(repo, gate, sandbox, scratch)):
        passing = pluralize(preview.passed, "test")
        return _working_environment(f"{passing} passed for {preview.name}", preview.missing_tools)
    # There is nothing to mine yet, but probes of other types get the environment of HEAD.
    probe = ProbeSettings.model_construct(version=1, base=head, expect=Patched(form="patched"))
    if not (environment := environment_for(repo, gate, probe, sandbox, scratch)):
        fix = "set `tests` in probes/gate.yml; see docs/reference/settings.md"
        return DoctorCheck("environment", "warn", "no project with tests was detected", fix)
    environment.close()
    message = f"built for HEAD: {describe_setup(repo, head, gate.tests)}"
    return _working_environment(message, environment.context.missing_tools)


def _working_environment(message: str, missing_tools: list[str]) -> DoctorCheck:
    if not missing_tools:
        return DoctorCheck("environment", "ok", message)
    message += f". However, {'; '.join(missing_tools)}"
    return DoctorCheck("environment", "warn", message, INSTALL_MISSING_TOOLS)


def _github(repo: Repo) -> DoctorCheck:
    if github := connect(repo):
        return DoctorCheck("github", "ok", f"a token for {github.repository} is set (not tried)")
    message = "no token or no GitHub remote, so prompts come from commit messages only"
    return DoctorCheck("github", "warn", message, "run `gh auth login`, or set GH_TOKEN")


def _hooks(repo: Repo) -> DoctorCheck:
    hook = git_path(repo, "hooks") / "pre-commit"
    script = hook.read_bytes() if hook.is_file() and os.access(hook, os.X_OK) else b""
    # A hook that a framework installed runs the commands in the framework's own file.
    for sign, name in _HOOK_FRAMEWORKS.items():
        if script and sign in script + os.fsencode(hook) and (repo.root / name).is_file():
            script += b"\n" + (repo.root / name).read_bytes()
    if re.search(rb"^[^#\n]*headwater[-_]gate[ -]guard", script, re.MULTILINE):
        return DoctorCheck("hooks", "ok", "the guard runs on commit")
    fix = "run `headwater-gate guard --install`; for pre-commit, `headwater-gate init` shows how"
    return DoctorCheck("hooks", "warn", "the guard does not run on commit", fix)
