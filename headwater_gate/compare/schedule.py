"""Which trials to run, and in what order."""

from collections.abc import Iterable, Sequence

from headwater_gate.compare.confirm import suspects
from headwater_gate.compare.pairs import by_key, comparison_specs
from headwater_gate.compare.stopping import run_sequential_test
from headwater_gate.models.config import PRESENT
from headwater_gate.models.trial import Graded, Plan, TrialKey


def planned_trials(plan: Plan) -> list[TrialKey]:
    """Every round, without confirmation. Shards run these, since they cannot stop early."""
    return _in_order(plan, range(1, plan.repetitions + 1))


def next_trials(plan: Plan, graded: Sequence[Graded]) -> list[TrialKey]:
    """What must run before the next look, confirmation included; nothing once all is decided."""
    done = by_key(graded)
    wanted: set[TrialKey] = set()
    reach: dict[str, int] = {}
    for spec in comparison_specs(plan):
        result = run_sequential_test(spec, done)
        reach[spec.agent] = max(reach.get(spec.agent, 0), result.rounds)
        due = [(s.probe, r) for s in suspects(spec, result, done) for r in s.due]
        if result.stop == "unfinished":
            due = [(probe, r) for probe in spec.probes for r in range(1, result.rounds + 1)]
        arms = (PRESENT, spec.control)
        wanted.update(TrialKey(p, spec.agent, arm, r) for p, r in due for arm in arms)
    for assignment in plan.cells:
        if PRESENT not in assignment.arms or len(assignment.arms) == 1:
            # Compared with nothing, it runs for as long as its agent's comparisons do.
            rounds = range(1, reach.get(assignment.agent, plan.repetitions) + 1)
            wanted.update(
                TrialKey(assignment.probe, assignment.agent, a, r)
                for a in assignment.arms
                for r in rounds
            )
    wanted.difference_update(done)
    return [key for key in _in_order(plan, sorted({k.repetition for k in wanted})) if key in wanted]


def _in_order(plan: Plan, repetitions: Iterable[int]) -> list[TrialKey]:
    """The arms take turns to go first, so that a warm cache or a drifting API favours none."""
    keys = []
    for repetition in repetitions:
        for turn, assignment in enumerate(plan.cells, repetition - 1):
            first = turn % len(assignment.arms)
            for arm in assignment.arms[first:] + assignment.arms[:first]:
                keys.append(TrialKey(assignment.probe, assignment.agent, arm, repetition))
    return keys
