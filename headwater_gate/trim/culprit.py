"""Find which changed sections of a blocked pull request did the harm."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from math import ceil, log2
from pathlib import Path

from headwater_gate.base.errors import BadInput
from headwater_gate.base.git import Repo
from headwater_gate.base.text import pluralize
from headwater_gate.models.config import BASELINE, PRESENT
from headwater_gate.plan.planner import make_plan
from headwater_gate.plan.prepared_run import PreparedRun
from headwater_gate.probe_files.load import load_gate
from headwater_gate.report.results import build_results
from headwater_gate.store.runs import load_run
from headwater_gate.trim.bisection import Bisection, Blame, bisect
from headwater_gate.trim.changes import ChangedSections, Edit
from headwater_gate.trim.execute import SearchRun, Spent, search_plan
from headwater_gate.trim.harm import Harm, harms_of
from headwater_gate.trim.trials import TrialLog
from headwater_gate.workspace.arms import ArmFiles
from headwater_gate.workspace.instruction_files import FileSource, read_instruction_files
from headwater_gate.workspace.trees import Change

_WHY_NONE = {
    "harmed-unedited": "the harm also showed with every edit undone. Check whether the agent works"
    " on this machine, and whether a linked document has changed.",
    "unharmed": "the new trials did not show the harm, even with every edit made. The check may"
    " have been unlucky, or this machine may differ from the one that ran it.",
    "unclear": "the new trials were too noisy or were not scored. Read their logs.",
}
# These are rounded means from benchmarks/trim.py.
_TRIALS_FOR_EACH_HALVING, _TRIALS_TO_MAKE_SURE = 2, 6


@dataclass(frozen=True)
class CulpritSearch:
    harms: Sequence[Harm]
    edits: int

    def __call__(self, log: TrialLog) -> list[Bisection]:
        if self.edits == 1:
            return [Bisection([Blame(0, is_sure=True)]) for _ in self.harms]
        return [bisect(log, harm, range(self.edits), is_established=False) for harm in self.harms]

    @property
    def likely_trials(self) -> int:
        if self.edits == 1:
            return 0
        each = _TRIALS_FOR_EACH_HALVING * ceil(log2(self.edits)) + _TRIALS_TO_MAKE_SURE
        return each * len(self.harms)


@dataclass(frozen=True)
class Culprits:
    edits: list[Edit]
    found: list[tuple[Harm, Bisection]]
    spent: Spent

    @property
    def is_explained(self) -> bool:
        return all(bisection.blamed for _, bisection in self.found)

    def as_json(self) -> dict[str, object]:
        culprits, unexplained = [], []
        for harm, bisection in self.found:
            about = {"kind": harm.kind, "name": harm.name, "agent": harm.agent}
            for edit, is_sure in bisection.blamed:
                culprits.append({**self.edits[edit]._asdict(), "harm": about, "sure": is_sure})
            if not bisection.blamed:
                unexplained.append({"harm": about, "reason": _why_unexplained(bisection)})
        return {
            "culprits": culprits,
            "unexplained": unexplained,
            "changed": [edit._asdict() for edit in self.edits],
            "trials": self.spent.trials,
            "charged_usd": self.spent.usd,
        }

    def text(self) -> str:
        lines = []
        for harm, bisection in self.found:
            lines.append(f"Why {harm.description} with {harm.agent}:")
            for edit, is_sure in bisection.blamed:
                doubt = "" if is_sure else ". This is only the best guess, as the trials were noisy"
                lines.append(f"  {self.edits[edit]}{doubt}")
            if not bisection.blamed:
                lines.append(f"  {_why_unexplained(bisection)}")
        lines.append("")
        if any(bisection.blamed for _, bisection in self.found):
            lines.append("Undo or reword what is named above, and let the check run again.")
        return "\n".join([*lines, str(self.spent)])


def _why_unexplained(bisection: Bisection) -> str:
    assert bisection.why_none
    return f"No section is blamed, since {_WHY_NONE[bisection.why_none]}"


@dataclass(frozen=True)
class CulpritRun:
    edits: list[Edit]
    harms: list[Harm]
    run: SearchRun[list[Bisection]]

    def plan_lines(self) -> Iterator[str]:
        harms = "; ".join(harm.description for harm in self.harms)
        yield f"The change has {pluralize(len(self.edits), 'edit')}. With it, {harms}."
        yield from self.run.plan_lines()

    def execute(self, out: Path, jobs: int | None = None) -> Culprits:
        bisections, spent = self.run.execute(out, jobs)
        return Culprits(self.edits, list(zip(self.harms, bisections, strict=True)), spent)


def plan_culprit(repo: Repo, folder: Path) -> CulpritRun:
    """`folder` holds the blocked run, and the working tree must have its instruction files."""
    results = build_results(load_run([folder]))
    blocked = results.run.plan
    harms: list[Harm] = []
    for comparison in results.comparisons:
        if comparison.control == BASELINE and comparison.decision == "hurts":
            harms += harms_of(blocked, comparison, results.graded)
    if not harms:
        raise BadInput(
            "this run did not find that a change hurts, so there is no culprit to look for",
            "give the folder of a run with `--base` whose decision is `hurts`",
            code="not-blocked",
            file=folder,
        )

    prepared = make_plan(repo, blocked.tier, blocked.base, resumes=blocked, asks_judge=False)
    probes = {probe for harm in harms for probe in harm.probes}
    is_same = prepared.plan.arms[PRESENT].files == blocked.arms[PRESENT].files
    if (
        not is_same
        or BASELINE not in prepared.arm_files
        or not probes <= prepared.plan.probes.keys()
    ):
        raise BadInput(
            "the instruction files or probes here are not those that this run tested",
            f"check out the pull request as it was then, and merge {blocked.base} into it",
            code="other-checkout",
            file=folder,
        )
    changed = _changed_sections(prepared)
    if not changed.edits:
        cause = "the change edits no instruction file, so no section of one caused the harm"
        fix = "check whether it edits a document that your instruction files link to"
        raise BadInput(cause, fix, code="not-blocked")

    def variant(edits: frozenset[int]) -> ArmFiles:
        source = _after(prepared.arm_files[PRESENT].instructions.source, changed.files_after(edits))
        return ArmFiles(read_instruction_files(source, blocked.corpus))

    plan = search_plan(prepared.plan, results.run.plan_digest, {harm.agent for harm in harms})
    # The tier is that of the base commit, where nobody can raise its budget any more.
    if tier_here := load_gate(repo.root).tiers.get(plan.tier):
        budget_usd = max(plan.budget_usd, tier_here.budget_usd or 0)
        plan = plan.model_copy(update={"budget_usd": budget_usd})
    search = CulpritSearch(harms, len(changed.edits))
    run = SearchRun(replace(prepared, plan=plan), search, variant, search.likely_trials)
    return CulpritRun(changed.edits, harms, run)


def _changed_sections(prepared: PreparedRun) -> ChangedSections:
    before, after = (prepared.arm_files[arm].instructions for arm in (BASELINE, PRESENT))
    paths = {*before.members, *after.members}
    old, new = (side.source.read(paths.intersection(side.source.paths)) for side in (before, after))
    return ChangedSections(old, new)


def _after(source: FileSource, change: Change) -> FileSource:
    written = source.with_files({path: file for path, file in change.items() if file})
    return FileSource({path for path in written.paths if change.get(path, True)}, written.read)
