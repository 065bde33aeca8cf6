"""Parse an agent CLI's log from its bytes, in bounded memory."""

import json
from codecs import BOM_UTF8
from dataclasses import replace
from pathlib import Path

from headwater_gate.agents.interface import ParsedLog
from headwater_gate.agents.reader import OTHER_SHAPE, Unreadable
from headwater_gate.agents.registry import AGENTS
from headwater_gate.agents.saved.single_file import read_saved_log
from headwater_gate.base.errors import BadInput
from headwater_gate.models.config import CliKind
from headwater_gate.models.transcript import Answer, Fault, Transcript
from headwater_gate.models.trial import Usage

LONGEST_LINE = 16 << 20
_CHUNK = 1 << 20


class LogStream:
    """Splits a log into events as it arrives, and hands each to the CLI's reader."""

    def __init__(self, kind: CliKind, workspace: str | None) -> None:
        self._kind = kind
        self._reader = AGENTS[kind].reader(workspace)
        self._unfinished_line = bytearray()
        self._line = 0
        self._begun = False
        self._error = ""

    @property
    def repeats(self) -> int:
        return self._reader.repeats

    def feed(self, chunk: bytes) -> None:
        # Only a line feed ends a line: text inside an event may hold U+2028 and its like.
        for index, piece in enumerate(chunk.split(b"\n")):
            if index:
                self._take_line()
            if self._error:
                return
            self._unfinished_line += piece
            if len(self._unfinished_line) > LONGEST_LINE:
                self._error = f"line {self._line + 1} is longer than {LONGEST_LINE >> 20} MiB"

    def finish(self) -> ParsedLog:
        """Return what the log says. Call it once the log has ended."""
        is_cut_mid_line = bool(self._unfinished_line.strip()) and not _is_json(
            self._unfinished_line
        )
        if not is_cut_mid_line:
            self._take_line()
        try:
            if self._error:
                raise Unreadable(self._error)
            parsed = self._reader.finish()
        except Unreadable as problem:
            return ParsedLog("unreadable", None, None, Usage(), error=str(problem))
        return replace(parsed, ending="cut_off", answer=Answer()) if is_cut_mid_line else parsed

    def _take_line(self) -> None:
        text = self._unfinished_line.removeprefix(BOM_UTF8).decode(errors="replace").strip()
        self._unfinished_line.clear()
        self._line += 1
        if self._error or not text:
            return
        try:
            if text.startswith("{"):
                self._begun = True
                self._reader.take(self._line, json.loads(text))
            elif self._begun or '{"' in text:
                self._reader.take_unknown(self._line)
        except Unreadable as problem:
            self._error = str(problem)
        except OTHER_SHAPE:
            self._error = f"line {self._line} is not an event of {self._kind}"


def _is_json(line: bytearray) -> bool:
    try:
        json.loads(line)
    except (ValueError, RecursionError):
        return False
    return True


def final_message(kind: CliKind | None, log: Path) -> str:
    """Return the last thing that a CLI said, or all the output of a command without a log."""
    if not kind:
        return log.read_text(encoding="utf-8", errors="replace")
    stream = LogStream(kind, None)
    stream.feed(log.read_bytes())
    return stream.finish().message


def read_log(kind: CliKind, log: Path, workspace: str | None = None) -> Transcript:
    """Return the transcript of what a CLI printed, or of a conversation that it saved.

    Its `produced` is None, since a log has no diff.
    """
    stream = LogStream(kind, workspace)
    try:
        if saved := read_saved_log(kind, log, workspace):
            return saved
        with log.open("rb") as file:
            while chunk := file.read(_CHUNK):
                stream.feed(chunk)
    except OSError as error:
        fix = "name a conversation that the CLI saved, or a file that holds its standard output"
        raise BadInput(f"cannot read the log: {error.strerror}", fix, file=log) from error
    parsed = stream.finish()
    fault = Fault(layer="adapter", cause=parsed.error) if parsed.ending == "unreadable" else None
    return Transcript(
        ending=parsed.ending,
        fault=fault,
        calls=parsed.calls,
        answer=parsed.answer,
        has_commands=parsed.has_commands,
    )
