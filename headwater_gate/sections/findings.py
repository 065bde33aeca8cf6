"""What stored runs found about today's rules."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from headwater_gate.compare.obedience import RuleFindingName
from headwater_gate.models.rules import Rule
from headwater_gate.models.trial import Run
from headwater_gate.report.results import build_results
from headwater_gate.store.runs import load_run, stored_digest


class RunFinding(NamedTuple):
    rule: str
    finding: RuleFindingName
    agent: str
    control: str
    """The arm that `present` was compared with."""


def load_runs(folders: Sequence[Path]) -> list[Run]:
    """Load each run. Folders that hold the shards of one run are read together."""
    runs: list[Run] = []
    shards: defaultdict[str, list[Path]] = defaultdict(list)
    for folder in folders:
        run = load_run([folder])
        if run.missing_shards:
            shards[stored_digest(folder)].append(folder)
        else:
            runs.append(run)
    return runs + [load_run(group) for group in shards.values()]


def findings_by_rule(runs: Sequence[Run], rules: Mapping[str, Rule]) -> dict[str, list[RunFinding]]:
    """Collect the findings. One about another version of a rule says nothing about today's."""
    found: dict[str, list[RunFinding]] = {name: [] for name in rules}
    for run in runs:
        for comparison in build_results(run).measured:
            for one in comparison.obedience:
                if (
                    one.rule in rules
                    and rules[one.rule].version == run.plan.rules[one.rule].version
                ):
                    found[one.rule].append(
                        RunFinding(one.rule, one.finding, comparison.agent, comparison.control)
                    )
    return found
