"""JSON files that show when they were cut or corrupted."""

import hashlib
import json
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError

from headwater_gate.base.errors import BadInput
from headwater_gate.base.files import write_atomically
from headwater_gate.models.record import RUN_FORMAT, Record, require_known_format

_CONTENT_KEY = b'"content":'

R = TypeVar("R", bound=Record)


class Damaged(BadInput):
    """A stored file does not match its checksum."""

    code = "damaged-file"


def write_checksummed(path: Path, content: object, format: int = RUN_FORMAT) -> None:
    body = json.dumps(content, separators=(",", ":")).encode() + b"}"
    head = f'{{"format":{format},"sha256":"{hashlib.sha256(body).hexdigest()}",'
    write_atomically(path, head.encode() + _CONTENT_KEY + body + b"\n")


def read_checksummed(path: str | Path, newest: int = RUN_FORMAT) -> Any:
    """Return a file's content. `newest` is the latest format of it that this release reads."""
    with open(path, "rb", buffering=0) as file:  # noqa: PTH123 (Path would double the cost)
        raw = file.read()
    try:
        stored = json.loads(raw)
        require_known_format(stored, newest, path)
        body = raw.partition(_CONTENT_KEY)[2].rstrip()
        if stored["sha256"] == hashlib.sha256(body).hexdigest():
            return stored["content"]
    except (ValueError, LookupError, TypeError, RecursionError):
        pass
    raise Damaged("this file was cut short or changed", "restore it from a copy", file=path)


def as_record(model: type[R], content: object, file: object) -> R:
    """Validate the content of a checksummed file.

    Invalid content does not raise `Damaged`. The checksum shows that the file is as it was
    written, so a resumed run must not replace it.
    """
    try:
        return model.model_validate(content)
    except ValidationError as error:
        first = error.errors()[0]
        key = ".".join(map(str, first["loc"]))
        if first["type"] == "extra_forbidden":
            cause = f"this file has the key `{key}`, which this release does not know"
        else:
            cause = f"this release cannot read `{key or 'content'}`: {first['msg']}"
        fix = "upgrade headwater-gate, or open the file with the release that wrote it"
        raise BadInput(cause, fix, code="unknown-content", file=file) from None
