"""Split a change of the instruction files into edits of single sections, and make some of them."""

from collections.abc import Collection, Iterator
from difflib import SequenceMatcher
from itertools import zip_longest
from typing import Literal, NamedTuple

from headwater_gate.agents.documents import is_document
from headwater_gate.base.git import SYMLINK
from headwater_gate.base.markdown import is_markdown
from headwater_gate.base.sections import split_sections
from headwater_gate.workspace.trees import Change, File

_FRONT_MATTER = "(front matter)"
# Text that moves is added in its new place before it leaves the old, so the move does no harm.
_ORDER = ("added", "edited", "deleted")


class Edit(NamedTuple):
    file: str
    heading: str | None
    """None where the file changes as a whole, as a setting or a link does."""
    change: Literal["added", "edited", "deleted"]

    def __str__(self) -> str:
        place = self.file if self.heading is None else f"{self.file}#{self.heading}"
        return f"{place} ({self.change})"


class _Stretch(NamedTuple):
    """A stretch of a file, before and after its edit. Most stretches have no edit."""

    old: str
    new: str
    edit: Edit | None


class ChangedSections:
    def __init__(self, before: Change, after: Change) -> None:
        self._before, self._after = before, after
        self._stretches: dict[str, list[_Stretch]] = {}
        self._whole_files: dict[str, Edit] = {}
        edits: list[Edit] = []
        for path in sorted({*before, *after}):
            old, new = before.get(path), after.get(path)
            if old == new:
                continue
            stretches = list(_stretches(path, old, new)) if _has_sections(path, old, new) else []
            own = list(dict.fromkeys(one.edit for one in stretches if one.edit))
            if own:
                self._stretches[path] = stretches
            else:
                own = [Edit(path, None, _kind(old is not None, new is not None))]
                self._whole_files[path] = own[0]
            edits += own
        self.edits = sorted(edits, key=lambda edit: _ORDER.index(edit.change))

    def files_after(self, numbers: Collection[int]) -> Change:
        """Return every changed file as it is when only these edits are made."""
        made = {self.edits[number] for number in numbers}
        files = {}
        for path, edit in self._whole_files.items():
            files[path] = (self._after if edit in made else self._before).get(path)
        for path, stretches in self._stretches.items():
            own = {one.edit for one in stretches if one.edit}
            if own <= made or not own & made:
                files[path] = (self._after if own & made else self._before).get(path)
                continue
            parts = [one.new if one.edit in made else one.old for one in stretches]
            # A section that was the last of its file may lack a line end.
            text = "".join(part if part[-1:] in "\r\n\ufeff" else f"{part}\n" for part in parts)
            either = self._after.get(path) or self._before[path]
            assert either
            files[path] = File(text.encode(errors="surrogateescape"), either.mode)
        return files


def _has_sections(path: str, old: File | None, new: File | None) -> bool:
    is_link = any(file and file.mode == SYMLINK for file in (old, new))
    return (is_document(path) or is_markdown(path)) and not is_link


def _kind(was_there: bool, is_there: bool) -> Literal["added", "edited", "deleted"]:
    if was_there and is_there:
        return "edited"
    return "added" if is_there else "deleted"


def _stretches(path: str, old_file: File | None, new_file: File | None) -> Iterator[_Stretch]:
    """Line up the sections by their headings. One that moved or was renamed is a single edit."""
    old, new = _texts_by_name(old_file), _texts_by_name(new_file)
    front = old.pop(_FRONT_MATTER), new.pop(_FRONT_MATTER)
    if not (old_file and new_file):
        # Front matter says when a file is loaded, so no section may be tried without it.
        yield _Stretch(max(front), max(front), None)
    else:
        yield _stretch(path, _FRONT_MATTER, *front)
    old_names, new_names = list(old), list(new)
    matcher = SequenceMatcher(None, old_names, new_names, autojunk=False)
    for tag, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        gone, came = old_names[old_start:old_end], new_names[new_start:new_end]
        if tag == "equal":
            yield from (_stretch(path, name, old[name], new[name]) for name in gone)
            continue
        for name in gone:
            if name in new:
                yield _Stretch(old[name], "", Edit(path, name, "edited"))
        for name in came:
            if name in old:
                yield _Stretch("", new[name], Edit(path, name, "edited"))
        deleted = [name for name in gone if name not in new]
        added = [name for name in came if name not in old]
        if len(deleted) != len(added):
            yield from (_stretch(path, name, old[name], "") for name in deleted)
            deleted = []
        for was, now in zip_longest(deleted, added, fillvalue=None):
            yield _stretch(path, str(now), "" if was is None else old[was], new[str(now)])


def _stretch(path: str, name: str, old: str, new: str) -> _Stretch:
    """A change of only the white space is not worth a trial."""
    if old.split() == new.split():
        return _Stretch(new, new, None)
    return _Stretch(old, new, Edit(path, name, _kind(bool(old), bool(new))))


def _texts_by_name(file: File | None) -> dict[str, str]:
    text = file.content.decode(errors="surrogateescape") if file else ""
    sections = split_sections(text)
    front = text[: sections[0].start] if sections else text
    return {_FRONT_MATTER: front} | {one.name: text[one.start : one.end] for one in sections}
