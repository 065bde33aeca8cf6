"""Facts of a trial that come from its workspace and not from its log."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace

from headwater_gate.models.transcript import Call, identifiers_in
from headwater_gate.workspace.starting_repo import StartingRepo
from headwater_gate.workspace.trees import Change, File


def added_identifiers(start: StartingRepo, change: Change) -> dict[str, tuple[str, ...]]:
    """The identifiers in each file's added lines.

    A line that moved, to another file or indentation too, is not added; nor is a copy of a file.
    """
    gained, lost, copied = {}, Counter[bytes](), Counter[bytes]()
    for path, file in sorted(change.items()):
        before, after = _lines(start.original(path)), _lines(file)
        gained[path] = after - before
        lost.update(before - after)
        if file and start.holds(file.content):
            copied.update(gained[path])
            gained[path].clear()
    lost -= copied  # A renamed file's lines have not gone anywhere else.
    found = {}
    for path, lines in gained.items():
        added = b"\n".join(lines - lost).decode(errors="replace")
        lost.subtract(lines & lost)
        found[path] = tuple(sorted(identifiers_in(added)))
    return found


def through_links(calls: Iterable[Call], links: Mapping[str, str]) -> tuple[Call, ...]:
    """A read through a link is a read of its target too."""

    def names(paths: tuple[str, ...]) -> tuple[str, ...]:
        targets = (
            target + path.removeprefix(link)
            for path in paths
            for link, target in links.items()
            if f"{path}/".startswith(f"{link}/")
        )
        return tuple(sorted({*paths, *targets}))

    return tuple(replace(c, read=names(c.read), opaque=names(c.opaque)) for c in calls)


def _lines(file: File | None) -> Counter[bytes]:
    is_text = file and b"\0" not in file.content
    return Counter(map(bytes.strip, file.content.splitlines()) if file and is_text else ())
