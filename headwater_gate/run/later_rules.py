"""Apply rules to a stored run that did not have them. No agent starts, and no file is changed."""

from collections.abc import Mapping
from contextlib import ExitStack

from headwater_gate.base.console import note
from headwater_gate.base.errors import BadInput
from headwater_gate.base.git import Repo
from headwater_gate.compare.pairs import rule_result
from headwater_gate.grade.grader import grade_trials
from headwater_gate.models.probe import Probe
from headwater_gate.models.rules import Rule, RuleResult, checked_rules
from headwater_gate.models.trial import Graded, Plan, Run, Trial
from headwater_gate.obedience.requirements import possible_requirement
from headwater_gate.plan.rules import inapplicable_rules


def apply_later_rules(
    run: Run, graded: list[Graded], rules: Mapping[str, Rule]
) -> tuple[Plan, list[Graded]]:
    """Return the plan with these rules, and the trials with their results. Verdicts stay."""
    repo = _current_repository()
    plan = run.plan.model_copy(update={"rules": checked_rules(rules), "new_rules": ()})
    known = {name: probe for name, probe in plan.probes.items() if _has_commits(repo, probe)}
    if len(known) < len(plan.probes):
        note(
            "Some probes' commits are not here, so more results may be `unknown`. "
            "For the best results, run this in a full clone of the project."
        )
    checkable = plan.model_copy(update={"probes": known, "base": None})
    inapplicable = inapplicable_rules(repo, checkable) if repo else {}
    # For its own rules, the run has already looked at every starting commit.
    own = plan.rules_shared_with(run.plan)
    for name in plan.probes:
        now, then = inapplicable.get(name, {}), run.plan.inapplicable_rules.get(name, {})
        inapplicable[name] = {rule: why for rule, why in now.items() if rule not in own}
        inapplicable[name] |= {rule: why for rule, why in then.items() if rule in own}
    plan = plan.model_copy(update={"inapplicable_rules": inapplicable})

    trials = {one.trial.key: one.trial for one in graded}
    for name, probe in plan.probes.items():
        lacking = [t for t in trials.values() if t.probe == name and _lacks_evidence(plan, t)]
        if lacking:
            # Imported late: the log readers and the sandbox take longer to load than grading does.
            from headwater_gate.run.stored_evidence import StoredProbe

            with ExitStack() as stack:
                stored = StoredProbe(run, plan, probe, repo if name in known else None, stack)
                trials |= {trial.key: stored.completed(trial) for trial in lacking}
    again = grade_trials(plan, trials.values())
    for rule in plan.rules.keys() - own:
        again = _with_unchecked_needs(plan, rule, again, plan.probes.keys() - known.keys())
    pairs = zip(graded, again, strict=True)
    return plan, [before._replace(obedience=after.obedience) for before, after in pairs]


def _lacks_evidence(plan: Plan, trial: Trial) -> bool:
    transcript = trial.transcript
    if transcript.added is None or (transcript.calls is not None and not transcript.has_commands):
        return True
    checked = {text for text, check in transcript.tree_checks.items() if check.status != "not-run"}
    return not all(checked.issuperset(rule.commands_to_run) for rule in plan.rules.values())


def _with_unchecked_needs(
    plan: Plan, rule: str, graded: list[Graded], probes: set[str]
) -> list[Graded]:
    """Accuse no trial of these probes of missing something that its starting commit may lack.

    A trial that obeyed the rule shows that its probe allows for that.
    """
    need = possible_requirement(plan.rules[rule])
    if not need:
        return graded
    doubted = probes - {one.trial.probe for one in graded if rule_result(one, rule) == "obeyed"}
    doubt = RuleResult("unknown", f"the probe's starting commit is not here, and may lack {need}")
    changed = []
    for one in graded:
        if one.trial.probe in doubted and rule_result(one, rule) == "broken":
            one = one._replace(obedience={**one.obedience, rule: doubt})
        changed.append(one)
    return changed


def _current_repository() -> Repo | None:
    try:
        return Repo.find()
    except BadInput:
        return None


def _has_commits(repo: Repo | None, probe: Probe) -> bool:
    commits = filter(None, (probe.base, probe.reference))
    return repo is not None and all(map(repo.commit, commits))
