"""Judged rules in the commands that never ask a judge."""

import pytest

from headwater_gate.base.errors import BadInput
from headwater_gate.base.git import Repo
from headwater_gate.guard.semantic_diff import rule_changes
from headwater_gate.models.config import AgentSettings
from headwater_gate.models.rules import Rule
from headwater_gate.observe.observer import observe
from headwater_gate.plan.judge import model_families
from headwater_gate.probe_files.check_rules import check_rules
from headwater_gate.probe_files.load import load_shelf
from headwater_gate.sections.overview import build_overview
from headwater_gate.trim.files import TrimmableFiles
from tests.support.calc import Calc
from tests.support.judging import NARROW, rules_file


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"examples": {"obeys": ["+a", "+b"], "breaks": ["+c", "+c"]}}, "too few examples"),
        ({"examples": {"obeys": ["+a", "b"], "breaks": ["+c", "+d"]}}, "is not a diff"),
        ({"when": {"judged": "Is it big?"}}, "only be used under `must` or `never`"),
        ({"when": {"passes": "true"}}, "cannot use `passes`"),
        ({"must": {"judged": "Is it?", "changed": "a"}}, "exactly one of"),
    ],
)
def test_a_rule_that_no_judge_could_answer_does_not_load(project, keys, cause):
    project.write({"probes/gate.yml": "{format: 1, version: 1, corpus: []}"})
    project.write(rules_file(narrow=NARROW | keys))
    with pytest.raises(BadInput, match=cause):
        load_shelf(project.root)


def test_the_judge_must_be_one_of_the_agents(project):
    project.write({"probes/gate.yml": "{format: 1, version: 1, corpus: [], judge: noop}"})
    with pytest.raises(BadInput, match="`judge` names `noop`"):
        load_shelf(project.root)


def test_a_model_on_a_cloud_has_a_family_even_if_its_name_hides_it():
    model = "arn:aws:bedrock:us-east-1:123456789012:application-inference-profile/a1"
    settings = AgentSettings(kind="claude", provider="bedrock", model=model)
    assert model_families(settings) == {"Claude"}


def test_the_guard_wants_a_new_version_for_another_question():
    def asking(question):
        return Rule.model_validate(NARROW | {"must": {"judged": question}})

    assert rule_changes(asking("Is it narrow?"), asking("Is it wide?"))
    assert not rule_changes(asking("Is it narrow?"), asking("Is it\nnarrow?\n"))


def test_they_are_listed_as_not_checked_and_keep_their_section(project, tmp_path):
    Calc(project).configure()
    project.commit({"AGENTS.md": "## A\nMARKER\n\n## B\nOther.\n", **rules_file(narrow=NARROW)})
    repo, probe_set = Repo.find(project.root), load_shelf(project.root)
    assert not check_rules(probe_set.rules, probe_set.rules_source)

    observed = observe(repo, {"HOME": str(tmp_path)}).as_json()
    assert (observed["obedience"], observed["not_checked"]) == ([], ["narrow"])
    assert "narrow: not checked" in "".join(build_overview(repo, []).lines())
    files = TrimmableFiles(repo, probe_set.gate, "t", probe_set.rules)
    assert [reason.code for reason in files.protected.values()] == ["judged-rule"]
    assert [listed.section.heading for listed in files.candidates] == ["B"]
