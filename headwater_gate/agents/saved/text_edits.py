"""The lines that one edit took out of a file and put into it, from each way of recording that."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

_PATCH_HEADER = re.compile(r"^\*\*\* (Add File|Update File|Delete File|Move to): (.+)\n?", re.M)


class TextEdit(NamedTuple):
    path: str
    kind: Literal["lines", "fragments", "create", "overwrite", "delete", "move"]
    """With `fragments`, the first and last line may be only part of one.

    With `overwrite`, the log does not say what the file held before.
    """
    removed: Sequence[str] = ()
    added: Sequence[str] = ()
    moved_to: str = ""
    context: Sequence[str] = ()
    """The unchanged lines around the edit."""


def from_strings(path: str, old: str, new: str) -> TextEdit:
    if not old:
        return from_content(path, new, is_new=True)
    return TextEdit(path, "fragments", old.split("\n"), new.split("\n"))


def from_content(path: str, content: str, *, is_new: bool) -> TextEdit:
    return TextEdit(path, "create" if is_new else "overwrite", added=content.split("\n"))


def from_hunks(path: str, lines: Iterable[str]) -> TextEdit:
    by_mark: dict[str, list[str]] = defaultdict(list)
    for line in lines:
        by_mark[line[:1]].append(line[1:])
    return TextEdit(path, "lines", by_mark["-"], by_mark["+"], context=by_mark[" "])


def from_unified_diff(path: str, diff: str) -> TextEdit:
    _header, _, hunks = f"\n{diff}".partition("\n@@")
    return from_hunks(path, hunks.split("\n"))


def from_patch(patch: str) -> list[TextEdit]:
    """Read a patch in the format of `apply_patch`."""
    edits: list[TextEdit] = []
    parts = _PATCH_HEADER.split(patch)[1:]
    for header, path, body in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
        edit = from_hunks(path, body.split("\n"))
        if header == "Move to" and edits:
            edits.append(TextEdit(edits[-1].path, "move", moved_to=path))
        elif header == "Add File":
            edit = edit._replace(kind="create")
        elif header == "Delete File":
            edit = edit._replace(kind="delete")
        edits.append(edit)
    return edits
