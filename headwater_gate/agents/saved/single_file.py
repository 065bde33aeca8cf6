"""Read one saved conversation that a user names, as `grade --log` and `fixture add` do."""

from dataclasses import replace
from pathlib import Path

from headwater_gate.agents.answer import as_answer
from headwater_gate.agents.reader import Unreadable
from headwater_gate.agents.saved.interface import SavedLog
from headwater_gate.agents.saved.records import first_record
from headwater_gate.agents.saved.registry import FORMATS, read_conversation
from headwater_gate.agents.saved.transcript import calls_of
from headwater_gate.models.config import CliKind
from headwater_gate.models.transcript import Answer, Fault, Transcript
from headwater_gate.shell.paths import PathResolver


def read_saved_log(kind: CliKind, file: Path, workspace: str | None) -> Transcript | None:
    """Return the transcript, or None if the file is not one in which the CLI saves its work."""
    # A pipe can be read only once, and no CLI saves to one.
    if kind not in FORMATS or not file.is_file():
        return None
    try:
        log = FORMATS[kind].recognise(file, first_record(file) or {})
        return _transcript(kind, log, workspace) if log else None
    except Unreadable as problem:
        return Transcript(ending="unreadable", fault=Fault(layer="adapter", cause=str(problem)))


def _transcript(kind: CliKind, log: SavedLog, workspace: str | None) -> Transcript:
    conversation = read_conversation(kind, log)
    start = log.folder or workspace
    if not start:
        raise Unreadable("the file does not say in which folder the agent worked; give --workspace")
    paths = PathResolver(workspace or _top_folder(start))
    calls = calls_of(conversation.calls, paths, start)
    return Transcript(
        ending="completed" if conversation.finished else "cut_off",
        calls=tuple(replace(call, line=conversation.calls[call.line - 1].line) for call in calls),
        answer=as_answer(conversation.answer, paths.root) if conversation.finished else Answer(),
        has_commands=True,
    )


def _top_folder(start: str) -> str:
    """A conversation may start in a subfolder, but probes name files from the top of the tree."""
    folders = (Path(start), *Path(start).parents) if Path(start).is_dir() else ()
    return next((str(folder) for folder in folders if (folder / ".git").exists()), start)
