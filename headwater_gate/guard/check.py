"""The guard: no change of meaning on the shelf without a higher version."""

from headwater_gate.base.finding import Finding
from headwater_gate.base.git import Repo, on_shelf
from headwater_gate.guard.step import Step, find_step


def check(repo: Repo, base: str | None = None, everything: bool = False) -> list[Finding]:
    """Every problem of the index against HEAD, or of HEAD against `base`. Changes no file."""
    return check_step(repo, find_step(repo, base, everything))


def needs_judging(step: Step) -> bool:
    return step.regrade or all(any(map(on_shelf, paths)) for paths in step.changes)


def check_step(repo: Repo, step: Step) -> list[Finding]:
    if not needs_judging(step):
        return []
    # Most commits end above, and need not wait for pydantic and YAML to load.
    from headwater_gate.guard.judge import judge

    return judge(repo, step)
