"""A simulated agent whose work depends on the sections that it is given, with real noise."""

from dataclasses import dataclass, field
from math import exp, log

from headwater_gate.models.trial import Graded, Usage
from headwater_gate.trim.culprit import CulpritSearch
from headwater_gate.trim.harm import Harm
from headwater_gate.trim.search import Candidate, TrimSearch
from headwater_gate.trim.trials import TrialLog, edits_of
from tests.support.simulation import APPLIES, RESULTS, plan_with_rules, real_pass_rate
from tests.support.trials import marked

SECTIONS = 12
WORKS, NOT_NEEDED, IGNORED = (0.1, 0.9), (0.95, 0.95), (0.1, 0.1)


@dataclass
class Files:
    """Twelve sections. Each number is a section, and no section matters unless it is listed."""

    rules: dict[int, tuple[float, float]] = field(default_factory=dict)
    """How often a section's rule is obeyed without the section, and with it."""
    needs: list[set[int]] = field(default_factory=list)
    """The first probe needs one of the first set, the second one of the second, and so on."""
    needed_rates: tuple[float, float] = (0.03, 0.97)
    rule_needs: dict[int, int] = field(default_factory=dict)
    """A section's rule is obeyed only if this other section is there too."""
    halves_cost: int | None = None

    @property
    def needed(self):
        """Sets of sections. One of each must be kept."""
        alone = [section for section, rates in self.rules.items() if rates == WORKS]
        alone += [*self.rule_needs.values(), *{self.halves_cost} - {None}]
        return [*({section} for section in alone), *self.needs]


class SectionReader:
    def __init__(self, plan, files, chance):
        self.files, self.chance = files, chance
        self.rules = dict(zip(plan.rules, files.rules, strict=True))
        self.needs = dict(zip(plan.probes, files.needs, strict=False))
        self.passes = {probe: real_pass_rate(chance) for probe in plan.probes}
        self.log_costs = {probe: chance.gauss(0, 0.8) for probe in plan.probes}
        self.arm_effects = {}

    def run_trials(self, keys):
        return [self._run(key) for key in keys]

    def _run(self, key):
        files, draw, has = self.files, self.chance.random, _sections_in(key.arm)
        rate = self.passes[key.probe]
        if key.probe in self.needs:
            rate = files.needed_rates[bool(self.needs[key.probe] & has)]
        trial, verdict, _ = marked(key, "01"[draw() < rate])
        obedience = {}
        for name, section in self.rules.items():
            is_told = {section, files.rule_needs.get(section, section)} <= has
            result = "obeyed" if draw() < files.rules[section][is_told] else "broken"
            obedience[name] = RESULTS[result if draw() < APPLIES else "not_applicable"]
        usual = self.log_costs[key.probe]
        if key.arm != "present":
            usual += self.arm_effects.setdefault((key.probe, key.arm), self.chance.gauss(0, 0.2))
        if files.halves_cost is not None and files.halves_cost not in has:
            usual += log(2)
        usage = Usage(usd=exp(self.chance.gauss(usual, 0.29)), usd_source="reported")
        return Graded(trial.model_copy(update={"usage": usage}), verdict, obedience)


def _sections_in(arm):
    if arm in ("present", "absent"):
        return set(range(SECTIONS)) if arm == "present" else set()
    return set(range(SECTIONS)) - edits_of(arm)


def trim_search(files, chance, probes=10, **keys):
    plan = plan_with_rules(probes, 6, len(files.rules), **keys)
    rules = {section: (name,) for name, section in zip(plan.rules, files.rules, strict=True)}
    candidates = [Candidate(chance.randint(50, 500), rules.get(n, ())) for n in range(SECTIONS)]
    return TrimSearch(plan, candidates)


def simulate_trim(files, chance, probes=10):
    """Gives the result, and the number of trials that it took."""
    search = trim_search(files, chance, probes)
    trials = TrialLog(SectionReader(search.plan, files, chance).run_trials)
    return search(trials), len(trials.seen)


def keeps_what_is_needed(files, trimmed):
    return all(sections - trimmed.removed for sections in files.needed)


TWO_RULES = {0: WORKS, 1: WORKS}
TWO_RULES_AND_A_PROBE = Files(TWO_RULES, [{2}])


def simulate_culprit(files, chance):
    """A pull request deletes all the sections, and the first probe broke."""
    plan = plan_with_rules(1, 1, 0)
    harm = Harm("probe", "p00", "sonnet", ("p00",), usual_rate=0.86, harmed_rate=0.14)
    trials = TrialLog(SectionReader(plan, files, chance).run_trials)
    [bisection] = CulpritSearch([harm], SECTIONS)(trials)
    return bisection, len(trials.seen)
