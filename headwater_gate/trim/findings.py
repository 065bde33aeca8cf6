"""Compare the full files with no files, for the rules' findings and the probes to watch."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from math import ceil

from headwater_gate.compare.decide import Comparison
from headwater_gate.compare.obedience import RuleFinding, RuleFindingName, RuleTests, rule_findings
from headwater_gate.compare.pairs import Pair, by_key, comparison_specs, scores_by_probe
from headwater_gate.compare.schedule import planned_trials
from headwater_gate.models.config import ABSENT
from headwater_gate.models.trial import Graded, Plan
from headwater_gate.trim.checks import comparing
from headwater_gate.trim.trials import TrialLog

MOST_PAIRS = 40
"""For each agent. A rule that is still unclear by then keeps its section."""
_MOST_TRIALS_TO_WAIT_FOR = 3 * MOST_PAIRS
# A rule or a section takes the first of these that any of its agents or rules has.
_STRONGEST_FIRST: tuple[RuleFindingName, ...] = (
    "works",
    "regressed",
    "ignored",
    "untested",
    "unclear",
    "not_needed",
)


@dataclass(frozen=True)
class Findings:
    rules: Mapping[str, RuleFindingName] = field(default_factory=dict)
    unaffected_probes: tuple[str, ...] = ()
    """They did as well without any instruction file, so they are unlikely to need a section."""

    def of(self, rule: str) -> RuleFindingName:
        return self.rules.get(rule, "untested")

    def of_section(self, rules: Iterable[str]) -> RuleFindingName | None:
        return min(map(self.of, rules), key=_STRONGEST_FIRST.index, default=None)


def learn_findings(log: TrialLog, plan: Plan, sections: Sequence[Collection[str]]) -> Findings:
    """Run repetitions until more would settle no section. `sections` holds each one's rules."""
    repetitions = learning_repetitions(plan)
    view = comparing(plan.model_copy(update={"repetitions": repetitions}), ABSENT, plan.probes)
    tests = [(spec, RuleTests(spec)) for spec in comparison_specs(view)]
    for repetition in range(1, repetitions + 1):
        unusable = log.unusable_probes()
        keys = [key for key in planned_trials(view) if key.repetition == repetition]
        log.ask([key for key in keys if key.probe not in unusable])
        found: list[RuleFinding] = []
        pairs_by_agent = []
        for spec, test in tests:
            test.add_repetition([spec.pair(log.seen, probe, repetition) for probe in spec.probes])
            pairs_by_agent.append(spec.counted(log.seen, repetition))
            found += rule_findings(spec, pairs_by_agent[-1], test.shown)
        findings = _findings(found, pairs_by_agent)
        hopeful = {one.rule for one in found if _will_soon_settle(one)}
        open_sections = [rules for rules in sections if findings.of_section(rules) == "unclear"]
        if not any(hopeful.intersection(rules) for rules in open_sections):
            break
    return findings


def learning_repetitions(plan: Plan) -> int:
    return min(ceil(MOST_PAIRS / len(plan.probes)), plan.repetitions)


def campaign_findings(
    plan: Plan, comparisons: Sequence[Comparison], graded: Sequence[Graded]
) -> Findings:
    """Take the findings from these comparisons of a stored campaign."""
    specs = {(spec.agent, spec.control): spec for spec in comparison_specs(plan)}
    found: list[RuleFinding] = []
    pairs_by_agent = []
    for one in comparisons:
        found += one.obedience
        pairs_by_agent.append(specs[one.agent, one.control].counted(by_key(graded), one.rounds))
    return _findings(found, pairs_by_agent)


def _will_soon_settle(finding: RuleFinding) -> bool:
    needed = finding.trials_to_settle
    return needed is not None and needed <= _MOST_TRIALS_TO_WAIT_FOR


def _findings(found: Iterable[RuleFinding], pairs_by_agent: list[list[Pair]]) -> Findings:
    rules: dict[str, RuleFindingName] = {}
    for one in found:
        earlier = rules.get(one.rule, one.finding)
        rules[one.rule] = min(earlier, one.finding, key=_STRONGEST_FIRST.index)
    unaffected = []
    for pairs in pairs_by_agent:
        scores = scores_by_probe(pairs)
        unaffected.append({probe for probe in scores if sum(scores[probe]) <= 0})
    return Findings(rules, tuple(sorted(set.intersection(*unaffected))))
