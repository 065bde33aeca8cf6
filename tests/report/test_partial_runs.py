"""Reports of runs that were halted, interrupted or damaged."""

import shlex

from headwater_gate.report.commands import next_command
from headwater_gate.report.formats import render
from headwater_gate.report.results import build_results
from headwater_gate.store.runs import load_run
from tests.support.actions import KEY, Hosted
from tests.support.stored_runs import store
from tests.support.trials import graded_from, make_plan


def words(text):
    return " ".join(text.lower().split())


def stored(folder, *rows, **keys):
    return store(folder, make_plan(len(rows), 1), [one.trial for one in graded_from(*rows)], **keys)


def test_a_halt_is_reported_as_the_terminal_gave_it_and_the_command_resumes_the_run(tmp_path):
    hosted, out = Hosted(tmp_path), tmp_path / "my run"
    gate = (hosted.root / "probes/gate.yml").read_text()
    hosted.commit(
        {"probes/gate.yml": gate.replace("grep -qs broken AGENTS.md", "[ $MODEL_KEY = bad ]")}
    )
    run = ("run", "--tier", "campaign", "--jobs", "1", "--out", out)
    terminal = hosted.gate(*run, env={"MODEL_KEY": "bad"}, code=3).stderr
    results = build_results(load_run([out]))
    (halt,) = [part.halt for part in results.run.parts]
    report = render(results, "text")
    for said in (halt.cause, halt.fix):
        assert words(said) in words(terminal) and words(said) in words(report)
    assert results.summary.status == "Partial run"

    hosted.gate(*shlex.split(next_command(results).lines[0])[1:], env=KEY)
    resumed = build_results(load_run([out]))
    assert (resumed.summary.status, resumed.notes[0].code) == ("Helps", "not-isolated")
    assert str(out) not in next_command(resumed).lines[0]


def test_an_interrupted_run_gives_its_progress_and_counts_only_whole_pairs(tmp_path):
    trials = [one.trial for one in graded_from(*"BBWBB")][:-1]
    results = build_results(load_run([store(tmp_path / "run", make_plan(8, 1), trials)]))
    assert results.summary.status == "Partial run"
    assert results.summary.spent.startswith("9 of 16 planned trials ran")
    assert "(4 of 4), and 75% without them (3 of 4)" in results.summary.solves
    assert "only complete pairs" in render(results, "text")
    assert f"--out {tmp_path / 'run'}" in render(results, "text")


def test_a_damaged_run_is_partial_even_with_a_decision(tmp_path):
    run = stored(tmp_path / "run", *"W" * 10)
    (run / "trials/p00/sonnet/present/1/trial.json").write_text("{")
    summary = build_results(load_run([run])).summary
    assert (summary.status, summary.can_resume) == ("Helps (partial run)", True)
    assert "19 of 20 planned trials" in summary.spent and "damaged" in summary.spent


def test_each_shard_is_resumed_in_its_own_folder(tmp_path):
    results = build_results(load_run([stored(tmp_path / "s1", *"W.", shard=(1, 2))]))
    first, second = next_command(results).lines
    assert first.endswith(f"--shard 1/2 --out {tmp_path / 's1'}")
    assert "--shard 2/2" in second and str(tmp_path) not in second
