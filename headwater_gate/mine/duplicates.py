"""Skip candidates that repeat an older one: a backport, or the same fix merged twice."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping

from headwater_gate.base.git import Repo
from headwater_gate.mine.diffs import Blobs
from headwater_gate.mine.result import MiningResult
from headwater_gate.mine.reverts import RelatedChanges

_TITLE_LABELS = re.compile(r"\[.*?\]|\(#\d+\)")


def skip_duplicates(
    repo: Repo, results: list[MiningResult], diffs: Mapping[str, Blobs], related: RelatedChanges
) -> list[MiningResult]:
    """Of candidates that share a number or a fix, keep the oldest. `results` is newest first."""
    fingerprints = _fingerprints(repo, _possibly_equal(repo, results, diffs))
    first_with: dict[object, str] = {}
    oldest_first = []
    for result in reversed(results):
        if result.change and result.status == "candidate":
            merge = result.change.merge
            copied = [other.merge for other in related.originals(result.change)]
            keys = [result.name, merge, *copied, fingerprints.get(merge, merge)]
            original = next((first_with[key] for key in keys if key in first_with), None)
            if original:
                result = result.skipped("duplicate", f"{original} is the same change")
            first_with |= dict.fromkeys(keys, original or result.name)
        oldest_first.append(result)
    return oldest_first[::-1]


def _possibly_equal(
    repo: Repo, results: list[MiningResult], diffs: Mapping[str, Blobs]
) -> dict[str, Blobs]:
    """The fixes that are worth reading to compare them, by merge commit.

    A repeat changes the same files by the same number of bytes. In a long history hundreds do so
    by chance, so it must also have the same title, or change its tests by the same number too.
    """
    by_paths = defaultdict(list)
    for result in results:
        if result.change and result.status == "candidate":
            by_paths[result.source_files].append((result, result.change))
    sharing_paths = []
    for group in by_paths.values():
        if len(group) > 1:
            sharing_paths += group
    sizes = repo.sizes(_objects(diffs[change.merge] for _, change in sharing_paths))

    def growth(diff: Blobs, paths: tuple[str, ...]) -> tuple[object, ...]:
        ends = (diff[path] for path in paths)
        return paths, *(sizes.get(new or "", 0) - sizes.get(old or "", 0) for old, new in ends)

    alike: dict[object, dict[str, Blobs]] = defaultdict(dict)
    for result, change in sharing_paths:
        diff = diffs[change.merge]
        title = _TITLE_LABELS.sub("", change.title).strip().lower()
        fix = {path: diff[path] for path in result.source_files}
        fix_growth = growth(diff, result.source_files)
        for sign in (title, growth(diff, result.test_files)):
            alike[fix_growth, sign][change.merge] = fix
    fixes: dict[str, Blobs] = {}
    for members in alike.values():
        if len(members) > 1:
            fixes |= members
    return fixes


def _fingerprints(repo: Repo, fixes: Mapping[str, Blobs]) -> dict[str, object]:
    """Give equal edits equal values, by merge commit."""
    contents = repo.blobs(_objects(fixes.values()))

    def lines(oid: str | None) -> Counter[bytes]:
        return Counter(contents.get(oid or "", b"").splitlines())

    fingerprints: dict[str, object] = {}
    for merge, fix in fixes.items():
        edits = []
        for path, (old, new) in fix.items():
            before, after = lines(old), lines(new)
            changed = {line for line, _ in before.items() ^ after.items()}
            edits.append((path, frozenset((line, after[line] - before[line]) for line in changed)))
        fingerprints[merge] = tuple(edits)
    return fingerprints


def _objects(fixes: Iterable[Blobs]) -> set[str]:
    oids: set[str] = set()
    for fix in fixes:
        for pair in fix.values():
            oids.update(filter(None, pair))
    return oids
