"""Say what a run can detect about solved tasks, obeyed rules and cost."""

from headwater_gate.base.text import pluralize
from headwater_gate.compare.pairs import ComparisonSpec, comparison_specs
from headwater_gate.compare.power import detectable_cost_ratio, detectable_rule_effect
from headwater_gate.models.trial import Plan


def what_it_can_see(plan: Plan, pass_effect: float | None) -> dict[str, str]:
    """Return a sentence for each outcome, for the comparison that has the fewest probes."""
    specs = [spec for spec in comparison_specs(plan) if spec.probes]
    if not specs:
        return {}
    spec = min(specs, key=lambda each: len(each.probes))
    return {
        "solves": f"Solves: {_solves(spec, pass_effect)}",
        "obeys": f"Obeys: {_obeys(spec)}",
        "costs": f"Costs: {_costs(spec)}",
    }


def _solves(spec: ComparisonSpec, effect: float | None) -> str:
    if spec.screen:
        return "the run can detect a task that broke, but not a small drop in solved tasks."
    if effect is None:
        return (
            "the run is too small to detect anything but an overwhelming difference. "
            "Add probes or repetitions."
        )
    return (
        "the run can detect a difference in pass rate of about "
        f"{effect * 100:.0f} percentage points."
    )


def _obeys(spec: ComparisonSpec) -> str:
    if not spec.rules:
        return "no rules are checked. Add some with `headwater-gate rules draft --write`."
    checked = f"every trial is checked against {pluralize(len(spec.rules), 'rule')}."
    if not spec.judging_rules:
        return f"{checked} A rule that is new in this change cannot block it."
    if spec.screen:
        return f"{checked} The run can detect one that goes from mostly obeyed to mostly broken."
    effect = detectable_rule_effect(spec)
    if effect is None:
        return f"{checked} The run is too small to settle a single rule. Add probes or repetitions."
    return (
        f"{checked} For one that applies to every task, the run can detect a difference of about "
        f"{effect * 100:.0f} percentage points."
    )


def _costs(spec: ComparisonSpec) -> str:
    ratio = detectable_cost_ratio(spec)
    if ratio is None:
        return "one probe is too few to compare costs."
    seen = f"the run can detect a rise of about {ratio - 1:.0%}."
    if spec.max_cost_increase is None:
        return f"{seen} Cost decides nothing, since the tier has no `max_cost_increase`."
    return f"{seen} A rise of more than {spec.max_cost_increase:.0%} counts as harm."
