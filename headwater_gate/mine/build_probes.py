"""Prove candidates and put them on the shelf, and give shelved probes better prompts."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from headwater_gate.base.git import Repo
from headwater_gate.base.text import pluralize
from headwater_gate.mine.drafting import Drafter
from headwater_gate.mine.history import MergedChange
from headwater_gate.mine.pull_requests import PullRequestLookup
from headwater_gate.mine.red_green import RedGreenResult, Rejected, open_red_green_check
from headwater_gate.mine.rejections import Rejections
from headwater_gate.mine.result import NOT_JUDGED, MiningResult, reason_name
from headwater_gate.models.config import GateConfig
from headwater_gate.models.probe import Probe
from headwater_gate.probe_files.write import write_probe


class ProbeBuilder:
    def __init__(
        self,
        repo: Repo,
        gate: GateConfig,
        host: PullRequestLookup,
        rejections: Rejections,
        progress: Callable[[str], None],
    ) -> None:
        self.repo, self.gate, self.host, self.rejections = repo, gate, host, rejections
        self.drafter, self.progress = Drafter(repo, gate), progress

    def upgrade(
        self,
        outcomes: Sequence[MiningResult],
        landings: Sequence[MergedChange],
        probes: Mapping[str, Probe],
    ) -> list[MiningResult]:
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
                        MiningResult(landing.pr, landing, test_files=probe.hidden).shelved(probe)
                    )
        return [replace(outcome, upgraded=outcome.probe in upgraded) for outcome in listed]

    def prove(self, outcomes: list[MiningResult]) -> list[MiningResult]:
        waiting = {
            o.name: (o, o.landing) for o in outcomes if o.landing and o.status == "candidate"
        }
        if not waiting:
            return outcomes
        self.progress(
            f"Running the tests of {pluralize(len(waiting), 'candidate')}, red and green."
        )
        self.host.pulls(landing.merge for _, landing in waiting.values())  # All in one request.
        settled: dict[str, MiningResult] = {}

        def done(draft: Probe, result: RedGreenResult | Rejected) -> None:
            settled[draft.id] = now = self._settle(*waiting[draft.id], draft, result)
            why = f" ({reason_name(now.reason)})" if now.reason else ""
            self.progress(f"[{len(settled)}/{len(waiting)}] {draft.id}: {now.status}{why}")

        drafts = [self.drafter.draft(landing, o.test_files) for o, landing in waiting.values()]
        with open_red_green_check(self.repo, self.gate, self.progress) as prover:
            prover.prove_all(drafts, lambda _, proof: proof.holds, done)
        return [settled[o.name] if o.status == "candidate" else o for o in outcomes]

    def _settle(
        self,
        outcome: MiningResult,
        landing: MergedChange,
        draft: Probe,
        result: RedGreenResult | Rejected,
    ) -> MiningResult:
        """Written at once, so that a kill loses nothing."""
        if isinstance(result, Rejected):
            if result.name not in NOT_JUDGED:
                self.rejections.remember(landing, str(result))
            return replace(outcome, status="skipped", reason=str(result))
        pull = self.host.pulls([landing.merge]).get(landing.merge)
        probe = self.drafter.finish(draft, result, landing, pull)
        write_probe(self.repo.root, probe, result.fixtures)
        self.rejections.forget(landing)
        return replace(outcome.shelved(probe), new=True)
