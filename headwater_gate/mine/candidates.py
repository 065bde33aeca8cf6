"""Which landings are worth running tests for, and why the others are not. One per real change."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

from headwater_gate.base.git import Repo
from headwater_gate.mine.history import Blobs, MergedChange, adding_rust_tests, changed_blobs
from headwater_gate.mine.result import MiningResult
from headwater_gate.models.config import GateConfig
from headwater_gate.workspace.classify_paths import split_paths
from headwater_gate.workspace.trees import stripped_at
from headwater_gate.workspace.usage import FileLoaders, split_fix

MOST_SOURCE_FILES = 50
_FIRST_LOOK = 300
_REVERT = re.compile(r'(?:revert|reapply)(?: "|(?:\(.*\))?!?: | (?:pr )?#\d)', re.IGNORECASE)
_TYPE_BEFORE_REVERT = re.compile(r"\A(?!revert)\w+(?:\(.*?\))?!?: (?=revert|reapply)", re.I)
_REVERTED_COMMIT = re.compile(r"This reverts commit ([0-9a-f]{40,64})")
_REVERTED_NUMBER = re.compile(r"^Reverts \S*#(\d+)|\Arevert.*?#(\d+)", re.I | re.M)
_PICKED_COMMIT = re.compile(r"cherry[ -]picked from commit ([0-9a-f]{40,64})")
_PICKED_NUMBER = re.compile(r"\bback-?port(?: of| PR)? \(?#(\d+)|\A.*\(#(\d+)\)", re.IGNORECASE)


class CandidateFilter:
    """Judges landings against the whole history that they come from."""

    def __init__(
        self,
        repo: Repo,
        gate: GateConfig,
        history: Sequence[MergedChange],
        with_probes: Collection[str],
    ) -> None:
        self.repo = repo
        self.gate = gate
        self.by_commit = {change.merge: change for change in history} | {
            change.inner[0].id: change for change in history if len(change.inner) == 1
        }
        self.by_number = {change.pr: change for change in history}
        # A probe outlives the revert of its fix; a second landing is then its duplicate.
        self.reverted_by = {
            m: by for m, by in self._reverts(history).items() if m not in with_probes
        }

    def choose(
        self, changes: Sequence[MergedChange], prs: Collection[int], limit: int | None
    ) -> list[MiningResult]:
        """Those named, or all; newest first, down to the `limit`-th candidate."""
        if prs:
            depth = max((at for at, change in enumerate(changes) if change.pr in prs), default=0)
        else:
            depth = _FIRST_LOOK if limit else len(changes)
        while True:
            # Further back than what is listed, because a duplicate's original is older.
            found = self._outcomes(changes[: depth + _FIRST_LOOK])[: depth + 1]
            found = [outcome for outcome in found if outcome.pr in prs or not prs]
            ends = [at + 1 for at, outcome in enumerate(found) if outcome.status == "candidate"]
            if limit and len(ends) >= limit:
                found = found[: ends[limit - 1]]
            elif not prs and depth < len(changes):
                depth *= 4
                continue
            lacking = sorted(set(prs) - self.by_number.keys())
            why = "no merge or squash with this number leads to HEAD"
            return found + [MiningResult(pr).skipped("not-found", why) for pr in lacking]

    def _outcomes(self, changes: Sequence[MergedChange]) -> list[MiningResult]:
        """A `candidate` or a `skipped` for each."""
        pairs = [(each.base, each.merge) for each in changes if not each.joins_branches]
        diffs = changed_blobs(self.repo, pairs)
        blobs = {merge: diff for (_, merge), diff in zip(pairs, diffs, strict=True)}
        paths = {path for diff in diffs for path in diff}
        left_out = stripped_at(self.repo, self.gate.corpus, *(each.merge for each in changes[:1]))
        is_test, is_source = self._first_guess([path for path in paths if not left_out(path)])
        found = []
        for change in changes:
            diff = blobs.get(change.merge, {})
            own, code = (tuple(sorted(filter(kind, diff))) for kind in (is_test, is_source))
            outcome = MiningResult(change.pr, change, test_files=own, source_files=code)
            found.append(self._judged(outcome, change, diff))
        return self._without_duplicates(self._with_inline_tests(found), blobs)

    def _first_guess(self, paths: Sequence[str]) -> tuple[Callable[[str], bool], ...]:
        """By the code at HEAD, since reading each landing's own would be too slow for a list."""
        tests, sources, _ = map(set, split_paths(paths, self.gate.tests))
        if paths:
            found = self._usage.split(paths)
            tests, sources = set(found.tests), sources.union(found.sources).difference(found.tests)
        return tests.__contains__, sources.__contains__

    @cached_property
    def _usage(self) -> FileLoaders:
        return FileLoaders.of(self.repo, "HEAD", self.gate.tests)

    def split_by_own_commit(self, outcome: MiningResult) -> MiningResult:
        """A candidate, split by the code of its own commit."""
        if not (change := outcome.change) or outcome.status != "candidate":
            return outcome
        [blobs] = changed_blobs(self.repo, [(change.base, change.merge)])
        left_out = stripped_at(self.repo, self.gate.corpus, change.base, change.merge)
        paths = [path for path in blobs if not left_out(path)]
        tests, sources, _ = split_fix(self.repo, change.base, change.merge, paths, self.gate.tests)
        return self._judged(replace(outcome, test_files=tests, source_files=sources), change, blobs)

    def _judged(self, outcome: MiningResult, change: MergedChange, blobs: Blobs) -> MiningResult:
        if change.joins_branches:
            return outcome.skipped("branch-merge", "it joins two branches and is no single change")
        if _is_revert(change):
            return outcome.skipped("revert", "it undoes or restores an earlier change")
        if revert := self.reverted_by.get(change.merge):
            return outcome.skipped("reverted", f"{revert.name} undid it")
        if not outcome.source_files:
            return outcome.skipped("no-source", "it changes no source file")
        if not any(blobs[path][1] for path in outcome.test_files):
            return outcome.skipped("no-tests", "it adds or changes no test")
        if len(outcome.source_files) > MOST_SOURCE_FILES:
            return outcome.skipped("too-large", f"it changes over {MOST_SOURCE_FILES} source files")
        return outcome

    def _with_inline_tests(self, found: list[MiningResult]) -> list[MiningResult]:
        untested = (outcome for outcome in found if outcome.code == "no-tests")
        in_rust = (o for o in untested if any(path.endswith(".rs") for path in o.source_files))
        inline = adding_rust_tests(self.repo, [o.change for o in in_rust if o.change])
        why = "its Rust tests lie inside its source files"
        return [
            o.skipped("inline-tests", why) if o.change and o.change.merge in inline else o
            for o in found
        ]

    def _reverts(self, history: Sequence[MergedChange]) -> dict[str, MergedChange]:
        """By merge, the landing that undid it."""
        titles: dict[str, MergedChange] = {}
        pairs = []
        for change in reversed(history):
            pairs += [(change, undone) for undone in self._undone(change, titles)]
            titles[change.title] = change
        reverted_by: dict[str, MergedChange] = {}
        # Newest first, so that a revert which was itself reverted undoes nothing.
        for change, undone in reversed(pairs):
            if change.merge not in reverted_by:
                reverted_by[undone.merge] = change
        return reverted_by

    def _undone(
        self, change: MergedChange, titles: Mapping[str, MergedChange]
    ) -> list[MergedChange]:
        commits = [oid for text in change.messages for oid in _REVERTED_COMMIT.findall(text)]
        named = [self.by_commit.get(oid) for oid in commits]
        if not any(named) and _is_revert(change):
            text, title = _without_type(change.text), _without_type(change.title)
            named = [self.by_number.get(pr) for pr in _numbers(_REVERTED_NUMBER, text)]
            named.append(titles.get(title.partition(" ")[2].strip('"')))
        return [other for other in named if other and other is not change]

    def _originals(self, change: MergedChange) -> Iterator[MergedChange | None]:
        """What a backport says that it copies."""
        for text in change.messages:
            yield from map(self.by_commit.get, _PICKED_COMMIT.findall(text))
        for other in map(self.by_number.get, _numbers(_PICKED_NUMBER, change.text)):
            if other and (other.title in change.title or "backport" in change.text.lower()):
                yield other

    def _without_duplicates(
        self, found: list[MiningResult], blobs: Mapping[str, Blobs]
    ) -> list[MiningResult]:
        """Of candidates that share a number or a fix, the oldest stays."""
        candidates = {o.change.merge: o for o in found if o.change and o.status == "candidate"}
        fixes = _fix_keys(
            self.repo,
            {
                merge: {path: blobs[merge][path] for path in outcome.source_files}
                for merge, outcome in candidates.items()
            },
        )
        first: dict[object, str] = {}
        kept = []
        for outcome in reversed(found):
            if outcome.change and outcome.status == "candidate":
                merge = outcome.change.merge
                copied = [other.merge for other in self._originals(outcome.change) if other]
                keys = [outcome.name, merge, *copied, fixes.get(merge, merge)]
                if original := next((first[key] for key in keys if key in first), None):
                    outcome = outcome.skipped("duplicate", f"{original} is the same change")
                first |= dict.fromkeys(keys, original or outcome.name)
            kept.append(outcome)
        return kept[::-1]


def _is_revert(change: MergedChange) -> bool:
    """A title such as "Revert to the default when empty" is not enough."""
    title = _without_type(change.title)
    if not title[:7].lower().startswith(("revert", "reapply")):
        return False
    return bool(_REVERT.match(title) or any(map(_REVERTED_COMMIT.search, change.messages)))


def _without_type(text: str) -> str:
    """`fix(scope): Revert ...` is a revert too."""
    return _TYPE_BEFORE_REVERT.sub("", text)


def _numbers(pattern: re.Pattern[str], text: str) -> list[int]:
    return [int(number) for groups in pattern.findall(text) for number in groups if number]


def _fix_keys(repo: Repo, fixes: Mapping[str, Blobs]) -> dict[str, object]:
    """Equal keys for equal edits. Only fixes that grow the same files alike are read."""
    oids = {oid for fix in fixes.values() for pair in fix.values() for oid in pair if oid}
    listed = repo.text("cat-file", "--batch-check=%(objectsize)", stdin="\n".join(oids).encode())
    sizes: dict[str | None, int] = {None: 0}
    for oid, size in zip(oids, listed.splitlines(), strict=True):
        sizes[oid] = int(size) if size.isdigit() else 0
    alike = defaultdict(list)
    for merge, fix in fixes.items():
        alike[tuple((path, sizes[new] - sizes[old]) for path, (old, new) in fix.items())].append(
            merge
        )
    read = {merge: fixes[merge] for merges in alike.values() if len(merges) > 1 for merge in merges}
    content = repo.blobs(
        oid for fix in read.values() for pair in fix.values() for oid in pair if oid
    )

    def edit(old: str | None, new: str | None) -> tuple[frozenset[object], ...]:
        before, after = (Counter(content.get(oid or "", b"").splitlines()) for oid in (old, new))
        return frozenset((before - after).items()), frozenset((after - before).items())

    return {
        merge: tuple((path, edit(*pair)) for path, pair in fix.items())
        for merge, fix in read.items()
    }
