"""probe.yml, and the probe that it makes together with its prompts."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from headwater_gate.models.config import TestSettings
from headwater_gate.models.record import Name, Positive, Record, RepoPath, SetOf, digest

Category = Literal["discovery", "sufficiency", "navigability", "consistency"]


class Patched(Record):
    """Each named test passes, and no required check fails."""

    form: Literal["patched"]
    fail_to_pass: SetOf[str] = ()
    pass_to_pass: SetOf[str] = ()


class Opened(Record):
    """A call really read one of the paths, or a file below one."""

    form: Literal["opened"]
    paths: Annotated[SetOf[RepoPath], Field(min_length=1)]


class NotOpened(Record):
    """Calls were made, and none read one of the paths."""

    form: Literal["not_opened"]
    paths: Annotated[SetOf[RepoPath], Field(min_length=1)]


class Cited(Record):
    """A line that the agent added to a file holds one of the identifiers."""

    form: Literal["cited"]
    identifiers: Annotated[SetOf[str], Field(min_length=1)]


class Answered(Record):
    """The whole final message is an expected value."""

    form: Literal["answered"]
    answers: SetOf[str]
    """Every answer that the prompt offers."""
    expected: SetOf[str]
    """The right ones among them."""


class Located(Record):
    """The files named in the final message match the expected files well enough."""

    form: Literal["located"]
    paths: SetOf[RepoPath]
    """The expected files."""
    min_f1: Annotated[float, Field(strict=True, gt=0, le=1)]
    finders: dict[str, SetOf[RepoPath]] = Field(default_factory=dict)
    """For a mined probe, the files that each search method found. Two methods must agree."""


Expectation = Annotated[
    Patched | Opened | NotOpened | Cited | Answered | Located, Field(discriminator="form")
]


class Mined(Record):
    """What mining and `validate` know about a probe. No verdict depends on it."""

    pr: Positive | None = None
    prompt_from: Literal["git", "issue", "pull_request", "template"] = "git"
    prompt_digest: str = ""
    """The digest of the prompt as mined. While it matches, nobody has edited the prompt."""
    prompt_method: Positive = 1
    """Which generation of `mine` wrote the prompt. A later one writes it again."""
    stranger: bool = False
    """The prompt's author has no write access to the repository."""
    environment: str | None = None
    """The digest of the environment in which the probe was last validated."""
    trees: tuple[str, ...] = ()
    """The trees of `base` and `reference`, by which `mine` finds them in a rewritten history."""
    flags: dict[str, str] = Field(default_factory=dict)
    """Doubts about fairness, each with what a person should edit."""


class ProbeSettings(Record):
    format: Literal[1] = 1
    version: Positive
    """Raise it with `headwater-gate bump` after a change that affects grading."""
    category: Category = "sufficiency"
    title: str = ""
    notes: str = ""
    source: str = ""
    quarantined: Annotated[str, Field(min_length=1)] | None = None
    """Why the probe is no longer run."""
    base: str | None = None
    """The starting commit. If left out, it is `--base`, or else HEAD."""
    reference: str | None = None
    """The commit with the real fix."""
    hidden: SetOf[RepoPath] = ()
    """The test files, taken from the commit with the real fix."""
    tests: TestSettings | None = None
    """Overrides keys of `tests` in gate.yml."""
    mined: Mined | None = None
    expect: Expectation

    @model_validator(mode="after")
    def _patched_is_pinned(self) -> Self:
        if self.expect.form == "patched" and not (self.base and self.reference and self.hidden):
            raise ValueError("a `patched` probe needs `base`, `reference` and `hidden`")
        return self

    @property
    def tests_digest(self) -> str:
        """Identifies the starting commit and hidden tests that a `patched` transcript needs."""
        return digest([self.base, self.reference, self.hidden])


class Probe(ProbeSettings):
    id: Name
    prompts: Annotated[tuple[str, ...], Field(min_length=1)]
    """prompt.md, then any further prompt variants (prompt-*.md) by name."""
