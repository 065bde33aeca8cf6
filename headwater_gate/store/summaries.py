"""Summarise a run for the ledger, and keep the summaries of this clone's own runs.

Together with the ledger, those tell a later plan what to expect.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from statistics import fmean
from time import time

from headwater_gate.base.errors import BadInput
from headwater_gate.base.git import Repo
from headwater_gate.compare.decide import Comparison, compare_arms, counted_trials
from headwater_gate.compare.pairs import comparison_specs, passed
from headwater_gate.grade.grader import grade_trials
from headwater_gate.models.config import ABSENT, PRESENT, AgentSettings
from headwater_gate.models.probe import Probe
from headwater_gate.models.record import LEDGER_FORMAT, digest
from headwater_gate.models.trial import Graded, Plan, PlannedArm, Run
from headwater_gate.store.checksummed_json import as_record, read_checksummed, write_checksummed
from headwater_gate.store.ledger import (
    AgentResult,
    CostSummary,
    RuleSummary,
    RunSummary,
    Tally,
    read_ledger,
    settings_digest,
)


def summarise(run: Run) -> RunSummary:
    plan = run.plan
    graded = grade_trials(plan, run.trials)
    comparisons = compare_arms(plan, graded, hit_ceiling=run.hit_ceiling)
    return RunSummary(
        id=digest([run.plan_digest, [(trial.key, trial.usage.seconds) for trial in run.trials]]),
        finished=_finished(run),
        tier=plan.tier,
        corpus=instructions_digest(plan.arms.get(PRESENT)),
        shelf_version=plan.shelf_version,
        probe_versions={name: probe.version for name, probe in plan.probes.items()},
        charged_usd=run.charged_usd,
        agents={agent: _agent_result(plan, agent, graded, comparisons) for agent in plan.agents},
    )


def summary_for_ledger(run: Run) -> RunSummary:
    """Summarise a run, after checking that it is one whose trend the ledger can show."""
    if missing := run.missing_shards:
        raise BadInput(f"shard {', '.join(missing)} is missing", "give every shard of the run")
    if not any(spec.control == ABSENT for spec in comparison_specs(run.plan)):
        raise BadInput(
            "this run does not compare `present` with `absent`, so the ledger cannot use it",
            "give the run of a tier that has both arms, such as `campaign`",
        )
    return summarise(run)


def instructions_digest(arm: PlannedArm | None) -> str:
    return digest(arm and arm.files)


def remember(repo: Repo, summary: RunSummary) -> None:
    """Keep a summary in the clone. A read-only clone must not cost anyone their report."""
    with suppress(OSError):
        write_checksummed(_folder(repo) / f"{summary.id}.json", summary.as_json(), LEDGER_FORMAT)


def recall(repo: Repo) -> list[RunSummary]:
    """Return every summary known here. Unreadable ones are skipped: no result rests on them."""
    summaries = []
    with suppress(BadInput):
        summaries += read_ledger(repo)
    for file in _folder(repo).glob("*.json"):
        with suppress(BadInput):
            summaries.append(as_record(RunSummary, read_checksummed(file, LEDGER_FORMAT), file))
    return list({summary.id: summary for summary in summaries}.values())


def recorded_usd(
    repo: Repo, probes: Mapping[str, Probe], agents: Iterable[AgentSettings | None]
) -> dict[str, float]:
    """Return what a trial of each probe has cost with these agents, where a run has shown it."""
    digests = {settings_digest(settings) for settings in agents if settings}
    costs: dict[str, list[float]] = {}
    for summary in recall(repo):
        for result in summary.agents.values():
            if result.settings not in digests:
                continue
            for name, usd in result.usd_by_probe.items():
                if name in probes and summary.probe_versions.get(name) == probes[name].version:
                    costs.setdefault(name, []).append(usd)
    return {name: round(fmean(each), 6) for name, each in sorted(costs.items())}


def _folder(repo: Repo) -> Path:
    return repo.shared_folder() / "headwater-gate" / "runs"


def _finished(run: Run) -> datetime:
    if stated := [trial.finished for trial in run.trials if trial.finished]:
        return max(map(datetime.fromisoformat, stated))
    # Trials of format 1 state no time, so their folders are all there is to go by.
    written = max((Path(place).stat().st_mtime for place in run.folders.values()), default=time())
    return datetime.fromtimestamp(written, UTC)


def _agent_result(
    plan: Plan, agent: str, graded: Sequence[Graded], comparisons: Sequence[Comparison]
) -> AgentResult:
    """Count the same trials as the report's rates do, against `absent` if the run has that arm."""
    settings = plan.agents[agent]
    own = [one for one in graded if one.trial.agent == agent]
    by_control = {each.control: each for each in comparisons if each.agent == agent}
    comparison = by_control.get(ABSENT) or next(iter(by_control.values()), None)
    counted = counted_trials(plan, comparison, own) if comparison else own
    models = sorted({trial.model for trial, _, _ in own if trial.model})
    if not models and settings and settings.model:
        models = [settings.model]
    costs = [trial.usage.usd for trial, _, _ in counted if trial.usage.usd is not None]
    tallied = {trial.key for trial, _, _ in counted if trial.arm in (PRESENT, ABSENT)}
    return AgentResult(
        settings=settings_digest(settings),
        models=tuple(models),
        cli_versions=tuple(sorted({trial.cli_version for trial, _, _ in own if trial.cli_version})),
        decision=by_control[ABSENT].decision if ABSENT in by_control else "no_verdict",
        usd_per_trial=round(fmean(costs), 6) if costs else None,
        present=_tallies(one for one in counted if one.trial.arm == PRESENT),
        absent=_tallies(one for one in counted if one.trial.arm == ABSENT),
        other=_tallies(one for one in own if one.trial.key not in tallied),
        rules=_rules(plan, by_control.get(ABSENT)),
        cost=_cost(by_control.get(ABSENT)),
        usd_by_probe=_usd_by_probe(counted),
    )


def _usd_by_probe(graded: Iterable[Graded]) -> dict[str, float]:
    costs: dict[str, list[float]] = {}
    for trial, _, _ in graded:
        if trial.usage.usd:
            costs.setdefault(trial.probe, []).append(trial.usage.usd)
    return {probe: round(fmean(each), 6) for probe, each in costs.items()}


def _rules(plan: Plan, comparison: Comparison | None) -> dict[str, RuleSummary]:
    rules = {}
    for found in comparison.obedience if comparison else ():
        rules[found.rule] = RuleSummary(
            version=plan.rules[found.rule].version,
            finding=found.finding,
            present=Tally(found.treatment.obeyed, found.treatment.applied),
            absent=Tally(found.control.obeyed, found.control.applied),
        )
    return rules


def _cost(comparison: Comparison | None) -> CostSummary | None:
    if not (comparison and (cost := comparison.cost)):
        return None
    return CostSummary(ratio=cost.ratio, interval=cost.interval, measure=cost.measure)


def _tallies(graded: Iterable[Graded]) -> dict[str, Tally]:
    passes, scored = Counter[str](), Counter[str]()
    for one in graded:
        if one.verdict.verdict != "refused":
            scored[one.trial.probe] += 1
            passes[one.trial.probe] += passed(one)
    return {probe: Tally(passes[probe], scored[probe]) for probe in scored}
