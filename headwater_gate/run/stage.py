"""One probe's trials: the workspace of each arm, the agent's turn, and the verifier's."""

import shutil
import threading
from contextlib import ExitStack
from pathlib import Path

from headwater_gate.base.errors import CannotJudge
from headwater_gate.base.files import subfolder, write_atomically
from headwater_gate.base.record import digest
from headwater_gate.base.settings import REFERENCE
from headwater_gate.base.transcript import Fault, Transcript, identifiers_in
from headwater_gate.base.trial import Trial, TrialKey, Usage
from headwater_gate.plan.proposal import Proposal
from headwater_gate.run.driver import Assignment, Driver
from headwater_gate.run.redact import Redactor
from headwater_gate.sandbox.job import Provision, Sandbox
from headwater_gate.store.runs import DIFF
from headwater_gate.verify.environment import environment_for
from headwater_gate.verify.verifier import Verifier
from headwater_gate.workspace.start import Start
from headwater_gate.workspace.trees import Change, File, export_start, lay, stripped

UNATTENDED = "Nobody will answer questions. Decide for yourself, and finish the task."
_LEAST_FREE_DISK = 16 << 20
_FREE = Usage(usd=0, usd_source="computed")


class Stage:
    """Making one builds the probe's environment, so a broken one shows before any spend."""

    def __init__(
        self, proposal: Proposal, probe: str, sandbox: Sandbox, scratch: Path, stack: ExitStack
    ) -> None:
        self._proposal, self._scratch = proposal, scratch
        self._probe = proposal.plan.probes[probe]
        self._starts: dict[str, Start] = {}
        self._furnished: dict[str, set[str]] = {}
        self._lock = threading.Lock()
        self._verifier = None
        context = (proposal.repo, proposal.gate, self._probe, sandbox, scratch)
        if self._probe.expect.form == "patched":
            self._verifier = Verifier(*context)
            stack.callback(self._verifier.close)
        self._environment = (
            self._verifier.environment if self._verifier else environment_for(*context)
        )
        if self._environment and not self._verifier:
            stack.callback(self._environment.close)

    def attempt(self, key: TrialKey, driver: Driver | None, folder: Path) -> tuple[Trial, Change]:
        start = self._start(key.arm)
        with subfolder(self._scratch) as parent:
            tree, home = parent / "workspace", parent / "home"
            start.copy_to(tree)
            home.mkdir()
            provision = self._environment.attach(tree, home) if self._environment else Provision()
            if key.arm not in self._furnished:
                self._furnished[key.arm] = start.new_paths(tree)
            trial = self._act(key, driver, tree, home, provision, folder)
            try:
                change = start.change_in(tree, self._furnished[key.arm])
            except (CannotJudge, PermissionError) as error:
                return _with_fault(trial, f"the agent's change cannot be taken: {error}"), {}
            if self._disk_is_full():
                return _with_fault(trial, f"the disk that holds {self._scratch.parent} is full"), {}
        if driver:
            change = Redactor(driver.secrets).clean_change(change, start.original)
        if change:
            (folder / DIFF).write_bytes(start.diff(change, self._scratch))
        produced = {path: _added_identifiers(start.original(path), f) for path, f in change.items()}
        return _with(trial, produced=produced), change

    def verify(self, trial: Trial, change: Change, folder: Path) -> Trial:
        if not self._verifier:
            return trial
        left_out = stripped(self._proposal.plan.corpus)
        result = self._verifier.verify({p: file for p, file in change.items() if not left_out(p)})
        write_atomically(folder / "tests.txt", result.output.encode(errors="replace"))
        if self._disk_is_full():
            return _with_fault(trial, f"the disk that holds {self._scratch.parent} is full")
        trial = trial.model_copy(update={"restored": result.restored})
        return _with(trial, tests=result.tests, checks=result.checks, fault=result.fault)

    def _act(
        self,
        key: TrialKey,
        driver: Driver | None,
        tree: Path,
        home: Path,
        provision: Provision,
        folder: Path,
    ) -> Trial:
        prompts, arm = self._probe.prompts, self._proposal.overlays[key.arm].settings
        wording = (int(digest(key.probe), 16) + key.repetition) % len(prompts)
        if driver:
            parts = (arm.preamble.strip(), prompts[wording].strip(), UNATTENDED)
            prompt = "\n\n".join(filter(None, parts)) + "\n"
            trial = driver.drive(Assignment(key, arm, prompt, tree, home, provision, folder))
        else:
            trial = Trial(**key._asdict(), transcript=Transcript(), usage=_FREE)
            if key.agent == REFERENCE and self._verifier:
                lay(self._verifier.reference, tree)
        environment = self._environment.digest if self._environment else None
        return trial.model_copy(update={"wording": wording, "environment": environment})

    def _start(self, arm: str) -> Start:
        with self._lock:
            if arm not in self._starts:
                folder = self._scratch / "starts" / self._probe.id / arm
                repo, corpus = self._proposal.repo, self._proposal.plan.corpus
                paths = export_start(repo, str(self._probe.base), corpus, folder)
                lay(self._proposal.overlays[arm].over(paths), folder)
                self._starts[arm] = Start(folder)
            return self._starts[arm]

    def _disk_is_full(self) -> bool:
        """Then an agent or a test may have failed for want of room, and said nothing of it."""
        return shutil.disk_usage(self._scratch).free < _LEAST_FREE_DISK


def _with(trial: Trial, **facts: object) -> Trial:
    return trial.model_copy(update={"transcript": trial.transcript.model_copy(update=facts)})


def _with_fault(trial: Trial, cause: str) -> Trial:
    return _with(trial, fault=trial.transcript.fault or Fault(layer="environment", cause=cause))


def _added_identifiers(before: File | None, after: File | None) -> tuple[str, ...]:
    """A line that only moved, or changed its indentation, is not added."""
    if not after or b"\0" in after.content:
        return ()
    old = {line.strip() for line in before.content.splitlines()} if before else set()
    added = b"\n".join(line for line in after.content.splitlines() if line.strip() not in old)
    return tuple(sorted(identifiers_in(added.decode(errors="replace"))))
