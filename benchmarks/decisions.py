"""How often the real stopping code is right, and how many trials it takes. Seeded."""

import random
from pathlib import Path
from statistics import fmean

from benchmarks.measure import Row
from tests.support.trials import make_plan, simulate

RUNS = 2000
EIGHT = [0.15, 0.25, 0.35, 0.45, 0.55, 0.65, 0.75, 0.85]
EIGHT_BETTER = [0.41, 0.57, 0.68, 0.76, 0.83, 0.88, 0.92, 0.95]
NINETEEN = [0.15 + 0.7 * number / 18 for number in range(19)]


def runs(rounds: int, control: list[float], present: list[float]) -> list:
    """Each run's comparison and number of trials."""
    plan, chance = make_plan(len(control), rounds), random.Random(1)
    rates = {"present": present, "absent": control}
    simulated = (simulate(plan, rates, chance) for _ in range(RUNS))
    return [(comparison, len(graded)) for (comparison,), graded in simulated]


def false_alarms(name: str, rounds: int, rates: list[float]) -> list[Row]:
    done = runs(rounds, rates, rates)
    wrong = 100 * fmean(comparison.decision != "inconclusive" for comparison, _ in done)
    return [
        Row(f"{name}, identical arms: helps or hurts", wrong, 5, "the level", "%", "at most 5%"),
        trials(f"{name}, identical arms", done, 2 * rounds * len(rates)),
    ]


def hard_null(name: str, probes: int, rounds: int, arms: int = 2, refused: float = 0) -> Row:
    """Identical arms on probes that pass half the time, which are the noisiest."""
    names = ("present", *(f"arm-{number}" for number in range(1, arms)))
    plan, chance = make_plan(probes, rounds, names), random.Random(1)
    rates = {arm: [0.5] * probes for arm in names}
    done = (simulate(plan, rates, chance, refused)[0] for _ in range(RUNS))
    wrong = 100 * fmean(any(c.decision in ("helps", "hurts") for c in run) for run in done)
    return Row(f"{name}: any helps or hurts", wrong, 5, "the level", "%", "at most 5%")


def trials(name: str, done: list, planned: int, target: str = "") -> Row:
    mean = fmean(count for _, count in done)
    return Row(f"{name}: mean trials", mean, planned, "every round", "trials", target)


def measure(repository: Path | None, scale: int) -> list[Row]:
    if scale != 1:
        return []
    better = runs(12, EIGHT, EIGHT_BETTER)
    helps = 100 * fmean(comparison.decision == "helps" for comparison, _ in better)
    # The broken probe comes last by name, so that it loses every tie among suspects.
    broken = runs(6, [*NINETEEN, 0.95], [*NINETEEN, 0.05])
    named = 100 * fmean("p19" in comparison.probes_that_are("broken") for comparison, _ in broken)
    return [
        Row("8 probes, 25 points better: helps", helps, 100, "always", "%", "at least 90%"),
        trials("8 probes, 25 points better", better, 192, "at most 100"),
        *false_alarms("8 probes", 12, EIGHT),
        Row("20 probes, one broken: named", named, 100, "always", "%", "at least 90%"),
        trials("20 probes, one broken", broken, 240),
        *false_alarms("20 probes", 6, [*NINETEEN, 0.95]),
        hard_null("4 identical arms", 8, 6, arms=4),
        hard_null("2 probes in identical arms", 2, 20),
        hard_null("Identical arms, 8% of trials refused", 8, 6, refused=0.08),
    ]
