"""`headwater-gate report`."""

import gc
from pathlib import Path

import click

from headwater_gate.base.console import note
from headwater_gate.cli.rules_option import load_results, rules_option
from headwater_gate.report.formats import FORMATS, render
from headwater_gate.report.text import first_lines


@click.command()
@click.argument("folders", metavar="DIR...", nargs=-1, required=True, type=Path)
@click.option(
    "--format",
    "kind",
    type=click.Choice(list(FORMATS)),
    default="text",
    show_default=True,
    help="The format of the report.",
)
@click.option(
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write the report to this file instead of standard output.",
)
@rules_option
def command(folders: tuple[Path, ...], kind: str, output: Path | None, rules: Path | None) -> None:
    """Write the report of a stored run.

    DIR is the folder that `run --out` wrote. For a run in shards, give every shard's folder.
    The exit code is the run's: 1 if the instruction files hurt, 3 if there is no verdict, else 0.
    """
    gc.disable()  # All trials stay alive, and scanning them over and over doubles the time.
    results = load_results(folders, rules)
    report = render(results, kind)
    if output:
        output.parent.mkdir(parents=True, exist_ok=True)
        output.write_text(report, encoding="utf-8", newline="\n")
        note(f"{first_lines(results.summary)}\n\nWrote {output}")
    else:
        click.echo(report, nl=False)
    raise SystemExit(results.exit_code)
