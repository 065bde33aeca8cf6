"""Find the edits that do a harm, by a bisection that can bear noisy trials.

The edits stand in a row, and a variant makes the first few of them. The harm begins at some
position in that row. Each position has a probability, which every trial updates by Bayes' rule,
and the next trials go where they halve it best. So a misleading trial costs a few more trials, and
does not send the search the wrong way for good.
"""

from collections import Counter
from collections.abc import Sequence
from itertools import accumulate
from typing import Literal, NamedTuple

from headwater_gate.models.trial import TrialKey
from headwater_gate.trim.harm import Harm
from headwater_gate.trim.trials import TrialLog, variant_arm

SURE = 0.95
MOST_TRIALS = 30
"""For one edit. A search that is not sure by then gives its best guess."""
_TRIALS_AT_ONCE = 2
_UNLIKELY = 0.05
_WORTH_A_GUESS = 0.5


class Blame(NamedTuple):
    edit: int
    is_sure: bool


class Bisection(NamedTuple):
    blamed: list[Blame]
    why_none: Literal["harmed-unedited", "unharmed", "unclear"] | None = None
    """If no edit is blamed: the harm shows without them too, is gone, or cannot be placed."""


def bisect(log: TrialLog, harm: Harm, edits: Sequence[int], *, is_established: bool) -> Bisection:
    """Blame one edit after another, until the rest of them together do no harm.

    Of two edits that do harm only together, the later one is blamed. `is_established` says that
    trials of this same search have shown the harm, so one of the edits must be to blame.
    """
    rest, blamed = list(edits), list[Blame]()
    while rest:
        # The harm begins without any edit, at one of the edits, or not at all.
        unedited, harmless = (0.0, 0.0) if is_established else (_UNLIKELY, _UNLIKELY)
        if blamed:
            unedited, harmless = 0.0, 1.0
        prior = [unedited, *[1 / len(rest)] * len(rest), harmless]
        position, chance = _where_harm_begins(log, harm, rest, prior)
        if chance <= _WORTH_A_GUESS and not is_established:
            return Bisection(blamed, None if blamed else "unclear")
        if position == 0:
            return Bisection([], "harmed-unedited")
        if position > len(rest):
            return Bisection(blamed, None if blamed else "unharmed")
        blamed.append(Blame(rest.pop(position - 1), chance >= SURE))
        if chance < SURE:
            break
    return Bisection(blamed)


def _where_harm_begins(
    log: TrialLog, harm: Harm, edits: list[int], prior: list[float]
) -> tuple[int, float]:
    """Return how many edits it most likely takes to do the harm, and how likely that is."""
    arms = [variant_arm(edits[:count]) for count in range(len(edits) + 1)]
    asked = 0
    while True:
        chances = _chances(log, harm, arms, prior)
        best = max(chances)
        if best >= SURE or asked >= MOST_TRIALS:
            return chances.index(best), best
        harmed_by_then = list(accumulate(chances))[: len(arms)]
        middle = min(range(len(arms)), key=lambda count: abs(harmed_by_then[count] - 0.5))
        asked += len(log.ask(_fresh_keys(log, harm, arms[middle])))


def _chances(log: TrialLog, harm: Harm, arms: list[str], prior: list[float]) -> list[float]:
    """Weigh each position by every trial of these variants so far, whatever it was run for."""
    counts = {arm: count for count, arm in enumerate(arms)}
    weights = prior.copy()
    for key, graded in log.seen.items():
        if key.arm not in counts or (went_well := harm.went_well(graded)) is None:
            continue
        for position in range(len(weights)):
            rate = harm.harmed_rate if position <= counts[key.arm] else harm.usual_rate
            weights[position] *= rate if went_well else 1 - rate
    total = sum(weights)
    return [weight / total for weight in weights]


def _fresh_keys(log: TrialLog, harm: Harm, arm: str) -> list[TrialKey]:
    """Choose an arm's next trials. The probes that show the harm take turns."""
    used = Counter(key.probe for key in log.seen if key.agent == harm.agent)
    keys: list[TrialKey] = []
    for _ in range(_TRIALS_AT_ONCE):
        probe = min(harm.probes, key=used.__getitem__)
        used[probe] += 1
        key = TrialKey(probe, harm.agent, arm, 1)
        while key in log.seen or key in keys:
            key = key._replace(repetition=key.repetition + 1)
        keys.append(key)
    return keys
