"""Whose doing the end of a trial was: the agent's, which is graded, or a fault of ours."""

from headwater_gate.agents.interface import ParsedLog
from headwater_gate.gateway.meter import Meter
from headwater_gate.models.transcript import Answer, Ending, Fault, Transcript
from headwater_gate.models.trial import Cap
from headwater_gate.sandbox.process import Exit

LONGEST_SILENCE = 300
_SILENT_SHARE = 1 / 4


def transcript_of(
    reading: ParsedLog, end: Exit, cap: Cap | None, meter: Meter | None, timeout: int
) -> Transcript:
    """The first rule that fits."""

    def ours(ending: Ending, cause: str) -> Transcript:
        fault = Fault(layer="environment" if ending == "api_error" else "adapter", cause=cause)
        return Transcript(ending=ending, fault=fault, calls=reading.calls, answer=reading.answer)

    started = _has_started(reading, meter)
    if reading.ending == "completed" and meter and not started:
        return ours("cut_off", f"the CLI ended without asking its model: {_said(reading, end)}")
    if reading.ending in ("completed", "capped"):
        return Transcript(ending=reading.ending, calls=reading.calls, answer=reading.answer)
    if meter and meter.gave_up and reading.ending != "api_error":
        return ours("api_error", meter.gave_up)
    if cap == "time" and reading.ending != "api_error":
        silence = meter.longest_silence if meter else 0
        if silence >= min(LONGEST_SILENCE, timeout * _SILENT_SHARE):
            return ours("api_error", f"the time ran out; the model was silent for {silence:.0f} s")
        if not started:
            cause = f"the time ran out before the model's first answer: {_said(reading, end)}"
            return ours("api_error", cause)
    if cap == "self-kill" and not started:
        return ours(reading.ending, f"it was killed before its first turn: {_said(reading, end)}")
    if cap and reading.ending == "cut_off":
        return Transcript(ending="capped", calls=reading.calls, answer=Answer())
    return ours(reading.ending, f"{_said(reading, end)} (exit status {end.code})")


def crash_of(transcript: Transcript, end: Exit, cap: Cap | None) -> str | None:
    """How an agent ended that is graded although it died. A log that is whole outranks a status."""
    failed_without_log = transcript.calls is None and transcript.ending == "completed" and end.code
    killed = cap == "self-kill" and transcript.ending == "capped"
    if not failed_without_log and not killed:
        return None
    return f"{end.last_words or 'it gave no reason'} (exit status {end.code})"


def _has_started(reading: ParsedLog, meter: Meter | None) -> bool:
    """Nothing watches a command without a log, so it is taken to have started."""
    unwatched = reading.calls is None and reading.ending != "unreadable"
    logged = reading.calls or reading.usage.output_tokens or reading.usage.turns
    return bool(unwatched or logged or (meter and meter.was_answered))


def _said(reading: ParsedLog, end: Exit) -> str:
    if reading.ending == "api_error":
        return reading.error
    return "; ".join(filter(None, (reading.error, end.last_words))) or "it gave no reason"
