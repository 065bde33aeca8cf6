"""Turn a repository's history into validated probes. `mine` shows the steps in order."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from pathlib import Path

from headwater_gate.base.errors import BadInput
from headwater_gate.base.files import locked, remove_tree
from headwater_gate.base.git import PROBES_DIR, Repo
from headwater_gate.base.progress import SILENT, ProgressDisplay
from headwater_gate.mine.candidates import CandidateFilter
from headwater_gate.mine.history import read_merged_changes
from headwater_gate.mine.pull_requests import PullRequestLookup
from headwater_gate.mine.rejections import Rejections
from headwater_gate.mine.repinning import gone_reasons, repin
from headwater_gate.mine.result import ENVIRONMENT_CODES, MiningResult, Reason
from headwater_gate.models.probe import Probe
from headwater_gate.probe_files.load import load_gate, load_shelf

DEFAULT_LIMIT = 30
# GitHub is asked about this many of the newest commits, to find the rebase merges among them.
_FEWEST_LOOKUPS = 300
_LOOKUPS_PER_CANDIDATE = 10


def mine(
    repo: Repo,
    *,
    prs: Collection[int] = (),
    limit: int | None = None,
    dry_run: bool = False,
    commits: bool = False,
    progress: ProgressDisplay = SILENT,
) -> list[MiningResult]:
    """Mine the pull requests in `prs`, or else the newest ones, down to the `limit`-th candidate.

    Without a limit, a dry run lists them all, and a real run takes DEFAULT_LIMIT.
    """
    if limit is None and not dry_run and not prs:
        limit = DEFAULT_LIMIT
    with nullcontext() if dry_run else lock_probes_dir(repo.root):
        probe_set = load_shelf(repo.root)
        history = read_merged_changes(repo)
        lookup = PullRequestLookup(repo, progress.note)
        rejections = Rejections(repo.root, probe_set.gate)
        lookups = max(_FEWEST_LOOKUPS, _LOOKUPS_PER_CANDIDATE * (limit or 0))
        history = lookup.corrected(history, lookups)

        probes = repin(repo, probe_set.probes, dry_run=dry_run, note=progress.note)
        gone = gone_reasons(repo, probes.values())
        by_real_fix = {str(probe.reference): probe for probe in probes.values()}

        candidate_filter = CandidateFilter(repo, probe_set.gate, history, by_real_fix)
        changes = [change for change in history if change.pr or commits]
        results = candidate_filter.choose(changes, prs, limit)
        results = [_with_existing_probe(each, probes, by_real_fix, gone) for each in results]
        if not prs:
            results = [_with_earlier_rejection(each, rejections) for each in results]
        for probe_id in sorted(gone.keys() - {result.probe for result in results}):
            progress.note(f"{probe_id}: {gone[probe_id]}")
        if dry_run:
            return results

        # Test runners and parsers take longer to load than a whole dry run takes.
        from headwater_gate.mine.build_probes import ProbeBuilder
        from headwater_gate.mine.upgrading import PromptUpgrader

        builder = ProbeBuilder(repo, probe_set.gate, lookup, rejections, progress)
        results = [candidate_filter.split_by_own_commit(result) for result in results]
        asked_for = [change for change in history if not prs or change.pr in prs]
        upgrader = PromptUpgrader(repo, probe_set.gate, lookup, progress.note)
        results = upgrader.upgrade_all(results, asked_for, by_real_fix)
        return builder.build(results, stop_early=not prs)


def _with_existing_probe(
    result: MiningResult,
    by_id: Mapping[str, Probe],
    by_real_fix: Mapping[str, Probe],
    gone: Mapping[str, Reason],
) -> MiningResult:
    """Settle a candidate that was mined before. Its probe may have been renamed since."""
    if not result.change or result.status != "candidate":
        return result
    probe = by_id.get(result.change.name) or by_real_fix.get(result.change.merge)
    if not probe:
        return result
    result = result.with_probe(probe)
    return result.skipped(*gone[probe.id]) if probe.id in gone else result


def _with_earlier_rejection(result: MiningResult, rejections: Rejections) -> MiningResult:
    if not result.change or result.status != "candidate":
        return result
    reason = rejections.reason_for(result.change)
    return result.skipped(*reason) if reason else result


def nothing_judged(results: Sequence[MiningResult]) -> bool:
    """Whether there were candidates, and the tests of none of them could run."""
    codes = {result.code for result in results if result.was_candidate}
    return bool(codes) and codes.issubset(ENVIRONMENT_CODES)


@contextmanager
def lock_probes_dir(root: Path) -> Iterator[None]:
    """Let one command at a time write to probes/, and remove what a killed one left there."""
    load_gate(root)
    with ExitStack() as stack:
        try:
            stack.enter_context(locked(root / PROBES_DIR, wait=False))
        except BlockingIOError:
            raise BadInput(
                "another `mine` or `validate` is running here",
                "wait until it has finished, then try again",
                code="already-running",
            ) from None
        for partial in list((root / PROBES_DIR).rglob(".*.partial")):
            remove_tree(partial)
            partial.unlink(missing_ok=True)
        yield
