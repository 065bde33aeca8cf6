"""What a change gets for free: the guard, the audit, the plan, and whether it needs a paid run."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from headwater_gate.audit.checks import audit
from headwater_gate.base.finding import Finding
from headwater_gate.base.git import Repo
from headwater_gate.base.text import counted
from headwater_gate.cli.ci.runner import quoted
from headwater_gate.guard.check import check
from headwater_gate.plan.forecast import forecast
from headwater_gate.plan.planner import make_plan
from headwater_gate.plan.proposal import Proposal
from headwater_gate.shelf.load import Shelf, load_shelf_at
from headwater_gate.workspace.corpus import commit_source, read_corpus, working_source

PR_TIER, CAMPAIGN_TIER = "pr", "campaign"


@dataclass(frozen=True)
class Review:
    guard: list[Finding]
    audit: list[Finding]
    corpus_changed: bool
    proposal: Proposal | None
    """Of the tier `pr` on the base's shelf, if the corpus changed and the base has that tier."""
    shelf_changes: list[str]
    plan: list[str]

    @property
    def sections(self) -> Iterator[str]:
        if findings := self.guard + self.audit:
            yield f"The free check has {counted(len(findings), 'finding')}:\n\n{quoted(*findings)}"
        if self.shelf_changes:
            yield "This changes the shelf. Until it is merged, the base's shelf is what judges."
            yield quoted(*self.shelf_changes)


def review(repo: Repo, base: str | None) -> Review:
    before = load_shelf_at(repo, base) if base else None
    after = load_shelf_at(repo, "HEAD")
    shelf = before or after
    changed = bool(base and shelf and _corpus_differs(repo, base, shelf.gate.corpus))
    judged = changed and before and PR_TIER in before.gate.tiers
    proposal = make_plan(repo, PR_TIER, base) if judged else None
    planned = proposal
    if not planned and after and CAMPAIGN_TIER in after.gate.tiers:
        planned = make_plan(repo, CAMPAIGN_TIER)
    return Review(
        check(repo, base, everything=True) if shelf else [],
        audit(repo, after.gate if after else None),
        changed,
        proposal,
        list(_shelf_changes(before, after)) if before and after else [],
        forecast(planned).lines() if planned else [],
    )


def _corpus_differs(repo: Repo, base: str, patterns: tuple[str, ...]) -> bool:
    sources = (commit_source(repo, base), working_source(repo))
    before, after = (read_corpus(source, patterns).files for source in sources)
    return before != after


def _shelf_changes(before: Shelf, after: Shelf) -> Iterator[str]:
    old, new = (dict(_leaves(shelf.gate.as_json())) for shelf in (before, after))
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
