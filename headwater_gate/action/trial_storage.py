"""Where a job keeps its trials, so that a later attempt or the final job can continue from them.

Artifacts carry shards to the final job and results to people. They cannot carry trials to the next
attempt, since "Re-run all jobs" drops them. The Actions cache does that.
"""

import os
import secrets
from pathlib import Path

from headwater_gate.action.comment import result_key
from headwater_gate.action.context import ActionContext
from headwater_gate.action.runner import RE_RUN, attempt, set_outputs
from headwater_gate.base.errors import CannotJudge
from headwater_gate.base.files import remove_tree
from headwater_gate.models.trial import Plan
from headwater_gate.store.runs import load_statuses, merge_runs

_FINISHED = "finished"


class TrialStorage:
    """The folder of one shard, or of the whole run."""

    def __init__(self, context: ActionContext, shard: tuple[int, int] | None) -> None:
        self._context, self._shard = context, shard
        self._part = f"shard-{shard[0]}of{shard[1]}" if shard else "run"
        # The cache gives a folder back only at the path from which it was saved.
        self.folder = context.folder / f"{context.inputs.task}-{self._part}"
        self._name = f"{self._part}-{attempt()}-{secrets.token_hex(3)}"
        self.artifact = f"headwater-gate-{self._name}"

    def ask_for_earlier_trials(self, plan: Plan) -> None:
        """Tell action.yml which cache entries hold trials that this run can use."""
        context = self._context
        owner = f"pr{context.pull['number']}" if context.pull else os.environ["GITHUB_RUN_ID"]
        sharded = bool(self._shard or context.inputs.shards)
        # One runner can continue on the base that it started with, though the branch has moved.
        # Shards cannot, since those with no earlier trials would use the new base.
        plan_key = plan.digest if sharded else result_key(plan)
        # Without shards, a first attempt pays only if the comment remembers no earlier run. Then
        # either there was none, or someone deleted the comment in order to measure again.
        resumes = sharded or attempt() > 1
        remove_tree(self.folder)
        set_outputs(
            trials=self.folder,
            trials_key=f"headwater-gate-trials-{owner}-{plan_key}-{self._part}-",
            resume="true" if resumes else "",
        )

    def open_run(self) -> Path:
        """Return the run folder, with the trials that are already paid for in it.

        The artifact is announced before any trial starts, so that a cancelled run is saved too.
        """
        if self._shard:
            # All shards are downloaded into one folder, so each needs a name that is used once.
            run = self.folder / self._name
            for earlier in list(self.folder.glob(f"{self._part}-*")):
                earlier.rename(run)
            (run / _FINISHED).unlink(missing_ok=True)
        else:
            run = self.folder / "run"
            if self._context.inputs.shards and not _has_all_shards(run):
                self._merge_shards_into(run)
        set_outputs(artifact=self.artifact, upload=self.folder)
        return run

    def _merge_shards_into(self, run: Path) -> None:
        shards = _downloaded_shards(self._context.shards_folder)
        remove_tree(run)
        merge_runs(shards, run)
        (run / _FINISHED).unlink()


def mark_finished(shard: Path) -> None:
    (shard / _FINISHED).touch()


def _has_all_shards(run: Path) -> bool:
    """Whether an earlier attempt merged the shards. It writes its own status only after that."""
    return any(not status.shard for status in load_statuses(run))


def _downloaded_shards(folder: Path) -> list[Path]:
    """Return the folders of each shard's latest attempt.

    If one attempt ran a shard twice, both folders are returned, and merging reports that.
    """
    by_shard: dict[str, dict[int, list[Path]]] = {}
    for path in sorted(folder.glob("shard-*-*-*")):
        _, shard, attempt_number, _ = path.name.split("-")
        by_attempt = by_shard.setdefault(shard, {})
        by_attempt.setdefault(int(attempt_number), []).append(path)
    if not by_shard:
        raise CannotJudge("no shard arrived", f"see why the jobs named `shard` failed. {RE_RUN}")
    folders = []
    for shard, by_attempt in by_shard.items():
        latest = by_attempt[max(by_attempt)]
        # If this job ran the rest of a shard, a re-run of that shard would pay for it again.
        if not all((path / _FINISHED).exists() for path in latest):
            cause = f"shard {shard.replace('of', '/')} did not finish"
            raise CannotJudge(cause, f"see why its job stopped. {RE_RUN}")
        folders += latest
    return folders
