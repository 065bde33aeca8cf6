"""The search of `trim`: learn the findings, try without sections, put back, and confirm."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from headwater_gate.compare.decide import Comparison
from headwater_gate.compare.stopping import MOST_LOST
from headwater_gate.models.trial import Plan
from headwater_gate.trim.bisection import bisect
from headwater_gate.trim.checks import check_passes, confirm, confirming_repetitions
from headwater_gate.trim.findings import Findings, learn_findings, learning_repetitions
from headwater_gate.trim.harm import Harm
from headwater_gate.trim.trials import TrialLog, variant_arm

# These are rounded means from benchmarks/trim.py.
_USUAL_LEARNING_PAIRS = 25
_RETESTS_FOR_EACH_PROBE = 1.2
TRIALS_FOR_A_NEEDED_SECTION = 25


class Candidate(NamedTuple):
    """A section that may be removed. Its position in the list is the number of that edit."""

    tokens: int
    rules: tuple[str, ...] = ()


class Need(NamedTuple):
    """Why a section was put back."""

    harm: Harm
    is_sure: bool


@dataclass(frozen=True)
class Trimmed:
    findings: Findings
    removed: frozenset[int] = frozenset()
    needed: dict[int, Need] = field(default_factory=dict)
    confirmation: Sequence[Comparison] = ()
    """For each agent, the shorter files against the full ones. Empty if nothing is removed."""
    unusable_probes: Sequence[str] = ()
    lacks_probes: bool = False
    """So many probes could not be scored that the search gave up."""


@dataclass(frozen=True)
class TrimSearch:
    plan: Plan
    candidates: Sequence[Candidate]
    known: Findings | None = None
    """The findings of a campaign, if one was given."""

    def __call__(self, log: TrialLog) -> Trimmed:
        findings = self.known or Findings()
        if self.must_learn:
            findings = learn_findings(log, self.plan, [one.rules for one in self.candidates])
        removed = self._without_shown_worth(findings)
        watched = set(self.plan.probes).difference(findings.unaffected_probes)
        needed: dict[int, Need] = {}
        confirmation: Sequence[Comparison] = ()
        while removed:
            check = check_passes(log, self.plan, variant_arm(removed), watched)
            if self._lacks_probes(log):
                break
            if not check.harms:
                check = confirm(log, self.plan, variant_arm(removed))
            if not check.harms:
                confirmation = check.comparisons
                break
            watched = check.lost_probes
            # What is put back for one harm may cure the others, so they wait for the next check.
            harm = check.harms[0]
            watched.difference_update([harm.name] if harm.kind == "probe" else [])
            for edit, is_sure in bisect(log, harm, removed, is_established=True).blamed:
                removed.remove(edit)
                needed[edit] = Need(harm, is_sure)

        unusable, gave_up = sorted(log.unusable_probes()), self._lacks_probes(log)
        return Trimmed(findings, frozenset(removed), needed, confirmation, unusable, gave_up)

    @property
    def must_learn(self) -> bool:
        return self.known is None and any(one.rules for one in self.candidates)

    @property
    def likely_trials(self) -> int:
        """Estimate the trials of a search that has to put one section back."""
        if not self.must_learn and not self._without_shown_worth(self.known or Findings()):
            return 0
        probes = len(self.plan.probes)
        pairs = probes * (confirming_repetitions(self.plan) + _RETESTS_FOR_EACH_PROBE / 2)
        if self.must_learn:
            most = probes * learning_repetitions(self.plan)
            pairs += min(max(probes, _USUAL_LEARNING_PAIRS), most)
        elif not self.known:
            pairs += probes
        return round(2 * pairs * len(self.plan.agents)) + TRIALS_FOR_A_NEEDED_SECTION

    def _without_shown_worth(self, findings: Findings) -> list[int]:
        """List the sections to try without, the longest first.

        Of two sections that say the same needed thing, the bisection then keeps the shorter.
        """
        edits = []
        for edit, candidate in enumerate(self.candidates):
            if findings.of_section(candidate.rules) in (None, "not_needed"):
                edits.append(edit)
        return sorted(edits, key=lambda edit: -self.candidates[edit].tokens)

    def _lacks_probes(self, log: TrialLog) -> bool:
        return len(log.unusable_probes()) > MOST_LOST * len(self.plan.probes)
