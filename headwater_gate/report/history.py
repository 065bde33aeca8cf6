"""Read the ledger as a trend: what moved, whether that is more than noise, and what had changed."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from statistics import fmean
from typing import Literal, NamedTuple

from headwater_gate.base.git import Repo
from headwater_gate.compare.fisher import fisher_tails
from headwater_gate.compare.pairs import ALPHA
from headwater_gate.models.config import ABSENT, PRESENT
from headwater_gate.probe_files.load import ProbeSet
from headwater_gate.store.ledger import AgentResult, RunSummary, Tally, settings_digest
from headwater_gate.store.summaries import instructions_digest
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


def trend(repo: Repo, shelf: ProbeSet, campaigns: Sequence[RunSummary]) -> list[Row]:
    corpus = instructions_digest(
        read_arm_files(repo, shelf.gate, [PRESENT], None)[PRESENT].planned()
    )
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
    p_value = min(1.0, 2 * min(fisher_tails(tables.values())))
    reading: TrendReading = "moved" if p_value <= ALPHA else "noise"
    if "model" not in changed:
        return row(reading, shift, p_value)
    # Where the corpus changed too, only the arm without it isolates the model.
    tables = _tables(now, earlier, ABSENT) if "corpus" in changed else tables
    broken = [
        name for name, table in tables.items() if fisher_tails([table])[0] * len(tables) <= ALPHA
    ]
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
