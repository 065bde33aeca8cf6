"""Recover what later rules need and a trial did not store, from its log, diff and change."""

import os
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from headwater_gate.agents.log import read_log
from headwater_gate.agents.registry import secrets_of
from headwater_gate.base.console import note
from headwater_gate.base.files import scratch_folder
from headwater_gate.base.git import Repo
from headwater_gate.environments.environment import Environment, environment_for, plain_environment
from headwater_gate.models.config import TestSettings
from headwater_gate.models.probe import Probe
from headwater_gate.models.transcript import Call, ShellCommand, Transcript, TreeCheck
from headwater_gate.models.trial import Plan, Run, Trial
from headwater_gate.obedience.command_line import command_lines
from headwater_gate.obedience.inner_commands import with_inner_commands
from headwater_gate.obedience.project import targets_named
from headwater_gate.plan.rules import text_reader
from headwater_gate.probe_files.load import load_gate
from headwater_gate.run.diff_facts import within_limits
from headwater_gate.run.redact import Redactor, ValueChanged, private_values
from headwater_gate.run.stored_diff import lines_added_by
from headwater_gate.run.tree_checks import TreeChecker, commands_due, not_run
from headwater_gate.run.trial import revealed_change
from headwater_gate.sandbox.registry import open_sandbox
from headwater_gate.shell.paths import UNKNOWN, looks_like_file
from headwater_gate.store.checksummed_json import Damaged
from headwater_gate.store.recorder import Attempt, read_attempt
from headwater_gate.store.runs import LOG, attempts_of, trial_diff
from headwater_gate.workspace.instruction_files import FileSource, commit_source
from headwater_gate.workspace.trees import File

_NO_REPOSITORY = "this folder is not in a repository that has the probe's commits"
_NO_CHANGE = "the agent's stored change is missing, or holds a secret whose value has changed"


class StoredProbe:
    """Recovers the evidence that one probe's trials did not store."""

    def __init__(
        self, run: Run, plan: Plan, probe: Probe, repo: Repo | None, stack: ExitStack
    ) -> None:
        self._run, self._plan, self._probe = run, plan, probe
        self._repo, self._stack = repo, stack
        self._start: FileSource | None = None
        self._checker = TreeChecker(probe, self._open_environment)

    def completed(self, trial: Trial) -> Trial:
        transcript, folder = trial.transcript, Path(self._run.folders[trial.key])
        if transcript.fault:
            return trial
        if transcript.calls is not None and not transcript.has_commands:
            transcript = self._with_commands(trial, folder)
        if transcript.added is None and transcript.produced is not None:
            diff = trial_diff(folder)
            if diff or not transcript.produced:
                lines, copies = lines_added_by(diff), self._copied_files(folder)
                added = within_limits({path: lines[path] for path in lines.keys() - copies})
                transcript = transcript.model_copy(update={"added": added})
        checks = dict(transcript.tree_checks)
        for command in commands_due(self._plan, trial.probe, transcript):
            if command not in checks or checks[command].status == "not-run":
                checks[command] = self._check(command, trial, folder)
        transcript = transcript.model_copy(update={"tree_checks": checks})
        return trial.model_copy(update={"transcript": transcript})

    def _copied_files(self, folder: Path) -> set[str]:
        """Name the changed files that are exact copies of a file in the starting commit."""
        if not self._start_blobs or not (attempt := _last_attempt(folder)):
            return set()
        copies = set()
        for path, file in attempt.change.items():
            if file and self._blob_id(File(*file).content) in self._start_blobs:
                copies.add(path)
        return copies

    @cached_property
    def _start_blobs(self) -> set[str]:
        if not self._repo:
            return set()
        commit = self._repo.require_commit(str(self._probe.base))
        return {entry.oid for entry in self._repo.entries(commit).values()}

    def _blob_id(self, content: bytes) -> str:
        assert self._repo
        return self._repo.run("hash-object", "--stdin", stdin=content).decode().strip()

    def _with_commands(self, trial: Trial, folder: Path) -> Transcript:
        """Read the log again. Stored calls keep their paths, since the run knew the workspace."""
        transcript, agent = trial.transcript, self._plan.agents[trial.agent]
        attempts = attempts_of(folder)
        if not (agent and agent.log_kind and attempts and (attempts[-1] / LOG).is_file()):
            return transcript
        logged, stored = read_log(agent.log_kind, attempts[-1] / LOG), transcript.calls or ()
        calls = logged.calls or ()
        # A log that was cut or replaced since then must not make a command look as if it never ran.
        if not logged.has_commands or not {c.line for c in stored} <= {c.line for c in calls}:
            return transcript
        if [call.line for call in calls] == [call.line for call in stored]:
            pairs = zip(stored, calls, strict=True)
            calls = tuple(replace(old, commands=new.commands) for old, new in pairs)
        facts = {"calls": self._with_scripts(calls, folder), "has_commands": True}
        return transcript.model_copy(update=facts)

    def _with_scripts(self, calls: tuple[Call, ...], folder: Path) -> tuple[Call, ...]:
        attempt = _last_attempt(folder)
        if not self._repo or not attempt:
            return tuple(
                replace(call, commands=tuple(map(_with_unread_script, call.commands)))
                for call in calls
            )
        if not self._start:
            commit = self._repo.require_commit(str(self._probe.base))
            self._start = commit_source(self._repo, commit)
        written = {path: File(*file) for path, file in attempt.change.items() if file}
        return with_inner_commands(calls, text_reader(self._start.with_files(written)))

    def _check(self, command: str, trial: Trial, folder: Path) -> TreeCheck:
        if not self._repo:
            return not_run(_NO_REPOSITORY)
        names = secrets_of(self._plan.agents[trial.agent], os.environ)
        redactor = Redactor(private_values((os.environ.get(n, "") for n in names), self._plan))
        if not (attempt := _last_attempt(folder)):
            return not_run(_NO_CHANGE)
        try:
            change = revealed_change(attempt, redactor)
        except ValueChanged:
            return not_run(_NO_CHANGE)
        return self._checker.check(command, change, redactor.clean_text)

    def _open_environment(self) -> Environment:
        assert self._repo
        note(f"Running the rules' commands on the trials of {self._probe.id}.")
        plan = self._plan
        as_planned = {"corpus": plan.corpus, "checks": plan.checks, "tests": TestSettings()}
        # The sandbox is the user's own choice. A downloaded run must not be able to drop it.
        gate = load_gate(self._repo.root).model_copy(update=as_planned)
        scratch = self._stack.enter_context(scratch_folder())
        folders = (at for key, at in self._run.folders.items() if key.probe == self._probe.id)
        sandbox = open_sandbox(gate.sandbox, self._repo, Path(next(folders)), scratch)
        context = (self._repo, gate, self._probe, sandbox, scratch)
        environment = environment_for(*context) or plain_environment(*context)
        return self._stack.enter_context(closing(environment))


def _with_unread_script(command: ShellCommand) -> ShellCommand:
    """Without the project's files, a script or a target may have run any command."""
    names_target = any(any(targets_named(line)) for line in command_lines(command.words))
    names_file = "/" in command.words[0] or any(map(looks_like_file, command.words))
    if command.read_only or not (names_target or names_file):
        return command
    return replace(command, inner=((UNKNOWN,),))


def _last_attempt(folder: Path) -> Attempt | None:
    attempts = attempts_of(folder)
    try:
        return read_attempt(attempts[-1]) if attempts else None
    except (FileNotFoundError, Damaged):
        return None
