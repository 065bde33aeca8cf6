"""The conversations that Claude Code saves, as `projects/FOLDER/ID.jsonl` in its home."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path

from headwater_gate.agents.claude import tool_action, tool_result
from headwater_gate.agents.reader import HARMLESS, SUBAGENT, Event, ToolAction
from headwater_gate.agents.saved import text_edits
from headwater_gate.agents.saved.folders import RepositoryFolders
from headwater_gate.agents.saved.interface import Conversation, SavedCall, SavedLog, Tokens
from headwater_gate.agents.saved.records import (
    RecordReader,
    add_subagent,
    first_record,
    home_folder,
    is_intact,
    last_written,
    order_of,
)
from headwater_gate.shell.output import CallResult

RESUME = "claude --resume {}"

_SUBAGENT_TOOLS = ("Agent", "Task")
# Inside a JSON string these quotes would be escaped, so no text can pass for such a record.
_OF_NO_INTEREST = re.compile(
    rb'"type":"(?:(?:bash|hook|mcp)_progress|file-history-snapshot|api-request[\w-]*)"'
)
_TYPE_STANDS_WITHIN = 450
_NOT_A_PROMPT = ("<command-", "<local-command-", "<bash-")
_TYPED_COMMAND = re.compile(r"<bash-input>(.*)</bash-input>", re.DOTALL)
_SKILL_FOLDER = re.compile(r"Base directory for this skill: (.+)")


def find(folders: RepositoryFolders, environ: Mapping[str, str]) -> Iterator[SavedLog]:
    home = home_folder(environ)
    homes = [home / ".claude", home / ".config" / "claude"]
    if configured := environ.get("CLAUDE_CONFIG_DIR"):
        homes = [Path(configured)]
    own_names = {re.sub(r"[^A-Za-z0-9]", "-", worktree) for worktree in folders.worktrees}
    for projects in dict.fromkeys((one / "projects").resolve() for one in homes):
        for project in sorted(projects.glob("*/")):
            yield from _find_in(project, folders, is_own=project.name in own_names)


def _find_in(project: Path, folders: RepositoryFolders, *, is_own: bool) -> Iterator[SavedLog]:
    logs, without_folder = [], []
    # Older versions keep a subagent's file beside its parent's.
    subagents: dict[str, list[Path]] = defaultdict(list)
    for file in sorted(project.glob("*.jsonl")):
        first = first_record(file, "cwd")
        if not first:
            without_folder.append(file)
        elif file.name.startswith("agent-"):
            subagents[str(first.get("sessionId"))].append(file)
        elif str(first["cwd"]) in folders:
            logs.append(_describe(file, first))
    if is_own or logs:
        # A file that holds only titles is no conversation, but a damaged one is reported.
        logs += [SavedLog(file, file.stem, "") for file in without_folder if not is_intact(file)]
    for log in logs:
        yield log._replace(subagent_files=(*log.subagent_files, *subagents[log.id]))


def recognise(file: Path, first: Event) -> SavedLog | None:
    # What the CLI prints spells it `session_id`.
    if "session_id" in first and "sessionId" not in first:
        return None
    message = first_record(file, "cwd")
    return _describe(file, message) if message and "sessionId" in message else None


def _describe(file: Path, first: Event) -> SavedLog:
    subagents = tuple(sorted(file.with_suffix("").glob("subagents/**/agent-*.jsonl")))
    # A fork keeps its parent's first timestamp, but usually ends later.
    order = (*order_of(first.get("timestamp")), last_written(file))
    return SavedLog(file, file.stem, str(first["cwd"]), order, subagents)


def read(log: SavedLog) -> Conversation:
    # A subagent's file that cannot be opened counts as missing.
    readable = [file for file in log.subagent_files if first_record(file)]
    readers = [_Reader(file) for file in (log.file, *readable)]
    steps_seen: dict[str, int] = {}
    for reader in readers:
        reader.read()
        if reader.file != log.file:
            reader.steps_seen.update(dict.fromkeys(_names_of(reader.file), len(reader.calls)))
        for name, count in reader.steps_seen.items():
            steps_seen[name] = max(count, steps_seen.get(name, 0))
    parent, *children = readers
    # Some versions also copy a subagent's calls into its parent's file.
    copies = {
        id(parent.copied[key]) for one in children for key in one.calls.keys() & parent.copied
    }
    conversation = parent.conversation
    conversation.calls = [call for call in conversation.calls if id(call) not in copies]
    for reader in readers:
        reader.mark_hidden_subagents(steps_seen)
    for child in children:
        add_subagent(conversation, child.conversation)
        # A subagent in the background can outlast its parent's turn.
        conversation.finished &= child.conversation.finished or child.time < parent.time
    if parent.results_without_call:
        conversation.finished = False
    return conversation


def _names_of(subagent: Path) -> list[str]:
    """Return a subagent's id, and that of the call which started it, if that is recorded."""
    meta = first_record(subagent.with_suffix(".meta.json"), "toolUseId")
    return [subagent.stem.removeprefix("agent-"), *([str(meta["toolUseId"])] if meta else [])]


class _Reader(RecordReader):
    def __init__(self, file: Path) -> None:
        super().__init__(file)
        self.calls: dict[str, SavedCall] = {}
        self.copied: dict[str, SavedCall] = {}
        """The calls of subagents that this file reports as progress."""
        self.steps_seen: dict[str, int] = defaultdict(int)
        """How many calls each subagent is seen to make, by its id or that of the starting call."""
        self.results_without_call: dict[str, tuple[Event, object]] = {}
        self._edit_arguments: dict[str, Event] = {}
        self._subagents: dict[str, Event] = {}
        """For each call that starts a subagent, the details of its result."""
        self._folder: str | None = None

    def can_skip(self, text: bytes) -> bool:
        is_dull = _OF_NO_INTEREST.search(text, 0, _TYPE_STANDS_WITHIN)
        return bool(is_dull) and text.endswith(b"}\n") and b'}{"' not in text

    def take(self, line: int, record: Event) -> None:
        kind = record.get("type")
        if kind not in ("assistant", "user", "progress", "attachment"):
            return
        if "timestamp" in record:
            self.note_time(record["timestamp"])
        self._folder = record.get("cwd") or self._folder
        self.conversation.branch = self.conversation.branch or record.get("gitBranch")
        if kind == "attachment":
            self._attachment(line, record)
        elif kind == "progress":
            self._progress(line, record)
        else:
            self._message(line, record)
            if not record.get("isSidechain") or self.file.name.startswith("agent-"):
                self._follow_turn(line, record)

    def _attachment(self, line: int, record: Event) -> None:
        attachment = record["attachment"]
        if attachment.get("type") == "instructions" and self.conversation.instructions is None:
            texts = [file["content"] for file in attachment["files"]]
            self.conversation.instructions = "\n\n".join(texts)
        elif attachment.get("type") == "nested_memory" and "path" in attachment:
            self._add_read(line, record, attachment["path"])
        elif attachment.get("type") == "file" and "filename" in attachment:
            self._add_read(line, record, attachment["filename"])

    def _progress(self, line: int, record: Event) -> None:
        data = record.get("data", {})
        if data.get("type") not in ("agent_progress", "skill_progress") or "message" not in data:
            return
        for key in self._message(line, data["message"]):
            self.copied[key] = self.calls[key]
            self.steps_seen[record.get("parentToolUseID", "")] += 1

    def _message(self, line: int, record: Event) -> list[str]:
        """Take the calls, results and usage of a message. Return the ids of its new calls."""
        message = record.get("message", {})
        if (usage := message.get("usage")) and message.get("model") != "<synthetic>":
            # Each block of a response is a record of its own, and only the last has the full count.
            identity = (message.get("id"), record.get("requestId") or record.get("requestRef"))
            self.conversation.requests[identity] = _tokens(usage)
        started = []
        for block in _blocks(message):
            if block["type"] == "tool_use" and not self._is_repeat(record, block):
                self._call(line, record, block)
                started.append(block["id"])
            elif block["type"] == "tool_result":
                self._result(block, record.get("toolUseResult"))
        return started

    def _is_repeat(self, record: Event, block: Event) -> bool:
        known = self.calls.get(block["id"])
        return bool(known and known.key == _key(record, block["id"]))

    def _call(self, line: int, record: Event, block: Event) -> None:
        key, tool, arguments = block["id"], block["name"], block["input"]
        self.calls[key] = self._add(line, _key(record, key), tool, tool_action(tool, arguments))
        if self.calls[key].action.kind == "edit":
            self._edit_arguments[key] = arguments
        if tool in _SUBAGENT_TOOLS:
            self._subagents[key] = {}
        if key in self.results_without_call:
            self._result(*self.results_without_call.pop(key))

    def _add(self, line: int, key: object, tool: str, action: ToolAction) -> SavedCall:
        call = SavedCall(key, self.time, self.file, line, tool, action, self._folder)
        self.conversation.calls.append(call)
        return call

    def _add_read(self, line: int, record: Event, path: str) -> None:
        """Record a file that the CLI itself showed to the model."""
        call = self._add(line, _key(record, path), "Read", ToolAction("read", [path]))
        call.result = CallResult(True)

    def _result(self, block: Event, details: object) -> None:
        key = block["tool_use_id"]
        if key not in self.calls:
            self.results_without_call[key] = (block, details)
            return
        call = self.calls[key]
        result = tool_result(call.action, block, details)
        details = details if isinstance(details, dict) else {}
        if key in self._subagents:
            self._subagents[key] = details
        if (arguments := self._edit_arguments.pop(key, None)) and result.ok:
            call.edits = _edits(arguments, details, result.text or "")
        needs_output = call.action.kind in ("shell", "search")
        call.result = result if needs_output else CallResult(result.ok, "", ran=result.ran)

    def _follow_turn(self, line: int, record: Event) -> None:
        """Nothing marks the end of a turn, except that the model speaks and calls no tool."""
        conversation, message = self.conversation, record["message"]
        blocks = _blocks(message)
        text = "\n".join(block["text"] for block in blocks if block["type"] == "text")
        if record["type"] == "assistant":
            stop_reason = message.get("stop_reason")
            goes_on = stop_reason == "tool_use" or not (text or stop_reason == "end_turn")
            goes_on |= any(block["type"] == "tool_use" for block in blocks)
            if message.get("model") != "<synthetic>":
                conversation.finished, conversation.answer = not goes_on, text
        elif typed := _TYPED_COMMAND.match(text):
            # The person ran it. Without a result it neither meets a rule nor breaks one.
            self._add(line, _key(record, ""), "Bash", ToolAction("shell", [typed[1]]))
        elif skill := _SKILL_FOLDER.match(text):
            self._add_read(line, record, f"{skill[1]}/SKILL.md")
        elif text and not (record.get("isMeta") or record.get("isCompactSummary")):
            conversation.finished &= text.startswith(_NOT_A_PROMPT)

    def mark_hidden_subagents(self, steps_seen: Mapping[str, int]) -> None:
        for key, details in self._subagents.items():
            counts = [
                steps_seen[name] for name in (key, details.get("agentId", "")) if name in steps_seen
            ]
            expected = details.get("totalToolUseCount")
            is_seen = expected == 0 or (counts and max(counts) >= (expected or 0))
            self.calls[key].action = HARMLESS if is_seen else SUBAGENT


def _key(record: Event, call_id: str) -> object:
    return record.get("uuid") or record.get("sessionId"), record.get("timestamp"), call_id


def _blocks(message: Event) -> list[Event]:
    content = message.get("content", [])
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def _tokens(usage: Event) -> Tokens:
    cached = usage.get("cache_read_input_tokens") or 0
    written = usage.get("cache_creation_input_tokens") or 0
    fresh, output = usage.get("input_tokens") or 0, usage.get("output_tokens") or 0
    return Tokens(fresh + cached + written, cached, written, output)


def _edits(arguments: Event, details: Event, output: str) -> list[text_edits.TextEdit]:
    path = arguments.get("file_path", "")
    if hunks := details.get("structuredPatch"):
        lines = [line for hunk in hunks for line in hunk["lines"]]
        if details.get("type") != "create":
            return [text_edits.from_hunks(path, lines)]
    if "content" in arguments:
        is_new = details.get("type") == "create" or output.startswith("File created")
        return [text_edits.from_content(path, arguments["content"], is_new=is_new)]
    replacements = [one for one in arguments.get("edits", [arguments]) if "new_string" in one]
    return [
        text_edits.from_strings(path, one["old_string"], one["new_string"]) for one in replacements
    ]
