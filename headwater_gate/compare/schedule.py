"""Which trials to run, and in what order."""

from collections.abc import Iterable, Sequence

from headwater_gate.compare.confirm import suspects
from headwater_gate.compare.pairs import by_key, comparison_specs
from headwater_gate.compare.stopping import run_sequential_test
from headwater_gate.models.config import PRESENT
from headwater_gate.models.trial import Graded, Plan, TrialKey


def planned_trials(plan: Plan) -> list[TrialKey]:
    """Every round, without confirmation. Shards run these, since they cannot stop early."""
    return _blocks(plan, range(1, plan.repetitions + 1))


def next_trials(plan: Plan, graded: Sequence[Graded]) -> list[TrialKey]:
    """What must run before the next look, confirmation included; nothing once all is decided."""
    done = by_key(graded)
    wanted: set[TrialKey] = set()
    reach: dict[str, int] = {}
    for contrast in comparison_specs(plan):
        course = run_sequential_test(contrast, done)
        reach[contrast.agent] = max(reach.get(contrast.agent, 0), course.rounds)
        due = [(s.probe, r) for s in suspects(contrast, course, done) for r in s.due]
        if course.stop == "unfinished":
            due = [(probe, r) for probe in contrast.probes for r in range(1, course.rounds + 1)]
        arms = (PRESENT, contrast.control)
        wanted.update(TrialKey(p, contrast.agent, arm, r) for p, r in due for arm in arms)
    for cell in plan.cells:
        if PRESENT not in cell.arms or len(cell.arms) == 1:
            # Compared with nothing, it runs for as long as its agent's comparisons do.
            rounds = range(1, reach.get(cell.agent, plan.repetitions) + 1)
            wanted.update(TrialKey(cell.probe, cell.agent, a, r) for a in cell.arms for r in rounds)
    wanted.difference_update(done)
    return [key for key in _blocks(plan, sorted({k.repetition for k in wanted})) if key in wanted]


def _blocks(plan: Plan, repetitions: Iterable[int]) -> list[TrialKey]:
    """The arms take turns to go first, so that a warm cache or a drifting API favours none."""
    keys = []
    for repetition in repetitions:
        for turn, cell in enumerate(plan.cells, repetition - 1):
            first = turn % len(cell.arms)
            for arm in cell.arms[first:] + cell.arms[:first]:
                keys.append(TrialKey(cell.probe, cell.agent, arm, repetition))
    return keys
