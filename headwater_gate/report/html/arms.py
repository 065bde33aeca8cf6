"""Say in a few words what an arm is, for a reader who has never seen gate.yml."""

from headwater_gate.models.config import ABSENT, BASELINE, PRESENT
from headwater_gate.models.trial import Plan
from headwater_gate.report.instructions import name_files


def describe_arm(plan: Plan, arm: str) -> str:
    if arm == BASELINE:
        return "before this change"
    if arm == PRESENT and BASELINE in plan.arms:
        return "after this change"
    if arm == PRESENT:
        return f"with {name_files(plan, PRESENT)}"
    if arm == ABSENT:
        return "without instruction files"
    settings = plan.arms[arm].settings
    changes = {
        "without": (*settings.remove, *settings.remove_sections, *settings.deny_tools),
        "with": (*settings.add, *settings.mcp, *(["a preamble"] if settings.preamble else [])),
    }
    parts = [f"{word} {', '.join(names)}" for word, names in changes.items() if names]
    return "; ".join(parts) or "a variant from gate.yml"
