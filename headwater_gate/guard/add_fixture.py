"""Save a recorded trial as a fixture.

A fixture is committed, so it keeps only what its probe type grades, and nothing like an API key.
"""

import os
import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from headwater_gate.base.errors import BadInput
from headwater_gate.grade.grader import grade_transcript
from headwater_gate.grade.probe_types import covers, plain_answer
from headwater_gate.models.probe import Expectation
from headwater_gate.models.transcript import Answer, Call, Fixture, Transcript, Verdict
from headwater_gate.probe_files.load import find_probe, load_probe
from headwater_gate.probe_files.write import write_fixture

# API keys and tokens are at least this long; few identifiers are.
_LIKE_AN_API_KEY = re.compile(r"[\w.-]{20,}")


def add_fixture(
    root: Path, probe_id: str, name: str, transcript: Transcript
) -> tuple[str, Verdict]:
    """Write the fixture. Return its path, and the verdict that it must keep from now on."""
    probe = load_probe(root, probe_id)
    for other, path in find_probe(root, probe_id).fixtures.items():
        if other.lower() == name.lower():
            raise BadInput("this fixture already exists", "choose another name", file=path)
    verdict = grade_transcript(transcript, probe)
    kept = _trimmed(transcript, probe.expect, root)
    fixture = Fixture(verdict=verdict.verdict, transcript=kept)
    return write_fixture(root, probe_id, name, fixture), verdict


def _trimmed(whole: Transcript, expect: Expectation, root: Path) -> Transcript:
    fault = whole.fault and whole.fault.model_copy(update={"cause": "not recorded"})
    kept = Transcript(ending=whole.ending, fault=fault)
    facts: dict[str, object] = {}
    if expect.form == "patched":
        facts = {"tests": whole.tests, "checks": whole.checks}
    elif expect.form in ("opened", "not_opened") and whole.calls is not None:
        facts["calls"] = tuple(_with_known_paths(call, expect.paths, root) for call in whole.calls)
    elif expect.form == "cited" and whole.produced is not None:
        facts["produced"] = {
            path: _without_api_keys(words, expect.identifiers)
            for path, words in whole.produced.items()
        }
    elif expect.form == "answered" and whole.answer:
        offered = plain_answer(whole.answer.line or "") in map(plain_answer, expect.answers)
        facts["answer"] = Answer(line=whole.answer.line) if offered else Answer(prose=True)
    elif expect.form == "located" and whole.answer:
        facts["answer"] = Answer(paths=whole.answer.paths, prose=whole.answer.paths is None)
    return kept.model_copy(update=facts)


def _without_api_keys(words: Iterable[str], identifiers: tuple[str, ...]) -> tuple[str, ...]:
    kept = []
    for word in words:
        is_graded = any(identifier in word for identifier in identifiers)
        if is_graded or not _LIKE_AN_API_KEY.search(word):
            kept.append(word)
    return tuple(kept)


def _with_known_paths(call: Call, expected: tuple[str, ...], root: Path) -> Call:
    """Drop the paths that are not in the repository: any word of a command can pass for one."""

    def known(name: str) -> bool:
        real = name in call.read + call.edited or os.path.lexists(root / name)
        return any(covers(name, path) for path in expected) or (real and not name.startswith("/"))

    def masked(name: str) -> str:
        return _LIKE_AN_API_KEY.sub("*", name) if "*" in name else name

    return replace(
        call,
        read_failed=tuple(filter(known, call.read_failed)),
        read=tuple(filter(known, call.read)),
        edited=tuple(filter(known, call.edited)),
        opaque=tuple(map(masked, filter(known, call.opaque))),
    )
