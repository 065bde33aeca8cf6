"""Write the `located` or `opened` probes that probes/ does not have yet."""

from contextlib import nullcontext
from dataclasses import replace

from headwater_gate.base.git import Repo
from headwater_gate.base.progress import SILENT, ProgressDisplay
from headwater_gate.mine.mining import lock_probes_dir
from headwater_gate.mine.repinning import gone_reasons, repin, trees_of
from headwater_gate.mine.result import MiningResult
from headwater_gate.models.probe import Mined, Probe
from headwater_gate.probe_files.load import load_shelf
from headwater_gate.probe_files.write import write_probe

FORMS = ("located", "opened")


def mine_questions(
    repo: Repo, form: str, limit: int, dry_run: bool, progress: ProgressDisplay = SILENT
) -> list[MiningResult]:
    # Their parsers are slow to load, and `mine` without --form needs neither.
    from headwater_gate.mine.questions.located import located_probes
    from headwater_gate.mine.questions.opened import opened_probes

    find = located_probes if form == "located" else opened_probes
    results = []
    with nullcontext() if dry_run else lock_probes_dir(repo.root):
        probe_set = load_shelf(repo.root)
        probes = repin(repo, probe_set.probes, dry_run=dry_run, note=progress.note)
        gone = gone_reasons(repo, probes.values())
        # Some file systems take two ids that differ only in letter case for one folder.
        known = {name.lower(): probe for name, probe in probes.items()}
        for probe, fixtures in find(repo, probe_set.gate, "HEAD", limit):
            new = probe.id.lower() not in known
            result = MiningResult(None).with_probe(known.setdefault(probe.id.lower(), probe))
            if new and dry_run:
                result = replace(result, status="candidate")
            elif new:
                write_probe(repo.root, _with_trees(repo, probe), fixtures)
                result = replace(result, new=True)
            elif result.name in gone:
                result = result.skipped(*gone[result.name])
            results.append(result)
    return results


def _with_trees(repo: Repo, probe: Probe) -> Probe:
    """Record the probe's tree, by which it is found again if history is rewritten."""
    mined = (probe.mined or Mined()).model_copy(update={"trees": trees_of(repo, probe)})
    return probe.model_copy(update={"mined": mined})
