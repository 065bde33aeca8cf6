"""The guard's rules."""

import shlex
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from headwater_gate.base.finding import Finding
from headwater_gate.base.git import PROBES_DIR, Repo, in_probes_dir
from headwater_gate.grade.verdicts import GRADER_VERSION, abbreviate
from headwater_gate.guard.changes import MIXED, UNREADABLE, ChangeSet, possible_defaults
from headwater_gate.guard.flips import example_flips, fixture_flips
from headwater_gate.guard.published import GATE, past_versions
from headwater_gate.guard.semantic_diff import Difference, gate_changes, probe_changes
from headwater_gate.guard.snapshot import LoadedProbe, Snapshot, git_snapshot, working_snapshot
from headwater_gate.guard.sources import changed_sources
from headwater_gate.guard.tiers import narrowed_tiers
from headwater_gate.probe_files.layout import GATE_FILE, by_folder, probe_of

_ACCEPT_GRADER = f"headwater-gate bump && git add -u :/{PROBES_DIR}/"
_RUNS_TESTS = {"base", "reference", "hidden", "tests", "checks"}


class Earlier(NamedTuple):
    """gate.yml or a probe, in one of the commits that the change_set answers to."""

    version: int
    changes: list[Difference]
    flips: list[str]


def find_problems(repo: Repo, change_set: ChangeSet) -> list[Finding]:
    ids = set.intersection(
        *({probe_of(p) for p in c if in_probes_dir(p)} for c in change_set.changed_paths)
    ) - {""}
    new = git_snapshot(repo, change_set.commit, None if change_set.regrade else ids)
    olds = [git_snapshot(repo, commit, ids) for commit in change_set.parents]
    graders = {side.gate.grader for side in (new, *olds) if side.gate}
    if graders - {GRADER_VERSION} and not change_set.regrade:
        new = git_snapshot(repo, change_set.commit, None)
    findings = [*_faults(new), *_Comparison(repo, change_set, new, olds).findings(ids)]
    if change_set.on_disk:
        findings += _faults(working_snapshot(repo))
    return list(dict.fromkeys(findings))


def _faults(shelf: Snapshot) -> Iterator[Finding]:
    """What is wrong with a shelf whatever came before it."""
    for error in shelf.errors:
        yield Finding(UNREADABLE, error.file or PROBES_DIR, error.line or 1, error.cause, error.fix)
    pinned = shelf.gate.grader if shelf.gate else GRADER_VERSION
    if pinned != GRADER_VERSION and (path := shelf.gate_file):
        line = shelf.line(path, "grader")
        message = f"the shelf pins grader {pinned}, and this release has grader {GRADER_VERSION}"
        if pinned > GRADER_VERSION:
            yield Finding("grader-too-old", path, line, message, "upgrade headwater-gate")
            return
        yield Finding("grader-changed", path, line, message, _ACCEPT_GRADER)
    for id, loaded in shelf.probes.items():
        fix = _bump_command(id)
        if pinned != GRADER_VERSION:
            fix = _ACCEPT_GRADER
        elif loaded.probe.expect.form == "patched":
            fix = f"record it anew with `headwater-gate validate {id}`, or accept the flip: {fix}"
        for flip in fixture_flips(loaded.probe, loaded.fixtures):
            path = loaded.files.fixtures[flip.fixture]
            yield Finding("fixture-flips", path, shelf.line(path, "verdict"), str(flip), fix)


@dataclass
class _Comparison:
    repo: Repo
    change_set: ChangeSet
    new: Snapshot
    olds: list[Snapshot]
    changed: list[str] = field(default_factory=list)
    """The files that mean something which they meant in none of the olds."""
    renumbered: dict[str, int] = field(default_factory=dict)
    """By id, the versions that are above those of all the olds."""
    sources: set[str] = field(default_factory=set)
    """The changed files that an arm adds."""

    def findings(self, ids: set[str]) -> Iterator[Finding]:
        gated = [old for old in self.olds if old.gate_file]
        if not self.new.gate_file:
            if len(gated) == len(self.olds) and self._was_published(f"{PROBES_DIR}/"):
                # Restoring more than is gone would undo edits to the probes that are left.
                whole = self.olds[0].ids - self.new.ids
                fix = self._restore(f"{PROBES_DIR}/" if whole else str(gated[0].gate_file))
                yield Finding("shelf-deleted", GATE_FILE, 1, "the shelf was deleted or moved", fix)
            return
        if gate := self.new.gate:
            earlier = [Earlier(o.gate.version, self._gate_changes(o), []) for o in gated if o.gate]
            self.sources = set(self._changed_sources(gated))
            yield from self._version(GATE, self.new.gate_file, gate.version, earlier)
        for id in sorted(ids):
            if loaded := self.new.probes.get(id):
                earlier = [self._earlier(old, loaded) for old in gated if id in old.probes]
                yield from self._version(id, loaded.files.settings, loaded.probe.version, earlier)
            elif id not in self.new.ids and all(o.gate_file and id in o.ids for o in self.olds):
                yield from self._deletion(id)
        if gated:
            yield from self._reused_versions()
        yield from self._mixed()

    def _gate_changes(self, old: Snapshot) -> list[Difference]:
        assert old.gate and self.new.gate
        changes = gate_changes(old.gate, self.new.gate)
        for path, arm in self._changed_sources([old]).items():
            changes.append(Difference(("arms", arm, "add"), f"its source {path} changed"))
        return changes

    def _changed_sources(self, olds: list[Snapshot]) -> dict[str, str]:
        """Each changed source, with the name of an arm that adds it both before and after."""
        found: dict[str, str] = {}
        for old in olds:
            if not (old.gate and old.commit and (gate := self.new.gate)):
                continue
            for name in sorted(gate.arms.keys() & old.gate.arms):
                paths = changed_sources(
                    self.repo, gate, gate.arms[name], old.commit, self.change_set.commit
                )
                found |= dict.fromkeys(paths, name)
        return found

    def _reused_versions(self) -> Iterator[Finding]:
        """A version that is new to the olds may have had another meaning before, or elsewhere."""
        for id, commits in self._commits_with_the_same_version().items():
            snapshots = (git_snapshot(self.repo, commit, {id} - {GATE}) for commit in commits)
            meanings = [self._changes_since(snapshot, id) for snapshot in snapshots]
            known = [changes for changes in meanings if changes is not None]
            if not known or not all(known):
                continue
            path = self.new.probes[id].files.settings if id else str(self.new.gate_file)
            taken = f"{_subject(id)} had version {self.renumbered[id]} in commit {commits[0][:12]}"
            details = "".join(f"\n    {change}" for change in known[0])
            message = f"{taken}, with another meaning{details}"
            fix = _raise_command(id, path) + (
                "\n  then commit that" if self.change_set.commit else ""
            )
            yield Finding("version-taken", path, self.new.line(path, "version"), message, fix)

    def _commits_with_the_same_version(self) -> dict[str, list[str]]:
        if not self.renumbered:
            return {}
        # A pull request answers to its target alone, whatever else the runner has fetched.
        is_local = self.change_set.is_push or not self.change_set.commit
        published = possible_defaults(self.repo) if is_local else []
        if self.change_set.commit:
            published += self.change_set.parents
        history = past_versions(self.repo, published, self.renumbered)
        # A probe that was never published may be deleted, and its id used again.
        kept = {GATE}.union(*(old.ids for old in self.olds)).intersection(self.renumbered)
        if kept and not self.change_set.commit:
            history += past_versions(self.repo, self.change_set.parents, kept)
        found: dict[str, list[str]] = {}
        for id, version, commit in dict.fromkeys(history):
            if version == self.renumbered[id]:
                found.setdefault(id, []).append(commit)
        return found

    def _changes_since(self, old: Snapshot, id: str) -> list[Difference] | None:
        """None if it did not load then."""
        if id == GATE:
            return self._gate_changes(old) if old.gate else None
        return self._earlier(old, self.new.probes[id]).changes if id in old.probes else None

    def _earlier(self, old: Snapshot, now: LoadedProbe) -> Earlier:
        then, gate = old.probes[now.probe.id], self.new.gate
        new_grader = bool(old.gate and gate and old.gate.grader != gate.grader)
        changes = probe_changes(then, now, gate, new_grader)
        return Earlier(then.probe.version, changes, example_flips(then.probe.expect, now.probe))

    def _version(
        self, id: str, path: str, version: int, earlier: list[Earlier]
    ) -> Iterator[Finding]:
        """Either it is what one of the olds had, or its version is above them all."""
        if all(version > e.version for e in earlier):
            self.renumbered[id] = version
        if not earlier or any(not e.changes and version >= e.version for e in earlier):
            return
        if all(e.changes for e in earlier):
            self.changed.append(path)
        versions = [e.version for e in earlier]
        if version > max(versions):
            return
        theirs, changes, flips = min(earlier, key=lambda e: (e.version < version, e.version))
        subject = _subject(id)
        details = "".join(f"\n    {line}" for line in (*changes, *flips))
        fix = self._raising(id, path, version, versions)
        keys: tuple[str, ...] = ("version",)
        if version > min(versions):
            name = "version-taken"
            where = "the remote" if self.change_set.is_push else "the other branch"
            message = f"{subject} is at version {theirs} on {where}, with another meaning"
        elif version < theirs:
            name, message = "version-lowered", f"{subject} went from version {theirs} to {version}"
        else:
            name, keys = "needs-bump", changes[0].keys
            message = f"{subject} changed in meaning, and its version is still {version}"
        if self._needs_validating(id, changes):
            fix += f"\n  then prove it again: headwater-gate validate {id}".rstrip()
        yield Finding(name, path, self.new.line(path, *keys), message + details, fix)

    def _raising(self, id: str, path: str, version: int, versions: list[int]) -> str:
        """`bump` knows this branch and the remotes, but not the target of `--base`."""
        command = _raise_command(id, path)
        if not self.change_set.commit:
            return command
        if self.change_set.is_push:
            return f"{command}\n  then commit that, and push again"
        if len(set(versions)) > 1:
            command = f"merge the target into this branch, then: {command}"
        elif version < versions[0]:
            command = f"set `version: {versions[0] + 1}` in {path}"
        return f"{command}\n  then commit that"

    def _needs_validating(self, id: str, changes: list[Difference]) -> bool:
        keys = {change.keys[0] for change in changes}
        if not id:
            return bool(keys & _RUNS_TESTS)
        patched = self.new.probes[id].probe.expect.form == "patched"
        return patched and bool(keys & {*_RUNS_TESTS, "expect"})

    def _deletion(self, id: str) -> Iterator[Finding]:
        folder = f"{PROBES_DIR}/{id}/"
        if not self._was_published(folder):
            return
        then = self.olds[0].probes.get(id)
        twins = [
            name
            for name, now in self.new.probes.items()
            if then and now.probe.prompts == then.probe.prompts and name not in self.olds[0].ids
        ]
        what = f"renamed to {twins[0]}" if twins else "deleted or moved"
        message = f"probe {id} was {what}, and its results would lose their meaning"
        retire = f'\n  to retire it: headwater-gate quarantine {id} --reason "..."'
        yield Finding(
            "probe-deleted", f"{folder}probe.yml", 1, message, self._restore(folder) + retire
        )

    def _was_published(self, folder: str) -> bool:
        """True unless the remote's default branch is known never to have held it."""
        branches = possible_defaults(self.repo)
        if not branches or self.repo.is_shallow():
            return True
        search = ("rev-list", "-1", "--full-history", "--stdin", "--", folder)
        return bool(self.repo.text(*search, stdin="\n".join(branches).encode()))

    def _restore(self, path: str) -> str:
        return f"git checkout {self.change_set.parents[0][:12]} -- :/{path}"

    def _mixed(self) -> Iterator[Finding]:
        judges = [f"the meaning of {abbreviate(self.changed)}"] if self.changed else []
        if narrowed := self._narrowed_tiers():
            judges.append(f"the choice of probes in tier {abbreviate(narrowed)}")
        if judges and (corpus := self._changed_corpus()):
            message = (
                f"instruction files ({abbreviate(corpus)}) changed together with what judges them: "
                f"{' and '.join(judges)}"
            )
            fix = "split it into two pull requests"
            if not self.change_set.commit:
                unstage = f"git restore --staged --source {self.change_set.parents[0][:12]} --"
                files = shlex.join(f":/{path}" for path in corpus)
                fix = f"split it: commit the shelf first, after `{unstage} {files}`"
            yield Finding(MIXED, corpus[0], 1, message, fix)

    def _narrowed_tiers(self) -> list[str]:
        """Those that run fewer probes than in each of the olds. That alone needs no bump."""
        narrowed = []
        for old in self.olds:
            gate = self.new.gate
            if not (old.gate and old.commit and gate) or old.gate.tiers == gate.tiers:
                return []
            ids = by_folder(self.repo.entries(old.commit, f"{PROBES_DIR}/"))
            narrowed.append(set(narrowed_tiers(old.gate, gate, ids)))
        return sorted(set.intersection(*narrowed))

    def _changed_corpus(self) -> list[str]:
        changed = frozenset.intersection(*self.change_set.changed_paths) - self.sources
        paths = sorted(path for path in changed if not in_probes_dir(path))
        if not paths:
            return []
        # Imported late: most edits of a probe end above, and need not wait for it.
        from headwater_gate.guard.instruction_files import instruction_files_among

        gates = [side.gate for side in (self.new, *self.olds) if side.gate]
        return instruction_files_among(paths, gates, self.repo, self.change_set.commit)


def _subject(id: str) -> str:
    return f"probe {id}" if id else "gate.yml"


def _raise_command(id: str, path: str) -> str:
    return _bump_command(id) if id else f"headwater-gate bump && git add :/{path}"


def _bump_command(id: str) -> str:
    return f"headwater-gate bump {id} && git add -u :/{PROBES_DIR}/{id}"
