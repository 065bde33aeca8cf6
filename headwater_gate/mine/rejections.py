"""Pull requests whose tests proved nothing. Kept on the shelf, so that CI remembers them too."""

import json
from importlib.metadata import version
from pathlib import Path
from typing import Literal

from pydantic import Field

from headwater_gate.base.errors import BadInput
from headwater_gate.base.files import write_atomically
from headwater_gate.base.git import PROBES_DIR
from headwater_gate.mine.history import MergedChange
from headwater_gate.models.config import GateConfig
from headwater_gate.models.record import Record, digest
from headwater_gate.probe_files.parse import clean_text, from_json

FILE = f"{PROBES_DIR}/skipped.json"


class Rejection(Record):
    inputs: str
    """A digest of the commits, the settings and the release. With others, it is tried again."""
    reason: str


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
                error.fix += "; or delete the file, and what it lists is tried again"
                raise

    def reason_for(self, change: MergedChange) -> str | None:
        known = self._skipped.get(change.name)
        return known.reason if known and known.inputs == self._inputs(change) else None

    def remember(self, change: MergedChange, reason: str) -> None:
        self._skipped[change.name] = Rejection(inputs=self._inputs(change), reason=reason)
        self._save()

    def forget(self, change: MergedChange) -> None:
        if self._skipped.pop(change.name, None):
            self._save()

    def _inputs(self, change: MergedChange) -> str:
        return digest([change.base, change.merge, self._settings])

    def _save(self) -> None:
        content = json.dumps(_Stored(skipped=self._skipped).as_json(), indent=2, sort_keys=True)
        write_atomically(self._path, f"{content}\n".encode())
