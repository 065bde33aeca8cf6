"""probes/rules.yml, and what a rule says about one trial."""

import shlex
from collections.abc import Mapping
from typing import Annotated, Literal, NamedTuple, Self, get_args

from pydantic import BeforeValidator, ConfigDict, Field, field_validator, model_validator

from headwater_gate.models.record import Name, Positive, Record

EvidenceKind = Literal["command", "added", "changed", "opened", "passes", "judged"]
EVIDENCE_KINDS: tuple[EvidenceKind, ...] = get_args(EvidenceKind)
Obedience = Literal["obeyed", "broken", "not_applicable", "unknown"]

LONGEST_PATTERN = 2000


def _as_list(value: object) -> object:
    return (value,) if isinstance(value, str) else value


Text = Annotated[str, Field(pattern=r"\S", max_length=LONGEST_PATTERN)]
AnyOf = Annotated[
    tuple[Text, ...], BeforeValidator(_as_list, json_schema_input_type=Text | list[Text])
]


class Condition(Record):
    """One kind of evidence. A list means "any of"."""

    # `in` and `except` are Python keywords, so their fields have other names.
    model_config = ConfigDict(serialize_by_alias=True)

    command: AnyOf = ()
    """The agent really ran this program with these leading arguments."""
    added: AnyOf = ()
    """A line that the agent added matches this regular expression."""
    changed: AnyOf = ()
    """A path that matches this gitignore pattern was added, edited or removed."""
    opened: AnyOf = ()
    """A call really read a file that matches this gitignore pattern."""
    passes: AnyOf = ()
    """This shell command succeeds, offline, on the files that the agent left."""
    judged: Text | None = None
    """The `judge` of gate.yml answers this question about the diff with yes. That is a model's
    advice, which never reaches a verdict or a decision."""
    exceptions: AnyOf = Field((), alias="except")
    """With `command`: forms of it that do not count. With a path: paths that do not count."""
    files: AnyOf = Field((), alias="in")
    """With `added`: gitignore patterns for the files to look in. Left out, it means all."""
    after: Literal["last-edit"] | None = None
    """It counts only after the last edit of a file that `when.changed` names, or of any file."""
    before: AnyOf = ()
    """It is due before each run of this command. Without such a run, the rule does not apply."""
    succeeded: bool = False
    """With `command`: it counts only if it exited with 0."""

    @property
    def kind(self) -> EvidenceKind:
        return next(kind for kind in EVIDENCE_KINDS if getattr(self, kind))

    @field_validator("added")
    @classmethod
    def _expressions_compile(cls, expressions: tuple[str, ...]) -> tuple[str, ...]:
        # Imported late: the commit hook seldom needs it.
        import regex

        for expression in expressions:
            try:
                regex.compile(expression)
            except regex.error as error:
                raise ValueError(f"`{expression}` is not a regular expression: {error}") from None
        return expressions

    @model_validator(mode="after")
    def _keys_fit_together(self) -> Self:
        kinds = [kind for kind in EVIDENCE_KINDS if getattr(self, kind)]
        if len(kinds) != 1:
            names = ", ".join(f"`{kind}`" for kind in EVIDENCE_KINDS)
            raise ValueError(f"give exactly one of {names}")
        if self.files and not self.added:
            raise ValueError("`in` can only be used with `added`")
        if self.succeeded and not self.command:
            raise ValueError("`succeeded` can only be used with `command`")
        if self.exceptions and (self.added or self.passes or self.judged):
            raise ValueError("`except` can only be used with `command`, `changed` or `opened`")
        if (self.after or self.before) and not (self.command or self.opened):
            raise ValueError("`after` and `before` can only be used with `command` or `opened`")
        for command in (*self.command, *self.before, *(self.exceptions if self.command else ())):
            _require_simple_command(command)
        return self


def _require_simple_command(command: str) -> None:
    try:
        words = shlex.split(command)
    except ValueError:
        raise ValueError(f"a quote in the command `{command}` is never closed") from None
    if {"&&", "||", "|", ";"} & set(words):
        raise ValueError(f"`{command}` is several commands; write one rule for each")


class Examples(Record):
    """The rule's fixtures: shell lines, added lines, paths or diffs, to suit its evidence."""

    breaks: tuple[str, ...] = ()
    obeys: tuple[str, ...] = ()


class Rule(Record):
    """Give either `must` or `never`."""

    version: Positive
    """Raise it with `headwater-gate bump` after a change that affects grading."""
    says: str = ""
    """The sentence, quoted from an instruction file. It ties the rule to its section."""
    when: Condition | None = None
    """The rule applies only to trials in which this holds."""
    must: Condition | None = None
    never: Condition | None = None
    examples: Examples = Field(default_factory=Examples)
    quarantined: Annotated[str, Field(min_length=1)] | None = None
    """Why the rule is no longer checked."""

    @property
    def condition(self) -> Condition:
        """What the rule demands or forbids."""
        condition = self.must or self.never
        assert condition
        return condition

    @property
    def commands_to_run(self) -> tuple[str, ...]:
        """The commands that have to be run on an agent's work before the rule can be graded."""
        return self.condition.passes + (self.when.passes if self.when else ())

    @property
    def is_judged(self) -> bool:
        return self.condition.judged is not None

    @model_validator(mode="after")
    def _must_or_never(self) -> Self:
        if bool(self.must) == bool(self.never):
            raise ValueError("a rule has either `must` or `never`")
        for condition in (self.when, self.never):
            if condition and (condition.after or condition.before):
                raise ValueError("`after` and `before` can only be used under `must`")
        if self.when and self.when.judged:
            raise ValueError("`judged` can only be used under `must` or `never`")
        if self.when and self.when.passes and self.is_judged:
            raise ValueError("the `when` of a judged rule cannot use `passes`")
        return self


def checked_rules(rules: Mapping[str, Rule]) -> dict[str, Rule]:
    """Return the rules in force that evidence settles. Only these may reach a decision."""
    return {name: rule for name, rule in rules.items() if not (rule.quarantined or rule.is_judged)}


def judged_rules(rules: Mapping[str, Rule]) -> dict[str, Rule]:
    """Return the rules in force on which only a model can give an opinion."""
    return {name: rule for name, rule in rules.items() if rule.is_judged and not rule.quarantined}


class RulesFile(Record):
    format: Literal[1]
    rules: dict[Name, Rule] = Field(default_factory=dict)


class RuleResult(NamedTuple):
    """Whether a rule was obeyed, with evidence that a person can check."""

    result: Obedience
    evidence: str
    log_line: int | None = None
    file: str | None = None
    line: int | None = None
    """The line in `file`, as the agent left it."""
    due_at: int | None = None
    """For a rule with `before`: the line of the log that holds the occasion."""
