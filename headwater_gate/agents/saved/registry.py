"""The table of the CLIs whose saved conversations we can read."""

from headwater_gate.agents.reader import OTHER_SHAPE, Unreadable
from headwater_gate.agents.saved import claude, codex, gemini, opencode
from headwater_gate.agents.saved.interface import Conversation, SavedFormat, SavedLog
from headwater_gate.models.config import CliKind

FORMATS: dict[CliKind, SavedFormat] = {
    "claude": claude,
    "codex": codex,
    "gemini": gemini,
    "opencode": opencode,
}


def read_conversation(kind: CliKind, log: SavedLog) -> Conversation:
    """Read a saved conversation, or raise `Unreadable` with the reason."""
    try:
        conversation = FORMATS[kind].read(log)
    except OSError as error:
        raise Unreadable(f"the file cannot be read: {error.strerror}") from None
    except OTHER_SHAPE:
        conversation = Conversation()
    if conversation.started is None:
        raise Unreadable(f"the file is empty or damaged, or {kind} now saves in another format")
    return conversation
