"""Turn a saved conversation into a transcript, with the `Reader` that also serves trials."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

from headwater_gate.agents.reader import Reader, ToolAction
from headwater_gate.agents.saved.change import Change
from headwater_gate.agents.saved.interface import SavedCall
from headwater_gate.models.transcript import Call, ShellCommand, Transcript
from headwater_gate.shell.output import CallResult, FileAccess
from headwater_gate.shell.paths import PathResolver

_FOLDER_OPTIONS = ("-C", "--directory", "--git-dir", "--work-tree", "--prefix", "--cwd")
_FOLDER_OPTION = re.compile(rf"({'|'.join(_FOLDER_OPTIONS)})(?:=(.+))?")
_PROGRAMS_WITH_A_FOLDER = ("git", "make", "go", "mise", "npm", "pnpm", "yarn", "uv")


class Interest(NamedTuple):
    """Which calls to follow. That is the slowest part of reading, and most do not matter."""

    in_reads: Callable[[str], bool] | None = None
    """Takes a shell line or a path. None means that every read matters."""
    in_commands: Callable[[str], bool] | None = None

    def follows_reads(self, action: ToolAction) -> bool:
        return not self.in_reads or any(self.in_reads(str(one)) for one in action.subjects)

    def follows_commands(self, action: ToolAction) -> bool:
        if action.kind == "shell" and self.in_commands:
            return self.in_commands(str(action.subjects[0]))
        return action.kind in ("shell", "other", "unseen")


EVERYTHING = Interest()


def calls_of(
    saved: Sequence[SavedCall], paths: PathResolver, start: str, interest: Interest = EVERYTHING
) -> tuple[Call, ...]:
    """Return the calls. Since they come from several files, `line` is a position in `saved`."""
    reader = _Reader(paths)
    for position, call in enumerate(saved, 1):
        action = call.action
        reader.follows_reads = action.kind in ("edit", "unseen") or interest.follows_reads(action)
        reader.follows_commands = interest.follows_commands(action)
        # The first call is kept in any case, to show that the agent did something.
        if not (reader.follows_reads or reader.follows_commands or position == 1):
            continue
        if interest.in_reads and action.text:
            action = action._replace(text=None)  # It only tells what a script may have read.
        reader.folder = paths.name(call.folder or start)
        if isinstance(action.folder, str):
            action = action._replace(folder=paths.name(action.folder, reader.folder))
        reader.begin(position, "", call.tool, action, None)
        reader.end("", call.result)
    return reader.finish().calls or ()


def change_of(
    saved: Sequence[SavedCall], calls: Sequence[Call], paths: PathResolver, start: str
) -> Change:
    change = Change()
    for call in calls:
        source = saved[call.line - 1]
        if call.edited and source.edits:
            folder = paths.name(source.folder or start)
            for edit in source.edits:
                moved_to = edit.moved_to and paths.name(edit.moved_to, folder)
                change.take_edit(
                    edit._replace(path=paths.name(edit.path, folder), moved_to=moved_to)
                )
        elif call.commands:
            for command in call.commands:
                change.take_command(command)
        else:
            for path in call.edited:
                change.take_unrecorded_edit(path)
    return change


def with_change(
    transcript: Transcript, change: Change, keep: Callable[[Collection[str]], Collection[str]]
) -> Transcript:
    """Add what was changed. `keep` chooses the paths that count from those in the repository."""
    changed, added = change.paths(), change.added_lines()
    kept = keep({path for path in (*changed, *added) if not path.startswith(("/", ".git/"))})
    produced = dict.fromkeys((path for path in changed if path in kept), ())
    added = {path: lines for path, lines in added.items() if path in kept}
    return transcript.model_copy(update={"produced": produced, "added": added})


class _Reader(Reader):
    def __init__(self, paths: PathResolver) -> None:
        super().__init__(paths.root)
        self.workspace, self.recognised = paths, True
        self.follows_reads = self.follows_commands = True

    def files_accessed(self, action: ToolAction, result: CallResult) -> tuple[FileAccess, str]:
        if not self.follows_reads:
            return FileAccess(), self.folder
        return super().files_accessed(action, result)

    def commands_run(
        self, tool: str, action: ToolAction, result: CallResult | None
    ) -> tuple[ShellCommand, ...]:
        """Unlike a trial, a conversation can also work on other repositories. Leave that out."""
        if not self.follows_commands:
            return ()
        commands = []
        for command in super().commands_run(tool, action, result):
            folder = self._folder_worked_on(command)
            if folder.startswith("*"):
                commands.append(replace(command, ran=None, succeeded=None))
            elif not folder.startswith("/") or command.edited or command.maybe_edited:
                commands.append(command)
        return tuple(commands)

    def _folder_worked_on(self, command: ShellCommand) -> str:
        words = command.words
        if words[0] in _PROGRAMS_WITH_A_FOLDER:
            for word, following in zip(words[1:], (*words[2:], ""), strict=False):
                if word == "commit":
                    break  # After it, -C names a commit.
                if option := _FOLDER_OPTION.fullmatch(word):
                    return self.workspace.name(option[2] or following, command.folder)
        return command.folder
