"""Count the trials that a trial limit or a crash cut short.

They are graded half done and fail in both arms, so many of them would hide any effect.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from fractions import Fraction
from typing import Literal

from headwater_gate.compare.pairs import passed
from headwater_gate.models.trial import Cap, Graded, Plan, Trial

MOST_CUT_SHORT = Fraction("0.2")

Limit = Literal[Cap, "cli"]


def limit_met(plan: Plan, trial: Trial) -> Limit | None:
    """Return the limit that stopped a trial, if one did.

    A CLI that enforces a limit for us only says that it stopped, so its usage has to tell which.
    """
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
    """Count the trials that met each limit, with the most common limit first."""
    met = (limit_met(plan, trial) for trial in trials)
    return dict(Counter(limit for limit in met if limit).most_common())


def too_many_at_a_limit(limits: Mapping[Limit, int], trials: int) -> bool:
    return sum(limits.values()) > MOST_CUT_SHORT * trials


def keeps_crashing(scored: Sequence[Graded]) -> bool:
    """Tell whether the agent crashed in many trials, and no pass shows that it works at all.

    An agent that crashes after its first edit is graded as failing in both arms, which would look
    like a tie. One that sometimes passes may only use its exit status to say that it gave up.
    """
    crashes = sum(bool(trial.crash) and not trial.cap for trial, _, _ in scored)
    return crashes > MOST_CUT_SHORT * len(scored) and not any(map(passed, scored))
