"""Which trials to run, and in what order."""

from collections.abc import Iterable, Sequence
from itertools import product

from headwater_gate.compare.pairs import by_key, comparison_specs
from headwater_gate.compare.screen import retest
from headwater_gate.compare.stopping import run_sequential_test
from headwater_gate.models.config import PRESENT
from headwater_gate.models.trial import Graded, Plan, TrialKey


def planned_trials(plan: Plan) -> list[TrialKey]:
    """List every repetition's trials, without retests. Shards run these: they cannot stop early."""
    return _in_order(plan, range(1, plan.repetitions + 1))


def next_trials(plan: Plan, graded: Sequence[Graded]) -> list[TrialKey]:
    """List what must run before the next check. The list is empty once everything is decided."""
    done = by_key(graded)
    wanted: set[TrialKey] = set()
    last_repetition: dict[str, int] = {}
    for spec in comparison_specs(plan):
        result = run_sequential_test(spec, done)
        last_repetition[spec.agent] = max(last_repetition.get(spec.agent, 0), result.rounds)
        arms = (PRESENT, spec.control)
        if result.stop == "unfinished":
            wanted |= _keys(spec.probes, spec.agent, arms, range(1, result.rounds + 1))
        for probe, repetition in retest(spec, result, done).due:
            wanted |= _keys([probe], spec.agent, arms, [repetition])
    for assignment in plan.cells:
        if PRESENT not in assignment.arms or len(assignment.arms) == 1:
            # It is compared with nothing, so it runs for as long as its agent's comparisons do.
            last = last_repetition.get(assignment.agent, plan.repetitions)
            repetitions = range(1, last + 1)
            wanted |= _keys([assignment.probe], assignment.agent, assignment.arms, repetitions)
    wanted.difference_update(done)
    ordered = _in_order(plan, sorted({key.repetition for key in wanted}))
    return [key for key in ordered if key in wanted]


def _keys(
    probes: Iterable[str], agent: str, arms: Iterable[str], repetitions: Iterable[int]
) -> set[TrialKey]:
    return {TrialKey(*parts) for parts in product(probes, [agent], arms, repetitions)}


def _in_order(plan: Plan, repetitions: Iterable[int]) -> list[TrialKey]:
    """Order trials so that the arms take turns to go first, and a warm cache favours none."""
    keys = []
    for repetition in repetitions:
        for turn, assignment in enumerate(plan.cells, repetition - 1):
            first = turn % len(assignment.arms)
            for arm in assignment.arms[first:] + assignment.arms[:first]:
                keys.append(TrialKey(assignment.probe, assignment.agent, arm, repetition))
    return keys
