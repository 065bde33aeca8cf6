"""Facts of a trial that come from its workspace and not from its log."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace

from headwater_gate.models.transcript import Call, identifiers_in
from headwater_gate.workspace.starting_repo import StartingRepo
from headwater_gate.workspace.trees import Change, File


def added_identifiers(start: StartingRepo, change: Change) -> dict[str, tuple[str, ...]]:
    """Return each changed file with the identifiers in the lines that were added to it.

    A line that only moved, to another file or indentation too, is not added. Nor is a copied file.
    """
    new_lines = {}
    removed_lines = Counter[bytes]()
    copied_lines = Counter[bytes]()
    for path, file in sorted(change.items()):
        before, after = _lines(start.original(path)), _lines(file)
        new_lines[path] = after - before
        removed_lines.update(before - after)
        if file and start.holds(file.content):
            copied_lines.update(new_lines[path])
            new_lines[path].clear()
    removed_lines -= copied_lines  # A renamed file's lines have not gone anywhere else.
    identifiers = {}
    for path, lines in new_lines.items():
        added = b"\n".join(lines - removed_lines).decode(errors="replace")
        removed_lines.subtract(lines & removed_lines)
        identifiers[path] = tuple(sorted(identifiers_in(added)))
    return identifiers


def through_links(calls: Iterable[Call], links: Mapping[str, str]) -> tuple[Call, ...]:
    """Count a read through a symbolic link as a read of its target too."""

    def with_targets(paths: tuple[str, ...]) -> tuple[str, ...]:
        found = set(paths)
        for path in paths:
            for link, target in links.items():
                if path == link or path.startswith(f"{link}/"):
                    found.add(target + path.removeprefix(link))
        return tuple(sorted(found))

    return tuple(
        replace(call, read=with_targets(call.read), opaque=with_targets(call.opaque))
        for call in calls
    )


def _lines(file: File | None) -> Counter[bytes]:
    """Count a text file's lines without their indentation. A binary file has none."""
    if not file or b"\0" in file.content:
        return Counter()
    return Counter(line.strip() for line in file.content.splitlines())
