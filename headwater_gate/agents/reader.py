"""What all log readers share: pairing each call with its result, and finding the files it used.

A reader of one log format subclasses `Reader`, and translates that format's events into
`ToolAction` and `CallResult`. Nothing here depends on a format.
"""

import json
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any, Literal, NamedTuple

from headwater_gate.agents.answer import LONGEST_LIST, as_answer
from headwater_gate.agents.interface import ParsedLog
from headwater_gate.models.transcript import Answer, Call, Ending, ShellCommand
from headwater_gate.models.trial import Usage
from headwater_gate.shell.edits import files_in_patch
from headwater_gate.shell.output import CallResult, FileAccess
from headwater_gate.shell.paths import ANYTHING, SANDBOX_WORKSPACE, PathResolver
from headwater_gate.shell.ran import HIDDEN_COMMANDS, shell_commands
from headwater_gate.shell.scripts import as_shell_script, commands_named
from headwater_gate.shell.syntax import LONGEST_COMMAND
from headwater_gate.shell.walk import shell_reads

MOST_OPEN_CALLS = 200
EVERY_CALL_UP_TO = 10_000
MOST_ENTRIES = 100_000
MOST_COMMAND_CHARACTERS = 2 << 20
_LONGEST_ERROR = 500
_LONGEST_NAME = 4096
_MOST_NAMES_IN_A_SCRIPT = 200
_MOST_SCRIPTS = 200
_MOST_WORDS_UP_TO_A_SCRIPT = 4
_MAY_BE_A_SCRIPT = re.compile(r".*\.(?:sh|bash|py|[cm]?[jt]s)|(?:.*/)?[^./]+")
_NO_MATCH = re.compile(r"No (?:matches|files) found")
_TOOL_NAME = re.compile(r"[\w.:-]{1,100}")
_SHELL_LIKE_TOOL = re.compile(
    r"(?i)(?<!read_)(?<!stop_)(?<!list_)(?:bash|shell)|exec|terminal|stdin"
)
_SHELL_LIKE_ARGUMENT = re.compile(r'"(?:command|commands|cmd|script)": ')

Event = Mapping[str, Any]
OTHER_SHAPE = (LookupError, TypeError, AttributeError, ValueError, OverflowError, RecursionError)
"""What a reader raises on an event whose fields are missing or of another type."""


class Unreadable(Exception):
    """The log cannot be graded, and the message says why."""


class ToolAction(NamedTuple):
    """What a call asks for, in terms that all CLIs share."""

    kind: Literal["read", "edit", "shell", "search", "unseen", "other", "harmless"]
    subjects: Sequence[str] = ()
    """Usually paths. For `shell` it is the command, and for `other` the arguments as JSON.

    For `unseen`, whose reads the log does not show, it is patterns for what may have been read.
    """
    folder: str | None = None
    """Where it runs, if the call says so."""
    text: object = None
    """For an `edit` that writes a whole file, what it writes."""


HARMLESS = ToolAction("harmless")
"""A call that shows no file's content."""
SUBAGENT = ToolAction("unseen", [ANYTHING])
"""A call that may have read anything, such as a subagent whose steps are not logged."""


def skill_call(name: str) -> ToolAction:
    return ToolAction("unseen", [f"*/skills/{name}/SKILL.md"])


def patch_call(text: str) -> ToolAction:
    return ToolAction("edit", files_in_patch(text))


def unknown_tool(arguments: object) -> ToolAction:
    """Describe a tool that we do not know, such as an MCP server's. It may read what it names."""
    return ToolAction("other", [json.dumps(arguments, ensure_ascii=False).replace("\\n", " ")])


def command_result(code: int | None, text: str | None, *, partial: bool = False) -> CallResult:
    """Build a command's result. Without an exit code, it is still running or was killed."""
    if code is None:
        return CallResult()
    killed = code < 0 or code == 124 or code > 128
    return CallResult(code == 0, text, partial or killed, stopped=killed)


def reported_usage(usd: float | None, tokens: Sequence[int], turns: int | None = None) -> Usage:
    """Build the usage that a CLI reported.

    `tokens` holds three counts: all input, the cached part of it, and output with reasoning.
    """
    return Usage(
        usd=usd,
        usd_source="unknown" if usd is None else "reported",
        input_tokens=tokens[0],
        cached_tokens=tokens[1],
        output_tokens=tokens[2],
        tokens_source="reported",
        turns=turns,
    )


class _OpenCall(NamedTuple):
    line: int
    tool: str
    action: ToolAction
    fingerprint: int


class Reader:
    """The base of every log reader.

    A subclass adds `take`, which handles one event. It calls `begin` and `end` for a tool call,
    `say` for the model's text and `fail` for an error, and sets `recognised`, `ending` and `usage`.
    """

    def __init__(self, workspace: str | None) -> None:
        self.workspace = PathResolver(workspace or SANDBOX_WORKSPACE)
        self.workspace_known = workspace is not None
        self.folder = "."
        """Where the next command starts."""
        self.recognised = False
        """Whether any event showed that the log is in this reader's format."""
        self.ending: Ending = "cut_off"
        self.error = ""
        self.message = ""
        """The last thing that the model said, unless it went on working afterwards."""
        self.usage = Usage()
        self.cli_version: str | None = None
        self.model: str | None = None
        self.repeats = 0
        self._latest: object = None
        self._open: dict[str, _OpenCall] = {}
        self._calls: list[Call] = []
        self._distinct: set[object] = set()
        self._entries = 0
        self._command_characters = 0
        self._named_by: dict[str, set[str]] = {}
        """For each file that the agent wrote, the files that its text names."""
        self._scripts: dict[str, tuple[tuple[str, ...], ...]] = {}
        """For each script that the agent wrote, the commands that it names."""

    def begin(self, line: int, key: str, tool: str, action: ToolAction, arguments: object) -> None:
        """Open a call. `key` pairs it with its result, and `arguments` tell repeats apart."""
        if key in self._open:
            self.end(key, None)
        if len(self._open) >= MOST_OPEN_CALLS:
            raise Unreadable(f"more than {MOST_OPEN_CALLS} calls are open at line {line}")
        longest = LONGEST_COMMAND if action.kind in ("shell", "other") else _LONGEST_NAME
        # A model can pass anything as an argument, and that is no fault of the log.
        texts = [*action.subjects, action.folder or ""]
        if not all(isinstance(text, str) and len(text) <= longest for text in texts):
            action = SUBAGENT
        name = tool if _TOOL_NAME.fullmatch(tool) else "unknown"
        self._open[key] = _OpenCall(line, name, action, hash((tool, repr(arguments))))

    def open_action(self, key: str) -> ToolAction | None:
        return self._open[key].action if key in self._open else None

    def end(self, key: str, result: CallResult | None, line: int = 0) -> str:
        """Close a call and record it. Return the folder in which it finished.

        `result` is None for a call that never ended.
        """
        call = self._open.pop(key, None) or _OpenCall(line, "unknown", SUBAGENT, hash(key))
        outcome = (call.fingerprint, hash(result))
        self.repeats = self.repeats + 1 if outcome == self._latest else 1
        self._latest = outcome
        access, folder = self.files_accessed(call.action, result or CallResult())
        self._follow_scripts(access)
        if not self.workspace_known:
            for path in access.read | access.opaque:
                access.opaque.update(_path_endings(path))
        commands = self.commands_run(call.tool, call.action, result)
        self._keep(call, result, access, tuple(map(self._with_own_scripts, commands)))
        return folder

    def _follow_scripts(self, access: FileAccess) -> None:
        """Record that a script which the agent wrote and then ran may have read what it names.

        A file that is handed to an unknown program is in `opaque`, so that is the sign of a run.
        """
        for path, text in access.written.items():
            named = self.workspace.mentioned(text[:LONGEST_COMMAND])
            if len(named) > _MOST_NAMES_IN_A_SCRIPT:
                named = {ANYTHING}
            known = self._named_by.setdefault(path, set())
            self._entries += len(named - known)
            known |= named
            if len(self._scripts) < _MOST_SCRIPTS and _MAY_BE_A_SCRIPT.fullmatch(path):
                self._scripts[path] = commands_named(as_shell_script(path, text[:LONGEST_COMMAND]))
        for script in access.opaque & self._named_by.keys():
            access.opaque |= self._named_by[script]

    def _with_own_scripts(self, command: ShellCommand) -> ShellCommand:
        """Add what a script that the agent wrote names. It may be gone when the agent is done."""
        if command.read_only or not self._scripts:
            return command
        inner = command.inner
        for word in command.words[:_MOST_WORDS_UP_TO_A_SCRIPT]:
            inner += self._scripts.get(self.workspace.name(word, command.folder), ())
        return replace(command, inner=inner)

    def take_unknown(self, line: int) -> None:
        """Record something that is no known event, and so could have read any file."""
        call = _OpenCall(line, "unknown", SUBAGENT, 0)
        self._keep(call, None, FileAccess(opaque={ANYTHING}), (HIDDEN_COMMANDS,))

    def take_unhandled(self, line: int, kind: str) -> None:
        """Ignore a new kind of event, unless its name suggests that it is a tool call."""
        if re.search("tool|call|command|function", kind):
            self.take_unknown(line)

    def files_accessed(self, action: ToolAction, result: CallResult) -> tuple[FileAccess, str]:
        """Return what a call did with files, and the folder in which it finished."""
        folder = self._folder_of(action)
        if action.kind == "shell":
            return shell_reads(action.subjects[0], result, self.workspace, folder)
        if action.kind == "search":
            text = "" if _NO_MATCH.match(result.text or "") else result.text
            result = CallResult(None, text, result.partial, ran=result.ok is not False)
            command = shlex.join(["rg", "--", "pattern", *action.subjects])
            return shell_reads(command, result, self.workspace, folder)
        if action.kind in ("other", "unseen") and not result.ran:
            return FileAccess(), folder
        if action.kind == "other":
            return FileAccess(opaque=self.workspace.mentioned(action.subjects[0])), folder
        if action.kind == "unseen":
            return FileAccess(opaque=set(action.subjects)), folder
        paths = {self.workspace.name(path, folder) for path in action.subjects}
        if action.kind == "edit":
            edited = paths if result.ok else set()
            written = dict.fromkeys(edited, action.text) if isinstance(action.text, str) else {}
            return FileAccess(edited=edited, written=written), folder
        if result.ok is None:
            return FileAccess(opaque=paths), folder
        return FileAccess(read=paths) if result.ok else FileAccess(failed=paths), folder

    def commands_run(
        self, tool: str, action: ToolAction, result: CallResult | None
    ) -> tuple[ShellCommand, ...]:
        """Return the commands that a call ran. `result` is None if it never ended."""
        if result and not result.ran:
            return ()
        if action.kind == "shell":
            if self._command_characters > MOST_COMMAND_CHARACTERS:
                return (HIDDEN_COMMANDS,)
            folder = self._folder_of(action)
            return shell_commands(action.subjects[0], result, self.workspace, folder)
        is_like_a_shell = action.kind == "other" and (
            _SHELL_LIKE_TOOL.search(tool) or _SHELL_LIKE_ARGUMENT.search(action.subjects[0])
        )
        return (HIDDEN_COMMANDS,) if is_like_a_shell or action == SUBAGENT else ()

    def _folder_of(self, action: ToolAction) -> str:
        return self.folder if action.folder is None else self.workspace.name(action.folder)

    def _keep(
        self,
        call: _OpenCall,
        result: CallResult | None,
        access: FileAccess,
        commands: tuple[ShellCommand, ...],
    ) -> None:
        """Add a finished call to the transcript, within the limits on its size."""
        facts: dict[str, Any] = {
            "tool": call.tool,
            "status": _status(result),
            "read": _paths(access.read),
            "read_failed": _paths(access.failed - access.read),
            "edited": _paths(access.edited),
            "opaque": _paths(access.opaque - access.read),
            "commands": commands,
        }
        if len(self._calls) >= EVERY_CALL_UP_TO:
            # A call that repeats the facts of another changes no verdict, but a rule may ask when
            # it came. So from here on the last call stands for whatever was dropped.
            facts["commands"] = (HIDDEN_COMMANDS,) if commands else ()
            if (key := tuple(facts.values())) in self._distinct:
                if commands or access.edited:
                    self._calls[-1] = replace(self._calls[-1], commands=(HIDDEN_COMMANDS,))
                return
            self._distinct.add(key)
        self._entries += 1 + sum(map(len, vars(access).values()))
        if self._entries > MOST_ENTRIES:
            raise Unreadable(f"the log holds more than {MOST_ENTRIES:,} different calls and paths")
        self._command_characters += sum(map(_size, commands))
        self._calls.append(Call(line=call.line, **facts))

    def say(self, text: str) -> None:
        """Keep the model's latest message. An empty one does not replace the one before it."""
        if text.strip():
            self.message = text[: LONGEST_LIST + 1]

    def note_more_work(self, action: ToolAction) -> None:
        """Forget the latest message, since what is said before more work is not the answer.

        A harmless call, such as ticking off a to-do list, leaves the message standing.
        """
        if action != HARMLESS:
            self.message = ""

    def fail(self, error: object) -> None:
        self.ending, self.error = "api_error", str(error)[:_LONGEST_ERROR]

    def finish(self) -> ParsedLog:
        """Return what the log says. Call it once, after the last event."""
        if not self.recognised:
            raise Unreadable(
                "the log holds no event of this CLI; it must be lines of JSON, saved as UTF-8"
            )
        for key in list(self._open):
            self.end(key, None)
        completed = self.ending == "completed"
        return ParsedLog(
            self.ending,
            tuple(sorted(self._calls, key=lambda call: call.line)),
            as_answer(self.message, self.workspace.root) if completed else Answer(),
            self.usage,
            _name(self.cli_version),
            _name(self.model),
            error=self.error if self.ending == "api_error" else "",
            has_commands=True,
            message=self.message,
        )


def _size(command: ShellCommand) -> int:
    """Return roughly how many characters the command takes to store."""
    texts = chain(command.words, command.edited, command.maybe_edited, *command.inner)
    return 50 + sum(len(text) + 3 for text in texts)


def _status(result: CallResult | None) -> str:
    if result is None:
        return "unfinished"
    return "failed" if result.ok is False else "ok"


def _paths(names: set[str]) -> tuple[str, ...]:
    """Sort the paths, and drop any text that the model passed in the place of one."""
    return tuple(sorted(name for name in names if "\n" not in name and len(name) <= _LONGEST_NAME))


def _name(value: object) -> str | None:
    return value if isinstance(value, str) else None


def _path_endings(path: str) -> Iterator[str]:
    """Yield each relative path that an absolute one could be, if the workspace is unknown."""
    parts = path.split("/") if path.startswith("/") else []
    return ("/".join(parts[start:]) for start in range(2, len(parts)))
