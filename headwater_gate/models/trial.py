"""A plan, and the trials that carry it out.

Stored runs lack the fields that were added after them. So a new field needs a default that means
what happened before it existed. A stored run can be resumed as long as the field keeps that value.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any, Literal, NamedTuple

from pydantic import Field

from headwater_gate.models.config import AgentSettings, Arm, Check, SandboxName
from headwater_gate.models.probe import Probe
from headwater_gate.models.record import Record, digest
from headwater_gate.models.rules import Rule, RuleResult
from headwater_gate.models.transcript import Transcript, Verdict

Cap = Literal["time", "turns", "cost", "loop", "output", "disk", "self-kill"]
CostSource = Literal["reported", "computed", "unknown"]


_DESCRIPTIONS: dict[str, Any] = {
    "probes": {"__all__": {"title", "source", "mined"}},
    "rules": {"__all__": {"says", "examples"}},
    "instructions": True,
    "instruction_tokens": True,
}


class PlannedArm(Record):
    settings: Arm = Field(default_factory=Arm)
    files: dict[str, str]
    """The files that it adds to the starting commit: each path with a digest of its content."""
    linked: dict[str, str] = Field(default_factory=dict)
    """Likewise, the documents that it adds where a starting commit lacks them."""


class ProbeAssignment(Record):
    """A probe and an agent, with the arms that they run in."""

    probe: str
    agent: str
    arms: tuple[str, ...]


class Plan(Record):
    """Everything that a result depends on, fixed before the first trial."""

    tier: str
    shelf_version: int
    base: str | None = None
    """The commit given as `--base`."""
    sandbox: SandboxName
    network: tuple[str, ...] = ()
    corpus: tuple[str, ...]
    checks: dict[str, Check] = Field(default_factory=dict)
    repetitions: int
    trial_usd: float
    budget_usd: float
    agents: dict[str, AgentSettings | None]
    """None for `reference` and `noop`."""
    arms: dict[str, PlannedArm]
    probes: dict[str, Probe]
    """With `base` and `tests` filled in."""
    cells: tuple[ProbeAssignment, ...]
    left_out: tuple[str, ...] = ()
    """A sentence for each probe that is kept out of the run or out of one comparison."""
    chosen_last: tuple[str, ...] = ()
    """The probes that no arm had ever passed when the run started."""
    recorded_usd: dict[str, float] = Field(default_factory=dict)
    """What a trial of each probe had cost when the run started, if probes were chosen by that."""
    screen: bool = False
    max_cost_increase: float | None = None
    rules: dict[str, Rule] = Field(default_factory=dict)
    new_rules: tuple[str, ...] = ()
    """Those that arrive with the change under test. They are graded, but do not judge it."""
    inapplicable_rules: dict[str, dict[str, str]] = Field(default_factory=dict)
    """For each probe, the rules that name something which its starting commit lacks, and what."""
    instructions: dict[str, dict[str, str]] = Field(default_factory=dict)
    """For each arm, the text of its instruction files. Reports find a rule's sentence in it."""
    instruction_tokens: dict[str, dict[str, int]] = Field(default_factory=dict)
    """For each agent and arm, about how many tokens of instructions it loads at the start."""
    search: str | None = None
    """For `trim` and `culprit`, which make their arms as they go: a digest of what they search."""

    @property
    def digest(self) -> str:
        return digest(self.as_json())

    @property
    def trials(self) -> int:
        """The count if every repetition runs. Trials that retest a suspect probe are extra."""
        return self.repetitions * sum(len(each.arms) for each in self.cells)

    @property
    def projected_usd(self) -> float:
        each_repetition = sum(len(each.arms) * self.reserve_usd(each.agent) for each in self.cells)
        return round(self.repetitions * each_repetition, 6)

    def without_descriptions(self) -> dict[str, Any]:
        """Return all that results depend on. A run can be resumed after the rest has changed."""
        return self.model_dump(exclude=_DESCRIPTIONS)

    def rules_shared_with(self, other: "Plan") -> set[str]:
        """Name the rules that both plans have, and that grade alike in them."""
        shared = set()
        for name in self.rules.keys() & other.rules.keys():
            ours, theirs = self.rules[name], other.rules[name]
            if (ours.when, ours.must, ours.never) == (theirs.when, theirs.must, theirs.never):
                shared.add(name)
        return shared

    def reserve_usd(self, agent: str) -> float:
        return self.trial_usd if self.agents[agent] else 0


class Usage(Record):
    """None is unknown, never zero."""

    usd: float | None = None
    usd_source: CostSource = "unknown"
    input_tokens: int | None = None
    """Cached tokens included, whatever the CLI's own habit."""
    cached_tokens: int | None = None
    output_tokens: int | None = None
    tokens_source: Literal["reported", "metered", "unknown"] = "unknown"
    turns: int | None = None
    seconds: float | None = None


class TrialKey(NamedTuple):
    probe: str
    agent: str
    arm: str
    repetition: int
    """From 1. Those above the plan's `repetitions` confirm a suspect probe."""


class Trial(Record):
    probe: str
    agent: str
    arm: str
    repetition: int
    wording: int = 0
    """Which of the probe's prompts was used."""
    transcript: Transcript
    usage: Usage = Field(default_factory=Usage)
    charged_usd: float = 0
    """What counts against the run budget: the cost of every attempt. An attempt of unknown cost
    counts as its whole reserved amount."""
    attempts: int = 1
    cap: Cap | None = None
    """The trial limit that ended it, or `self-kill` where one of its own commands did."""
    crash: str | None = None
    """The last output and exit status of an agent that crashed, unless that was an
    infrastructure error."""
    cli_version: str | None = None
    model: str | None = None
    """The model that served it."""
    environment: str | None = None
    refused_hosts: tuple[str, ...] = ()
    restored: tuple[str, ...] = ()
    """Test files and runner settings that the agent changed, and the verifier put back."""
    finished: str | None = None
    """When it was stored, in ISO 8601. Trials of format 1 do not say."""

    @property
    def key(self) -> TrialKey:
        return TrialKey(self.probe, self.agent, self.arm, self.repetition)


class Graded(NamedTuple):
    trial: Trial
    verdict: Verdict
    obedience: Mapping[str, RuleResult] = MappingProxyType({})
    """The result of each rule. It stands beside the verdict, and never changes it."""


class Halt(Record):
    """The error that halted a run, as the terminal showed it."""

    cause: str
    fix: str = ""


class RunPart(NamedTuple):
    """A whole run or one of its shards, and the folder in which it can be resumed."""

    folder: str
    shard: tuple[int, int] | None = None
    halt: Halt | None = None


@dataclass(frozen=True)
class Run:
    """What one or more run folders hold."""

    plan: Plan
    trials: tuple[Trial, ...]
    """Sorted by key."""
    folders: Mapping[TrialKey, str]
    """Where each trial lies on disk."""
    charged_usd: float
    """Unfinished attempts included."""
    hit_ceiling: bool = False
    """The budget ended the run, so trials that are missing will not be run."""
    missing_shards: tuple[str, ...] = ()
    plan_digest: str = ""
    """Of the plan as it was stored, so that fields added since do not change it."""
    parts: tuple[RunPart, ...] = ()
