"""Results of made-up runs whose arms have an AGENTS.md."""

from headwater_gate.base.sections import estimate_tokens
from headwater_gate.models.record import digest
from headwater_gate.models.trial import PlannedArm
from headwater_gate.report.results import results_of_graded
from tests.support.trials import make_plan, make_run


def plan_of(probes, texts, **keys):
    """`texts` gives each arm's AGENTS.md. An arm with an empty text has no such file."""
    arms, instructions, tokens = {}, {}, {}
    for arm, text in texts.items():
        instructions[arm] = {"AGENTS.md": text} if text else {}
        arms[arm] = PlannedArm(files=dict.fromkeys(instructions[arm], digest(text)))
        tokens[arm] = estimate_tokens(text)
    keys |= {"instructions": instructions, "instruction_tokens": {"sonnet": tokens}}
    return make_plan(probes, 1, tuple(texts), **keys).model_copy(update={"arms": arms})


def judged(plan, graded, **keys):
    return results_of_graded(make_run(plan, graded, **keys), graded)
