"""Find a repository's saved conversations, and read them one at a time."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from headwater_gate.agents.reader import Unreadable
from headwater_gate.agents.saved.folders import RepositoryFolders
from headwater_gate.agents.saved.interface import Conversation, SavedCall, SavedLog
from headwater_gate.agents.saved.registry import FORMATS, read_conversation
from headwater_gate.base.git import Repo
from headwater_gate.base.progress import ProgressDisplay
from headwater_gate.models.config import CliKind


class Skipped(NamedTuple):
    file: Path
    reason: str


class Saved(NamedTuple):
    """A conversation, with what it repeats of another set apart."""

    kind: CliKind
    log: SavedLog
    conversation: Conversation
    own_calls: list[SavedCall]
    """The calls that no earlier conversation holds. A fork repeats those of its parent."""
    started: float


def repository_folders(repo: Repo) -> RepositoryFolders:
    listing = os.fsdecode(repo.run("worktree", "list", "--porcelain")).split("\n")
    worktrees = [line.removeprefix("worktree ") for line in listing if line.startswith("worktree ")]
    return RepositoryFolders([str(repo.root), *worktrees])


def saved_conversations(
    folders: RepositoryFolders, environ: Mapping[str, str], progress: ProgressDisplay
) -> Iterator[Saved | Skipped]:
    logs = [(kind, log) for kind, one in FORMATS.items() for log in one.find(folders, environ)]
    logs.sort(key=lambda pair: pair[1].order)
    # Only hashes are kept, so that years of conversations fit in memory.
    calls_seen: set[int] = set()
    requests_seen: set[int] = set()
    conversations_seen: set[int] = set()
    for finished, (kind, log) in enumerate(logs):
        progress.update(finished, len(logs))
        try:
            conversation = read_conversation(kind, log)
        except Unreadable as problem:
            yield Skipped(log.file, str(problem))
            continue
        if not log.folder:
            yield Skipped(log.file, "the file does not say in which folder the agent worked")
            continue
        own_calls = [call for call in conversation.calls if hash(call.key) not in calls_seen]
        calls_seen.update(hash(call.key) for call in own_calls)
        identity = hash((kind, log.id, conversation.started))
        if identity in conversations_seen and not own_calls:
            continue  # It is a copy, as when a CLI has moved to another folder or format.
        conversations_seen.add(identity)
        requests = conversation.requests.items()
        conversation.requests = {k: used for k, used in requests if hash(k) not in requests_seen}
        requests_seen.update(map(hash, conversation.requests))
        is_fork = 0 < len(own_calls) < len(conversation.calls)
        started = own_calls[0].time if is_fork else conversation.started
        yield Saved(kind, log, conversation, own_calls, started or 0)
