"""Compare two nested dictionaries, such as two versions of a settings file."""

from collections.abc import Iterator
from typing import Any, NamedTuple


class ChangedValue(NamedTuple):
    keys: tuple[str, ...]
    old: Any
    """None if the key was added."""
    new: Any
    """None if the key was removed."""

    @property
    def dotted_key(self) -> str:
        return ".".join(self.keys)


def changed_values(old: object, new: object, keys: tuple[str, ...] = ()) -> Iterator[ChangedValue]:
    """Yield each value that differs, going as deep as both sides are dictionaries."""
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old | new:
            yield from changed_values(old.get(key), new.get(key), (*keys, key))
    elif old != new:
        yield ChangedValue(keys, old, new)
