"""Trials that met a trial limit. They are graded half done, so many of them hide any effect."""

from collections import Counter
from collections.abc import Iterable, Mapping
from fractions import Fraction
from typing import Literal

from headwater_gate.models.trial import Cap, Plan, Trial

MOST_AT_A_LIMIT = Fraction("0.2")

Limit = Literal[Cap, "cli"]


def limit_met(plan: Plan, trial: Trial) -> Limit | None:
    """A CLI that enforces a limit for us only says that it stopped, so its usage tells which."""
    if trial.cap in ("disk", "self-kill"):  # The agent's own doing, which no setting would change.
        return None
    if trial.cap or trial.transcript.ending != "capped":
        return trial.cap
    settings, usage = plan.agents[trial.agent], trial.usage
    if plan.trial_usd and (usage.usd or 0) >= plan.trial_usd:
        return "cost"
    if settings and settings.max_turns and (usage.turns or 0) >= settings.max_turns:
        return "turns"
    return "cli"


def count_limits(plan: Plan, trials: Iterable[Trial]) -> dict[Limit, int]:
    """The commonest limit comes first."""
    met = (limit_met(plan, trial) for trial in trials)
    return dict(Counter(limit for limit in met if limit).most_common())


def too_many(limits: Mapping[Limit, int], trials: int) -> bool:
    return sum(limits.values()) > MOST_AT_A_LIMIT * trials
