"""What the check says of a change to the instruction files that could be measured, and was not."""

from headwater_gate.action.context import ActionContext, ActionResult, Obstacle
from headwater_gate.action.waiver import find_waiver


def conclude_unmeasured(step: ActionContext, obstacle: Obstacle) -> ActionResult:
    """It fails unless the workflow requires no measurement, or someone has waived it."""
    if not step.inputs.require_measurement:
        return ActionResult.unmeasured(obstacle.cause)
    waiver = find_waiver(step)
    if waiver.granted:
        conclusion = ActionResult.unmeasured(obstacle.cause)
    else:
        conclusion = ActionResult.unmeasured_and_failing(obstacle.cause, _ways_out(step, obstacle))
    if waiver.sentence:
        conclusion.sections.append(waiver.sentence)
    return conclusion


def _ways_out(step: ActionContext, obstacle: Obstacle) -> str:
    ways = [f"To measure it, {obstacle.fix}."]
    if label := step.inputs.waiver_label:
        ways.append(f"To merge it unmeasured, someone with write access adds the label `{label}`.")
    ways.append("To keep only the free checks, set `require-measurement: false` in the workflow.")
    listed = "\n".join(f"- {way}" for way in ways)
    return f"This changes the instruction files, so it does not pass unmeasured.\n\n{listed}"
