"""The command that a report ends with: it finishes the run, or repeats it."""

import shlex
from typing import NamedTuple

from headwater_gate.models.trial import Plan, Run
from headwater_gate.report.results import Results


class Command(NamedTuple):
    purpose: str
    lines: list[str]


def next_command(results: Results) -> Command:
    run = results.run
    if not (results.summary.can_resume and run.parts):
        return repeat_command(run)
    purpose = "To finish this run without paying again for the trials that are done:"
    folders = {part.folder for part in run.parts}
    if len(folders) == 1 and not run.missing_shards:
        return Command(purpose, [_run_command(run.plan, folders.pop())])
    lines = []
    for part in run.parts:
        shard = "{}/{}".format(*part.shard) if part.shard else None
        lines.append(_run_command(run.plan, part.folder, shard))
    for shard in run.missing_shards:
        lines.append(_run_command(run.plan, f"../gate-run-{shard.replace('/', '-of-')}", shard))
    return Command(purpose, lines)


def repeat_command(run: Run) -> Command:
    line = _run_command(run.plan, _unused_folder(run))
    return Command("To repeat this run from the start, which costs as much again:", [line])


def _unused_folder(run: Run) -> str:
    is_taken = any(part.folder.endswith("gate-run") for part in run.parts)
    return "../gate-run-again" if is_taken else "../gate-run"


def _run_command(plan: Plan, folder: str, shard: str | None = None) -> str:
    words = ["headwater-gate", "run", "--tier", plan.tier]
    if plan.base:
        words += ["--base", plan.base]
    if shard:
        words += ["--shard", shard]
    return shlex.join([*words, "--out", folder])
