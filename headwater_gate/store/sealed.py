"""JSON files that show when they were cut or corrupted."""

import hashlib
import json
from pathlib import Path
from typing import Any

from headwater_gate.base.errors import BadInput
from headwater_gate.base.files import write_atomically
from headwater_gate.base.record import FORMAT, require_known_format

_CONTENT_KEY = b'"content":'


class Damaged(BadInput):
    pass


def write_sealed(path: Path, content: object) -> None:
    body = json.dumps(content, separators=(",", ":")).encode() + b"}"
    head = f'{{"format":{FORMAT},"sha256":"{hashlib.sha256(body).hexdigest()}",'
    write_atomically(path, head.encode() + _CONTENT_KEY + body + b"\n")


def read_sealed(path: str | Path) -> Any:
    with open(path, "rb", buffering=0) as file:  # noqa: PTH123 (Path would double the cost)
        raw = file.read()
    try:
        stored = json.loads(raw)
        require_known_format(stored, path)
        body = raw.partition(_CONTENT_KEY)[2].rstrip()
        if stored["sha256"] == hashlib.sha256(body).hexdigest():
            return stored["content"]
    except (ValueError, LookupError, TypeError, RecursionError):
        pass
    raise Damaged("this file was cut short or changed", "restore it from a copy", file=path)
