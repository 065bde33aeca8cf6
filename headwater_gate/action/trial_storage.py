"""Where a job keeps its trials, so that a later attempt or the final job can go on from them.

Artifacts carry shards to the final job and results to people. They cannot carry trials to the next
attempt, since "Re-run all jobs" drops them. The Actions cache does that.
"""

import os
import secrets
from pathlib import Path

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
        self._part = "shard-{}of{}".format(*shard) if shard else "run"
        # The cache gives a folder back only at the path from which it was saved.
        self.folder = context.folder / f"{context.inputs.task}-{self._part}"

    def ask_for_earlier_trials(self, plan: Plan) -> None:
        """Tell action.yml which cache entries hold trials of this very plan."""
        context = self._context
        owner = f"pr{context.pull['number']}" if context.pull else os.environ["GITHUB_RUN_ID"]
        # Without shards, a first attempt pays only if the comment remembers no earlier run. Then
        # either there was none, or someone deleted the comment in order to measure afresh.
        resumes = attempt() > 1 or self._shard or context.inputs.shards
        remove_tree(self.folder)
        set_outputs(
            trials=self.folder,
            trials_key=f"headwater-gate-trials-{owner}-{plan.digest}-{self._part}-",
            resume="true" if resumes else "",
        )

    def open_run(self) -> Path:
        """The run folder, with the trials that are paid for already.

        The artifact is announced before any trial, so that a cancelled run is saved too.
        """
        name = f"{self._part}-{attempt()}-{secrets.token_hex(3)}"
        if self._shard:
            # All shards are downloaded into one folder, so each needs a name that is used once.
            run = self.folder / name
            for earlier in list(self.folder.glob(f"{self._part}-*")):
                earlier.rename(run)
            (run / _FINISHED).unlink(missing_ok=True)
        else:
            run = self.folder / "run"
            self._take_in_shards(run)
        set_outputs(artifact=f"headwater-gate-{name}", upload=self.folder)
        return run

    def _take_in_shards(self, run: Path) -> None:
        """An earlier attempt that got as far as its own status has all the shards in it."""
        if not self._context.inputs.shards or any(not s.shard for s in load_statuses(run)):
            return
        shards = _arrived_shards(self._context.shards_folder)
        remove_tree(run)
        merge_runs(shards, run)
        (run / _FINISHED).unlink()


def mark_finished(shard: Path) -> None:
    (shard / _FINISHED).touch()


def _arrived_shards(folder: Path) -> list[Path]:
    """A job that was run again replaces its earlier attempt. Two in one attempt are a double."""
    places: dict[str, dict[int, list[Path]]] = {}
    for path in sorted(folder.glob("shard-*-*-*")):
        _, shard, tried, _ = path.name.split("-")
        places.setdefault(shard, {}).setdefault(int(tried), []).append(path)
    if not places:
        raise CannotJudge("no shard arrived", "see why their jobs failed, and run them again")
    arrived = []
    for shard, by_attempt in places.items():
        latest = by_attempt[max(by_attempt)]
        # If this job ran the rest of a shard, a re-run of that shard would pay for it again.
        if not all((path / _FINISHED).exists() for path in latest):
            cause = f"shard {shard.replace('of', '/')} did not finish"
            raise CannotJudge(cause, f"see why its job stopped. {RE_RUN}")
        arrived += latest
    return arrived
