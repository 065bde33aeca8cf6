import click

from headwater_gate.audit.checkout import gate_on_disk
from headwater_gate.audit.checks import Audit
from headwater_gate.base.errors import Refusal
from headwater_gate.base.git import Repo
from headwater_gate.base.text import counted
from headwater_gate.cli.output import json_option, say, say_json
from headwater_gate.shelf.load import load_gate


@click.command()
@json_option
def command(as_json: bool) -> None:
    """Find faults in the corpus without running an agent.

    Works with or without probes/gate.yml. Exits with 1 if there is a finding.
    """
    repo = Repo.find()
    audit = Audit(repo, load_gate(repo.root) if gate_on_disk(repo) else None)
    findings = audit.findings()
    if as_json:
        loads = [load.as_json() for load in audit.loads]
        rows = [finding._asdict() for finding in findings]
        say_json({"findings": rows, "corpus": audit.files, "loaded": loads})
    else:
        for line in (*findings, *audit.loads):
            say(line)
        say(f"{counted(len(findings), 'finding')} in {counted(len(audit.files), 'corpus file')}.")
    if findings:
        raise SystemExit(Refusal.exit_code)
