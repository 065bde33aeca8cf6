"""Write a run folder one finished piece at a time, so that a stopped run loses no paid work."""

from base64 import b64decode, b64encode
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

from headwater_gate.base.errors import BadInput, CannotJudge, CheckFailed
from headwater_gate.base.files import locked, remove_tree
from headwater_gate.base.nested import changed_values
from headwater_gate.models.agent_result import AgentResult
from headwater_gate.models.record import digest
from headwater_gate.models.trial import Halt, Plan, Trial, TrialKey
from headwater_gate.store import runs
from headwater_gate.store.checksummed_json import (
    Damaged,
    as_record,
    read_checksummed,
    write_checksummed,
)

_DIFFERENCES_SHOWN = 5
# Format 1 stored a whole trial with each attempt. These keys of it are not the agent's result.
_FORMAT_1_KEYS = {*TrialKey._fields, "wording", "environment", "attempts", "restored", "finished"}
_USE_NEW_FOLDER = "give `--out` a new or empty folder"

StoredChange = Mapping[str, tuple[bytes, str] | None]
"""Each changed path with its content and git mode, or with None if the file was deleted."""


class Attempt(NamedTuple):
    """One launch of an agent, before its change has been tested."""

    folder: Path
    result: AgentResult
    change: StoredChange


class Recorder:
    """Writes into one run folder. Get one from `recording`."""

    def __init__(self, folder: Path, plan: Plan, shard: tuple[int, int] | None) -> None:
        self.folder = folder
        self._plan = plan
        self._plan_digest = runs.stored_digest(folder)
        self._shard = shard
        self._stored_test_lists: set[str] = set()
        statuses = runs.load_statuses(folder)
        stored_plan = runs.with_latest_budget(runs.load_plan(folder), statuses)
        self.stored_budget_usd = stored_plan.budget_usd
        self.was_halted = any(status.halted for status in runs.current_statuses(statuses))
        is_new = all(status.shard != shard for status in statuses)
        if is_new and plan.budget_usd == self.stored_budget_usd:
            self.save_status(halted=self.was_halted)

    def save_status(
        self, *, hit_ceiling: bool = False, halted: bool = False, halt: Halt | None = None
    ) -> None:
        status = runs.ShardStatus(
            plan=self._plan_digest,
            shard=self._shard,
            hit_ceiling=hit_ceiling,
            halted=halted,
            halt=halt,
            budget_usd=self._plan.budget_usd,
        )
        runs.save_status(self.folder, status)

    def new_attempt(self, key: TrialKey) -> Path:
        """Make an attempt's folder. Once it holds a file, it counts against the run budget."""
        trial_folder = self._trial_folder(key)
        # Counting the folders would not do, since an archive may have dropped an empty one.
        last = max(map(runs.attempt_number, runs.attempts_of(trial_folder)), default=0)
        folder = trial_folder / f"attempt-{last + 1}"
        folder.mkdir(parents=True)
        return folder

    def save_attempt(self, attempt: Attempt) -> None:
        files = {}
        for path, file in attempt.change.items():
            files[path] = (b64encode(file[0]).decode(), file[1]) if file else None
        content = {"trial": attempt.result.as_json(), "change": files}
        write_checksummed(attempt.folder / runs.AGENT, content)

    def reusable_attempt(self, key: TrialKey) -> Attempt | None:
        """Return the trial's last attempt if the agent finished it, so only testing remains."""
        folders = runs.attempts_of(self._trial_folder(key))
        if not folders:
            return None
        try:
            attempt = read_attempt(folders[-1])
        except (FileNotFoundError, Damaged):
            return None
        return None if attempt.result.transcript.fault else attempt

    def charges(self, key: TrialKey) -> list[float]:
        """Return what each attempt of the trial counts against the run budget."""
        return runs.charges(self._trial_folder(key), self._plan.reserve_usd(key.agent))

    def save_trial(self, trial: Trial) -> None:
        """Store a finished trial. Its test ids go into a file that other trials share."""
        content = trial.model_dump(exclude_defaults=True)
        if tests := content["transcript"].get("tests"):
            name = digest(tests["ids"])
            if name not in self._stored_test_lists:
                write_checksummed(self.folder / runs.TESTS / f"{name}.json", tests["ids"])
                self._stored_test_lists.add(name)
            tests["ids"] = name
        write_checksummed(self._trial_folder(trial.key) / runs.TRIAL, content)

    def _trial_folder(self, key: TrialKey) -> Path:
        return self.folder / runs.TRIALS / runs.trial_name(key)


def read_attempt(folder: Path) -> Attempt:
    content = read_checksummed(folder / runs.AGENT)
    fields = {key: value for key, value in content["trial"].items() if key not in _FORMAT_1_KEYS}
    change = {}
    for path, file in content["change"].items():
        change[path] = (b64decode(file[0]), file[1]) if file else None
    return Attempt(folder, as_record(AgentResult, fields, folder / runs.AGENT), change)


@contextmanager
def recording(folder: Path, plan: Plan, shard: tuple[int, int] | None) -> Iterator[Recorder]:
    """Start a run folder or resume one, and keep other runs out of it meanwhile."""
    if folder.is_file():
        cause = "this is a file, and a run needs a folder"
        raise BadInput(cause, _USE_NEW_FOLDER, code="out-is-file", file=folder)
    folder.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        try:
            stack.enter_context(locked(folder, wait=False))
        except BlockingIOError:
            raise BadInput(
                "another run is using this folder",
                "wait for that run to end, or give `--out` another folder",
                code="run-in-use",
                file=folder,
            ) from None
        if (folder / runs.PLAN).exists():
            _resume(folder, plan, shard)
        else:
            _claim(folder)
            write_checksummed(folder / runs.PLAN, plan.as_json())
        yield Recorder(folder, plan, shard)


def _resume(folder: Path, plan: Plan, shard: tuple[int, int] | None) -> None:
    """Check that the stored run has the same plan, or start over if it holds no work yet."""
    differences = _differences(folder, plan, shard)
    if not differences:
        _require_same_shards(folder, shard)
        return
    if _holds_work(folder):
        shown = ", ".join(differences[:_DIFFERENCES_SHOWN])
        raise CheckFailed(
            f"this run was started with another plan (what differs: {shown})",
            "give `--out` a new folder, or undo the change to resume this run. A probe without "
            "`base` starts at HEAD, so resuming it needs the same commit checked out",
            code="plan-changed",
            file=folder,
        )
    # No agent was ever started, and the new plan probably fixes whatever prevented that.
    remove_tree(folder / runs.TRIALS)
    remove_tree(folder / runs.STATUS)
    write_checksummed(folder / runs.PLAN, plan.as_json())


def _differences(folder: Path, plan: Plan, shard: tuple[int, int] | None) -> list[str]:
    """List the keys in which the plan differs from the stored one.

    A higher budget is allowed, but not for a shard: the others have had their shares of the old.
    """
    stored = runs.with_latest_budget(runs.load_plan(folder), runs.load_statuses(folder))
    before = stored.without_descriptions()
    now = plan.without_descriptions()
    if not shard and plan.budget_usd > stored.budget_usd:
        now["budget_usd"] = stored.budget_usd
    # Digests are compared, so that a tuple equals the list that it was stored as.
    changed = changed_values(before, now)
    return [value.dotted_key for value in changed if digest(value.old) != digest(value.new)]


def _holds_work(folder: Path) -> bool:
    """Tell whether an agent was ever started, even if its attempts have been deleted since."""
    if any(map(runs.attempts_of, folder.glob(f"{runs.TRIALS}/*/*/*/*"))):
        return True
    trials = runs.load_run([folder]).trials
    return any(trial.attempts or runs.is_damaged(trial) for trial in trials)


def _claim(folder: Path) -> None:
    """Check that the folder is empty but for hidden files, and hide it from git."""
    names = [path.name for path in folder.iterdir()]
    if not all(name.startswith(".") for name in names):
        cause = "this folder holds other files, and no run"
        raise BadInput(cause, _USE_NEW_FOLDER, code="out-not-empty", file=folder)
    if not names:
        # A run inside the checkout could otherwise be committed, or taken for instruction files.
        (folder / ".gitignore").write_bytes(b"*\n")


def _require_same_shards(folder: Path, shard: tuple[int, int] | None) -> None:
    statuses = runs.load_statuses(folder)
    if shard and any(not status.shard or status.shard[1] != shard[1] for status in statuses):
        cause = f"the run in this folder was not divided into {shard[1]} shards"
        raise CheckFailed(cause, _USE_NEW_FOLDER, code="shards-differ", file=folder)
    if not shard and (missing := runs.missing_shards(statuses)):
        raise CannotJudge(
            f"shard {', '.join(missing)} is missing, so what the run has spent is unknown",
            "copy that shard's folder over this one, or run the shard again with `--shard`",
            code="missing-shard",
            file=folder,
        )
