"""What the check says of a change to the instruction files that could be measured, and was not."""

from headwater_gate.action.context import ActionContext
from headwater_gate.action.result import ActionResult, Blocker
from headwater_gate.action.waiver import find_waiver


def judge_unmeasured(context: ActionContext, blocker: Blocker) -> ActionResult:
    """Fail the check, unless the workflow requires no measurement or someone has waived it."""
    if not context.inputs.require_measurement:
        return ActionResult.unmeasured(blocker.cause)
    waiver = find_waiver(context)
    if waiver.granted:
        result = ActionResult.unmeasured(blocker.cause)
    else:
        result = ActionResult.unmeasured_and_failing(blocker.cause, _how_to_pass(context, blocker))
    if waiver.sentence:
        result.sections.append(waiver.sentence)
    return result


def _how_to_pass(context: ActionContext, blocker: Blocker) -> str:
    ways = [f"To measure it, {blocker.fix}."]
    if label := context.inputs.waiver_label:
        ways.append(f"To merge it unmeasured, someone with write access adds the label `{label}`.")
    ways.append("To keep only the free checks, set `require-measurement: false` in the workflow.")
    listed = "\n".join(f"- {way}" for way in ways)
    return f"This changes the instruction files, so it must be measured to pass.\n\n{listed}"
