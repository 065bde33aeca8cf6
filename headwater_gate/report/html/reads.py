"""The files that an agent read in each arm."""

from collections import Counter, defaultdict
from typing import NamedTuple

from headwater_gate.agents.registry import AGENTS
from headwater_gate.models.trial import Plan
from headwater_gate.report.diagnosis import files_read
from headwater_gate.report.results import Results
from headwater_gate.report.tables import arms_of

MOST_OTHER_FILES = 30


class FileReads(NamedTuple):
    path: str
    remark: str
    by_arm: dict[str, int]
    """How many of each arm's trials read the file."""


class Reads(NamedTuple):
    agent: str
    trials: dict[str, int]
    """How many of each arm's trials have calls on record."""
    files: list[FileReads]
    files_left_out: int


def reads_by_agent(results: Results) -> list[Reads]:
    plan = results.run.plan
    found = (_reads(results, agent) for agent, settings in plan.agents.items() if settings)
    return [reads for reads in found if reads.trials and reads.files]


def _reads(results: Results, agent: str) -> Reads:
    """List the instruction files, then the other files on which the arms differ most."""
    plan = results.run.plan
    logged = Counter[str]()
    read: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for trial, verdict, _ in results.graded:
        has_calls = trial.transcript.calls is not None and verdict.verdict != "refused"
        if trial.agent == agent and has_calls and trial.repetition <= plan.repetitions:
            logged[trial.arm] += 1
            for path in files_read(trial):
                read[path][trial.arm] += 1
    trials = {arm: logged[arm] for arm in arms_of(plan, agent) if logged[arm]}

    def order(path: str) -> tuple[float, float, str]:
        shares = [read[path][arm] / count for arm, count in trials.items()]
        return min(shares) - max(shares), -max(shares), path

    instruction_files = set[str]().union(*(plan.arms[arm].files for arm in trials))
    others = sorted(read.keys() - instruction_files, key=order)
    remarks = _remarks_on_loading(plan, agent)
    files = []
    for path in [*sorted(instruction_files), *others[:MOST_OTHER_FILES]]:
        remark = ""
        if path in instruction_files:
            usual = "instruction file" if read[path] else "instruction file, never read"
            remark = remarks.get(path, usual)
        files.append(FileReads(path, remark, {arm: read[path][arm] for arm in trials}))
    return Reads(agent, trials, files, len(others[MOST_OTHER_FILES:]))


def _remarks_on_loading(plan: Plan, agent: str) -> dict[str, str]:
    """Say of each file whether the CLI surely or only perhaps loads it by itself.

    Another CLI's instruction file may be loaded too, since the agent's own can import it.
    """
    settings = plan.agents[agent]
    surely, perhaps = set[str](), set[str]()
    for kind, cli in AGENTS.items():
        for arm in plan.arms.values():
            loaded = cli.auto_loaded_files(arm.files)
            perhaps.update(loaded.always + loaded.on_demand)
            if settings and kind == settings.log_kind:
                surely.update(loaded.always + loaded.settings)
    remarks = dict.fromkeys(perhaps, "instruction file, which the CLI may load without a call")
    return remarks | dict.fromkeys(surely, "instruction file, which the CLI loads without a call")
