"""Read a file of JSON records that a CLI may still be writing, or may have damaged."""

import json
import re
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime
from itertools import islice
from pathlib import Path

from pydantic_core import from_json

from headwater_gate.agents.reader import OTHER_SHAPE, Event
from headwater_gate.agents.saved.interface import Conversation, gap

_DECODER = json.JSONDecoder()
_BUFFER = 1 << 20
_MOST_LINES_TO_PEEK = 1000
_TIMESTAMP = re.compile(rb'"timestamp": ?"([\w:.+-]+)"')
_LAST_BYTES = 1 << 14


class RecordReader:
    """The base of the readers of such files. A subclass adds `take`, which handles one record."""

    def __init__(self, file: Path) -> None:
        self.file = file
        self.conversation = Conversation()
        self.time = 0.0
        """When the latest record was written. It never goes back, so calls keep their order."""

    def take(self, line: int, record: Event) -> None:
        raise NotImplementedError

    def can_skip(self, text: bytes) -> bool:
        """Say whether a line is surely of no interest, and so need not be parsed."""
        return False

    def read(self) -> Conversation:
        with self.file.open("rb", buffering=_BUFFER) as lines:
            for line, text in enumerate(lines, 1):
                if self.can_skip(text):
                    continue
                try:
                    for record in records_in(text):
                        self.take(line, record)
                except OTHER_SHAPE:
                    self.conversation.finished = False
                    # A last line without its end is one that the CLI is still writing.
                    if text.endswith(b"\n"):
                        self.conversation.calls.append(gap(self.file, line, self.time))
        return self.conversation

    def note_time(self, timestamp: str) -> None:
        self.time = max(self.time, seconds(timestamp))
        if self.conversation.started is None:
            self.conversation.started = self.time


def records_in(line: bytes) -> Iterable[Event]:
    try:
        # This parser is twice as fast as Python's own, but forgives less.
        record = from_json(line, cache_strings="keys")
    except ValueError:
        record = None
    return [record] if isinstance(record, dict) else _records_in_odd_line(line)


def _records_in_odd_line(line: bytes) -> Iterator[Event]:
    """Yield a line's records. Two processes that write at once can put two on one line."""
    text = line.removeprefix(BOM_UTF8).decode(errors="replace").lstrip()
    while text:
        record, end = _DECODER.raw_decode(text)
        if not isinstance(record, dict):
            raise ValueError("not a record")
        yield record
        text = text[end:].lstrip()


def first_record(file: Path, key: str = "") -> Event | None:
    """Return the first record that has a key, or any record, without reading the whole file."""
    quoted = f'"{key}'.encode()
    try:
        with file.open("rb") as lines:
            for text in islice(lines, _MOST_LINES_TO_PEEK):
                record = _first_in(text) if quoted in text else None
                if record and (not key or key in record):
                    return record
    except OSError:
        pass  # Reading the file reports this, if it turns out to be one of the repository's.
    return None


def _first_in(line: bytes) -> Event | None:
    try:
        return next(iter(records_in(line)), None)
    except OTHER_SHAPE:
        return None


def seconds(timestamp: str) -> float:
    return datetime.fromisoformat(timestamp).timestamp()


def order_of(timestamp: object) -> tuple[float]:
    try:
        return (seconds(str(timestamp)),)
    except ValueError:
        return (0,)


def last_written(file: Path) -> float:
    """Return the time of the last record. The file's own time is lost when it is copied."""
    try:
        status = file.stat()
        with file.open("rb") as opened:
            opened.seek(max(status.st_size - _LAST_BYTES, 0))
            timestamps = _TIMESTAMP.findall(opened.read())
        return seconds(timestamps[-1].decode()) if timestamps else status.st_mtime
    except (ValueError, OSError):
        return 0


def is_intact(file: Path) -> bool:
    """Say whether a file starts with records and nothing else."""
    try:
        with file.open("rb") as lines:
            first_lines = list(filter(bytes.strip, islice(lines, _MOST_LINES_TO_PEEK)))
    except OSError:
        return False
    return bool(first_lines) and all(_first_in(line) is not None for line in first_lines)


def home_folder(environ: Mapping[str, str]) -> Path:
    return Path(environ.get("HOME") or Path.home())


def add_subagent(parent: Conversation, child: Conversation) -> None:
    """Put a subagent's calls among its parent's, by time. Some repeat the parent's history."""
    known = {call.key for call in parent.calls}
    parent.calls += [call for call in child.calls if call.key not in known]
    parent.calls.sort(key=lambda call: call.time)
    parent.requests = child.requests | parent.requests


def content_text(content: str | list[Event]) -> str:
    """Return the text of a message, which a CLI saves either whole or as a list of parts."""
    if isinstance(content, str):
        return content
    return "\n".join(part.get("text", "") for part in content)
