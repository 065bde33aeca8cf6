"""Validating a pytest project's fixes, and mining again with nothing new."""

import tempfile
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from benchmarks.measure import BARE_PYTHON, GATE, Row, command, medians
from headwater_gate.base.files import remove_tree, scratch_folder, subfolder
from headwater_gate.base.git import PROBES_DIR, Repo
from headwater_gate.environments.environment import environment_for
from headwater_gate.probe_files.load import load_gate, load_shelf
from headwater_gate.sandbox.job import Job
from headwater_gate.sandbox.process import execute
from headwater_gate.sandbox.registry import open_sandbox
from headwater_gate.workspace.trees import split_change, write_files, write_starting_commit

PULL_REQUESTS = 20


def measure(repository: Path | None, scale: int) -> list[Row]:
    if not repository or scale > 1:
        return []
    with tempfile.TemporaryDirectory() as folder:
        clone = fresh_clone(repository, Path(folder, "clone"))
        return _proving(clone) if load_gate(clone).tests.runner == "pytest" else []


def fresh_clone(repository: Path, clone: Path) -> Path:
    """Clone a repository, and set it up as a new user would."""
    command("git", "clone", "-q", repository, clone)()
    remove_tree(clone / PROBES_DIR)
    command(*GATE, "init", cwd=clone)()
    return clone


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
