"""`grade` with 20 rules against none, on trials of 40 calls, 45 commands and 150 added lines."""

import tempfile
from pathlib import Path

from benchmarks.measure import GATE, Row, command, medians
from headwater_gate.compare.schedule import planned_trials
from headwater_gate.models.rules import Rule
from headwater_gate.models.transcript import AddedLines, Call, ShellCommand, TreeCheck
from headwater_gate.store.recorder import recording
from tests.support.stored_runs import made_trial, patched_probe
from tests.support.trials import make_plan

PROBES, USUAL_ROUNDS, TESTS, LINES = 20, 6, 1500, 50
PYTHON = {"changed": "*.py"}
RULES = [
    *({"never": {"command": c}} for c in ("pip install", "git push --force", "rm -rf", "npm")),
    *({"must": {"command": c}} for c in ("pytest", "make docs")),
    {"when": PYTHON, "must": {"command": "ruff check", "after": "last-edit"}},
    {"must": {"command": "pytest", "after": "last-edit", "before": "git commit"}},
    *({"never": {"added": e, "in": "*.py"}} for e in (r"\bprint\(", "TODO", r"\bAny\b", "noqa")),
    *({"must": {"added": e}} for e in (r"^def test_", r"->")),
    *({"when": PYTHON, "must": {"changed": p}} for p in ("CHANGELOG.md", "tests/")),
    {"never": {"changed": "*.lock"}},
    *({"must": {"passes": c}} for c in ("mypy src", "ruff check")),
    {"must": {"opened": "docs/index.md"}},
]


def facts(seed: int) -> dict:
    """Paths, arguments and lines differ between trials, so that caches do not flatter us."""
    files = [f"src/module_{seed}_{number}.py" for number in range(3)]
    calls = [Call(n, "Read", read=(f"src/{seed}_{n}.py",)) for n in range(1, 21)]
    calls += [Call(n, "Edit", edited=(files[n % 3],)) for n in range(21, 26)]
    for n in range(26, 41):
        commands = (
            ShellCommand(("grep", "-rn", f"name_{seed}_{n}", "src"), read_only=True),
            ShellCommand(("uv", "run", "pytest", "-q", f"tests/test_{seed}_{n % 4}.py")),
            ShellCommand(("git", "commit", "-am", "Fix") if n == 40 else ("tail", "-20")),
        )
        calls.append(Call(n, "Bash", commands=commands))
    text = "\n".join(f"    total_{n} = compute(items, limit={seed})" for n in range(LINES))
    lines = AddedLines(text=text, numbers=tuple(range(1, LINES + 1)))
    return {
        "calls": tuple(calls),
        "has_commands": True,
        "produced": dict.fromkeys(files, ()),
        "added": dict.fromkeys(files, lines),
        "tree_checks": dict.fromkeys(("mypy src", "ruff check"), TreeCheck(status="passed")),
    }


def write_run(folder: Path, rounds: int, rules: list[dict]) -> None:
    named = {f"r{n}": Rule.model_validate({"version": 1, **r}) for n, r in enumerate(rules)}
    plan = make_plan([patched_probe(f"pr-{n}", TESTS) for n in range(PROBES)], rounds, rules=named)
    with recording(folder, plan, None) as recorder:
        for seed, key in enumerate(planned_trials(plan)):
            trial = made_trial(plan, key, key.repetition % 3 > 0)
            transcript = trial.transcript.model_copy(update=facts(seed))
            recorder.save_trial(trial.model_copy(update={"transcript": transcript}))


def measure(repository: Path | None, scale: int) -> list[Row]:
    rounds = USUAL_ROUNDS * scale
    with tempfile.TemporaryDirectory() as scratch:
        gradings = []
        for rules in (RULES, []):
            run = Path(scratch, str(len(rules)))
            write_run(run, rounds, rules)
            gradings.append(command(*GATE, "grade", run, "--json"))
        with_rules, without = medians(gradings, 3)
    name = f"grade {2 * PROBES * rounds:,} trials with {len(RULES)} rules"
    return [Row(name, with_rules, without, "no rules", target="at most 1.5x")]
