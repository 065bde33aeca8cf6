"""How a search asks for trials, and how a stored search is taken up again.

A search is an ordinary function that asks a `TrialLog` for trials. Its next request follows from
the answers so far alone. So to resume it, we run it again from the start on the stored trials,
until it asks for one that is missing.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Generic, NamedTuple, TypeVar

from headwater_gate.compare.pairs import by_key
from headwater_gate.models.trial import Graded, TrialKey

_VARIANT = "variant-"

Result = TypeVar("Result")


def variant_arm(edits: Iterable[int]) -> str:
    """Name the arm that makes these edits. The name is a hexadecimal number with a bit for each."""
    return f"{_VARIANT}{sum(1 << edit for edit in edits):x}"


def edits_of(arm: str) -> frozenset[int]:
    bits = int(arm.removeprefix(_VARIANT), 16)
    return frozenset(edit for edit in range(bits.bit_length()) if bits >> edit & 1)


class TrialLog:
    """The trials that a search has asked for. It asks for each only once."""

    def __init__(self, run_trials: Callable[[list[TrialKey]], Iterable[Graded]]) -> None:
        self._run_trials = run_trials
        self.seen: dict[TrialKey, Graded] = {}

    def ask(self, keys: Sequence[TrialKey]) -> list[Graded]:
        if new := [key for key in keys if key not in self.seen]:
            self.seen.update(by_key(self._run_trials(new)))
        return [self.seen[key] for key in keys]

    @property
    def last_repetition(self) -> int:
        return max((key.repetition for key in self.seen), default=0)

    def unusable_probes(self) -> set[str]:
        """Return the probes that were tried in several arms, and were never scored."""
        arms: dict[str, set[str]] = {}
        scored = set()
        for key, graded in self.seen.items():
            arms.setdefault(key.probe, set()).add(key.arm)
            if graded.verdict.verdict != "refused":
                scored.add(key.probe)
        return {probe for probe in arms.keys() - scored if len(arms[probe]) > 1}


class SearchState(NamedTuple, Generic[Result]):
    result: Result | None
    """None until the search has ended."""
    due: list[TrialKey]
    latest: list[TrialKey]
    """The last request for which any trial is stored. No stored trial depends on its answers."""


class _TrialsMissing(Exception):
    pass


def replay(search: Callable[[TrialLog], Result], graded: Iterable[Graded]) -> SearchState[Result]:
    """Return the trials that are due next, or else the result of the search."""
    stored = by_key(graded)
    due: list[TrialKey] = []
    latest: list[TrialKey] = []

    def look_up(keys: list[TrialKey]) -> list[Graded]:
        due[:] = [key for key in keys if key not in stored]
        if len(due) < len(keys):
            latest[:] = keys
        if due:
            raise _TrialsMissing
        return [stored[key] for key in keys]

    try:
        return SearchState(search(TrialLog(look_up)), [], latest)
    except _TrialsMissing:
        return SearchState(None, due, latest)
