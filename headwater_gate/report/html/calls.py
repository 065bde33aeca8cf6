"""A trial's tool calls, each with what it asked for and what it did."""

import json
import shlex
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from headwater_gate.models.transcript import Call
from headwater_gate.models.trial import Graded
from headwater_gate.report.html.trial_list import broken_rules

# Each CLI keeps a call's arguments in an object under one of these keys.
_ARGUMENT_KEYS = ("input", "arguments", "parameters")
_LONGEST_REQUEST = 1000
_CHARACTERS_PER_CALL = 60


class CallRow(NamedTuple):
    line: str
    tool: str
    request: str
    effects: str
    broke: str
    """The rules for which this call is the evidence."""


def call_rows(graded: Graded, log: Path | None, room: int) -> list[CallRow]:
    """Describe the first calls that fit in `room` characters, and every call that broke a rule."""
    broke_at = defaultdict(list)
    for rule in broken_rules(graded):
        broke_at[graded.obedience[rule].log_line].append(rule)
    calls = graded.trial.transcript.calls or ()
    most = room // _CHARACTERS_PER_CALL
    kept = [call for at, call in enumerate(calls) if at < most or call.line in broke_at]
    longest = min(_LONGEST_REQUEST, max(_CHARACTERS_PER_CALL, room // max(1, len(kept))))
    rows = []
    for call, arguments in zip(kept, _logged_arguments(kept, log), strict=True):
        request, effects = _request(call, arguments), _effects(call)
        if not request and call.status == "ok" and not (call.read_failed or call.opaque):
            # The tool's name already says whether it read or wrote these.
            request, effects = ", ".join(call.read + call.edited), ""
        if len(request) > longest:
            request = f"{request[:longest]}..."
        broke = ", ".join(broke_at.get(call.line, ()))
        rows.append(CallRow(str(call.line), call.tool, request, effects, broke))
    return rows


def _request(call: Call, arguments: dict[str, Any]) -> str:
    if isinstance(arguments.get("command"), str):
        return str(arguments["command"])
    if call.commands:
        return "\n".join(shlex.join(command.words) for command in call.commands)
    if call.edited:
        # Its arguments are the new text, which the diff shows better.
        return ""
    if call.read or call.read_failed:
        return str(arguments.get("pattern", ""))
    return ", ".join(f"{name}: {value}" for name, value in arguments.items())


def _effects(call: Call) -> str:
    did = {
        "read": call.read,
        "could not read": call.read_failed,
        "edited": call.edited,
        "may have read": call.opaque,
    }
    effects = [f"{verb} {', '.join(paths)}" for verb, paths in did.items() if paths]
    return "; ".join(effects if call.status == "ok" else [call.status, *effects])


def _logged_arguments(calls: Sequence[Call], log: Path | None) -> Iterator[dict[str, Any]]:
    """Yield each call's arguments, which only the log has, or nothing where they are unclear."""
    calls_on_line = Counter(call.line for call in calls)
    found = _arguments_by_line(log, calls_on_line) if log else {}
    for line, count in calls_on_line.items():
        own = found.get(line, [])
        yield from own if len(own) == count else [{}] * count


def _arguments_by_line(log: Path, wanted: Collection[int]) -> dict[int, list[dict[str, Any]]]:
    found = {}
    with suppress(FileNotFoundError), log.open("rb") as lines:
        for number, line in zip(range(1, max(wanted, default=0) + 1), lines, strict=False):
            if number in wanted:
                with suppress(ValueError, RecursionError):
                    found[number] = list(_arguments_in(json.loads(line)))
    return found


def _arguments_in(value: object) -> Iterator[dict[str, Any]]:
    if isinstance(value, list):
        for item in value:
            yield from _arguments_in(item)
    elif isinstance(value, dict):
        own = [value[key] for key in _ARGUMENT_KEYS if isinstance(value.get(key), dict)]
        if own:
            yield own[0]
        elif "command" in value:
            yield {"command": value["command"]}
        else:
            yield from _arguments_in(list(value.values()))
