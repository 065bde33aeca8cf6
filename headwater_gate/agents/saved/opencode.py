"""The conversations that OpenCode saves, as rows of the SQLite database `opencode.db`.

The same database holds the user's credentials. It is opened read-only, and only the tables
`session`, `message` and `part` are queried.
"""

import json
import sqlite3
from collections.abc import Collection, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path

from headwater_gate.agents.opencode import action_of_part, tool_result
from headwater_gate.agents.reader import HARMLESS, OTHER_SHAPE, Event, Unreadable
from headwater_gate.agents.saved import text_edits
from headwater_gate.agents.saved.folders import RepositoryFolders
from headwater_gate.agents.saved.interface import Conversation, SavedCall, SavedLog, Tokens, gap
from headwater_gate.agents.saved.records import add_subagent, home_folder

RESUME = "opencode --session {}"

_SQLITE_MARK = b"SQLite format 3"
_CONVERSATIONS = "SELECT id, directory, time_created FROM session WHERE parent_id IS NULL"
_FAMILY = """
    WITH RECURSIVE family(id) AS (
        SELECT ? UNION SELECT session.id FROM session JOIN family ON parent_id = family.id
    ) SELECT id FROM family
"""
_MESSAGES = "SELECT data FROM message WHERE session_id = ? ORDER BY time_created, id"
_PARTS = "SELECT time_created, data FROM part WHERE session_id = ? ORDER BY message_id, id"


def find(folders: RepositoryFolders, environ: Mapping[str, str]) -> Iterator[SavedLog]:
    data = Path(environ.get("XDG_DATA_HOME") or home_folder(environ) / ".local" / "share")
    file = data / "opencode" / (environ.get("OPENCODE_DB") or "opencode.db")
    if not file.exists():
        return
    try:
        yield from (log for log in _logs_in(file) if log.folder in folders)
    except Unreadable:
        yield SavedLog(file, "", "")  # Reading it reports why.


def recognise(file: Path, first: Event) -> SavedLog | None:
    """A database stands for its latest conversation."""
    with file.open("rb") as opened:
        if opened.read(len(_SQLITE_MARK)) != _SQLITE_MARK:
            return None
    return max(_logs_in(file), key=lambda log: log.order, default=SavedLog(file, "", ""))


def _logs_in(file: Path) -> list[SavedLog]:
    with _database(file) as database:
        rows = database.execute(_CONVERSATIONS).fetchall()
    return [SavedLog(file, name, folder, (time / 1000,)) for name, folder, time in rows]


@contextmanager
def _database(file: Path) -> Iterator[sqlite3.Connection]:
    # Without a write-ahead log nobody has it open, and `immutable` keeps SQLite from making one.
    mode = "mode=ro" if Path(f"{file}-wal").exists() else "immutable=1"
    try:
        with closing(sqlite3.connect(f"{file.resolve().as_uri()}?{mode}", uri=True)) as database:
            yield database
    except sqlite3.Error as error:
        raise Unreadable(f"the database cannot be read: {error}") from None


def read(log: SavedLog) -> Conversation:
    with _database(log.file) as database:
        sessions = [name for (name,) in database.execute(_FAMILY, [log.id])]
        conversation, *children = [_session(database, log, name, sessions) for name in sessions]
    for child in children:
        add_subagent(conversation, child)
    conversation.started = log.order[0] if log.order else None
    return conversation


def _session(
    database: sqlite3.Connection, log: SavedLog, name: str, family: Collection[str]
) -> Conversation:
    conversation = Conversation()
    for (data,) in database.execute(_MESSAGES, [name]):
        message = json.loads(data)
        conversation.finished = message.get("finish") == "stop" and not message.get("error")
        if used := message.get("tokens"):
            cached, written = used["cache"]["read"], used["cache"]["write"]
            output = used["output"] + used["reasoning"]
            tokens = Tokens(used["input"] + cached + written, cached, written, output)
            # A fork gives its copies new ids, but keeps their times.
            conversation.requests[message["time"]["created"], tokens] = tokens
    for number, (time, data) in enumerate(database.execute(_PARTS, [name]), 1):
        try:
            part = json.loads(data)
            if part["type"] == "text":
                conversation.answer = part["text"]
            elif part["type"] == "tool":
                conversation.calls.append(_call(part, log.file, number, time, family))
        except OTHER_SHAPE:
            conversation.calls.append(gap(log.file, number, time / 1000))
    return conversation


def _call(part: Event, file: Path, number: int, time: int, family: Collection[str]) -> SavedCall:
    tool, state = part["tool"], part["state"]
    details = state.get("metadata") or {}
    start = state.get("time", {}).get("start", time)
    is_seen_subagent = tool == "task" and details.get("sessionId") in family
    action = HARMLESS if is_seen_subagent else action_of_part(part)
    call = SavedCall((part["callID"], start), start / 1000, file, number, tool, action)
    if state["status"] in ("completed", "error"):
        call.result = tool_result(tool, state)
    if action.kind == "edit" and state["status"] == "completed":
        call.edits = _edits(state["input"], details)
    return call


def _edits(arguments: Event, details: Event) -> list[text_edits.TextEdit]:
    if "patchText" in arguments:
        return text_edits.from_patch(arguments["patchText"])
    path = arguments["filePath"]
    if "content" in arguments:
        is_new = details.get("exists") is False
        return [text_edits.from_content(path, arguments["content"], is_new=is_new)]
    return [text_edits.from_unified_diff(path, details["diff"])] if "diff" in details else []
