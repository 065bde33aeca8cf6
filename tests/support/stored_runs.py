"""A made-up run with all that a report can show, and a way to store it as `run` would."""

import random
from datetime import UTC, datetime

from headwater_gate.compare.schedule import planned_trials
from headwater_gate.models.agent_result import AgentResult
from headwater_gate.models.probe import Opened, Patched
from headwater_gate.models.transcript import Call, TestResults, Transcript
from headwater_gate.models.trial import PlannedArm, Trial, Usage
from headwater_gate.store.recorder import Attempt, recording
from headwater_gate.store.runs import DIFF
from tests.support.trials import make_plan, make_probe

A_DIFF = (
    "--- a/src/a.py\n+++ b/src/a.py\n@@ -1,2 +1,2 @@\n def size():\n-    return 1\n+    return 2\n"
)


def patched_probe(name, tests=4, **keys):
    ids = [f"tests/test_{name}.py::test_case[{number}]" for number in range(tests)]
    expect = Patched(form="patched", fail_to_pass=ids[:1], pass_to_pass=ids[1:])
    return make_probe(name, expect=expect, base="a", reference="b", hidden=("t.py",), **keys)


def reading(*paths):
    return tuple(Call(line=n, tool="Read", read=(path,)) for n, path in enumerate(paths, 1))


def made_trial(plan, key, passes, calls=(), **keys):
    probe, tests = plan.probes[key.probe], None
    if probe.expect.form == "patched":
        named = probe.expect.fail_to_pass + probe.expect.pass_to_pass
        tests = TestResults(
            digest=probe.tests_digest,
            files=(named[0].partition("::")[0],),
            ids=named,
            not_passed={} if passes else {named[0]: "failed"},
        )
    elif passes:
        calls += (Call(line=len(calls) + 1, tool="Read", read=probe.expect.paths),)
    transcript = Transcript(calls=calls, tests=tests, checks=tests and {"lint": True})
    wording = key.repetition % len(probe.prompts)
    return Trial(**key._asdict(), wording=wording, transcript=transcript, **keys)


def varied_run(prompt="Fix it."):
    """Six probes in three categories, which the corpus helps at a higher cost."""
    opened = Opened(form="opened", paths=("docs/rules.md",))
    probes = [
        *(patched_probe(f"pr-{number}", prompts=(prompt,)) for number in range(101, 105)),
        make_probe("finds-rules", category="discovery", expect=opened),
        make_probe("reworded", category="consistency", expect=opened, prompts=("A?", "B?")),
    ]
    corpus = dict.fromkeys(("CLAUDE.md", "docs/style.md", "docs/old.md"), "")
    arms = {"present": PlannedArm(files=corpus), "absent": PlannedArm(files={})}
    plan, chance = make_plan(probes, 6).model_copy(update={"arms": arms}), random.Random(3)
    trials = []
    for key in planned_trials(plan):
        helped = key.arm == "present"
        size = chance.uniform(0.8, 1.2) * (1.3 if helped else 1)
        usage = Usage(
            usd=0.1 * size,
            usd_source="reported",
            input_tokens=int(90_000 * size),
            output_tokens=2000,
            tokens_source="reported",
            turns=int(12 * size),
            seconds=60 * size,
        )
        passes = chance.random() < (0.85 if helped else 0.35)
        calls = reading("src/a.py", *["docs/style.md"] * (helped and passes))
        trials.append(made_trial(plan, key, passes, calls, usage=usage, charged_usd=usage.usd))
    return plan, trials


def store(folder, plan, trials, shard=None, diff=A_DIFF):
    with recording(folder, plan, shard) as recorder:
        for trial in trials:
            attempt = recorder.new_attempt(trial.key)
            (attempt / DIFF).write_text(diff, encoding="utf-8")
            result = AgentResult(transcript=trial.transcript, charged_usd=trial.charged_usd)
            recorder.save_attempt(Attempt(attempt, result, {}))
            finished = trial.finished or datetime.now(UTC).isoformat(timespec="seconds")
            recorder.save_trial(trial.model_copy(update={"finished": finished}))
    return folder
