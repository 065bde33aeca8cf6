from headwater_gate.base.git import Repo
from headwater_gate.plan.forecast import forecast
from headwater_gate.plan.planner import make_plan


def test_init_s_limits_leave_room_for_real_work_and_plan_gives_the_likely_price(project):
    project.commit({"CLAUDE.md": "Be brief.\n"})
    project.gate("init")
    probe = "version: 1\nexpect: {form: cited, identifiers: [ADR-1]}\n"
    project.commit({"probes/p/probe.yml": probe, "probes/p/prompt.md": "Go."})
    prepared = make_plan(Repo.find(project.root), "campaign")
    [agent] = prepared.plan.agents.values()
    assert (prepared.plan.trial_usd, agent.max_turns, prepared.errors) == (6, 150, [])
    view = forecast(prepared)
    assert f"and ${1.3 * view.expected_trials:.0f}, going by" in " ".join(view.lines())
