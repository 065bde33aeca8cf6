"""Plans and trials made up in memory, and a simulated run through the real stopping code."""

from functools import cache

from headwater_gate.compare.decide import compare_arms
from headwater_gate.compare.schedule import next_trials
from headwater_gate.grade.grader import grade_transcript
from headwater_gate.models.config import BUILT_IN_AGENTS, AgentSettings
from headwater_gate.models.probe import Answered, Probe
from headwater_gate.models.transcript import Answer, Transcript
from headwater_gate.models.trial import (
    Graded,
    Plan,
    PlannedArm,
    ProbeAssignment,
    Run,
    Trial,
    TrialKey,
)

QUESTION = Answered(form="answered", answers=("no", "yes"), expected=("yes",))
# Marks for a trial: pass, fail and refused.
TRANSCRIPTS = {
    "1": Transcript(answer=Answer(line="yes")),
    "0": Transcript(answer=Answer(line="no")),
    "?": Transcript(ending="api_error"),
}
# A pair as (present, control): win, loss, both pass, neither, one refused, or not run.
PAIRS = {"W": "10", "L": "01", "B": "11", "N": "00", "r": "?1", "c": "1?", ".": ""}


def make_probe(name, **keys):
    return Probe(**{"id": name, "version": 1, "prompts": ("Well?",), "expect": QUESTION, **keys})


def make_plan(probes, repetitions, arms=("present", "absent"), agents=("sonnet",), **keys):
    """`probes` is a number of questions, named p00, p01 and so on, or a list of probes."""
    if isinstance(probes, int):
        probes = [make_probe(f"p{number:02}") for number in range(probes)]
    model = AgentSettings(kind="claude", model="sonnet")
    usual = {
        "tier": "campaign",
        "shelf_version": 1,
        "sandbox": "bubblewrap",
        "corpus": ("AGENTS.md",),
        "repetitions": repetitions,
        "trial_usd": 0.25,
        "budget_usd": 50,
        "agents": {name: None if name in BUILT_IN_AGENTS else model for name in agents},
        "arms": {a: PlannedArm(files={} if a == "absent" else {"AGENTS.md": a}) for a in arms},
        "probes": {probe.id: probe for probe in probes},
        "cells": [
            ProbeAssignment(probe=p.id, agent=agent, arms=arms) for p in probes for agent in agents
        ],
    }
    return Plan(**{**usual, **keys})


@cache
def marked(key, mark):
    trial = Trial(**key._asdict(), transcript=TRANSCRIPTS[mark])
    return Graded(trial, grade_transcript(trial.transcript, make_probe(key.probe)))


def graded_from(*rows, agent="sonnet", control="absent"):
    """One text for each probe, with one letter of PAIRS for each repetition; spaces are ignored."""
    return [
        marked(TrialKey(f"p{number:02}", agent, arm, repetition), mark)
        for number, row in enumerate(rows)
        for repetition, letter in enumerate(row.replace(" ", ""), 1)
        for arm, mark in zip(("present", control), PAIRS[letter], strict=False)
    ]


def changed(graded, arm=None, **keys):
    """The same trials with other fields: in one arm, or in all."""
    return [
        one._replace(trial=one.trial.model_copy(update=keys))
        if arm in (None, one.trial.arm)
        else one
        for one in graded
    ]


def make_run(plan, trials, **keys):
    trials = sorted((t.trial if isinstance(t, Graded) else t for t in trials), key=lambda t: t.key)
    return Run(**{"plan": plan, "trials": tuple(trials), "folders": {}, "charged_usd": 0.0, **keys})


def simulate(plan, rates, chance, refused=0):
    """`rates` holds each arm's pass rates, in the probes' order. Gives comparisons and trials."""
    rate = {(p, arm): r for arm in rates for p, r in zip(plan.probes, rates[arm], strict=True)}

    def outcome(key):
        is_refused = refused and chance.random() < refused
        return marked(key, "?" if is_refused else "01"[chance.random() < rate[key.probe, key.arm]])

    graded = []
    while batch := next_trials(plan, graded):
        graded += map(outcome, batch)
    return compare_arms(plan, graded), graded
