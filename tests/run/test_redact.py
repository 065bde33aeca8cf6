"""A variable's value is stored nowhere, and the change is still tested as the agent wrote it."""

import pytest

from headwater_gate.run.redact import Redactor, ValueChanged
from headwater_gate.store.runs import TRIAL
from headwater_gate.workspace.trees import File
from tests.support.calc import FIX, Calc

VALUES = ["eu-central-1", "eu-central-1-west", 'with "quotes" in it']


@pytest.mark.parametrize(
    "text",
    [
        *VALUES,
        " and ".join(VALUES),
        r"with \"quotes\" in it",
        "[redacted] [redacted:0-abcd] [redacted::",
    ],
)
def test_a_concealed_change_comes_back_byte_for_byte(text):
    change = {f"{text}.py": File(b"\xff" + text.encode(), "100755"), "gone": None}
    stored = Redactor(VALUES).conceal(change)
    assert "eu-central" not in repr(stored) and "quotes" not in repr(stored)
    assert Redactor(VALUES).reveal(stored) == change


def test_another_value_is_never_put_in_its_place():
    stored = Redactor(["eu-central-1"]).conceal({"a": File(b"eu-central-1")})
    with pytest.raises(ValueChanged):
        Redactor(["eu-central-2"]).reveal(stored)


def test_a_fix_that_needs_the_value_passes_also_after_a_resume(project):
    calc, value = Calc(project), "twelve-chars"
    needs_it = "echo \"print('$PLACE'); assert len('$PLACE') == 12\" >> calc.py"
    calc.configure(f"{FIX}; {needs_it}", agent={"env": ["PLACE"]}, tier={"arms": ["present"]})
    for _ in ("first", "resumed"):
        calc.run(env={"PLACE": value})
        assert calc.verdicts() == {"present": ["pass"]}
        files = [path for path in calc.out.rglob("*") if path.is_file()]
        assert not [path for path in files if value.encode() in path.read_bytes()]
        next(calc.out.rglob(TRIAL)).unlink()
    assert len(list(calc.out.rglob("attempt-*"))) == 1


def test_a_value_that_the_probe_holds_can_be_the_answer(project):
    calc, regions = Calc(project), ["eu-central-1", "us-east-1"]
    calc.probe("q", {"form": "answered", "answers": regions, "expected": regions[:1]}, "Where?")
    tier = {"arms": ["present"], "probes": ["q"]}
    calc.configure("echo eu-central-1", agent={"env": ["PLACE"]}, tier=tier)
    calc.run(env={"PLACE": "eu-central-1"})
    assert calc.verdicts() == {"present": ["pass"]}
