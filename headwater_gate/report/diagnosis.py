"""The tables that help explain a result: checks, prompt variants and likely causes."""

from collections import Counter, defaultdict

from headwater_gate.grade.verdicts import abbreviate
from headwater_gate.models.config import BUILT_IN_AGENTS
from headwater_gate.models.trial import Trial
from headwater_gate.report.results import Results
from headwater_gate.report.tables import Table, arms_of, planned, score, table

# `corpus` is also the cause in an arm without instruction files, so its name must fit both.
CAUSE_NAMES = {
    "corpus": "the difference in instructions",
    "model": "the agent",
    "probe": "the probe",
    "environment": "the environment",
    "adapter": "our reading of the log",
    "unknown": "unknown",
}


def checks(results: Results) -> Table:
    arms = arms_of(results.run.plan)
    held: defaultdict[tuple[str, str, str], list[bool]] = defaultdict(list)
    for (_, agent, arm), group in planned(results).items():
        for trial, _, _ in group:
            for name, ok in (trial.transcript.checks or {}).items():
                held[name, agent, arm].append(ok)
    rows = [
        [name, agent, *(_held(held[name, agent, arm]) for arm in arms)]
        for name, agent in sorted({key[:2] for key in held})
    ]
    return table("Required checks that passed", ["check", "agent", *arms], rows)


def consistency(results: Results) -> Table:
    plan, rows = results.run.plan, []
    for (probe, agent, arm), group in sorted(planned(results).items()):
        if plan.probes[probe].category != "consistency":
            continue
        scores, reads = [], []
        for variant in range(len(plan.probes[probe].prompts)):
            own = [one for one in group if one.trial.wording == variant]
            scores.append(score(own))
            if logged := [trial for trial, _, _ in own if trial.transcript.calls is not None]:
                reads.append(set[str]().union(*map(files_read, logged)))
        found = ["", ""]
        if len(reads) > 1:
            shared = set.intersection(*reads)
            found = [
                abbreviate(shared) or "nothing",
                abbreviate(set.union(*reads) - shared) or "nothing",
            ]
        rows.append([probe, agent, arm, ", ".join(scores), *found])
    columns = ["probe", "agent", "arm", "by variant", "read with every variant", "only with some"]
    return table("Consistency across prompt variants", columns, rows)


def causes(results: Results) -> Table:
    arms = arms_of(results.run.plan)
    counts = Counter(
        (cause.layer, key.arm)
        for key, cause in results.attributions.items()
        if key.agent not in BUILT_IN_AGENTS
    )
    layers = sorted({layer for layer, _ in counts} - {"unknown"})
    rows = [[CAUSE_NAMES[layer], *(str(counts[layer, arm]) for arm in arms)] for layer in layers]
    caption = "Trials with no clear cause are left out. Open a trial to see the evidence."
    return table("Likely causes where trials did not pass", ["cause", *arms], rows, caption)


def _held(outcomes: list[bool]) -> str:
    return _share(sum(outcomes), len(outcomes))


def _share(part: int, whole: int) -> str:
    return f"{part}/{whole}" if whole else "-"


def files_read(trial: Trial) -> set[str]:
    return {path for call in trial.transcript.calls or () for path in call.read}
