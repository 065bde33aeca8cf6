"""Runs with rules and costs, simulated through the real scheduling and deciding code.

The noise is that of published runs: of real tasks, 40% are always solved, 35% never and 25%
sometimes. Log cost has an SD of 0.29 within a task, and an arm's effect an SD of 0.2 between tasks.
"""

from dataclasses import dataclass, field
from math import exp, log

from headwater_gate.compare.decide import compare_arms
from headwater_gate.compare.schedule import next_trials
from headwater_gate.models.rules import Condition, Rule, RuleResult
from headwater_gate.models.trial import Graded, Usage
from tests.support.trials import make_plan, marked

APPLIES = 0.8
RESULTS = {name: RuleResult(name, "") for name in ("obeyed", "broken", "not_applicable")}
MUST = Rule(version=1, must=Condition(command=("make test",)))


@dataclass
class Scenario:
    rules: list[tuple[float, float]]
    """How often each rule is obeyed in the control, and in `present`."""
    probes: dict[int, tuple[float, float]] = field(default_factory=dict)
    """Likewise, the pass rates of those probes that are not drawn at random."""
    cost_ratio: float = 1
    correlated: bool = False
    """Each probe has its own rate for each rule, which is the same in both arms."""


def plan_with_rules(probes, repetitions, rules, control="absent", **keys):
    named = {f"r{number:02}": MUST for number in range(rules)}
    return make_plan(probes, repetitions, ("present", control), rules=named, **keys)


def real_pass_rate(chance):
    kind = chance.random()
    if kind < 0.4:
        return 0.97
    return 0.03 if kind < 0.75 else chance.uniform(0.2, 0.8)


class SimulatedAgent:
    def __init__(self, plan, scenario, chance):
        self.chance = chance
        self.passes, self.rules, self.log_costs = {}, {}, {}
        for number, probe in enumerate(plan.probes):
            self.passes[probe] = scenario.probes.get(number) or (real_pass_rate(chance),) * 2
            self.rules[probe] = dict(zip(plan.rules, scenario.rules, strict=True))
            if scenario.correlated:
                for name, (rate, _) in self.rules[probe].items():
                    self.rules[probe][name] = (chance.betavariate(rate, 1 - rate),) * 2
            usual = chance.gauss(0, 0.8)
            self.log_costs[probe] = usual, usual + chance.gauss(log(scenario.cost_ratio), 0.2)

    def run(self, key):
        arm, draw = key.arm == "present", self.chance.random
        trial, verdict, _ = marked(key, "01"[draw() < self.passes[key.probe][arm]])
        usd = exp(self.chance.gauss(self.log_costs[key.probe][arm], 0.29))
        obedience = {}
        for name, rates in self.rules[key.probe].items():
            result = "obeyed" if draw() < rates[arm] else "broken"
            obedience[name] = RESULTS[result if draw() < APPLIES else "not_applicable"]
        usage = Usage(usd=usd, usd_source="reported")
        return Graded(trial.model_copy(update={"usage": usage}), verdict, obedience)


def simulate_run(plan, scenario, chance):
    """Gives the one comparison, and the trials that it took."""
    agent, graded = SimulatedAgent(plan, scenario, chance), []
    while batch := next_trials(plan, graded):
        graded += map(agent.run, batch)
    (comparison,) = compare_arms(plan, graded)
    return comparison, graded


# Four rules that work, four that the agent obeys anyway, and four that it ignores.
CAMPAIGN_RULES = [(0.1, 0.9)] * 4 + [(0.95, 0.95)] * 4 + [(0.1, 0.1)] * 4
RIGHT_FINDINGS = ["works"] * 4 + ["not_needed"] * 4 + ["ignored"] * 4
UNCHANGED_RULES = [(rate, rate) for _, rate in CAMPAIGN_RULES]
PULL_REQUESTS = {
    "is harmless": Scenario(UNCHANGED_RULES),
    "is harmless, with every rule at 0.5": Scenario([(0.5, 0.5)] * 12),
    "takes one rule from 0.9 to 0.1": Scenario([(0.9, 0.1), *UNCHANGED_RULES[1:]]),
    "takes one probe from 0.97 to 0.03": Scenario(UNCHANGED_RULES, {7: (0.97, 0.03)}),
    "raises the cost by 20%": Scenario(UNCHANGED_RULES, cost_ratio=1.2),
    "doubles the cost": Scenario(UNCHANGED_RULES, cost_ratio=2),
}


def pull_request_plan(probes=8, rules=12, **keys):
    keys = {"screen": True, "max_cost_increase": 0.5, **keys}
    return plan_with_rules(probes, 1, rules, "baseline", **keys)


def obeying(graded, rule, present, control):
    """Give each arm's trials results in order: 1 obeyed, 0 broken, ? unknown, then none apply."""
    names = {"1": "obeyed", "0": "broken", "?": "unknown", "": "not_applicable"}
    marks = {True: iter(present), False: iter(control)}
    changed = []
    for one in graded:
        result = RuleResult(names[next(marks[one.trial.arm == "present"], "")], "")
        changed.append(one._replace(obedience={**one.obedience, rule: result}))
    return changed


def costing(graded, ratio, **keys):
    """The control's trials cost $1. Those of `present` cost about `ratio`, and get the `keys`."""
    changed = []
    for number, one in enumerate(graded):
        update = {"usage": Usage(usd=1, usd_source="reported")}
        if one.trial.arm == "present":
            update = {"usage": Usage(usd=ratio + number % 3 / 100, usd_source="reported"), **keys}
        changed.append(one._replace(trial=one.trial.model_copy(update=update)))
    return changed
