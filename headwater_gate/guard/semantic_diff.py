"""What a verdict can depend on, spelled so that equal meanings compare equal."""

from collections.abc import Iterable
from itertools import groupby
from typing import Any, NamedTuple

from headwater_gate.grade.grader import grade_transcript
from headwater_gate.grade.probe_types import have_consensus, plain_answer
from headwater_gate.grade.verdicts import abbreviate
from headwater_gate.guard.snapshot import LoadedProbe
from headwater_gate.models.config import Command, GateConfig, TestSettings, argv
from headwater_gate.models.probe import Expectation, Probe
from headwater_gate.models.transcript import Fixture

Meaning = dict[str, Any]
_LONGEST_SHOWN = 60


class Difference(NamedTuple):
    keys: tuple[str, ...]
    text: str

    def __str__(self) -> str:
        return f"{'.'.join(self.keys)}: {self.text}"


def gate_changes(old: GateConfig, new: GateConfig) -> list[Difference]:
    """A new arm is no change: no result was ever recorded under its name."""
    return _changes(_gate(old, old.arms), _gate(new, old.arms.keys() & new.arms))


def probe_changes(
    old: LoadedProbe, new: LoadedProbe, shared: GateConfig | None, new_grader: bool
) -> list[Difference]:
    changes = _changes(_probe(old.probe, shared), _probe(new.probe, shared))
    if sorted(old.probe.prompts) != sorted(new.probe.prompts):
        changes.append(Difference(("prompt",), "reworded"))
    added = [fixture for name, fixture in new.fixtures.items() if name not in old.fixtures]
    for name, fixture in old.fixtures.items():
        if name not in new.files.fixtures and fixture not in added:
            changes.append(Difference(("fixtures", name), "removed"))
        elif name in new.fixtures and (
            text := _fixture_change(fixture, new.fixtures[name], old.probe, new_grader)
        ):
            changes.append(Difference(("fixtures", name), text))
    return changes


def _fixture_change(old: Fixture, new: Fixture, probe: Probe, new_grader: bool) -> str:
    if old == new:
        return ""
    graded = grade_transcript(old.transcript, probe)
    if old.verdict != new.verdict and not (new_grader and graded.verdict == new.verdict):
        return f"{old.verdict} -> {new.verdict}"
    # `validate` records a `patched` probe's fixtures anew, and the tests beside them may differ.
    recorded_anew = (
        probe.expect.form == "patched"
        and graded.code == grade_transcript(new.transcript, probe).code
    )
    same = _unordered(old.transcript.as_json()) == _unordered(new.transcript.as_json())
    return "" if recorded_anew or same else "another transcript"


def _unordered(content: Any) -> Any:
    """In a transcript, every list of names is a set."""
    if isinstance(content, dict):
        return {key: _unordered(value) for key, value in content.items()}
    if isinstance(content, list | tuple):
        is_names = all(isinstance(item, str) for item in content)
        return frozenset(content) if is_names else [_unordered(item) for item in content]
    return content


def _gate(gate: GateConfig, arms: Iterable[str]) -> Meaning:
    return {
        "corpus": _patterns(gate.corpus),
        "grader": gate.grader,
        "tests": _tests(gate.tests),
        "checks": {
            name: {"command": _command(check.command), "unchanged": _patterns(check.unchanged)}
            for name, check in gate.checks.items()
        },
        "arms": {
            name: arm.as_json()
            | {"remove": _patterns(arm.remove), "preamble": arm.preamble.strip()}
            | {"deny_tools": frozenset(arm.deny_tools)}
            for name, arm in gate.arms.items()
            if name in arms
        },
    }


def _probe(probe: Probe, shared: GateConfig | None) -> Meaning:
    return {
        "expect": _expectation(probe.expect),
        "base": probe.base,
        "reference": probe.reference,
        "hidden": frozenset(probe.hidden),
        "tests": _tests(shared.tests_with(probe.tests)) if shared else None,
        "quarantined": bool(probe.quarantined),
    }


def _expectation(expect: Expectation) -> Meaning:
    meaning = {key: frozenset(v) if isinstance(v, tuple) else v for key, v in expect}
    if expect.form == "answered":
        meaning["answers"] = frozenset(map(plain_answer, expect.answers))
        meaning["expected"] = frozenset(map(plain_answer, expect.expected))
    if expect.form == "located":
        agree = not expect.finders or have_consensus(expect.finders.values())
        meaning["finders"] = "agree" if agree else "disagree"
    return meaning


def _tests(tests: TestSettings) -> Meaning:
    commands = {key: _command(getattr(tests, key)) for key in ("setup", "build", "command")}
    return tests.as_json() | commands | {"paths": _patterns(tests.paths)}


def _command(command: Command | None) -> tuple[str, ...] | None:
    return argv(command.strip() if isinstance(command, str) else command) if command else None


def _patterns(patterns: Iterable[str]) -> frozenset[str] | tuple[str, ...]:
    """Order counts only between patterns that add files and `!` patterns that take them out."""
    kept = [p.rstrip() for p in patterns if p.strip() and not p.startswith("#")]
    runs = [sorted(set(run)) for _, run in groupby(kept, key=lambda p: p.startswith("!"))]
    return tuple(p for run in runs for p in run) if len(runs) > 1 else frozenset(kept)


def _changes(old: Any, new: Any, keys: tuple[str, ...] = ()) -> list[Difference]:
    if old == new:
        return []
    if isinstance(old, dict) and isinstance(new, dict):
        return [c for k in old | new for c in _changes(old.get(k), new.get(k), (*keys, k))]
    if isinstance(old, frozenset) and isinstance(new, frozenset):
        sides = {"added": new - old, "removed": old - new}
        return [
            Difference(keys, "; ".join(f"{verb} {abbreviate(s)}" for verb, s in sides.items() if s))
        ]
    if old is None or new is None:
        return [Difference(keys, "added" if old is None else "removed")]
    return [Difference(keys, f"{_shown(old)} -> {_shown(new)}")]


def _shown(value: object) -> str:
    if isinstance(value, frozenset):
        value = tuple(sorted(value))
    text = " ".join((" ".join(value) if isinstance(value, tuple) else str(value)).split())
    if isinstance(value, bool):
        return text.lower()
    return text[:_LONGEST_SHOWN] + "..." if len(text) > _LONGEST_SHOWN else text or "nothing"
