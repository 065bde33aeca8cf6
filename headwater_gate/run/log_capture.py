"""Take an agent's standard output as it comes: remove secrets, store it, and parse it."""

from contextlib import suppress
from typing import IO

from headwater_gate.agents.answer import as_answer
from headwater_gate.agents.interface import ParsedLog
from headwater_gate.agents.log import LogStream
from headwater_gate.models.config import CliKind
from headwater_gate.models.trial import Cap, Usage
from headwater_gate.run.redact import Redactor
from headwater_gate.sandbox.process import Exit

LARGEST_LOG = 256 << 20
LONGEST_LOOP = 8
_LONGEST_PLAIN_ANSWER = 256 << 10
# A shell's "cannot run" and "not found", and EX_TEMPFAIL, with which a command reports an error
# that is not the agent's.
_FAULT_CODES = (126, 127, 75)
_FIRST_SIGNAL_CODE = 129


class LogCapture:
    """The output of one launch. `kind` is None for a command that writes no CLI's log format."""

    def __init__(
        self, file: IO[bytes], redactor: Redactor, kind: CliKind | None, workspace: str
    ) -> None:
        self._file = file
        self._redactor = redactor
        self._workspace = workspace
        self._stream = LogStream(kind, workspace) if kind else None
        self._size = 0
        self._plain_output = b""
        self._unwritten = bytearray()
        self.limit: Cap | None = None
        """The limit that the output has met. It stays set, whatever the agent logs afterwards."""

    def take(self, chunk: bytes) -> None:
        if self._size > LARGEST_LOG:
            return
        chunk = self._redactor.clean_stream(chunk)
        self._size += len(chunk)
        self._unwritten += chunk
        # The agent may have filled the disk. `finish` tries again, once there is room.
        with suppress(OSError):
            self._write()
        if self._stream:
            self._stream.feed(chunk)
        elif len(self._plain_output) <= _LONGEST_PLAIN_ANSWER:
            self._plain_output += chunk
        if self._stream and self._stream.repeats >= LONGEST_LOOP:
            self.limit = "loop"
        elif self._size > LARGEST_LOG:
            self.limit = "output"

    def finish(self, end: Exit) -> ParsedLog:
        """Store the rest of the output, and return what it says.

        The output of a command without a log is its final message, and its tool calls are unknown.
        """
        self.take(b"")
        self._write()
        if self._stream:
            return self._stream.finish()
        was_cut_off = end.code in _FAULT_CODES or end.code >= _FIRST_SIGNAL_CODE
        answer = as_answer(self._plain_output.decode(errors="replace"), self._workspace)
        return ParsedLog("cut_off" if was_cut_off else "completed", None, answer, Usage())

    def _write(self) -> None:
        while self._unwritten:
            written = self._file.write(self._unwritten)
            del self._unwritten[:written]
