"""What each arm lays over a start tree."""

import hashlib
import stat
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from headwater_gate.base.errors import BadInput
from headwater_gate.base.git import EXECUTABLE, REGULAR, SHELF, Repo, on_shelf
from headwater_gate.base.patterns import matcher
from headwater_gate.base.settings import ABSENT, BASELINE, Arm, Gate
from headwater_gate.base.trial import PlannedArm
from headwater_gate.shelf.layout import GATE_FILE
from headwater_gate.workspace.corpus import Corpus, commit_source, read_corpus, working_source
from headwater_gate.workspace.trees import Change, File


@dataclass(frozen=True)
class Overlay:
    corpus: Corpus = field(default_factory=Corpus)
    settings: Arm = field(default_factory=Arm)
    added: Mapping[str, File] = field(default_factory=dict)

    def over(self, start_paths: Collection[str]) -> Change:
        laid: dict[str, File | None] = dict(self.corpus.over(start_paths))
        if self.settings.remove:
            removed = matcher(self.settings.remove)
            laid = {path: file for path, file in laid.items() if not removed(path)}
            laid |= dict.fromkeys(filter(removed, start_paths))
        return {**laid, **self.added}

    def planned(self) -> PlannedArm:
        removed = matcher(self.settings.remove)
        kept = {path: file for path, file in self.corpus.files.items() if not removed(path)}
        digests = {
            path: hashlib.sha256(file.mode.encode() + file.content).hexdigest()[:16]
            for path, file in sorted({**kept, **self.added}.items())
        }
        return PlannedArm(settings=self.settings, files=digests)


def read_overlays(
    repo: Repo, gate: Gate, names: Collection[str], base: str | None
) -> dict[str, Overlay]:
    today = read_corpus(working_source(repo), gate.corpus)

    def overlay(name: str) -> Overlay:
        if name == ABSENT:
            return Overlay()
        if name != BASELINE:
            arm = gate.arms.get(name, Arm())
            return Overlay(today, arm, _added_files(repo, name, arm))
        if not base:
            raise BadInput(
                "the arm `baseline` needs a commit", "add `--base origin/main`, or alike"
            )
        return Overlay(read_corpus(commit_source(repo, base), gate.corpus))

    return {name: overlay(name) for name in names}


def _added_files(repo: Repo, name: str, arm: Arm) -> dict[str, File]:
    assert isinstance(arm.add, dict)
    files = {}
    for target, source in arm.add.items():
        origin = (repo.root / source).resolve()
        found = sorted(path for path in (origin, *origin.rglob("*")) if path.is_file())
        if not found or on_shelf(f"{target}/") or not all(_may_add(repo, path) for path in found):
            raise BadInput(
                f"the arm `{name}` cannot add {source} as {target}",
                "name a file or folder of this repository; neither it nor its place may hold the "
                "shelf or .git",
                file=GATE_FILE,
            )
        for path in found:
            place = target if path == origin else f"{target}/{path.relative_to(origin).as_posix()}"
            mode = EXECUTABLE if path.stat().st_mode & stat.S_IXUSR else REGULAR
            files[place] = File(path.read_bytes(), mode)
    return files


def _may_add(repo: Repo, path: Path) -> bool:
    """The shelf and the history hold the answers."""
    real, root = path.resolve(), repo.root.resolve()
    answers = (root / SHELF, root / ".git")
    return real.is_relative_to(root) and not any(map(real.is_relative_to, answers))
