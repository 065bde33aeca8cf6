"""How often `trim` keeps the sections that matter, and how many trials it takes. Seeded."""

import random
from pathlib import Path
from statistics import fmean

from benchmarks.measure import Row
from tests.support.trimming import (
    NOT_NEEDED,
    SECTIONS,
    TWO_RULES,
    TWO_RULES_AND_A_PROBE,
    Files,
    keeps_what_is_needed,
    simulate_culprit,
    simulate_trim,
)

RUNS = 400
OBEYED_ANYWAY = dict.fromkeys((3, 4, 5), NOT_NEEDED)
CASES = {
    "Two rules work, and a probe needs a third section": (TWO_RULES_AND_A_PROBE, 10),
    "The same, on 8 probes": (TWO_RULES_AND_A_PROBE, 8),
    "The same, on 20 probes": (TWO_RULES_AND_A_PROBE, 20),
    "The same, with three rules that are obeyed anyway": (
        Files(TWO_RULES | OBEYED_ANYWAY, [{2}]),
        10,
    ),
    "The same, but the probe only falls from 0.8 to 0.2": (Files(TWO_RULES, [{2}], (0.2, 0.8)), 10),
    "No rules, and a probe needs a section": (Files(needs=[{2}]), 10),
    "A probe needs either of two sections": (Files(TWO_RULES, [{2, 3}]), 10),
    "Three probes need a section each": (Files(TWO_RULES, [{2}, {3}, {4}]), 10),
    "A rule needs a second section": (Files(TWO_RULES, rule_needs={0: 2}), 10),
    "A section halves the cost": (Files(TWO_RULES, halves_cost=2), 10),
    "No section matters": (Files(), 10),
}


def case(name: str, files: Files, probes: int) -> list[Row]:
    chance = random.Random(1)
    runs = [simulate_trim(files, chance, probes) for _ in range(RUNS)]
    kept = fmean(keeps_what_is_needed(files, trimmed) for trimmed, _ in runs)
    matter = set().union(*files.needed)
    removed = fmean(len(trimmed.removed - matter) for trimmed, _ in runs)
    trials = fmean(count for _, count in runs)
    arm_by_arm = (SECTIONS + 1) * probes * 6
    return [
        Row(f"{name}: keeps all that is needed", 100 * kept, 100, "always", "%"),
        Row(f"{name}: others removed", removed, SECTIONS - len(matter), "all", "sections"),
        Row(f"{name}: mean trials", trials, arm_by_arm, "an arm for each section", "trials"),
    ]


def culprit() -> list[Row]:
    chance, name = random.Random(1), "One of 12 deleted sections broke a probe"
    guilty = [chance.randrange(SECTIONS) for _ in range(RUNS)]
    runs = [simulate_culprit(Files(needs=[{section}]), chance) for section in guilty]
    named = [[blame.edit for blame in bisection.blamed] for bisection, _ in runs]
    right = fmean(edits == [section] for edits, section in zip(named, guilty, strict=True))
    trials = fmean(count for _, count in runs)
    return [
        Row(f"{name}: names it alone", 100 * right, 100, "always", "%"),
        Row(f"{name}: mean trials", trials, SECTIONS, "one for each section", "trials"),
    ]


def measure(repository: Path | None, scale: int) -> list[Row]:
    if scale != 1:
        return []
    rows = []
    for name, (files, probes) in CASES.items():
        rows += case(name, files, probes)
    return rows + culprit()
