"""Estimate what a plan will cost and what it can detect, using earlier runs if there are any."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from headwater_gate.agents.registry import cli_of
from headwater_gate.base.text import pluralize
from headwater_gate.compare.pairs import comparison_specs
from headwater_gate.compare.power import (
    ends_with_its_rules,
    estimate_power,
    expected_screen_retests,
    repetitions_to_settle_rules,
)
from headwater_gate.models.config import ABSENT, PRESENT, Tier
from headwater_gate.plan.prepared_run import PreparedRun
from headwater_gate.plan.reach import unexercised_rules
from headwater_gate.plan.sensitivity import what_it_can_see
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
    unexercised_rules: list[str]
    can_see: dict[str, str]
    """A sentence for each outcome: `solves`, `obeys` and `costs`."""

    @property
    def likely_usd(self) -> float | None:
        """The expected price or, before any run here, what published runs suggest."""
        plan = self.prepared.plan
        if self.expected_usd is None and any(map(cli_of, plan.agents.values())):
            return round(min(USUAL_TRIAL_USD, plan.trial_usd) * self.expected_trials, 2)
        return self.expected_usd

    @property
    def worst_usd_with_judge(self) -> float:
        """The judge gets only what the trials leave of the run budget."""
        left = max(self.prepared.plan.budget_usd - self.worst_usd, 0)
        return round(self.worst_usd + min(self.prepared.judge.reserved_usd, left), 6)

    @property
    def expected_usd(self) -> float | None:
        known = self.usd_per_trial
        return None if known is None else round(known * self.expected_trials, 2)

    def as_json(self) -> dict[str, Any]:
        prepared, plan, judge = self.prepared, self.prepared.plan, self.prepared.judge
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
            "expected_trials": round(self.expected_trials),
            "likely_usd": self.likely_usd,
            "can_see": self.can_see,
            "rules": list(plan.rules),
            "new_rules": list(plan.new_rules),
            "unexercised_rules": self.unexercised_rules,
            "judged_rules": list(judge.rules),
            "judge": judge.name if judge.settings else None,
            "judge_questions": judge.questions,
            "judge_usd": judge.reserved_usd,
            "worst_usd": self.worst_usd_with_judge,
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
            lines += [*self._cost_lines(), *self._judge_lines(), *self._sensitivity_lines()]
        else:
            lines.append("It costs nothing.")
        lines += [f"note: {reason}" for reason in plan.left_out]
        lines += [f"warning: {warning}" for warning in prepared.warnings]
        lines += [f"rejected: {error}" for error in prepared.errors]
        return lines

    def _cost_lines(self) -> Iterator[str]:
        """The likely price comes first, since the worst case is several times as much."""
        plan = self.prepared.plan
        trials = pluralize(round(self.expected_trials), "paid trial")
        if self.usd_per_trial is not None:
            yield (
                f"Expect about {trials} and ${self.expected_usd:.2f}. "
                f"Earlier runs cost ${self.usd_per_trial:.3f} a trial."
            )
        elif self.likely_usd is not None:
            yield (
                f"Expect about {trials} and ${self.likely_usd:.0f}, going by "
                f"published runs of real agents, which cost about ${USUAL_TRIAL_USD:.2f} a trial."
            )
        else:
            yield f"Expect about {trials}."
        if plan.screen:
            yield "That is for a harmless change. Confirming harm takes about 10 to 15 trials more."
        elif plan.repetitions > 1 and any(map(ends_with_its_rules, comparison_specs(plan))):
            yield "That is if some rules make a difference. Otherwise all repetitions may run."
        elif len(plan.arms) > 1 and plan.repetitions > 1:
            yield "That is if the arms do not differ. A clear difference ends the run sooner."
        worst = f"${plan.projected_usd:.2f}"
        if self.worst_usd > plan.projected_usd:
            worst += f", or up to ${self.worst_usd:.2f} if what looks worse is retested"
        yield (
            f"If every trial reaches its limit of ${plan.trial_usd:.2f}, the run costs {worst}. "
            f"The run budget is ${plan.budget_usd:.2f}."
        )
        if self.usd_per_trial is None:
            yield (
                "No earlier run shows what this agent costs here. To find out, first run a pilot: "
                "a tier with `max_probes: 3` and `repetitions: 1`."
            )

    def _judge_lines(self) -> Iterator[str]:
        judge = self.prepared.judge
        names = ", ".join(judge.rules)
        if judge.settings:
            yield (
                f"After the trials, {judge.name} gives its opinion on {names}. That takes up to "
                f"{judge.questions:,} questions. At their limit of ${judge.question_usd:.2f} they "
                f"cost ${judge.reserved_usd:.2f}, which brings the worst case to "
                f"${self.worst_usd_with_judge:.2f}."
            )
        elif judge.rules and not judge.name:
            yield f"These judged rules are not checked, since gate.yml names no `judge`: {names}"

    def _sensitivity_lines(self) -> Iterator[str]:
        yield from self.can_see.values()
        if self.unexercised_rules:
            yield (
                "No chosen probe is likely to exercise these rules, so they will probably stay "
                f"untested: {', '.join(self.unexercised_rules)}"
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
    paid_plan = plan.model_copy(update={"cells": paid})
    power = estimate_power(paid_plan, rates)
    with_retests = round(plan.projected_usd + power.confirmation_trials * plan.trial_usd, 2)
    return Forecast(
        prepared=prepared,
        detectable_effect=power.detectable_effect,
        expected_trials=power.expected_trials,
        usd_per_trial=fmean(costs) if costs else None,
        worst_usd=max(min(with_retests, plan.budget_usd), plan.projected_usd),
        always_pass=[probe for probe, rate in rates.items() if rate == 1],
        always_fail=[probe for probe, rate in rates.items() if rate == 0],
        unexercised_rules=unexercised_rules(prepared.repo, plan),
        can_see=what_it_can_see(paid_plan, power.detectable_effect),
    )


def likely_tier_trials(tier: Tier, rules: int) -> float | None:
    """Estimate a tier's trials before it has probes. None if it does not limit their number."""
    if not tier.max_probes:
        return None
    arms = tier.arms or (PRESENT, ABSENT)
    repetitions: float = tier.repetitions
    if rules and set(arms) == {PRESENT, ABSENT} and not tier.screen:
        repetitions = repetitions_to_settle_rules(tier.max_probes, tier.repetitions)
    retests = 2 * expected_screen_retests([], tier.max_probes, rules) if tier.screen else 0
    return len(tier.agents) * (tier.max_probes * repetitions * len(arms) + retests)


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
