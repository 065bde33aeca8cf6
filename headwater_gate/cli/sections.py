"""`headwater-gate sections`."""

from pathlib import Path

import click

from headwater_gate.base.console import json_option, say, say_json
from headwater_gate.base.git import Repo
from headwater_gate.sections.overview import build_overview


@click.command()
@click.argument("folders", metavar="[DIR]...", nargs=-1, type=Path)
@json_option
def command(folders: tuple[Path, ...], as_json: bool) -> None:
    """List the sections of the instruction files, with the size, cost and rules of each.

    It is free, and works without probes/gate.yml. DIR is a folder that `run --out` wrote. With
    one or more, each rule gets the finding of those runs.
    """
    overview = build_overview(Repo.find(), folders)
    if as_json:
        say_json(overview.as_json())
    else:
        say("\n".join(overview.lines()))
