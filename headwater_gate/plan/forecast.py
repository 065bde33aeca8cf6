"""What the money buys, from recorded runs where there are some."""

from collections import Counter
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from headwater_gate.base.text import pluralize
from headwater_gate.compare.power import estimate_power
from headwater_gate.plan.prepared_run import PreparedRun
from headwater_gate.store.ledger import settings_digest
from headwater_gate.store.summaries import recall

# Fewer trials than this do not show that a probe always ends the same way.
ENOUGH_TRIALS = 8
# The mean of 288 published runs of Claude Code and Codex (docs/reference/settings.md).
USUAL_TRIAL_USD = 1.3


@dataclass(frozen=True)
class Forecast:
    prepared: PreparedRun
    detectable_effect: float | None
    expected_trials: float
    """Paid ones."""
    usd_per_trial: float | None
    """As recorded for these agents."""
    worst_usd: float
    always_pass: list[str]
    always_fail: list[str]

    @property
    def expected_usd(self) -> float | None:
        known = self.usd_per_trial
        return None if known is None else round(known * self.expected_trials, 2)

    def as_json(self) -> dict[str, Any]:
        prepared, plan = self.prepared, self.prepared.plan
        return {
            "trials": plan.trials,
            "projected_usd": plan.projected_usd,
            "shards": prepared.shards,
            "refusals": prepared.errors,
            "warnings": prepared.warnings,
            "left_out": plan.left_out,
            "probes": list(plan.probes),
            "budget_usd": plan.budget_usd,
            "expected_usd": self.expected_usd,
            "worst_usd": self.worst_usd,
            "detectable_effect": self.detectable_effect,
            "always_pass": self.always_pass,
            "always_fail": self.always_fail,
            "digest": plan.digest,
        }

    def lines(self) -> list[str]:
        prepared, plan = self.prepared, self.prepared.plan
        size = (
            f"{plan.tier}: {pluralize(plan.trials, 'trial')} "
            f"on {pluralize(len(plan.probes), 'probe')} "
            f"in {pluralize(plan.repetitions, 'round')}. "
            f"Agents: {', '.join(plan.agents)}. Arms: {', '.join(plan.arms)}."
        )
        return [
            size,
            *(self._money() if any(plan.agents.values()) else ["It costs nothing."]),
            *(f"note: {reason}" for reason in plan.left_out),
            *(f"warning: {warning}" for warning in prepared.warnings),
            *(f"refused: {error}" for error in prepared.errors),
        ]

    def _money(self) -> list[str]:
        plan = self.prepared.plan
        lines = [
            f"At the cap of ${plan.trial_usd:.2f} a trial that is ${plan.projected_usd:.2f}, "
            f"and at worst ${self.worst_usd:.2f} with the confirmation of suspect probes. "
            f"The ceiling is ${plan.budget_usd:.2f}."
        ]
        if self.usd_per_trial is None:
            lines += self._usual_price()
            lines.append(
                "No cost is on record for this agent. A pilot shows it: run a tier with "
                "`max_probes: 3` and `repetitions: 1` first."
            )
        else:
            lines.append(
                f"Expect about {self.expected_trials:.0f} paid trials and "
                f"${self.expected_usd:.2f}, at the ${self.usd_per_trial:.3f} a trial on record."
            )
        if self.detectable_effect is not None:
            lines.append(
                f"It can see a difference of about {self.detectable_effect * 100:.0f} points."
            )
        elif len(plan.arms) > 1:
            lines.append(
                "It is too small for all but an overwhelming difference: add probes or repetitions."
            )
        for probes, how in ((self.always_pass, "passed"), (self.always_fail, "failed")):
            if probes:
                lines.append(
                    f"Always {how} so far, which costs and tells little: {', '.join(probes)}"
                )
        return lines

    def _usual_price(self) -> list[str]:
        """The worst case is several times the likely price, so it must not be the only figure."""
        plan = self.prepared.plan
        uses_a_cli = any(agent and agent.kind != "command" for agent in plan.agents.values())
        if not uses_a_cli or plan.trial_usd <= USUAL_TRIAL_USD:
            return []
        return [
            f"Published runs of real agents cost about ${USUAL_TRIAL_USD:.2f} a trial. At that "
            f"price, expect about {self.expected_trials:.0f} trials and "
            f"${USUAL_TRIAL_USD * self.expected_trials:.0f}."
        ]


def forecast(prepared: PreparedRun) -> Forecast:
    plan = prepared.plan
    agents = {settings_digest(settings) for settings in plan.agents.values() if settings}
    passed, graded, costs = Counter[str](), Counter[str](), []
    for campaign in recall(prepared.repo):
        current = {i for i, p in plan.probes.items() if campaign.probe_versions.get(i) == p.version}
        for result in (r for r in campaign.agents.values() if r.settings in agents):
            costs += [] if result.usd_per_trial is None else [result.usd_per_trial]
            for tallies in (result.present, result.absent):
                passed.update({probe: tallies[probe].passed for probe in current & tallies.keys()})
                graded.update({probe: tallies[probe].graded for probe in current & tallies.keys()})
    rates = {probe: passed[probe] / n for probe, n in sorted(graded.items()) if n >= ENOUGH_TRIALS}
    paid_cells = tuple(assignment for assignment in plan.cells if plan.agents[assignment.agent])
    view = estimate_power(plan.model_copy(update={"cells": paid_cells}), rates)
    with_confirmation = round(plan.projected_usd + view.confirmation_trials * plan.trial_usd, 2)
    return Forecast(
        prepared,
        view.detectable_effect,
        view.expected_trials,
        fmean(costs) if costs else None,
        max(min(with_confirmation, plan.budget_usd), plan.projected_usd),
        [probe for probe, rate in rates.items() if rate == 1],
        [probe for probe, rate in rates.items() if rate == 0],
    )
