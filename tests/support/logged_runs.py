"""Stored runs in each state that a report can show, made from the logs of the real CLIs.

An agent "follows" the instructions in the log `read-edit`, and strays from them in `more-tools`.
"""

import shutil
from functools import cache
from pathlib import Path

from headwater_gate.agents.log import read_log
from headwater_gate.compare.schedule import next_trials, planned_trials
from headwater_gate.grade.grader import grade_trials
from headwater_gate.models.config import AgentSettings, Arm
from headwater_gate.models.probe import Answered, Located
from headwater_gate.models.rules import Rule
from headwater_gate.models.transcript import Answer, TestResults, Transcript
from headwater_gate.models.trial import Halt, PlannedArm, Trial, Usage
from headwater_gate.store import runs
from headwater_gate.store.recorder import recording
from tests.support.stored_runs import A_DIFF, patched_probe
from tests.support.trials import make_plan, make_probe

LOGS = Path(__file__).parents[1] / "samples/agent-logs"
CLIS = ("claude", "codex", "copilot", "gemini", "opencode")
PREAMBLE = "Keep your answers short."
TEST_OUTPUT = "E   AssertionError: assert 1 == 2\n6 failed, 2 passed in 0.31s\n"
BAD_KEY = Halt(cause="the provider rejected the key (401)", fix="set ANTHROPIC_API_KEY again")

SEARCH = "Find a function with `grep` before you edit it."
AGENTS_MD = f"""\
# Calc

A small calculator library.

## Before you edit

- Read docs/contract.md first.
- {SEARCH}

## Before you finish

- Add a changeset.
- Never force-push.
"""
RULES = {
    "searches": Rule(version=1, says=SEARCH, must={"command": "grep"}),
    "contract": Rule(
        version=1, says="Read docs/contract.md first.", must={"opened": "docs/contract.md"}
    ),
    "changeset": Rule(version=1, says="Add a changeset.", must={"changed": ".changeset/*.md"}),
    "no-force": Rule(version=1, says="Never force-push.", never={"command": "git push --force"}),
}
TITLES = (
    "Fix the sign in add",
    "Round halves away from zero",
    "Reject an empty list in mean",
    "Keep precision when dividing",
    "Parse thousands separators",
    "Show negative amounts in brackets",
)
PATCHED = [
    patched_probe(f"pr-{number}", tests=8, title=title, prompts=(f"{title}.",))
    for number, title in enumerate(TITLES, 1)
]
LOCATE = Located(form="located", paths=("src/calc.py", "src/round.py"), min_f1=1)
CHOOSE = Answered(form="answered", answers=("make", "tox"), expected=("make",))
QUESTIONS = [
    make_probe("where", expect=LOCATE, prompts=("Which files do the rounding?",)),
    make_probe("which", expect=CHOOSE, prompts=("Do tests run with make or tox?",)),
]


def arm_with(text, **settings):
    return PlannedArm(settings=Arm(**settings), files={"AGENTS.md": text})


def plan_of(probes, repetitions, arms, agents=("claude",), **keys):
    plan = make_plan(probes, repetitions, tuple(arms), agents, **{"rules": RULES, **keys})
    settings = {name: AgentSettings(kind=name) if name in CLIS else None for name in agents}
    # A file's text serves as its digest here.
    texts = {name: arm.files for name, arm in arms.items()}
    return plan.model_copy(update={"arms": arms, "agents": settings, "instructions": texts})


@cache
def _transcript(cli, log):
    return read_log(cli, LOGS / cli / f"{log}.jsonl", "/workspace")


def _outcome(probe, passes):
    if probe.expect == LOCATE:
        return {"answer": Answer(paths=LOCATE.paths if passes else ("src/calc.py", "README.md"))}
    if probe.expect == CHOOSE:
        return {"answer": Answer(line="make" if passes else "tox")}
    named = probe.expect.fail_to_pass + probe.expect.pass_to_pass
    tests = TestResults(
        digest=probe.tests_digest,
        files=(named[0].partition("::")[0],),
        ids=named,
        not_passed={} if passes else dict.fromkeys(named[:6], "failed"),
    )
    return {"tests": tests}


def record(recorder, plan, key, log, passes):
    """Store one trial as `run` would, with its log, its diff and the output of its tests."""
    attempt = recorder.new_attempt(key)
    transcript, usage = Transcript(), Usage()
    if key.agent in CLIS:
        shutil.copy(LOGS / key.agent / f"{log}.jsonl", attempt / runs.LOG)
        transcript = _transcript(key.agent, log)
        size = (1.2 if key.arm == "present" else 1) + sum(map(ord, str(key))) % 7 / 20
        usage = Usage(usd=0.4 * size, usd_source="reported", turns=int(9 * size), seconds=70 * size)
    if transcript.ending == "completed":
        outcome = _outcome(plan.probes[key.probe], passes)
        transcript = transcript.model_copy(update={"produced": {"src/a.py": ()}, **outcome})
        (attempt / runs.DIFF).write_text(A_DIFF)
        (attempt / runs.TEST_OUTPUT).write_text("8 passed\n" if passes else TEST_OUTPUT)
    trial = Trial(**key._asdict(), transcript=transcript, usage=usage, charged_usd=usage.usd or 0)
    recorder.save_trial(trial)
    return trial


def play(folder, plan, behave):
    """Run the plan to its end. `behave` gives a trial's log, and whether it passes."""
    graded = []
    with recording(folder, plan, None) as recorder:
        while batch := next_trials(plan, graded):
            trials = [record(recorder, plan, key, *behave(key)) for key in batch]
            graded += grade_trials(plan, trials)
    return folder


def _follows_its_instructions(key):
    follows = key.arm != "absent"
    return "read-edit" if follows else "more-tools", follows or key.probe in ("pr-2", "pr-3")


def _campaign(agents, **further_arms):
    arms = {"present": arm_with(AGENTS_MD), "absent": PlannedArm(files={}), **further_arms}
    return plan_of(PATCHED + QUESTIONS, 3, arms, agents, budget_usd=100)


def _pull_request(after):
    arms = {"present": arm_with(after), "baseline": arm_with(AGENTS_MD)}
    return plan_of(PATCHED, 2, arms, tier="pr", base="abc123", screen=True)


def helps(folder):
    """Two agents in three arms."""
    plan = _campaign(("claude", "codex"), terse=arm_with(AGENTS_MD, preamble=PREAMBLE))
    return play(folder, plan, _follows_its_instructions)


def blocked(folder):
    """A pull request that deletes a working rule, and breaks pr-1."""

    def behave(key):
        is_after = key.arm == "present"
        return "more-tools" if is_after else "read-edit", not (is_after and key.probe == "pr-1")

    return play(folder, _pull_request(AGENTS_MD.replace(f"- {SEARCH}\n", "")), behave)


def harmless(folder):
    plan = _pull_request(AGENTS_MD.replace("A small calculator library.", "It does sums."))
    return play(folder, plan, lambda key: ("read-edit", key.probe != "pr-4"))


def smoke(folder):
    arms = {"present": arm_with(AGENTS_MD)}
    plan = plan_of(PATCHED, 1, arms, ("reference", "noop"), tier="smoke", rules={})
    return play(folder, plan, lambda key: (None, key.agent == "reference"))


def halted(folder):
    plan = _campaign(("claude",))
    with recording(folder, plan, None) as recorder:
        for key in planned_trials(plan)[:3]:
            record(recorder, plan, key, "api-error-401", False)
        recorder.save_status(halted=True, halt=BAD_KEY)
    return folder


def partial(folder):
    """One shard of two, with all five CLIs. One trial is damaged, and one has lost its diff."""
    plan = _campaign(CLIS)
    with recording(folder, plan, (1, 2)) as recorder:
        for key in planned_trials(plan):
            if key.repetition == 1 and key.probe in ("pr-1", "pr-2", "pr-3"):
                record(recorder, plan, key, *_follows_its_instructions(key))
    (folder / "trials/pr-1/claude/present/1/attempt-1" / runs.DIFF).unlink()
    (folder / "trials/pr-2/codex/absent/1" / runs.TRIAL).write_text("{")
    return folder


STATES = {make.__name__: make for make in (helps, blocked, harmless, smoke, halted, partial)}
