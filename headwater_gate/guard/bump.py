"""Raise versions and retire probes, for the `bump` and `quarantine` commands."""

from pathlib import Path
from typing import NamedTuple

from headwater_gate.base.errors import BadInput
from headwater_gate.base.git import Repo
from headwater_gate.grade.verdicts import GRADER_VERSION
from headwater_gate.guard.changes import next_parents
from headwater_gate.guard.flips import Flip, fixture_flips
from headwater_gate.guard.published import GATE, highest_version
from headwater_gate.models.probe import Probe
from headwater_gate.probe_files.load import (
    find_gate,
    load_fixtures,
    load_gate,
    load_probe,
    load_shelf,
)
from headwater_gate.probe_files.write import set_verdict, update_gate, update_probe


class Bumped(NamedTuple):
    subject: str
    old: int
    new: int
    flips: list[Flip]

    def __str__(self) -> str:
        head = f"{self.subject}: version {self.old} -> {self.new}"
        return "\n".join([head, *(f"  accepted: {flip}" for flip in self.flips)])


def bump_probe(repo: Repo, probe_id: str) -> Bumped:
    """Raise a probe's version, and record the verdicts that its fixtures get now."""
    probe = load_probe(repo.root, probe_id)
    if _configured_grader(repo.root) < GRADER_VERSION:
        raise BadInput(
            "gate.yml is set to an older grader, which must be updated before a probe is bumped",
            "run `headwater-gate bump` with no id first",
            file=find_gate(repo.root),
        )
    flips = _flips(repo.root, probe)
    version = _next_version(repo, probe.id, probe.version)
    update_probe(repo.root, probe_id, version=version)
    _accept(repo.root, flips)
    return Bumped(f"probe {probe_id}", probe.version, version, flips)


def bump_gate(repo: Repo) -> Bumped:
    """Raise gate.yml's version. After an upgrade, also accept the new grader and its verdicts."""
    gate = load_gate(repo.root)
    version = _next_version(repo, GATE, gate.version)
    if _configured_grader(repo.root) == GRADER_VERSION:
        update_gate(repo.root, version=version)
        return Bumped(find_gate(repo.root), gate.version, version, [])
    flips = []
    for probe in load_shelf(repo.root).probes.values():
        flips += _flips(repo.root, probe)
    _accept(repo.root, flips)
    update_gate(repo.root, version=version, grader=GRADER_VERSION)
    subject = f"{find_gate(repo.root)}: grader {gate.grader} -> {GRADER_VERSION}"
    return Bumped(subject, gate.version, version, flips)


def quarantine(repo: Repo, probe_id: str, reason: str | None) -> Bumped:
    """Retire a probe, or bring it back if `reason` is None. A new reason alone needs no bump."""
    probe = load_probe(repo.root, probe_id)
    if reason is not None and not reason.strip():
        raise BadInput("the reason is empty", "say why the probe is retired")
    is_unchanged = bool(reason) == bool(probe.quarantined)
    version = probe.version if is_unchanged else _next_version(repo, probe.id, probe.version)
    update_probe(repo.root, probe_id, version=version, quarantined=reason)
    state = "in quarantine" if reason else "out of quarantine"
    return Bumped(f"probe {probe_id} is {state}", probe.version, version, [])


def _configured_grader(root: Path) -> int:
    """Return the grader that gate.yml is set to, unless it is too new for this release."""
    grader = load_gate(root).grader
    if grader > GRADER_VERSION:
        cause = f"gate.yml is set to grader {grader}, but this release has grader {GRADER_VERSION}"
        raise BadInput(cause, "upgrade headwater-gate", file=find_gate(root))
    return grader


def _next_version(repo: Repo, id: str, current: int) -> int:
    """Return a version that was never used: not in a merged branch, a revert or a remote."""
    return max(current, highest_version(repo, next_parents(repo), id)) + 1


def _flips(root: Path, probe: Probe) -> list[Flip]:
    return fixture_flips(probe, load_fixtures(root, probe.id))


def _accept(root: Path, flips: list[Flip]) -> None:
    for flip in flips:
        set_verdict(root, flip.probe, flip.fixture, flip.now.verdict)
