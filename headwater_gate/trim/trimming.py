"""Plan a trim, run it, and write its patch."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from headwater_gate.base.errors import BadInput, CannotJudge
from headwater_gate.base.files import scratch_folder, write_atomically
from headwater_gate.base.git import Repo
from headwater_gate.base.text import pluralize
from headwater_gate.grade.verdicts import abbreviate
from headwater_gate.models.config import PRESENT
from headwater_gate.plan.planner import make_plan, require_tier
from headwater_gate.probe_files.load import load_shelf
from headwater_gate.report.obstacles import FIX_THE_PROBES, obstacle_of_comparison
from headwater_gate.trim.campaign import load_findings
from headwater_gate.trim.execute import SearchRun, search_plan
from headwater_gate.trim.files import TrimmableFiles
from headwater_gate.trim.proposal import Proposal
from headwater_gate.trim.search import TRIALS_FOR_A_NEEDED_SECTION, Candidate, Trimmed, TrimSearch
from headwater_gate.workspace.starting_repo import diff_files

PATCH = "trim.patch"


@dataclass(frozen=True)
class Trim:
    files: TrimmableFiles
    run: SearchRun[Trimmed]

    def plan_lines(self) -> Iterator[str]:
        plan, candidates = self.run.prepared.plan, self.files.candidates
        if self.run.likely_trials:
            tokens = pluralize(sum(listed.section.tokens for listed in candidates), "token")
            sections = pluralize(len(self.files.sections), "section")
            yield (
                f"{plan.tier}: {len(candidates)} of {sections}"
                f" ({tokens}) will be tested on {pluralize(len(plan.probes), 'probe')}."
                f" Agents: {', '.join(plan.agents)}. The estimate assumes that one section has to"
                f" be put back. Each further one takes about {TRIALS_FOR_A_NEEDED_SECTION} trials."
            )
        else:
            yield "Every section has a reason to stay, so no trial is needed."
        yield from self.run.plan_lines()

    def execute(self, out: Path, jobs: int | None = None) -> Proposal:
        trimmed, spent = self.run.execute(out, jobs)
        plan = self.run.prepared.plan
        if trimmed.lacks_probes:
            cause = f"no trial of {abbreviate(trimmed.unusable_probes)} could be scored"
            fix = f"{FIX_THE_PROBES}, and trim into a new folder"
            raise CannotJudge(f"no patch was written, since {cause}", fix, code="trim-unconfirmed")
        for comparison in trimmed.confirmation:
            if comparison.decision == "no_verdict":
                cause, fix, _ = obstacle_of_comparison(comparison, plan)
                raise CannotJudge(
                    f"no patch was written, since {cause}", fix, code="trim-unconfirmed"
                )
        with scratch_folder() as scratch:
            patch = diff_files(*self.files.before_and_after(trimmed.removed), scratch)
        write_atomically(out / PATCH, patch)
        return Proposal(self.files, plan, trimmed, spent, out / PATCH)


def plan_trim(repo: Repo, tier: str, campaign: Sequence[Path] = ()) -> Trim:
    """The tier gives the agents, the probes and the budget. Its arms play no part."""
    probe_set = load_shelf(repo.root)
    require_tier(probe_set.gate, tier)
    files = TrimmableFiles(repo, probe_set.gate, tier, dict(probe_set.rules))
    if not files.sections:
        raise BadInput("there are no instruction files to trim", "check `corpus` in gate.yml")

    # A section with a `never` rule always stays, so these alone would not be worth any trial.
    can_shrink = any(
        all(files.rules[name].must for name in listed.rules) for listed in files.candidates
    )
    candidates = [Candidate(one.section.tokens, tuple(one.rules)) for one in files.candidates]
    arms = {PRESENT: files.variant(())}
    if can_shrink:
        arms["trimmed"] = files.variant(range(len(candidates)))
    prepared = make_plan(repo, tier, arms=arms, asks_judge=False)

    known = load_findings(campaign, search_plan(prepared.plan, None)) if campaign else None
    places = [(one.file.path, one.section.start, one.rules) for one in files.candidates]
    plan = search_plan(prepared.plan, [places, known and asdict(known)])
    search = TrimSearch(plan, candidates if can_shrink else [], known)
    likely_trials = search.likely_trials if plan.probes else 0
    return Trim(
        files, SearchRun(replace(prepared, plan=plan), search, files.variant, likely_trials)
    )
