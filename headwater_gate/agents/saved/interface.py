"""A saved conversation in terms that all CLIs share, and what the reader for each CLI offers."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, Protocol

from headwater_gate.agents.reader import SUBAGENT, Event, ToolAction
from headwater_gate.agents.saved.folders import RepositoryFolders
from headwater_gate.agents.saved.text_edits import TextEdit
from headwater_gate.shell.output import CallResult


class SavedLog(NamedTuple):
    """Where one conversation is stored."""

    file: Path
    id: str
    """The name by which the CLI resumes it."""
    folder: str
    """Where it started. Empty if the file is too damaged to say."""
    order: tuple[float, ...] = ()
    """Sorts a conversation before the forks that repeat it."""
    subagent_files: tuple[Path, ...] = ()


@dataclass(slots=True)
class SavedCall:
    """One tool call, with its result."""

    key: object
    """Is the same wherever a fork repeats this call, and differs from that of any other call."""
    time: float
    file: Path
    line: int
    tool: str
    action: ToolAction
    folder: str | None = None
    """The folder that the agent was in. None means the one in which the conversation started."""
    result: CallResult | None = None
    """None if the call never ended."""
    edits: Sequence[TextEdit] = ()


def gap(file: Path, line: int, time: float) -> SavedCall:
    """Stand in for a damaged record, which could have been any call."""
    return SavedCall((file, line), time, file, line, "unknown", SUBAGENT)


class Tokens(NamedTuple):
    """What one request to the model used."""

    input: int
    """All of it, with what was read from the cache or written to it."""
    cached: int
    written: int
    output: int


@dataclass
class Conversation:
    """What a saved log says, with the work of its subagents."""

    started: float | None = None
    branch: str | None = None
    commit: str | None = None
    calls: list[SavedCall] = field(default_factory=list)
    requests: dict[object, Tokens] = field(default_factory=dict)
    """By a key that is the same wherever a fork repeats the request."""
    instructions: str | None = None
    """The text of the instruction files that the CLI loaded at the start, if it records that."""
    finished: bool = False
    """The agent ended its last turn. Otherwise it is still at work, or was interrupted."""
    answer: str = ""


class SavedFormat(Protocol):
    """A module of this package, which holds all that we know about one CLI's saved files."""

    RESUME: str
    """The command that opens a conversation again, with `{}` for its id."""

    def find(self, folders: RepositoryFolders, environ: Mapping[str, str]) -> Iterator[SavedLog]:
        """Yield the conversations that started in the repository. Others are barely opened."""

    def recognise(self, file: Path, first: Event) -> SavedLog | None:
        """Describe a file that a user named, given its first record. None if it is not saved."""

    def read(self, log: SavedLog) -> Conversation:
        """Read a conversation, or raise `Unreadable`."""
