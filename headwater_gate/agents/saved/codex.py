"""The conversations that Codex saves, as `sessions/YEAR/MONTH/DAY/rollout-*.jsonl` in its home."""

import json
import re
import shlex
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from urllib.parse import unquote

from headwater_gate.agents.reader import (
    HARMLESS,
    SUBAGENT,
    Event,
    ToolAction,
    command_result,
    patch_call,
    unknown_tool,
)
from headwater_gate.agents.saved import text_edits
from headwater_gate.agents.saved.folders import RepositoryFolders
from headwater_gate.agents.saved.interface import Conversation, SavedCall, SavedLog, Tokens
from headwater_gate.agents.saved.records import (
    RecordReader,
    add_subagent,
    content_text,
    first_record,
    home_folder,
    order_of,
)
from headwater_gate.shell.output import CallResult

RESUME = "codex resume {}"

_SHELL_TOOLS = ("exec_command", "shell", "shell_command")
_SUBAGENT_TOOLS = ("spawn_agent", "wait_agent", "send_input", "resume_agent")
_CODE_MODE = "exec"
_HARMLESS_TOOLS = ("update_plan", "close_agent", "request_user_input", "view_image", "wait")
_EXIT_CODE = re.compile(r"^(?:Process exited with code|Exit code:) (-?\d+)$", re.MULTILINE)
_STILL_RUNNING = re.compile(r"^Process running with session ID (\d+)$", re.MULTILINE)
_NEVER_RAN = re.compile(
    r"(?i)rejected|^failed to parse function|^unsupported (?:custom tool )?call"
)
_THREAD_ID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_INSTRUCTIONS = "# AGENTS.md instructions"
_CONTROL_CHARACTERS = "\x03\x04\r\n"


def find(folders: RepositoryFolders, environ: Mapping[str, str]) -> Iterator[SavedLog]:
    home = Path(environ.get("CODEX_HOME") or home_folder(environ) / ".codex")
    for log in _logs_in([home / "sessions", home / "archived_sessions"]):
        # A file that does not say where it ran may be one of this repository's.
        if not log.folder or log.folder in folders:
            yield log


def recognise(file: Path, first: Event) -> SavedLog | None:
    if first.get("type") != "session_meta":
        return None
    file = file.resolve()
    sessions = [folder for folder in file.parents if folder.name == "sessions"]
    with_subagents = (log for log in _logs_in(sessions[:1]) if log.file == file)
    return next(with_subagents, _describe(file)[0])


def _logs_in(folders: Iterable[Path]) -> Iterator[SavedLog]:
    """Yield each conversation with its subagents. One whose parent is gone stands alone."""
    files = sorted(file for folder in folders for file in folder.glob("**/rollout-*.jsonl"))
    described = [_describe(file) for file in files]
    ids = {log.id for log, _ in described}
    children: dict[str | None, list[SavedLog]] = defaultdict(list)
    for log, parent in described:
        children[parent if parent in ids else None].append(log)
    for log in children[None]:
        family = [log]
        for member in family:
            family += children.pop(member.id, [])
        yield log._replace(subagent_files=tuple(member.file for member in family[1:]))


def _describe(file: Path) -> tuple[SavedLog, str | None]:
    """Return the log, and its parent's id if it is a subagent."""
    meta = (first_record(file) or {}).get("payload")
    if not isinstance(meta, dict) or "cwd" not in meta:
        return SavedLog(file, file.stem, ""), None
    order = order_of(meta.get("timestamp"))
    return SavedLog(file, str(meta.get("id")), str(meta["cwd"]), order), _parent(meta)


def _parent(meta: Event) -> str | None:
    value: object = meta
    for key in ("source", "subagent", "thread_spawn", "parent_thread_id"):
        value = value.get(key) if isinstance(value, dict) else None
    parent = value or meta.get("parent_thread_id")
    return parent if isinstance(parent, str) else None


def read(log: SavedLog) -> Conversation:
    readers = [_Reader(file) for file in (log.file, *log.subagent_files)]
    for reader in readers:
        reader.read()
    threads = {reader.thread for reader in readers}
    for reader in readers:
        reader.mark_hidden_work(threads)
    parent, *children = readers
    for child in children:
        add_subagent(parent.conversation, child.conversation)
    # The parent of a subagent may have done what the subagent left undone.
    parent.conversation.finished &= not parent.is_subagent
    return parent.conversation


class _Reader(RecordReader):
    def __init__(self, file: Path) -> None:
        super().__init__(file)
        self.thread = ""
        self.is_subagent = False
        self._origin = ""
        """The first conversation of those that this one was forked from, or else itself."""
        self._folder: str | None = None
        self._calls: dict[str, SavedCall] = {}
        self._running: dict[str, SavedCall] = {}
        """The commands that outlasted their call, by the number of their session."""
        self._polls: dict[str, str] = {}
        """For each call that asks after such a command, the number of the session."""
        self._subagents: dict[str, set[str]] = {}
        """For each call that starts a subagent or talks to some, their ids."""
        self._logs_each_command = False
        self._turn_failed = False

    def take(self, line: int, record: Event) -> None:
        payload = record.get("payload")
        if not isinstance(payload, dict):
            return
        if "timestamp" in record:
            self.note_time(record["timestamp"])
        match record.get("type"):
            case "session_meta":
                self._meta(payload)
            case "turn_context":
                self._folder = payload.get("cwd") or self._folder
            case "response_item":
                self._response_item(line, payload)
            case "event_msg":
                self._event(line, payload)

    def _meta(self, meta: Event) -> None:
        self._origin = meta.get("forked_from_id") or meta["id"]
        if not self.thread:
            self.thread, self._folder = meta["id"], meta["cwd"]
            self.is_subagent = bool(_parent(meta))
            git = meta.get("git") or {}
            self.conversation.commit = git.get("commit_hash")
            self.conversation.branch = git.get("branch")

    def _response_item(self, line: int, item: Event) -> None:
        match item.get("type"):
            case "function_call" | "custom_tool_call":
                self._call(line, item)
            case "local_shell_call":
                arguments = json.dumps(item["action"])
                self._call(line, {**item, "name": "shell", "arguments": arguments})
            case "function_call_output" | "custom_tool_call_output":
                self._output(item["call_id"], content_text(item["output"]))
            case "message" if item.get("role") == "assistant":
                self.conversation.answer = content_text(item["content"])
                self.conversation.finished = item.get("phase") != "commentary"
            case "message" if self.conversation.instructions is None:
                for part in item["content"]:
                    if part.get("text", "").startswith(_INSTRUCTIONS):
                        self.conversation.instructions = part["text"]

    def _event(self, line: int, event: Event) -> None:
        match event.get("type"):
            case "task_started" | "turn_aborted" | "user_message" | "error":
                self.conversation.finished = False
                self._turn_failed = event["type"] in ("turn_aborted", "error")
            case "task_complete":
                self.conversation.finished |= not (self._turn_failed or event.get("error"))
            case "token_count" if info := event.get("info"):
                # Events repeat, but the running total tells requests apart.
                identity = (self._origin, *info["total_token_usage"].values())
                used = info.get("last_token_usage") or {}
                counts = [used.get(f"{kind}_tokens", 0) for kind in ("input", "cached_input")]
                tokens = Tokens(counts[0], counts[1], 0, used.get("output_tokens", 0))
                self.conversation.requests.setdefault(identity, tokens)
            case "exec_command_end" if event["call_id"] in self._calls:
                self._calls[event["call_id"]].result = _ended(event)
            case "item_completed":
                self._completed_item(line, event["item"])

    def _call(self, line: int, item: Event) -> None:
        key, tool = item["call_id"], item["name"]
        given = item.get("arguments") or item.get("input") or ""
        arguments = _parsed(given)
        if tool == "write_stdin":
            self._polls[key] = str(arguments.get("session_id"))
        elif tool in _SUBAGENT_TOOLS:
            targets = [arguments.get(name) for name in ("target", "targets", "id", "ids")]
            self._subagents[key] = set(_THREAD_ID.findall(str(targets)))
        patch = arguments.get("input", given)
        action = patch_call(patch) if tool == "apply_patch" else _action(tool, arguments)
        call = self._add(line, key, tool, action, given)
        if tool == "apply_patch":
            call.edits = text_edits.from_patch(patch)
        self.conversation.finished = False

    def _add(self, line: int, key: str, tool: str, action: ToolAction, given: str) -> SavedCall:
        identity = (self._origin, key, hash(given))
        call = SavedCall(identity, self.time, self.file, line, tool, action, self._folder)
        self._calls[key] = call
        self.conversation.calls.append(call)
        return call

    def _output(self, key: str, output: str) -> None:
        if not (call := self._calls.get(key)):
            return
        if key in self._polls:
            call.result = CallResult(True, "")
            call = self._running.pop(self._polls.pop(key), None)
        if call is None or (call.result and call.result.ok is not None):
            return
        if call.tool == "spawn_agent":
            self._subagents[key] = set(_THREAD_ID.findall(output))
        if call.action.kind not in ("shell", "edit"):
            failed = output.startswith(("collab spawn failed", "unsupported call"))
            call.result = CallResult(not failed, "", ran=not failed)
            return
        if running := _STILL_RUNNING.search(output.partition("\nOutput:\n")[0]):
            self._running[running[1]] = call
        call.result = _result(output, call.result)

    def _completed_item(self, line: int, item: Event) -> None:
        """Newer versions log each command and patch, also one that a script of the model made."""
        kind, key = item.get("type"), item.get("id", "")
        self._logs_each_command |= kind in ("UserMessage", "CommandExecution")
        if kind == "CommandExecution":
            if key not in self._calls:
                folder = unquote(item["cwd"].removeprefix("file://"))
                action = ToolAction("shell", [shlex.join(item["command"])], folder)
                self._add(line, key, "exec_command", action, action.subjects[0])
            self._calls[key].result = _ended(item)
        elif kind == "FileChange" and key not in self._calls:
            edits = list(_file_changes(item["changes"]))
            action = ToolAction("edit", [edit.path for edit in edits])
            call = self._add(line, key, "apply_patch", action, "")
            call.edits, call.result = edits, CallResult(item["status"] == "completed")

    def mark_hidden_work(self, threads_read: set[str]) -> None:
        for key, threads in self._subagents.items():
            if not threads or not threads <= threads_read:
                self._calls[key].action = SUBAGENT
        for call in self._calls.values():
            if call.tool == _CODE_MODE and not self._logs_each_command:
                call.action = SUBAGENT


def _action(tool: str, arguments: Event) -> ToolAction:
    if tool in _SHELL_TOOLS:
        command = arguments.get("cmd") or arguments.get("command", "")
        line = shlex.join(command) if isinstance(command, list) else command
        return ToolAction("shell", [line], arguments.get("workdir"))
    if tool == "write_stdin":
        # What is typed into a running shell can be any command.
        return SUBAGENT if (arguments.get("chars") or "").strip(_CONTROL_CHARACTERS) else HARMLESS
    if tool in (*_HARMLESS_TOOLS, *_SUBAGENT_TOOLS, _CODE_MODE):
        return HARMLESS
    return unknown_tool(arguments)


def _result(output: str, so_far: CallResult | None) -> CallResult:
    """Read the output of a command or a patch. `so_far` is what earlier polls of it gave."""
    if "metadata" in (document := _parsed(output)):
        return command_result(document["metadata"].get("exit_code"), document.get("output"))
    header, has_output, text = output.partition("\nOutput:\n")
    if not has_output:
        if so_far:
            return so_far
        if output.startswith("Success. Updated"):
            return CallResult(True)
        return CallResult(False, ran=not _NEVER_RAN.search(output[-300:]))
    text = (so_far.text or "" if so_far else "") + text
    if code := _EXIT_CODE.search(header):
        return command_result(int(code[1]), text, partial="truncated" in text)
    return CallResult(None, text, partial=True, stopped=True)


def _ended(event: Event) -> CallResult:
    if event.get("status") == "declined":
        return CallResult(False, ran=False)
    return command_result(event.get("exit_code"), event.get("aggregated_output"))


def _file_changes(changes: Event) -> Iterator[text_edits.TextEdit]:
    for path, change in changes.items():
        if change["type"] == "add":
            yield text_edits.from_content(path, change["content"], is_new=True)
        elif change["type"] == "delete":
            yield text_edits.TextEdit(path, "delete")
        else:
            yield text_edits.from_unified_diff(path, change["unified_diff"])
            if change.get("move_path"):
                yield text_edits.TextEdit(path, "move", moved_to=change["move_path"])


def _parsed(text: str) -> Event:
    """Return the JSON object that a text holds, or else an empty one."""
    try:
        return dict(json.loads(text)) if text.startswith("{") else {}
    except ValueError:
        return {}
