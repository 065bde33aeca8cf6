"""Turn a tier into a plan, and collect every reason not to run it before anything is spent."""

from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from math import inf

from headwater_gate.agents.registry import AGENTS
from headwater_gate.base.errors import BadInput
from headwater_gate.base.git import Repo
from headwater_gate.models.config import ABSENT, BASELINE, PRESENT, AgentSettings, GateConfig, Tier
from headwater_gate.models.probe import Probe
from headwater_gate.models.record import digest
from headwater_gate.models.trial import Plan, PlannedArm, ProbeAssignment
from headwater_gate.plan import preflight
from headwater_gate.plan.giveaway import FixFingerprint
from headwater_gate.plan.judge import judge_errors, judge_warnings, plan_judge
from headwater_gate.plan.prepared_run import PreparedRun
from headwater_gate.plan.problems import PlanProblem
from headwater_gate.plan.reach import most_useful_first, rules_in_changed_sections, why_out_of_reach
from headwater_gate.plan.rules import choose_rules, inapplicable_rules
from headwater_gate.plan.workspace_preview import PreviewsByArm, WorkspacePreview
from headwater_gate.probe_files.layout import GATE_FILE
from headwater_gate.probe_files.load import ProbeSet, load_shelf, load_shelf_at
from headwater_gate.store.never_passed import never_passed
from headwater_gate.store.summaries import recorded_usd
from headwater_gate.workspace.arms import ArmFiles, read_arm_files
from headwater_gate.workspace.check_commits import check_probe_commits
from headwater_gate.workspace.instruction_files import commit_source
from headwater_gate.workspace.trees import Change, excluded_paths_check


def make_plan(
    repo: Repo,
    tier: str,
    base: str | None = None,
    arms: dict[str, ArmFiles] | None = None,
    *,
    use_results: bool = False,
    resumes: Plan | None = None,
    asks_judge: bool = True,
) -> PreparedRun:
    """Plan a tier's trials. `base` is the commit that a change is compared with, if any.

    `arms` takes the place of the tier's own arms. Without `asks_judge`, judged rules are ignored.

    With `use_results`, probes that no arm has ever passed are chosen last, and the check of a
    change prefers those that have cost less. A shard must not ask for that, since the other shards
    may know of other runs. A plan that `resumes` another goes by what was known when that started.
    """
    if base:
        base = repo.require_commit(base)
    probe_set, warnings = _probe_set_for(repo, tier, base)
    gate, settings = probe_set.gate, probe_set.gate.tiers[tier]
    agents = {name: gate.agents.get(name) for name in settings.agents}
    arm_files = arms or _read_arms(repo, gate, settings, base)
    instructions = {name: files.texts() for name, files in arm_files.items()}
    chosen = choose_rules(repo, probe_set, base)
    candidates = _candidates(probe_set, tier, paid=any(agents.values()))
    has_a_choice = any(agents.values()) and len(candidates) > (settings.max_probes or inf)
    usd: dict[str, float] = {}
    if BASELINE in instructions and PRESENT in instructions and settings.max_probes:
        judging = {name: rule for name, rule in chosen.rules.items() if name not in chosen.new}
        changed = rules_in_changed_sections(judging, instructions[BASELINE], instructions[PRESENT])
        if changed or settings.screen:
            if resumes:
                usd = resumes.recorded_usd
            elif use_results and has_a_choice:
                usd = recorded_usd(repo, probe_set.probes, agents.values())
            candidates = most_useful_first(repo, candidates, changed, usd)
    last: tuple[str, ...] = ()
    if resumes:
        last = resumes.chosen_last
    elif use_results and has_a_choice:
        last = tuple(never_passed(repo, probe_set.probes))
    candidates = sorted(candidates, key=lambda probe: probe.id in last)
    draft = _PlanDraft(repo, gate, agents, arm_files, warnings=warnings)

    for probe in candidates:
        if len(draft.probes) == settings.max_probes:
            break
        check_probe_commits(repo, gate, probe)
        start = repo.require_commit(probe.base or base or "HEAD")
        # A `patched` probe keeps `base` as written: its fixtures and results are tied to that.
        pinned = probe.base if probe.expect.form == "patched" else start
        filled = {"base": pinned, "tests": gate.tests_with(probe.tests), "notes": ""}
        draft.add_probe(probe.model_copy(update=filled), start)
    draft.check_agents()

    plan = Plan(
        tier=tier,
        shelf_version=gate.version,
        base=base,
        sandbox=gate.sandbox,
        network=gate.network,
        corpus=gate.corpus,
        checks=gate.checks,
        repetitions=settings.repetitions,
        trial_usd=settings.trial_usd or 0,
        budget_usd=settings.budget_usd or 0,
        agents=agents,
        arms={name: draft.planned_arm(name) for name in arm_files},
        probes=dict(sorted(draft.probes.items())),
        cells=tuple(sorted(draft.assignments, key=lambda each: (each.probe, each.agent))),
        chosen_last=last,
        recorded_usd=usd,
        left_out=tuple(sorted(draft.left_out)),
        screen=settings.screen,
        max_cost_increase=settings.max_cost_increase,
        rules=chosen.rules,
        new_rules=chosen.new,
        instructions=instructions,
        instruction_tokens=draft.instruction_tokens,
    )
    plan = plan.model_copy(update={"inapplicable_rules": inapplicable_rules(repo, plan)})
    judge = plan_judge(gate, plan, chosen.judged if asks_judge else {})
    errors = [
        *preflight.plan_errors(plan, gate, draft.given_away, draft.out_of_reach),
        *draft.errors,
        *chosen.errors,
        *judge_errors(judge, plan),
    ]
    return PreparedRun(
        repo=repo,
        gate=gate,
        plan=plan,
        arm_files=arm_files,
        arm_changes=draft.arm_changes,
        errors=_without_repeats(errors),
        warnings=_without_repeats([*draft.warnings, *judge_warnings(judge, plan)]),
        given_away=frozenset(draft.given_away),
        judge=judge,
    )


@dataclass
class _PlanDraft:
    """Collects the parts of a plan, one probe at a time."""

    repo: Repo
    gate: GateConfig
    agents: dict[str, AgentSettings | None]
    arm_files: dict[str, ArmFiles]
    probes: dict[str, Probe] = field(default_factory=dict)
    assignments: list[ProbeAssignment] = field(default_factory=list)
    arm_changes: dict[str, dict[str, Change]] = field(default_factory=dict)
    instruction_tokens: dict[str, dict[str, int]] = field(default_factory=dict)
    given_away: set[str] = field(default_factory=set)
    out_of_reach: set[str] = field(default_factory=set)
    left_out: list[str] = field(default_factory=list)
    errors: list[PlanProblem] = field(default_factory=list)
    warnings: list[PlanProblem] = field(default_factory=list)
    _previews_by_commit: dict[str, PreviewsByArm] = field(default_factory=dict)

    @property
    def paid_agents(self) -> dict[str, AgentSettings]:
        return {name: settings for name, settings in self.agents.items() if settings}

    def add_probe(self, probe: Probe, start: str) -> None:
        """Add the probe to each comparison that it can say something about."""
        is_patched = probe.expect.form == "patched"
        agents = self.agents if is_patched else self.paid_agents
        if not agents:
            return
        previews = self._comparable_arms(probe, self._previews_at(start))
        # `reference` and `noop` read no instructions, so nothing can be given away to them.
        if is_patched and self.paid_agents:
            previews = self._arms_that_keep_the_fix_secret(probe, previews)
        if len(self.arm_files) > 1 and list(previews) == [PRESENT]:
            return
        self.probes[probe.id] = probe
        self.arm_changes[probe.id] = {arm: each.arm_change for arm, each in previews.items()}
        for agent in agents:
            assignment = ProbeAssignment(probe=probe.id, agent=agent, arms=tuple(previews))
            self.assignments.append(assignment)
        self._check_probe(probe, previews)
        self._count_tokens(previews)

    def check_agents(self) -> None:
        arms = {name: files.settings for name, files in self.arm_files.items()}
        for name, settings in self.paid_agents.items():
            self.errors += preflight.agent_errors(name, settings, arms)
            self.warnings += preflight.agent_warnings(name, settings)

    def planned_arm(self, arm: str) -> PlannedArm:
        changes = (by_arm[arm] for by_arm in self.arm_changes.values() if arm in by_arm)
        return self.arm_files[arm].planned(changes)

    def _previews_at(self, commit: str) -> PreviewsByArm:
        if commit not in self._previews_by_commit:
            start = commit_source(self.repo, commit)
            is_excluded = excluded_paths_check(self.repo, self.gate.corpus, commit)
            kept = {path for path in start.paths if not is_excluded(path)}
            self._previews_by_commit[commit] = {
                arm: WorkspacePreview(start, kept, files) for arm, files in self.arm_files.items()
            }
        return self._previews_by_commit[commit]

    def _comparable_arms(self, probe: Probe, previews: PreviewsByArm) -> PreviewsByArm:
        kept = dict(previews)
        for arm in _control_arms(previews):
            reason = preflight.why_not_comparable(probe, previews, arm)
            if not reason and arm == BASELINE:
                reason = why_out_of_reach(self.repo, probe, previews[PRESENT], previews[arm])
                if reason:
                    self.out_of_reach.add(arm)
            if reason:
                self._leave_out(probe, arm, reason)
                del kept[arm]
        return kept

    def _arms_that_keep_the_fix_secret(
        self, probe: Probe, previews: PreviewsByArm
    ) -> PreviewsByArm:
        """Drop each comparison in which either arm's instructions give the real fix away."""
        controls = _control_arms(previews)
        if not controls:
            return previews
        fix = FixFingerprint(self.repo, self.gate, probe)
        reasons = {}
        for arm, preview in previews.items():
            if how := fix.given_away_by(preview.arm_change, preview.arm_files.settings.preamble):
                reasons[arm] = f"in {arm}, {how}"
        kept = dict(previews)
        for arm in controls:
            if reason := reasons.get(PRESENT) or reasons.get(arm):
                self._leave_out(probe, arm, reason)
                self.given_away.add(arm)
                del kept[arm]
        return kept

    def _count_tokens(self, previews: PreviewsByArm) -> None:
        """Count once for each agent and arm, since what is loaded at the start hardly varies."""
        for name, settings in self.paid_agents.items():
            if not settings.log_kind:
                continue
            tokens = self.instruction_tokens.setdefault(name, {})
            for arm in sorted(previews.keys() - tokens.keys()):
                tokens[arm] = previews[arm].tokens_loaded(AGENTS[settings.log_kind])

    def _leave_out(self, probe: Probe, arm: str, reason: str) -> None:
        self.left_out.append(f"{probe.id} is left out of present against {arm}: {reason}")

    def _check_probe(self, probe: Probe, previews: PreviewsByArm) -> None:
        clis = {}
        for name, settings in self.paid_agents.items():
            if settings.log_kind:
                clis[name] = AGENTS[settings.log_kind]
        arms = {arm: self.arm_files[arm].settings for arm in previews}
        self.errors += preflight.probe_errors(probe, previews, clis)
        self.warnings += preflight.probe_warnings(probe, arms)
        for name, cli in clis.items():
            self.warnings += preflight.loading_warnings(name, cli, previews)
        self.warnings += preflight.log_warnings(probe, self.paid_agents)


def _control_arms(previews: PreviewsByArm) -> list[str]:
    """Return the arms that `present` is compared with."""
    if PRESENT not in previews:
        return []
    return [arm for arm in previews if arm != PRESENT]


def require_tier(gate: GateConfig, tier: str) -> None:
    if tier not in gate.tiers:
        known = ", ".join(gate.tiers) or "none yet; see docs/reference/settings.md"
        raise BadInput(
            f"there is no tier `{tier}`", f"choose from `tiers`: {known}", file=GATE_FILE
        )


def _probe_set_for(repo: Repo, tier: str, base: str | None) -> tuple[ProbeSet, list[PlanProblem]]:
    """Load the base commit's probes if it has any, and otherwise the working tree's.

    The author of a change to the instruction files cannot have tuned the base commit's probes.
    """
    at_base = load_shelf_at(repo, base) if base else None
    if at_base and tier in at_base.gate.tiers:
        return at_base, []
    working = load_shelf(repo.root)
    require_tier(working.gate, tier)
    if not base:
        return working, []
    if not at_base:
        text = f"The base commit has no {GATE_FILE}, so this run uses your working tree's probes."
        return working, [PlanProblem("own-shelf", text)]
    choices = {key: getattr(working.gate, key) for key in ("agents", "judge", "arms", "tiers")}
    text = (
        f"The base commit has no tier `{tier}`, so this run takes the tier from your working "
        "tree and the probes from the base commit."
    )
    probe_set = replace(at_base, gate=at_base.gate.model_copy(update=choices))
    return probe_set, [PlanProblem("own-tier", text)]


def _read_arms(repo: Repo, gate: GateConfig, tier: Tier, base: str | None) -> dict[str, ArmFiles]:
    names = sorted(tier.arms or (PRESENT, ABSENT), key=lambda arm: arm != PRESENT)
    arm_files = read_arm_files(repo, gate, names, base)
    # The built-in agents can validate probes before the repository has any instruction file.
    only_built_in = not gate.agents.keys() & tier.agents
    if not tier.arms and only_built_in and not arm_files[PRESENT].instructions.files:
        del arm_files[ABSENT]
    return arm_files


def _candidates(probe_set: ProbeSet, tier: str, *, paid: bool) -> list[Probe]:
    """List the tier's probes in the order in which `max_probes` takes them.

    The order comes from a hash, so a new probe hardly changes which others are chosen. A paid run
    takes flagged probes last.
    """
    patterns = probe_set.gate.tiers[tier].probes or ("*",)

    def rank(probe: Probe) -> tuple[bool, str]:
        is_flagged = bool(probe.mined and probe.mined.flags)
        return paid and is_flagged, digest([tier, probe.id])

    chosen = []
    for probe in probe_set.probes.values():
        if not probe.quarantined and any(fnmatchcase(probe.id, each) for each in patterns):
            chosen.append(probe)
    return sorted(chosen, key=rank)


def _without_repeats(problems: list[PlanProblem]) -> list[PlanProblem]:
    return list(dict.fromkeys(problems))
