"""Store nested lists of text compactly, since thousands of trials repeat one another."""

from collections.abc import Sequence

from headwater_gate.base.text import as_shown

Nested = str | Sequence["Nested"]
Entry = str | tuple[int, ...]


def pack(value: Nested) -> list[Entry]:
    """Return a table with each distinct text and list once. Its last entry is `value` itself.

    A list is stored as the places of its items in the table. templates/scripts/data.js unpacks it.
    """
    places: dict[Entry, int] = {}

    def place_of(item: Nested) -> int:
        entry = item if isinstance(item, str) else tuple(map(place_of, item))
        return places.setdefault(entry, len(places))

    place_of(value)
    return [as_shown(entry) if isinstance(entry, str) else entry for entry in places]
