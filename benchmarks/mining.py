"""Listing a long history, proving a pytest project's fixes, and mining again with nothing new."""

import random
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from benchmarks.measure import BARE_PYTHON, GATE, Row, command, medians, memory_row
from headwater_gate.base.files import remove_tree, scratch_folder, subfolder
from headwater_gate.base.git import PROBES_DIR, Repo
from headwater_gate.environments.environment import environment_for
from headwater_gate.probe_files.load import load_gate, load_shelf
from headwater_gate.sandbox.job import Job
from headwater_gate.sandbox.process import execute
from headwater_gate.sandbox.registry import open_sandbox
from headwater_gate.workspace.trees import split_change, write_files, write_starting_commit

COMMITS = 7_000
PULL_REQUESTS = 20
_PACKAGES, _MODULES = 40, 25


def measure(repository: Path | None, scale: int) -> list[Row]:
    """The history is generated unless the repository's own is long enough."""
    with tempfile.TemporaryDirectory() as folder:
        clone, generated = Path(folder, "clone"), Path(folder, "generated")
        if repository:
            command("git", "clone", "-q", repository, clone)()
            remove_tree(clone / PROBES_DIR)
            command(*GATE, "init", cwd=clone)()
        if repository and _length(clone) >= COMMITS * scale:
            return _listing(clone)
        rows = _listing(_generate(generated, COMMITS * scale))
        if repository and scale == 1 and load_gate(clone).tests.runner == "pytest":
            rows += _proving(clone)
        return rows


def _length(root: Path) -> int:
    return int(Repo.find(root).text("rev-list", "--count", "HEAD"))


def _listing(root: Path) -> list[Row]:
    log = ("git", "log", "--first-parent", "--name-status")
    ours, git = medians([command(*GATE, "mine", "--dry-run", cwd=root), command(*log, cwd=root)], 5)
    name = f"mine --dry-run, {_length(root):,} commits"
    memory = memory_row(name, *GATE, "mine", "--dry-run", cwd=root)
    return [Row(name, ours, git, " ".join(log), target="4x"), memory]


def _proving(root: Path) -> list[Row]:
    mine = command(*GATE, "mine", "--limit", PULL_REQUESTS, cwd=root)
    mine()  # Fills the cache of environments.
    plain = sum(_plain_passes(Repo.find(root)))
    for probe in load_shelf(root).probes:
        remove_tree(root / PROBES_DIR / probe)
    [first] = medians([mine], 1)
    again, python = medians([mine, command(*BARE_PYTHON)], 5)
    proved = f"mine, proving {len(load_shelf(root).probes)} pull requests with repeats"
    return [
        Row(proved, first, plain, "one serial red and green pytest run each", target="1.5x"),
        Row("mine again, nothing new", again, python, "python -c pass", target="2 s"),
    ]


def _plain_passes(repo: Repo) -> Iterator[float]:
    """Seconds in pytest alone: making the tree and the environment is not counted."""
    shelf = load_shelf(repo.root)
    sandbox = open_sandbox(shelf.gate.sandbox, repo)
    with scratch_folder() as scratch:
        for probe in shelf.probes.values():
            reference, hidden = split_change(repo, probe, shelf.gate.corpus)
            named = probe.expect.fail_to_pass + probe.expect.pass_to_pass
            files = sorted({test.partition("::")[0] for test in named})
            argv = ["pytest", "-q", "--continue-on-collection-errors", *files]
            with closing(environment_for(repo, shelf.gate, probe, sandbox, scratch)) as environment:
                for change in ({}, reference):
                    with subfolder(scratch) as folder:
                        tree, home = folder / "tree", folder / "home"
                        home.mkdir()
                        write_starting_commit(repo, probe.base, shelf.gate.corpus, tree)
                        job = Job(argv, tree, home, 600, resources=environment.attach(tree, home))
                        write_files({**change, **hidden}, tree)
                        start = time.perf_counter()
                        done = execute(sandbox, job)
                        yield time.perf_counter() - start
                    if done.code not in (0, 1):
                        raise SystemExit(f"pytest did not run for {probe.id}:\n{done.output}")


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
