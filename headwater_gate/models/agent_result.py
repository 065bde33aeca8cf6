"""What one launch of an agent did and cost, before its change has been tested."""

from pydantic import Field

from headwater_gate.models.record import Record
from headwater_gate.models.transcript import Fault, Transcript
from headwater_gate.models.trial import Cap, Usage


class AgentResult(Record):
    """Its fields mean the same as those of `Trial`, which is built from it and a verification."""

    transcript: Transcript
    """It has no test results yet."""
    usage: Usage = Field(default_factory=Usage)
    charged_usd: float = 0
    """For this launch alone."""
    cap: Cap | None = None
    crash: str | None = None
    cli_version: str | None = None
    model: str | None = None
    refused_hosts: tuple[str, ...] = ()

    def with_transcript(self, transcript: Transcript) -> "AgentResult":
        return self.model_copy(update={"transcript": transcript})

    def with_fault(self, fault: Fault) -> "AgentResult":
        """Return a copy that will not be scored, and that a resumed run will not reuse."""
        return self.with_transcript(self.transcript.model_copy(update={"fault": fault}))
