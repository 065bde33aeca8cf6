"""Skip candidates that repeat an older one: a backport, or the same fix merged twice."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping

from headwater_gate.base.git import Repo
from headwater_gate.mine.diffs import Blobs
from headwater_gate.mine.result import MiningResult
from headwater_gate.mine.reverts import RelatedChanges


def skip_duplicates(
    repo: Repo, results: list[MiningResult], diffs: Mapping[str, Blobs], related: RelatedChanges
) -> list[MiningResult]:
    """Of candidates that share a number or a fix, keep the oldest. `results` is newest first."""
    fixes = {}
    for result in results:
        if result.change and result.status == "candidate":
            diff = diffs[result.change.merge]
            fixes[result.change.merge] = {path: diff[path] for path in result.source_files}
    fingerprints = _fingerprints(repo, fixes)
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


def _fingerprints(repo: Repo, fixes: Mapping[str, Blobs]) -> dict[str, object]:
    """Give equal edits equal values, by merge commit.

    Only fixes that change the same files by the same number of bytes can be equal, so the others
    are not read, and get no value.
    """
    sizes = _sizes(repo, _objects(fixes.values()))
    by_growth = defaultdict(list)
    for merge, fix in fixes.items():
        growth = tuple((path, sizes[new] - sizes[old]) for path, (old, new) in fix.items())
        by_growth[growth].append(merge)
    similar = {}
    for merges in by_growth.values():
        if len(merges) > 1:
            similar.update({merge: fixes[merge] for merge in merges})
    contents = repo.blobs(_objects(similar.values()))

    def lines(oid: str | None) -> Counter[bytes]:
        return Counter(contents.get(oid or "", b"").splitlines())

    fingerprints: dict[str, object] = {}
    for merge, fix in similar.items():
        edits = []
        for path, (old, new) in fix.items():
            before, after = lines(old), lines(new)
            removed, added = before - after, after - before
            edits.append((path, frozenset(removed.items()), frozenset(added.items())))
        fingerprints[merge] = tuple(edits)
    return fingerprints


def _objects(fixes: Iterable[Blobs]) -> set[str]:
    oids: set[str] = set()
    for fix in fixes:
        for pair in fix.values():
            oids.update(filter(None, pair))
    return oids


def _sizes(repo: Repo, oids: set[str]) -> dict[str | None, int]:
    listed = repo.text("cat-file", "--batch-check=%(objectsize)", stdin="\n".join(oids).encode())
    sizes: dict[str | None, int] = {None: 0}
    for oid, size in zip(oids, listed.splitlines(), strict=True):
        sizes[oid] = int(size) if size.isdigit() else 0
    return sizes
