"""From a history to validated probes on the shelf."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path

from headwater_gate.base.errors import BadInput
from headwater_gate.base.files import locked, remove_tree
from headwater_gate.base.git import PROBES_DIR, Repo
from headwater_gate.mine.candidates import CandidateFilter
from headwater_gate.mine.history import read_merged_changes
from headwater_gate.mine.pull_requests import PullRequestLookup
from headwater_gate.mine.rejections import Rejections
from headwater_gate.mine.repinning import Repinner, gone_reasons
from headwater_gate.mine.result import NOT_JUDGED, MiningResult, reason_name
from headwater_gate.models.probe import Probe
from headwater_gate.probe_files.load import load_gate, load_shelf

DEFAULT_LIMIT = 30
_ASKED_OF_GITHUB = 300
"""The newest commits in which rebase merges are looked for; ten for each candidate if more."""


def mine(
    repo: Repo,
    *,
    prs: Collection[int] = (),
    limit: int | None = None,
    dry_run: bool = False,
    commits: bool = False,
    progress: Callable[[str], None] = lambda _: None,
) -> list[MiningResult]:
    """The newest pull requests, down to the `limit`-th candidate; or those named in `prs`.

    Without a limit, a dry run lists all and a real one takes DEFAULT_LIMIT.
    """
    if limit is None and not dry_run and not prs:
        limit = DEFAULT_LIMIT
    with nullcontext() if dry_run else lock_probes_dir(repo.root):
        probe_set, history = load_shelf(repo.root), read_merged_changes(repo)
        lookup, rejections = (
            PullRequestLookup(repo, progress),
            Rejections(repo.root, probe_set.gate),
        )
        history = lookup.corrected(history, max(_ASKED_OF_GITHUB, 10 * (limit or 0)))
        probes = _repinned(repo, probe_set.probes, dry_run, progress)
        gone = gone_reasons(repo, probes.values())
        by_reference = {str(probe.reference): probe for probe in probes.values()}
        changes = [change for change in history if change.pr or commits]
        candidate_filter = CandidateFilter(repo, probe_set.gate, history, by_reference)
        outcomes = candidate_filter.choose(changes, prs, limit)
        for at, outcome in enumerate(outcomes):
            if (change := outcome.change) and outcome.status == "candidate":
                if probe := probes.get(change.name) or by_reference.get(change.merge):
                    outcomes[at] = outcome.with_probe(probe)
                    if why := gone.pop(probe.id, None):
                        outcomes[at] = replace(outcomes[at], status="skipped", reason=why)
                elif not prs and (why := rejections.reason_for(change)):
                    outcomes[at] = replace(outcome, status="skipped", reason=why)
        for name, why in gone.items():
            progress(f"{name}: {why}")
        if dry_run:
            return outcomes
        outcomes = list(map(candidate_filter.split_by_own_commit, outcomes))
        # Test runners and parsers take longer to load than a dry run takes.
        from headwater_gate.mine.build_probes import ProbeBuilder

        builder = ProbeBuilder(repo, probe_set.gate, lookup, rejections, progress)
        named = [change for change in history if not prs or change.pr in prs]
        return builder.prove(builder.upgrade(outcomes, named, by_reference))


def _repinned(
    repo: Repo, shelved: Mapping[str, Probe], dry_run: bool, progress: Callable[[str], None]
) -> dict[str, Probe]:
    probes, repinner = dict(shelved), Repinner(repo)
    for name, probe in shelved.items():
        if moved := repinner.repinned(probe):
            probes[name] = moved
            if not dry_run:
                repinner.write(probe, moved)
            done = "would be" if dry_run else "is now"
            progress(
                f"{name}: history was rewritten, so it {done} pinned to the new commits with the "
                f"same files, as version {moved.version}"
            )
    return probes


def nothing_judged(outcomes: Sequence[MiningResult]) -> bool:
    """Every candidate met a broken environment, so the run says nothing about any of them."""
    tried = [reason_name(outcome.reason) for outcome in outcomes if outcome.was_candidate]
    return bool(tried) and set(tried).issubset(NOT_JUDGED)


@contextmanager
def lock_probes_dir(root: Path) -> Iterator[None]:
    """One writer at a time, who first clears away what a killed one left."""
    load_gate(root)
    with ExitStack() as stack:
        try:
            stack.enter_context(locked(root / PROBES_DIR, wait=False))
        except BlockingIOError:
            raise BadInput("`mine` or `validate` is running here", "wait for it") from None
        for partial in list((root / PROBES_DIR).rglob(".*.partial")):
            remove_tree(partial)
            partial.unlink(missing_ok=True)
        yield
