"""The guard: no change of meaning on the shelf without a higher version."""

from headwater_gate.base.finding import Finding
from headwater_gate.base.git import Repo, on_shelf
from headwater_gate.guard.step import Step, find_step


def check(repo: Repo, base: str | None = None, everything: bool = False) -> list[Finding]:
    """Every problem of the index against HEAD, or of HEAD against `base`. Changes no file."""
    return check_step(repo, find_step(repo, base, everything))


def check_step(repo: Repo, step: Step) -> list[Finding]:
    if not step.regrade and not all(any(map(on_shelf, paths)) for paths in step.changes):
        return []
    # Most commits end above, and need not wait for pydantic and YAML to load.
    from headwater_gate.guard.judge import judge

    return judge(repo, step)
