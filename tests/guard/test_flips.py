import pytest

from headwater_gate.guard.flips import example_flips
from headwater_gate.models.probe import Probe

MANY = [f"t.py::{number}" for number in range(300)]


def probe(form, keys):
    expect = {"form": form, **keys}
    return Probe(
        id="p", version=1, base="a", reference="b", hidden=["t"], prompts=["?"], expect=expect
    )


@pytest.mark.parametrize(
    "form, old, change, shown",
    [
        ("opened", {"paths": ["a"]}, {}, []),
        (
            "not_opened",
            {"paths": ["a"]},
            {"paths": ["a", "b"]},
            ["a trial that reads b: pass -> fail"],
        ),
        (
            "opened",
            {"paths": ["a"]},
            {"form": "not_opened"},
            ["a trial that reads a: pass -> fail"],
        ),
        (
            "cited",
            {"identifiers": ["A1", "B2"]},
            {"identifiers": ["A1"]},
            ["a trial that cites B2: pass -> fail"],
        ),
        (
            "answered",
            {"answers": ["a", "b"], "expected": ["a"]},
            {"expected": ["b"]},
            ["a trial that answers a: pass -> fail", "a trial that answers b: fail -> pass"],
        ),
        (
            "located",
            {"paths": ["a", "b"], "min_f1": 1},
            {"min_f1": 0.6},
            ["a trial that answers a: fail -> pass"],
        ),
        (
            "located",
            {"paths": ["a"], "min_f1": 0.5},
            {"min_f1": 0.6},
            ["a trial that answers a and 2 unexpected files: pass -> fail"],
        ),
        (
            "patched",
            {"fail_to_pass": ["t.py::x"], "pass_to_pass": [*MANY, "t.py::z"]},
            {"pass_to_pass": MANY},
            ["a trial in which only t.py::z fails: fail -> pass"],
        ),
        (
            "patched",
            {"fail_to_pass": ["t.py::x"]},
            {"fail_to_pass": [], "pass_to_pass": ["t.py::x"]},
            ["a trial in which every test passes: pass -> refused"],
        ),
    ],
)
def test_a_trial_that_would_flip_is_shown(form, old, change, shown):
    assert example_flips(probe(form, old).expect, probe(form, old | change)) == shown
