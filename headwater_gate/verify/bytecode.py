"""Python bytecode from runs of the start tree and the reference, for files that are the same.

Never from an agent's change, and never for an agent's eyes: it stays in the verifier's memory.
"""

import os
from contextlib import suppress
from pathlib import Path

from headwater_gate.workspace.trees import File, read_file


class Bytecode:
    def __init__(self) -> None:
        self._compiled: dict[tuple[str, File], tuple[int, dict[str, bytes]]] = {}

    def learn(self, tree: Path) -> None:
        for folder in tree.rglob("__pycache__"):
            by_source: dict[Path, dict[str, bytes]] = {}
            for file in folder.glob("*.pyc"):
                if compiled := read_file(file):
                    source = folder.with_name(f"{file.name.partition('.')[0]}.py")
                    by_source.setdefault(source, {})[file.name] = compiled.content
            for source, files in by_source.items():
                if content := read_file(source):
                    key = (source.relative_to(tree).as_posix(), content)
                    self._compiled[key] = (source.lstat().st_mtime_ns, files)

    def lend(self, tree: Path) -> None:
        """Python trusts bytecode by its source's time, so only an identical source gets that."""
        for (path, content), (modified, files) in self._compiled.copy().items():
            source = tree / path
            if os.path.realpath(source) != str(source) or read_file(source) != content:
                continue
            folder = source.with_name("__pycache__")
            if folder.is_symlink():
                continue
            with suppress(FileExistsError):
                folder.mkdir(exist_ok=True)
                os.utime(source, ns=(modified, modified))
                for name, compiled in files.items():
                    with (folder / name).open("xb") as file:
                        file.write(compiled)
