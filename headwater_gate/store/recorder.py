"""Write a run folder, a finished piece at a time. What an agent was paid for is never replaced."""

from base64 import b64decode, b64encode
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from headwater_gate.base.errors import BadInput, CannotJudge, CheckFailed
from headwater_gate.base.files import locked, remove_tree
from headwater_gate.models.record import digest
from headwater_gate.models.trial import Plan, Trial, TrialKey
from headwater_gate.store import runs
from headwater_gate.store.checksummed_json import (
    Damaged,
    as_record,
    read_checksummed,
    write_checksummed,
)

_DIFFERENCES_SHOWN = 5
_FOR_PEOPLE = {"probes": {"__all__": {"title", "source", "mined"}}}

StoredChange = Mapping[str, tuple[bytes, str] | None]


class Attempt(NamedTuple):
    """One launch of an agent, before the verifier."""

    folder: Path
    trial: Trial
    change: StoredChange


class Recorder:
    def __init__(self, folder: Path, plan: Plan, shard: tuple[int, int] | None) -> None:
        self.folder = folder
        self._plan = plan
        self._digest = runs.stored_digest(folder)
        self._shard = shard
        self._stored_lists: set[str] = set()
        statuses = runs.load_statuses(folder)
        self.was_halted = any(status.halted for status in runs.current_statuses(statuses))
        self.stored_ceiling = runs.with_latest_budget(runs.load_plan(folder), statuses).budget_usd
        is_new = shard not in (status.shard for status in statuses)
        if is_new and plan.budget_usd == self.stored_ceiling:
            self.save_status(halted=self.was_halted)

    def save_status(self, *, hit_ceiling: bool = False, halted: bool = False) -> None:
        status = runs.ShardStatus(
            plan=self._digest,
            shard=self._shard,
            hit_ceiling=hit_ceiling,
            halted=halted,
            budget_usd=self._plan.budget_usd,
        )
        runs.save_status(self.folder, status)

    def new_attempt(self, key: TrialKey) -> Path:
        """From its first file on it counts against the ceiling, whatever happens next."""
        # Not by their count: an archive may have dropped one that was empty.
        last = max(map(runs.attempt_number, runs.attempts_of(self._place(key))), default=0)
        attempt = self._place(key) / f"attempt-{last + 1}"
        attempt.mkdir(parents=True)
        return attempt

    def save_attempt(self, attempt: Path, trial: Trial, change: StoredChange) -> None:
        files = {path: f and (b64encode(f[0]).decode(), f[1]) for path, f in change.items()}
        write_checksummed(attempt / runs.AGENT, {"trial": trial.as_json(), "change": files})

    def sound_attempt(self, key: TrialKey) -> Attempt | None:
        """The agent's finished work, if only the verifier is still to run."""
        for attempt in runs.attempts_of(self._place(key))[-1:]:
            try:
                content = read_checksummed(attempt / runs.AGENT)
            except (FileNotFoundError, Damaged):
                return None
            trial = as_record(Trial, content["trial"], attempt / runs.AGENT)
            change = {path: f and (b64decode(f[0]), f[1]) for path, f in content["change"].items()}
            if not trial.transcript.fault:
                return Attempt(attempt, trial, change)
        return None

    def save_trial(self, trial: Trial) -> Trial:
        place = self._place(trial.key)
        charges = runs.charges(place, self._plan.reserve_usd(trial.agent))
        finished = trial.finished or datetime.now(UTC).isoformat(timespec="seconds")
        account = {"charged_usd": sum(charges), "attempts": len(charges), "finished": finished}
        trial = trial.model_copy(update=account)
        content = trial.model_dump(exclude_defaults=True)
        if tests := content["transcript"].get("tests"):
            name = digest(tests["ids"])
            if name not in self._stored_lists:
                write_checksummed(self.folder / runs.TESTS / f"{name}.json", tests["ids"])
                self._stored_lists.add(name)
            tests["ids"] = name
        write_checksummed(place / runs.TRIAL, content)
        return trial

    def _place(self, key: TrialKey) -> Path:
        return self.folder.joinpath(runs.TRIALS, *map(str, key))


@contextmanager
def recording(folder: Path, plan: Plan, shard: tuple[int, int] | None) -> Iterator[Recorder]:
    """Start a run folder or take one up again, and keep other runs out of it meanwhile."""
    if folder.is_file():
        raise BadInput("this is a file", "give `--out` a new or empty folder", file=folder)
    folder.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        try:
            stack.enter_context(locked(folder, wait=False))
        except BlockingIOError:
            fix = "wait for it, or give `--out` another folder"
            raise BadInput("another run is using this folder", fix, file=folder) from None
        if not (folder / runs.PLAN).exists():
            _claim(folder)
            write_checksummed(folder / runs.PLAN, plan.as_json())
        elif not (changed := _differences(folder, plan, shard)):
            _require_same_shards(folder, shard)
        elif _holds_evidence(folder):
            shown = ", ".join(changed[:_DIFFERENCES_SHOWN])
            raise CheckFailed(
                f"this run was started with another plan (what differs: {shown})",
                "undo the change to resume it (a probe without `base` starts at HEAD, so check out "
                "the commit of then), or give `--out` a new folder",
                file=folder,
            )
        else:
            # No agent was ever launched: the new plan is the fix for whatever kept it from that.
            remove_tree(folder / runs.TRIALS)
            remove_tree(folder / runs.STATUS)
            write_checksummed(folder / runs.PLAN, plan.as_json())
        yield Recorder(folder, plan, shard)


def _differences(folder: Path, plan: Plan, shard: tuple[int, int] | None) -> list[str]:
    """A higher ceiling is none, except for a shard: the others have had their shares of the old."""
    stored = runs.with_latest_budget(runs.load_plan(folder), runs.load_statuses(folder))
    before, now = (each.model_dump(exclude=_FOR_PEOPLE) for each in (stored, plan))
    if not shard and plan.budget_usd > stored.budget_usd:
        now["budget_usd"] = stored.budget_usd
    return list(_differing_keys(before, now))


def _differing_keys(before: object, now: object, path: str = "") -> Iterator[str]:
    if isinstance(before, dict) and isinstance(now, dict):
        for key in before | now:
            yield from _differing_keys(before.get(key), now.get(key), f"{path}.{key}")
    elif digest(before) != digest(now):
        yield path[1:]


def _holds_evidence(folder: Path) -> bool:
    """A finished trial counts even if someone has deleted its attempts."""
    launched = any(map(runs.attempts_of, folder.glob(f"{runs.TRIALS}/*/*/*/*")))
    return launched or any(
        trial.attempts or runs.is_damaged(trial) for trial in runs.load_run([folder]).trials
    )


def _claim(folder: Path) -> None:
    names = [path.name for path in folder.iterdir()]
    if not all(name.startswith(".") for name in names):
        fix = "give `--out` a new or empty folder"
        raise BadInput("this folder holds other files, and no run", fix, file=folder)
    if not names:
        # Else a run inside the checkout could be committed, or taken for part of the corpus.
        (folder / ".gitignore").write_bytes(b"*\n")


def _require_same_shards(folder: Path, shard: tuple[int, int] | None) -> None:
    statuses = runs.load_statuses(folder)
    if shard and any(not status.shard or status.shard[1] != shard[1] for status in statuses):
        fix = "give `--out` a new folder"
        raise CheckFailed("this run was not divided into that many shards", fix, file=folder)
    if not shard and (missing := runs.missing_shards(statuses)):
        raise CannotJudge(
            f"shard {', '.join(missing)} is missing, and with it what it spent",
            "copy its folder over this one, or run it again with `--shard`",
            file=folder,
        )
