"""Probes that ask about the code at HEAD, and need no test run."""

from contextlib import nullcontext
from dataclasses import replace
from importlib import import_module

from headwater_gate.base.git import Repo
from headwater_gate.mine.mining import own_shelf
from headwater_gate.mine.outcome import Outcome
from headwater_gate.shelf.edit import write_probe
from headwater_gate.shelf.load import load_shelf

# Each is the function FORM_probes in its own module, imported only when asked for.
FORMS = ("located", "opened")


def mine_questions(repo: Repo, form: str, limit: int, dry_run: bool) -> list[Outcome]:
    find = getattr(import_module(f"{__package__}.{form}"), f"{form}_probes")
    outcomes = []
    with nullcontext() if dry_run else own_shelf(repo.root):
        shelf = load_shelf(repo.root)
        # Some file systems take two ids that differ only in letter case for one folder.
        known = {name.lower(): probe for name, probe in shelf.probes.items()}
        for probe, fixtures in find(repo, shelf.gate, "HEAD", limit):
            new = probe.id.lower() not in known
            outcome = Outcome(None).shelved(known.setdefault(probe.id.lower(), probe))
            if new and dry_run:
                outcome = replace(outcome, status="candidate")
            elif new:
                write_probe(repo.root, probe, fixtures)
                outcome = replace(outcome, new=True)
            outcomes.append(outcome)
    return outcomes
