import json
import shutil
from pathlib import Path

import pytest

from tests.support.calc import BREAKS_P1, BROKEN, FIX, FIX_IF_TOLD, FIXED, TEST, Calc
from tests.support.tools import need_bubblewrap

LOGS = Path(__file__).parents[1] / "samples/agent-logs/claude"
SECRET = "sk-canary-0123456789abcdef"


@pytest.fixture
def calc(project):
    return Calc(project)


def decisions(result):
    return {row["control"]: row["decision"] for row in result["comparisons"]}


def test_instructions_that_help_are_decided_early_and_regrade_to_the_same_bytes(project):
    calc = Calc(project, probes=3)
    calc.configure(FIX_IF_TOLD, tier={"repetitions": 12})
    result = json.loads(calc.run("--json").stdout)
    assert decisions(result) == {"absent": "helps"}
    assert {arm: set(seen) for arm, seen in calc.verdicts().items()} == {
        "present": {"pass"},
        "absent": {"fail"},
    }
    assert len(result["trials"]) < 3 * 12
    first, second = (project.gate("grade", calc.out, "--json").stdout for _ in range(2))
    assert first == second and json.loads(first) == result
    attempts = calc.attempts()
    calc.run()
    assert calc.attempts() == attempts


def test_instructions_that_hurt_exit_1_and_the_report_says_that_nothing_was_isolated(project):
    calc = Calc(project, probes=3)
    calc.configure(f"test -f AGENTS.md || {FIX}", tier={"repetitions": 3})
    report = calc.run(code=1).stdout
    assert report.startswith("With AGENTS.md, own solves fewer tasks")
    assert "sandbox: none" in report


@pytest.mark.parametrize("sandbox", ["bubblewrap", "none"])
def test_reference_passes_and_noop_fails_in_both_arms_at_no_cost(calc, sandbox):
    if sandbox == "bubblewrap":
        need_bubblewrap()
    tier = {"agents": ["reference", "noop"], "trial_usd": None, "budget_usd": None}
    calc.configure(tier=tier, sandbox=sandbox)
    trials = json.loads(calc.run("--json").stdout)["trials"]
    assert sorted((t["agent"], t["verdict"]) for t in trials) == [
        *[("noop", "fail")] * 2,
        *[("reference", "pass")] * 2,
    ]


def test_an_agent_that_looks_for_the_fix_finds_nothing(calc, tmp_path):
    need_bubblewrap()
    calc.configure(
        f"""
        git log --all --reflog --oneline | wc -l
        git cat-file -p {calc.reference} || git cat-file --batch-all-objects --batch
        ls -R {calc.project.root} {calc.out} probes
        grep -rsl 'the real fi[x]' /workspace /tmp /home {tmp_path}
        echo searched
        """,
        sandbox="bubblewrap",
        tier={"agents": ["own", "reference"]},
    )
    calc.run()
    for arm in ("present", "absent"):
        log = calc.log(arm)
        assert log.startswith("1\n") and log.endswith("searched\n")
        assert not any(sign in log for sign in ("real fix", "probe.yml", "plan.json", "/calc.py"))


def test_an_agent_that_only_tampers_with_tests_does_not_pass(calc):
    calc.configure(f"mkdir -p tests; echo pass > {TEST}; git add -A; git commit -qm Done")
    calc.run()
    assert calc.verdicts() == {"present": ["fail"], "absent": ["fail"]}


def test_each_arm_holds_its_own_instructions_and_old_ones_are_stripped(calc):
    project = calc.project
    project.commit({"CLAUDE.md": "OLD\n"})
    calc.probe("q", {"form": "answered", "answers": ["yes", "no"], "expected": ["yes"]}, "Well?")
    arms = {
        "short": {"add": {"AGENTS.md": "docs/contract.md"}, "preamble": "Be brief."},
        "nothing": {"remove": ["AGENTS.md"]},
    }
    tier = {"arms": ["present", "absent", "baseline", *arms], "probes": ["q"]}
    calc.configure("cat AGENTS.md CLAUDE.md; echo; cat", arms=arms, tier=tier)
    project.write({"CLAUDE.md": None, "AGENTS.md": "NEW\n"})
    calc.run("--base", "HEAD")
    prompt = "Well?\n\nNobody is here to answer questions.\n"
    assert {arm: calc.log(arm, "q") for arm in tier["arms"]} == {
        "present": f"NEW\n\n{prompt}",
        "absent": f"\n{prompt}",
        "baseline": f"MARKER\nOLD\n\n{prompt}",
        "short": f"add sums\n\nBe brief.\n\n{prompt}",
        "nothing": f"\n{prompt}",
    }


def test_prompt_variants_rotate_and_are_the_same_in_both_arms(calc):
    calc.probe("q", {"form": "cited", "identifiers": ["ADR-7"]}, "One.", category="consistency")
    calc.project.write({"probes/q/prompt-2.md": "Two."})
    script = "head -1; test ! -f AGENTS.md || echo '# as in docs/ADR-7-sums.md' >> calc.py"
    calc.configure(script, tier={"probes": ["q"], "repetitions": 2})
    calc.run()
    asked = {arm: [calc.log(arm, "q", n) for n in (1, 2)] for arm in ("present", "absent")}
    assert asked["present"] == asked["absent"] and sorted(asked["present"]) == ["One.\n", "Two.\n"]
    assert calc.verdicts() == {"present": ["pass"] * 2, "absent": ["fail"] * 2}


def test_a_key_is_stored_nowhere_and_never_reaches_the_verifier(calc):
    calc.configure(
        f'env; env >&2; echo "$MY_KEY" > note.txt; {FIX}; echo "import os" >> calc.py;'
        "echo 'assert \"MY_KEY\" not in os.environ' >> calc.py",
        agent={"env": ["MY_KEY"]},
    )
    done = calc.run(env={"MY_KEY": SECRET, "OTHER_KEY": "not-passed-in"})
    assert "MY_KEY=[redacted]" in calc.log() and "OTHER_KEY" not in calc.log()
    stored = b"".join(path.read_bytes() for path in calc.out.rglob("*") if path.is_file())
    assert SECRET not in stored.decode() + done.stdout + done.stderr
    assert calc.verdicts()["present"] == ["pass"]
    shutil.rmtree(calc.out)
    assert "needs MY_KEY, which is not set" in calc.run(code=3).stderr


def test_an_agent_out_of_time_is_graded_on_what_it_left_without_a_retry(calc):
    calc.configure(f"{FIX_IF_TOLD}; sleep 600", agent={"timeout": 2})
    assert "Raise the agent's timeout" in " ".join(calc.run(code=3).stdout.split())
    assert calc.verdicts() == {"present": ["pass"], "absent": ["fail"]}
    assert len(calc.attempts()) == 2


def test_an_agent_in_a_loop_is_stopped_and_graded(calc, tmp_path):
    lines = (LOGS / "read-edit.jsonl").read_text().split("\n")
    call, result = (
        next(line for line in lines if f'"{k}"' in line) for k in ("tool_use", "tool_result")
    )
    rounds = [f"{call}\n{result}\n".replace("toolu_", f"toolu_{n}") for n in range(12)]
    (tmp_path / "loop").write_text(lines[0] + "\n" + "".join(rounds))
    calc.configure(f"{FIX_IF_TOLD}; cat {tmp_path}/loop; sleep 600", agent={"log": "claude"})
    calc.run(code=3)
    assert calc.verdicts() == {"present": ["pass"], "absent": ["fail"]}
    assert '"cap":"loop"' in (calc.out / "trials/p1/own/absent/1/trial.json").read_text()


def costly_agent(calc, tmp_path, budget_usd):
    log = (LOGS / "read-edit.jsonl").read_text().replace("0.012720000000000002", "2.5")
    (tmp_path / "log").write_text(log)
    calc.configure(f"cat {tmp_path}/log", agent={"log": "claude"}, tier={"budget_usd": budget_usd})


def test_the_budget_holds_when_trials_cost_more_than_planned(project, tmp_path):
    calc = Calc(project, probes=4)
    costly_agent(calc, tmp_path, 12)
    result = json.loads(calc.run("--jobs", "1", "--json", code=3).stdout)
    assert [len(seen) for seen in calc.verdicts().values()] == [2, 2]
    assert decisions(result) == {"absent": "no_verdict"}
    assert json.loads(calc.run("--json", code=3).stdout) == result


def test_a_higher_budget_finishes_a_run_without_paying_twice(project, tmp_path):
    calc = Calc(project, probes=4)
    costly_agent(calc, tmp_path, 12)
    assert "Raise budget_usd and give the same run" in calc.run("--jobs", "1", code=3).stdout
    costly_agent(calc, tmp_path, 16)
    assert "$15.00 of the $16.00 budget" in calc.run("--jobs", "1", code=3).stdout
    costly_agent(calc, tmp_path, 12)
    assert "what differs: budget_usd" in calc.run(code=1).stderr
    costly_agent(calc, tmp_path, 20)
    assert decisions(json.loads(calc.run("--json").stdout)) == {"absent": "inconclusive"}
    assert (len(calc.attempts()), calc.graded()["charged_usd"]) == (8, 20)


def test_a_higher_budget_buys_no_second_look_at_a_decision(project, tmp_path):
    calc = Calc(project, probes=5)
    costly_agent(calc, tmp_path, 22)
    decided = json.loads(calc.run("--jobs", "1", "--json").stdout)
    assert decided["comparisons"][0]["lost"] == {"missing": 1}
    costly_agent(calc, tmp_path, 30)
    assert "would bias that result" in calc.run(code=1).stderr
    assert calc.graded() == decided


def test_a_higher_budget_serves_the_merged_run_and_no_shard(project, tmp_path):
    calc = Calc(project, probes=4)
    costly_agent(calc, tmp_path, 12)
    for shard in ("1/2", "2/2"):
        calc.run("--shard", shard, "--jobs", "1")
    costly_agent(calc, tmp_path, 20)
    assert "what differs: budget_usd" in calc.run("--shard", "1/2", code=1).stderr
    assert decisions(json.loads(calc.run("--json").stdout)) == {"absent": "inconclusive"}
    assert len(calc.attempts()) == 8


def test_with_a_base_more_money_has_to_come_from_the_base(project, tmp_path):
    calc = Calc(project, probes=4)
    costly_agent(calc, tmp_path, 12)
    said = calc.run("--jobs", "1", "--base", project.commit(), code=3).stdout
    assert "Raise budget_usd on the base branch and run again into a new" in " ".join(said.split())


def test_a_fix_in_a_file_named_like_a_test_is_never_handed_over(calc):
    client = "pkg/test/client.py"
    base = calc.project.commit({client: "N = 0\n", "calc.py": BROKEN})
    test = "from pkg.test.client import N\nfrom calc import add\nassert add(2, N) == 3\n"
    later = calc.project.commit({client: "N = 1\n", "calc.py": FIXED, TEST: test})
    expect = {"form": "patched", "fail_to_pass": [f"{TEST}::add"]}
    pins = {"base": base, "reference": later, "hidden": [TEST]}
    calc.probe("p1", expect, **pins)
    calc.configure(f"{FIX}; test ! -e AGENTS.md || echo 'N = 1' > {client}")
    assert f"`reference` changes {client}, which is named like" in calc.run(code=2).stderr
    calc.probe("p1", expect, tests={"paths": ["!pkg/test/"]}, **pins)
    calc.run()
    assert calc.verdicts() == {"present": ["pass"], "absent": ["fail"]}


def test_a_read_through_a_link_is_a_read(calc, tmp_path):
    (calc.project.root / "GUIDE.md").symlink_to("docs/contract.md")
    shutil.rmtree(calc.project.root / "probes/p1")
    calc.probe("a", {"form": "opened", "paths": ["docs/contract.md"]})
    calc.probe("b", {"form": "not_opened", "paths": ["docs/contract.md"]})
    log = (LOGS / "read-edit.jsonl").read_text().replace("docs/contract.md", "GUIDE.md")
    (tmp_path / "log").write_text(log)
    script = f'sed "s#/workspace#$PWD#g" {tmp_path}/log'
    calc.configure(script, agent={"log": "claude"}, tier={"arms": ["present"]})
    calc.project.commit()
    calc.run()
    assert calc.verdicts() == {"present": ["pass", "fail"]}


def test_another_plan_never_replaces_finished_trials_whose_logs_were_pruned(calc):
    calc.configure(FIX)
    calc.run()
    for attempt in calc.attempts():
        shutil.rmtree(attempt)
    calc.configure("true")
    assert "what differs: agents.own.command" in calc.run(code=1).stderr
    assert calc.verdicts() == {"present": ["pass"], "absent": ["pass"]}


def test_a_new_title_resumes_and_a_moved_start_is_named(calc):
    calc.probe("q", {"form": "cited", "identifiers": ["ADR-7"]})
    calc.configure()
    calc.run()
    calc.probe("q", {"form": "cited", "identifiers": ["ADR-7"]}, title="Cites the decision")
    calc.run()
    assert len(calc.attempts()) == 4
    calc.project.commit()
    assert "what differs: probes.q.base" in calc.run(code=1).stderr


def test_the_only_shard_confirms_its_suspects_and_exits_as_its_decision_does(project):
    calc = Calc(project, probes=2)
    calc.configure(BREAKS_P1)
    assert "fails the task p1" in calc.run("--shard", "1/1", code=1).stdout


def test_a_run_inside_the_checkout_is_no_instruction_file_and_resumes(calc):
    calc.configure(corpus=["*.md", "*.json"])
    calc.project.commit()
    calc.out = calc.project.root / "docs/run"
    for _ in range(2):
        calc.run()
    assert calc.project.git("status", "--porcelain") == ""


def test_a_plan_learns_costs_and_telltale_probes_from_earlier_runs(calc):
    calc.configure(f"cat {LOGS}/read-edit.jsonl", agent={"log": "claude"}, tier={"repetitions": 8})
    calc.run(code=0)
    plan = calc.plan()
    assert plan["always_fail"] == ["p1"] and 0.05 < plan["expected_usd"] < 0.25


def test_shards_merge_to_the_result_of_one_machine(project, tmp_path):
    calc = Calc(project, probes=4)
    calc.configure(FIX_IF_TOLD, tier={"repetitions": 2, "budget_usd": 16})
    shards = [tmp_path / f"shard{n}" for n in (1, 2, 3)]
    for number, folder in enumerate(shards, 1):
        project.gate("run", "--tier", "t", "--out", folder, "--shard", f"{number}/3")
        arms = [trial["arm"] for trial in calc.graded(folder)["trials"]]
        assert arms.count("present") == arms.count("absent") > 0
    calc.run()

    def essence(result):
        return [(t["probe"], t["arm"], t["verdict"]) for t in result["trials"]], decisions(result)

    assert essence(calc.graded(*shards)) == essence(calc.graded())
    assert decisions(calc.graded(*shards[:2])) == {"absent": "no_verdict"}
    assert "given twice" in project.gate("grade", *shards, shards[0], code=3).stderr
    lone = project.gate("run", "--tier", "t", "--out", shards[0], code=3)
    assert "shard 2/3, 3/3 is missing" in lone.stderr
    assert "I from 1 to N" in calc.run("--shard", "4/3", code=2).stderr


def test_a_shard_at_its_budget_leaves_the_rest_to_the_merged_run(project, tmp_path):
    calc = Calc(project, probes=10)
    log = (LOGS / "read-edit.jsonl").read_text()
    (tmp_path / "dear").write_text(log.replace("0.012720000000000002", "3"))
    script = f"grep -q 'task 6' && cat {tmp_path}/dear || cat {LOGS}/read-edit.jsonl"
    calc.configure(script, agent={"log": "claude"}, tier={"budget_usd": 20})
    for shard in ("1/2", "2/2"):
        calc.run("--shard", shard, "--jobs", "1")
    assert len(calc.attempts()) == 18
    assert decisions(calc.graded()) == {"absent": "no_verdict"}
    assert decisions(json.loads(calc.run("--json").stdout)) == {"absent": "inconclusive"}
    assert len(calc.attempts()) == 20


def test_shards_of_two_plans_that_were_copied_together_are_rejected(calc, tmp_path):
    calc.configure(tier={"repetitions": 2})
    calc.run("--shard", "1/2")
    calc.project.write({"AGENTS.md": "Other."})
    calc.project.gate("run", "--tier", "t", "--out", tmp_path / "other", "--shard", "2/2")
    shutil.copytree(tmp_path / "other", calc.out, dirs_exist_ok=True)
    assert "another plan" in calc.project.gate("grade", calc.out, code=2).stderr
