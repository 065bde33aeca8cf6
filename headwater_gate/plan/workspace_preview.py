"""One probe's workspace in one arm, as far as a plan must know it: no file is written."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property

from headwater_gate.agents.imports import always_loaded
from headwater_gate.agents.interface import Agent, AutoLoadedFiles
from headwater_gate.base.git import SYMLINK
from headwater_gate.workspace.arms import ArmFiles
from headwater_gate.workspace.instruction_files import FileSource, link_target
from headwater_gate.workspace.trees import Change, File


@dataclass(frozen=True)
class WorkspacePreview:
    start: FileSource
    """The whole starting commit."""
    kept: Collection[str]
    """Its paths that every arm starts from: no instruction files and no probes."""
    overlay: ArmFiles

    @cached_property
    def laid(self) -> Change:
        return self.overlay.over(self.start, self.kept)

    @cached_property
    def paths(self) -> set[str]:
        return {path for path in (*self.kept, *self.laid) if self.laid.get(path, True)}

    def files_at(self, *names: str) -> set[str]:
        """Each name is a file or a folder."""
        below = tuple(f"{name}/" for name in names)
        return {path for path in self.paths if f"{path}/".startswith(below)}

    def file(self, path: str) -> File | None:
        if path in self.laid or path not in self.paths:
            return self.laid.get(path)
        return self.start.read([path])[path]

    def real_path(self, path: str) -> str:
        file = self.laid.get(path)
        return link_target(path, file) if file and file.mode == SYMLINK else path

    def text(self, path: str) -> str:
        file = self.file(self.real_path(path))
        return file.content.decode(errors="replace") if file else ""

    def loading(self, agent: Agent) -> AutoLoadedFiles:
        return agent.loading(self.paths, self.text)

    def always_loaded(self, agent: Agent) -> list[str]:
        return always_loaded(agent, self.paths, self.text)

    def loaded_unasked(self, agent: Agent) -> set[str]:
        names = {*self.always_loaded(agent), *self.loading(agent).on_demand}
        return names | {self.real_path(name) for name in names}

    def differing_files(self, other: "WorkspacePreview") -> set[str]:
        return {path for path in (*self.laid, *other.laid) if self.file(path) != other.file(path)}

    def differs_beyond_files(self, other: "WorkspacePreview") -> bool:
        mine, theirs = self.overlay.settings, other.overlay.settings
        keys = {"deny_tools", "mcp", "preamble"}
        return mine.model_dump(include=keys) != theirs.model_dump(include=keys)


PreviewsByArm = Mapping[str, WorkspacePreview]
"""By arm."""
