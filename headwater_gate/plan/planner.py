"""From a tier to a plan, with every reason not to run it found before anything is spent."""

from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cache

from headwater_gate.agents.registry import AGENTS, cli_of
from headwater_gate.base.errors import BadInput
from headwater_gate.base.git import Repo
from headwater_gate.base.text import pluralize
from headwater_gate.grade.verdicts import GRADER_VERSION, abbreviate
from headwater_gate.models.config import ABSENT, PRESENT, AgentSettings, GateConfig, Tier
from headwater_gate.models.probe import Probe
from headwater_gate.models.record import digest
from headwater_gate.models.trial import Plan, PlannedArm, ProbeAssignment
from headwater_gate.plan import preflight
from headwater_gate.plan.giveaway import FixFingerprint
from headwater_gate.plan.prepared_run import PreparedRun
from headwater_gate.plan.workspace_preview import PreviewsByArm, WorkspacePreview
from headwater_gate.probe_files.layout import GATE_FILE
from headwater_gate.probe_files.load import ProbeSet, load_shelf, load_shelf_at
from headwater_gate.workspace.arms import ArmFiles, read_arm_files
from headwater_gate.workspace.check_commits import require_pins
from headwater_gate.workspace.instruction_files import commit_source
from headwater_gate.workspace.trees import Change, stripped_at


@dataclass
class _Draft:
    repo: Repo
    gate: GateConfig
    agents: dict[str, AgentSettings | None]
    arm_files: dict[str, ArmFiles]
    probes: dict[str, Probe] = field(default_factory=dict)
    cells: list[ProbeAssignment] = field(default_factory=list)
    laid: dict[str, dict[str, Change]] = field(default_factory=dict)
    given_away: set[str] = field(default_factory=set)
    """The arms whose comparison lost a probe because instructions give its fix away."""
    left_out: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def consider(self, probe: Probe, previews: PreviewsByArm) -> None:
        paid = {name: settings for name, settings in self.agents.items() if settings}
        agents = self.agents if probe.expect.form == "patched" else paid
        if not agents:
            return
        arms = [arm for arm in previews if arm == PRESENT or self._comparable(probe, previews, arm)]
        # `reference` and `noop` read no instructions, so nothing can be given away to them.
        if paid and probe.expect.form == "patched" and PRESENT in arms and len(arms) > 1:
            arms = self._without_given_away(probe, {arm: previews[arm] for arm in arms})
        if len(previews) > 1 and arms == [PRESENT]:
            return
        self.probes[probe.id] = probe
        self.cells += [
            ProbeAssignment(probe=probe.id, agent=agent, arms=tuple(arms)) for agent in agents
        ]
        previews = {arm: previews[arm] for arm in arms}
        self.laid[probe.id] = {arm: preview.laid for arm, preview in previews.items()}
        clis = {name: AGENTS[s.log_kind] for name, s in paid.items() if s.log_kind}
        self.errors += preflight.probe_errors(probe, previews, clis)
        self.warnings += preflight.probe_warnings(
            probe, {arm: self.arm_files[arm].settings for arm in arms}
        )
        for name, cli in clis.items():
            self.warnings += preflight.loading_warnings(name, cli, previews)
        if probe.expect.form.endswith("opened") and (blind := paid.keys() - clis.keys()):
            self.warnings.append(
                f"no-log: {abbreviate(blind)} has no `log`, so its reads are refused"
            )

    def _comparable(self, probe: Probe, previews: PreviewsByArm, arm: str) -> bool:
        reason = preflight.why_not_comparable(probe, previews, arm) if PRESENT in previews else None
        if reason:
            self.left_out.append(f"{probe.id} is left out of present against {arm}: {reason}")
        return not reason

    def _without_given_away(self, probe: Probe, previews: PreviewsByArm) -> list[str]:
        fix = FixFingerprint(self.repo, self.gate, probe)
        told = {
            arm: f"in {arm}, {how}"
            for arm, preview in previews.items()
            if (how := fix.given_away_by(preview.laid, preview.overlay.settings.preamble))
        }
        arms = []
        for arm in previews:
            if arm != PRESENT and (reason := told.get(PRESENT) or told.get(arm)):
                self.left_out.append(f"{probe.id} is left out of present against {arm}: {reason}")
                self.given_away.add(arm)
            else:
                arms.append(arm)
        return arms

    def planned(self, arm: str) -> PlannedArm:
        laid = (by_arm[arm] for by_arm in self.laid.values() if arm in by_arm)
        return self.arm_files[arm].planned(laid)


def make_plan(repo: Repo, tier: str, base: str | None = None) -> PreparedRun:
    base = repo.require_commit(base) if base else None
    shelf, warnings = _probe_set_for(repo, tier, base)
    gate, settings = shelf.gate, shelf.gate.tiers[tier]
    agents = {name: gate.agents.get(name) for name in settings.agents}
    draft = _Draft(repo, gate, agents, _read_arms(repo, gate, settings, base), warnings=warnings)

    @cache
    def previews_at(commit: str) -> PreviewsByArm:
        start, left_out = commit_source(repo, commit), stripped_at(repo, gate.corpus, commit)
        kept = {path for path in start.paths if not left_out(path)}
        return {
            arm: WorkspacePreview(start, kept, overlay) for arm, overlay in draft.arm_files.items()
        }

    for probe in _candidates(shelf, tier, paid=any(agents.values())):
        if len(draft.probes) == settings.max_probes:
            break
        require_pins(repo, gate, probe)
        start = repo.require_commit(probe.base or base or "HEAD")
        # A `patched` probe keeps `base` as written: its fixtures and results are tied to that.
        pinned = probe.base if probe.expect.form == "patched" else start
        filled = {"base": pinned, "tests": gate.tests_with(probe.tests), "notes": ""}
        draft.consider(probe.model_copy(update=filled), previews_at(start))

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
        arms={name: draft.planned(name) for name in draft.arm_files},
        probes=dict(sorted(draft.probes.items())),
        cells=tuple(
            sorted(draft.cells, key=lambda assignment: (assignment.probe, assignment.agent))
        ),
        left_out=tuple(sorted(draft.left_out)),
    )
    _check_agents(draft)
    errors = [*_plan_errors(plan, gate, draft), *draft.errors]
    return PreparedRun(
        repo,
        gate,
        plan,
        draft.arm_files,
        draft.laid,
        _once_each(errors),
        _once_each(draft.warnings),
        frozenset(draft.given_away),
    )


def _probe_set_for(repo: Repo, tier: str, base: str | None) -> tuple[ProbeSet, list[str]]:
    """A change to the corpus is judged by the base's shelf, which its author cannot have tuned."""
    at_base = load_shelf_at(repo, base) if base else None
    if at_base and tier in at_base.gate.tiers:
        return at_base, []
    shelf = load_shelf(repo.root)
    if tier not in shelf.gate.tiers:
        known = ", ".join(shelf.gate.tiers) or "none yet; see docs/reference/settings.md"
        raise BadInput(
            f"there is no tier `{tier}`", f"choose from `tiers`: {known}", file=GATE_FILE
        )
    if not base:
        return shelf, []
    if not at_base:
        return shelf, ["own-shelf: the base has no shelf, so the working tree's judges"]
    choices = {key: getattr(shelf.gate, key) for key in ("agents", "arms", "tiers")}
    warning = (
        f"own-tier: the base has no tier `{tier}`; the working tree's runs on the base's probes"
    )
    return ProbeSet(at_base.gate.model_copy(update=choices), at_base.probes), [warning]


def _read_arms(repo: Repo, gate: GateConfig, tier: Tier, base: str | None) -> dict[str, ArmFiles]:
    names = sorted(tier.arms or (PRESENT, ABSENT), key=lambda arm: arm != PRESENT)
    arm_files = read_arm_files(repo, gate, names, base)
    free = not gate.agents.keys() & tier.agents
    if not tier.arms and free and not arm_files[PRESENT].corpus.files:
        del arm_files[ABSENT]
    return arm_files


def _candidates(shelf: ProbeSet, tier: str, *, paid: bool) -> list[Probe]:
    """In an order that a seed fixes, and that a new probe hardly disturbs."""
    patterns = shelf.gate.tiers[tier].probes or ("*",)

    def rank(probe: Probe) -> tuple[bool, str]:
        return paid and bool(probe.mined and probe.mined.flags), digest([tier, probe.id])

    live = (probe for probe in shelf.probes.values() if not probe.quarantined)
    return sorted((p for p in live if any(fnmatchcase(p.id, x) for x in patterns)), key=rank)


def _check_agents(draft: _Draft) -> None:
    arms = {name: overlay.settings for name, overlay in draft.arm_files.items()}
    for name, settings in draft.agents.items():
        if settings:
            draft.errors += preflight.agent_errors(name, settings, arms)
            draft.warnings += preflight.agent_warnings(name, settings)


def _plan_errors(plan: Plan, gate: GateConfig, draft: _Draft) -> list[str]:
    tier, errors = gate.tiers[plan.tier], []
    if gate.grader != GRADER_VERSION:
        errors.append(
            f"other-grader: the shelf pins grader {gate.grader} and this release has "
            f"{GRADER_VERSION}; `headwater-gate guard --all` says what to do"
        )
    if PRESENT not in plan.arms and len(plan.arms) > 1:
        errors.append("no-treatment: every arm is compared with `present`; add it to `arms`")
    used = {arm for assignment in plan.cells for arm in assignment.arms}
    for arm in (arm for arm in plan.arms if arm != PRESENT and PRESENT in plan.arms):
        if arm in draft.given_away and arm not in used:
            errors.append(
                f"fix-given-away: no probe is left to compare present with {arm}, because the "
                "instructions give the real fixes away; take the fixes out of the instructions, "
                "or mine probes from changes that they do not describe"
            )
        elif plan.arms[arm] == plan.arms[PRESENT] or (draft.left_out and arm not in used):
            errors.append(
                f"identical-arms: present and {arm} are identical for every probe that could "
                f"compare them ({pluralize(len(plan.arms[PRESENT].files), 'instruction file')} in "
                f"the working tree); check `corpus` in {GATE_FILE}, or take {arm} out of the tier"
            )
    if not plan.cells:
        errors.append(
            "nothing-to-run: no probe fits this tier; run `headwater-gate mine`, and see "
            "`headwater-gate list`. " + " ".join(f"{why}." for why in plan.left_out[:3])
        )
    if any(plan.agents.values()) and None in (tier.trial_usd, tier.budget_usd):
        errors.append(f"no-ceiling: set `trial_usd` and `budget_usd` for the tier `{plan.tier}`")
    elif any(map(cli_of, plan.agents.values())) and not plan.trial_usd:
        errors.append("no-ceiling: a model costs money; set `trial_usd` above 0")
    elif plan.projected_usd > plan.budget_usd:
        errors.append(
            f"over-ceiling: {plan.trials} trials at ${plan.trial_usd:.2f} come to "
            f"${plan.projected_usd:.2f}, against a ceiling of ${plan.budget_usd:.2f}; lower "
            "`repetitions` or `max_probes`, or raise `budget_usd`"
        )
    return errors


def _once_each(texts: list[str]) -> list[str]:
    return list(dict.fromkeys(text.strip() for text in texts))
