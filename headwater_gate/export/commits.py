"""Make commits from whole files, and patches from those commits."""

import os
from pathlib import Path

from headwater_gate.base.git import Repo
from headwater_gate.workspace.trees import Change


class Commits:
    """A scratch repository, so that none of the user's git settings can affect a patch."""

    def __init__(self, folder: Path) -> None:
        self.repo = Repo.scratch(folder)
        self.repo.run("init", "-q", "--bare", "--template=", "--initial-branch=unborn")

    def commit(self, branch: str, change: Change, parent: str = "", seconds: int = 0) -> str:
        """Commit a change on top of `parent`, dated `seconds` after 1970, and return its hash."""
        header = (
            f"commit refs/heads/{branch}",
            f"committer export <export@invalid> {seconds} +0000",
            "data 0",
            f"from {parent}" if parent else "deleteall",
        )
        stream = [f"{line}\n".encode() for line in header]
        deletions_first = sorted(change.items(), key=lambda item: item[1] is not None)
        for path, file in deletions_first:
            quoted = "".join(f"\\{byte:03o}" for byte in os.fsencode(path))
            if file is None:
                stream.append(f'D "{quoted}"\n'.encode())
            else:
                line = f'M {file.mode} inline "{quoted}"\ndata {len(file.content)}\n'
                stream += [line.encode(), file.content, b"\n"]
        self.repo.run("fast-import", "--quiet", stdin=b"".join(stream))
        return self.repo.require_commit(branch)

    def patch(self, before: str, after: str) -> str:
        """Return a patch that is valid UTF-8. With a file in another encoding, it is binary."""
        diff = ("-c", "core.quotePath=true", "diff-tree", "-p", "--binary", before, after)
        try:
            return self.repo.run(*diff).decode()
        except UnicodeDecodeError:
            attributes = self.repo.root / "all-binary"
            attributes.write_bytes(b"* -diff\n")
            return self.repo.run("-c", f"core.attributesFile={attributes}", *diff).decode()
