"""The commands that a report offers: to finish the run, repeat it, or look into it."""

import shlex
from typing import NamedTuple

from headwater_gate.models.config import BASELINE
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


def culprit_commands(results: Results, folder: str | None = None) -> list[Command]:
    """Offer the search for the section at fault, if a change hurts and its run is in one folder."""
    leading, folders = results.leading, {part.folder for part in results.run.parts}
    if not (leading and leading.harms and leading.control == BASELINE and len(folders) == 1):
        return []
    purpose = (
        "To find which changed section is at fault, run this in a checkout of the change."
        " It pays for more trials:"
    )
    return [Command(purpose, [shlex.join(["headwater-gate", "culprit", folder or folders.pop()])])]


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
