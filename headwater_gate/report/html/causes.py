"""The likely causes of the trials that did not pass, in plain words."""

from collections import Counter

from headwater_gate.models.config import BUILT_IN_AGENTS
from headwater_gate.models.transcript import Layer
from headwater_gate.models.trial import Plan
from headwater_gate.report.results import Results
from headwater_gate.report.tables import Table, arms_of, table

_NAMES: dict[Layer, str] = {
    "model": "the model",
    "corpus": "this arm's instructions",
    "probe": "the probe itself",
    "environment": "the environment",
    "adapter": "our reading of the log",
    "unknown": "unknown",
}


def cause_name(layer: Layer, plan: Plan, arm: str) -> str:
    if layer == "corpus" and not plan.arms[arm].files:
        return "the lack of instruction files"
    return _NAMES[layer]


def cause_table(results: Results) -> Table:
    plan = results.run.plan
    counts = Counter[tuple[str, str]]()
    for key, cause in results.attributions.items():
        if key.agent not in BUILT_IN_AGENTS and cause.layer != "unknown":
            counts[cause_name(cause.layer, plan, key.arm), key.arm] += 1
    arms, rows = arms_of(plan), []
    for name in sorted({name for name, _ in counts}):
        rows.append([name, *(str(counts[name, arm]) for arm in arms)])
    caption = "Trials with no clear cause are left out. Open a trial to see the evidence."
    return table("Likely causes of trials that did not pass", ["cause", *arms], rows, caption)
