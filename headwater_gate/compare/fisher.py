"""Fisher's exact test, for whether pass rates moved between two runs."""

from collections import defaultdict
from collections.abc import Collection
from math import comb, fsum

# How many trials passed, and how many were scored.
PassCount = tuple[int, int]


def fisher_tails(tables: Collection[tuple[PassCount, PassCount]]) -> tuple[float, float]:
    """Return the chances of at most and of at least this many later passes, if nothing changed.

    Each table holds one probe's counts before and after. They are kept apart so that a different
    mix of easy and hard probes does not look like a change.
    """
    chance_of_total = {0: 1.0}
    observed = 0
    for (old_passes, old_trials), (new_passes, new_trials) in tables:
        observed += new_passes
        passes = old_passes + new_passes
        ways = comb(old_trials + new_trials, passes)
        with_this_probe: defaultdict[int, float] = defaultdict(float)
        for later in range(min(passes, new_trials) + 1):
            share = comb(new_trials, later) * comb(old_trials, passes - later) / ways
            for total, chance in chance_of_total.items():
                with_this_probe[total + later] += chance * share
        chance_of_total = with_this_probe
    return (
        fsum(chance for total, chance in chance_of_total.items() if total <= observed),
        fsum(chance for total, chance in chance_of_total.items() if total >= observed),
    )
