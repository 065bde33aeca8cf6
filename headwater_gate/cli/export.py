"""`headwater-gate export`."""

from pathlib import Path

import click

from headwater_gate.base.console import say
from headwater_gate.base.git import Repo
from headwater_gate.base.text import pluralize
from headwater_gate.export.harbor import write_harbor
from headwater_gate.export.selection import select_probes
from headwater_gate.export.swe_bench import write_swe_bench
from headwater_gate.probe_files.load import load_shelf

WRITERS = {"swe-bench": write_swe_bench, "harbor": write_harbor}


@click.command()
@click.option(
    "--format", "kind", type=click.Choice(list(WRITERS)), required=True, help="The format to write."
)
@click.option(
    "--output",
    type=click.Path(path_type=Path),
    required=True,
    help="Where to write: a JSONL file for swe-bench, or a folder for harbor.",
)
@click.argument("ids", nargs=-1, metavar="[ID]...")
def command(kind: str, output: Path, ids: tuple[str, ...]) -> None:
    """Write probes as SWE-bench JSONL or Harbor tasks.

    Without an ID, it exports every `patched` probe that is not quarantined.
    """
    repo = Repo.find()
    probe_set = load_shelf(repo.root)
    probes = select_probes(repo, probe_set, ids)
    WRITERS[kind](repo, probe_set.gate, probes, output)
    say(f"Exported {len(probes):,} of {pluralize(len(probe_set.probes), 'probe')} to {output}")
