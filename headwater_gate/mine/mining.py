"""From a history to validated probes on the shelf."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path

from headwater_gate.base.errors import BadInput
from headwater_gate.base.files import locked, remove_tree
from headwater_gate.base.git import SHELF, Repo
from headwater_gate.base.probe import Probe
from headwater_gate.base.settings import Gate
from headwater_gate.base.text import counted
from headwater_gate.mine.drafting import Drafter
from headwater_gate.mine.history import Landing, read_landings
from headwater_gate.mine.host import Host
from headwater_gate.mine.memory import Memory
from headwater_gate.mine.outcome import NOT_JUDGED, Outcome, reason_name
from headwater_gate.mine.proof import NoProof, Proof, open_prover
from headwater_gate.mine.screening import Screen
from headwater_gate.shelf.edit import write_probe
from headwater_gate.shelf.load import load_gate, load_shelf

DEFAULT_LIMIT = 30
_ASKED_OF_GITHUB = 300
"""The newest commits in which rebase merges are looked for; ten for each candidate if more."""

Progress = Callable[[str], None]


def mine(
    repo: Repo,
    *,
    prs: Collection[int] = (),
    limit: int | None = None,
    dry_run: bool = False,
    commits: bool = False,
    progress: Progress = lambda _: None,
) -> list[Outcome]:
    """The newest pull requests, down to the `limit`-th candidate; or those named in `prs`.

    Without a limit, a dry run lists all and a real one takes DEFAULT_LIMIT.
    """
    if limit is None and not dry_run and not prs:
        limit = DEFAULT_LIMIT
    with nullcontext() if dry_run else own_shelf(repo.root):
        shelf, history = load_shelf(repo.root), read_landings(repo)
        host, memory = Host(repo, progress), Memory(repo.root, shelf.gate)
        history = host.corrected(history, max(_ASKED_OF_GITHUB, 10 * (limit or 0)))
        by_reference = {str(probe.reference): probe for probe in shelf.probes.values()}
        landings = [landing for landing in history if landing.pr or commits]
        outcomes = Screen(repo, shelf.gate, history, by_reference).choose(landings, prs, limit)
        for at, outcome in enumerate(outcomes):
            if (landing := outcome.landing) and outcome.status == "candidate":
                if probe := shelf.probes.get(landing.name) or by_reference.get(landing.merge):
                    outcomes[at] = outcome.shelved(probe)
                elif not prs and (why := memory.reason_for(landing)):
                    outcomes[at] = replace(outcome, status="skipped", reason=why)
        if dry_run:
            return outcomes
        miner = Miner(repo, shelf.gate, Drafter(repo, shelf.gate), host, memory, progress)
        named = [landing for landing in history if not prs or landing.pr in prs]
        return miner.prove(miner.upgrade(outcomes, named, by_reference))


def nothing_judged(outcomes: Sequence[Outcome]) -> bool:
    """Every candidate met a broken environment, so the run says nothing about any of them."""
    tried = [reason_name(outcome.reason) for outcome in outcomes if outcome.was_candidate]
    return bool(tried) and set(tried).issubset(NOT_JUDGED)


@contextmanager
def own_shelf(root: Path) -> Iterator[None]:
    """One writer at a time, who first clears away what a killed one left."""
    load_gate(root)
    with ExitStack() as stack:
        try:
            stack.enter_context(locked(root / SHELF, wait=False))
        except BlockingIOError:
            raise BadInput("`mine` or `validate` is running here", "wait for it") from None
        for partial in list((root / SHELF).rglob(".*.partial")):
            remove_tree(partial)
            partial.unlink(missing_ok=True)
        yield


@dataclass(frozen=True)
class Miner:
    repo: Repo
    gate: Gate
    drafter: Drafter
    host: Host
    memory: Memory
    progress: Progress

    def upgrade(
        self, outcomes: Sequence[Outcome], landings: Sequence[Landing], probes: Mapping[str, Probe]
    ) -> list[Outcome]:
        """Prompts that came from git, also of probes older than those listed."""
        from_git = {
            landing.merge: (probe, landing)
            for landing in landings
            if (probe := probes.get(landing.merge))
            and probe.mined
            and probe.mined.prompt_from == "git"
        }
        listed = list(outcomes)
        upgraded = set()
        for merge, pull in self.host.pulls(from_git).items():
            probe, landing = from_git[merge]
            if self.drafter.upgrade(probe, landing, pull):
                self.progress(f"{probe.id}: prompt upgraded, version {probe.version + 1}")
                upgraded.add(probe.id)
                if all(outcome.probe != probe.id for outcome in outcomes):
                    listed.append(
                        Outcome(landing.pr, landing, test_files=probe.hidden).shelved(probe)
                    )
        return [replace(outcome, upgraded=outcome.probe in upgraded) for outcome in listed]

    def prove(self, outcomes: list[Outcome]) -> list[Outcome]:
        waiting = {
            o.name: (o, o.landing) for o in outcomes if o.landing and o.status == "candidate"
        }
        if not waiting:
            return outcomes
        self.progress(f"Running the tests of {counted(len(waiting), 'candidate')}, red and green.")
        self.host.pulls(landing.merge for _, landing in waiting.values())  # All in one request.
        settled: dict[str, Outcome] = {}

        def done(draft: Probe, result: Proof | NoProof) -> None:
            settled[draft.id] = now = self._settle(*waiting[draft.id], draft, result)
            why = f" ({reason_name(now.reason)})" if now.reason else ""
            self.progress(f"[{len(settled)}/{len(waiting)}] {draft.id}: {now.status}{why}")

        drafts = [self.drafter.draft(landing, o.test_files) for o, landing in waiting.values()]
        with open_prover(self.repo, self.gate, self.progress) as prover:
            prover.prove_all(drafts, lambda _, proof: proof.holds, done)
        return [settled[o.name] if o.status == "candidate" else o for o in outcomes]

    def _settle(
        self, outcome: Outcome, landing: Landing, draft: Probe, result: Proof | NoProof
    ) -> Outcome:
        """Written at once, so that a kill loses nothing."""
        if isinstance(result, NoProof):
            if result.name not in NOT_JUDGED:
                self.memory.remember(landing, str(result))
            return replace(outcome, status="skipped", reason=str(result))
        pull = self.host.pulls([landing.merge]).get(landing.merge)
        probe = self.drafter.finish(draft, result, landing, pull)
        write_probe(self.repo.root, probe, result.fixtures)
        self.memory.forget(landing)
        return replace(outcome.shelved(probe), new=True)
