"""Random shelves and edits, with the grader as the judge of what an edit means."""

import json
from itertools import chain, combinations
from random import Random

import pytest
import yaml

from headwater_gate.grade.grader import grade_transcript
from headwater_gate.models.probe import ProbeSettings
from headwater_gate.models.transcript import Transcript
from tests.support.sample_probes import GATE_YML, SAMPLE_FILES, staged

PATHS = ["a.md", "docs/b.md", "docs/é c.md", "d.py"]
WORDS = ["ADR-1", "max_retries", "RetryPolicy", "os.path"]
ANSWERS = ["yes", "no", "1.10", "null"]
TESTS = ["t.py::a", "t.py::b[x y] ", "t.py::c", "u.py::a"]
PROBES = 40


def subsets(items):
    return chain.from_iterable(combinations(items, size) for size in range(len(items) + 1))


def random_probe(random, form=None):
    def some(items):
        return random.sample(items, random.randint(1, len(items) - 1))

    keys = {
        "opened": {"paths": some(PATHS)},
        "not_opened": {"paths": some(PATHS)},
        "cited": {"identifiers": some(WORDS)},
        "answered": {"answers": random.choice([ANSWERS, some(ANSWERS)]), "expected": some(ANSWERS)},
        "patched": {"fail_to_pass": some(TESTS), "pass_to_pass": some(TESTS)},
        "located": {
            "paths": some(PATHS),
            "min_f1": random.choice([0.5, 0.8, 1]),
            "finders": random.choice([{}, {"one": some(PATHS), "two": some(PATHS)}]),
        },
    }
    form = form or random.choice(list(keys))
    pins = {"base": random.choice(["1", "2"]), "reference": random.choice(["3", "4"])}
    return {"version": 1, **pins, "hidden": some(PATHS), "expect": {"form": form, **keys[form]}}


def edited(random, probe):
    """One key anew, which may or may not change a verdict."""
    other = random_probe(random, probe["expect"]["form"])
    key = random.choice(["base", "reference", "hidden", *list(probe["expect"]) * 3])
    if key == "form":
        return probe | {"expect": random_probe(random)["expect"]}
    if key in probe:
        return probe | {key: other[key]}
    return probe | {"expect": probe["expect"] | {key: other["expect"][key]}}


def trials(probe):
    digest = ProbeSettings(**probe).tests_digest
    for paths in subsets(PATHS):
        calls = [{"line": 1, "tool": "Read", "read": paths}]
        yield Transcript(calls=calls, answer={"paths": paths})
    for word, answer in zip(WORDS, ANSWERS, strict=True):
        yield Transcript(produced={"f": [word]}, answer={"line": answer})
    for green in subsets(TESTS):
        yield Transcript(tests={"digest": digest, "files": ["t.py"], "ids": green})


def flips(old, new):
    before, after = ProbeSettings(**old), ProbeSettings(**new)
    pairs = ((grade_transcript(t, before), grade_transcript(t, after)) for t in trials(old))
    return any(one.verdict != other.verdict for one, other in pairs)


def shuffled(random, value):
    if isinstance(value, dict):
        return {key: shuffled(random, value[key]) for key in random.sample(list(value), len(value))}
    if isinstance(value, list):
        return random.sample(value, len(value)) + value[: random.randint(0, 1)]
    return value


def respelled(random, probe):
    harmless = [("title", "T"), ("notes", "N\n"), ("category", "discovery"), ("format", 1)]
    harmless += [("tests", {"timeout": 600}), ("quarantined", None), ("mined", {"pr": 3})]
    content = shuffled(random, probe | dict(random.sample(harmless, 3)))
    flow, indent = random.choice([True, False, None]), random.choice([2, 4])
    text = yaml.safe_dump(content, sort_keys=False, default_flow_style=flow, indent=indent)
    return resaved(random, "# Why.\n" + random.choice([text, text, json.dumps(content)]))


def resaved(random, text):
    line_end = random.choice(["\n", "\r\n", "  \n"])
    return random.choice(["", "\ufeff"]) + (text + "\n" * random.randint(0, 2)).replace(
        "\n", line_end
    )


def files(probes, spell=json.dumps, prompt=lambda text: text):
    settings = {f"probes/p{n}/probe.yml": spell(probe) for n, probe in enumerate(probes)}
    return settings | {f"probes/p{n}/prompt.md": prompt("Do\nit.") for n in range(len(probes))}


@pytest.mark.parametrize("seed", range(10))
def test_what_flips_a_verdict_is_rejected_and_what_keeps_grading_passes(project, seed):
    random = Random(seed)
    old = [random_probe(random) for _ in range(PROBES)]
    project.commit(files(old) | {GATE_YML: SAMPLE_FILES[GATE_YML]})

    def rewritten(probes):
        return files(probes, lambda probe: respelled(random, probe), lambda t: resaved(random, t))

    assert staged(project, rewritten(old)) == []

    new = [edited(random, probe) for probe in old]
    flipping = {f"probes/p{n}/probe.yml" for n in range(PROBES) if flips(old[n], new[n])}
    refused = {f.file for f in staged(project, rewritten(new)) if f.code == "needs-bump"}
    assert len(flipping) > PROBES / 4
    assert refused >= flipping
    assert staged(project, rewritten([probe | {"version": 2} for probe in new])) == []
