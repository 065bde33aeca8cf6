"""Read the ledger as a trend: what moved, whether that is more than noise, and what had changed."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from math import comb, fsum
from pathlib import Path
from statistics import fmean
from time import time
from typing import Literal, NamedTuple

from headwater_gate.base.errors import BadInput
from headwater_gate.base.git import Repo
from headwater_gate.compare.pairs import ALPHA, by_key, comparison_specs, passed, trials_in
from headwater_gate.models.config import ABSENT, PRESENT
from headwater_gate.models.record import digest
from headwater_gate.models.trial import Graded, PlannedArm, Run
from headwater_gate.probe_files.load import ProbeSet
from headwater_gate.report.results import Results
from headwater_gate.store.ledger import AgentResult, RunSummary, Tally, settings_digest
from headwater_gate.workspace.arms import read_arm_files

TrendReading = Literal["first", "no_verdict", "not_comparable", "noise", "moved"]


class Point(NamedTuple):
    campaign: RunSummary
    result: AgentResult


@dataclass(frozen=True)
class Row:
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
    """In the pass rate of `present`, over the probes whose meaning stayed."""
    p_value: float | None = None
    broken: Sequence[str] = ()
    """By a new model, beyond chance."""
    suspect: Sequence[str] = ()
    """From always passing to always failing with a new model, in too few trials to be sure."""


def summarise(results: Results) -> RunSummary:
    run, plan = results.run, results.run.plan
    return RunSummary(
        id=digest([run.plan_digest, [(trial.key, trial.usage.seconds) for trial in run.trials]]),
        finished=_finished(run),
        tier=plan.tier,
        corpus=_corpus_digest(plan.arms.get(PRESENT)),
        shelf_version=plan.shelf_version,
        probe_versions={name: probe.version for name, probe in plan.probes.items()},
        charged_usd=run.charged_usd,
        agents={agent: _result(results, agent) for agent in plan.agents},
    )


def _finished(run: Run) -> datetime:
    if stated := [trial.finished for trial in run.trials if trial.finished]:
        return max(map(datetime.fromisoformat, stated))
    # Trials of format 1 state no time, so their folders are all there is to go by.
    written = max((Path(place).stat().st_mtime for place in run.folders.values()), default=time())
    return datetime.fromtimestamp(written, UTC)


def for_the_ledger(results: Results) -> RunSummary:
    if missing := results.run.missing_shards:
        raise BadInput(f"shard {', '.join(missing)} is missing", "give every shard of the run")
    if not any(comparison.control == ABSENT for comparison in results.comparisons):
        raise BadInput("this run does not compare `present` with `absent`", "give a campaign's run")
    return summarise(results)


def _result(results: Results, agent: str) -> AgentResult:
    settings = results.run.plan.agents[agent]
    trials = [graded.trial for graded in results.graded if graded.trial.agent == agent]
    counted = _counted(results, agent)
    asked = [settings.model] if settings and settings.model else []
    costs = [one.trial.usage.usd for one in counted if one.trial.usage.usd is not None]
    decisions = (c.decision for c in results.comparisons if (c.agent, c.control) == (agent, ABSENT))
    return AgentResult(
        settings=settings_digest(settings),
        models=tuple(sorted({trial.model for trial in trials if trial.model}) or asked),
        cli_versions=tuple(sorted({trial.cli_version for trial in trials if trial.cli_version})),
        decision=next(decisions, "no_verdict"),
        usd_per_trial=round(fmean(costs), 6) if costs else None,
        present=_tallies(counted, PRESENT),
        absent=_tallies(counted, ABSENT),
    )


def _counted(results: Results, agent: str) -> list[Graded]:
    """The trials behind the report's rates, against `absent` if the run has that arm."""
    own = [comparison for comparison in results.comparisons if comparison.agent == agent]
    if not own:
        return [one for one in results.graded if one.trial.agent == agent]
    comparison = min(own, key=lambda each: each.control != ABSENT)
    [spec] = (
        each
        for each in comparison_specs(results.run.plan)
        if (each.agent, each.control) == (agent, comparison.control)
    )
    return trials_in(spec.counted(by_key(results.graded), comparison.rounds))


def _tallies(graded: Sequence[Graded], arm: str) -> dict[str, Tally]:
    scored = [one for one in graded if one.trial.arm == arm and one.verdict.verdict != "refused"]
    passes = Counter(one.trial.probe for one in scored if passed(one))
    return {p: Tally(passes[p], n) for p, n in Counter(one.trial.probe for one in scored).items()}


def _corpus_digest(arm: PlannedArm | None) -> str:
    return digest(arm and arm.files)


def trend(repo: Repo, shelf: ProbeSet, campaigns: Sequence[RunSummary]) -> list[Row]:
    corpus = _corpus_digest(read_arm_files(repo, shelf.gate, [PRESENT], None)[PRESENT].planned())
    earlier: defaultdict[str, list[Point]] = defaultdict(list)
    rows = []
    for campaign in campaigns:
        for agent, result in campaign.agents.items():
            point = Point(campaign, result)
            rows.append(
                _row(agent, point, earlier[agent], list(_stale(agent, point, shelf, corpus)))
            )
            if result.decision != "no_verdict":
                earlier[agent].append(point)
    return rows


def _stale(agent: str, point: Point, shelf: ProbeSet, corpus: str) -> Iterator[str]:
    if point.campaign.corpus != corpus:
        yield "corpus"
    if point.result.settings != settings_digest(shelf.gate.agents.get(agent)):
        yield "settings"
    if point.campaign.shelf_version != shelf.gate.version:
        yield "shelf"
    today = {name: probe.version for name, probe in shelf.probes.items() if not probe.quarantined}
    if not point.campaign.probe_versions.items() <= today.items():
        yield "probes"


def _changed(before: Point, after: Point) -> list[str]:
    def inputs(point: Point) -> dict[str, object]:
        return {
            "model": point.result.models,
            "cli": point.result.cli_versions,
            "settings": point.result.settings,
            "corpus": point.campaign.corpus,
            "shelf": point.campaign.shelf_version,
            "probes": point.campaign.probe_versions,
        }

    return [name for name, value in inputs(after).items() if value != inputs(before)[name]]


def _row(agent: str, now: Point, earlier: Sequence[Point], stale: list[str]) -> Row:
    campaign, result = now
    changed = _changed(earlier[-1], now) if earlier else []
    row = partial(
        Row,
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
    )
    if result.decision == "no_verdict":
        return row("no_verdict")
    if not earlier:
        return row("first")
    if not (tables := _tables(now, earlier, PRESENT)):
        return row("not_comparable")
    shift = fmean(new.passed / new.graded - old.passed / old.graded for old, new in tables.values())
    p_value = min(1.0, 2 * min(tails(tables.values())))
    reading: TrendReading = "moved" if p_value <= ALPHA else "noise"
    if "model" not in changed:
        return row(reading, shift, p_value)
    # Where the corpus changed too, only the arm without it isolates the model.
    tables = _tables(now, earlier, ABSENT) if "corpus" in changed else tables
    broken = [name for name, table in tables.items() if tails([table])[0] * len(tables) <= ALPHA]
    flipped = (name for name, (old, new) in tables.items() if old[0] == old[1] and not new.passed)
    return row(reading, shift, p_value, broken, [name for name in flipped if name not in broken])


def _tables(now: Point, earlier: Sequence[Point], arm: str) -> dict[str, tuple[Tally, Tally]]:
    """Before and after, by probe. Before pools the campaigns that had the last one's inputs."""
    alike = [point for point in earlier if set(_changed(point, earlier[-1])) <= {"probes"}]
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


def tails(tables: Collection[tuple[Tally, Tally]]) -> tuple[float, float]:
    """The chances of so few and of so many later passes: Fisher's exact test, probe by probe."""
    chances = {0: 1.0}
    for old, new in tables:
        passes = old.passed + new.passed
        ways = comb(old.graded + new.graded, passes)
        summed: defaultdict[int, float] = defaultdict(float)
        for later in range(min(passes, new.graded) + 1):
            share = comb(new.graded, later) * comb(old.graded, passes - later) / ways
            for total, chance in chances.items():
                summed[total + later] += chance * share
        chances = summed
    seen = sum(new.passed for _, new in tables)
    return (
        fsum(chance for total, chance in chances.items() if total <= seen),
        fsum(chance for total, chance in chances.items() if total >= seen),
    )


def describe(row: Row) -> Iterator[str]:
    def rate(tally: Tally) -> str:
        share = f"{tally.passed / tally.graded:.0%}" if tally.graded else "-"
        return f"{share} ({tally.passed}/{tally.graded})"

    model = f" ({', '.join(row.models)})" if row.models else ""
    stale = f"  [stale: {', '.join(row.stale)}]" if row.stale else ""
    yield (
        f"{row.finished[:10]}  {row.agent}{model}  {row.decision}: present {rate(row.present)}, "
        f"absent {rate(row.absent)}, ${row.charged_usd:.2f}{stale}"
    )
    changed = f"changed: {', '.join(row.changed)}" if row.changed else "no recorded input changed"
    if row.shift is not None:
        size = "more than noise" if row.reading == "moved" else "within noise"
        yield f"  {row.shift * 100:+.0f} points on the same probes, {size}; {changed}"
    elif row.reading == "not_comparable":
        yield f"  no probe is as it was, so nothing can be compared; {changed}"
    if row.broken:
        yield f"  broken by the new model: {', '.join(row.broken)}"
    if row.suspect:
        yield f"  perhaps broken by the new model (too few trials): {', '.join(row.suspect)}"
