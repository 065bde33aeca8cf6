"""Compare a variant with the full files, by the same check that a pull request gets.

To that check, the variant is `present` and the full files are `baseline`.
"""

from collections.abc import Collection
from dataclasses import dataclass
from math import ceil

from headwater_gate.compare.decide import Comparison, compare_arms
from headwater_gate.compare.pairs import by_key, comparison_specs
from headwater_gate.compare.schedule import next_trials
from headwater_gate.models.config import BASELINE, PRESENT
from headwater_gate.models.trial import Graded, Plan, TrialKey
from headwater_gate.trim.harm import Harm, doubts_of, harms_of, lost_probes
from headwater_gate.trim.trials import TrialLog

FEWEST_CONFIRMING_PAIRS = 16
USUAL_COST_LIMIT = 0.3
"""It applies if the tier sets no `max_cost_increase`, since a trim is meant to save money."""


@dataclass(frozen=True)
class Check:
    comparisons: list[Comparison]
    harms: list[Harm]
    """What was shown to be worse, or else what could not be cleared."""
    lost_probes: set[str]


def check_passes(log: TrialLog, plan: Plan, arm: str, probes: Collection[str]) -> Check:
    """Look for lost passes on these probes. Earlier trials of the full files serve again."""
    settings = {"repetitions": 1, "rules": {}, "max_cost_increase": None}
    return _check(log, plan.model_copy(update=settings), arm, probes, skipped=0)


def confirm(log: TrialLog, plan: Plan, arm: str) -> Check:
    """Compare passes, rules and cost on every probe, with fresh trials in both arms."""
    settings = {"repetitions": confirming_repetitions(plan), "max_cost_increase": cost_limit(plan)}
    return _check(log, plan.model_copy(update=settings), arm, plan.probes, log.last_repetition)


def confirming_repetitions(plan: Plan) -> int:
    return min(ceil(FEWEST_CONFIRMING_PAIRS / len(plan.probes)), plan.repetitions)


def cost_limit(plan: Plan) -> float:
    return USUAL_COST_LIMIT if plan.max_cost_increase is None else plan.max_cost_increase


def comparing(plan: Plan, control: str, probes: Collection[str]) -> Plan:
    """Return a plan that compares `present` with one arm on these probes."""
    arms = (PRESENT, control)
    cells = [cell.model_copy(update={"arms": arms}) for cell in plan.cells if cell.probe in probes]
    planned = dict.fromkeys(arms, plan.arms[PRESENT])
    return plan.model_copy(update={"cells": tuple(cells), "arms": planned})


def _check(log: TrialLog, plan: Plan, arm: str, probes: Collection[str], skipped: int) -> Check:
    """Run the check. Its first repetition is the one after the `skipped` ones."""
    screening = plan.model_copy(update={"screen": True})
    real_arms = {PRESENT: arm, BASELINE: PRESENT}
    graded: list[Graded] = []
    while True:
        view = comparing(screening, BASELINE, set(probes) - log.unusable_probes())
        due = next_trials(view, graded)
        if not due:
            break
        real = [k._replace(arm=real_arms[k.arm], repetition=k.repetition + skipped) for k in due]
        graded += map(_relabelled, log.ask(real), due)

    comparisons = compare_arms(view, graded)
    harms, doubts, lost = list[Harm](), list[Harm](), set[str]()
    for spec, comparison in zip(comparison_specs(view), comparisons, strict=True):
        harms += harms_of(view, comparison, graded)
        doubts += doubts_of(view, comparison, graded)
        lost.update(lost_probes(spec.counted(by_key(graded), spec.rounds)))
        lost.difference_update(comparison.probes_that_are("cleared"))
    return Check(comparisons, harms or doubts, lost)


def _relabelled(graded: Graded, key: TrialKey) -> Graded:
    return graded._replace(trial=graded.trial.model_copy(update=key._asdict()))
