"""`headwater-gate audit`."""

import os

import click

from headwater_gate.audit.checkout import Checkout
from headwater_gate.audit.checks import Audit
from headwater_gate.audit.staged import StagedCheckout
from headwater_gate.base.console import json_option, say, say_json
from headwater_gate.base.errors import CheckFailed
from headwater_gate.base.git import Repo
from headwater_gate.base.text import pluralize
from headwater_gate.guard.changes import in_commit


@click.command()
@click.option("--staged", is_flag=True, help="Check the staged files. The default in a hook.")
@json_option
def command(staged: bool, as_json: bool) -> None:
    """Find faults in the instruction files without running an agent.

    Reports broken links, paths and commands, and files that an agent CLI cuts short or never
    loads. Works with or without probes/gate.yml. Exits with 1 if there is a finding.
    """
    repo = Repo.find()
    is_hook = in_commit() or "PRE_COMMIT" in os.environ
    checkout = StagedCheckout(repo) if staged or is_hook else Checkout(repo)
    audit = Audit(checkout, checkout.gate())
    findings, notes = audit.findings(), audit.notes()
    if as_json:
        loads = [load.as_json() for load in audit.loads]
        rows = [finding.as_json() for finding in findings]
        note_rows = [note.as_json() for note in notes]
        say_json({"findings": rows, "notes": note_rows, "corpus": audit.files, "loaded": loads})
    else:
        for line in (*findings, *(f"note: {note}" for note in notes), *audit.loads):
            say(line)
        files = pluralize(len(audit.files), "instruction file")
        say(f"{pluralize(len(findings), 'finding')} in {files}.")
    if findings:
        raise SystemExit(CheckFailed.exit_code)
