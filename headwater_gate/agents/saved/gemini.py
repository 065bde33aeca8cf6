"""The conversations that Gemini CLI saves, as `tmp/PROJECT/chats/session-*` in its home."""

import hashlib
import json
import re
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

from headwater_gate.agents.gemini import IN_BACKGROUND, STOPPED, tool_action
from headwater_gate.agents.reader import HARMLESS, Event, ToolAction, command_result
from headwater_gate.agents.saved import text_edits
from headwater_gate.agents.saved.folders import RepositoryFolders
from headwater_gate.agents.saved.interface import Conversation, SavedCall, SavedLog, Tokens
from headwater_gate.agents.saved.records import (
    RecordReader,
    add_subagent,
    content_text,
    home_folder,
    order_of,
)
from headwater_gate.shell.output import CallResult

RESUME = "gemini --resume {}"

_SESSION_ID = re.compile(rb'"sessionId":\s*"([\w-]+)"')
_START_TIME = re.compile(rb'"startTime":\s*"([\w:.+-]+)"')
_PROJECT_HASH = re.compile(rb'"projectHash":\s*"(\w+)"')
_HEADER_BYTES = 1000
_CONTEXT = re.compile(r"--- Context from: [^\n]* ---\n(.*?)\n--- End of Context from", re.DOTALL)
_EXIT_CODE = re.compile(r"^Exit Code: (\d+)$", re.MULTILINE)
_SIGNAL = re.compile(r"^Signal: (?!\(none\)|0$)", re.MULTILINE)
_HARMLESS_TOOLS = ("complete_task", "ask_user", "save_memory")


def find(folders: RepositoryFolders, environ: Mapping[str, str]) -> Iterator[SavedLog]:
    home = Path(environ.get("GEMINI_CLI_HOME") or home_folder(environ))
    # Older versions name the project only by the hash of its folder.
    hashed = {hashlib.sha256(one.encode()).hexdigest(): one for one in folders.worktrees}
    for project in sorted(home.glob(".gemini/tmp/*/")):
        named = _folder_of(project) or hashed.get(project.name, "")
        if named and named not in folders:
            continue
        for file in sorted(project.glob("chats/session-*.json*")):
            if folder := named or hashed.get(_project_hash(file), ""):
                yield _describe(file, folder)


def recognise(file: Path, first: Event) -> SavedLog | None:
    header = _header(file)
    if not (_SESSION_ID.search(header) and b'"projectHash"' in header):
        return None
    return _describe(file, _folder_of(file.resolve().parent.parent))


def _folder_of(project: Path) -> str:
    try:
        return (project / ".project_root").read_text("utf-8", "replace").strip()
    except OSError:
        return ""


def _project_hash(file: Path) -> str:
    found = _PROJECT_HASH.search(_header(file))
    return found[1].decode() if found else ""


def _header(file: Path) -> bytes:
    try:
        with file.open("rb") as opened:
            return opened.read(_HEADER_BYTES)
    except OSError:
        return b""  # Reading the conversation reports this.


def _describe(file: Path, folder: str) -> SavedLog:
    header = _header(file)
    session, start = _SESSION_ID.search(header), _START_TIME.search(header)
    name = session[1].decode() if session else file.stem
    subagents = tuple(sorted((file.parent / name).glob("**/*.jsonl")))
    return SavedLog(file, name, folder, order_of(start and start[1].decode()), subagents)


def read(log: SavedLog) -> Conversation:
    subagents = {file.stem for file in log.subagent_files}
    conversation = _Reader(log.file, subagents).read()
    for file in log.subagent_files:
        add_subagent(conversation, _Reader(file, subagents).read())
    return conversation


class _Reader(RecordReader):
    def __init__(self, file: Path, subagents: Collection[str]) -> None:
        super().__init__(file)
        self._subagents = subagents
        self._calls: dict[object, SavedCall] = {}

    def read(self) -> Conversation:
        if self.file.suffix != ".json":
            return super().read()
        # Older versions write one document.
        self.take(1, json.loads(self.file.read_bytes()))
        return self.conversation

    def take(self, line: int, record: Event) -> None:
        if time := record.get("startTime") or record.get("timestamp"):
            self.note_time(time)
        for message in record.get("$set", record).get("messages", []):
            self.take(line, message)
        if record.get("type") == "user":
            self.conversation.finished = False
            texts = _CONTEXT.findall(content_text(record["content"]))
            if texts and self.conversation.instructions is None:
                self.conversation.instructions = "\n\n".join(texts)
        elif record.get("type") == "gemini":
            self._response(line, record)

    def _response(self, line: int, message: Event) -> None:
        """A message is written again each time that it changes, and the last version holds."""
        conversation, calls = self.conversation, message.get("toolCalls") or []
        conversation.answer = content_text(message.get("content", ""))
        conversation.finished = bool(conversation.answer) and not calls
        if used := message.get("tokens"):
            output = used.get("output", 0) + used.get("thoughts", 0)
            tokens = Tokens(used.get("input", 0), used.get("cached", 0), 0, output)
            conversation.requests[message["id"]] = tokens
        for call in calls:
            key = (message["id"], message.get("timestamp"), call["id"])
            if key not in self._calls:
                self._calls[key] = SavedCall(
                    key, self.time, self.file, line, call["name"], HARMLESS
                )
                conversation.calls.append(self._calls[key])
            saved = self._calls[key]
            saved.action = self._action(call)
            saved.result = _result(saved.action, call)
            if saved.action.kind == "edit":
                saved.edits = [_edit(call)]

    def _action(self, call: Event) -> ToolAction:
        if call["name"] in _HARMLESS_TOOLS or call.get("agentId") in self._subagents:
            return HARMLESS
        return tool_action(call["name"], call.get("args", {}))


def _result(action: ToolAction, call: Event) -> CallResult | None:
    status = call.get("status")
    if status not in ("success", "error", "cancelled"):
        return None
    parts = call.get("result") or [{}]
    response = parts[0].get("functionResponse", {}).get("response", {})
    if status != "success":
        refusal = r"(?i)denied|did not allow|not found|not allowed|blocked|params"
        return CallResult(False, ran=not re.search(refusal, str(response.get("error"))))
    if action.kind != "shell":
        return CallResult(True)
    output, shown = response.get("output", ""), call.get("resultDisplay")
    shown = shown if isinstance(shown, str) else None
    if IN_BACKGROUND.search(output[:300]) or call["args"].get("is_background"):
        return CallResult()
    if STOPPED.search(output[:300]) or _SIGNAL.search(output[-300:]):
        return CallResult(None, shown, partial=True, stopped=True)
    # A command that fails is a `success` too, with its exit code among the last lines.
    codes = _EXIT_CODE.findall(output[-300:])
    return command_result(int(codes[-1]) if codes else 0, shown)


def _edit(call: Event) -> text_edits.TextEdit:
    arguments, shown = call["args"], call.get("resultDisplay")
    path = arguments.get("file_path", "")
    details = shown if isinstance(shown, dict) else {}
    is_new = bool(details.get("isNewFile"))
    if "fileDiff" in details and not is_new:
        return text_edits.from_unified_diff(path, details["fileDiff"])
    if "content" in arguments:
        return text_edits.from_content(path, arguments["content"], is_new=is_new)
    old, new = arguments.get("old_string", ""), arguments.get("new_string", "")
    return text_edits.from_strings(path, old, new)
