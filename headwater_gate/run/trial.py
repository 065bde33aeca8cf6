"""One trial, from its empty workspace to its record. `TrialRunner.run` lists the steps.

`scheduler.py` chooses which trials run, `agent.py` starts the agent, and `grade/` turns the
finished record into a verdict.
"""

import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from headwater_gate.base.debug_log import debug
from headwater_gate.base.files import write_atomically
from headwater_gate.environments.environment import Environment, environment_for, plain_environment
from headwater_gate.grade.grader import grade_transcript
from headwater_gate.models.agent_result import AgentResult
from headwater_gate.models.config import REFERENCE
from headwater_gate.models.record import digest
from headwater_gate.models.transcript import Fault, Transcript, TreeCheck
from headwater_gate.models.trial import Trial, TrialKey, Usage
from headwater_gate.plan.prepared_run import PreparedRun
from headwater_gate.run.agent import AgentRunner, TrialInput
from headwater_gate.run.budget import Budget
from headwater_gate.run.diff_facts import with_diff_facts
from headwater_gate.run.disk import Disk, Space
from headwater_gate.run.prompt import prompt_for
from headwater_gate.run.redact import Redactor, ValueChanged
from headwater_gate.run.tree_checks import TreeChecker, commands_due, not_run
from headwater_gate.sandbox.job import JobResources, Sandbox
from headwater_gate.store.recorder import Attempt, Recorder
from headwater_gate.store.runs import DIFF, TEST_OUTPUT, trial_name
from headwater_gate.verify.verifier import Verification, Verifier
from headwater_gate.workspace.starting_repo import StartingRepo
from headwater_gate.workspace.trees import Change, File, write_files, write_starting_commit

# How often an agent or the tests are started, at most, while infrastructure errors last.
ATTEMPTS = 3
_API_PAUSE_SECONDS = 1
_NOT_VERIFIED = Verification(tests=None)
_NO_COST = Usage(usd=0, usd_source="computed")
_VALUE_CHANGED = Fault(
    layer="environment",
    code="variable-changed",
    cause="the agent's change holds the value of an environment variable that has changed since, "
    "so the change cannot be tested as it was written; set the old value again and resume the run",
)
_START_PASSES = Fault(
    layer="probe",
    code="start-passes",
    cause="start-passes: the probe's tests pass on this machine without any fix; "
    "run `headwater-gate validate` to check the probe",
)


class TrialRunner:
    """Runs the trials of one probe. Threads may share it.

    Creating it builds the probe's environment, so a broken one shows before any money is spent.
    Closing `stack` releases the environment.
    """

    def __init__(
        self, prepared: PreparedRun, probe: str, sandbox: Sandbox, disk: Disk, stack: ExitStack
    ) -> None:
        self._prepared = prepared
        self._probe = prepared.plan.probes[probe]
        self._disk = disk
        self._allowed_hosts = prepared.plan.network if sandbox.isolates else None
        self._starts: dict[str, StartingRepo] = {}
        self._starts_lock = threading.Lock()
        self._installed_paths: dict[str, set[str]] = {}
        self._verifier: Verifier | None = None
        self._real_fix: Change = {}
        self._environment: Environment | None
        context = (prepared.repo, prepared.gate, self._probe, sandbox, disk.scratch)
        if self._probe.expect.form == "patched":
            self._verifier = stack.enter_context(closing(Verifier(*context)))
            self._real_fix = self._verifier.real_fix
            self._environment = self._verifier.environment
        else:
            self._environment = environment_for(*context)
            if self._environment:
                stack.callback(self._environment.close)

        def environment_for_rules() -> Environment:
            return self._environment or stack.enter_context(closing(plain_environment(*context)))

        self._tree_checker = TreeChecker(self._probe, environment_for_rules)

    def why_invalid(self) -> Fault | None:
        """Check that the probe's tests pass here with the real fix, and fail without it."""
        if not self._verifier:
            return None
        if fault := self._test_with_retries(self._real_fix).fault:
            return fault
        unchanged = Transcript(tests=self._test_with_retries({}).tests)
        if grade_transcript(unchanged, self._probe).verdict == "pass":
            return _START_PASSES
        return None

    def run(
        self,
        key: TrialKey,
        agent: AgentRunner | None,
        recorder: Recorder,
        budget: Budget,
        is_halted: Callable[[], bool],
    ) -> Trial:
        """Run one trial and return its record. `agent` is None for `reference` and `noop`."""
        attempt = recorder.reusable_attempt(key)
        if attempt:
            debug(f"{trial_name(key)}: reusing the agent's work in {attempt.folder.name}")
        else:
            attempt = self._attempt_with_retries(key, agent, recorder, budget, is_halted)
        verification = self._verify(attempt, agent)
        result = attempt.result
        if not result.transcript.fault and not verification.fault:
            checks = {"tree_checks": self._run_rule_commands(attempt, agent)}
            result = result.with_transcript(result.transcript.model_copy(update=checks))
        return build_trial(
            key,
            result,
            verification,
            recorder.charges(key),
            prompt_variant=self._prompt_variant(key),
            environment=self._environment.digest if self._environment else None,
        )

    # Step 1: the agent works in a fresh workspace, and its work is stored.

    def _attempt_with_retries(
        self,
        key: TrialKey,
        agent: AgentRunner | None,
        recorder: Recorder,
        budget: Budget,
        is_halted: Callable[[], bool],
    ) -> Attempt:
        """Start the agent again after an infrastructure error, while the run budget allows."""
        for number in range(1, ATTEMPTS + 1):
            attempt = self._attempt(key, agent, recorder)
            transcript = attempt.result.transcript
            budget.settle(key, attempt.result.charged_usd)
            if not transcript.fault:
                break
            debug(f"{trial_name(key)}: {transcript.fault.code}: {transcript.fault.cause}")
            if number == ATTEMPTS or is_halted() or not budget.reserve([key]):
                break
            if transcript.ending == "api_error":
                time.sleep(_API_PAUSE_SECONDS * number)
        return attempt

    def _attempt(self, key: TrialKey, agent: AgentRunner | None, recorder: Recorder) -> Attempt:
        """Start the agent once. Its work is stored before it is tested, so it is paid for once."""
        folder = recorder.new_attempt(key)
        debug(f"{trial_name(key)}: starting {folder.name}")
        start = self._starting_repo(key.arm)
        with self._disk.space() as space:
            trial_input = self._make_workspace(key, start, space, folder)
            result = agent.run(trial_input) if agent else self._run_free_agent(trial_input)
            change: Change = {}
            if fault := space.fault:
                result = result.with_fault(fault)
            else:
                installed = self._installed_paths[key.arm]
                change = start.change_in(trial_input.tree, installed, self._real_fix)

        redactor = _redactor_for(agent)
        readable_change = redactor.clean_change(change, start.original)
        transcript = with_diff_facts(result.transcript, start, readable_change)
        result = result.with_transcript(redactor.clean_commands(transcript))
        attempt = Attempt(folder, result, redactor.conceal(change))
        recorder.save_attempt(attempt)
        if readable_change:
            (folder / DIFF).write_bytes(start.diff(readable_change, self._disk.scratch))
        return attempt

    def _starting_repo(self, arm: str) -> StartingRepo:
        """Return the starting commit with the arm's instruction files. It is exported once."""
        with self._starts_lock:
            if arm not in self._starts:
                prepared, probe = self._prepared, self._probe
                folder = self._disk.scratch / "starts" / probe.id / arm
                write_starting_commit(prepared.repo, str(probe.base), prepared.plan.corpus, folder)
                write_files(prepared.arm_changes[probe.id][arm], folder)
                self._starts[arm] = StartingRepo(folder)
            return self._starts[arm]

    def _make_workspace(
        self, key: TrialKey, start: StartingRepo, space: Space, attempt_folder: Path
    ) -> TrialInput:
        """Copy the starting repository, add the project's dependencies, and write the prompt."""
        tree, home = space.folder / "workspace", space.folder / "home"
        start.copy_to(tree)
        home.mkdir()
        resources = self._environment.attach(tree, home) if self._environment else JobResources()
        if key.arm not in self._installed_paths:
            # What the environment has just put into the tree is not part of the agent's change.
            self._installed_paths[key.arm] = start.new_paths(tree)
        arm = self._prepared.arm_files[key.arm].settings
        task = self._probe.prompts[self._prompt_variant(key)]
        prompt = prompt_for(
            arm.preamble, task, self._allowed_hosts, self._prepared.plan.rules.values()
        )
        return TrialInput(key, arm, prompt, tree, home, resources, attempt_folder, space)

    def _prompt_variant(self, key: TrialKey) -> int:
        """Choose a prompt. The variants take turns, and all arms of a repetition get the same."""
        return (int(digest(key.probe), 16) + key.repetition) % len(self._probe.prompts)

    def _run_free_agent(self, trial_input: TrialInput) -> AgentResult:
        """Act as `reference`, which applies the real fix, or as `noop`, which does nothing."""
        if trial_input.key.agent == REFERENCE:
            write_files(self._real_fix, trial_input.tree)
        return AgentResult(transcript=Transcript(), usage=_NO_COST)

    # Step 2: the stored change is tested on a fresh copy of the starting commit.

    def _verify(self, attempt: Attempt, agent: AgentRunner | None) -> Verification:
        """Test the change exactly as the agent wrote it, and take secrets out of the results."""
        if not self._verifier or attempt.result.transcript.fault:
            return _NOT_VERIFIED
        redactor = _redactor_for(agent)
        try:
            change = revealed_change(attempt, redactor)
        except ValueChanged:
            return Verification(tests=None, fault=_VALUE_CHANGED)
        debug(f"testing the change in {attempt.folder}")
        verification = redactor.clean_verification(self._test_with_retries(change))
        write_atomically(attempt.folder / TEST_OUTPUT, verification.output.encode(errors="replace"))
        return verification

    def _run_rule_commands(
        self, attempt: Attempt, agent: AgentRunner | None
    ) -> dict[str, TreeCheck]:
        """Run the commands of the `passes` rules that may apply, each on a fresh copy."""
        commands = commands_due(self._prepared.plan, self._probe.id, attempt.result.transcript)
        if not commands:
            return {}
        redactor = _redactor_for(agent)
        try:
            change = revealed_change(attempt, redactor)
        except ValueChanged:
            return dict.fromkeys(commands, not_run(_VALUE_CHANGED.cause))
        checks = {}
        for command in commands:
            self._disk.wait_for_room()
            started = time.monotonic()
            checks[command] = self._tree_checker.check(command, change, redactor.clean_text)
            if disk_fault := self._disk.fault_since(started):
                checks[command] = not_run(disk_fault.cause)
        return checks

    def _test_with_retries(self, change: Change) -> Verification:
        """Run the hidden tests and the required checks, again after an infrastructure error."""
        assert self._verifier
        for _ in range(ATTEMPTS):
            self._disk.wait_for_room()
            started = time.monotonic()
            verification = self._verifier.verify(change)
            if disk_fault := self._disk.fault_since(started):
                verification = replace(verification, fault=disk_fault)
            if not verification.fault:
                break
        return verification


# Step 3: the record is built from the agent's result and the verification.


def build_trial(
    key: TrialKey,
    result: AgentResult,
    verification: Verification,
    charges: list[float],
    *,
    prompt_variant: int = 0,
    environment: str | None = None,
) -> Trial:
    """Build a trial's record. `charges` has the cost of each attempt, failed ones included."""
    verified = {
        "tests": verification.tests,
        "checks": verification.checks,
        "fault": result.transcript.fault or verification.fault,
    }
    return Trial(
        **key._asdict(),
        wording=prompt_variant,
        transcript=result.transcript.model_copy(update=verified),
        usage=result.usage,
        charged_usd=sum(charges),
        attempts=len(charges),
        cap=result.cap,
        crash=result.crash,
        cli_version=result.cli_version,
        model=result.model,
        environment=environment,
        refused_hosts=result.refused_hosts,
        restored=verification.restored,
        finished=datetime.now(UTC).isoformat(timespec="seconds"),
    )


def build_skipped_trial(key: TrialKey, fault: Fault, charges: list[float]) -> Trial:
    """Build the record of a trial that is not run, because its probe is not valid here."""
    result = AgentResult(transcript=Transcript(fault=fault))
    return build_trial(key, result, _NOT_VERIFIED, charges)


def revealed_change(attempt: Attempt, redactor: Redactor) -> Change:
    """Return the change exactly as the agent wrote it. Raises ValueChanged if that is lost."""
    return redactor.reveal({path: file and File(*file) for path, file in attempt.change.items()})


def _redactor_for(agent: AgentRunner | None) -> Redactor:
    return Redactor(agent.secrets if agent else ())
