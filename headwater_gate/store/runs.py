"""Read run folders. Shards share no file but equal ones, so they can be copied over one another.

plan.json
status/SHARD.json
tests/DIGEST.json                     a list of test ids, once for all trials that share it
trials/PROBE/AGENT/ARM/REPETITION/
    trial.json
    attempt-N/                        made before the launch: agent.json, the log, the diff
"""

import os
import shutil
from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path

from headwater_gate.base.errors import BadInput, CannotJudge
from headwater_gate.models.record import Record, digest
from headwater_gate.models.transcript import Fault, Transcript
from headwater_gate.models.trial import Plan, Run, Trial, TrialKey
from headwater_gate.store.checksummed_json import (
    Damaged,
    as_record,
    read_checksummed,
    write_checksummed,
)

PLAN, STATUS, TESTS, TRIALS = "plan.json", "status", "tests", "trials"
TRIAL, AGENT, LOG, DIFF = "trial.json", "agent.json", "log.jsonl", "diff.patch"
_RESTORABLE = "; `run` restores it"
_FROM_TRIAL_TO_RUN = len(TrialKey._fields) + 1


class ShardStatus(Record):
    plan: str
    """Its digest, which shows when the folders of two plans were copied over one another."""
    shard: tuple[int, int] | None
    hit_ceiling: bool = False
    halted: bool = False
    budget_usd: float = 0
    """The ceiling that it ran under, which a resumed run may have raised above the plan's."""

    @property
    def name(self) -> str:
        return "{}-of-{}".format(*self.shard) if self.shard else "whole"


def load_plan(folder: Path) -> Plan:
    if not (folder / PLAN).is_file():
        raise BadInput(f"not a run: it has no {PLAN}", "give the `--out` of a run", file=folder)
    return as_record(Plan, read_checksummed(folder / PLAN), folder / PLAN)


def stored_digest(folder: Path) -> str:
    """Of the plan as its file has it: a later release may fill in keys that the file lacks."""
    return digest(read_checksummed(folder / PLAN))


def with_latest_budget(plan: Plan, statuses: Sequence[ShardStatus]) -> Plan:
    ceiling = max([plan.budget_usd, *(status.budget_usd for status in statuses)])
    return plan.model_copy(update={"budget_usd": ceiling})


def load_statuses(folder: Path) -> list[ShardStatus]:
    # macOS puts a `._NAME` beside each file of an archive.
    files = sorted(folder.glob(f"{STATUS}/[!.]*.json"))
    return [as_record(ShardStatus, read_checksummed(file), file) for file in files]


def save_status(folder: Path, status: ShardStatus) -> None:
    write_checksummed(folder / STATUS / f"{status.name}.json", status.as_json())


def current_statuses(statuses: Sequence[ShardStatus]) -> Sequence[ShardStatus]:
    """A run on the merged folder comes after the shards, and speaks for them."""
    return [status for status in statuses if not status.shard] or statuses


def load_run(folders: Sequence[Path]) -> Run:
    plan, statuses = _one_run(folders)
    trials: list[Trial] = []
    places: dict[TrialKey, str] = {}
    charged = 0.0
    for folder in folders:
        for key, place in _trial_folders(folder, plan):
            if key in places:
                raise CannotJudge(f"{places[key]} and {place} are one trial", "give each run once")
            places[key] = place
            trial, cost = _load_or_account(plan, key, place, str(folder))
            trials += [trial] if trial else []
            charged += cost
    plan = with_latest_budget(plan, statuses)
    missing = missing_shards(statuses)
    # While any shard has money left or is missing, its trials are still to come.
    out_of_money = bool(statuses) and all(
        status.hit_ceiling for status in current_statuses(statuses)
    )
    return Run(
        plan,
        tuple(sorted(trials, key=lambda trial: trial.key)),
        places,
        round(charged, 6),
        out_of_money and not missing,
        missing,
        digest(read_checksummed(folders[0] / PLAN) | {"budget_usd": plan.budget_usd}),
    )


def missing_shards(statuses: Sequence[ShardStatus]) -> tuple[str, ...]:
    shards = {status.shard for status in statuses if status.shard}
    count = max((of for _, of in shards), default=0)
    return tuple(f"{n}/{count}" for n in range(1, count + 1) if (n, count) not in shards)


def merge_runs(folders: Sequence[Path], out: Path) -> None:
    _one_run([*folders, *([out] if (out / PLAN).exists() else [])])
    for folder in folders:
        shutil.copytree(folder, out, dirs_exist_ok=True)
    # Shards from different releases spell one plan differently, and only one spelling is kept.
    kept = stored_digest(out)
    for status in load_statuses(out):
        if status.plan != kept:
            save_status(out, status.model_copy(update={"plan": kept}))


def load_trial(folder: Path) -> Trial:
    if not (folder / TRIAL).is_file():
        raise BadInput(
            f"not a finished trial: it has no {TRIAL}",
            f"give a folder such as RUN/{TRIALS}/PROBE/AGENT/ARM/1",
            file=folder,
        )
    return _read_trial(str(folder), str(folder.resolve().parents[_FROM_TRIAL_TO_RUN - 1]))


def attempts_of(folder: Path) -> list[Path]:
    attempts = (path for path in folder.glob("attempt-*") if attempt_number(path))
    return sorted(attempts, key=attempt_number)


def attempt_number(attempt: Path) -> int:
    number = attempt.name.removeprefix("attempt-")
    return int(number) if number.isdecimal() else 0


def trial_diff(folder: Path) -> str:
    diffs = [attempt / DIFF for attempt in attempts_of(folder)[-1:] if (attempt / DIFF).is_file()]
    return diffs[0].read_text(encoding="utf-8", errors="replace") if diffs else ""


def charges(folder: Path, reserve: float) -> list[float]:
    """For each launch of a trial. One that left no account may have used its whole reserve."""
    found = []
    for attempt in attempts_of(folder):
        try:
            found.append(read_checksummed(attempt / AGENT)["trial"]["charged_usd"])
        except (FileNotFoundError, Damaged):
            # The log is opened before the launch, so an empty folder has cost nothing.
            found += [reserve] if any(attempt.iterdir()) else []
    return found


def is_damaged(trial: Trial) -> bool:
    """Whether it stands in for a trial whose file cannot be read."""
    fault = trial.transcript.fault
    return fault is not None and fault.cause.endswith(_RESTORABLE)


def _one_run(folders: Sequence[Path]) -> tuple[Plan, list[ShardStatus]]:
    plan = load_plan(folders[0])
    statuses: dict[str, ShardStatus] = {}
    for index, folder in enumerate(folders):
        own, plan_digest = load_statuses(folder), stored_digest(folder)
        if (index and load_plan(folder) != plan) or any(s.plan != plan_digest for s in own):
            raise BadInput(
                f"this holds trials of another plan than {folders[0] / PLAN}, so they cannot be "
                "compared",
                "give the shards of one run",
                file=folder,
            )
        for status in own:
            if statuses.setdefault(status.name, status) is not status:
                what = f"shard {status.name}" if status.shard else "the run"
                raise CannotJudge(f"{what} was given twice", "give each once", file=folder)
    if len({status.shard[1] for status in statuses.values() if status.shard}) > 1:
        raise CannotJudge("these shards divide the plan in different ways", "give one set of them")
    return plan, list(statuses.values())


def _trial_folders(folder: Path, plan: Plan) -> Iterator[tuple[TrialKey, str]]:
    for cell in plan.cells:
        for arm in cell.arms:
            parent = folder / TRIALS / cell.probe / cell.agent / arm
            for entry in os.scandir(parent) if parent.is_dir() else ():
                if entry.name.isdecimal():
                    yield TrialKey(cell.probe, cell.agent, arm, int(entry.name)), entry.path


def _load_or_account(plan: Plan, key: TrialKey, place: str, run: str) -> tuple[Trial | None, float]:
    try:
        trial = _read_trial(place, run)
        if trial.key != key:
            raise Damaged("this file belongs to another trial", file=f"{place}/{TRIAL}")
        if not trial.transcript.fault:
            return trial, trial.charged_usd
    except FileNotFoundError:
        trial = None
    except Damaged as error:
        cause = f"{os.path.relpath(str(error.file), run)}: {error.cause}{_RESTORABLE}"
        fault = Fault(layer="environment", cause=cause)
        trial = Trial(**key._asdict(), transcript=Transcript(fault=fault))
    return trial, sum(charges(Path(place), plan.reserve_usd(key.agent)))


def _read_trial(place: str, run: str) -> Trial:
    content = read_checksummed(f"{place}/{TRIAL}")
    if tests := content.get("transcript", {}).get("tests"):
        tests["ids"] = _test_ids(run, tests["ids"])
    return as_record(Trial, content, f"{place}/{TRIAL}")


@lru_cache(maxsize=1024)
def _test_ids(run: str, name: str) -> frozenset[str]:
    path = Path(run, TESTS, f"{name}.json")
    if not path.is_file():
        raise Damaged("this list of tests is missing", "restore it from a copy", file=path)
    return frozenset(read_checksummed(path))
