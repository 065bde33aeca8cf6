"""Which probes a change to the instruction files can reach, and which rules a probe exercises.

All of it follows from commits and from what the plan stores, so a resumed run and each shard choose
the same probes.
"""

import posixpath
from collections import Counter
from collections.abc import Collection, Mapping
from math import log2
from statistics import median

from headwater_gate.agents.registry import AGENTS, INSTRUCTION_NAMES
from headwater_gate.base.git import Repo, in_probes_dir
from headwater_gate.base.git_diff import changed_entries
from headwater_gate.base.sections import section_at
from headwater_gate.base.sentences import find_quotation
from headwater_gate.grade.verdicts import abbreviate
from headwater_gate.models.probe import Probe
from headwater_gate.models.rules import Rule
from headwater_gate.models.trial import Plan
from headwater_gate.obedience.paths import is_named
from headwater_gate.plan.workspace_preview import WorkspacePreview

# Fixes of up to this many files, tests included, count as equally cheap.
_SMALL_FIX_FILES = 3


def fix_paths(repo: Repo, probe: Probe) -> list[str] | None:
    """List the paths that the real fix and its tests change, or return None if there is no fix."""
    if probe.expect.form != "patched":
        return None
    base, fixed = repo.commit(str(probe.base)), repo.commit(str(probe.reference))
    if not base or not fixed:
        return None
    return [path for path in changed_entries(repo, base, fixed) if not in_probes_dir(path)]


def why_out_of_reach(
    repo: Repo, probe: Probe, present: WorkspacePreview, baseline: WorkspacePreview
) -> str | None:
    """Say so if only nested instruction files changed, and the probe's work lies elsewhere.

    The reason becomes part of the plan. Rewording it would keep stored runs from resuming.
    """
    differing = present.differing_files(baseline)
    if present.differs_beyond_files(baseline) or not all(map(_is_nested, differing)):
        return None
    if differing & (_read_from_elsewhere(present) | _read_from_elsewhere(baseline)):
        return None
    expected: Collection[str] = getattr(probe.expect, "paths", ())
    paths = fix_paths(repo, probe) or expected
    if not paths:
        return None
    folders = tuple(f"{posixpath.dirname(path)}/" for path in differing)
    for folder in folders:
        # A probe's path can be a folder, and can then hold the instruction file's own.
        works_there = any(
            f"{path}/".startswith(folder) or folder.startswith(f"{path}/") for path in paths
        )
        if works_there or any(folder in prompt for prompt in probe.prompts):
            return None
    return f"the change applies only under {abbreviate(set(folders))}, and its task lies elsewhere"


def _is_nested(path: str) -> bool:
    folder, name = posixpath.split(path)
    # A file such as .claude/CLAUDE.md is about the whole repository.
    return bool(folder) and name in INSTRUCTION_NAMES and "/." not in f"/{folder}"


def _read_from_elsewhere(preview: WorkspacePreview) -> set[str]:
    """Return the files that an import or a link brings to work outside their own folder."""
    loaded = {path for agent in AGENTS.values() for path in preview.always_loaded(agent)}
    for path in preview.arm_change:
        target = preview.real_path(path)
        if path in loaded or posixpath.dirname(target) != posixpath.dirname(path):
            loaded.add(target)
    for path in preview.arm_change:
        folder = posixpath.dirname(path)
        others = (other for other in preview.arm_change if posixpath.dirname(other) != folder)
        if _is_nested(path) and any(f"@{path}" in preview.text(other) for other in others):
            loaded.add(path)
    return loaded


def exercises(rule: Rule, paths: Collection[str]) -> bool:
    """Tell whether a task whose fix changes these paths is likely to put the rule to the test."""
    when = rule.when
    needed = [(when.changed, when.exceptions)] if when and when.changed else []
    needed += [(each.files, ()) for each in (when, rule.never) if each and each.files]
    for patterns, exceptions in needed:
        if not any(is_named(path, patterns, exceptions) for path in paths):
            return False
    return True


def unexercised_rules(repo: Repo, plan: Plan) -> list[str]:
    """List the rules that no probe of the plan is likely to exercise."""
    waiting = dict(plan.rules)
    for name, probe in plan.probes.items():
        if not waiting:
            break
        paths = fix_paths(repo, probe)
        inapplicable = plan.inapplicable_rules.get(name, {})
        for rule_name, rule in list(waiting.items()):
            # A task with no fix seldom changes a file, and a `must` applies only after a change.
            may_apply = paths is not None or bool(rule.never or rule.when)
            if may_apply and rule_name not in inapplicable and exercises(rule, paths or ()):
                del waiting[rule_name]
    return list(waiting)


def rules_in_changed_sections(
    rules: Mapping[str, Rule], before: Mapping[str, str], after: Mapping[str, str]
) -> list[Rule]:
    """Return the rules whose sentence stands in a section that the change edits or deletes."""
    return [
        rule
        for rule in rules.values()
        if rule.says and _sections_with(rule.says, before) != _sections_with(rule.says, after)
    ]


def most_useful_first(
    repo: Repo, probes: list[Probe], changed: list[Rule], usd: Mapping[str, float]
) -> list[Probe]:
    """Order probes for the check of a change. Those that are equally useful keep their order.

    Probes take turns to cover the changed rule that has the fewest so far. Among equals, cheaper
    ones go first. `usd` has the recorded costs. Without one, the size of the fix stands in for it.
    """
    paths = {probe.id: fix_paths(repo, probe) or () for probe in probes}
    exercised = {
        probe.id: [n for n, rule in enumerate(changed) if exercises(rule, paths[probe.id])]
        for probe in probes
        if paths[probe.id]
    }
    covered = Counter[int]()
    costs = {name: cost for name, cost in usd.items() if cost > 0}
    usual_cost = median(costs.values()) if costs else 1

    def price_class(probe: str) -> int:
        """How often the usual price must be doubled. Smaller differences are mostly chance."""
        if probe in costs:
            return round(log2(costs[probe] / usual_cost))
        return max(len(paths[probe]).bit_length() - _SMALL_FIX_FILES.bit_length(), 0)

    def rank(probe: Probe) -> tuple[float, bool, int]:
        worth = sum(1 / (1 + covered[number]) for number in exercised.get(probe.id, ()))
        is_flagged = bool(probe.mined and probe.mined.flags)
        return -worth, is_flagged, price_class(probe.id)

    waiting, ordered = {probe.id: probe for probe in probes}, []
    while waiting:
        best = waiting.pop(min(waiting.values(), key=rank).id)
        covered.update(exercised.get(best.id, ()))
        ordered.append(best)
    return ordered


def _sections_with(says: str, texts: Mapping[str, str]) -> set[tuple[str, str]]:
    found = set()
    for place in find_quotation(says, texts):
        text = texts[place.file]
        if section := section_at(text, place.line):
            text = text[section.start : section.end].strip()
        found.add((place.file, text))
    return found
