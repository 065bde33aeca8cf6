"""One probe's trials: the workspace of each arm, the agent's turn, and the verifier's."""

import threading
import time
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path

from headwater_gate.base.files import write_atomically
from headwater_gate.environments.environment import Environment, environment_for
from headwater_gate.grade.grader import grade_transcript
from headwater_gate.models.config import REFERENCE
from headwater_gate.models.record import digest
from headwater_gate.models.transcript import Fault, Transcript
from headwater_gate.models.trial import Trial, TrialKey, Usage
from headwater_gate.plan.prepared_run import PreparedRun
from headwater_gate.run.agent import AgentRunner, TrialInput
from headwater_gate.run.diff_facts import added_identifiers, through_links
from headwater_gate.run.disk import Disk, Space
from headwater_gate.run.prompt import prompt_for
from headwater_gate.run.redact import Redactor, ValueChanged
from headwater_gate.sandbox.job import JobResources, Sandbox
from headwater_gate.store.recorder import Attempt
from headwater_gate.store.runs import DIFF
from headwater_gate.verify.verifier import Verification, Verifier
from headwater_gate.workspace.starting_repo import StartingRepo
from headwater_gate.workspace.trees import Change, File, export_start, write_files

ATTEMPTS = 3
_VALUE_CHANGED = (
    "the agent's change holds the value of a variable that has been given another value since, "
    "so the change cannot be tested as it was written"
)
_FREE = Usage(usd=0, usd_source="computed")


class TrialRunner:
    """Making one builds the probe's environment, so a broken one shows before any spend."""

    def __init__(
        self, proposal: PreparedRun, probe: str, sandbox: Sandbox, disk: Disk, stack: ExitStack
    ) -> None:
        self._proposal, self._disk = proposal, disk
        self._probe = proposal.plan.probes[probe]
        self._hosts = proposal.plan.network if sandbox.isolates else None
        self._starts: dict[str, StartingRepo] = {}
        self._furnished: dict[str, set[str]] = {}
        self._lock = threading.Lock()
        self._verifier: Verifier | None = None
        self._reference: Change = {}
        self._environment: Environment | None
        context = (proposal.repo, proposal.gate, self._probe, sandbox, disk.scratch)
        if self._probe.expect.form == "patched":
            self._verifier = stack.enter_context(closing(Verifier(*context)))
            self._reference = self._verifier.reference
            self._environment = self._verifier.environment
        else:
            self._environment = environment_for(*context)
            if self._environment:
                stack.callback(self._environment.close)

    def why_unsound(self) -> Fault | None:
        """The reference must pass here, and the start tree must not."""
        if not self._verifier:
            return None
        if fault := self._verified(self._reference).fault:
            return fault
        untouched = Transcript(tests=self._verified({}).tests)
        if grade_transcript(untouched, self._probe).verdict != "pass":
            return None
        cause = "start-passes: the tests pass here without a fix; run `headwater-gate validate`"
        return Fault(layer="probe", cause=cause)

    def attempt(self, key: TrialKey, driver: AgentRunner | None, folder: Path) -> Attempt:
        start = self._start(key.arm)
        with self._disk.space() as space:
            tree, home = space.folder / "workspace", space.folder / "home"
            start.copy_to(tree)
            home.mkdir()
            provision = (
                self._environment.attach(tree, home) if self._environment else JobResources()
            )
            if key.arm not in self._furnished:
                self._furnished[key.arm] = start.new_paths(tree)
            trial = self._act(key, driver, tree, home, provision, folder, space)
            if fault := space.fault:
                return Attempt(folder, _with(trial, fault=fault), {})
            change = start.change_in(tree, self._furnished[key.arm], self._reference)
        redactor = Redactor(driver.secrets if driver else ())
        stored = redactor.conceal(change)
        change = redactor.clean_change(change, start.original)
        if change:
            (folder / DIFF).write_bytes(start.diff(change, self._disk.scratch))
        if start.links and (calls := trial.transcript.calls):
            trial = _with(trial, calls=through_links(calls, start.links))
        return Attempt(folder, _with(trial, produced=added_identifiers(start, change)), stored)

    def verify(self, attempt: Attempt, driver: AgentRunner | None) -> Trial:
        """Test the change as the agent wrote it, and redact what comes of that."""
        if not self._verifier or attempt.trial.transcript.fault:
            return attempt.trial
        redactor = Redactor(driver.secrets if driver else ())
        try:
            change = redactor.reveal({path: f and File(*f) for path, f in attempt.change.items()})
        except ValueChanged:
            return _with(attempt.trial, fault=Fault(layer="environment", cause=_VALUE_CHANGED))
        result, clean = self._verified(change), redactor.clean_text
        write_atomically(
            attempt.folder / "tests.txt", clean(result.output).encode(errors="replace")
        )
        trial = attempt.trial.model_copy(update={"restored": tuple(map(clean, result.restored))})
        tests = result.tests and redactor.clean_results(result.tests)
        fault = result.fault and Fault(layer=result.fault.layer, cause=clean(result.fault.cause))
        return _with(trial, tests=tests, checks=result.checks, fault=fault)

    def _verified(self, change: Change) -> Verification:
        assert self._verifier
        for _ in range(ATTEMPTS):
            self._disk.wait_for_room()
            started = time.monotonic()
            result = self._verifier.verify(change)
            result = replace(result, fault=self._disk.fault_since(started) or result.fault)
            if not result.fault:
                break
        return result

    def _act(
        self,
        key: TrialKey,
        driver: AgentRunner | None,
        tree: Path,
        home: Path,
        provision: JobResources,
        folder: Path,
        space: Space,
    ) -> Trial:
        prompts, arm = self._probe.prompts, self._proposal.arm_files[key.arm].settings
        wording = (int(digest(key.probe), 16) + key.repetition) % len(prompts)
        if driver:
            prompt = prompt_for(arm.preamble, prompts[wording], self._hosts)
            trial = driver.drive(TrialInput(key, arm, prompt, tree, home, provision, folder, space))
        else:
            trial = Trial(**key._asdict(), transcript=Transcript(), usage=_FREE)
            if key.agent == REFERENCE:
                write_files(self._reference, tree)
        environment = self._environment.digest if self._environment else None
        return trial.model_copy(update={"wording": wording, "environment": environment})

    def _start(self, arm: str) -> StartingRepo:
        with self._lock:
            if arm not in self._starts:
                folder = self._disk.scratch / "starts" / self._probe.id / arm
                repo, corpus = self._proposal.repo, self._proposal.plan.corpus
                export_start(repo, str(self._probe.base), corpus, folder)
                write_files(self._proposal.arm_changes[self._probe.id][arm], folder)
                self._starts[arm] = StartingRepo(folder)
            return self._starts[arm]


def _with(trial: Trial, **facts: object) -> Trial:
    return trial.model_copy(update={"transcript": trial.transcript.model_copy(update=facts)})
