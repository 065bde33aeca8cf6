"""Choose the merged changes whose tests are worth running, and say why the others are not."""

from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from headwater_gate.base.git import Repo
from headwater_gate.mine.diffs import Blobs, adding_rust_tests, changed_blobs
from headwater_gate.mine.duplicates import skip_duplicates
from headwater_gate.mine.history import MergedChange
from headwater_gate.mine.result import MiningResult
from headwater_gate.mine.reverts import RelatedChanges, is_revert
from headwater_gate.models.config import GateConfig
from headwater_gate.workspace.classify_paths import split_paths
from headwater_gate.workspace.trees import excluded_paths_check
from headwater_gate.workspace.usage import FileLoaders, split_fix

MOST_SOURCE_FILES = 50
_BATCH = 300


class CandidateFilter:
    """Judges changes against their whole history, so that each real fix is a candidate once."""

    def __init__(
        self,
        repo: Repo,
        gate: GateConfig,
        history: Sequence[MergedChange],
        already_mined: Collection[str],
    ) -> None:
        self._repo = repo
        self._gate = gate
        self._related = RelatedChanges(history)
        # A probe outlives the revert of its fix. If the fix is merged again, that is a duplicate.
        self._reverted_by = {
            merge: revert
            for merge, revert in self._related.reverts().items()
            if merge not in already_mined
        }

    def choose(
        self, changes: Sequence[MergedChange], prs: Collection[int], limit: int | None
    ) -> list[MiningResult]:
        """Judge those in `prs`, or else all, newest first, down to the `limit`-th candidate."""
        if prs:
            indexes = [index for index, change in enumerate(changes) if change.pr in prs]
            results = self._judge_newest(changes, max(indexes, default=0))
            results = [result for result in results if result.pr in prs]
        else:
            depth = _BATCH if limit else len(changes)
            results = self._judge_newest(changes, depth)
            while limit and len(_candidate_indexes(results)) < limit and depth < len(changes):
                depth *= 4
                results = self._judge_newest(changes, depth)
        candidates = _candidate_indexes(results)
        if limit and len(candidates) >= limit:
            results = results[: candidates[limit - 1] + 1]
        for pr in sorted(set(prs) - self._related.by_number.keys()):
            why = "HEAD's history has no merge or squash commit with this number"
            results.append(MiningResult(pr).skipped("not-found", why))
        return results

    def split_by_own_commit(self, result: MiningResult) -> MiningResult:
        """Split a candidate into tests and source again, by the code at its own commit."""
        change = result.change
        if not change or result.status != "candidate":
            return result
        [diff] = changed_blobs(self._repo, [(change.base, change.merge)])
        is_excluded = excluded_paths_check(self._repo, self._gate.corpus, change.base, change.merge)
        paths = [path for path in diff if not is_excluded(path)]
        split = split_fix(self._repo, change.base, change.merge, paths, self._gate.tests)
        result = replace(result, test_files=split.tests, source_files=split.sources)
        return self._judge(result, change, diff)

    def _judge_newest(self, changes: Sequence[MergedChange], depth: int) -> list[MiningResult]:
        """Return a `candidate` or a `skipped` for each change down to index `depth`."""
        # Read further back than that, because a duplicate's original is older.
        changes = changes[: depth + _BATCH]
        pairs = [(change.base, change.merge) for change in changes if not change.joins_branches]
        merges = [merge for _, merge in pairs]
        with ThreadPoolExecutor(1) as pool:
            # Git compares the commits while we read the code at HEAD.
            comparing = pool.submit(changed_blobs, self._repo, pairs)
            loaders = FileLoaders.of(self._repo, "HEAD", self._gate.tests) if pairs else None
        diffs = dict(zip(merges, comparing.result(), strict=True))
        is_excluded = excluded_paths_check(self._repo, self._gate.corpus, *merges[:1])
        paths = [path for path in set().union(*diffs.values()) if not is_excluded(path)]
        tests, sources = self._split_by_head(paths, loaders) if loaders else (set(), set())
        results = []
        for change in changes:
            diff = diffs.get(change.merge, {})
            result = MiningResult(
                change.pr,
                change,
                test_files=tuple(sorted(tests.intersection(diff))),
                source_files=tuple(sorted(sources.intersection(diff))),
            )
            results.append(self._judge(result, change, diff))
        results = self._mark_inline_tests(results)
        return skip_duplicates(self._repo, results, diffs, self._related)[: depth + 1]

    def _split_by_head(
        self, paths: Sequence[str], loaders: FileLoaders
    ) -> tuple[set[str], set[str]]:
        """Guess tests and source from the code at HEAD. Reading every commit would be too slow."""
        _, sources_by_name, _ = split_paths(paths, self._gate.tests)
        split = loaders.split(paths)
        tests = set(split.tests)
        return tests, {*sources_by_name, *split.sources} - tests

    def _judge(self, result: MiningResult, change: MergedChange, diff: Blobs) -> MiningResult:
        if change.joins_branches:
            return result.skipped("branch-merge", "it merges a whole branch, not a single change")
        if is_revert(change):
            return result.skipped("revert", "it undoes or restores an earlier change")
        if revert := self._reverted_by.get(change.merge):
            return result.skipped("reverted", f"{revert.name} undid it")
        if not result.source_files:
            return result.skipped("no-source", "it changes no source file")
        if not any(diff[path][1] for path in result.test_files):
            return result.skipped("no-tests", "it adds or changes no test")
        if len(result.source_files) > MOST_SOURCE_FILES:
            return result.skipped("too-large", f"it changes over {MOST_SOURCE_FILES} source files")
        return result

    def _mark_inline_tests(self, results: list[MiningResult]) -> list[MiningResult]:
        """Give a truer reason than `no-tests` to changes whose Rust tests are in their source."""
        in_rust = []
        for result in results:
            changes_rust = any(path.endswith(".rs") for path in result.source_files)
            if result.change and result.code == "no-tests" and changes_rust:
                in_rust.append(result.change)
        with_inline_tests = adding_rust_tests(self._repo, in_rust)
        why = "its Rust tests are inside its source files, so they cannot be hidden"
        marked = []
        for result in results:
            if result.change and result.change.merge in with_inline_tests:
                result = result.skipped("inline-tests", why)
            marked.append(result)
        return marked


def _candidate_indexes(results: Sequence[MiningResult]) -> list[int]:
    return [index for index, result in enumerate(results) if result.status == "candidate"]
