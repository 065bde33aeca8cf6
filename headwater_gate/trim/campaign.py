"""Take the findings from a stored campaign, if it measured the same thing."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from headwater_gate.base.errors import BadInput
from headwater_gate.models.config import ABSENT, PRESENT
from headwater_gate.models.trial import Plan
from headwater_gate.report.results import build_results
from headwater_gate.store.runs import load_run
from headwater_gate.trim.findings import Findings, campaign_findings


def load_findings(folders: Sequence[Path], plan: Plan) -> Findings:
    """`folders` hold one campaign, or its shards. `plan` is that of the trim."""
    results = build_results(load_run(folders))
    old = results.run.plan
    comparisons = [
        one for one in results.comparisons if one.control == ABSENT and one.agent in plan.agents
    ]

    def unusable(cause: str) -> BadInput:
        fix = "leave out `--campaign`, so that `trim` measures the rules itself"
        return BadInput(cause, fix, code="campaign-differs", file=folders[0])

    for agent, settings in plan.agents.items():
        if agent not in {one.agent for one in comparisons}:
            raise unusable(f"this run did not compare present with absent for the agent `{agent}`")
        if old.agents[agent] != settings:
            raise unusable(f"the settings of the agent `{agent}` have changed since this run")
    if old.arms[PRESENT].files != plan.arms[PRESENT].files:
        raise unusable("the instruction files have changed since this run")
    if any(one.decision == "no_verdict" for one in comparisons) or results.run.missing_shards:
        raise unusable("this run ended without a decision")
    for name, rule in plan.rules.items():
        then = old.rules.get(name)
        if not then or (then.when, then.must, then.never) != (rule.when, rule.must, rule.never):
            raise unusable(f"the rule `{name}` is new or has changed since this run")

    findings = campaign_findings(old, comparisons, results.graded)
    unaffected = [name for name in findings.unaffected_probes if name in plan.probes]
    same = [name for name in unaffected if old.probes[name].version == plan.probes[name].version]
    return replace(findings, unaffected_probes=tuple(same))
