"""`headwater-gate grade`."""

import gc
from pathlib import Path
from typing import Any, get_args

import click

from headwater_gate.agents.log import read_log
from headwater_gate.base.console import json_option, say, say_json
from headwater_gate.base.git import Repo
from headwater_gate.base.text import one_line
from headwater_gate.cli.rules_option import load_and_check_rules, load_results, rules_option
from headwater_gate.models.config import CliKind
from headwater_gate.models.rules import checked_rules, judged_rules
from headwater_gate.models.transcript import Transcript
from headwater_gate.obedience.grader import grade_log_by_rules
from headwater_gate.probe_files.load import load_probe, load_rules
from headwater_gate.report.results import results_of_log
from headwater_gate.report.text import findings, verdict_lines


@click.command()
@click.argument("folders", metavar="[DIR]...", nargs=-1, type=Path)
@click.option("--probe", metavar="ID", help="The probe to grade the log against.")
@click.option("--agent", type=click.Choice(get_args(CliKind)), help="The CLI that wrote the log.")
@click.option(
    "--log",
    metavar="FILE",
    type=Path,
    help="A conversation that the CLI saved, or its standard output.",
)
@click.option(
    "--workspace", metavar="PATH", help="The folder that the agent ran in, if the log omits it."
)
@rules_option
@json_option
def command(
    folders: tuple[Path, ...],
    probe: str | None,
    agent: CliKind | None,
    log: Path | None,
    workspace: str | None,
    rules: Path | None,
    as_json: bool,
) -> None:
    """Print the verdict of each trial in a stored run, and the run's decision.

    DIR is the folder that `run --out` wrote. For a run in shards, give every shard's folder.
    To grade one log that was recorded elsewhere, give --probe, --agent and --log instead.
    """
    if folders and not (probe or agent or log or workspace):
        gc.disable()  # All trials stay alive, and scanning them over and over doubles the time.
        results = load_results(folders, rules)
        _finish(results.as_json(), results.exit_code, as_json, findings(results))
    elif probe and agent and log and not folders:
        _grade_log(probe, agent, read_log(agent, log, workspace), rules, as_json)
    else:
        raise click.UsageError("give either run folders, or all of --probe, --agent and --log")


def _grade_log(
    probe: str, agent: CliKind, transcript: Transcript, rules_file: Path | None, as_json: bool
) -> None:
    # Imported late, since grading a stored run has no use for them.
    from headwater_gate.plan.rules import text_reader
    from headwater_gate.workspace.instruction_files import working_source

    repo = Repo.find()
    found = load_probe(repo.root, probe)
    rules = load_and_check_rules(rules_file) if rules_file else load_rules(repo.root)
    read = text_reader(working_source(repo))
    obedience = grade_log_by_rules(transcript, checked_rules(rules), read)
    lines = [one_line(f"{name}  {one.result}  {one.evidence}") for name, one in obedience.items()]
    not_checked = list(judged_rules(rules))
    lines += [f"{name}  not checked  only a run asks the judge" for name in not_checked]
    result, exit_code = results_of_log(found, agent, transcript, obedience)
    _finish(result | {"not_checked": not_checked}, exit_code, as_json, "\n".join(lines))


def _finish(result: dict[str, Any], exit_code: int, as_json: bool, closing: str = "") -> None:
    if as_json:
        say_json(result)
    else:
        say("\n\n".join(filter(None, [verdict_lines(result["trials"]), closing])))
    raise SystemExit(exit_code)
