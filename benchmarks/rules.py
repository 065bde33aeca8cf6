"""How often findings and pull request checks are right, and how many trials they take. Seeded."""

import random
from pathlib import Path
from statistics import fmean

from benchmarks.measure import Row
from tests.support.simulation import (
    CAMPAIGN_RULES,
    PULL_REQUESTS,
    RIGHT_FINDINGS,
    UNCHANGED_RULES,
    Scenario,
    plan_with_rules,
    pull_request_plan,
    simulate_run,
)

RUNS = 1000


def runs(plan, scenario: Scenario) -> list:
    """Each run's comparison and number of trials."""
    chance = random.Random(1)
    simulated = (simulate_run(plan, scenario, chance) for _ in range(RUNS))
    return [(comparison, len(graded)) for comparison, graded in simulated]


def share(name: str, events, target: str = "") -> Row:
    return Row(name, 100 * fmean(events), 100, "always", "%", target)


def trials(name: str, plan, done: list, target: str = "") -> Row:
    mean = fmean(count for _, count in done)
    return Row(f"{name}: mean trials", mean, plan.trials, "every repetition", "trials", target)


def campaign(probes: int) -> list[Row]:
    plan, name = plan_with_rules(probes, 6, 12), f"Campaign on {probes} probes"
    done = runs(plan, Scenario(CAMPAIGN_RULES))
    right, wrong = [], []
    for comparison, _ in done:
        for found, expected in zip(comparison.obedience, RIGHT_FINDINGS, strict=True):
            right.append(found.finding == expected)
            wrong.append(found.finding not in (expected, "unclear"))
    return [
        share(f"{name}: helps", (one.decision == "helps" for one, _ in done), "at least 95%"),
        trials(name, plan, done, "at most 64"),
        share(f"{name}: right findings", right, "at least 85%"),
        share(f"{name}: wrong findings", wrong, "under 2%"),
    ]


def false_findings() -> list[Row]:
    plan = plan_with_rules(10, 6, 12, max_cost_increase=0.5)
    helped = runs(plan, Scenario([*CAMPAIGN_RULES[:-1], (0.7, 0.95)]))
    not_needed = (one.obedience[-1].finding == "not_needed" for one, _ in helped)
    rows = [share("A rule that goes from 0.7 to 0.95: not_needed", not_needed, "at most 5%")]
    identical = {
        "Identical arms": Scenario(UNCHANGED_RULES),
        "Identical arms, every rule at 0.5": Scenario([(0.5, 0.5)] * 12),
        "Identical arms, correlated within a probe": Scenario([(0.5, 0.5)] * 12, correlated=True),
    }
    for name, scenario in identical.items():
        decided = (one.decision != "inconclusive" for one, _ in runs(plan, scenario))
        rows.append(share(f"{name}: helps or hurts", decided, "at most 5%"))
    return rows


def pull_requests() -> list[Row]:
    plan, rows = pull_request_plan(), []
    for change, scenario in PULL_REQUESTS.items():
        done, name = runs(plan, scenario), f"A pull request that {change}"
        rows.append(share(f"{name}: blocked", (one.decision == "hurts" for one, _ in done)))
        rows.append(trials(name, plan, done))
    return rows


def measure(repository: Path | None, scale: int) -> list[Row]:
    if scale != 1:
        return []
    return [*campaign(8), *campaign(10), *false_findings(), *pull_requests()]
