"""Facts of a trial that come from its workspace and not from its log."""

from codecs import BOM_UTF8
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from itertools import pairwise

from headwater_gate.base.git import SYMLINK
from headwater_gate.models.transcript import AddedLines, Call, Transcript, identifiers_in
from headwater_gate.obedience.inner_commands import with_inner_commands
from headwater_gate.workspace.starting_repo import StartingRepo
from headwater_gate.workspace.trees import Change, File

# Every trial stores its added lines, so generated files must not make a run huge.
MOST_CHARACTERS_OF_A_FILE = 100_000
MOST_CHARACTERS_OF_A_TRIAL = 500_000

NumberedLine = tuple[int, str]


def with_diff_facts(transcript: Transcript, start: StartingRepo, change: Change) -> Transcript:
    """Add what the workspace shows to what the agent's log says."""
    calls = transcript.calls
    if calls:
        calls = with_inner_commands(calls, partial(_text_of, start, change))
    if calls and start.links:
        calls = through_links(calls, start.links)
    lines = added_lines(start, change)
    produced = {
        path: tuple(sorted(identifiers_in("\n".join(text for _, text in numbered))))
        for path, numbered in lines.items()
    }
    facts = {"calls": calls, "produced": produced, "added": within_limits(lines)}
    return transcript.model_copy(update=facts)


def added_lines(start: StartingRepo, change: Change) -> dict[str, list[NumberedLine]]:
    """Return each changed file with the lines that were added to it.

    A line that only moved, to another file or indentation too, is not added. Nor is a copied file.
    """
    new_lines = {}
    removed_lines = Counter[bytes]()
    copied_lines = Counter[bytes]()
    for path, file in sorted(change.items()):
        before, after = _counted(start.original(path)), _counted(file)
        new_lines[path] = after - before
        removed_lines.update(before - after)
        if file and start.holds(file.content):
            copied_lines.update(new_lines[path])
            new_lines[path].clear()
    removed_lines -= copied_lines  # A renamed file's lines have not gone anywhere else.
    added = {}
    for path, lines in new_lines.items():
        added[path] = _numbered(lines - removed_lines, start.original(path), change[path])
        removed_lines.subtract(lines & removed_lines)
    return added


def within_limits(lines: Mapping[str, list[NumberedLine]]) -> dict[str, AddedLines]:
    """Keep what fits. The shortest files go first, so that a generated one crowds out no other."""
    sizes = {path: sum(len(text) + 1 for _, text in numbered) for path, numbered in lines.items()}
    room = MOST_CHARACTERS_OF_A_TRIAL
    added = {}
    for path in sorted(filter(lines.get, lines), key=sizes.__getitem__):
        kept, left = [], min(room, MOST_CHARACTERS_OF_A_FILE)
        for number, text in lines[path]:
            if len(text) < left:
                kept.append((number, text))
                left -= len(text) + 1
                room -= len(text) + 1
        added[path] = AddedLines(
            text="\n".join(text for _, text in kept),
            numbers=tuple(number for number, _ in kept),
            complete=len(kept) == len(lines[path]),
        )
    return dict(sorted(added.items()))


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


def _numbered(
    wanted: Counter[bytes], before: File | None, after: File | None
) -> list[NumberedLine]:
    """Find where the wanted lines stand. Among equal lines, those with new neighbours go first."""
    if not wanted:
        return []
    old, new = _lines(before), _lines(after)
    old_pairs = set(pairwise([b"", *old, b""]))
    padded = [b"", *new, b""]

    def old_neighbours(number: int) -> int:
        return sum(pair in old_pairs for pair in pairwise(padded[number - 1 : number + 2]))

    places = [number for number, line in enumerate(new, 1) if line.strip() in wanted]
    found = []
    for number in sorted(places, key=old_neighbours):
        line = padded[number]
        if wanted[line.strip()] > 0:
            wanted[line.strip()] -= 1
            found.append((number, line.decode(errors="replace")))
    return sorted(found)


def _lines(file: File | None) -> list[bytes]:
    """Return a text file's lines without their endings. A binary file has none."""
    if not file or b"\0" in file.content:
        return []
    return file.content.removeprefix(BOM_UTF8).splitlines()


def _counted(file: File | None) -> Counter[bytes]:
    return Counter(line.strip() for line in _lines(file))


def _text_of(start: StartingRepo, change: Change, path: str) -> str | None:
    """Read a file as the agent left it or, if the agent deleted it, as it was."""
    path = start.links.get(path, path)
    file = change.get(path) or start.original(path)
    return file.content.decode(errors="replace") if file and file.mode != SYMLINK else None
