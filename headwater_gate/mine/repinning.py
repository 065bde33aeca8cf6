"""After history is rewritten, point probes at the commits that now hold the same trees."""

import re
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from itertools import chain

from headwater_gate.base.git import Repo
from headwater_gate.mine.result import Reason
from headwater_gate.models.probe import Probe
from headwater_gate.probe_files.load import find_probe, read_fixture, working_reader
from headwater_gate.probe_files.write import update_probe, write_fixture

_HASH = re.compile(r"[0-9a-f]{40,64}")


def trees_of(repo: Repo, probe: Probe) -> tuple[str, ...]:
    """Return the trees of `base` and `reference`, or nothing if either commit is missing."""
    trees = _look_up(repo, [f"{pin}^{{tree}}" for pin in _pins(probe).values()])
    return tuple(trees.values()) if all(trees.values()) else ()


def gone_reasons(repo: Repo, probes: Iterable[Probe]) -> dict[str, Reason]:
    """Find the probes in use whose commits are missing. A shallow clone cannot tell."""
    commits = {probe.id: list(_pins(probe).values()) for probe in probes if not probe.quarantined}
    found = _look_up(repo, list(chain.from_iterable(commits.values())))
    if all(found.values()) or repo.is_shallow():
        return {}
    reasons = {}
    for probe_id, own_commits in commits.items():
        if missing := [commit[:10] for commit in own_commits if not found[commit]]:
            reasons[probe_id] = Reason(
                "commits-gone",
                f"this clone has no commit {' or '.join(missing)}. Fetch it, or let "
                "`headwater-gate mine` look for the same files under a new hash. "
                "If it finds none, delete the probe's folder and mine again",
            )
    return reasons


def repin(
    repo: Repo, probes: Mapping[str, Probe], *, dry_run: bool, note: Callable[[str], None]
) -> dict[str, Probe]:
    """Return all probes, with those whose commits were rewritten moved to the new commits."""
    repinner = _Repinner(repo)
    current = dict(probes)
    for probe in probes.values():
        if moved := repinner.repinned(probe):
            current[probe.id] = moved
            if not dry_run:
                repinner.write(probe, moved)
            points = "would point" if dry_run else "now points"
            note(
                f"{probe.id}: git history was rewritten, so the probe {points} at the new "
                f"commits that hold the same files. That makes it version {moved.version}"
            )
    return current


class _Repinner:
    def __init__(self, repo: Repo) -> None:
        self._repo = repo

    def repinned(self, probe: Probe) -> Probe | None:
        """Return the moved probe, if its commits left HEAD's history but their trees did not."""
        pins = _pins(probe)
        if not pins or not all(map(_HASH.fullmatch, pins.values())):
            return None
        if all(pin in self._history for pin in pins.values()):
            return None
        trees = trees_of(self._repo, probe) or (probe.mined.trees if probe.mined else ())
        if len(trees) != len(pins) or not all(tree in self._by_tree for tree in trees):
            return None
        moved = {
            key: self._by_tree[tree]
            for key, tree in zip(pins, trees, strict=True)
            if pins[key] not in self._history
        }
        return probe.model_copy(update={**moved, "version": probe.version + 1})

    def write(self, old: Probe, new: Probe) -> None:
        """Save a moved probe. Fixtures go first, so that the next run can finish a killed one."""
        root = self._repo.root
        for name, path in find_probe(root, old.id).fixtures.items():
            fixture = read_fixture(path, working_reader(root))
            tests = fixture.transcript.tests
            if tests and tests.digest == old.tests_digest:
                tests = tests.model_copy(update={"digest": new.tests_digest})
                transcript = fixture.transcript.model_copy(update={"tests": tests})
                moved = fixture.model_copy(update={"transcript": transcript})
                write_fixture(root, old.id, name, moved)
        update_probe(root, old.id, version=new.version, **_pins(new))

    @cached_property
    def _history(self) -> dict[str, str]:
        """Each commit's tree, oldest first."""
        if not self._repo.commit("HEAD"):
            return {}
        log = self._repo.text("log", "--date-order", "--reverse", "--format=%H %T", "HEAD", "--")
        return dict(line.split() for line in log.splitlines())

    @cached_property
    def _by_tree(self) -> dict[str, str]:
        """Each tree's newest commit, so that a merge is taken and not its branch's last commit."""
        return {tree: commit for commit, tree in self._history.items()}


def _pins(probe: Probe) -> dict[str, str]:
    named = {"base": probe.base, "reference": probe.reference}
    return {key: pin for key, pin in named.items() if pin}


def _look_up(repo: Repo, names: list[str]) -> dict[str, str]:
    """Resolve names to object ids with one git process. A missing one gets an empty string."""
    if not names:
        return {}
    asked = "".join(f"{' '.join(name.split())}\n" for name in names).encode()
    lines = repo.text("cat-file", "--batch-check=%(objectname)", stdin=asked).splitlines()
    pairs = zip(names, lines, strict=True)
    return {name: line if _HASH.fullmatch(line) else "" for name, line in pairs}
