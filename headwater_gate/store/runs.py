"""Read run folders.

The files that shards have in common are identical, so shards can be copied over one another.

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
from headwater_gate.models.trial import Halt, Plan, Run, RunPart, Trial, TrialKey
from headwater_gate.store.checksummed_json import (
    Damaged,
    as_record,
    read_checksummed,
    write_checksummed,
)

PLAN, STATUS, TESTS, TRIALS = "plan.json", "status", "tests", "trials"
TRIAL, AGENT, LOG, DIFF = "trial.json", "agent.json", "log.jsonl", "diff.patch"
ERROR_OUTPUT, TEST_OUTPUT = "stderr.txt", "tests.txt"
_FROM_TRIAL_TO_RUN = len(TrialKey._fields) + 1


class ShardStatus(Record):
    """How a shard, or the whole run, last ended."""

    plan: str
    """Its digest, which shows when the folders of two plans were copied over one another."""
    shard: tuple[int, int] | None
    hit_ceiling: bool = False
    halted: bool = False
    halt: Halt | None = None
    """Why it halted, until it is resumed. Runs of format 1 do not say."""
    budget_usd: float = 0
    """The run budget that it had, which a resumed run may have raised above the plan's."""

    @property
    def name(self) -> str:
        return "{}-of-{}".format(*self.shard) if self.shard else "whole"


def trial_name(key: TrialKey) -> str:
    """Name a trial as its folder below `trials/` does."""
    return "/".join(map(str, key))


def load_plan(folder: Path) -> Plan:
    if not (folder / PLAN).is_file():
        raise BadInput(
            f"this folder is not a run: it has no {PLAN}",
            "give the folder that `headwater-gate run` was given as `--out`",
            code="not-a-run",
            file=folder,
        )
    return as_record(Plan, read_checksummed(folder / PLAN), folder / PLAN)


def stored_digest(folder: Path) -> str:
    """Return the digest of the plan's file, to which a later release's new keys add nothing."""
    return digest(read_checksummed(folder / PLAN))


def with_latest_budget(plan: Plan, statuses: Sequence[ShardStatus]) -> Plan:
    """Apply the highest budget that the run has been resumed with."""
    budget_usd = max([plan.budget_usd, *(status.budget_usd for status in statuses)])
    return plan.model_copy(update={"budget_usd": budget_usd})


def load_statuses(folder: Path) -> list[ShardStatus]:
    # macOS puts a `._NAME` beside each file of an archive.
    files = sorted(folder.glob(f"{STATUS}/[!.]*.json"))
    return [as_record(ShardStatus, read_checksummed(file), file) for file in files]


def save_status(folder: Path, status: ShardStatus) -> None:
    write_checksummed(folder / STATUS / f"{status.name}.json", status.as_json())


def current_statuses(statuses: Sequence[ShardStatus]) -> Sequence[ShardStatus]:
    """Return the statuses that still apply. A run on the merged folder replaces the shards' own."""
    return [status for status in statuses if not status.shard] or statuses


def load_run(folders: Sequence[Path]) -> Run:
    """Load a run from its folder, or from the folders of its shards."""
    plan, statuses = _one_run(folders)
    trials: list[Trial] = []
    trial_folders: dict[TrialKey, str] = {}
    charged = 0.0
    for folder in folders:
        for key, place in _trial_folders(folder, plan):
            if key in trial_folders:
                raise CannotJudge(
                    f"{trial_folders[key]} and {place} are the same trial",
                    "give each run or shard only once",
                    code="given-twice",
                )
            trial_folders[key] = place
            trial, cost = _load_trial_and_cost(plan, key, place, str(folder))
            if trial:
                trials.append(trial)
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
        trial_folders,
        round(charged, 6),
        out_of_money and not missing,
        missing,
        digest(read_checksummed(folders[0] / PLAN) | {"budget_usd": plan.budget_usd}),
        _parts(folders),
    )


def _parts(folders: Sequence[Path]) -> tuple[RunPart, ...]:
    parts = []
    for folder in folders:
        for status in current_statuses(load_statuses(folder)):
            parts.append(RunPart(str(folder.resolve()), status.shard, status.halt))
    return tuple(sorted(parts, key=lambda part: part.shard or (0, 0)))


def missing_shards(statuses: Sequence[ShardStatus]) -> tuple[str, ...]:
    """Name the shards, such as `2/3`, that have left no status."""
    shards = {status.shard for status in statuses if status.shard}
    count = max((total for _, total in shards), default=0)
    return tuple(f"{n}/{count}" for n in range(1, count + 1) if (n, count) not in shards)


def merge_runs(folders: Sequence[Path], out: Path) -> None:
    """Copy the shards of one run into `out`, which may hold some of them already."""
    existing = [out] if (out / PLAN).exists() else []
    _one_run([*folders, *existing])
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
            f"this folder is not a finished trial: it has no {TRIAL}",
            f"give a folder such as RUN/{TRIALS}/PROBE/AGENT/ARM/1",
            code="not-a-trial",
            file=folder,
        )
    return _read_trial(str(folder), str(folder.resolve().parents[_FROM_TRIAL_TO_RUN - 1]))


def attempts_of(folder: Path) -> list[Path]:
    attempts = (path for path in folder.glob("attempt-*") if attempt_number(path))
    return sorted(attempts, key=attempt_number)


def attempt_number(attempt: Path) -> int:
    """Return the N of `attempt-N`, or 0 for a folder with another name."""
    number = attempt.name.removeprefix("attempt-")
    return int(number) if number.isdecimal() else 0


def trial_diff(folder: Path) -> str:
    """Return the diff of a trial's last attempt, or nothing if the agent changed no file."""
    attempts = attempts_of(folder)
    if not attempts or not (attempts[-1] / DIFF).is_file():
        return ""
    return (attempts[-1] / DIFF).read_text(encoding="utf-8", errors="replace")


def charges(folder: Path, reserved_usd: float) -> list[float]:
    """Return the cost of each attempt. One that left no result counts as its reserved amount."""
    found = []
    for attempt in attempts_of(folder):
        try:
            found.append(read_checksummed(attempt / AGENT)["trial"]["charged_usd"])
        except (FileNotFoundError, Damaged):
            # The log is opened before the launch, so an empty folder has cost nothing.
            if any(attempt.iterdir()):
                found.append(reserved_usd)
    return found


def is_damaged(trial: Trial) -> bool:
    """Tell whether this record stands in for a trial whose file cannot be read."""
    fault = trial.transcript.fault
    return fault is not None and fault.code == Damaged.code


def _one_run(folders: Sequence[Path]) -> tuple[Plan, list[ShardStatus]]:
    """Check that the folders are distinct parts of one run, and return its plan and statuses."""
    plan = load_plan(folders[0])
    statuses: dict[str, ShardStatus] = {}
    for index, folder in enumerate(folders):
        own, plan_digest = load_statuses(folder), stored_digest(folder)
        has_other_plan = (
            index > 0 and load_plan(folder).without_descriptions() != plan.without_descriptions()
        )
        has_other_status = any(status.plan != plan_digest for status in own)
        if has_other_plan or has_other_status:
            raise BadInput(
                f"this folder holds trials of another plan than {folders[0] / PLAN}, so they "
                "cannot be compared",
                "give only the shards of one run",
                code="plans-differ",
                file=folder,
            )
        for status in own:
            if statuses.setdefault(status.name, status) is not status:
                what = f"shard {status.name}" if status.shard else "the run"
                raise CannotJudge(
                    f"{what} was given twice",
                    "give each folder only once",
                    code="given-twice",
                    file=folder,
                )
    if len({status.shard[1] for status in statuses.values() if status.shard}) > 1:
        raise CannotJudge(
            "these shards divide the plan in different ways",
            "give only shards that were run with the same N in `--shard I/N`",
            code="shards-differ",
        )
    return plan, list(statuses.values())


def _trial_folders(folder: Path, plan: Plan) -> Iterator[tuple[TrialKey, str]]:
    for assignment in plan.cells:
        place = folder / TRIALS / assignment.probe / assignment.agent
        arms = sorted(path.name for path in place.glob("*")) if plan.search else assignment.arms
        for arm in arms:
            parent = place / arm
            if not parent.is_dir():
                continue
            for entry in os.scandir(parent):
                if entry.name.isdecimal():
                    yield (
                        TrialKey(assignment.probe, assignment.agent, arm, int(entry.name)),
                        entry.path,
                    )


def _load_trial_and_cost(
    plan: Plan, key: TrialKey, place: str, run: str
) -> tuple[Trial | None, float]:
    """Return a trial and its cost. An unfinished trial is None, and a damaged one is not scored."""
    try:
        trial = _read_trial(place, run)
        if trial.key != key:
            raise Damaged("this file belongs to another trial", file=f"{place}/{TRIAL}")
        if not trial.transcript.fault:
            return trial, trial.charged_usd
    except FileNotFoundError:
        trial = None
    except Damaged as error:
        cause = f"{os.path.relpath(str(error.file), run)}: {error.cause}"
        cause += "; resume the run to restore it"
        fault = Fault(layer="environment", code=Damaged.code, cause=cause)
        trial = Trial(**key._asdict(), transcript=Transcript(fault=fault))
    return trial, sum(charges(Path(place), plan.reserve_usd(key.agent)))


def _read_trial(place: str, run: str) -> Trial:
    content = read_checksummed(f"{place}/{TRIAL}")
    if tests := content.get("transcript", {}).get("tests"):
        tests["ids"] = _test_ids(run, tests["ids"])
    return as_record(Trial, content, f"{place}/{TRIAL}")


@lru_cache(maxsize=1024)
def _test_ids(run: str, name: str) -> frozenset[str]:
    """Read a list of test ids once, for all the trials that share it."""
    path = Path(run, TESTS, f"{name}.json")
    if not path.is_file():
        raise Damaged("this list of tests is missing", "restore it from a copy", file=path)
    return frozenset(read_checksummed(path))
