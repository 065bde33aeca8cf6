"""Find the changes to gate.yml, a probe or a rule that affect grading.

Each side is first reduced to the settings that a verdict can depend on, in a normal form, so
that layout, order and spelled-out defaults make no difference.
"""

import shlex
from collections.abc import Iterable
from itertools import groupby
from typing import Any, NamedTuple

from headwater_gate.base.nested import changed_values
from headwater_gate.grade.grader import grade_transcript
from headwater_gate.grade.probe_types import have_consensus, plain_answer
from headwater_gate.grade.verdicts import abbreviate
from headwater_gate.guard.snapshot import LoadedProbe
from headwater_gate.models.config import Arm, Command, GateConfig, TestSettings, argv
from headwater_gate.models.probe import Expectation, Probe
from headwater_gate.models.rules import Condition, Rule
from headwater_gate.models.transcript import Fixture

GradingSettings = dict[str, Any]
_LONGEST_SHOWN = 60


class Difference(NamedTuple):
    keys: tuple[str, ...]
    text: str

    def __str__(self) -> str:
        return f"{'.'.join(self.keys)}: {self.text}"


def gate_changes(old: GateConfig, new: GateConfig) -> list[Difference]:
    """Compare two gate.yml files. A new arm is no change: it has no recorded results yet."""
    return _changes(_gate(old, old.arms), _gate(new, old.arms.keys() & new.arms))


def probe_changes(
    old: LoadedProbe, new: LoadedProbe, gate: GateConfig | None, has_new_grader: bool
) -> list[Difference]:
    changes = _changes(_probe(old.probe, gate), _probe(new.probe, gate))
    if sorted(old.probe.prompts) != sorted(new.probe.prompts):
        changes.append(Difference(("prompt",), "reworded"))
    added = [fixture for name, fixture in new.fixtures.items() if name not in old.fixtures]
    for name, fixture in old.fixtures.items():
        if name in new.fixtures:
            if change := _fixture_change(fixture, new.fixtures[name], old.probe, has_new_grader):
                changes.append(Difference(("fixtures", name), change))
            continue
        is_unreadable = name in new.files.fixtures
        is_renamed = fixture in added
        if not (is_unreadable or is_renamed):
            changes.append(Difference(("fixtures", name), "removed"))
    return changes


def rule_changes(old: Rule, new: Rule) -> list[Difference]:
    """Compare two rules. As with fixtures, a new example is no change, but losing one is."""
    changes = _changes(_rule(old), _rule(new))
    for key, examples in old.examples:
        if lost := set(examples).difference(getattr(new.examples, key)):
            changes.append(Difference(("examples", key), f"removed {abbreviate(lost)}"))
    return changes


def _fixture_change(old: Fixture, new: Fixture, probe: Probe, has_new_grader: bool) -> str:
    """Describe how a fixture changed, or return "" if grading is not affected."""
    if old == new:
        return ""
    graded = grade_transcript(old.transcript, probe)
    is_due_to_grader = has_new_grader and graded.verdict == new.verdict
    if old.verdict != new.verdict and not is_due_to_grader:
        return f"{old.verdict} -> {new.verdict}"
    # `validate` records a `patched` probe's fixtures again, and unrelated tests may differ then.
    is_recorded_again = (
        probe.expect.form == "patched"
        and graded.code == grade_transcript(new.transcript, probe).code
    )
    same = _unordered(old.transcript.as_json()) == _unordered(new.transcript.as_json())
    return "" if is_recorded_again or same else "its transcript changed"


def _unordered(content: Any) -> Any:
    """Turn each list of names into a set, since their order means nothing in a transcript."""
    if isinstance(content, dict):
        return {key: _unordered(value) for key, value in content.items()}
    if isinstance(content, list | tuple):
        is_names = all(isinstance(item, str) for item in content)
        return frozenset(content) if is_names else [_unordered(item) for item in content]
    return content


def _gate(gate: GateConfig, arm_names: Iterable[str]) -> GradingSettings:
    checks = {}
    for name, check in gate.checks.items():
        checks[name] = {"command": _command(check.command), "unchanged": _patterns(check.unchanged)}
    return {
        "corpus": _patterns(gate.corpus),
        "grader": gate.grader,
        "tests": _tests(gate.tests),
        "checks": checks,
        "arms": {name: _arm(arm) for name, arm in gate.arms.items() if name in arm_names},
    }


def _arm(arm: Arm) -> GradingSettings:
    return arm.as_json() | {
        "remove": _patterns(arm.remove),
        "preamble": arm.preamble.strip(),
        "deny_tools": frozenset(arm.deny_tools),
    }


def _probe(probe: Probe, gate: GateConfig | None) -> GradingSettings:
    return {
        "expect": _expectation(probe.expect),
        "base": probe.base,
        "reference": probe.reference,
        "hidden": frozenset(probe.hidden),
        "tests": _tests(gate.tests_with(probe.tests)) if gate else None,
        "quarantined": bool(probe.quarantined),
    }


def _rule(rule: Rule) -> GradingSettings:
    settings: GradingSettings = {"quarantined": bool(rule.quarantined)}
    for key in ("when", "must", "never"):
        if condition := getattr(rule, key):
            settings[key] = _condition(condition)
    return settings


def _condition(condition: Condition) -> GradingSettings:
    exceptions = _simple_commands if condition.command else _patterns
    return {
        "command": _simple_commands(condition.command),
        "added": frozenset(condition.added),
        "changed": _patterns(condition.changed),
        "opened": _patterns(condition.opened),
        "passes": frozenset(command.strip() for command in condition.passes),
        "judged": " ".join((condition.judged or "").split()),
        "except": exceptions(condition.exceptions),
        "in": _patterns(condition.files),
        "after": condition.after,
        "before": _simple_commands(condition.before),
        "succeeded": condition.succeeded,
    }


def _simple_commands(commands: Iterable[str]) -> frozenset[str]:
    return frozenset(shlex.join(shlex.split(command)) for command in commands)


def _expectation(expect: Expectation) -> GradingSettings:
    settings: GradingSettings = {}
    for key, value in expect:
        settings[key] = frozenset(value) if isinstance(value, tuple) else value
    if expect.form == "answered":
        settings["answers"] = frozenset(map(plain_answer, expect.answers))
        settings["expected"] = frozenset(map(plain_answer, expect.expected))
    if expect.form == "located":
        agree = not expect.finders or have_consensus(expect.finders.values())
        settings["finders"] = "agree" if agree else "disagree"
    return settings


def _tests(tests: TestSettings) -> GradingSettings:
    commands = {key: _command(getattr(tests, key)) for key in ("setup", "build", "command")}
    return tests.as_json() | commands | {"paths": _patterns(tests.paths)}


def _command(command: Command | None) -> tuple[str, ...] | None:
    if not command:
        return None
    return argv(command.strip() if isinstance(command, str) else command)


def _patterns(patterns: Iterable[str]) -> frozenset[str] | tuple[str, ...]:
    """Sort gitignore patterns, without moving any past a `!` pattern, where order matters."""
    active = [line.rstrip() for line in patterns if line.strip() and not line.startswith("#")]
    groups = [set(group) for _, group in groupby(active, key=lambda line: line.startswith("!"))]
    if len(groups) <= 1:
        return frozenset(active)
    ordered: list[str] = []
    for group in groups:
        ordered += sorted(group)
    return tuple(ordered)


def _changes(old: GradingSettings, new: GradingSettings) -> list[Difference]:
    return [
        Difference(value.keys, _describe_change(value.old, value.new))
        for value in changed_values(old, new)
    ]


def _describe_change(old: object, new: object) -> str:
    if old is None:
        return "added"
    if new is None:
        return "removed"
    if not (isinstance(old, frozenset) and isinstance(new, frozenset)):
        return f"{_describe_value(old)} -> {_describe_value(new)}"
    parts = []
    if added := new - old:
        parts.append(f"added {abbreviate(added)}")
    if removed := old - new:
        parts.append(f"removed {abbreviate(removed)}")
    return "; ".join(parts)


def _describe_value(value: object) -> str:
    """Return the value as one short line."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, frozenset):
        value = tuple(sorted(value))
    if isinstance(value, tuple):
        value = " ".join(value)
    text = " ".join(str(value).split())
    if len(text) > _LONGEST_SHOWN:
        return text[:_LONGEST_SHOWN] + "..."
    return text or "nothing"
