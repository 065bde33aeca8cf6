"""The report as one HTML page that needs no network."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from headwater_gate.base.text import printable
from headwater_gate.compare.stats import Interval, wilson
from headwater_gate.compare.usage import MEASURES
from headwater_gate.models.transcript import Call
from headwater_gate.models.trial import Graded, Trial
from headwater_gate.report import diagnosis, messages, tables
from headwater_gate.report.commands import next_command
from headwater_gate.report.results import Results
from headwater_gate.store.runs import trial_diff

# Characters of diff, shared among the trials, so that a large run's page still opens at once.
ALL_DIFFS, LONGEST_DIFF = 10_000_000, 100_000


class Spot(NamedTuple):
    """One agent and arm in the plot of cost against pass rate."""

    label: str
    cost: float
    rate: float
    interval: Interval


def page(results: Results) -> str:
    templates = Environment(
        loader=PackageLoader("headwater_gate.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: value if isinstance(value, Markup) else printable(str(value)),
    )
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    measure, spots = _cost_against_rate(results)
    return templates.get_template("report.html").render(
        results=results,
        plan=results.run.plan,
        diagnosis=diagnosis,
        tables=tables,
        messages=messages,
        command=next_command(results),
        measure=measure,
        spots=spots,
        index=[[*trial.key, v.verdict, printable(v.reason)] for trial, v, _ in results.graded],
        details=_details(results),
    )


def _cost_against_rate(results: Results) -> tuple[str, list[Spot]]:
    """Place each arm on the plot, in dollars if every arm's are known, or else another measure."""
    arms: defaultdict[str, list[Graded]] = defaultdict(list)
    for (_, agent, arm), group in tables.planned(results).items():
        for one in group:
            if one.verdict.verdict != "refused" and results.run.plan.agents[agent]:
                arms[f"{agent}, {arm}"].append(one)
    for measure, read in MEASURES.items():
        spots = []
        for label, group in sorted(arms.items()):
            known = [value for one in group if (value := read(one.trial.usage)[0]) is not None]
            passes = sum(one.verdict.verdict == "pass" for one in group)
            if known:
                rate = passes / len(group)
                spots.append(Spot(label, fmean(known), rate, wilson(passes, len(group))))
        if len(spots) == len(arms) and any(spot.cost for spot in spots):
            return measure, spots
    return "", []


def _details(results: Results) -> dict[str, Any]:
    """What the page parses only when a trial is opened. Each text is stored once, by number."""
    texts: dict[str, int] = {}

    def number(text: str) -> int:
        return texts.setdefault(text, len(texts))

    room = min(LONGEST_DIFF, ALL_DIFFS // max(1, len(results.graded)))
    trials = []
    for one in results.graded:
        trial, calls = one.trial, one.trial.transcript.calls
        trials.append(
            {
                "facts": [[number(k), number(v)] for k, v in _facts(results, one).items() if v],
                "calls": calls and [[call.line, number(_describe(call))] for call in calls],
                "prompt": number(results.run.plan.probes[trial.probe].prompts[trial.wording]),
                "diff": number(_diff(results, trial, room)),
            }
        )
    return {"trials": trials, "texts": [printable(text.replace("\r\n", "\n")) for text in texts]}


def _facts(results: Results, graded: Graded) -> dict[str, str | None]:
    trial, verdict, _ = graded
    cause = results.attributions.get(trial.key)
    checks = trial.transcript.checks or {}
    return {
        "Evidence": ", ".join(f"{key}: {value}" for key, value in (verdict.witness or {}).items()),
        "Likely cause": cause and f"{cause.layer}, {cause.confidence} confidence: {cause.evidence}",
        "Required checks": ", ".join(
            f"{n} {'passed' if ok else 'failed'}" for n, ok in checks.items()
        ),
        "Used": ", ".join(_used(trial)),
        "Stopped at its limit on": trial.cap,
        "Restored before the tests ran": ", ".join(trial.restored),
        "Blocked hosts": ", ".join(trial.refused_hosts),
        "Model": trial.model,
    }


def _used(trial: Trial) -> Iterator[str]:
    for measure, read in MEASURES.items():
        (label, show), (value, source) = tables.LABELS[measure], read(trial.usage)
        if value is not None:
            yield f"{label} {show(value)} ({source})"


def _describe(call: Call) -> str:
    did = {
        "read": call.read,
        "could not read": call.read_failed,
        "edited": call.edited,
        "may have read": call.opaque,
    }
    status = "" if call.status == "ok" else f" ({call.status})"
    effects = "; ".join(f"{verb} {', '.join(paths)}" for verb, paths in did.items() if paths)
    return f"{call.tool}{status}: {effects}" if effects else f"{call.tool}{status}"


def _diff(results: Results, trial: Trial, room: int) -> str:
    folder = results.run.folders.get(trial.key)
    diff = trial_diff(Path(folder)) if folder else ""
    return diff if len(diff) <= room else f"{diff[:room]}\n... The run's folder has the whole diff."
