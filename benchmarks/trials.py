"""What a trial costs beyond its agent and its tests, and how long the command takes to start."""

import shutil
import subprocess
import tempfile
from pathlib import Path

import yaml

from benchmarks.measure import BARE_PYTHON, GATE, Row, command, medians, memory_row

USUAL_TRIALS = 20
CLICK_SIZED = {"files": 160, "bytes": 10_000}
REPORT = '<testsuite><testcase file="tests/test_it.sh" name="it"/></testsuite>'


def measure(repository: Path | None, scale: int) -> list[Row]:
    usage, bare = medians([command(*GATE, "--help"), command(*BARE_PYTHON)], 21)
    rows = [Row("--help", usage, bare, "python -c pass", target="at most 6x")] if scale == 1 else []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        root = _project(folder, repository)
        trials = USUAL_TRIALS * scale

        def run(tier: str):
            def action() -> None:
                shutil.rmtree(folder / "run", ignore_errors=True)
                options = ("--tier", tier, "--out", folder / "run", "--jobs", 1)
                command(*GATE, "run", *options, cwd=root)()

            return action

        def floor() -> None:
            """What any isolated trial needs: two copies of the tree, and two sandboxes."""
            for _ in range(trials * 2):
                subprocess.run(["cp", "-RP", folder / "tree", folder / "copy"], check=True)
                command("bwrap", "--unshare-all", "--ro-bind", "/", "/", "true")()
                shutil.rmtree(folder / "copy")

        _write_gate(root, trials)
        whole, least = medians([run("many"), floor], 3)
        again = ("run", "--tier", "many", "--out", folder / "again")
        rows.append(memory_row(f"run {trials} trials", *GATE, *again, cwd=root))
    baseline = "two copies of the tree, two bare sandboxes"
    name = f"overhead for each of {trials} trials, start-up included"
    return [*rows, Row(name, whole / trials, least / trials, baseline, target="at most 0.17 s")]


def _project(folder: Path, repository: Path | None) -> Path:
    """The repository's files, or a tree of click's size, with a test that takes no time."""
    tree, root = folder / "tree", folder / "project"
    if repository:
        command("git", "clone", "--quiet", repository, tree)()
        shutil.rmtree(tree / ".git")
    for number in range(0 if repository else CLICK_SIZED["files"]):
        path = tree / f"src/part{number % 16}/file{number}.py"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"value = {number:>10}\n" * (CLICK_SIZED["bytes"] // 19))
    shutil.copytree(tree, root, symlinks=True)
    git = ("git", "-C", root, "-c", "user.name=Benchmark", "-c", "user.email=benchmark@invalid")
    command(*git, "init")()
    test = f"test -s work.txt && echo '{REPORT}' > $JUNIT_XML\n"
    for files in ({"work.txt": ""}, {"work.txt": "fixed\n", "tests/test_it.sh": test}):
        for name, text in files.items():
            (root / name).parent.mkdir(exist_ok=True)
            (root / name).write_text(text)
        command(*git, "add", "--all")()
        command(*git, "commit", "--message", "Work")()
    return root


def _write_gate(root: Path, trials: int) -> None:
    probe = {
        "version": 1,
        "base": subprocess.check_output(
            ["git", "-C", root, "rev-parse", "HEAD~"], text=True
        ).strip(),
        "reference": subprocess.check_output(
            ["git", "-C", root, "rev-parse", "HEAD"], text=True
        ).strip(),
        "hidden": ["tests/test_it.sh"],
        "expect": {"form": "patched", "fail_to_pass": ["tests/test_it.sh::it"]},
    }
    tier = {"agents": ["own"], "arms": ["present"], "trial_usd": 0, "budget_usd": 0}
    gate = {
        "format": 1,
        "version": 1,
        "corpus": ["AGENTS.md"],
        "tests": {"runner": "junit", "command": ["sh", "tests/test_it.sh"]},
        "agents": {"own": {"kind": "command", "command": "echo edited > work.txt"}},
        "tiers": {"many": {**tier, "repetitions": trials}},
    }
    shutil.rmtree(root / "probes", ignore_errors=True)
    (root / "probes/it").mkdir(parents=True)
    (root / "probes/gate.yml").write_text(yaml.safe_dump(gate))
    (root / "probes/it/probe.yml").write_text(yaml.safe_dump(probe))
    (root / "probes/it/prompt.md").write_text("Edit the file.\n")
    (root / "AGENTS.md").write_text("Be careful.\n")
