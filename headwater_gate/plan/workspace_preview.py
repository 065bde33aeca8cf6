"""The files that one arm would give one probe, worked out without writing any of them."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property

from headwater_gate.agents.imports import always_loaded
from headwater_gate.agents.interface import Agent, AutoLoadedFiles
from headwater_gate.base.git import SYMLINK
from headwater_gate.base.sections import estimate_tokens
from headwater_gate.workspace.arms import ArmFiles
from headwater_gate.workspace.instruction_files import FileSource, link_target
from headwater_gate.workspace.trees import Change, File


@dataclass(frozen=True)
class WorkspacePreview:
    start: FileSource
    """The whole starting commit."""
    kept: Collection[str]
    """Its paths that every arm starts from: no instruction files and no probes."""
    arm_files: ArmFiles

    @cached_property
    def arm_change(self) -> Change:
        """What the arm adds to the starting commit, or removes from it."""
        return self.arm_files.over(self.start, self.kept)

    @cached_property
    def paths(self) -> set[str]:
        return {path for path in (*self.kept, *self.arm_change) if self.arm_change.get(path, True)}

    def files_at(self, *names: str) -> set[str]:
        """Return the files that have one of these names, or lie in a folder that has."""
        below = tuple(f"{name}/" for name in names)
        return {path for path in self.paths if f"{path}/".startswith(below)}

    def file(self, path: str) -> File | None:
        if path in self.arm_change or path not in self.paths:
            return self.arm_change.get(path)
        return self.start.read([path])[path]

    def real_path(self, path: str) -> str:
        file = self.arm_change.get(path)
        return link_target(path, file) if file and file.mode == SYMLINK else path

    def text(self, path: str) -> str:
        file = self.file(self.real_path(path))
        return file.content.decode(errors="replace") if file else ""

    def auto_loaded_files(self, agent: Agent) -> AutoLoadedFiles:
        return agent.auto_loaded_files(self.paths, self.text)

    def always_loaded(self, agent: Agent) -> list[str]:
        return always_loaded(agent, self.paths, self.text)

    def tokens_loaded(self, agent: Agent) -> int:
        files = set(map(self.real_path, self.always_loaded(agent)))
        return sum(estimate_tokens(self.text(path)) for path in files)

    def loaded_unasked(self, agent: Agent) -> set[str]:
        """Return the files that the agent's CLI may load without any tool call."""
        names = {*self.always_loaded(agent), *self.auto_loaded_files(agent).on_demand}
        return names | {self.real_path(name) for name in names}

    def differing_files(self, other: "WorkspacePreview") -> set[str]:
        return {
            path
            for path in (*self.arm_change, *other.arm_change)
            if self.file(path) != other.file(path)
        }

    def differs_beyond_files(self, other: "WorkspacePreview") -> bool:
        mine, theirs = self.arm_files.settings, other.arm_files.settings
        keys = {"deny_tools", "mcp", "preamble"}
        return mine.model_dump(include=keys) != theirs.model_dump(include=keys)


PreviewsByArm = Mapping[str, WorkspacePreview]
