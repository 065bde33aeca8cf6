"""Run the candidates' tests, and write a probe for each one that passes the check."""

import re
from collections.abc import Mapping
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

_MOST_FAILED_INSTALLS = 3
_NOT_TRIED = (
    f"not tried, since the same install step failed {_MOST_FAILED_INSTALLS} times in a row. "
    "To try it anyway, name it with --pr"
)
_POSSIBLY_CAUSED_BY_OPTIONS = ("broken-environment", "fails-with-fix", "timeout")


class _FailedInstalls:
    """Notices when one install step fails for one candidate after another."""

    def __init__(self) -> None:
        self._steps: list[str | None] = []

    def add(self, outcome: RedGreenResult | Rejected) -> None:
        step = outcome.failed_install if isinstance(outcome, Rejected) else None
        # A step may hold the commit's date, which does not make it another step.
        self._steps.append(step and re.sub(r"\d", "", step))

    @property
    def keeps_failing(self) -> bool:
        latest = self._steps[-_MOST_FAILED_INSTALLS:]
        return bool(latest and latest[0]) and latest == latest[:1] * _MOST_FAILED_INSTALLS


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
        self._first_with_reason: dict[str, str] = {}

    def build(self, results: list[MiningResult], *, stop_early: bool) -> list[MiningResult]:
        """Return the results, with each candidate now valid, quarantined or skipped.

        With `stop_early`, the rest are not tried once the same install keeps failing.
        """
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
        finished = self._check(candidates, stop_early)
        for name in candidates.keys() - finished.keys():
            finished[name] = candidates[name][0].skipped("broken-environment", _NOT_TRIED)
        return [finished[each.name] if each.status == "candidate" else each for each in results]

    def _check(
        self, candidates: Mapping[str, tuple[MiningResult, MergedChange]], stop_early: bool
    ) -> dict[str, MiningResult]:
        """Run the tests, and save and show each candidate's result as soon as it is known."""
        finished: dict[str, MiningResult] = {}
        failed_installs = _FailedInstalls()
        first_failures: dict[str, Rejected] = {}
        without_options: list[Probe] = []

        def on_finished(draft: Probe, outcome: RedGreenResult | Rejected) -> None:
            failed_installs.add(outcome)
            if isinstance(outcome, Rejected):
                if plain := self._second_try(draft, outcome):
                    first_failures[draft.id] = outcome
                    without_options.append(plain)
                    return
                if outcome.reason.code == "tests-not-run":
                    outcome = first_failures.get(draft.id, outcome)
            result = finished[draft.id] = self._save(*candidates[draft.id], draft, outcome)
            why = f" ({result.code})" if result.code else ""
            latest = f"{draft.id}: {result.status}{why}"
            self._progress.update(len(finished), len(candidates), latest=latest)
            if result.reason:
                self._show_reason(draft.id, result.reason)

        def is_stable(_: Probe, red_green: RedGreenResult) -> bool:
            return red_green.is_stable

        drafts = [
            self._drafter.draft(change, result.test_files) for result, change in candidates.values()
        ]
        with open_red_green_check(self._repo, self._gate, self._progress.note) as check:
            check.check_all(
                drafts, is_stable, on_finished, lambda: stop_early and failed_installs.keeps_failing
            )
            check.check_all(without_options, is_stable, on_finished)
        return finished

    def _second_try(self, draft: Probe, rejected: Rejected) -> Probe | None:
        """The draft to try next, if the options from the project's CI may be why it failed."""
        if rejected.failed_install or rejected.reason.code not in _POSSIBLY_CAUSED_BY_OPTIONS:
            return None
        plain = self._drafter.without_found_options(draft)
        if plain:
            self._show_reason(draft.id, str(rejected.reason))
            self._progress.note(
                f"{draft.id} will be tried again without the options and variables of your CI."
            )
        return plain

    def _show_reason(self, name: str, reason: str) -> None:
        """Print a reason. One with many lines of output is printed in full only once."""
        first = self._first_with_reason.setdefault(reason, name)
        if first != name and "\n" in reason:
            reason = f"the same error as {first}"
        self._progress.note(f"{name}: {reason}")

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
