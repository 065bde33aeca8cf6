"""Find the conversations that are older than a target, a script or a path that a rule names."""

from collections.abc import Mapping, Sequence
from functools import cache

from headwater_gate.base.git import Repo
from headwater_gate.models.rules import Rule
from headwater_gate.obedience.requirements import missing_requirement, possible_requirement
from headwater_gate.plan.rules import tree_of
from headwater_gate.workspace.instruction_files import commit_source


def rules_not_yet_possible(
    repo: Repo, rules: Mapping[str, Rule], commits: Sequence[str]
) -> dict[str, set[str]]:
    """For each commit, name the rules that could not be met on it. The oldest must come first."""
    tree_at = cache(lambda commit: tree_of(commit_source(repo, commit)))
    impossible: dict[str, set[str]] = {commit: set() for commit in commits}
    for name, rule in rules.items():
        for commit in impossible if possible_requirement(rule) else ():
            # What has arrived is taken to stay, since reading every commit would be slow.
            if not missing_requirement(rule, tree_at("HEAD"), tree_at(commit)):
                break
            impossible[commit].add(name)
    return impossible
