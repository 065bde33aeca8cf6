"""One use of the Action: its inputs, the event that started it, and the checkout."""

import json
import os
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, Field, ValidationError

from headwater_gate.base.errors import BadInput, CannotJudge
from headwater_gate.base.git import Repo
from headwater_gate.base.git_commands import Login

WAIVER_LABEL = "headwater-gate-waived"
# GitHub ends a job after 360 minutes. The rest is for finishing and saving the running trials.
MAX_MINUTES = 300
# Other events, such as pull_request_target, let an outside contributor start a job with secrets.
EVENTS = ("pull_request", "merge_group", "push", "schedule", "workflow_dispatch")
_BOT_NAME = "github-actions[bot]"
_BOT_EMAIL = "github-actions[bot]@users.noreply.github.com"


class Inputs(BaseModel):
    """The inputs of action.yml, which describes each."""

    task: Literal["check", "campaign", "mine", "plan", "shard"]
    label: str
    require_measurement: bool = Field(alias="require-measurement")
    waiver_label: str = Field(alias="waiver-label", default=WAIVER_LABEL)
    max_minutes: float = Field(alias="max-minutes", default=MAX_MINUTES, gt=0)
    shard: str
    shards: str
    token: str = Field(repr=False)


@dataclass(frozen=True)
class ActionContext:
    repo: Repo
    inputs: Inputs
    event: str
    payload: dict[str, Any]
    started: float = field(default_factory=time.monotonic)

    @classmethod
    def from_environment(cls) -> Self:
        try:
            inputs = Inputs.model_validate_json(os.environ["HEADWATER_GATE_INPUTS"])
        except ValidationError as error:
            first = error.errors()[0]
            cause = f"the input `{first['loc'][0]}` is not valid: {first['msg']}"
            raise BadInput(cause, "correct it under `with` in the workflow") from None
        event = os.environ["GITHUB_EVENT_NAME"]
        if event not in EVENTS:
            fix = f"start the workflow on one of {', '.join(EVENTS)}"
            raise BadInput(f"the Action does not run on {event}", fix)
        payload = json.loads(Path(os.environ["GITHUB_EVENT_PATH"]).read_bytes())
        return cls(Repo.find(), inputs, event, payload)

    @property
    def folder(self) -> Path:
        """Our working folder on the runner, outside the checkout."""
        return Path(os.environ["RUNNER_TEMP"], "headwater-gate")

    @property
    def shards_folder(self) -> Path:
        return self.folder / "shards"

    @property
    def deadline(self) -> float:
        """No trial starts after this value of `time.monotonic`."""
        return self.started + 60 * self.inputs.max_minutes

    @property
    def login(self) -> Login:
        return Login(os.environ["GITHUB_SERVER_URL"], self.inputs.token, _BOT_NAME, _BOT_EMAIL)

    @property
    def pull(self) -> dict[str, Any]:
        """The event's pull request. Empty for any other event."""
        if self.event != "pull_request":
            return {}
        pull: dict[str, Any] = self.payload["pull_request"]
        return pull

    @property
    def closed(self) -> bool:
        """Whether the pull request is closed. Labels and edits start runs even after a merge."""
        return self.pull.get("state") == "closed"

    @property
    def from_fork(self) -> bool:
        if not self.pull:
            return False
        head_repository = self.pull["head"]["repo"]  # None if the fork has been deleted.
        return not head_repository or head_repository["id"] != self.pull["base"]["repo"]["id"]

    def has_label(self, label: str) -> bool:
        return any(each["name"].casefold() == label.casefold() for each in self.pull["labels"])

    def was_started_by_label(self, label: str) -> bool:
        if self.payload.get("action") != "labeled":
            return False
        added: str = self.payload["label"]["name"]
        return added.casefold() == label.casefold()

    def require_merged_code(self) -> None:
        """Reject a task that pushes to the repository if the checkout is an unmerged change."""
        if self.event in ("pull_request", "merge_group"):
            fix = "run it on push, schedule or workflow_dispatch"
            raise BadInput(f"the task {self.inputs.task} does not run on {self.event}", fix)

    def base(self) -> str | None:
        """Return the commit that the change is compared with, or None if there is no change."""
        if self.event == "merge_group":
            return self.repo.require_commit(self.payload["merge_group"]["base_sha"])
        if not self.pull:
            return None
        # The event's base can be older than the commit that GitHub's test merge was made on.
        if self.repo.commit("HEAD^2") == self.pull["head"]["sha"]:
            return self._base_of_test_merge()
        base = self.repo.require_commit(self.pull["base"]["sha"])
        if not self._includes("HEAD", base):
            raise CannotJudge(
                "the checkout does not include the base branch, so a comparison would measure "
                "more than this pull request",
                "give actions/checkout `fetch-depth: 0` and no `ref`",
            )
        return base

    def _base_of_test_merge(self) -> str:
        parent, target = self.repo.require_commit("HEAD^1"), self.pull["base"]
        tip = self.repo.commit(f"refs/remotes/origin/{target['ref']}")
        # Just after the base branch was changed, GitHub may still offer the old test merge.
        if tip and parent != target["sha"] and not self._includes(tip, parent):
            raise CannotJudge(
                "GitHub checked out a merge into another branch than the pull request's base",
                "push a commit, so that GitHub makes a new test merge",
            )
        return parent

    def _includes(self, commit: str, ancestor: str) -> bool:
        return self.repo.text("merge-base", ancestor, commit, ok=(0, 1)) == ancestor
