"""The tables of a report, as plain text that each format escapes for itself."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from headwater_gate.agents.kinds import AGENTS
from headwater_gate.base.settings import BUILT_IN_AGENTS, PRESENT
from headwater_gate.base.text import counted
from headwater_gate.base.trial import Graded, Plan, Trial
from headwater_gate.compare.decide import Comparison, Effect, Rate
from headwater_gate.compare.pairs import passed
from headwater_gate.grade.verdicts import some
from headwater_gate.report.results import Results
from headwater_gate.report.wording import agent_name, dollars, percent, points

_RULES = {
    "boundary": "Decided at round {}",
    "futility": "Stopped at round {}, with too little difference to go on",
    "last-round": "No boundary was crossed by round {}, the last",
    "broken-probe": "A probe that was suspect at round {} was confirmed broken",
    "suspects-pending": "Suspects from round {} are still to be confirmed",
    "too-many-lost": "Too many pairs were lost by round {}",
    "unfinished": "The next look needs all trials up to round {}",
}
LABELS: dict[str, tuple[str, Callable[[float], str]]] = {
    "usd": ("cost", dollars),
    "tokens": ("tokens", "{:,.0f}".format),
    "turns": ("turns", "{:.1f}".format),
    "seconds": ("time", "{:,.1f} s".format),
}


class Table(NamedTuple):
    title: str
    columns: list[str]
    rows: list[list[str]]
    caption: str = ""


def arms_of(plan: Plan, agent: str | None = None) -> list[str]:
    arms = {arm for cell in plan.cells if agent in (None, cell.agent) for arm in cell.arms}
    return sorted(arms, key=lambda arm: (arm != PRESENT, arm))


def planned(results: Results) -> defaultdict[tuple[str, str, str], list[Graded]]:
    """By probe, agent and arm. Confirmation is left out: it oversamples the worst probes."""
    groups = defaultdict(list)
    for one in results.graded:
        if one.trial.repetition <= results.run.plan.repetitions:
            groups[one.trial.probe, one.trial.agent, one.trial.arm].append(one)
    return groups


def score(graded: Iterable[Graded]) -> str:
    verdicts = Counter(one.verdict.verdict for one in graded)
    refused = f" ({verdicts['refused']} refused)" if verdicts["refused"] else ""
    return f"{verdicts['pass']}/{verdicts['pass'] + verdicts['fail']}{refused}" if verdicts else "-"


def pass_rate(graded: list[Graded]) -> float | None:
    scored = sum(one.verdict.verdict != "refused" for one in graded)
    return sum(map(passed, graded)) / scored if scored else None


def probe_table(results: Results, agent: str) -> Table:
    """The probes that `present` does worst on come first, then the others that differ."""
    plan, groups, arms = results.run.plan, planned(results), arms_of(results.run.plan, agent)
    remarks = defaultdict(list)
    for comparison in results.comparisons:
        for s in comparison.suspects if comparison.agent == agent else ():
            fresh = f"lost {s.losses} of {counted(s.pairs, 'fresh pair')} to {comparison.control}"
            remarks[s.probe].append(f"{s.status}: {fresh}" if s.pairs else f"suspect, {s.status}")

    def order(probe: str) -> tuple[bool, bool, float, str]:
        ours, *others = (pass_rate(groups[probe, agent, arm]) for arm in arms)
        gaps = [ours - other for other in others if ours is not None and other is not None]
        worst = min(gaps, default=0)
        return probe not in remarks, worst >= 0, -max(map(abs, gaps), default=0), probe

    rows = [
        [
            probe,
            plan.probes[probe].category,
            *(score(groups[probe, agent, arm]) for arm in arms),
            "; ".join(remarks.get(probe, ())),
        ]
        for probe in sorted((cell.probe for cell in plan.cells if cell.agent == agent), key=order)
    ]
    return Table(
        f"Passes by probe: {agent_name(plan, agent)}", ["probe", "category", *arms, ""], rows
    )


def effects(comparison: Comparison) -> dict[str, Effect]:
    categories = comparison.categories if len(comparison.categories) > 1 else {}
    return {"all": comparison.effect, **categories} if comparison.effect else {}


def effect_table(plan: Plan, comparison: Comparison) -> Table:
    def rate(arm: Rate) -> str:
        return f"{percent(arm.rate)} ({100 * arm.interval[0]:.0f} to {100 * arm.interval[1]:.0f})"

    rows = [
        [name, str(e.probes), rate(e.treatment), rate(e.control), difference(e)]
        for name, e in effects(comparison).items()
    ]
    caption = f"{_RULES[comparison.rule].format(comparison.rounds)}; {plan.repetitions} planned."
    if effect := comparison.effect:
        caption += (
            f" Of {counted(effect.pairs, 'pair')} up to then, {PRESENT} won {effect.wins} and lost"
            f" {effect.losses} ({_p(effect.p_value)} for one look)."
        )
    columns = ["category", "probes", PRESENT, comparison.control, "points"]
    return Table(f"{_versus(plan, comparison)}: {comparison.decision}", columns, rows, caption)


def difference(effect: Effect) -> str:
    low, high = effect.interval
    return f"{points(effect.difference)} ({points(low)} to {points(high)})"


def usage_table(plan: Plan, comparison: Comparison) -> Table:
    rows = []
    for measure, paired in comparison.usage.items():
        label, show = LABELS[measure]
        if paired is None:
            rows.append([label, "unknown", "unknown", "", "", ""])
            continue
        change = f"{points(paired.treatment / paired.control - 1)}% " if paired.control else ""
        means = show(paired.treatment), show(paired.control)
        rows.append(
            [label, *means, f"{change}({_p(paired.p_value)})", str(paired.pairs), paired.source]
        )
    columns = ["per trial", PRESENT, comparison.control, "change", "pairs", "source"]
    return Table(f"Cost for {_versus(plan, comparison)}", columns, rows)


def diagnosis_tables(results: Results) -> list[Table]:
    """Those that this run has rows for."""
    tables = [_checks(results), _consistency(results), _corpus_reads(results), _causes(results)]
    return [table for table in tables if table.rows]


def _checks(results: Results) -> Table:
    plan, arms = results.run.plan, arms_of(results.run.plan)
    held: defaultdict[tuple[str, str, str], list[bool]] = defaultdict(list)
    for (_, agent, arm), group in planned(results).items():
        for trial, _verdict in group:
            for name, ok in (trial.transcript.checks or {}).items():
                held[name, agent, arm].append(ok)
    rows = [
        [name, agent_name(plan, agent), *(_held(held[name, agent, arm]) for arm in arms)]
        for name, agent in sorted({key[:2] for key in held})
    ]
    return Table("Veto checks that held", ["check", "agent", *arms], rows)


def _consistency(results: Results) -> Table:
    plan, rows = results.run.plan, []
    for (probe, agent, arm), group in sorted(planned(results).items()):
        if plan.probes[probe].category != "consistency":
            continue
        wordings = range(len(plan.probes[probe].prompts))
        split = [[one for one in group if one.trial.wording == wording] for wording in wordings]
        watched = [[t for t, _ in part if t.transcript.calls is not None] for part in split]
        reads = [set[str]().union(*map(_reads, part)) for part in watched if part]
        found = ["unknown", "unknown"]
        if len(reads) > 1:
            shared = set.intersection(*reads)
            found = [some(shared) or "nothing", some(set.union(*reads) - shared) or "nothing"]
        rows.append([probe, agent_name(plan, agent), arm, ", ".join(map(score, split)), *found])
    columns = ["probe", "agent", "arm", "by wording", "read with every wording", "only with some"]
    return Table("Consistency across wordings", columns, rows)


def _corpus_reads(results: Results) -> Table:
    plan = results.run.plan
    offered: defaultdict[str, Counter[str]] = defaultdict(Counter)
    read: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for trial, verdict in results.graded:
        if trial.transcript.calls is not None and trial.agent not in BUILT_IN_AGENTS:
            files = plan.arms[trial.arm].files.keys()
            offered[verdict.verdict].update(files)
            read[verdict.verdict].update(files & _reads(trial))
    loaded, ever = _loaded_without_a_call(plan), set[str]().union(*read.values())
    rows = [
        [
            path,
            *(f"{read[v][path]}/{offered[v][path]}" for v in ("pass", "fail")),
            "the CLI loads it" if path in loaded else "" if path in ever else "never read",
        ]
        for path in sorted(offered["pass"] | offered["fail"])
    ]
    caption = "By a tool call. Imports, skills and nested instructions can load without one."
    columns = ["file", "in passing trials", "in failing trials", ""]
    return Table("Corpus files that were read", columns, rows, caption)


def _loaded_without_a_call(plan: Plan) -> set[str]:
    kinds = {agent.log or agent.kind for agent in plan.agents.values() if agent}
    clis = [cli for kind, cli in AGENTS.items() if kind in kinds]
    loadings = [cli.loading(arm.files) for cli in clis for arm in plan.arms.values()]
    return {path for loading in loadings for path in loading.always + loading.settings}


def _causes(results: Results) -> Table:
    arms = arms_of(results.run.plan)
    causes = Counter(
        (cause.layer, key.arm)
        for key, cause in results.attributions.items()
        if key.agent not in BUILT_IN_AGENTS
    )
    layers = sorted({layer for layer, _ in causes})
    rows = [[layer, *(str(causes[layer, arm]) for arm in arms)] for layer in layers]
    caption = "By fixed rules. The HTML and JSON reports give each trial's evidence."
    return Table("Likely causes where trials did not pass", ["layer", *arms], rows, caption)


def facts(results: Results) -> Iterator[str]:
    run, plan = results.run, results.run.plan
    if results.comparisons:
        yield (
            "The decision speaks of these probes. Ranges are 95% intervals; the one for points"
            " takes the probe as its unit, and is what speaks of other tasks."
        )
    for agent, settings in plan.agents.items():
        if settings and settings.kind == "command":
            yield f"{agent} is a command from gate.yml: these are its results, not a model's."
        elif settings:
            own = [trial for trial in run.trials if trial.agent == agent]
            models = some({trial.model for trial in own if trial.model}) or "an unknown model"
            versions = some({trial.cli_version for trial in own if trial.cli_version})
            yield f"{agent} is {f'{settings.kind} {versions}'.strip()}, served by {models}."
    if patched := [p.expect for p in plan.probes.values() if p.expect.form == "patched"]:
        fixed = sum(len(expect.fail_to_pass) for expect in patched)
        kept = [len(expect.pass_to_pass) for expect in patched]
        yield (
            f"Patches had to turn {counted(fixed, 'test')} green,"
            f" guarded by {sum(kept):,} that passed before (fewest for a probe: {min(kept):,})."
        )
    if plan.sandbox != "none":
        yield f"Isolation held: {plan.sandbox} kept the fix and the shelf out of reach."
    unpriced = sum(bool(plan.agents[t.agent]) and t.usage.usd is None for t in run.trials)
    yield (
        f"{counted(len(run.trials), 'trial')} of tier {plan.tier} charged"
        f" {dollars(run.charged_usd)} against a ceiling of {dollars(plan.budget_usd)}"
        + (f"; the real cost of {unpriced:,} is unknown." if unpriced else ".")
    )


def _versus(plan: Plan, comparison: Comparison) -> str:
    return f"{agent_name(plan, comparison.agent)}, {PRESENT} against {comparison.control}"


def _p(value: float) -> str:
    return "p < 0.001" if value < 0.001 else f"p = {value:.3f}"


def _held(outcomes: list[bool]) -> str:
    return f"{sum(outcomes)}/{len(outcomes)}" if outcomes else "-"


def _reads(trial: Trial) -> set[str]:
    return {path for call in trial.transcript.calls or () for path in call.read}
