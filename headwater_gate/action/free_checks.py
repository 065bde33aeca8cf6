"""What a change gets for free: the guard, the audit, the plan, and whether it needs a paid run."""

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
from headwater_gate.base.text import pluralize
from headwater_gate.guard.check import check
from headwater_gate.models.config import GateConfig
from headwater_gate.plan.forecast import forecast
from headwater_gate.plan.planner import make_plan
from headwater_gate.plan.prepared_run import PreparedRun
from headwater_gate.probe_files.load import ProbeSet, load_shelf_at
from headwater_gate.workspace.instruction_files import commit_source, read_instruction_files

PR_TIER, CAMPAIGN_TIER = "pr", "campaign"


@dataclass(frozen=True)
class FreeChecks:
    guard: list[Finding]
    audit: list[Finding]
    """Those that the base does not have."""
    older_findings: int
    instructions_changed: bool
    prepared: PreparedRun | None
    """Of the tier `pr` on the base's shelf, if the corpus changed and the base has that tier."""
    probe_changes: list[str]
    plan: list[str]

    @property
    def sections(self) -> Iterator[str]:
        if findings := self.guard + self.audit:
            count = pluralize(len(findings), "finding")
            yield f"The free check has {count}:\n\n{quoted(*findings)}"
        if self.older_findings:
            older = pluralize(self.older_findings, "finding")
            yield f"`headwater-gate audit` lists {older} that the base has too. That fails nothing."
        if self.probe_changes:
            yield "This changes the shelf. Until it is merged, the base's shelf is what judges."
            yield quoted(*self.probe_changes)


def run_free_checks(repo: Repo, base: str | None) -> FreeChecks:
    after = load_shelf_at(repo, "HEAD")
    before = _probes_of_base(repo, base, after) if base else None
    probe_set = before or after
    changed = bool(base and probe_set and _instructions_differ(repo, base, probe_set))
    judged = changed and before and PR_TIER in before.gate.tiers
    prepared = make_plan(repo, PR_TIER, base) if judged else None
    planned = prepared
    if not planned and after and CAMPAIGN_TIER in after.gate.tiers:
        planned = make_plan(repo, CAMPAIGN_TIER)
    gate = after.gate if after else None
    audited = audit(repo, gate)
    new = _not_among(audited, _audit_at(repo, base, gate)) if audited and base else audited
    return FreeChecks(
        guard=check(repo, base, everything=True) if probe_set else [],
        audit=new,
        older_findings=len(audited) - len(new),
        instructions_changed=changed,
        prepared=prepared,
        probe_changes=list(_describe_probe_changes(before, after)) if before and after else [],
        plan=forecast(planned).lines() if planned else [],
    )


def _probes_of_base(repo: Repo, base: str, after: ProbeSet | None) -> ProbeSet | None:
    """The change that repairs an unreadable shelf can pass, if it leaves the corpus alone."""
    try:
        return load_shelf_at(repo, base)
    except BadInput:
        if not after or _instructions_differ(repo, base, after):
            raise
        return None


def _instructions_differ(repo: Repo, base: str, probe_set: ProbeSet) -> bool:
    """Between commits: what a filter or an earlier step did to the checkout is no reason to pay."""
    sources = (commit_source(repo, commit) for commit in (base, "HEAD"))
    before, after = (
        read_instruction_files(source, probe_set.gate.corpus).files for source in sources
    )
    return before != after


def _audit_at(repo: Repo, commit: str, gate: GateConfig | None) -> list[Finding]:
    with scratch_folder() as scratch:
        tree = scratch / "base"
        repo.run("worktree", "add", "--detach", str(tree), commit, env={"GIT_LFS_SKIP_SMUDGE": "1"})
        try:
            return audit(Repo.find(tree), gate)
        finally:
            repo.run("worktree", "remove", "--force", str(tree))


def _not_among(findings: list[Finding], older: list[Finding]) -> list[Finding]:
    def gist(finding: Finding) -> tuple[str, str, str]:
        """Without its line and sizes, which move with any edit."""
        return finding.code, finding.file, re.sub(r"[\d,]+", "", finding.message)

    allowed, new = Counter(map(gist, older)), []
    for finding in findings:
        allowed[gist(finding)] -= 1
        if allowed[gist(finding)] < 0:
            new.append(finding)
    return new


def _describe_probe_changes(before: ProbeSet, after: ProbeSet) -> Iterator[str]:
    old, new = (dict(_leaves(probe_set.gate.as_json())) for probe_set in (before, after))
    for key in old | new:
        if old.get(key) != new.get(key):
            yield f"{key}: {old.get(key)} -> {new.get(key)}"
    for name in sorted(before.probes | after.probes):
        was, now = before.probes.get(name), after.probes.get(name)
        if not (was and now):
            yield f"probe {name}: {'added' if now else 'removed'}"
        elif was != now:
            yield f"probe {name}: {'quarantined' if now.quarantined else 'changed'}"


def _leaves(content: Mapping[str, object], prefix: str = "") -> Iterator[tuple[str, object]]:
    for key, value in content.items():
        if isinstance(value, dict):
            yield from _leaves(value, f"{prefix}{key}.")
        elif value not in (None, ()):
            yield f"{prefix}{key}", list(value) if isinstance(value, tuple) else value
