"""The settings in gate.yml."""

from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, field_validator, model_validator

from headwater_gate.models.record import Dollars, Name, Positive, Record, RepoPath, SetOf

PRESENT, ABSENT, BASELINE = "present", "absent", "baseline"
REFERENCE, NOOP = "reference", "noop"
BUILT_IN_ARMS = (PRESENT, ABSENT, BASELINE)
BUILT_IN_AGENTS = (REFERENCE, NOOP)

CliKind = Literal["claude", "codex", "gemini", "copilot", "opencode"]
CloudName = Literal["bedrock", "vertex"]
RunnerName = Literal["pytest", "go", "vitest", "jest", "node", "cargo", "junit"]
SandboxName = Literal["bubblewrap", "none"]
VariableName = Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")]
Command = str | Annotated[tuple[str, ...], Field(min_length=1)]


def argv(command: Command) -> tuple[str, ...]:
    """Text is a shell command; a list is a program and its arguments."""
    return ("sh", "-c", command) if isinstance(command, str) else command


class TestSettings(Record):
    runner: RunnerName | None = None
    """If left out, it is detected from the manifest nearest to the tests."""
    directory: RepoPath | None = None
    """The folder that holds the project's manifest. Its commands run there."""
    setup: Command | None = None
    """Installs dependencies, once and with the network. Replaces the detected step."""
    build: Command | None = None
    """Runs before the tests in every trial, without the network."""
    command: Command | None = None
    """Starts the test runner. Replaces the detected command."""
    args: tuple[str, ...] = ()
    """Options for the test runner, such as Go's build tags or Cargo's features."""
    env: dict[VariableName, str] = Field(default_factory=dict)
    """Variables for the build and the tests."""
    paths: tuple[str, ...] = ()
    """gitignore patterns for test files beyond the usual ones; `!` marks source files."""
    scope: Literal["touched", "suite", "named"] = "touched"
    """pass_to_pass comes from the pull request's test files, or with `suite` from all of them.
    Either way a change must break no other test; `named` runs only the pull request's files."""
    timeout: Positive = 600
    """Seconds for the build or for one run of the tests."""

    def __hash__(self) -> int:
        """Tests are grouped by their settings, and pydantic cannot hash the mapping in `env`."""
        return hash((self.runner, self.directory))


class Check(Record):
    """A check that every `patched` trial must also pass. Give either `command` or `unchanged`."""

    command: Command | None = None
    """Must succeed on the files that the agent left."""
    unchanged: tuple[str, ...] = ()
    """gitignore patterns for files that the agent must not change."""

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if bool(self.command) == bool(self.unchanged):
            raise ValueError("a check has either `command` or `unchanged`")
        return self


class LongContext(Record):
    """A request with more input tokens than `above` costs more, for all of its tokens."""

    above: Positive
    input_factor: Annotated[float, Field(strict=True, ge=1)] = 2.0
    """It applies to cached tokens and cache writes too."""
    output_factor: Annotated[float, Field(strict=True, ge=1)] = 1.5


class Price(Record):
    """US dollars per million tokens."""

    input: Dollars
    cached: Dollars
    output: Dollars
    cache_write: Dollars | None = None
    """By default 1.25 times `input`. A write that is kept for an hour costs twice `input`."""
    long_context: LongContext | None = None
    """By default, what we know of the model that answers."""


# Enforces `trial_usd` where neither the CLI nor gate.yml gives a price. Never shown as a cost.
ASSUMED_PRICE = {"input": 5.0, "cached": 0.5, "output": 30.0}


class AgentSettings(Record):
    kind: Literal[CliKind, "command"]
    model: str | None = None
    effort: str | None = None
    """Reasoning effort, in the CLI's own words."""
    max_turns: Positive | None = None
    timeout: Positive = 1800
    """Seconds for one trial."""
    provider: CloudName | None = None
    """The cloud that serves the model: Amazon Bedrock, or Google's Vertex AI."""
    base_url: Annotated[str, Field(pattern=r"^https?://")] | None = None
    """Where the model is served, if not by the CLI's usual provider."""
    price: Price | None = None
    """Gives a cost where the CLI reports only tokens."""
    web_search: bool = False
    """Allow the provider's own web search, with which the agent may find the fix."""
    command: Command | None = None
    """For `kind: command`: what to run. The prompt arrives on standard input."""
    log: CliKind | None = None
    """For `kind: command`: the CLI whose log format it prints."""
    env: SetOf[str] = ()
    """Names of variables to pass in. The agent can read them; they are redacted when stored."""

    @property
    def log_kind(self) -> CliKind | None:
        """The CLI in whose format its log is read."""
        return self.log if self.kind == "command" else self.kind

    @model_validator(mode="after")
    def _command_fits_kind(self) -> Self:
        if self.kind == "command" and not self.command:
            raise ValueError("`kind: command` needs `command`")
        if self.kind != "command" and (self.command or self.log):
            raise ValueError("`command` and `log` belong to `kind: command`")
        return self

    @model_validator(mode="after")
    def _provider_fits_kind(self) -> Self:
        if self.provider == "bedrock" and self.kind != "claude":
            raise ValueError("`provider: bedrock` needs `kind: claude`")
        if self.provider == "vertex" and self.kind not in ("claude", "gemini"):
            raise ValueError("`provider: vertex` needs `kind: claude` or `kind: gemini`")
        return self


class McpServer(Record):
    """Give either `command` or `url`."""

    command: str | None = None
    args: tuple[str, ...] = ()
    env: dict[str, str] = Field(default_factory=dict)
    url: str | None = None

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if bool(self.command) == bool(self.url):
            raise ValueError("an MCP server has either `command` or `url`")
        return self


def _names_a_section(name: str) -> str:
    if "#" not in name[1:]:
        raise ValueError(f"write `{name}` as FILE#HEADING, with no space before the `#`")
    return name


SectionName = Annotated[str, AfterValidator(_names_a_section)]


class Arm(Record):
    """A variant of `present`."""

    remove: tuple[str, ...] = ()
    """gitignore patterns for files to take out of the workspace."""
    remove_sections: SetOf[SectionName] = ()
    """Sections to take out of instruction files, each written as `AGENTS.md#Project layout`."""
    add: dict[RepoPath, RepoPath] | SetOf[RepoPath] = Field(default_factory=dict)
    """Files from the working tree: a list of paths, or `path in the workspace: source`."""
    deny_tools: SetOf[str] = ()
    """Tools that the agent may not call, by the CLI's own names."""
    mcp: dict[Name, McpServer] = Field(default_factory=dict)
    preamble: str = ""
    """Text put before the prompt."""

    @property
    def mcp_hosts(self) -> list[str]:
        """An arm that is given a server may reach it."""
        return [urlsplit(server.url).netloc for server in self.mcp.values() if server.url]

    @field_validator("add")
    @classmethod
    def _as_mapping(cls, add: dict[str, str] | tuple[str, ...]) -> dict[str, str]:
        return add if isinstance(add, dict) else {path: path for path in add}


class Tier(Record):
    agents: Annotated[SetOf[Name], Field(min_length=1)]
    arms: Annotated[SetOf[Name], Field(min_length=1)] | None = None
    """By default `present` and `absent`. It is `present` alone if all agents are built in and there
    are no instruction files."""
    repetitions: Annotated[Positive, Field(le=1000)] = 1
    """The most times to run each probe in each arm. A run stops earlier once it can decide."""
    trial_usd: Dollars | None = None
    """The most that one trial may cost, in US dollars. It is reserved before the trial starts."""
    budget_usd: Dollars | None = None
    """The run budget: the most that the whole run may cost, in US dollars."""
    probes: tuple[str, ...] = ()
    """Patterns for the ids of the probes to run; all, if left out."""
    screen: bool = False
    """Run the repetitions only to look for a rule, a probe or a cost that got worse, and retest
    just those on fresh pairs. This is the cheap way to check a change. It never says `helps`."""
    max_cost_increase: Annotated[float, Field(strict=True, ge=0)] | None = None
    """The run `hurts` if cost is shown to have risen, and by more than this. 0.3 means 30%."""
    max_probes: Positive | None = None
    """Run at most this many, chosen by seed, those without flags first."""


class GateConfig(Record):
    format: Literal[1]
    version: Positive
    """Raise it with `headwater-gate bump` when a shared setting changes verdicts."""
    grader: Positive = 1
    """The version of the grader that the fixtures were recorded with."""
    corpus: tuple[str, ...]
    """gitignore patterns for the instruction files under test."""
    sandbox: SandboxName = "bubblewrap"
    network: SetOf[str] = ()
    """Hosts that agents may reach besides their model's: `host`, `*.host` or `host:port`."""
    tests: TestSettings = Field(default_factory=TestSettings)
    checks: dict[Name, Check] = Field(default_factory=dict)
    agents: dict[Name, AgentSettings] = Field(default_factory=dict)
    judge: Name | None = None
    """The one of `agents` that gives its opinion on `judged` rules. Without it, they are not
    checked. Its model must be of another family than those under test."""
    arms: dict[Name, Arm] = Field(default_factory=dict)
    tiers: dict[Name, Tier] = Field(default_factory=dict)

    def tests_with(self, override: TestSettings | None) -> TestSettings:
        """The shared test settings, under the keys that a probe sets for itself."""
        own = {key: getattr(override, key) for key in override.model_fields_set} if override else {}
        return self.tests.model_copy(update=own)
