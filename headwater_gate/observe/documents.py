"""The documents and skills that the instructions offer, and which of them a conversation opened."""

from collections.abc import Collection, Iterable, Sequence

from headwater_gate.agents.documents import documents_named_in
from headwater_gate.audit.texts import InstructionText
from headwater_gate.models.transcript import Call

_SKILL = "/SKILL.md"


def offered_documents(texts: Sequence[InstructionText], files: Collection[str]) -> list[str]:
    """List the skills, and the documents that an instruction file points to."""
    offered = {file.path for file in texts if file.path.endswith(_SKILL)}
    for file in texts:
        if file.reach:
            offered |= documents_named_in(file.path, file.text, files)
    return sorted(offered - {file.path for file in texts if file.always_loaded_by})


def documents_opened(calls: Iterable[Call], documents: Collection[str]) -> set[str]:
    opened: set[str] = set()
    for call in calls:
        opened.update(call.read)
        if call.status == "ok" and len(call.opaque) == 1 and call.opaque[0].endswith(_SKILL):
            # A call of a skill gives its name, but not the folder that holds it.
            ending = call.opaque[0].removeprefix("*")
            opened.update(path for path in documents if f"/{path}".endswith(ending))
    return opened.intersection(documents)
