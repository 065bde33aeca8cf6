"""A real git repository, and the real command run inside it."""

import json
import os
import subprocess
import sys
from pathlib import Path

GATE = (sys.executable, "-m", "headwater_gate")


class Project:
    def __init__(self, root: Path):
        self.root = root
        root.mkdir(parents=True, exist_ok=True)
        self.git("init", "-q", "-b", "main")

    def git(self, *args):
        done = subprocess.run(["git", *args], cwd=self.root, capture_output=True)
        assert done.returncode == 0, done.stderr + done.stdout
        return os.fsdecode(done.stdout).strip()

    def write(self, files):
        """Text or bytes writes a file, a Path makes a link to it, and None deletes."""
        for name, content in files.items():
            path = self.root / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if content is None or path.is_symlink() or isinstance(content, Path):
                path.unlink(missing_ok=True)
            if isinstance(content, Path):
                path.symlink_to(content)
            elif content is not None:
                path.write_bytes(content if isinstance(content, bytes) else content.encode())

    def commit(self, files=None, message="Change"):
        self.write(files or {})
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "--no-verify", "-m", message)
        return self.git("rev-parse", "HEAD")

    def merge_pr(self, number, title, files, body=""):
        """Merge one commit as GitHub's merge button does."""
        self.git("checkout", "-q", "-b", f"pr-{number}")
        self.commit(files, f"{title}\n\n{body}")
        self.git("checkout", "-q", "main")
        message = f"Merge pull request #{number} from fork/pr-{number}\n\n{title}"
        self.git("merge", "-q", "--no-ff", "--no-verify", "-m", message, f"pr-{number}")
        return self.git("rev-parse", "HEAD")

    def gate(self, *args, code=0, env=None, cwd=".", prefix=()):
        """Run headwater-gate and check its exit code (None for any) and that it did not crash."""
        done = subprocess.run(
            [*prefix, *GATE, *map(str, args)],
            cwd=self.root / cwd,
            env={**os.environ, **(env or {})},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
        )
        assert "Traceback (most recent call last)" not in done.stderr, done.stderr
        assert code in (None, done.returncode), f"{done.returncode}\n{done.stdout}\n{done.stderr}"
        return done

    def gate_json(self, *args, **options):
        return json.loads(self.gate(*args, "--json", **options).stdout)
