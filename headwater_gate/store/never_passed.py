"""Find the probes that agents have tried in earlier runs, and never passed in any arm."""

from collections import Counter
from collections.abc import Mapping

from headwater_gate.base.git import Repo
from headwater_gate.models.probe import Probe
from headwater_gate.store.ledger import settings_digest
from headwater_gate.store.summaries import recall

_FEWEST_TRIALS = 2


def never_passed(repo: Repo, probes: Mapping[str, Probe]) -> dict[str, int]:
    """Map each such probe to its number of scored trials. Only its current version counts."""
    passed, tried = Counter[str](), Counter[str]()
    built_in = settings_digest(None)
    for summary in recall(repo):
        for result in summary.agents.values():
            if result.settings == built_in:
                continue
            for name, version in summary.probe_versions.items():
                by_arm = (result.present, result.absent, result.other)
                tallies = [arm[name] for arm in by_arm if name in arm]
                if name not in probes or probes[name].version != version:
                    continue
                passed[name] += sum(tally.passed for tally in tallies)
                # Format 1 does not record `baseline`, which may have passed where `present` failed.
                if summary.format > 1 or name in result.absent:
                    tried[name] += sum(tally.graded for tally in tallies)
    return {
        name: trials
        for name, trials in sorted(tried.items())
        if trials >= _FEWEST_TRIALS and not passed[name]
    }
