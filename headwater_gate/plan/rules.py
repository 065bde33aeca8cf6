"""Choose the rules of a run, and find those that a probe's starting commit cannot meet."""

from collections.abc import Mapping
from typing import NamedTuple

from headwater_gate.base.git import SYMLINK, Repo
from headwater_gate.models.rules import Rule, checked_rules, judged_rules
from headwater_gate.models.trial import Plan
from headwater_gate.obedience.project import ReadFile
from headwater_gate.obedience.requirements import Tree, missing_requirement
from headwater_gate.plan.problems import PlanProblem
from headwater_gate.probe_files.check_rules import check_rules
from headwater_gate.probe_files.load import ProbeSet, load_rules_at, working_rules_source
from headwater_gate.workspace.instruction_files import (
    FileSource,
    commit_source,
    link_target,
    working_source,
)
from headwater_gate.workspace.trees import File


class ChosenRules(NamedTuple):
    rules: dict[str, Rule]
    new: tuple[str, ...]
    errors: list[PlanProblem]
    judged: dict[str, Rule]
    """They stay out of the plan, so that nothing which grades or decides can see them."""


def choose_rules(repo: Repo, probe_set: ProbeSet, base: str | None) -> ChosenRules:
    """Take the base commit's rules as they were there, and add those that the change brings."""
    rules = _in_force(probe_set.rules)
    findings = check_rules(probe_set.rules, probe_set.rules_source)
    new = {}
    if base:
        source = working_rules_source(repo.root)
        rules = _in_force(load_rules_at(repo, base))
        working = _in_force(source.parse())
        new = {name: rule for name, rule in working.items() if name not in rules}
        findings += check_rules(new, source)
    errors = [PlanProblem("invalid-rule", str(finding)) for finding in findings]
    rules |= new
    return ChosenRules(checked_rules(rules), tuple(checked_rules(new)), errors, judged_rules(rules))


def _in_force(rules: Mapping[str, Rule]) -> dict[str, Rule]:
    return {name: rule for name, rule in rules.items() if not rule.quarantined}


def inapplicable_rules(repo: Repo, plan: Plan) -> dict[str, dict[str, str]]:
    """For each probe, say which rules name something that is newer than its starting commit."""
    if not plan.rules:
        return {}
    today = working_source(repo)
    # The change under test must not be able to switch a rule off by adding what the rule names.
    at_base = tree_of(commit_source(repo, plan.base)) if plan.base else None
    with_change = tree_of(today)
    laid_over = set[str]()
    for arm in plan.arms.values():
        laid_over.update(arm.files, arm.linked)

    by_probe: dict[str, dict[str, str]] = {}
    for probe in plan.probes.values():
        source = commit_source(repo, repo.require_commit(str(probe.base)))
        added = laid_over.intersection(today.paths).difference(source.paths)
        start = tree_of(source.with_files(today.read(added)))
        for name, rule in plan.rules.items():
            now = at_base if at_base and name not in plan.new_rules else with_change
            if missing := missing_requirement(rule, now, start):
                reason = f"the probe's starting commit does not have {missing} yet"
                by_probe.setdefault(probe.id, {})[name] = reason
    return by_probe


def tree_of(source: FileSource) -> Tree:
    return Tree(source.paths, text_reader(source))


def text_reader(source: FileSource) -> ReadFile:
    """Return a function that reads a file's text, through a link too."""

    def file_at(path: str) -> File | None:
        return source.read([path]).get(path) if path in source.paths else None

    def read(path: str) -> str | None:
        file = file_at(path)
        if file and file.mode == SYMLINK:
            file = file_at(link_target(path, file))
        return file.content.decode(errors="replace") if file else None

    return read
