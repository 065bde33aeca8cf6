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
        lookup: PullRequestLookup,
        rejections: Rejections,
        progress: Callable[[str], None],
    ) -> None:
        self.repo, self.gate, self.lookup, self.rejections = repo, gate, lookup, rejections
        self.drafter, self.progress = Drafter(repo, gate), progress

    def upgrade(
        self,
        outcomes: Sequence[MiningResult],
        changes: Sequence[MergedChange],
        probes: Mapping[str, Probe],
    ) -> list[MiningResult]:
        """Prompts that came from git, also of probes older than those listed."""
        from_git = {
            change.merge: (probe, change)
            for change in changes
            if (probe := probes.get(change.merge))
            and probe.mined
            and probe.mined.prompt_from == "git"
        }
        listed = list(outcomes)
        upgraded = set()
        for merge, pull in self.lookup.pulls(from_git).items():
            probe, change = from_git[merge]
            if self.drafter.upgrade(probe, change, pull):
                self.progress(f"{probe.id}: prompt upgraded, version {probe.version + 1}")
                upgraded.add(probe.id)
                if all(outcome.probe != probe.id for outcome in outcomes):
                    listed.append(
                        MiningResult(change.pr, change, test_files=probe.hidden).with_probe(probe)
                    )
        return [replace(outcome, upgraded=outcome.probe in upgraded) for outcome in listed]

    def prove(self, outcomes: list[MiningResult]) -> list[MiningResult]:
        waiting = {o.name: (o, o.change) for o in outcomes if o.change and o.status == "candidate"}
        if not waiting:
            return outcomes
        self.progress(
            f"Running the tests of {pluralize(len(waiting), 'candidate')}, red and green."
        )
        self.lookup.pulls(change.merge for _, change in waiting.values())  # All in one request.
        settled: dict[str, MiningResult] = {}

        def done(draft: Probe, result: RedGreenResult | Rejected) -> None:
            settled[draft.id] = now = self._settle(*waiting[draft.id], draft, result)
            why = f" ({reason_name(now.reason)})" if now.reason else ""
            self.progress(f"[{len(settled)}/{len(waiting)}] {draft.id}: {now.status}{why}")

        drafts = [self.drafter.draft(change, o.test_files) for o, change in waiting.values()]
        with open_red_green_check(self.repo, self.gate, self.progress) as check:
            check.check_all(drafts, lambda _, red_green: red_green.holds, done)
        return [settled[o.name] if o.status == "candidate" else o for o in outcomes]

    def _settle(
        self,
        outcome: MiningResult,
        change: MergedChange,
        draft: Probe,
        result: RedGreenResult | Rejected,
    ) -> MiningResult:
        """Written at once, so that a kill loses nothing."""
        if isinstance(result, Rejected):
            if result.name not in NOT_JUDGED:
                self.rejections.remember(change, str(result))
            return replace(outcome, status="skipped", reason=str(result))
        pull = self.lookup.pulls([change.merge]).get(change.merge)
        probe = self.drafter.finish(draft, result, change, pull)
        write_probe(self.repo.root, probe, result.fixtures)
        self.rejections.forget(change)
        return replace(outcome.with_probe(probe), new=True)
