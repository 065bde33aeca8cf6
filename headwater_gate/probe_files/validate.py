"""Find settings that have the right type and still cannot work, such as an unknown arm's name."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from headwater_gate.models.config import BUILT_IN_AGENTS, BUILT_IN_ARMS, GateConfig
from headwater_gate.models.probe import ProbeSettings
from headwater_gate.models.rules import Condition, Rule
from headwater_gate.models.transcript import identifiers_in
from headwater_gate.probe_files.error_messages import Location, nearest

_FEWEST_JUDGED_EXAMPLES = 2
_CHANGED_LINE = re.compile(r"^(?!\+\+\+ |--- )[+-]", re.MULTILINE)
_PLAIN_PATTERN = re.compile(r"[\w.*/-]+")


class ConfigProblem(NamedTuple):
    location: Location
    cause: str
    fix: str


def gate_problems(gate: GateConfig) -> Iterator[ConfigProblem]:
    for key, built_in in (("agents", BUILT_IN_AGENTS), ("arms", BUILT_IN_ARMS)):
        declared = getattr(gate, key)
        for name in declared:
            if name.lower() in built_in:
                yield ConfigProblem(
                    (key, name), f"`{name}` is one of the built-in {key}", "rename yours"
                )
        known = {*built_in, *declared}
        for tier_name, tier in gate.tiers.items():
            for name in sorted(set(getattr(tier, key) or ()) - known):
                cause = f"the tier `{tier_name}` names `{name}`, which is not among the {key}"
                yield ConfigProblem(("tiers", tier_name, key, name), cause, nearest(name, known))
    if gate.judge and gate.judge not in gate.agents:
        cause = f"`judge` names `{gate.judge}`, which is not among your agents"
        fix = nearest(gate.judge, gate.agents) if gate.agents else "add it under `agents`"
        yield ConfigProblem(("judge",), cause, fix)
    yield from _pattern_problems(gate.corpus, "corpus")
    yield from _pattern_problems(gate.tests.paths, "tests", "paths")
    for name, check in gate.checks.items():
        yield from _pattern_problems(check.unchanged, "checks", name, "unchanged")
    for name, arm in gate.arms.items():
        yield from _pattern_problems(arm.remove, "arms", name, "remove")
    for name, tier in gate.tiers.items():
        yield from _pattern_problems(tier.probes, "tiers", name, "probes")


def probe_problems(probe: ProbeSettings) -> Iterator[ConfigProblem]:
    if probe.tests:
        yield from _pattern_problems(probe.tests.paths, "tests", "paths")
    if probe.expect.form != "cited":
        return
    for word in probe.expect.identifiers:
        if word not in identifiers_in(word):
            yield ConfigProblem(
                ("expect", "identifiers", word),
                f"no trial could cite `{word}`: transcripts keep only identifier-shaped words",
                "use one word with a digit, `_`, `.` or inner capital: ADR-0007, max_retries",
            )


def rule_problems(rules: Mapping[str, Rule]) -> Iterator[ConfigProblem]:
    for name, rule in rules.items():
        for key in ("when", "must", "never"):
            if condition := getattr(rule, key):
                yield from _condition_problems(condition, "rules", name, key)
        if rule.condition.passes and (rule.examples.breaks or rule.examples.obeys):
            cause = "a rule with `passes` cannot have examples: only a run can show its result"
            yield ConfigProblem(("rules", name, "examples"), cause, "remove `examples`")
        if rule.is_judged and not rule.quarantined:
            yield from _judged_example_problems(name, rule)


def _judged_example_problems(name: str, rule: Rule) -> Iterator[ConfigProblem]:
    for key, examples in rule.examples:
        location = ("rules", name, "examples", key)
        if len(set(examples)) < _FEWEST_JUDGED_EXAMPLES:
            yield ConfigProblem(
                location,
                f"the judged rule `{name}` has too few examples under `{key}` to test a judge",
                "give at least two different diffs under `breaks`, and two under `obeys`",
            )
        for example in examples:
            if not _CHANGED_LINE.search(example):
                yield ConfigProblem(
                    (*location, example),
                    f"an example of the judged rule `{name}` is not a diff",
                    "start its added lines with `+`, and its removed lines with `-`",
                )


def _condition_problems(condition: Condition, *location: str) -> Iterator[ConfigProblem]:
    yield from _pattern_problems(condition.changed, *location, "changed")
    yield from _pattern_problems(condition.opened, *location, "opened")
    yield from _pattern_problems(condition.files, *location, "in")
    yield from _command_problems(condition.command, *location, "command")
    yield from _command_problems(condition.before, *location, "before")
    exception_problems = _command_problems if condition.command else _pattern_problems
    yield from exception_problems(condition.exceptions, *location, "except")
    for expression in condition.added:
        if "\b" in expression:
            yield ConfigProblem(
                (*location, "added", expression),
                "between double quotes, YAML reads `\\b` as a backspace, so this matches nothing",
                "put the expression in single quotes",
            )


def _command_problems(commands: tuple[str, ...], *location: str) -> Iterator[ConfigProblem]:
    for command in commands:
        # Imported late: the commit hook seldom needs the shell parser.
        from headwater_gate.obedience.examples import can_match

        if not can_match(command):
            yield ConfigProblem(
                (*location, command),
                f"`{command}` would never match what an agent runs",
                "write one program with its leading arguments. Leave out variables, redirects, "
                "placeholders and `bash -c`",
            )


def _pattern_problems(patterns: tuple[str, ...], *location: str) -> Iterator[ConfigProblem]:
    for pattern in patterns:
        if pattern.startswith("./"):
            cause = f"`{pattern}` matches nothing: a gitignore pattern cannot start with `./`"
            yield ConfigProblem((*location, pattern), cause, f"write `{pattern[1:]}`")
        if not _PLAIN_PATTERN.fullmatch(pattern) and not _compiles(pattern):
            cause = f"`{pattern}` is not a gitignore pattern"
            yield ConfigProblem((*location, pattern), cause, "see `git help gitignore`")


def _compiles(pattern: str) -> bool:
    # Imported late: the commit hook seldom needs it.
    from headwater_gate.base.patterns import matcher

    try:
        matcher((pattern,))
    except (ValueError, re.error):
        return False
    return True
