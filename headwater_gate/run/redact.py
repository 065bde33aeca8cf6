"""Keep keys out of everything that is stored, and put them back into a change that is tested."""

import hashlib
import json
import os
import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cached_property
from typing import Any

from headwater_gate.gateway.proxy import SHORTEST_SECRET
from headwater_gate.models.transcript import ShellCommand, TestResults, Transcript
from headwater_gate.models.trial import Plan
from headwater_gate.verify.verifier import Verification
from headwater_gate.workspace.trees import Change, File

_MARK = b"[redacted]"
# In a stored change, a mark also says which value stood there.
_OPENING = b"[redacted:"
_ESCAPED_OPENING = _OPENING + b":"
_NUMBERED_MARK = re.compile(re.escape(_OPENING) + rb"(?::|\d+-[0-9a-f]{4}\])")


class ValueChanged(Exception):
    """A stored change held the value of a variable that has another value now."""


def private_values(values: Iterable[str], plan: Plan) -> list[str]:
    """Leave out values that a probe holds: they are public, and grading may depend on them."""
    probes = json.dumps([probe.as_json() for probe in plan.probes.values()])
    return [value for value in values if json.dumps(value)[1:-1] not in probes]


class Redactor:
    """Replaces secret values, also where JSON has escaped them."""

    def __init__(self, values: Iterable[str]) -> None:
        spellings = []
        for value in values:
            if len(value) >= SHORTEST_SECRET:
                spellings += [value.encode(), json.dumps(value)[1:-1].encode()]
        self._spellings = list(dict.fromkeys(spellings))
        self._secrets = sorted(self._spellings, key=len, reverse=True)
        self._held = b""

    def clean(self, content: bytes, known: bytes = b"") -> bytes:
        """Replace each secret, unless `known`, the file before the change, had it already."""
        for secret in self._secrets:
            if secret not in known:
                content = content.replace(secret, _MARK)
        return content

    def clean_stream(self, chunk: bytes) -> bytes:
        """Clean a chunk, and hold back what may start a secret. An empty chunk ends the stream."""
        content = self.clean(self._held + chunk)
        hold = len(self._secrets[0]) - 1 if chunk and self._secrets else 0
        cut = max(len(content) - hold, 0)
        self._held = content[cut:]
        return content[:cut]

    def clean_change(self, change: Change, original: Callable[[str], File | None]) -> Change:
        """Clean a change for people to read. This cannot be undone, so never test the result."""
        cleaned: dict[str, File | None] = {}
        for path, file in change.items():
            before = original(path)
            if file:
                known = before.content if before else b""
                file = file._replace(content=self.clean(file.content, known))
            name = path if before else os.fsdecode(self.clean(os.fsencode(path)))
            cleaned[name] = file
        return cleaned

    def clean_text(self, text: str) -> str:
        return self.clean(text.encode(errors="surrogatepass")).decode(errors="surrogatepass")

    def clean_commands(self, transcript: Transcript) -> Transcript:
        """The log is clean already, but quotes and variables can join a secret from its parts."""
        if not self._secrets or not transcript.calls:
            return transcript
        calls = []
        for call in transcript.calls:
            calls.append(replace(call, commands=tuple(map(self._clean_command, call.commands))))
        return transcript.model_copy(update={"calls": tuple(calls)})

    def _clean_command(self, command: ShellCommand) -> ShellCommand:
        def clean(words: tuple[str, ...]) -> tuple[str, ...]:
            return tuple(map(self.clean_text, words))

        return replace(
            command,
            words=clean(command.words),
            edited=clean(command.edited),
            maybe_edited=clean(command.maybe_edited),
            inner=tuple(map(clean, command.inner)),
            folder=self.clean_text(command.folder),
        )

    def clean_verification(self, verification: Verification) -> Verification:
        tests, fault = verification.tests, verification.fault
        if fault:
            fault = fault.model_copy(update={"cause": self.clean_text(fault.cause)})
        return replace(
            verification,
            tests=self._clean_tests(tests) if tests else None,
            restored=tuple(map(self.clean_text, verification.restored)),
            fault=fault,
            output=self.clean_text(verification.output),
        )

    def _clean_tests(self, tests: TestResults) -> TestResults:
        """A test's id may be made from the source, and so from a value that the agent wrote."""
        clean = self.clean_text
        cleaned: dict[str, Any] = {
            "files": tuple(map(clean, tests.files)),
            "ids": frozenset(map(clean, tests.ids)),
            "not_passed": {clean(test): status for test, status in tests.not_passed.items()},
            "missing_packages": tuple(map(clean, tests.missing_packages)),
        }
        if tests.wider:
            broken = tuple(map(clean, tests.wider.broken))
            cleaned["wider"] = tests.wider.model_copy(update={"broken": broken})
        return tests.model_copy(update=cleaned)

    def conceal(self, change: Change) -> Change:
        """Mark the secrets in a change for storing. `reveal` restores it byte for byte."""
        marks = {_OPENING: _ESCAPED_OPENING, **self._marks}
        found = re.compile(b"|".join(map(re.escape, [*self._secrets, _OPENING])))
        return _edited(change, lambda content: found.sub(lambda match: marks[match[0]], content))

    def reveal(self, change: Change) -> Change:
        """Undo `conceal`. Raises ValueChanged if a secret no longer has the same value."""

        def original(match: re.Match[bytes]) -> bytes:
            values = {mark: secret for secret, mark in self._marks.items()}
            values[_ESCAPED_OPENING] = _OPENING
            if match[0] not in values:
                raise ValueChanged
            return values[match[0]]

        return _edited(change, lambda content: _NUMBERED_MARK.sub(original, content))

    @cached_property
    def _marks(self) -> dict[bytes, bytes]:
        """Give each secret its mark. Two bytes of a hash show a change, and reveal nothing."""
        marks = {}
        for number, secret in enumerate(self._spellings):
            check = hashlib.pbkdf2_hmac("sha256", secret, _OPENING, 10_000, dklen=2).hex()
            marks[secret] = _OPENING + f"{number}-{check}]".encode()
        return marks


def _edited(change: Change, edit: Callable[[bytes], bytes]) -> Change:
    """Apply `edit` to the name and the content of each file."""
    edited = {}
    for path, file in change.items():
        name = os.fsdecode(edit(os.fsencode(path)))
        edited[name] = file._replace(content=edit(file.content)) if file else None
    return edited
