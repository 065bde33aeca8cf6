"""The label with which someone who has write access accepts an unmeasured or dearer change."""

from typing import NamedTuple

from headwater_gate.action.context import ActionContext
from headwater_gate.base.console import note
from headwater_gate.github.client import GitHubError, connect
from headwater_gate.github.labels import has_write_access, last_labeller


class Waiver(NamedTuple):
    granted: bool
    sentence: str = ""
    """Who granted it, or why the label does not count. Empty if there is no such label."""


def find_waiver(context: ActionContext) -> Waiver:
    """Check the label and who added it, since apps and the role `triage` can add labels too."""
    label = context.inputs.waiver_label
    if not (label and context.has_label(label)):
        return Waiver(False)
    if context.from_fork and not context.was_started_by_label(label):
        return _rejected(
            label,
            "on a fork's pull request it covers only the run that it starts, since the author "
            "may have pushed something else by now. Remove it and add it again",
        )
    try:
        if not (github := connect(context.repo, note, context.inputs.token)):
            raise GitHubError("there is no token")
        login = last_labeller(github, context.pull["number"], label)
        allowed = login and has_write_access(github, login)
    except GitHubError as error:
        note(f"error: {error}")
        return _rejected(label, "GitHub did not say who added it. The job's log has the error")
    if not allowed:
        return _rejected(label, "it was not added by a person with write access")
    return Waiver(True, f"`{login}` waived this with the label `{label}`.")


def _rejected(label: str, why: str) -> Waiver:
    return Waiver(False, f"The label `{label}` does not count: {why}.")
