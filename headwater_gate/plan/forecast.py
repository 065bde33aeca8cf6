"""Estimate what a plan will cost and what it can detect, using earlier runs if there are any."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from headwater_gate.agents.registry import cli_of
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
    """Only paid trials count."""
    usd_per_trial: float | None
    """The mean in earlier runs of the same agents, if there were any."""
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
            "refusals": [str(error) for error in prepared.errors],
            "warnings": [str(warning) for warning in prepared.warnings],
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
        """Describe the plan for a person: its size, its cost, and then its problems."""
        prepared, plan = self.prepared, self.prepared.plan
        lines = [
            f"{plan.tier}: {pluralize(plan.trials, 'trial')} "
            f"on {pluralize(len(plan.probes), 'probe')} "
            f"in {pluralize(plan.repetitions, 'repetition')}. "
            f"Agents: {', '.join(plan.agents)}. Arms: {', '.join(plan.arms)}."
        ]
        if any(plan.agents.values()):
            lines += [*self._cost_lines(), *self._sensitivity_lines()]
        else:
            lines.append("It costs nothing.")
        lines += [f"note: {reason}" for reason in plan.left_out]
        lines += [f"warning: {warning}" for warning in prepared.warnings]
        lines += [f"rejected: {error}" for error in prepared.errors]
        return lines

    def _cost_lines(self) -> Iterator[str]:
        plan = self.prepared.plan
        yield (
            f"If every trial reaches its limit of ${plan.trial_usd:.2f}, the run costs "
            f"${plan.projected_usd:.2f}, or up to ${self.worst_usd:.2f} if probes that look "
            f"broken are retested. The run budget is ${plan.budget_usd:.2f}."
        )
        if self.usd_per_trial is not None:
            yield (
                f"Earlier runs cost ${self.usd_per_trial:.3f} a trial. Expect about "
                f"{self.expected_trials:.0f} paid trials and ${self.expected_usd:.2f}."
            )
            return
        # The worst case is several times the likely cost, so it must not be the only figure.
        if any(map(cli_of, plan.agents.values())) and plan.trial_usd > USUAL_TRIAL_USD:
            yield (
                f"Published runs of real agents cost about ${USUAL_TRIAL_USD:.2f} a trial. At that "
                f"price, expect about {self.expected_trials:.0f} trials and "
                f"${USUAL_TRIAL_USD * self.expected_trials:.0f}."
            )
        yield (
            "No earlier run shows what this agent costs here. To find out, first run a pilot: a "
            "tier with `max_probes: 3` and `repetitions: 1`."
        )

    def _sensitivity_lines(self) -> Iterator[str]:
        if self.detectable_effect is not None:
            yield (
                "The run can detect a difference in pass rate of about "
                f"{self.detectable_effect * 100:.0f} percentage points."
            )
        elif len(self.prepared.plan.arms) > 1:
            yield (
                "The run is too small to detect anything but an overwhelming difference. "
                "Add probes or repetitions."
            )
        for probes, how in ((self.always_pass, "passed"), (self.always_fail, "failed")):
            if probes:
                yield (
                    f"These probes have always {how} so far, so they cost money and tell "
                    f"little: {', '.join(probes)}"
                )


def forecast(prepared: PreparedRun) -> Forecast:
    plan = prepared.plan
    rates, costs = _recorded_rates_and_costs(prepared)
    paid = tuple(assignment for assignment in plan.cells if plan.agents[assignment.agent])
    power = estimate_power(plan.model_copy(update={"cells": paid}), rates)
    with_retests = round(plan.projected_usd + power.confirmation_trials * plan.trial_usd, 2)
    return Forecast(
        prepared=prepared,
        detectable_effect=power.detectable_effect,
        expected_trials=power.expected_trials,
        usd_per_trial=fmean(costs) if costs else None,
        worst_usd=max(min(with_retests, plan.budget_usd), plan.projected_usd),
        always_pass=[probe for probe, rate in rates.items() if rate == 1],
        always_fail=[probe for probe, rate in rates.items() if rate == 0],
    )


def _recorded_rates_and_costs(prepared: PreparedRun) -> tuple[dict[str, float], list[float]]:
    """Return each probe's pass rate and each run's cost per trial, for the plan's own agents."""
    plan = prepared.plan
    agent_digests = {settings_digest(settings) for settings in plan.agents.values() if settings}
    versions = {name: probe.version for name, probe in plan.probes.items()}
    passed, graded, costs = Counter[str](), Counter[str](), []
    for summary in recall(prepared.repo):
        for result in summary.agents.values():
            if result.settings not in agent_digests:
                continue
            if result.usd_per_trial is not None:
                costs.append(result.usd_per_trial)
            for probe, tally in [*result.present.items(), *result.absent.items()]:
                if probe in versions and summary.probe_versions.get(probe) == versions[probe]:
                    passed[probe] += tally.passed
                    graded[probe] += tally.graded
    well_known = sorted(probe for probe, trials in graded.items() if trials >= ENOUGH_TRIALS)
    return {probe: passed[probe] / graded[probe] for probe in well_known}, costs
