"""Put the questions that the shelf lacks on it."""

from contextlib import nullcontext
from dataclasses import replace

from headwater_gate.base.git import Repo
from headwater_gate.mine.mining import lock_probes_dir
from headwater_gate.mine.result import MiningResult
from headwater_gate.probe_files.load import load_shelf
from headwater_gate.probe_files.write import write_probe

FORMS = ("located", "opened")


def mine_questions(repo: Repo, form: str, limit: int, dry_run: bool) -> list[MiningResult]:
    # Their parsers are slow to load, and `mine` without --form needs neither.
    from headwater_gate.mine.questions.located import located_probes
    from headwater_gate.mine.questions.opened import opened_probes

    find = located_probes if form == "located" else opened_probes
    outcomes = []
    with nullcontext() if dry_run else lock_probes_dir(repo.root):
        probe_set = load_shelf(repo.root)
        # Some file systems take two ids that differ only in letter case for one folder.
        known = {name.lower(): probe for name, probe in probe_set.probes.items()}
        for probe, fixtures in find(repo, probe_set.gate, "HEAD", limit):
            new = probe.id.lower() not in known
            outcome = MiningResult(None).with_probe(known.setdefault(probe.id.lower(), probe))
            if new and dry_run:
                outcome = replace(outcome, status="candidate")
            elif new:
                write_probe(repo.root, probe, fixtures)
                outcome = replace(outcome, new=True)
            outcomes.append(outcome)
    return outcomes
