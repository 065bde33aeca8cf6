"""One use of the Action: its inputs, its event, and what it comes to."""

import json
import os
import time
from base64 import b64encode
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self
from urllib.parse import urlsplit

from pydantic import BaseModel, Field, ValidationError

from headwater_gate.action.runner import quoted
from headwater_gate.base.errors import BadInput, CannotJudge, GateError
from headwater_gate.base.finding import Finding
from headwater_gate.base.git import Repo
from headwater_gate.models.config import SandboxName
from headwater_gate.models.trial import Plan

NOT_MEASURED = "not_measured"
WAIVER_LABEL = "headwater-gate-waived"
# GitHub ends a job after 360 minutes. The rest is for the trials under way, and for saving them.
MAX_MINUTES = 300
# The others run with secrets on a stranger's word, as pull_request_target does.
EVENTS = ("pull_request", "merge_group", "push", "schedule", "workflow_dispatch")
_BOT = {"NAME": "github-actions[bot]", "EMAIL": "github-actions[bot]@users.noreply.github.com"}


class Inputs(BaseModel):
    task: Literal["check", "campaign", "mine", "plan", "shard"]
    label: str
    require_measurement: bool = Field(alias="require-measurement")
    waiver_label: str = Field(alias="waiver-label", default=WAIVER_LABEL)
    max_minutes: float = Field(alias="max-minutes", default=MAX_MINUTES, gt=0)
    shard: str
    shards: str
    token: str = Field(repr=False)


class Blocker(NamedTuple):
    """Why no run can start, and what would let one start."""

    cause: str
    fix: str


@dataclass
class ActionResult:
    title: str
    exit_code: int = 0
    decision: str = NOT_MEASURED
    sections: list[str] = field(default_factory=list)
    """Markdown. After trials, the first is the report's headline."""
    report: str = ""
    findings: list[Finding] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    @classmethod
    def of_error(cls, error: GateError) -> Self:
        title = "could not judge" if isinstance(error, CannotJudge) else "cannot start"
        finding = Finding(
            "headwater-gate", error.file or "", error.line or 0, error.cause, error.fix
        )
        return cls(title, error.exit_code, "no_verdict", [quoted(error)], findings=[finding])

    @classmethod
    def unmeasured(cls, why: str) -> Self:
        sentence = f"Nothing was measured: {why}."
        return cls("nothing was measured", sections=[sentence], warnings=[sentence])

    @classmethod
    def unmeasured_and_failing(cls, why: str, fix: str) -> Self:
        sentence = f"Nothing was measured: {why}."
        return cls(
            "nothing was measured",
            CannotJudge.exit_code,
            sections=[sentence, fix],
            findings=[Finding("headwater-gate", "", 0, sentence, fix)],
        )

    @property
    def markdown(self) -> str:
        return "\n\n".join([f"## headwater-gate: {self.title}", *self.sections, self.report])


@dataclass(frozen=True)
class Work:
    """The part of a task that has to wait until action.yml has fetched what it needs."""

    sandbox: SandboxName
    do: Callable[[], ActionResult | None]
    plan: Plan | None = None
    """Set where the work is to run trials."""
    shard: tuple[int, int] | None = None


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
            cause = f"the input `{first['loc'][0]}` is wrong: {first['msg']}"
            raise BadInput(cause, "correct it in the workflow") from None
        if (event := os.environ["GITHUB_EVENT_NAME"]) not in EVENTS:
            raise BadInput(f"the Action does not run on {event}", f"use {', '.join(EVENTS)}")
        payload = json.loads(Path(os.environ["GITHUB_EVENT_PATH"]).read_bytes())
        return cls(Repo.find(), inputs, event, payload)

    @property
    def folder(self) -> Path:
        return Path(os.environ["RUNNER_TEMP"], "headwater-gate")

    @property
    def shards_folder(self) -> Path:
        return self.folder / "shards"

    @property
    def deadline(self) -> float:
        """After this value of `time.monotonic`, no trial starts."""
        return self.started + 60 * self.inputs.max_minutes

    @property
    def pull(self) -> dict[str, Any]:
        pull: dict[str, Any] = self.payload["pull_request"] if self.event == "pull_request" else {}
        return pull

    @property
    def closed(self) -> bool:
        """Labels and edits go on starting runs after the merge."""
        return self.pull.get("state") == "closed"

    @property
    def from_fork(self) -> bool:
        """A fork that was deleted has no repository."""
        head = (self.pull["head"]["repo"] or {}) if self.pull else None
        return head is not None and head.get("id") != self.pull["base"]["repo"]["id"]

    def has_label(self, label: str) -> bool:
        return any(each["name"].casefold() == label.casefold() for each in self.pull["labels"])

    def was_started_by_label(self, label: str) -> bool:
        if self.payload.get("action") != "labeled":
            return False
        added: str = self.payload["label"]["name"]
        return added.casefold() == label.casefold()

    def base(self) -> str | None:
        if self.event == "merge_group":
            return self.repo.require_commit(self.payload["merge_group"]["base_sha"])
        if not self.pull:
            return None
        # The event's base can be older than the one that GitHub merged into.
        if self.repo.commit("HEAD^2") == self.pull["head"]["sha"]:
            return self._merged_into()
        base = self.repo.require_commit(self.pull["base"]["sha"])
        if not self._includes("HEAD", base):
            raise CannotJudge(
                "the checkout does not include the base branch, so the arms differ by more",
                "give actions/checkout `fetch-depth: 0` and no `ref`",
            )
        return base

    def _merged_into(self) -> str:
        """Just after the base branch was changed, GitHub may still offer the old test merge."""
        parent, target = self.repo.require_commit("HEAD^1"), self.pull["base"]
        tip = self.repo.commit(f"refs/remotes/origin/{target['ref']}")
        if tip and parent != target["sha"] and not self._includes(tip, parent):
            raise CannotJudge("the checkout is a merge into another branch", "push a commit")
        return parent

    def _includes(self, commit: str, ancestor: str) -> bool:
        return self.repo.text("merge-base", ancestor, commit, ok=(0, 1)) == ancestor

    def reader(self) -> Repo:
        """The repository, with a token for this GitHub server that never touches the disk."""
        server = os.environ["GITHUB_SERVER_URL"]
        header = f"http.{server}/.extraheader"
        login = b64encode(f"x-access-token:{self.inputs.token}".encode()).decode()
        settings = [
            # The empty value drops a header that the checkout left behind.
            (header, ""),
            (header, f"Authorization: Basic {login}"),
            # Submodules are often named by an SSH address, and a runner has no SSH key.
            (f"url.{server}/.insteadOf", f"git@{urlsplit(server).hostname}:"),
        ]
        env = {"GIT_CONFIG_COUNT": str(len(settings))}
        for index, (key, value) in enumerate(settings):
            env |= {f"GIT_CONFIG_KEY_{index}": key, f"GIT_CONFIG_VALUE_{index}": value}
        return Repo(self.repo.root, self.repo.env | env)

    def writer(self) -> Repo:
        """The same, with a name to commit under."""
        if self.event in ("pull_request", "merge_group"):
            fix = "run it on push, schedule or workflow_dispatch"
            raise BadInput(f"the task {self.inputs.task} does not run on {self.event}", fix)
        env = {f"GIT_{role}_{k}": v for role in ("AUTHOR", "COMMITTER") for k, v in _BOT.items()}
        return Repo(self.repo.root, self.reader().env | env)
