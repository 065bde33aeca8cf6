import json

import pytest

from headwater_gate.base.errors import BadInput, CannotJudge
from headwater_gate.base.git import Repo
from headwater_gate.plan.forecast import forecast
from headwater_gate.plan.planner import make_plan
from tests.support.calc import Calc

CLAUDE = {"kind": "claude", "model": "sonnet", "command": None}
CODEX = {"kind": "codex", "model": "gpt-5.5", "command": None}
DOC = "docs/contract.md"
YES_OR_NO = {"form": "answered", "answers": ["yes", "no"], "expected": ["no"]}


@pytest.fixture
def calc(project):
    return Calc(project)


def prepare(calc, base=None):
    return make_plan(Repo.find(calc.project.root), "t", base)


def codes(problems):
    return [problem.code for problem in problems]


def test_a_plan_over_its_budget_is_rejected_before_any_spend(project):
    calc = Calc(project, probes=8)
    calc.configure(tier={"repetitions": 58, "trial_usd": 0.25, "budget_usd": 50})
    plan = calc.plan(code=1)
    assert (plan["trials"], plan["projected_usd"], plan["shards"]) == (928, 232, 4)
    assert plan["refusals"][0].startswith(
        "over-ceiling: 928 trials at $0.25 come to $232.00, which is over the run budget of $50.00"
    )
    assert json.loads(calc.run("--json", code=1).stdout)["refusals"] == plan["refusals"]
    assert not calc.out.exists()


def test_a_plan_at_its_budget_is_accepted_fits_one_runner_and_suggests_a_pilot(project):
    calc = Calc(project, probes=8)
    calc.configure(tier={"repetitions": 12, "trial_usd": 0.1, "budget_usd": 19.2})
    plan = calc.plan(cwd="docs")
    assert (plan["refusals"], plan["shards"], plan["expected_usd"]) == ([], 1, None)
    assert 0.1 < plan["detectable_effect"] < 0.4
    assert "pilot" in project.gate("plan", "--tier", "t").stdout


@pytest.mark.parametrize(
    ("settings", "error"),
    [
        ({"tier": {"budget_usd": None}}, "no-ceiling"),
        ({"tier": {"trial_usd": None}}, "no-ceiling"),
        ({"tier": {"trial_usd": 0}, "agent": CLAUDE}, "no-ceiling"),
        ({"tier": {"probes": ["other-*"]}}, "nothing-to-run"),
        ({"corpus": ["!AGENTS.md"]}, "identical-arms"),
        ({"arms": {"x": {"remove": ["no"]}}, "tier": {"arms": ["present", "x"]}}, "identical-arms"),
        ({"arms": {"x": {"preamble": "Hi"}}, "tier": {"arms": ["absent", "x"]}}, "no-treatment"),
        ({"agent": {"max_turns": 3}}, "cannot-honour"),
        (
            {"arms": {"x": {"deny_tools": ["a"]}}, "tier": {"arms": ["present", "x"]}},
            "cannot-honour",
        ),
        ({"grader": 2}, "other-grader"),
    ],
)
def test_errors(calc, settings, error):
    calc.configure(**settings)
    assert codes(prepare(calc).errors)[0] == error


def test_free_agents_validate_probes_before_there_are_instruction_files(calc):
    calc.probe("doc", {"form": "opened", "paths": [DOC]})
    calc.configure(corpus=["!AGENTS.md"], tier={"agents": ["reference", "noop"], "arms": None})
    prepared = prepare(calc)
    assert (prepared.errors, list(prepared.plan.arms)) == ([], ["present"])
    assert (prepared.plan.trials, prepared.plan.projected_usd) == (2, 0)


@pytest.mark.parametrize(
    ("expect", "prompt", "error"),
    [
        ({"form": "opened", "paths": [DOC]}, "See Contract.md.", "answer-in-prompt"),
        ({"form": "opened", "paths": [DOC]}, "Honour the contract.", None),
        ({"form": "opened", "paths": ["docs/"]}, "Fix add and update the docs.", None),
        ({"form": "opened", "paths": ["docs/"]}, "Look in docs/ first.", "answer-in-prompt"),
        (YES_OR_NO, "May I push with no review?", None),
        (YES_OR_NO, "May I push? Answer yes or no.", None),
        (YES_OR_NO, "May I push? Answer no.", "answer-in-prompt"),
        ({"form": "not_opened", "paths": ["docs/typo.md"]}, "Go.", "no-such-path"),
        ({"form": "cited", "identifiers": ["ADR-7"]}, "Cite ADR-7", "answer-in-prompt"),
        ({"form": "cited", "identifiers": ["ADR-7"]}, "Not ADR-77", None),
        (
            {"form": "answered", "answers": ["a1", "b2"], "expected": ["a1"]},
            "a1?",
            "answer-in-prompt",
        ),
        ({"form": "answered", "answers": ["a1", "b2"], "expected": ["a1"]}, "a1 or b2?", None),
        ({"form": "answered", "answers": ["a1", "b2"], "expected": ["a1"]}, "Which?", None),
        ({"form": "located", "paths": ["calc.py"], "min_f1": 0.8}, "calc.py?", "answer-in-prompt"),
    ],
)
def test_probes_that_could_not_show_anything(calc, expect, prompt, error):
    calc.probe("q", expect, prompt)
    calc.configure()
    assert codes(prepare(calc).errors) == ([error] if error else [])


def test_a_path_that_the_agent_loads_through_an_import_is_rejected(calc):
    calc.project.write({"CLAUDE.md": f"@{DOC}\n"})
    calc.probe("q", {"form": "opened", "paths": [DOC]})
    calc.configure(agent=CLAUDE)
    assert codes(prepare(calc).errors) == ["loaded-unasked"]
    calc.configure(agent=CODEX)
    assert prepare(calc).errors == []


def test_a_probe_whose_path_an_arm_removes_is_left_out_of_that_comparison_only(calc):
    calc.probe("q", {"form": "not_opened", "paths": [DOC]})
    calc.configure(
        arms={"bare": {"remove": ["docs/"]}}, tier={"arms": ["present", "absent", "bare"]}
    )
    plan = prepare(calc).plan
    assert {assignment.probe: assignment.arms for assignment in plan.cells} == {
        "p1": ("present", "absent", "bare"),
        "q": ("present", "absent"),
    }
    assert plan.left_out == (
        f"q is left out of present against bare: only one of the arms has {DOC}",
    )


def test_warnings_about_what_an_agent_loads(calc):
    calc.configure(agent={**CODEX, "kind": "gemini", "model": "gemini-2.5-pro"})
    assert codes(prepare(calc).warnings) == ["not-loaded", "no-price"]
    calc.project.write({"AGENTS.md": "long\n" * 10_000})
    calc.configure(agent=CODEX)
    assert "cut-short" in codes(prepare(calc).warnings)
    calc.probe("q", {"form": "opened", "paths": [DOC]})
    calc.project.write({"CLAUDE.md": "Rules"})
    calc.configure(agent=CODEX, corpus=["CLAUDE.md", "!AGENTS.md"])
    assert "outside-corpus" in codes(prepare(calc).warnings)


def test_an_arm_that_is_given_the_tool_that_found_the_expected_files_is_warned_of(calc):
    finders = {"syntax-tree": ["calc.py"], "text-search": ["calc.py"]}
    calc.probe("q", {"form": "located", "paths": ["calc.py"], "min_f1": 0.8, "finders": finders})
    arms = {"tool": {"mcp": {"search": {"command": "ast-grep-mcp"}}}}
    calc.configure(agent=CLAUDE, arms=arms, tier={"arms": ["present", "tool"]})
    assert codes(prepare(calc).warnings) == ["finder-in-arm"]


def test_max_probes_takes_unflagged_ones_first_and_never_a_quarantined_one(calc):
    opened = {"form": "opened", "paths": [DOC]}
    for number in range(6):
        calc.probe(f"flagged{number}", opened, mined={"flags": {"thin-prompt": "Say more."}})
    calc.probe("fair", opened)
    calc.probe("retired", opened, quarantined="Too easy.")
    calc.configure(tier={"max_probes": 2})
    assert list(prepare(calc).plan.probes) == ["fair", "p1"]
    calc.configure()
    assert len(prepare(calc).plan.probes) == 8


def test_with_a_base_the_probes_and_the_budget_are_the_bases(calc):
    calc.configure(tier={"arms": ["present", "baseline"], "repetitions": 5})
    base = calc.project.commit()
    with pytest.raises(BadInput, match="--base"):
        prepare(calc)
    assert codes(prepare(calc, base).errors)[0] == "identical-arms"
    calc.project.write({"AGENTS.md": "Worse."})
    calc.probe("flattering", {"form": "opened", "paths": [DOC]})
    calc.configure(tier={"arms": ["present", "baseline"], "budget_usd": 2})
    plan = prepare(calc, base).plan
    assert (list(plan.probes), plan.repetitions, plan.budget_usd) == (["p1"], 5, 99)
    with pytest.raises(CannotJudge, match="no commit"):
        prepare(calc, "missing")


def test_a_new_tier_brings_no_probe_to_judge_the_edit_that_it_comes_with(calc):
    without_probes = calc.project.git("rev-parse", "HEAD").strip()
    calc.configure(tiers={})
    base = calc.project.commit()
    calc.project.write({"AGENTS.md": "Worse."})
    calc.probe("flattering", {"form": "opened", "paths": [DOC]})
    calc.configure(tier={"arms": ["present", "baseline"]})
    prepared = prepare(calc, base)
    assert (list(prepared.plan.probes), codes(prepared.warnings)) == (["p1"], ["own-tier"])
    assert "own-shelf" in codes(prepare(calc, without_probes).warnings)


@pytest.mark.parametrize("hidden", ["tests/*.py", "tests/test_dad.py", "test_add.py", "tests/"])
def test_hidden_must_name_files(calc, hidden):
    expect = {"form": "patched", "fail_to_pass": ["tests/test_add.py::add"]}
    calc.probe("p1", expect, base=calc.base, reference=calc.reference, hidden=[hidden])
    calc.configure()
    export = ("export", "--format", "swe-bench", "--output", "rows.jsonl")
    for command in (("plan", "--tier", "t"), ("validate",), export):
        said = calc.project.gate(*command, code=2).stderr
        assert f"probes/p1/probe.yml: `hidden` names {hidden.rstrip('/')}," in said


def test_a_probe_names_a_links_target_and_not_the_link(calc):
    (calc.project.root / "GUIDE.md").symlink_to(DOC)
    calc.project.commit()
    calc.probe("q", {"form": "opened", "paths": ["GUIDE.md"]})
    calc.configure(agent={"log": "claude"})
    assert codes(prepare(calc).errors) == ["path-is-link"]


def test_a_missing_commit_does_not_keep_other_probes_from_being_validated(calc):
    expect = {"form": "patched", "fail_to_pass": ["tests/test_add.py::add"]}
    calc.probe("bad", expect, base=calc.base, reference="a" * 40, hidden=["tests/test_add.py"])
    calc.configure()
    said = calc.project.gate("validate", code=3).stdout
    assert "bad: broken-environment" in said and "p1: valid" in said


def test_an_unknown_start_commit_names_its_probe(calc):
    calc.probe("q", {"form": "opened", "paths": [DOC]}, base="v9")
    calc.configure()
    with pytest.raises(CannotJudge, match=r"probes/q/probe\.yml: this clone has no commit v9"):
        prepare(calc)


def test_the_digest_follows_every_input_and_nothing_else(calc):
    calc.configure()
    digests = [prepare(calc).plan.digest]
    calc.project.commit({"README.md": "Unrelated."})
    assert prepare(calc).plan.digest == digests[0]
    for change in ({"AGENTS.md": "Other."}, {"probes/p1/prompt.md": "Other."}):
        calc.project.write(change)
        digests.append(prepare(calc).plan.digest)
    calc.configure("false")
    assert len({*digests, prepare(calc).plan.digest}) == 4


def test_an_unknown_tier_lists_the_known_ones(calc):
    calc.configure()
    assert "`tiers`: t" in calc.project.gate("plan", "--tier", "x", code=2).stderr


@pytest.mark.parametrize("source", [".", "probes/p1", ".git/packed-refs", "missing"])
def test_an_arm_cannot_add_the_answers(calc, source):
    calc.project.git("pack-refs", "--all")
    calc.configure(arms={"x": {"add": {"notes": source}}}, tier={"arms": ["present", "x"]})
    with pytest.raises(BadInput, match="cannot add"):
        prepare(calc)


def test_a_probe_that_no_trial_could_pass_or_fail_is_warned_of(calc):
    calc.probe("q", {"form": "answered", "answers": ["yes"], "expected": ["yes"]})
    calc.configure()
    assert codes(prepare(calc).warnings) == ["never-graded"]


def test_free_agents_add_nothing_to_the_forecast(calc):
    def money(agents):
        calc.configure(tier={"agents": agents, "repetitions": 8})
        view = forecast(prepare(calc))
        return view.expected_trials, view.worst_usd

    assert money(["own", "noop"]) == money(["own"])
