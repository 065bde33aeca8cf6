"""Run the candidates' tests, and write a probe for each one that passes the check."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from headwater_gate.base.git import Repo
from headwater_gate.base.progress import ProgressDisplay
from headwater_gate.base.text import pluralize
from headwater_gate.mine.drafting import ProbeDrafter
from headwater_gate.mine.history import MergedChange
from headwater_gate.mine.pull_requests import PullRequestLookup
from headwater_gate.mine.red_green import RedGreenResult, Rejected, open_red_green_check
from headwater_gate.mine.rejections import Rejections
from headwater_gate.mine.result import ENVIRONMENT_CODES, MiningResult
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
        progress: ProgressDisplay,
    ) -> None:
        self._repo = repo
        self._gate = gate
        self._lookup = lookup
        self._rejections = rejections
        self._progress = progress
        self._drafter = ProbeDrafter(repo, gate)

    def upgrade_prompts(
        self,
        results: Sequence[MiningResult],
        changes: Sequence[MergedChange],
        by_real_fix: Mapping[str, Probe],
    ) -> list[MiningResult]:
        """Replace prompts that came from commit messages with the text that GitHub has.

        An upgraded probe that is too old to be among `results` is added to them.
        """
        from_git = {}
        for change in changes:
            probe = by_real_fix.get(change.merge)
            if probe and probe.mined and probe.mined.prompt_from == "git":
                from_git[change.merge] = (probe, change)
        listed = list(results)
        upgraded = set()
        for merge, pull in self._lookup.pulls(from_git).items():
            probe, change = from_git[merge]
            if not self._drafter.upgrade_prompt(probe, change, pull):
                continue
            self._progress.note(f"{probe.id}: prompt upgraded, version {probe.version + 1}")
            upgraded.add(probe.id)
            if all(result.probe != probe.id for result in results):
                result = MiningResult(change.pr, change, test_files=probe.hidden)
                listed.append(result.with_probe(probe))
        return [replace(result, upgraded=result.probe in upgraded) for result in listed]

    def build(self, results: list[MiningResult]) -> list[MiningResult]:
        """Return the results, with each candidate now valid, quarantined or skipped."""
        candidates = {}
        for result in results:
            if result.change and result.status == "candidate":
                candidates[result.name] = (result, result.change)
        if not candidates:
            return results
        self._progress.note(
            f"Running the tests of {pluralize(len(candidates), 'candidate')}, "
            "with and without the fix."
        )
        self._progress.update(0, len(candidates))
        # This asks GitHub about all of them in one request, and keeps the answers.
        self._lookup.pulls(change.merge for _, change in candidates.values())
        finished: dict[str, MiningResult] = {}

        def on_finished(draft: Probe, outcome: RedGreenResult | Rejected) -> None:
            result = finished[draft.id] = self._save(*candidates[draft.id], draft, outcome)
            why = f" ({result.code})" if result.code else ""
            latest = f"{draft.id}: {result.status}{why}"
            self._progress.update(len(finished), len(candidates), latest=latest)

        drafts = [
            self._drafter.draft(change, result.test_files) for result, change in candidates.values()
        ]
        with open_red_green_check(self._repo, self._gate, self._progress.note) as check:
            check.check_all(drafts, lambda _, red_green: red_green.is_stable, on_finished)
        return [finished[each.name] if each.status == "candidate" else each for each in results]

    def _save(
        self,
        result: MiningResult,
        change: MergedChange,
        draft: Probe,
        outcome: RedGreenResult | Rejected,
    ) -> MiningResult:
        """Write the probe or the rejection at once, so that an interruption loses nothing."""
        if isinstance(outcome, Rejected):
            if outcome.reason.code not in ENVIRONMENT_CODES:
                self._rejections.remember(change, outcome.reason)
            return result.skipped(*outcome.reason)
        pull = self._lookup.pulls([change.merge]).get(change.merge)
        probe = self._drafter.finish(draft, outcome, change, pull)
        write_probe(self._repo.root, probe, outcome.fixtures)
        self._rejections.forget(change)
        return replace(result.with_probe(probe), new=True)
