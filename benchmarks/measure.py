"""What every benchmark shares. Each module offers `measure(repository, scale) -> list[Row]`."""

import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

GATE = (str(Path(sys.executable).with_name("headwater-gate")),)
BARE_PYTHON = (sys.executable, "-c", "pass")


class Row(NamedTuple):
    name: str
    value: float
    baseline: float
    baseline_name: str
    unit: str = "s"
    target: str = ""


def command(*argv: object, cwd: Path | None = None, code: int = 0) -> Callable[[], None]:
    def run() -> None:
        done = subprocess.run([str(arg) for arg in argv], cwd=cwd, capture_output=True)
        if done.returncode != code:
            raise SystemExit(f"{argv} exited {done.returncode}:\n{done.stderr.decode()}")

    return run


def peak_megabytes(*argv: object, cwd: Path | None = None) -> float:
    """Through a small process, since a child's peak starts at its parent's size."""
    launcher = (
        "import resource, subprocess, sys;"
        "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    line = [sys.executable, "-c", launcher, *map(str, argv)]
    return int(subprocess.check_output(line, cwd=cwd, stderr=subprocess.DEVNULL)) / 1000


def memory_row(name: str, *argv: object, cwd: Path | None = None) -> Row:
    ours, bare = peak_megabytes(*argv, cwd=cwd), peak_megabytes(*BARE_PYTHON)
    return Row(f"{name}, peak memory", ours, bare, "python -c pass", "MB")


def medians(actions: Sequence[Callable[[], object]], repeats: int) -> list[float]:
    """Seconds for each action. They take turns, so that a busy moment hits all alike."""
    seconds: list[list[float]] = [[] for _ in actions]
    for _ in range(repeats):
        for action, taken in zip(actions, seconds, strict=True):
            start = time.perf_counter()
            action()
            taken.append(time.perf_counter() - start)
    return [statistics.median(taken) for taken in seconds]
