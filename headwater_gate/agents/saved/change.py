"""Work out what a conversation changed from its edits, since a saved log holds no final diff."""

import posixpath
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from headwater_gate.agents.saved.text_edits import TextEdit
from headwater_gate.models.transcript import AddedLines, ShellCommand
from headwater_gate.obedience.paths import could_hold
from headwater_gate.shell.paths import is_pattern, looks_like_file

# These write with `>>` far more often than they replace what the agent has just written.
_APPENDING_PROGRAMS = ("echo", "printf", "cat", "tee")


@dataclass
class _File:
    lines: list[str] = field(default_factory=list)
    complete: bool = True
    existed: bool = False
    """An edit shows that the file was there before the conversation."""
    created: bool = False
    staged: bool = False
    deleted: bool = False
    replaced: list[str] = field(default_factory=list)
    """The lines of the original file that were taken out."""
    kept: list[str] = field(default_factory=list)
    """The lines that stood in and around the edits which replaced some."""
    surely_changed: bool = True


class Change:
    """Takes a conversation's edits in order. Paths are those of a transcript."""

    def __init__(self) -> None:
        self._files: dict[str, _File] = {}
        self._taken_out: Counter[str] = Counter()
        """Lines of the original files that were removed. If one comes back, it has only moved."""

    def take_edit(self, edit: TextEdit) -> None:
        if edit.kind == "delete":
            self._delete(edit.path)
            return
        file = self._files.setdefault(edit.path, _File())
        file.surely_changed = True
        file.existed |= edit.kind != "create" and not file.created and file.complete
        if edit.kind == "move":
            self._files[edit.moved_to] = _File(file.lines, file.complete)
            self._delete(edit.path)
        elif edit.kind == "create" or (edit.kind == "overwrite" and file.created):
            # A file that is deleted and written again keeps lines that we never saw.
            file.complete = not file.existed
            file.created, file.lines = file.complete, list(edit.added) if file.complete else []
        elif edit.kind == "overwrite":
            file.lines, file.complete = [], False
        else:
            self._replace_lines(file, edit)

    def take_unrecorded_edit(self, path: str, *, sure: bool = True, appends: bool = False) -> None:
        """Take an edit whose lines the log does not hold. It may have undone earlier ones."""
        file = self._files.setdefault(path, _File(surely_changed=False))
        file.surely_changed |= sure
        file.complete = False
        if not appends:
            file.lines = []

    def take_command(self, command: ShellCommand) -> None:
        program = posixpath.basename(command.words[0])
        removes = program in ("rm", "unlink") or command.words[:2] == ("git", "rm")
        if program == "git" and "add" in command.words[:4]:
            self._stage(command)
        for path in command.edited:
            if removes:
                self._delete(path)
            else:
                self.take_unrecorded_edit(path, appends=program in _APPENDING_PROGRAMS)
        for place in command.maybe_edited:
            # Merges and stashes may touch any file, but seldom undo the agent's own lines.
            if place == "*":
                continue
            paths = [path for path in self._files if could_hold(place, path)]
            if not removes and (looks_like_file(place) or is_pattern(place)):
                paths.append(place)
            for path in paths:
                self.take_unrecorded_edit(path, sure=False)

    def _stage(self, command: ShellCommand) -> None:
        words = command.words[command.words.index("add") + 1 :]
        places = [posixpath.normpath(posixpath.join(command.folder, word)) for word in words]
        takes_all = "-A" in words or "--all" in words
        for path, file in self._files.items():
            file.staged |= takes_all or any(could_hold(place, path) for place in places)

    def _delete(self, path: str) -> None:
        written = [one for one in self._files if one == path or one.startswith(f"{path}/")]
        for one in written or [path]:
            file = self._files.pop(one, None)
            # What the agent both wrote and removed was a scratch file, unless git got it.
            if not file or file.existed or file.staged or not file.surely_changed:
                self._files[one] = _File(existed=True, deleted=True)

    def _replace_lines(self, file: _File, edit: TextEdit) -> None:
        removed = Counter(line.strip() for line in edit.removed)
        added = list(_without(edit.added, removed))
        if any(removed.values()):
            file.lines = list(_without(file.lines, removed))
        replaced = list(removed.elements())
        for text in replaced:
            if edit.kind == "fragments" and text:
                file.lines = [line for line in file.lines if text not in line]
        if replaced:
            self._taken_out.update(replaced)
            file.replaced += replaced
            file.kept += [*edit.added, *edit.context]
        file.lines += added

    def paths(self) -> list[str]:
        """List the files that surely changed."""
        return [path for path, file in self._files.items() if file.surely_changed]

    def added_lines(self) -> dict[str, AddedLines]:
        taken_out = self._taken_out.copy()
        deleted_kinds = {_kind(path) for path, file in self._files.items() if file.deleted}
        added = {}
        for path, file in self._files.items():
            lines = [line.rstrip("\r") for line in _without(file.lines, taken_out)]
            if file.created and _kind(path) in deleted_kinds:
                # Its lines may have moved from the deleted file, whose text the log does not hold.
                added[path] = AddedLines(text="", complete=False)
            elif lines or not file.complete:
                added[path] = AddedLines(text="\n".join(lines), complete=file.complete)
        return added

    def written_lines(self) -> dict[str, AddedLines]:
        """Return the added lines together with those that only moved."""
        return {path: AddedLines(text="\n".join(file.lines)) for path, file in self._files.items()}

    def rewritten(self) -> tuple[dict[str, AddedLines], dict[str, AddedLines]]:
        """Return the original lines that edits replaced, and all lines in and around new ones."""
        replaced, kept = {}, {}
        for path, file in self._files.items():
            replaced[path] = AddedLines(text="\n".join(file.replaced))
            kept[path] = AddedLines(text="\n".join(file.kept + file.lines))
        return replaced, kept


def _kind(path: str) -> str:
    return posixpath.splitext(path)[1]


def _without(lines: Iterable[str], counts: Counter[str]) -> Iterable[str]:
    """Yield the lines, less those that use up one of `counts`. Indentation does not matter."""
    for line in lines:
        if counts.get(text := line.strip()):
            counts[text] -= 1
        else:
            yield line
