"""The checks that cost nothing: the guard, the audit, and whether a change needs a paid run."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from headwater_gate.action.runner import quoted
from headwater_gate.audit.checks import audit
from headwater_gate.base.errors import BadInput
from headwater_gate.base.files import scratch_folder
from headwater_gate.base.finding import Finding
from headwater_gate.base.git import Repo
from headwater_gate.base.nested import changed_values
from headwater_gate.base.text import pluralize
from headwater_gate.guard.check import check
from headwater_gate.models.config import GateConfig
from headwater_gate.models.probe import Probe
from headwater_gate.models.rules import Rule
from headwater_gate.plan.forecast import forecast
from headwater_gate.plan.planner import make_plan
from headwater_gate.plan.prepared_run import PreparedRun
from headwater_gate.probe_files.load import ProbeSet, load_shelf_at
from headwater_gate.workspace.instruction_files import commit_source, read_instruction_files

PR_TIER, CAMPAIGN_TIER = "pr", "campaign"


@dataclass(frozen=True)
class FreeChecks:
    guard_findings: list[Finding]
    new_audit_findings: list[Finding]
    """Those that the base does not have."""
    old_audit_count: int
    has_gate_file: bool
    adopts_the_gate: bool
    """The change adds gate.yml, or adds the tier `pr` to it."""
    instructions_changed: bool
    prepared: PreparedRun | None
    """The base's tier `pr`, if the instruction files changed and the base has that tier."""
    probe_changes: list[str]
    plan_lines: list[str]

    @property
    def findings(self) -> list[Finding]:
        return self.guard_findings + self.new_audit_findings

    @property
    def sections(self) -> Iterator[str]:
        """Paragraphs of Markdown for the summary and the comment."""
        if self.findings:
            count = pluralize(len(self.findings), "finding")
            yield f"The free check has {count}:\n\n{quoted(*self.findings)}"
        if self.old_audit_count:
            count = pluralize(self.old_audit_count, "finding")
            yield (
                f"`headwater-gate audit` lists {count} that the base has too. "
                "Only new findings fail the check."
            )
        if self.probe_changes:
            yield (
                "This changes the probes, the rules or their settings. Until it is merged, those "
                "of the base branch decide."
            )
            yield quoted(*self.probe_changes)


def run_free_checks(repo: Repo, base: str | None) -> FreeChecks:
    after = load_shelf_at(repo, "HEAD")
    before = _probes_of_base(repo, base, after) if base else None
    probe_set = before or after
    changed = bool(base and probe_set and _instructions_differ(repo, base, probe_set))

    prepared = None
    plan_lines = []
    if changed and _has_tier(before, PR_TIER):
        prepared = make_plan(repo, PR_TIER, base)
        plan_lines = forecast(prepared).lines()
    elif _has_tier(after, CAMPAIGN_TIER):
        plan_lines = forecast(make_plan(repo, CAMPAIGN_TIER)).lines()

    gate = after.gate if after else None
    all_findings = new_findings = audit(repo, gate)
    if all_findings and base:
        new_findings = _not_among(all_findings, _audit_at(repo, base, gate))

    adds_pr_tier = _has_tier(after, PR_TIER) and not _has_tier(before, PR_TIER)
    return FreeChecks(
        guard_findings=check(repo, base, everything=True) if probe_set else [],
        new_audit_findings=new_findings,
        old_audit_count=len(all_findings) - len(new_findings),
        has_gate_file=bool(probe_set),
        adopts_the_gate=not before or adds_pr_tier,
        instructions_changed=changed,
        prepared=prepared,
        probe_changes=list(_describe_probe_changes(before, after)) if before and after else [],
        plan_lines=plan_lines,
    )


def _has_tier(probe_set: ProbeSet | None, tier: str) -> bool:
    return probe_set is not None and tier in probe_set.gate.tiers


def _probes_of_base(repo: Repo, base: str, after: ProbeSet | None) -> ProbeSet | None:
    """Load the base's probes.

    If they are unreadable, a change that repairs them may pass, provided that it leaves the
    instruction files alone.
    """
    try:
        return load_shelf_at(repo, base)
    except BadInput:
        if not after or _instructions_differ(repo, base, after):
            raise
        return None


def _instructions_differ(repo: Repo, base: str, probe_set: ProbeSet) -> bool:
    """Compare the commits, since a filter or an earlier step may have changed the checkout."""
    patterns = probe_set.gate.corpus
    before = read_instruction_files(commit_source(repo, base), patterns)
    after = read_instruction_files(commit_source(repo, "HEAD"), patterns)
    return before.files != after.files


def _audit_at(repo: Repo, commit: str, gate: GateConfig | None) -> list[Finding]:
    with scratch_folder() as scratch:
        tree = scratch / "base"
        repo.run("worktree", "add", "--detach", str(tree), commit, env={"GIT_LFS_SKIP_SMUDGE": "1"})
        try:
            return audit(Repo.find(tree), gate)
        finally:
            repo.run("worktree", "remove", "--force", str(tree))


def _not_among(findings: list[Finding], older: list[Finding]) -> list[Finding]:
    unmatched = Counter(map(_identity, older))
    new = []
    for finding in findings:
        if unmatched[_identity(finding)]:
            unmatched[_identity(finding)] -= 1
        else:
            new.append(finding)
    return new


def _identity(finding: Finding) -> tuple[str, str, str]:
    """The finding without its line number and sizes, which move with any edit."""
    return finding.code, finding.file, re.sub(r"[\d,]+", "", finding.message)


def _describe_probe_changes(before: ProbeSet, after: ProbeSet) -> Iterator[str]:
    for change in changed_values(before.gate.as_json(), after.gate.as_json()):
        yield f"{change.dotted_key}: {_show(change.old)} -> {_show(change.new)}"
    yield from _describe_entries("probe", before.probes, after.probes)
    yield from _describe_entries("rule", before.rules, after.rules)


def _describe_entries(
    kind: str, before: Mapping[str, Probe | Rule], after: Mapping[str, Probe | Rule]
) -> Iterator[str]:
    for name in sorted(before.keys() | after.keys()):
        old, new = before.get(name), after.get(name)
        if not old:
            yield f"{kind} {name}: added"
        elif not new:
            yield f"{kind} {name}: removed"
        elif old != new:
            yield f"{kind} {name}: {'quarantined' if new.quarantined else 'changed'}"


def _show(value: object) -> object:
    """Show a tuple as the list that it is in gate.yml."""
    return list(value) if isinstance(value, tuple) else value
