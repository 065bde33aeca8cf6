"""The task `check`: judge a pull request, and pay for that at most once."""

from functools import partial

from headwater_gate.action import trials
from headwater_gate.action.comment import CommentCache, result_key
from headwater_gate.action.context import ActionContext, ActionResult, Obstacle, Work
from headwater_gate.action.free_checks import PR_TIER, FreeChecks, run_free_checks
from headwater_gate.action.runner import attempt, quoted
from headwater_gate.action.unmeasured import conclude_unmeasured
from headwater_gate.base.console import note
from headwater_gate.base.errors import CannotJudge, CheckFailed, GateError
from headwater_gate.base.text import pluralize
from headwater_gate.github.client import GitHubError, connect
from headwater_gate.models.config import BASELINE
from headwater_gate.plan.prepared_run import PreparedRun


class PullRequestCheck:
    def __init__(self, step: ActionContext) -> None:
        self._step = step
        self._memory: CommentCache | None = None
        self._unreadable: GateError | None = None
        if step.pull and not step.from_fork:
            try:
                if not (github := connect(step.repo, note, step.inputs.token)):
                    raise GitHubError("there is no token", "leave out the input `token`")
                self._memory = CommentCache(github, step.pull["number"])
            except GitHubError as error:
                self._unreadable = error

    def plan(self) -> None:
        free = run_free_checks(self._step.repo, self._step.base())
        if not self._without_paying(free) and free.proposal:
            trials.offer_shards(free.proposal)

    def conclude(self) -> ActionResult | Work:
        free = None
        try:
            free = run_free_checks(self._step.repo, self._step.base())
            conclusion = self._without_paying(free)
        except GateError as error:
            conclusion = ActionResult.of_error(error)
        if conclusion:
            return self._publish(conclusion, free)
        assert free and free.proposal
        plan = free.proposal.plan
        return Work(plan.sandbox, partial(self._measure_and_publish, free, free.proposal), plan)

    def _measure_and_publish(self, free: FreeChecks, proposal: PreparedRun) -> ActionResult:
        try:
            conclusion = self._measure(proposal)
        except GateError as error:
            conclusion = ActionResult.of_error(error)
        return self._publish(conclusion, free)

    def _publish(self, conclusion: ActionResult, free: FreeChecks | None) -> ActionResult:
        if free:
            _add_free_part(conclusion, free)
        news = conclusion.exit_code or (free and (free.corpus_changed or free.shelf_changes))
        if self._memory and (news or self._memory.comment):
            try:
                self._memory.post(conclusion)
            except GitHubError as error:
                conclusion.warnings.append(f"The comment was not written: {error.cause}")
        return conclusion

    def _without_paying(self, free: FreeChecks) -> ActionResult | None:
        """None if trials must run."""
        step = self._step
        if not (step.pull and free.corpus_changed):
            why = "The corpus is as on the base" if step.pull else "This is no pull request"
            return ActionResult("the free check passed", sections=[f"{why}, so no trial was run."])
        if not (proposal := free.proposal):
            why = f"the base branch has no tier `{PR_TIER}` yet, as when the gate is being adopted"
            return ActionResult.unmeasured(why)
        if self._unreadable:
            # The comment may hold a `hurts`, which nothing below may turn green.
            raise self._unreadable
        paid = self._memory.recall(result_key(proposal.plan)) if self._memory else None
        obstacle = self._obstacle(free, proposal)
        asked_again = (attempt() > 1 or step.inputs.shards) and not obstacle
        if paid and not (paid.decision == "no_verdict" and asked_again):
            return paid
        if obstacle == trials.NO_PROBE:
            return ActionResult.unmeasured(trials.NO_PROBE.cause)
        if obstacle:
            return conclude_unmeasured(step, obstacle)
        if proposal.errors:
            return ActionResult("the base's plan is refused", CheckFailed.exit_code)
        return None

    def _obstacle(self, free: FreeChecks, proposal: PreparedRun) -> Obstacle | None:
        step, label = self._step, self._step.inputs.label
        in_the_plan = trials.obstacle(proposal, BASELINE)
        if step.from_fork and in_the_plan != trials.NO_PROBE:
            fix = "read the change, push it to a branch of this repository, and open that instead"
            return Obstacle("a fork's changes are never run with secrets", fix)
        if in_the_plan:
            return in_the_plan
        if step.pull["draft"]:
            return Obstacle("drafts wait", "mark the pull request as ready for review")
        if label and not step.has_label(label):
            return Obstacle(f"the paid run waits for the label `{label}`", "add that label")
        if free.audit:
            cause = "the audit's new findings come first, since their fix changes what is measured"
            return Obstacle(cause, "fix those findings")
        return None

    def _measure(self, proposal: PreparedRun) -> ActionResult:
        assert self._memory
        step, key = self._step, result_key(proposal.plan)
        started = "Trials were started, and have reached no verdict."
        unfinished = ActionResult("no verdict yet", CannotJudge.exit_code, "no_verdict", [started])
        self._memory.remember(key, unfinished)
        if not step.inputs.shards:
            # Where this cannot be written, every push would pay again.
            self._memory.post(unfinished)
        _, conclusion = trials.run_whole(step, proposal)
        self._memory.remember(key, conclusion)
        return conclusion


def _add_free_part(conclusion: ActionResult, free: FreeChecks) -> None:
    conclusion.sections += free.sections
    if free.plan and not conclusion.report:
        conclusion.sections.append(f"The plan:\n\n{quoted(*free.plan)}")
    if findings := free.guard + free.audit:
        count = pluralize(len(findings), "finding")
        paid = conclusion.decision in ("helps", "hurts", "inconclusive")
        conclusion.title = f"{conclusion.title}, and {count}" if paid else count
        conclusion.findings += findings
        conclusion.exit_code = CheckFailed.exit_code
