"""What all stored records share."""

import hashlib
import json
import posixpath
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from headwater_gate.base.errors import BadInput

# Each kind of stored file has its own format, so that a change to one leaves the others alone.
# This release writes these formats, and reads them and all earlier ones.
PROBES_FORMAT = 1
RULES_FORMAT = 1
FIXTURE_FORMAT = 1
RUN_FORMAT = 2
LEDGER_FORMAT = 2
CACHE_FORMAT = 1

T = TypeVar("T")


class Record(BaseModel):
    """Immutable, with a closed set of keys. Attribute docstrings go into the JSON Schemas."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        defer_build=True,
    )

    def as_json(self) -> dict[str, Any]:
        """Ready for `json.dumps`. Pydantic's own JSON mode would mangle non-UTF-8 paths."""
        return self.model_dump()


def _relative(path: str) -> str:
    clean = posixpath.normpath(path)
    if not path or clean.startswith("/") or clean.split("/")[0] == "..":
        raise ValueError(f"{path!r} is not a path inside the repository")
    return clean


def _sorted_once(items: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(sorted(set(items)))


Positive = Annotated[int, Field(strict=True, ge=1)]
Dollars = Annotated[float, Field(strict=True, ge=0)]
Name = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]*$", max_length=100)]
RepoPath = Annotated[str, AfterValidator(_relative)]
# A list whose order and repeats mean nothing, so that equal meanings compare equal.
SetOf = Annotated[tuple[T, ...], AfterValidator(_sorted_once)]


def digest(value: object) -> str:
    """A short fingerprint of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def require_known_format(content: object, newest: int, file: object) -> None:
    """Call before validating: a newer file's unknown keys would give a misleading message."""
    found = content.get("format") if isinstance(content, dict) else None
    if isinstance(found, int) and found > newest:
        raise BadInput(
            f"this file has format {found}, and this release reads up to {newest}",
            "upgrade headwater-gate",
            file=file,
        )
