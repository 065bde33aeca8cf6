"""Show the ledger as a trend: what moved, whether that is more than noise, and what changed."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from statistics import fmean
from typing import Literal, NamedTuple

from headwater_gate.base.git import Repo
from headwater_gate.compare.fisher import fisher_tails
from headwater_gate.compare.pairs import ALPHA
from headwater_gate.compare.stats import Interval
from headwater_gate.models.config import ABSENT, PRESENT
from headwater_gate.probe_files.load import ProbeSet
from headwater_gate.report.messages import ratio
from headwater_gate.report.rule_trend import RuleChange, changes_with_a_new_model
from headwater_gate.store.ledger import AgentResult, RunSummary, Tally, settings_digest
from headwater_gate.store.summaries import instructions_digest
from headwater_gate.workspace.arms import read_arm_files

TrendReading = Literal["first", "no_verdict", "not_comparable", "noise", "moved"]

# The JSON names these inputs by their keys, which mean little to a reader.
_INPUT_NAMES = {"corpus": "instruction files", "shelf": "gate.yml version", "cli": "CLI version"}
_DECISION_NAMES = {"inconclusive": "no clear difference", "no_verdict": "no decision"}


class AgentRun(NamedTuple):
    campaign: RunSummary
    result: AgentResult


@dataclass(frozen=True)
class TrendRow:
    """One agent in one campaign, beside its last campaign that had a verdict."""

    campaign: str
    finished: str
    agent: str
    models: tuple[str, ...]
    decision: str
    present: Tally
    absent: Tally
    charged_usd: float
    stale: list[str]
    """What is different in the working tree today."""
    changed: list[str]
    reading: TrendReading
    shift: float | None = None
    """In the pass rate of `present`, over the probes that are still graded the same way."""
    p_value: float | None = None
    broken: Sequence[str] = ()
    """The probes that a new model does worse on, by more than chance explains."""
    suspect: Sequence[str] = ()
    """Those that went from always passing to always failing, in too few trials to be sure."""
    rule_changes: Sequence[RuleChange] = ()
    """What a new model does differently about the rules."""
    rules: Mapping[str, str] = field(default_factory=dict)
    """Each rule's finding."""
    cost_ratio: float | None = None
    cost_interval: Interval | None = None


def trend(repo: Repo, probe_set: ProbeSet, campaigns: Sequence[RunSummary]) -> list[TrendRow]:
    """Make one row for each agent in each campaign, oldest first."""
    present = read_arm_files(repo, probe_set.gate, [PRESENT], None)[PRESENT]
    instructions = instructions_digest(present.planned())
    earlier: defaultdict[str, list[AgentRun]] = defaultdict(list)
    rows = []
    for campaign in campaigns:
        for agent, result in campaign.agents.items():
            agent_run = AgentRun(campaign, result)
            rows.append(
                _row(
                    agent,
                    agent_run,
                    earlier[agent],
                    list(_stale(agent, agent_run, probe_set, instructions)),
                )
            )
            if result.decision != "no_verdict":
                earlier[agent].append(agent_run)
    return rows


def _stale(
    agent: str, agent_run: AgentRun, probe_set: ProbeSet, instructions: str
) -> Iterator[str]:
    """Name the campaign's inputs that are different in the working tree today."""
    if agent_run.campaign.corpus != instructions:
        yield "corpus"
    if agent_run.result.settings != settings_digest(probe_set.gate.agents.get(agent)):
        yield "settings"
    if agent_run.campaign.shelf_version != probe_set.gate.version:
        yield "shelf"
    today = {
        name: probe.version for name, probe in probe_set.probes.items() if not probe.quarantined
    }
    if not agent_run.campaign.probe_versions.items() <= today.items():
        yield "probes"
    rules = {name: rule.version for name, rule in probe_set.rules.items() if not rule.quarantined}
    if not _rule_versions(agent_run.result).items() <= rules.items():
        yield "rules"


def _rule_versions(result: AgentResult) -> dict[str, int]:
    return {name: rule.version for name, rule in result.rules.items()}


def _changed(before: AgentRun, after: AgentRun) -> list[str]:
    def inputs(agent_run: AgentRun) -> dict[str, object]:
        return {
            "model": agent_run.result.models,
            "cli": agent_run.result.cli_versions,
            "settings": agent_run.result.settings,
            "corpus": agent_run.campaign.corpus,
            "shelf": agent_run.campaign.shelf_version,
            "probes": agent_run.campaign.probe_versions,
            "rules": _rule_versions(agent_run.result),
        }

    return [name for name, value in inputs(after).items() if value != inputs(before)[name]]


def _row(agent: str, now: AgentRun, earlier: Sequence[AgentRun], stale: list[str]) -> TrendRow:
    campaign, result = now
    changed = _changed(earlier[-1], now) if earlier else []
    row = partial(
        TrendRow,
        campaign.id,
        campaign.finished.isoformat(),
        agent,
        result.models,
        result.decision,
        _total(result.present.values()),
        _total(result.absent.values()),
        campaign.charged_usd,
        stale,
        changed,
        rules={name: rule.finding for name, rule in result.rules.items()},
        cost_ratio=result.cost.ratio if result.cost else None,
        cost_interval=result.cost.interval if result.cost else None,
    )
    if result.decision == "no_verdict":
        return row("no_verdict")
    if not earlier:
        return row("first")
    if not (tables := _tables(now, earlier, PRESENT)):
        return row("not_comparable")
    shift = fmean(new.passed / new.graded - old.passed / old.graded for old, new in tables.values())
    p_value = min(1.0, 2 * min(fisher_tails(tables.values())))
    reading: TrendReading = "moved" if p_value <= ALPHA else "noise"
    if "model" not in changed:
        return row(reading, shift, p_value)
    # If the instruction files changed too, only the arm without them isolates the model.
    tables = _tables(now, earlier, ABSENT) if "corpus" in changed else tables
    broken, suspect = [], []
    for name, (old, new) in tables.items():
        chance_of_so_few, _ = fisher_tails([(old, new)])
        if chance_of_so_few * len(tables) <= ALPHA:
            broken.append(name)
        elif old.passed == old.graded and not new.passed:
            suspect.append(name)
    same_files = "corpus" not in changed
    rule_changes = changes_with_a_new_model(earlier[-1].result.rules, result.rules, same_files)
    return row(reading, shift, p_value, broken, suspect, rule_changes)


def _tables(now: AgentRun, earlier: Sequence[AgentRun], arm: str) -> dict[str, tuple[Tally, Tally]]:
    """Return each probe's passes before and now.

    "Before" pools all earlier campaigns that had the same inputs as the last one.
    """
    alike = [
        agent_run
        for agent_run in earlier
        if set(_changed(agent_run, earlier[-1])) <= {"probes", "rules"}
    ]
    tables = {}
    for name, new in getattr(now.result, arm).items():
        old = [
            getattr(result, arm)[name]
            for campaign, result in alike
            if name in getattr(result, arm)
            and campaign.shelf_version == now.campaign.shelf_version
            and campaign.probe_versions[name] == now.campaign.probe_versions[name]
        ]
        if old:
            tables[name] = (_total(old), new)
    return tables


def _total(tallies: Collection[Tally]) -> Tally:
    return Tally(sum(t.passed for t in tallies), sum(t.graded for t in tallies))


def _in_words(inputs: list[str]) -> str:
    return ", ".join(_INPUT_NAMES.get(name, name) for name in inputs)


def describe(row: TrendRow) -> Iterator[str]:
    def rate(tally: Tally) -> str:
        share = f"{tally.passed / tally.graded:.0%}" if tally.graded else "-"
        return f"{share} ({tally.passed}/{tally.graded})"

    decision = _DECISION_NAMES.get(row.decision, row.decision)
    model = f" ({', '.join(row.models)})" if row.models else ""
    stale = f"  [stale: {_in_words(row.stale)}]" if row.stale else ""
    yield (
        f"{row.finished[:10]}  {row.agent}{model}  {decision}: present {rate(row.present)}, "
        f"absent {rate(row.absent)}, ${row.charged_usd:.2f}{stale}"
    )
    if row.rules and row.decision != "no_verdict":
        counts = Counter(finding.replace("_", " ") for finding in row.rules.values())
        yield f"  rules: {', '.join(f'{finding} {n}' for finding, n in counts.most_common())}"
    if row.cost_ratio is not None and row.decision != "no_verdict":
        yield f"  cost with the instruction files: {ratio(row.cost_ratio, row.cost_interval)}"
    changed = f"changed: {_in_words(row.changed)}" if row.changed else "no recorded input changed"
    if row.shift is not None:
        size = "more than noise" if row.reading == "moved" else "within noise"
        yield f"  {row.shift * 100:+.0f} points on the same probes, {size}; {changed}"
    elif row.reading == "not_comparable":
        yield f"  every probe has changed, so nothing can be compared; {changed}"
    if row.broken:
        yield f"  broken by the new model: {', '.join(row.broken)}"
    if row.suspect:
        yield f"  perhaps broken by the new model (too few trials): {', '.join(row.suspect)}"
    for change in row.rule_changes:
        yield f"  {change}"
