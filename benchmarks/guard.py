"""The guard as a hook starts it, on a small shelf and on one of 1,000 probes."""

import json
import os
import shutil
import subprocess
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks.measure import BARE_PYTHON, GATE, Row, command, medians
from headwater_gate.base.git import Repo
from headwater_gate.models.probe import Patched, ProbeSettings
from headwater_gate.probe_files.yaml_text import dump_yaml

SMALL, USUAL = 10, 1000
REPEATS = 21
TESTS = [f"tests/test_it.py::test_case[{number}]" for number in range(50)]


def measure(repository: Path | None, scale: int) -> list[Row]:
    size = USUAL * scale
    with tempfile.TemporaryDirectory() as scratch:
        shelves = [_shelf(Path(scratch, str(probes)), probes) for probes in (size, SMALL)]
        hooks = [_hook(repo, edit) for edit in (_edit_code, _edit_probe) for repo in shelves]
        actions = [command(*BARE_PYTHON), *hooks]
        bare, code, code_small, probe, probe_small = medians(actions, REPEATS)
    no_probe = f"guard, no probe touched, {size:,} probes"
    one_probe = f"guard, one probe edited, {size:,} probes"
    return [
        Row(no_probe, code, bare, "python -c pass", target="6x"),
        Row(no_probe, code, code_small, f"{SMALL} probes", target="flat"),
        Row(one_probe, probe, bare, "python -c pass", target="30x"),
        Row(one_probe, probe, probe_small, f"{SMALL} probes", target="flat"),
    ]


def _shelf(root: Path, probes: int) -> Repo:
    (root / "probes").mkdir(parents=True)
    (root / "probes/gate.yml").write_text("format: 1\nversion: 1\ncorpus: [AGENTS.md]\n")
    for number in range(probes):
        _write_probe(root / f"probes/pr-{number}", version=1)
    repo = Repo.scratch(root)
    repo.run("init", "-q")
    repo.run("add", "-A")
    repo.run("commit", "-qm", "Add the shelf")
    return repo


def _write_probe(folder: Path, version: int) -> None:
    expect = Patched(form="patched", fail_to_pass=TESTS[:version], pass_to_pass=TESTS[version:])
    probe = ProbeSettings(
        version=version,
        base="a" * 40,
        reference="b" * 40,
        hidden=["tests/test_it.py"],
        expect=expect,
    )
    (folder / "fixtures").mkdir(parents=True, exist_ok=True)
    (folder / "probe.yml").write_text(dump_yaml(probe.model_dump(exclude_defaults=True)))
    (folder / "prompt.md").write_text(f"Fix {folder.name}.\n")
    for name, verdict, red in (("start", "fail", {TESTS[0]: "failed"}), ("reference", "pass", {})):
        tests = {"digest": probe.tests_digest, "files": [], "ids": TESTS, "not_passed": red}
        fixture = {"verdict": verdict, "transcript": {"tests": tests}}
        (folder / f"fixtures/{name}.json").write_text(json.dumps(fixture))


def _edit_code(root: Path) -> str:
    (root / "code.py").write_text("print()\n")
    return "code.py"


def _edit_probe(root: Path) -> str:
    _write_probe(root / "probes/pr-0", version=2)
    return "probes/pr-0"


def _hook(repo: Repo, edit: Callable[[Path], str]) -> Callable[[], None]:
    """Each edit is staged in an index of its own, named as git names it to a hook."""
    index = repo.root / ".git" / edit.__name__
    shutil.copy(repo.root / ".git/index", index)
    repo.run("add", edit(repo.root), env={"GIT_INDEX_FILE": str(index)})
    env = {**os.environ, "GIT_INDEX_FILE": str(index)}
    return partial(subprocess.run, [*GATE, "guard"], cwd=repo.root, env=env, check=True)
