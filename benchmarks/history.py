"""Listing the candidates of a long history: the given repository's, or else a generated one."""

import random
import tempfile
from pathlib import Path

from benchmarks.measure import GATE, Row, command, medians, memory_row
from benchmarks.mining import fresh_clone
from headwater_gate.base.git import PROBES_DIR, Repo

COMMITS = 7_000
_PACKAGES, _MODULES = 40, 25


def measure(repository: Path | None, scale: int) -> list[Row]:
    if repository and scale > 1:
        return []
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder, "project")
        return _listing(
            fresh_clone(repository, root) if repository else _generate(root, COMMITS * scale)
        )


def _length(root: Path) -> int:
    return int(Repo.find(root).text("rev-list", "--count", "HEAD"))


def _listing(root: Path) -> list[Row]:
    log = ("git", "log", "--first-parent", "--name-status")
    ours, git = medians([command(*GATE, "mine", "--dry-run", cwd=root), command(*log, cwd=root)], 5)
    name = f"mine --dry-run, {_length(root):,} commits"
    memory = memory_row(name, *GATE, "mine", "--dry-run", cwd=root)
    return [Row(name, ours, git, " ".join(log), target="4x"), memory]


def _generate(root: Path, commits: int) -> Path:
    """Squashed pull requests over 2,000 files; one in three changes code and a test."""
    chance = random.Random(0)
    modules = [f"package{p}/module{m}.py" for p in range(_PACKAGES) for m in range(_MODULES)]
    stream = []
    for number in range(1, commits + 1):
        touched = modules if number == 1 else chance.sample(modules, 2)
        folders = ("src", "tests") if number % 3 == 1 else ("src",)
        message = f"Change {touched[0]} (#{number})\n\nIt was wrong, and now it is right.\n"
        content = f"value = {number}\n" * chance.randint(1, 50)
        stream.append(
            f"commit refs/heads/main\ncommitter A <a@example.invalid> {10**9 + number} +0000\n"
            f"data {len(message)}\n{message}"
        )
        for path in (f"{folder}/{module}" for folder in folders for module in touched):
            stream.append(f"M 644 inline {path}\ndata {len(content)}\n{content}")
    (root / PROBES_DIR).mkdir(parents=True)
    (root / PROBES_DIR / "gate.yml").write_text("format: 1\nversion: 1\ncorpus: [AGENTS.md]\n")
    repo = Repo.scratch(root)
    repo.run("init", "-q", "-b", "main")
    repo.run("fast-import", "--quiet", stdin="".join(stream).encode())
    return root
