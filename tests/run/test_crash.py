import threading

import pytest

from headwater_gate.base.git import Repo
from headwater_gate.plan.planner import make_plan
from headwater_gate.run.scheduler import run_plan
from headwater_gate.run.trial import TrialRunner
from headwater_gate.store.runs import load_run
from tests.support.calc import FIX, Calc


def test_a_crash_in_one_trial_lets_the_other_paid_trial_finish(project, monkeypatch):
    calc = Calc(project, probes=1)
    calc.configure(f"sleep 1; {FIX}")
    run, started = TrialRunner.run, threading.Event()

    def crash_in_absent(runner, key, *rest):
        if key.arm == "absent":
            started.wait(30)
            raise ZeroDivisionError
        started.set()
        return run(runner, key, *rest)

    monkeypatch.setattr(TrialRunner, "run", crash_in_absent)
    with pytest.raises(ZeroDivisionError):
        run_plan(make_plan(Repo.find(project.root), "t"), calc.out, jobs=2)
    [kept] = load_run([calc.out]).trials
    assert (kept.arm, kept.transcript.fault) == ("present", None)
    assert kept.finished
