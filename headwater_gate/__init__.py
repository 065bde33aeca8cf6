"""Measure whether a repository's instructions for coding agents help.

The names in `__all__` are the Python API. They load on first use, since a commit hook imports this.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from headwater_gate.agents.log import read_log
    from headwater_gate.base.errors import GateError
    from headwater_gate.compare.decide import compare_arms
    from headwater_gate.compare.outcome import decide_run
    from headwater_gate.grade.grader import grade_transcript, grade_trials
    from headwater_gate.probe_files.load import load_shelf
    from headwater_gate.store.runs import load_run

__all__ = [
    "GateError",
    "compare_arms",
    "decide_run",
    "grade_transcript",
    "grade_trials",
    "load_run",
    "load_shelf",
    "read_log",
]

_HOMES = {
    "GateError": "base.errors",
    "compare_arms": "compare.decide",
    "decide_run": "compare.outcome",
    "grade_transcript": "grade.grader",
    "grade_trials": "grade.grader",
    "load_run": "store.runs",
    "load_shelf": "probe_files.load",
    "read_log": "agents.log",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
