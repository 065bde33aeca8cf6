"""Raise versions and retire probes and rules, for the `bump` and `quarantine` commands."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from headwater_gate.base.errors import BadInput
from headwater_gate.base.git import Repo
from headwater_gate.grade.verdicts import GRADER_VERSION
from headwater_gate.guard.changes import next_parents
from headwater_gate.guard.flips import Flip, fixture_flips
from headwater_gate.guard.published import GATE, highest_version
from headwater_gate.models.probe import Probe
from headwater_gate.models.rules import Examples
from headwater_gate.obedience.examples import EXPECTED_RESULTS, WrongExample, wrong_examples
from headwater_gate.probe_files.layout import RULE_PREFIX
from headwater_gate.probe_files.load import (
    find_gate,
    find_rule,
    load_fixtures,
    load_gate,
    load_probe,
    load_rules,
    load_shelf,
)
from headwater_gate.probe_files.write import set_verdict, update_gate, update_probe, update_rule


class Bumped(NamedTuple):
    subject: str
    old: int
    new: int
    flips: Sequence[Flip | str]

    def __str__(self) -> str:
        head = f"{self.subject}: version {self.old} -> {self.new}"
        return "\n".join([head, *(f"  accepted: {flip}" for flip in self.flips)])


def bump(repo: Repo, id: str | None) -> Bumped:
    """Raise the version of the probe or the rule with this id, or else that of gate.yml."""
    if id is None:
        return bump_gate(repo)
    if name := find_rule(repo.root, id):
        return bump_rule(repo, name)
    return bump_probe(repo, id)


def bump_rule(repo: Repo, name: str) -> Bumped:
    """Raise a rule's version, and move each example that now has the opposite result."""
    rule = load_rules(repo.root)[name]
    version = next_version(repo, RULE_PREFIX + name, rule.version)
    flips = [one for one in wrong_examples(rule) if one.graded.result in EXPECTED_RESULTS.values()]
    keys = {"examples": _with_examples_moved(rule.examples, flips)} if flips else {}
    update_rule(repo.root, name, version=version, **keys)
    moved = [f"the example `{flip.text}` now gets {flip.graded.result}" for flip in flips]
    return Bumped(f"rule {name}", rule.version, version, moved)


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
    version = next_version(repo, probe.id, probe.version)
    update_probe(repo.root, probe_id, version=version)
    _accept(repo.root, flips)
    return Bumped(f"probe {probe_id}", probe.version, version, flips)


def bump_gate(repo: Repo) -> Bumped:
    """Raise gate.yml's version. After an upgrade, also accept the new grader and its verdicts."""
    gate = load_gate(repo.root)
    version = next_version(repo, GATE, gate.version)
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


def quarantine(repo: Repo, id: str, reason: str | None) -> Bumped:
    """Retire a probe or a rule, or bring it back if `reason` is None."""
    name = find_rule(repo.root, id)
    kind = "rule" if name else "probe"
    current = load_rules(repo.root)[name] if name else load_probe(repo.root, id)
    if reason is not None and not reason.strip():
        raise BadInput("the reason is empty", f"say why the {kind} is retired")
    version = current.version
    if bool(reason) != bool(current.quarantined):  # A new reason alone needs no bump.
        version = next_version(repo, RULE_PREFIX + name if name else id, version)
    update = update_rule if name else update_probe
    update(repo.root, name or id, version=version, quarantined=reason)
    state = "in quarantine" if reason else "out of quarantine"
    return Bumped(f"{kind} {name or id} is {state}", current.version, version, [])


def _with_examples_moved(examples: Examples, flips: list[WrongExample]) -> Examples:
    lists = {key: list(texts) for key, texts in examples}
    for flip in flips:
        lists[flip.listed_under].remove(flip.text)
        lists["obeys" if flip.listed_under == "breaks" else "breaks"].append(flip.text)
    return Examples.model_validate(lists)


def _configured_grader(root: Path) -> int:
    """Return the grader that gate.yml is set to, unless it is too new for this release."""
    grader = load_gate(root).grader
    if grader > GRADER_VERSION:
        cause = f"gate.yml is set to grader {grader}, but this release has grader {GRADER_VERSION}"
        raise BadInput(cause, "upgrade headwater-gate", file=find_gate(root))
    return grader


def next_version(repo: Repo, id: str, current: int) -> int:
    """Return a version that was never used: not in a merged branch, a revert or a remote."""
    return max(current, highest_version(repo, next_parents(repo), id)) + 1


def _flips(root: Path, probe: Probe) -> list[Flip]:
    return fixture_flips(probe, load_fixtures(root, probe.id))


def _accept(root: Path, flips: list[Flip]) -> None:
    for flip in flips:
        set_verdict(root, flip.probe, flip.fixture, flip.now.verdict)
