"""Remember the candidates that were rejected, so that their tests need not run again.

The list is kept in probes/, so that CI has it too.
"""

import json
from importlib.metadata import version
from pathlib import Path
from typing import Literal

from pydantic import Field

from headwater_gate.base.errors import BadInput
from headwater_gate.base.files import write_atomically
from headwater_gate.base.git import PROBES_DIR
from headwater_gate.mine.history import MergedChange
from headwater_gate.mine.result import Reason, ReasonCode
from headwater_gate.models.config import GateConfig
from headwater_gate.models.record import Record, digest
from headwater_gate.probe_files.parse import clean_text, from_json

FILE = f"{PROBES_DIR}/skipped.json"


class Rejection(Record):
    inputs: str
    """A digest of the commits, the settings and our version. If it changes, we try again."""
    reason: str
    code: ReasonCode | None = None
    """An entry without a code is from an earlier release, and is tried again."""


class _Stored(Record):
    format: Literal[1] = 1
    skipped: dict[str, Rejection] = Field(default_factory=dict)


class Rejections:
    def __init__(self, root: Path, gate: GateConfig) -> None:
        self._path = root / FILE
        settings = gate.model_dump(include={"corpus", "tests", "checks", "sandbox"})
        self._settings = [settings, version("headwater-gate")]
        self._skipped: dict[str, Rejection] = {}
        if self._path.exists():
            try:
                text = clean_text(self._path.read_bytes(), FILE)
                self._skipped = dict(from_json(_Stored, text, FILE).skipped)
            except BadInput as error:
                error.fix += "; or delete the file, and the pull requests in it will be tried again"
                raise

    def reason_for(self, change: MergedChange) -> Reason | None:
        known = self._skipped.get(change.name)
        if not known or not known.code or known.inputs != self._inputs(change):
            return None
        return Reason(known.code, known.reason)

    def remember(self, change: MergedChange, reason: Reason) -> None:
        inputs = self._inputs(change)
        self._skipped[change.name] = Rejection(inputs=inputs, code=reason.code, reason=reason.text)
        self._save()

    def forget(self, change: MergedChange) -> None:
        if self._skipped.pop(change.name, None):
            self._save()

    def _inputs(self, change: MergedChange) -> str:
        return digest([change.base, change.merge, self._settings])

    def _save(self) -> None:
        content = json.dumps(_Stored(skipped=self._skipped).as_json(), indent=2, sort_keys=True)
        write_atomically(self._path, f"{content}\n".encode())
