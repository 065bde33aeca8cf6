"""Commits made anew from whole files, and the patches between them."""

import os
from pathlib import Path

from headwater_gate.base.git import Repo
from headwater_gate.workspace.trees import Change


class Commits:
    """A bare repository of ours, so that no setting or attribute of the user's shapes a patch."""

    def __init__(self, folder: Path) -> None:
        self.repo = Repo.scratch(folder)
        self.repo.run("init", "-q", "--bare", "--template=", "--initial-branch=unborn")

    def commit(self, branch: str, change: Change, parent: str = "", seconds: int = 0) -> str:
        head = f"commit refs/heads/{branch}\ncommitter export <export@invalid> {seconds} +0000\n"
        stream = [f"{head}data 0\n{f'from {parent}' if parent else 'deleteall'}\n".encode()]
        for path, file in sorted(change.items(), key=lambda each: each[1] is not None):
            quoted = "".join(f"\\{byte:03o}" for byte in os.fsencode(path))
            if file is None:
                stream.append(f'D "{quoted}"\n'.encode())
            else:
                line = f'M {file.mode} inline "{quoted}"\ndata {len(file.content)}\n'
                stream += [line.encode(), file.content, b"\n"]
        self.repo.run("fast-import", "--quiet", stdin=b"".join(stream))
        return self.repo.require_commit(branch)

    def patch(self, before: str, after: str) -> str:
        """Always valid UTF-8: a file in another encoding goes as binary, a path as escapes."""
        diff = ("-c", "core.quotePath=true", "diff-tree", "-p", "--binary", before, after)
        try:
            return self.repo.run(*diff).decode()
        except UnicodeDecodeError:
            attributes = self.repo.root / "all-binary"
            attributes.write_bytes(b"* -diff\n")
            return self.repo.run("-c", f"core.attributesFile={attributes}", *diff).decode()
