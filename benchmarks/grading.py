"""`grade` end to end, on stored trials of 1,500 tests and 40 calls each.

With Inspect AI's `inspect` on PATH, it rescores the same kind of samples, with no network and no
model. Its start-up is taken off its time; ours is not.
"""

import json
import shutil
import sys
import tempfile
from pathlib import Path

from benchmarks.measure import GATE, Row, command, medians, memory_row
from headwater_gate.compare.schedule import planned_trials
from headwater_gate.store.recorder import recording
from tests.support.stored_runs import made_trial, patched_probe, reading
from tests.support.trials import make_plan

PROBES, USUAL_ROUNDS, TESTS, CALLS = 50, 10, 1500, 40
SAMPLES = 500
OFFLINE = (sys.executable, Path(__file__).parents[1] / "tests/support/offline.py")

INSPECT_TASK = f"""
from inspect_ai import Task, task
from inspect_ai.dataset import Sample
from inspect_ai.scorer import Score, accuracy, scorer
from inspect_ai.solver import solver

NAMED = [f"tests/test_a.py::test_case[{{number}}]" for number in range({TESTS})]

@solver
def recorded():
    async def solve(state, generate):
        calls = [{{"line": n, "tool": "Read", "read": [f"src/{{n}}.py"]}} for n in range({CALLS})]
        state.metadata.update(calls=calls, tests=dict.fromkeys(NAMED, "passed"))
        return state
    return solve

@scorer(metrics=[accuracy()])
def patched():
    async def score(state, target):
        return Score(value=all(state.metadata["tests"][name] == "passed" for name in NAMED))
    return score

@task
def trials():
    return Task([Sample(input="Fix it.") for _ in range({SAMPLES})], solver=recorded())
"""


def write_run(folder: Path, rounds: int) -> None:
    plan = make_plan([patched_probe(f"pr-{n}", TESTS) for n in range(PROBES)], rounds)
    calls = reading(*(f"src/{number}.py" for number in range(CALLS)))
    with recording(folder, plan, None) as recorder:
        for key in planned_trials(plan):
            recorder.save_trial(made_trial(plan, key, key.repetition % 3 > 0, calls))


def inspect_rate(inspect: str, folder: Path) -> float:
    (folder / "trials.py").write_text(INSPECT_TASK, encoding="utf-8")
    scorings = []
    for samples in (1, SAMPLES):
        logs = folder / f"logs-{samples}"
        options = ("--model", "mockllm/model", "--limit", samples, "--log-dir", logs)
        command(*OFFLINE, inspect, "eval", "trials.py", *options, cwd=folder)()
        (log,) = logs.glob("*.eval")
        options = ("--scorer", "trials.py@patched", "--action", "overwrite", "--overwrite")
        scorings.append(command(*OFFLINE, inspect, "score", log, *options, cwd=folder))
    start_up, whole = medians(scorings, 3)
    return (SAMPLES - 1) / (whole - start_up)


def measure(repository: Path | None, scale: int) -> list[Row]:
    trials = 2 * PROBES * USUAL_ROUNDS * scale
    with tempfile.TemporaryDirectory() as scratch:
        run, page = Path(scratch, "run"), Path(scratch, "report.html")
        write_run(run, USUAL_ROUNDS * scale)
        files = list(run.rglob("*.json"))
        grade, parse, report = medians(
            [
                command(*GATE, "grade", run, "--json"),
                lambda: sum(len(json.loads(file.read_bytes())) for file in files),
                command(*GATE, "report", run, "--format", "html", "--output", page),
            ],
            3,
        )
        rows = [
            Row(f"grade {trials:,} trials", grade, parse, "json.loads of the same files"),
            memory_row(f"grade {trials:,} trials", *GATE, "grade", run, "--json"),
            Row(f"HTML report of {trials:,} trials", report, grade, "grade"),
        ]
        # On the usual size, starting Python is half of our time.
        if scale > 1 and (inspect := shutil.which("inspect")):
            theirs = inspect_rate(inspect, Path(scratch))
            rows.append(
                Row("grade", trials / grade, theirs, "inspect score", "trials/s", "at least 50x")
            )
        return rows
